// A shower of the winners' shapes.

import { byId, symbol } from "./dom.js";
import { setup, tint } from "./setup.js";

const PIECES = 48;
const between = (low, high) => low + Math.random() * (high - low);

export function celebrate(winners) {
  const pieces = Array.from({ length: PIECES }, (_, index) => {
    const seat = winners[index % winners.length];
    const piece = symbol(setup.seats[seat].shape, {
      ...tint(seat),
      "--drift": `${between(-60, 60)}px`,
      "--spin": `${between(-540, 540)}deg`,
      onanimationend: () => piece.remove(),
    });
    Object.assign(piece.style, { left: `${between(0, 97)}%`, animationDelay: `${between(0, 1.2)}s`, scale: between(0.6, 1.3) });
    return piece;
  });
  byId("confetti").replaceChildren(...pieces);
}
