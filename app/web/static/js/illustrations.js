// The small boards on the start screen and in the how-to-play.

import { Drawing } from "./drawing.js";
import { Grid } from "./grid.js";

const _ = null;
const ILLUSTRATIONS = {
  welcome: { size: [2, 3], moves: [0, 1, 3, 4, 5, 7, 8, 9, 10, 11, 14, 15, 16], owners: [0, 3, _, _, 2, 1], lastMover: 1 },
  line: { size: [1, 3], moves: [3, 1], owners: [], lastMover: 0 },
  box: { size: [1, 3], moves: [1, 4, 7, 8], owners: [_, 1, _], lastMover: 1 },
  chain: { size: [1, 3], moves: [0, 1, 2, 3, 4, 5, 6], owners: [], lastMover: 0 },
  doubleCross: { size: [1, 3], moves: [0, 1, 2, 3, 4, 5, 6, 7, 9], owners: [1, _, _], lastMover: 1 },
};

export function drawIllustration(container, name) {
  const drawing = new Drawing(new Grid(...ILLUSTRATIONS[name].size), { margin: 0.18 });
  drawing.show(ILLUSTRATIONS[name]);
  container.setAttribute("aria-hidden", "true");
  container.replaceChildren(drawing.element);
}
