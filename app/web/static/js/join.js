// Where a share link leads: ask for a name and join, or say why that cannot be.

import { request } from "./api.js";
import { byId, showProblem, showScreen, toast } from "./dom.js";
import { navigate } from "./navigation.js";
import { latestGameIn } from "./saved-games.js";
import { setup } from "./setup.js";
import { credentialsFor, deleteCredentials, load, save, saveCredentials } from "./storage.js";

function show(title, text, { canJoin = false, canRetry = false }) {
  byId("join-title").textContent = title;
  byId("join-text").textContent = text;
  byId("join-form").hidden = !canJoin;
  byId("join-retry").hidden = !canRetry;
  byId("join-retry").onclick = () => navigate(location.search);
  byId("join-problem").replaceChildren();
  showScreen("join");
}

export const showError = (text, canRetry) => show("Sorry!", text, { canRetry });

/** `notice` says why somebody who had a seat is here again. */
export async function showJoin(code, signal, notice = "") {
  try {
    const { host, size, players } = await request(`room?${new URLSearchParams({ code })}`);
    if (signal.aborted) return;
    show(`Join ${host}’s game`, `${notice} ${size}×${size} board, ${players} players`, { canJoin: true });
  } catch (error) {
    if (signal.aborted) return;
    const game = error.reason === "unknown" && latestGameIn(code);
    if (!game) return showError(`${notice} ${error.message}`, error.reason !== "unknown");
    toast("That room has closed, but its game is kept here.");
    return navigate({ review: game.id }, { replace: true });
  }
  Object.assign(byId("join-name"), { maxLength: setup.name_length, value: load("name") ?? "" });
  byId("join-form").onsubmit = (event) => {
    event.preventDefault();
    join(code, byId("join-name").value, signal);
  };
}

const newToken = () => [...crypto.getRandomValues(new Uint8Array(24))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** The token is kept before it is sent, so a retry, a reload or another tab finds the same seat. */
async function join(code, name, signal) {
  const known = credentialsFor(code);
  const token = known?.token ?? newToken();
  save("name", name);
  if (!known) saveCredentials({ code, token, online: true });
  try {
    await request("join", { code, name, token });
    if (!signal.aborted) navigate({ room: code }, { replace: true });
  } catch (error) {
    if (error.reason && !known) deleteCredentials(code);
    if (!signal.aborted) showProblem("join-problem", error.message);
  }
}
