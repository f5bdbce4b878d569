// Picks the screen from the address.

import "./theme.js";
import { byId, ignoreDoubleTaps } from "./dom.js";
import { showHome } from "./home.js";
import { drawIllustration } from "./illustrations.js";
import { navigate, normalizeCode } from "./navigation.js";
import { showReview } from "./review.js";
import { showRoom } from "./session.js";

let screen = new AbortController();

function route() {
  screen.abort();
  screen = new AbortController();
  const parameters = new URLSearchParams(location.search);
  const code = normalizeCode(parameters.get("room") ?? "");
  if (code) showRoom(code, screen.signal);
  else if (parameters.has("review")) showReview(parameters.get("review"), screen.signal);
  else showHome();
}

for (const link of document.querySelectorAll('a[href="./"]')) {
  link.onclick = (event) => {
    event.preventDefault();
    navigate();
  };
}
for (const frame of document.querySelectorAll("[data-picture]")) drawIllustration(frame, frame.dataset.picture);
byId("help-open").onclick = () => byId("help").showModal();
ignoreDoubleTaps();
addEventListener("popstate", route);
route();
