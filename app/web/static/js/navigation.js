// The address decides the screen: `?room=CODE`, `?review=ID`, or else the start.

/** Goes to the screen for these query parameters. With `replace`, Back skips the present one. */
export function navigate(parameters = {}, { replace = false } = {}) {
  const address = new URL("./", location.href);
  address.search = new URLSearchParams(parameters);
  history[replace || address.href === location.href ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A code as the server spells it, from whatever was typed or pasted, a whole link included. */
export function normalizeCode(typed) {
  const text = typed.normalize("NFKC");
  // Chat apps add parameters of their own to a link, and some add them with a second "?".
  const code = text.match(/room=([^&?#\s]*)/i)?.[1] ?? text.split(/[&?#]/).find(Boolean) ?? "";
  return code.replace(/[^\p{L}\p{N}]/gu, "").toUpperCase();
}
