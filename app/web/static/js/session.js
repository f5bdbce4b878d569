// One page's time in a room: routes the server's messages to the lobby or the game.

import { Connection } from "./api.js";
import { byId, showScreen, toast } from "./dom.js";
import { GameScreen } from "./game.js";
import { showError, showJoin } from "./join.js";
import { showLobby } from "./lobby.js";
import { navigate } from "./navigation.js";
import { reopen } from "./rooms.js";
import { latestGameIn, recordEndings, recordRoom } from "./saved-games.js";
import { credentialsFor, deleteCredentials, loadGame, saveCredentials, wasDeleted } from "./storage.js";

/** Shows a room until `signal` aborts: from this browser's seat, a saved game or an invitation. */
export async function showRoom(code, signal) {
  showScreen("connecting");
  const credentials = credentialsFor(code);
  if (credentials) return runSession(credentials, signal);
  const game = latestGameIn(code);
  if (!game || game.online) return showJoin(code, signal);
  try {
    navigate({ room: credentialsFor(game.code) ? game.code : await reopen(game, signal) }, { replace: true });
  } catch (error) {
    if (!signal.aborted) showError(error.message, true);
  }
}

function runSession(credentials, signal) {
  const { code } = credentials;
  const session = new AbortController();
  let mine = [];
  let latest; // The room, as the server last sent it.
  let saved; // Its game in this browser's list.
  let stalled = false; // Whether nothing has happened for so long that anybody may move the room on.
  let stallTimer;
  let unanswered = false;
  let seated = false; // Whether the server has welcomed the present socket.
  let roomIsMissing = false;
  const game = new GameScreen(send, credentials.firstGame?.hint);

  function send(message) {
    unanswered = connection.send(message);
    if (!unanswered) toast("Not connected, so that did not count. Try again in a moment.");
    return unanswered;
  }

  function show() {
    if (latest.phase === "lobby") showLobby(latest, mine[0], stalled, send);
    else game.show(latest, mine, saved, stalled);
  }

  const handlers = {
    welcome(welcome) {
      [mine, seated, roomIsMissing] = [welcome.seats, true, false];
      recordEndings(welcome, credentials);
      byId("offline").hidden = true;
      game.setConnected(true);
    },
    room(room) {
      [latest, stalled] = [room, room.stalls_in <= 0];
      saveCredentials({ ...credentials, ...credentialsFor(code), token: credentials.token, seenAt: Date.now() });
      saved = recordRoom(room, mine, credentials);
      if (leaveIfSuperseded()) return;
      clearTimeout(stallTimer);
      if (room.online && !stalled) stallTimer = setTimeout(stall, 1000 * room.stalls_in);
      show();
    },
    hint: (answer) => game.showAid(answer),
    policy: (answer) => game.showAid(answer),
    refused({ message, command }) {
      toast(message);
      game.cancelRequests({ lines: command === "move" });
      if (latest?.phase === "lobby") show();
    },
    goodbye({ reason, message }) {
      const kept = latestGameIn(code);
      const stored = credentialsFor(code);
      const isCurrent = stored?.token === credentials.token;
      // A server that does not know the room may have the wrong database, so the token is kept.
      if (reason === "closed" && !seated && isCurrent && stored.online && stored.seenAt) return awaitRoom(message, kept);
      end();
      if (reason === "replaced") return showError(message, true);
      deleteCredentials(credentials);
      if (reason === "left") navigate();
      else if (stored && !isCurrent) showRoom(code, signal); // Another tab has joined again.
      else if (reason === "freed") showJoin(code, signal, message);
      else if (reason === "no_seat" || kept) showRoom(code, signal);
      else showError(message);
    },
  };

  function stall() {
    stalled = true;
    show();
  }

  /** Another tab may have deleted this offline game, or carried it on in another room. Returns whether it has. */
  function leaveIfSuperseded() {
    if (!saved || saved.online) return false;
    const deleted = wasDeleted(saved.id);
    const itsRoom = loadGame(saved.id)?.code ?? code;
    if (!deleted && itsRoom === code) return false;
    end();
    deleteCredentials(credentials);
    if (deleted) showError("You have deleted this game.");
    else navigate({ room: itsRoom }, { replace: true });
    return true;
  }

  /** Shows a finished game's review. Otherwise the connection goes on trying. */
  function awaitRoom(message, kept) {
    [roomIsMissing, byId("offline").hidden] = [true, true];
    if (!kept?.over) return showError(`${message} If the server gets it back, you return to your seat.`, false, kept);
    toast("That room has closed, but its game is kept here.");
    navigate({ review: kept.id }, { replace: true });
  }

  const connection = new Connection(credentials, {
    onMessage(message) {
      unanswered = false;
      handlers[message.type]?.(message);
    },
    onDrop() {
      if (unanswered || game.hasPendingLines) toast("The connection dropped, so your last tap may not have counted.");
      [unanswered, seated] = [false, false];
      clearTimeout(stallTimer);
      byId("offline").hidden = roomIsMissing;
      game.setConnected(false);
    },
  });

  function end() {
    session.abort();
    connection.close();
    game.close();
    clearTimeout(stallTimer);
    byId("offline").hidden = true;
    document.title = "Dots and Boxes";
  }
  signal.addEventListener("abort", end);
  addEventListener("storage", leaveIfSuperseded, { signal: session.signal });
}
