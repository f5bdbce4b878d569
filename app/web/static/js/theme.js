// Light or dark: the system's choice, until the button says otherwise.

import { byId } from "./dom.js";
import { load, save } from "./storage.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => load("dark") ?? systemIsDark.matches;

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  byId("theme").setAttribute("aria-pressed", isDark());
}

byId("theme").onclick = () => {
  // Switching back to what the system shows means following the system again.
  save("dark", isDark() === systemIsDark.matches ? !isDark() : null);
  apply();
};
systemIsDark.onchange = apply;
apply();
