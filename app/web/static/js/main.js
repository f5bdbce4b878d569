// Picks the screen from the address.

import "./theme.js";
import { byId } from "./dom.js";
import { showHome } from "./home.js";
import { drawIllustration } from "./illustrations.js";
import { connectDialog, followAddress, navigate, normalizeCode } from "./navigation.js";
import { showReview } from "./review.js";
import { showRoom } from "./session.js";
import { ignoreStrayTaps } from "./taps.js";

for (const link of document.querySelectorAll('a[href="./"]')) {
  link.onclick = (event) => {
    event.preventDefault();
    navigate();
  };
}
for (const frame of document.querySelectorAll("[data-picture]")) drawIllustration(frame, frame.dataset.picture);
ignoreStrayTaps();
followAddress((parameters, signal) => {
  const code = normalizeCode(parameters.get("room") ?? "");
  if (code) showRoom(code, signal);
  else if (parameters.has("review")) showReview(parameters.get("review"), signal);
  else showHome(signal);
});
connectDialog(byId("help"), byId("help-open"));
