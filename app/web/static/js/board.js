// The board that people play on: the drawing, with a button over every line.

import { byId, html } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Grid } from "./grid.js";
import { chainMarks, hintMark, policyMarks, percent } from "./overlays.js";
import { setup } from "./setup.js";

const MARGIN = 0.5;

export class Board {
  #container;
  #drawing;
  #buttons;
  #tabStop;

  constructor(container, size, onTap) {
    this.grid = new Grid(size, size);
    this.#container = container;
    byId("game").style.setProperty("--boxes", size + 2 * MARGIN);
    this.#drawing = new Drawing(this.grid, { margin: MARGIN, coordinates: true });
    this.#buttons = this.grid.lines.map((line) => this.#button(line, onTap));
    this.#moveTabStop(this.#buttons[0]);
    const readingOrder = [...this.grid.lines].sort((a, b) => a.y - b.y || a.x - b.x);
    container.replaceChildren(this.#drawing.element, ...readingOrder.map((line) => this.#buttons[line.number]));
  }

  /** `pending` lists the last lines of `room`, which the server has not confirmed yet. */
  show(room, { myTurn, pending, chains, policy, hint }) {
    const { grid } = this;
    const names = room.seats.map((seat) => seat.name);
    this.#drawing.show({ moves: room.moves, owners: room.owners, lastMover: room.last_mover, names });
    this.#drawing.under.replaceChildren(...chainMarks(grid, chains ?? []));
    const hintMarks = hint ? [hintMark(grid, hint.line, policy?.[hint.line])] : [];
    this.#drawing.over.replaceChildren(...policyMarks(grid, policy ?? {}), ...hintMarks);
    this.#container.style.setProperty("--seat", setup.seats[room.to_move ?? 0].color);
    this.#buttons.forEach((button, line) => {
      const drawn = room.moves.includes(line);
      const label = [
        grid.lines[line].name,
        drawn ? "drawn" : "free",
        line === room.moves.at(-1) && "the last line",
        !drawn && this.#describeBoxes(room, line),
        line === hint?.line && "the hint",
        policy?.[line] !== undefined && `network ${percent(policy[line])}`,
      ];
      button.setAttribute("aria-label", label.filter(Boolean).join(", "));
      button.setAttribute("aria-disabled", drawn || !myTurn);
      button.classList.toggle("pending", pending.includes(line));
    });
  }

  /** What a sighted player sees at a glance: how far the boxes beside a line have got. */
  #describeBoxes(room, line) {
    const { grid } = this;
    const most = Math.max(...grid.boxesBeside(grid.lines[line]).map((box) => grid.sidesDrawn(box, room.moves)));
    return { 2: "a third side", 3: "closes a box" }[most];
  }

  #button(line, onTap) {
    const button = html("button", {
      type: "button",
      class: line.down ? "gap down" : "gap",
      tabindex: -1,
      "data-line": line.number,
      onclick: () => onTap(line.number),
      onfocus: () => this.#moveTabStop(button),
      onkeydown: (event) => {
        const next = !event.altKey && !event.metaKey && this.grid.step(line, event.key);
        if (!next) return;
        event.preventDefault();
        this.#buttons[next.number].focus();
      },
    });
    const share = (boxes) => `${(100 * boxes) / (this.grid.cols + 2 * MARGIN)}%`;
    const [left, top] = [line.x, line.y].map((middle) => share(MARGIN + middle - 0.5));
    Object.assign(button.style, { left, top, width: share(1), height: share(1) });
    return button;
  }

  /** The whole board is one stop for the Tab key. */
  #moveTabStop(button) {
    if (this.#tabStop) this.#tabStop.tabIndex = -1;
    this.#tabStop = button;
    button.tabIndex = 0;
  }
}
