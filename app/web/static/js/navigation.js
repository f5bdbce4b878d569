// The address decides the screen: `?room=CODE`, `?review=ID`, or else the start.

/** Goes to the screen for these query parameters. With `replace`, Back skips the present one. */
export function navigate(parameters = {}, { replace = false } = {}) {
  const address = new URL("./", location.href);
  address.search = new URLSearchParams(parameters);
  history[replace || address.href === location.href ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("navigated"));
}

/** Calls `show` now and for each new screen, with a signal that aborts when that screen is left. */
export function followAddress(show) {
  let address, screen;
  const route = () => {
    screen?.abort();
    [address, screen] = [location.href, new AbortController()];
    show(new URLSearchParams(location.search), screen.signal);
  };
  addEventListener("navigated", route);
  addEventListener("popstate", () => location.href !== address && route());
  route();
}

/** Gives an open dialog its own entry in the history, so that Back closes it and keeps the screen. */
export function connectDialog(dialog, opener) {
  const belongsOpen = () => history.state?.dialog === dialog.id;
  const followHistory = () => {
    if (belongsOpen() === dialog.open) return;
    if (dialog.open) dialog.close();
    else dialog.showModal();
  };
  opener.onclick = () => {
    history.pushState({ ...history.state, dialog: dialog.id }, "");
    followHistory();
  };
  dialog.onclose = () => belongsOpen() && history.back();
  addEventListener("navigated", followHistory);
  addEventListener("popstate", followHistory);
  followHistory();
}

const visits = new Map();

/** An object in which a screen keeps what it needs when Back or Forward returns to this entry in the history. */
export function visitMemory() {
  const visit = history.state?.visit ?? Math.random();
  history.replaceState({ ...history.state, visit }, "");
  if (!visits.has(visit)) visits.set(visit, {});
  return visits.get(visit);
}

/** A code as the server spells it, from whatever was typed or pasted, a whole link included. */
export function normalizeCode(typed) {
  const text = typed.normalize("NFKC");
  // Chat apps add parameters of their own to a link, and some add them with a second "?".
  const code = text.match(/room=([^&?#\s]*)/i)?.[1] ?? text.split(/[&?#]/).find(Boolean) ?? "";
  return code.replace(/[^\p{L}\p{N}]/gu, "").toUpperCase();
}
