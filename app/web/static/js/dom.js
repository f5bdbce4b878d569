// Building elements. Text always goes in as text nodes, so a name can never become markup.

export const byId = (id) => document.getElementById(id);

/** Each node's `on…` attributes, so that `patch` can move them to the node that it keeps. */
const handlers = new WeakMap();

function fill(node, attributes, children) {
  handlers.set(node, {});
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = handlers.get(node)[name] = value;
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

/** A sentence's nodes, in which no line's name is split across two rows. */
export function sentence(text) {
  return text.split(/\b([A-Z]\d+-[A-Z]\d+)\b/).map((part, index) => (index % 2 ? html("span", { class: "unbroken" }, part) : part));
}

/** A name and the words after it, on one row. If they do not fit, the name is shortened. */
export const named = (name, words) => html("span", { class: "named" }, html("span", {}, name), html("span", {}, words));

const canFocus = (element) => element?.getClientRects().length > 0 && !element.disabled;

/** If `render` takes the focused control away, the focus goes to its replacement or else to the screen's title. */
export function keepingFocus(render) {
  const focused = document.activeElement;
  render();
  if (canFocus(focused)) return;
  [byId(focused.id), byId(`${document.body.dataset.screen}-title`)].find(canFocus)?.focus({ preventScroll: true });
}

const withDescendants = (node) => [node, ...node.querySelectorAll("*")];

/** Replaces a container's children. One that looks the same stays and gets the new handlers, so its open menu stays open. */
export function patch(container, children) {
  children.forEach((child, index) => {
    const old = container.children[index];
    if (!old) container.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
    else withDescendants(child).forEach((node, place) => Object.assign(withDescendants(old)[place], handlers.get(node)));
  });
  while (container.children.length > children.length) container.lastElementChild.remove();
}

/** Disables a button, and marks it as busy, until `work` is done. */
export async function whileBusy(button, work) {
  const hadFocus = document.activeElement === button;
  Object.assign(button, { disabled: true, ariaBusy: "true" });
  try {
    await work();
  } finally {
    Object.assign(button, { disabled: false, ariaBusy: null });
    if (hadFocus && document.activeElement === document.body) button.focus();
  }
}

/** Writes a form's error, and brings it into view. */
export function showProblem(id, text) {
  byId(id).textContent = text;
  byId(id).scrollIntoView({ block: "nearest" });
}

/** Shows one screen, and tells a screen reader where it is. */
export function showScreen(id) {
  if (!byId(id).hidden) return;
  for (const screen of document.querySelectorAll("main > section")) screen.hidden = screen.id !== id;
  document.body.dataset.screen = id;
  byId(`${id}-title`).focus({ preventScroll: true });
  scrollTo(0, 0);
  dispatchEvent(new Event("screenshown"));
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
