// The lobby: the invitation, who has come, and the host's controls.

import { byId, html, keepingFocus, patch, showScreen, toast } from "./dom.js";
import { FEWEST_SEATS, badge, playerMenu, removeButton, setup } from "./setup.js";
import { hostIsAway } from "./text.js";

/** `stalled` says that nothing has happened for so long that anybody may run the lobby. */
export function showLobby(room, me, stalled, send) {
  keepingFocus(() => render(room, me, me === room.host || stalled, send));
  showScreen("lobby");
}

function render(room, me, inCharge, send) {
  const free = room.seats.filter((seat) => !seat.person && !seat.computer).length;
  showInvitation(room.code);
  byId("lobby-size").textContent = `${room.size}×${room.size} board, ${room.seats.length} players`;
  patch(byId("lobby-seats"), room.seats.map((_, seat) => seatRow(room, seat, me, inCharge, send)));
  room.seats.forEach(({ computer }, seat) => {
    const menu = byId(`lobby-seat-${seat}`); // it may hold a choice that was refused or lost
    if (menu && menu.value !== (computer ?? "")) menu.value = computer ?? "";
  });
  byId("lobby-add").hidden = !inCharge || room.seats.length === setup.seats.length;
  byId("lobby-add").onclick = () => send({ type: "add_seat", seats: room.seats.length });
  byId("lobby-status").textContent = lobbyStatus(room, me, free, inCharge);
  byId("start").hidden = !inCharge;
  byId("start").disabled = free > 0;
  byId("start").onclick = () => send({ type: "start" });
  byId("lobby-leave").onclick = () => send({ type: "leave" });
}

function lobbyStatus(room, me, free, inCharge) {
  const host = room.seats[room.host];
  if (inCharge && me !== room.host) {
    return `${host.name} has done nothing for a while, so anybody can ${free ? "fill the seats and " : ""}start.`;
  }
  if (!host.connected) return hostIsAway(host.name);
  if (!free) return inCharge ? "Every seat is taken." : `Waiting for ${host.name} to start.`;
  const waiting = `Waiting for ${free} more ${free === 1 ? "player" : "players"}.`;
  return inCharge ? `${waiting} A computer can take an empty seat.` : waiting;
}

function showInvitation(code) {
  const link = new URL(`?room=${code}`, setup.share_url ?? location.href);
  if (byId("share-link").value === link.href) return;
  byId("room-code").replaceChildren(html("span", {}, code.slice(0, 3)), html("span", {}, code.slice(3)));
  byId("share-link").value = link.href;
  byId("qr").src = `api/qr.svg?code=${code}`;
  byId("only-here").hidden = !["localhost", "127.0.0.1", "[::1]"].includes(link.hostname);
  byId("copy").onclick = copyLink;
}

async function copyLink() {
  byId("share-link").select();
  try {
    await navigator.clipboard.writeText(byId("share-link").value);
  } catch {
    // Browsers withhold the clipboard from plain http, which is how a home network is served.
    if (!document.execCommand("copy")) return toast("Copy the selected link to share it.");
  }
  toast("Link copied.");
}

function seatRow(room, seat, me, inCharge, send) {
  const { name, person, computer, connected } = room.seats[seat];
  const fill = (choice) => send({ type: "seat", seat, computer: choice });
  const seats = room.seats.length;
  const row = (...content) => html("li", { class: !person && !computer && "free" }, badge(seat), ...content);
  if (inCharge && !person) {
    const remove = () => send({ type: "remove_seat", seat, seats });
    return row(
      playerMenu({ id: `lobby-seat-${seat}`, seat, personLabel: "Waiting…", computer, onChoose: fill }),
      // The id makes it a new button when the next seat moves up into this row.
      seats > FEWEST_SEATS && removeButton(`Remove ${setup.seats[seat].name}`, remove, `remove-${seat}-of-${seats}`),
    );
  }
  const roles = [seat === me && "you", seat === room.host && "host", computer && "computer", person && !connected && "away"];
  const who = html("span", { class: "who" }, person || computer ? name : "Waiting…", html("small", {}, roles.filter(Boolean).join(", ")));
  return row(who, inCharge && !connected && removeButton(`Free the seat of ${name}`, () => fill(null)));
}
