// This browser's games: keeping each one up to date with its room, and adding up the results.

import { toast } from "./dom.js";
import { allGames, loadGame, saveGame, updateCredentials, wasDeleted } from "./storage.js";

/** Keeps what the server says of a room, and returns its game. `mine` lists the seats of this browser. */
export function recordRoom(room, mine, credentials) {
  const { code, phase, rematches } = room;
  updateCredentials(code, { over: phase === "over", rematches, closed: false });
  return phase === "lobby" ? undefined : recordGame(room, mine, credentials);
}

/** A game may have ended, and a rematch begun, while this browser was away. */
export function recordEndings({ seats: mine, earlier_games: endings }, credentials) {
  for (const ending of endings) {
    if (loadGame(`${ending.code}-${ending.rematches}`)?.over === false) recordGame(ending, mine, credentials);
  }
}

/** The id under which a room's game is kept. Each Undo after an ending has added a "u" to it. */
function currentId({ code, rematches }, firstGame) {
  let id = (rematches === 0 && firstGame?.id) || `${code}-${rematches}`;
  while (loadGame(`${id}u`) || wasDeleted(`${id}u`)) id += "u";
  return id;
}

/** What is known of a game before its first position arrives. A practice game's rematch is practice too. */
function newGame({ code, rematches }, firstGame) {
  if (rematches > 0) return { practice: loadGame(currentId({ code, rematches: rematches - 1 }, firstGame))?.practice };
  const { practice, practiceFrom, untried } = firstGame ?? {};
  return { practice, practiceFrom, untried };
}

function recordGame(room, mine, { firstGame }) {
  const { code, online, size, first, rematches, seats, moves, scores, winners, record, changed_at: changedAt } = room;
  const id = currentId(room, firstGame);
  const before = loadGame(id);
  // Another tab may have stored a later position, or carried the game on in another room.
  if (before && (before.code !== code || changedAt < before.changedAt)) return before;

  const over = room.phase === "over";
  const computerToMove = Boolean(seats[room.to_move]?.computer);
  const news = { id, code, online, size, first, rematches, seats, mine, moves, scores, winners, record, changedAt, over, computerToMove };
  const game = { ...(before ?? newGame(room, firstGame)), ...news };
  const changed = String(before?.moves) !== String(moves);
  if (changed) game.playedAt = Date.now();
  // A result stands. What is played after undoing the end is a practice game of its own.
  if (changed && before?.over) Object.assign(game, { id: `${id}u`, practice: true });
  if (game.practiceFrom > moves.length) game.practiceFrom = moves.length;
  if (moves.length > game.practiceFrom && mine.includes(room.last_mover)) game.untried = false;

  if (wasDeleted(game.id)) return game;
  if (!saveGame(game) && over && changed) toast("This browser cannot keep the game. Download its record.");
  return game;
}

/** The latest game that was played in a room, even if it has since moved to another. */
export const latestGameIn = (code) =>
  allGames().find((game) => game.code === code || game.id.startsWith(`${code}-`) || game.earlierRooms?.includes(code));

/** "won", "drawn" or "lost", for a game that this browser's one player finished. */
export function outcome({ over, mine, seats, winners }) {
  if (!over || mine.length !== 1 || seats[mine[0]].stand_in) return undefined;
  return !winners.includes(mine[0]) ? "lost" : winners.length > 1 ? "drawn" : "won";
}

/** The computer in whose tally a game counts: one person must play it from the start, against that computer alone. */
export function talliedAgainst({ practice, mine, seats }) {
  if (practice || mine.length !== 1 || seats[mine[0]].stand_in) return undefined;
  const others = seats.filter((_, seat) => seat !== mine[0]);
  const { computer } = others[0];
  return others.every((other) => !other.person && other.computer === computer) ? computer : undefined;
}

/** Results by computer. */
export function tally(games) {
  const results = new Map();
  for (const game of games) {
    const computer = game.over && talliedAgainst(game);
    if (!computer) continue;
    if (!results.has(computer)) results.set(computer, { won: 0, drawn: 0, lost: 0 });
    results.get(computer)[outcome(game)]++;
  }
  return results;
}

/** Points a link at a saved game's record, under a file name of its own, or hides it if there is none. */
export function offerRecord(link, game) {
  link.hidden = !game?.record;
  if (link.hidden) return;
  const day = new Date(game.playedAt).toLocaleDateString("sv"); // Swedish dates are YYYY-MM-DD.
  link.href = `data:text/plain;charset=utf-8,${encodeURIComponent(game.record)}`;
  link.download = `dots-and-boxes-${day}-${game.id}.txt`;
}
