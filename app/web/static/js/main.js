// Picks the screen from the address: `?room=CODE` is a room, and anything else the start.

import "./theme.js";
import { byId } from "./dom.js";
import { showDoor } from "./door.js";
import { showHome, tidyCode } from "./home.js";
import { ticketFor } from "./memory.js";
import { hangPicture } from "./pictures.js";
import { visit } from "./visit.js";

let endVisit;

function route() {
  endVisit?.();
  endVisit = undefined;
  const code = tidyCode(new URLSearchParams(location.search).get("room") ?? "");
  if (!code) showHome(go);
  else if (ticketFor(code)) endVisit = visit(ticketFor(code), go);
  else showDoor(code, route);
}

function go(code) {
  const address = new URL(code ? `?room=${code}` : "./", location.href);
  if (address.href !== location.href) history.pushState(null, "", address);
  route();
}

for (const link of document.querySelectorAll('a[href="./"]')) {
  link.onclick = (event) => {
    event.preventDefault();
    go();
  };
}
for (const frame of document.querySelectorAll("[data-picture]")) hangPicture(frame, frame.dataset.picture);
hangPicture(byId("home-picture"), "welcome");
byId("help-open").onclick = () => byId("help").showModal();
addEventListener("popstate", route);
route();
