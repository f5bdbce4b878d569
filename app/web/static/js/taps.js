// One rule for every control: a second tap never lands on what has just appeared under it.
// A control that was there at the first tap, and has not moved, takes any number of taps.

const SOON = 500; // milliseconds after the first tap, or after the screen that it opened
const NEAR = 30; // pixels from the first tap
const PROBES = [-40, -30, -20, -10, 0, 10, 20, 30, 40];
const PRESSED_SHIFT = 2; // A button moves a little while it is pressed.

const controlOf = (element) => element?.closest("a, button, input, select");

/** Each control that a tap near this point would hit now, and where it is. */
function controlsAround(x, y) {
  const controls = PROBES.flatMap((dx) => PROBES.map((dy) => controlOf(document.elementFromPoint(x + dx, y + dy))));
  return new Map(controls.filter(Boolean).map((control) => [control, control.getBoundingClientRect()]));
}

export function ignoreStrayTaps() {
  let first;

  function isStray({ target, timeStamp, clientX, clientY }) {
    const control = controlOf(target);
    if (!first || !control) return false;
    if (timeStamp - first.time > SOON || Math.hypot(clientX - first.x, clientY - first.y) > NEAR) return false;
    const [then, now] = [first.controls.get(control), control.getBoundingClientRect()];
    return !then || Math.hypot(now.x - then.x, now.y - then.y) > PRESSED_SHIFT;
  }

  function onTap(event) {
    const { type, detail: clicks, timeStamp: time, clientX: x, clientY: y } = event;
    if (clicks === 0) return; // a key, and no pointer
    if (isStray(event)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (type === "click") {
      first = { time, x, y, controls: controlsAround(x, y) };
    }
  }

  // Menus open, and fields take the focus, on mousedown. A finger sends that event too.
  for (const type of ["mousedown", "click"]) addEventListener(type, onTap, { capture: true });
  addEventListener("keydown", () => (first = undefined), { capture: true });
  addEventListener("screenshown", ({ timeStamp }) => first && (first.time = timeStamp));
}
