// On the start screen: the way back to open rooms, this browser's games, and its tally.

import { byId, html, keepingFocus, named, patch } from "./dom.js";
import { navigate } from "./navigation.js";
import { catchUp, isRecent } from "./rooms.js";
import { outcome, tally } from "./saved-games.js";
import { removeButton, setup } from "./setup.js";
import { allCredentials, allGames, credentialsFor, deleteGame } from "./storage.js";
import { nameAndScore, scoreList } from "./text.js";

const LISTED_AT_FIRST = 5;
const RESULTS = { won: "Won", drawn: "Shared first", lost: "Lost" };
const when = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** Shows the games, and keeps up with the server and with other tabs until `signal` aborts. */
export function showGameList(signal) {
  let listed = LISTED_AT_FIRST;
  const refresh = () => keepingFocus(() => render(listed, refresh));
  byId("all-games").onclick = () => {
    listed = Infinity;
    refresh();
  };
  addEventListener("storage", refresh, { signal });
  refresh();
  catchUp(signal, refresh);
}

function render(listed, refresh) {
  const games = allGames().filter((game) => !game.untried);
  showWaysBack(games);
  byId("games").hidden = games.length === 0;
  patch(byId("game-list"), games.slice(0, listed).map((game) => gameRow(game, refresh)));
  byId("all-games").hidden = games.length <= listed;
  byId("all-games").textContent = `Show all ${games.length}`;
  showTally(tally(games));
}

/** The latest online room, even if its game is over, since a rematch may start. And the latest real offline game. */
function showWaysBack(games) {
  const room = allCredentials().find(({ online, closed, seenAt }) => online && !closed && isRecent(seenAt));
  const game = games.find(({ online, over, practice, playedAt }) => !online && !over && !practice && isRecent(playedAt));
  const button = ({ code }, label) => html("button", { type: "button", onclick: () => navigate({ room: code }) }, label);
  const buttons = [room && button(room, `Back to room ${room.code}`), game && button(game, `Back to your ${game.size}×${game.size} game`)];
  patch(byId("resume"), buttons.filter(Boolean));
}

function gameRow(game, refresh) {
  const { id, code, size, over, seats } = game;
  const isRoomsGame = credentialsFor(code)?.rematches === game.rematches;
  const open = () => navigate(!over && (!game.online || isRoomsGame) ? { room: code } : { review: id });
  const players = seats.map((_, seat) => {
    const [name, score] = nameAndScore(game, seat);
    return named(name, seat < seats.length - 1 ? `${score}, ` : score);
  });
  const state = over ? (RESULTS[outcome(game)] ?? "Finished") : "Unfinished";
  const details = [state, `${size}×${size}`, game.online && "online", game.practice && "practice", when.format(game.playedAt)];
  const remove = () => {
    if (!confirm(`Delete this game for good?\n${scoreList(game)}`)) return;
    deleteGame(id);
    refresh();
  };
  return html(
    "li",
    {},
    html("button", { type: "button", id: `game-${id}`, class: "entry", onclick: open }, html("b", {}, ...players), html("small", {}, details.filter(Boolean).join(" · "))),
    removeButton(`Delete the game ${scoreList(game)}`, remove),
  );
}

function showTally(results) {
  const levels = [...new Set([...Object.keys(setup.computers), ...results.keys()])].filter((level) => results.has(level));
  const row = (level) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, setup.computers[level] ?? level),
      ...Object.values(results.get(level)).map((count) => html("td", {}, count)),
    );
  byId("tally").hidden = levels.length === 0;
  byId("tally").tBodies[0].replaceChildren(...levels.map(row));
}
