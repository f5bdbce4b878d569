// What the server offers: sizes, computers, and each seat's name, colour and shape.

import { html, symbol } from "./dom.js";
import { request } from "./api.js";

async function fetchSetup() {
  for (;;) {
    try {
      return await request("setup");
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

export const setup = await fetchSetup();
export const FEWEST_SEATS = 2;

/** Attributes that give an element a seat's colour. */
export const tint = (seat) => ({ "--seat": setup.seats[seat].color });

export const badge = (seat) => symbol(setup.seats[seat].shape, { class: "badge", ...tint(seat) });

export function removeButton(label, onclick, id) {
  const attributes = { type: "button", id, class: "quiet remove", "aria-label": label, onclick };
  return html("button", attributes, symbol("cross", { class: "icon" }));
}

/** A menu of who sits in a seat: "" for a person, or a computer's key. */
export function playerMenu({ id, seat, personLabel, computer, onChoose }) {
  const option = ([value, label]) => html("option", { value, selected: value === (computer ?? "") }, label);
  return html(
    "select",
    { id, "aria-label": `Who plays ${setup.seats[seat].name}`, onchange: ({ target }) => onChoose(target.value || null) },
    option(["", personLabel]),
    html("optgroup", { label: "Computer" }, ...Object.entries(setup.computers).map(option)),
  );
}
