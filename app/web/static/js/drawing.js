// A position as SVG. Elements stay from move to move, so that only what is new is animated.

import { svg } from "./dom.js";
import { setup, tint } from "./setup.js";

export const UNIT = 100;

/** A line's ends, as attributes. `trim` shortens it at both, in boxes. */
export function ends({ x1, y1, x2, y2, down }, trim = 0) {
  const [dx, dy] = down ? [0, trim] : [trim, 0];
  return { x1: (x1 + dx) * UNIT, y1: (y1 + dy) * UNIT, x2: (x2 - dx) * UNIT, y2: (y2 - dy) * UNIT };
}

const range = (length) => Array.from({ length }, (_, index) => index);

export class Drawing {
  #boxes = new Map();
  #boxLayer = svg("g");
  #halo = svg("g");
  #lines;

  /** `margin` is the space around the outer dots, in boxes. */
  constructor(grid, { margin, coordinates = false }) {
    this.grid = grid;
    this.#lines = grid.lines.map((line) => svg("line", { class: "line", ...ends(line) }));
    this.under = svg("g", { "aria-hidden": "true" });
    this.over = svg("g", { "aria-hidden": "true" });
    const dots = range(grid.rows + 1).flatMap((y) =>
      range(grid.cols + 1).map((x) => svg("circle", { class: "dot", cx: x * UNIT, cy: y * UNIT, r: 10 })),
    );
    const viewBox = [-margin, -margin, grid.cols + 2 * margin, grid.rows + 2 * margin].map((n) => n * UNIT);
    this.element = svg(
      "svg",
      { viewBox: viewBox.join(" "), "--small-print": `${8 + 1.6 * grid.cols}px` },
      this.#boxLayer,
      this.under,
      svg("g", { "aria-hidden": "true" }, this.#halo, ...this.#lines, ...dots, coordinates && this.#coordinates()),
      this.over,
    );
  }

  /** `owners` has a seat or null for each box, and `lastMover` drew the last of `moves`, to mark it. */
  show({ moves, owners, lastMover, names = [] }) {
    const last = lastMover == null ? undefined : moves.at(-1);
    this.#lines.forEach((element, line) => {
      element.classList.toggle("drawn", moves.includes(line));
      element.classList.toggle("last", line === last);
    });
    this.#halo.replaceChildren();
    if (last !== undefined) {
      this.#lines[last].style.setProperty("--seat", setup.seats[lastMover].color);
      const line = this.grid.lines[last];
      // The casing keeps the line from melting into boxes of its own colour.
      const casing = svg("line", { class: "casing", ...ends(line, 0.06) });
      this.#halo.append(svg("line", { class: "halo", ...ends(line), ...tint(lastMover) }), casing);
    }
    owners.forEach((owner, box) => this.#fill(box, owner, names[owner]));
  }

  #fill(box, owner, name) {
    if (this.#boxes.get(box)?.owner === owner) return;
    this.#boxes.get(box)?.element?.remove();
    const element = owner === null ? null : this.#box(box, owner, name);
    this.#boxes.set(box, { owner, element });
    if (element) this.#boxLayer.append(element);
  }

  #box(number, owner, ownerName) {
    const { x, y, name } = this.grid.box(number);
    const square = (side) => ({ x: x * UNIT - side / 2, y: y * UNIT - side / 2, width: side, height: side });
    return svg(
      "g",
      { class: "box", role: "img", "aria-label": `Box at ${name}, taken by ${ownerName}`, ...tint(owner) },
      svg("rect", { ...square(78), rx: 12 }),
      svg("use", { href: `#${setup.seats[owner].shape}`, ...square(42) }),
    );
  }

  #coordinates() {
    const label = (x, y, text) => svg("text", { class: "coordinate", x, y }, text);
    return svg(
      "g",
      {},
      ...range(this.grid.cols + 1).map((x) => label(x * UNIT, -27, String.fromCharCode(65 + x))),
      ...range(this.grid.rows + 1).map((y) => label(-27, y * UNIT, y + 1)),
    );
  }
}
