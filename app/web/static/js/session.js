// One page's time in a room: routes the server's messages to the lobby or the game.

import { Connection } from "./api.js";
import { byId, toast } from "./dom.js";
import { GameScreen } from "./game.js";
import { showError, showJoin } from "./join.js";
import { showLobby } from "./lobby.js";
import { navigate } from "./navigation.js";
import { latestGameIn, recordGame, reopen } from "./saved-games.js";
import { credentialsFor, deleteCredentials, saveCredentials } from "./storage.js";

/** Shows a room until `signal` aborts: from this browser's seat, a saved game or an invitation. */
export async function showRoom(code, signal) {
  const credentials = credentialsFor(code);
  if (credentials) return runSession(credentials, signal);
  const game = latestGameIn(code);
  if (!game || game.online) return showJoin(code, signal);
  try {
    const room = credentialsFor(game.code) ? game.code : await reopen(game);
    if (!signal.aborted) navigate({ room }, { replace: true });
  } catch (error) {
    if (!signal.aborted) showError(error.message, true);
  }
}

function runSession(credentials, signal) {
  const { code } = credentials;
  let mine = [];
  let latest;
  let unanswered = false;
  const game = new GameScreen(send);

  function send(message) {
    unanswered = connection.send(message);
    if (!unanswered) toast("Not connected, so that did not count. Try again in a moment.");
    return unanswered;
  }

  const handlers = {
    welcome({ seats }) {
      mine = seats;
      byId("offline").hidden = true;
      game.setConnected(true);
    },
    room(room) {
      latest = room;
      saveCredentials({ ...credentials, size: room.size, over: room.phase === "over", rematches: room.rematches, seenAt: Date.now() });
      if (room.phase === "lobby") showLobby(room, mine[0], send);
      else game.show(room, mine, recordGame(room, mine, credentials));
    },
    hint: (answer) => game.showAid(answer),
    policy: (answer) => game.showAid(answer),
    refused({ message }) {
      toast(message);
      game.cancelRequests();
      if (latest?.phase === "lobby") showLobby(latest, mine[0], send);
    },
    goodbye({ reason, message }) {
      end();
      if (reason === "replaced") return showError(message, true);
      deleteCredentials(code);
      const saved = latestGameIn(code);
      if (reason === "left") navigate();
      else if (reason === "freed") showJoin(code, signal, message);
      else if (saved && latest?.phase === "over") navigate({ review: saved.id }, { replace: true });
      // Credentials that never opened the room are from a request to join that never arrived.
      else if (saved || !credentials.seenAt && !latest) showRoom(code, signal);
      else showError(message);
    },
  };

  const connection = new Connection(credentials, {
    onMessage(message) {
      unanswered = false;
      handlers[message.type]?.(message);
    },
    onDrop() {
      if (unanswered) toast("The connection dropped, so your last tap may not have counted.");
      unanswered = false;
      byId("offline").hidden = false;
      game.setConnected(false);
    },
  });

  function end() {
    connection.close();
    game.close();
    byId("offline").hidden = true;
    document.title = "Dots and Boxes";
  }
  signal.addEventListener("abort", end);
}
