// Where a share link leads: ask for a name and join, or say why that cannot be.

import { request } from "./api.js";
import { byId, showProblem, showScreen, toast, whileBusy } from "./dom.js";
import { navigate } from "./navigation.js";
import { latestGameIn } from "./saved-games.js";
import { setup } from "./setup.js";
import { credentialsFor, deleteCredentials, load, save, saveCredentials } from "./storage.js";

function show(title, text, { canJoin = false, canRetry = false, game }) {
  byId("join-title").textContent = title;
  byId("join-text").textContent = text;
  byId("join-form").hidden = !canJoin;
  byId("join-retry").hidden = !canRetry;
  byId("join-retry").onclick = () => navigate(location.search);
  byId("join-review").hidden = !game?.moves.length;
  byId("join-review").onclick = () => navigate({ review: game.id });
  byId("join-problem").replaceChildren();
  showScreen("join");
}

/** `game` is a saved game that can still be reviewed. */
export const showError = (text, canRetry, game) => show("Sorry!", text, { canRetry, game });

/** `notice` says why somebody who had a seat is here again. */
export async function showJoin(code, signal, notice = "") {
  try {
    const { host, size, players } = await request(`room?${new URLSearchParams({ code })}`, { signal });
    show(`Join ${host}’s game`, `${notice} ${size}×${size} board, ${players} players`, { canJoin: true });
  } catch (error) {
    if (signal.aborted) return;
    const game = error.reason === "unknown" && latestGameIn(code);
    if (!game) return showError(`${notice} ${error.message}`, error.reason !== "unknown");
    toast("That room has closed, but its game is kept here.");
    return navigate({ review: game.id }, { replace: true });
  }
  Object.assign(byId("join-name"), { maxLength: setup.name_length, value: load("name") ?? "" });
  byId("join-name").oninput = ({ target }) => save("name", target.value);
  byId("join-form").onsubmit = (event) => {
    event.preventDefault();
    whileBusy(byId("join-submit"), () => join(code, byId("join-name").value, signal));
  };
}

const newToken = () => [...crypto.getRandomValues(new Uint8Array(24))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** The token is kept before it is sent, so a retry, a reload or another tab finds the same seat. */
async function join(code, name, signal) {
  const known = credentialsFor(code);
  const token = known?.token ?? newToken();
  if (!known) saveCredentials({ code, token, online: true });
  try {
    await request("join", { body: { code, name, token }, signal });
    navigate({ room: code }, { replace: true });
  } catch (error) {
    if (error.reason && !known) deleteCredentials({ code, token });
    if (!signal.aborted) showProblem("join-problem", error.message);
  }
}
