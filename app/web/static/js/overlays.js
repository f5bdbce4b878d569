// What can be laid over the board: the chains, the network's policy, a hint and a reviewed move.

import { svg } from "./dom.js";
import { UNIT, ends } from "./drawing.js";
import { tint } from "./setup.js";

const LONG_CHAIN = 3;
const WORTH_A_LABEL = 0.03;

export function chainMarks(grid, chains) {
  const point = ({ x, y }) => `${x * UNIT} ${y * UNIT}`;
  return chains.map(({ boxes, lines, is_loop: isLoop }) => {
    const links = lines
      .map((line) => grid.boxesBeside(grid.lines[line]).filter((box) => boxes.includes(box)))
      .filter((joined) => joined.length > 0)
      .map((joined) => `M${point(grid.box(joined[0]))}L${point(grid.box(joined.at(-1)))}`);
    const kind = isLoop ? "loop" : boxes.length < LONG_CHAIN ? "short" : "long";
    const { x, y } = grid.box(boxes[0]);
    return svg(
      "g",
      { class: `chain ${kind}` },
      svg("path", { d: links.join("") }),
      svg("circle", { cx: x * UNIT, cy: y * UNIT, r: 19 }),
      svg("text", { x: x * UNIT, y: y * UNIT }, boxes.length),
    );
  });
}

export const percent = (share) => `${Math.round(100 * share)}%`;

/** A label of this `width` on the middle of a line. */
function pill(grid, line, width, ...content) {
  const scale = grid.cols > 3 ? 1.4 : 1; // The boxes are smaller there, and the figures must not be.
  const shape = svg("rect", { x: -width / 2, y: -15, width, height: 30, rx: 15 });
  return svg("g", { class: "pill", transform: `translate(${line.x * UNIT} ${line.y * UNIT}) scale(${scale})` }, shape, ...content);
}

/** `policy` maps each free line to how likely the network is to draw it. */
export function policyMarks(grid, policy) {
  const best = Math.max(...Object.values(policy));
  return Object.entries(policy).map(([number, share]) => {
    const line = grid.lines[number];
    const strength = Math.sqrt(share / best);
    const labelled = share >= WORTH_A_LABEL || share === best;
    return svg(
      "g",
      { class: "policy" },
      svg("line", { ...ends(line, 0.2), "stroke-width": 4 + 10 * strength, opacity: 0.08 + 0.6 * strength }),
      labelled && pill(grid, line, 58, svg("text", {}, percent(share))),
    );
  });
}

const star = (x, y, size) => svg("use", { href: "#star", x: x - size / 2, y: y - size / 2, width: size, height: size });

/** A star on the line. It would cover the network's figure, so it repeats that `share` if one is given. */
export function hintMark(grid, number, share) {
  const line = grid.lines[number];
  const [x, y] = [line.x * UNIT, line.y * UNIT];
  const label =
    share === undefined
      ? [svg("circle", { cx: x, cy: y, r: 21 }), star(x, y, 30)]
      : [pill(grid, line, 72, star(-25, 0, 16), svg("text", { x: 8 }, percent(Math.min(share, 0.99))))];
  return svg("g", { class: "hinted" }, svg("line", ends(line, 0.18)), ...label);
}

export const playedMark = (grid, line, seat) => svg("line", { class: "played", ...ends(grid.lines[line], 0.18), ...tint(seat) });
