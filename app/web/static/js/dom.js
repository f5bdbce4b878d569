// Building elements. Text always goes in as text nodes, so a name can never become markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.filter((child) => child !== false && child != null));
  return node;
}

/** An element. Attributes named `on…` are listeners, and those named `--…` are CSS variables. */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** The same for SVG. */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** One of the page's symbols, as decoration. */
export function symbol(name, attributes) {
  return svg("svg", { "aria-hidden": "true", ...attributes }, svg("use", { href: `#${name}` }));
}

/** Replaces a container's children, and keeps the focus on the control that has the same id. */
export function refill(container, children) {
  const focused = container.contains(document.activeElement) && document.activeElement.id;
  container.replaceChildren(...children);
  if (focused) byId(focused)?.focus();
}

/** Shows one screen, and tells a screen reader where it is. */
export function showScreen(id) {
  if (!byId(id).hidden) return;
  for (const screen of document.querySelectorAll("main > section")) screen.hidden = screen.id !== id;
  byId(`${id}-title`).focus({ preventScroll: true });
  scrollTo(0, 0);
}

let toastTimer;

/** A message that goes away by itself. */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

/** A sentence for screen readers alone. */
export function speak(text) {
  const log = byId("spoken");
  log.append(html("p", {}, text));
  if (log.childElementCount > 5) log.firstChild.remove();
}
