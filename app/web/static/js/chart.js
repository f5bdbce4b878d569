// Who was winning before each move, as a bar a move. Exact bars are solid, and estimates pale.

import { svg } from "./dom.js";
import { tint } from "./setup.js";

const HEIGHT = 100;
const THINNEST = 5;
const FLAG_HEIGHT = 22;

/** With two players a bar rises for the first and falls for the second. With more it is the mover's chance. */
function bar({ seat, exact, win_probability: chance }, index, players) {
  const lead = (seat === 0 ? 1 : -1) * (chance - 0.5) * HEIGHT;
  const height = Math.max(players === 2 ? Math.abs(lead) : chance * HEIGHT, THINNEST);
  const y = players > 2 ? HEIGHT - height : HEIGHT / 2 - (lead > 0 ? height : lead < 0 ? 0 : height / 2);
  const colour = players > 2 ? tint(seat) : lead ? tint(lead > 0 ? 0 : 1) : {};
  return svg("rect", { class: exact ? "exact" : "estimate", x: index + 0.08, y, width: 0.84, height, ...colour });
}

export const caption = (players) =>
  players === 2
    ? "Bars show who was winning: solid ones are exact, and pale ones estimates (~)."
    : "Each bar is the estimated chance (~) of the player who moved, in their colour.";

/** A bar for each move, and a last column for the final board. `shown` is the column under the cursor. */
export function chart({ steps, key_step: keyStep, deciding_step: decidingStep }, players, shown) {
  const columns = steps.length + 1;
  const column = (name, index) => svg("rect", { class: name, x: index, y: -8, width: 1, height: HEIGHT + 16 });
  const flag = (index) => {
    const [x, halfWidth] = [index + 0.5, columns / 50];
    return svg("polygon", { class: "deciding", points: `${x},-10 ${x - halfWidth},${-10 - FLAG_HEIGHT} ${x + halfWidth},${-10 - FLAG_HEIGHT}` });
  };
  return svg(
    "svg",
    { viewBox: `0 ${-12 - FLAG_HEIGHT} ${columns} ${HEIGHT + 22 + FLAG_HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    ...steps.map((step, index) => bar(step, index, players)),
    keyStep !== null && column("key", keyStep),
    decidingStep !== null && flag(decidingStep),
    column("cursor", shown),
  );
}
