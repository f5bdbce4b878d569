// The start screen: choose a game, go back to one, or find a room.

import { byId, html, refill, showScreen, toast } from "./dom.js";
import { dropTicket, keepTicket, recall, remember, ticketFor, tickets } from "./memory.js";
import { ask } from "./server.js";
import { FEWEST_SEATS, badge, playerMenu, removeButton, setup } from "./setup.js";

const SIZE_NOTES = { 3: "Quick", 5: "Classic", 7: "Long" };
const RESUME_WITHIN = 24 * 3600 * 1000;

const person = () => ({ name: "", computer: null });
const computer = () => ({ name: "", computer: "medium" });

const form = byId("new-game");
const choices = recall("choices") ?? {
  mode: "computer",
  size: 5,
  seats: { computer: [person(), computer()], friends: [person(), person()], online: [person(), person()] },
};

/** `enter(code)` goes to a room. */
export function showHome(enter) {
  byId("sizes").replaceChildren(byId("sizes").firstElementChild, ...setup.sizes.map(sizeChoice));
  form.elements.mode.value = choices.mode;
  form.onchange = ({ target }) => {
    if (target.name === "size") choices.size = Number(target.value);
    if (target.name !== "mode") return;
    choices.mode = target.value;
    showSeats();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    startGame(enter);
  };
  byId("add-seat").onclick = () => {
    seats().push(choices.mode === "computer" ? computer() : person());
    showSeats();
    byId(`player-${seats().length - 1}`).focus();
  };
  byId("find-room").onsubmit = (event) => {
    event.preventDefault();
    findRoom(byId("code").value, enter);
  };
  byId("code-problem").replaceChildren();
  showSeats();
  showUnfinished(enter);
  showScreen("home");
}

const seats = () => choices.seats[choices.mode];

function sizeChoice(size) {
  const input = html("input", { type: "radio", name: "size", value: size, checked: size === choices.size });
  return html("label", {}, input, html("b", {}, `${size}×${size}`), html("small", {}, SIZE_NOTES[size]));
}

function showSeats() {
  refill(byId("setup-seats"), seats().map(seatRow));
  byId("add-seat").hidden = seats().length === setup.seats.length;
  byId("play").textContent = choices.mode === "online" ? "Make a room" : "Play";
}

function seatRow(player, seat) {
  const online = choices.mode === "online";
  const isHost = online && seat === 0;
  const colour = setup.seats[seat].name;
  const menu = playerMenu({
    id: `player-${seat}`,
    seat,
    personLabel: online ? "A friend who joins" : "Person",
    computer: player.computer,
    onChoose: (choice) => {
      player.computer = choice;
      showSeats();
    },
  });
  const name = html("input", {
    value: player.name,
    maxlength: setup.name_length,
    placeholder: isHost ? "Your name" : "Name",
    "aria-label": isHost ? "Your name" : `Name of ${colour}`,
    oninput: ({ target }) => (player.name = target.value),
  });
  const remove = () => {
    seats().splice(seat, 1);
    showSeats();
    byId("add-seat").focus();
  };
  return html(
    "li",
    {},
    badge(seat),
    !isHost && menu,
    (online ? isHost : !player.computer) && name,
    seat >= FEWEST_SEATS && removeButton(`Remove ${colour}`, remove),
  );
}

function showUnfinished(enter) {
  const unfinished = tickets().filter(({ over, seenAt }) => !over && Date.now() - seenAt < RESUME_WITHIN);
  const button = (ticket) => {
    const label = ticket.online ? `Back to room ${ticket.code}` : `Back to your ${ticket.size}×${ticket.size} game`;
    return html("button", { type: "button", class: "button", onclick: () => enter(ticket.code) }, label);
  };
  const latest = [true, false].map((online) => unfinished.find((ticket) => ticket.online === online));
  byId("resume").replaceChildren(...latest.filter(Boolean).map(button));
}

async function startGame(enter) {
  const online = choices.mode === "online";
  // Handing back finished games keeps a busy household far from its limit of rooms.
  const finished = tickets().find((ticket) => ticket.over && !ticket.online);
  const replaces = finished && { code: finished.code, token: finished.token };
  remember("choices", choices);
  byId("play").disabled = true;
  try {
    const ticket = await ask("rooms", { online, size: choices.size, seats: seats(), replaces });
    if (finished) dropTicket(finished.code);
    keepTicket({ ...ticket, online });
    enter(ticket.code);
  } catch (error) {
    toast(error.message);
  } finally {
    byId("play").disabled = false;
  }
}

/** A code as the server spells it, from whatever was typed or pasted, a whole link included. */
export function tidyCode(text) {
  return text.normalize("NFKC").replace(/^.*room=/i, "").replace(/[^\p{L}\p{N}]/gu, "").toUpperCase();
}

async function findRoom(typed, enter) {
  const code = tidyCode(typed);
  try {
    if (!ticketFor(code)) await ask(`room?${new URLSearchParams({ code })}`);
    enter(code);
  } catch (error) {
    byId("code-problem").textContent = error.message;
  }
}
