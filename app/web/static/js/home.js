// The start screen: choose a game, go back to one, or find a room.

import { request } from "./api.js";
import { byId, html, keepingFocus, showProblem, showScreen, toast, whileBusy } from "./dom.js";
import { showGameList } from "./game-list.js";
import { navigate, normalizeCode } from "./navigation.js";
import { createRoom } from "./rooms.js";
import { FEWEST_SEATS, badge, playerMenu, removeButton, setup } from "./setup.js";
import { credentialsFor, load, save } from "./storage.js";

const SIZE_NOTES = { 3: "Quick", 5: "Classic", 7: "Long" };

const person = () => ({ name: "", computer: null });
const computer = () => ({ name: "", computer: "medium" });

const form = byId("new-game");
const choices = load("choices") ?? {
  mode: "computer",
  size: 5,
  seats: { computer: [person(), computer()], friends: [person(), person()], online: [person(), person()] },
};

// The server may have been restarted without an agent that was chosen last time.
for (const player of Object.values(choices.seats).flat()) {
  if (player.computer && !Object.hasOwn(setup.computers, player.computer)) Object.assign(player, computer());
}

export function showHome(signal) {
  byId("sizes").replaceChildren(byId("sizes").firstElementChild, ...setup.sizes.map(sizeChoice));
  form.elements.mode.value = choices.mode;
  form.oninput = ({ target }) => {
    if (target.name === "size") choices.size = Number(target.value);
    if (target.name === "mode") {
      choices.mode = target.value;
      showSeats();
    }
    save("choices", choices);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(byId("play"), () => startGame(signal));
  };
  byId("add-seat").onclick = () => {
    seats().push(choices.mode === "computer" ? computer() : person());
    showSeats();
    byId(`player-${seats().length - 1}`).focus();
  };
  byId("find-room").onsubmit = (event) => {
    event.preventDefault();
    whileBusy(byId("find"), () => findRoom(byId("code").value, signal));
  };
  byId("code-problem").replaceChildren();
  showSeats();
  showGameList(signal);
  showScreen("home");
}

const seats = () => choices.seats[choices.mode];

function sizeChoice(size) {
  const input = html("input", { type: "radio", name: "size", value: size, checked: size === choices.size });
  return html("label", {}, input, html("b", {}, `${size}×${size}`), html("small", {}, SIZE_NOTES[size]));
}

function showSeats() {
  save("choices", choices);
  keepingFocus(() => byId("setup-seats").replaceChildren(...seats().map(seatRow)));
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
    enterkeyhint: "next",
    onkeydown: enterGoesOn,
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

/** Enter would submit the form, and start the game before the other names are typed. */
function enterGoesOn(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  const fields = [...byId("setup-seats").querySelectorAll("input")];
  (fields[fields.indexOf(event.target) + 1] ?? byId("play")).focus();
}

async function startGame(signal) {
  const settings = { online: choices.mode === "online", size: choices.size, seats: seats() };
  try {
    navigate({ room: await createRoom(settings, signal) });
  } catch (error) {
    if (!signal.aborted) toast(error.message);
  }
}

async function findRoom(typed, signal) {
  const code = normalizeCode(typed);
  try {
    if (!credentialsFor(code)) await request(`room?${new URLSearchParams({ code })}`, { signal });
    navigate({ room: code });
  } catch (error) {
    if (!signal.aborted) showProblem("code-problem", error.message);
  }
}
