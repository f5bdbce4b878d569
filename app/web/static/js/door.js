// Where a share link leads: ask for a name and join, or say why that cannot be.

import { byId, showScreen } from "./dom.js";
import { keepTicket, recall, remember } from "./memory.js";
import { ask } from "./server.js";
import { setup } from "./setup.js";

function showSign(title, text, canJoin) {
  byId("door-title").textContent = title;
  byId("door-text").textContent = text;
  byId("join").hidden = !canJoin;
  showScreen("door");
}

export const showClosedDoor = (reason) => showSign("Sorry!", reason, false);

export async function showDoor(code, onJoined) {
  try {
    const { host, size, players } = await ask(`room?${new URLSearchParams({ code })}`);
    showSign(`Join ${host}’s game`, `${size}×${size} board, ${players} players`, true);
  } catch (error) {
    return showClosedDoor(error.message);
  }
  Object.assign(byId("join-name"), { maxLength: setup.name_length, value: recall("name") ?? "" });
  byId("join").onsubmit = async (event) => {
    event.preventDefault();
    const [name, button] = [byId("join-name").value, byId("join").querySelector("button")];
    remember("name", name);
    button.disabled = true; // a double tap must not take two seats
    try {
      keepTicket({ ...(await ask("join", { code, name })), online: true });
      onJoined();
    } catch (error) {
      showClosedDoor(error.message);
      byId("door-title").focus();
    } finally {
      button.disabled = false;
    }
  };
}
