// Opening rooms, for new games and saved ones, and asking what has happened in those that were left.

import { WORKERS_PATIENCE, request } from "./api.js";
import { toast } from "./dom.js";
import { latestGameIn, recordEndings, recordRoom } from "./saved-games.js";
import { setup } from "./setup.js";
import { allCredentials, allGames, credentialsFor, deleteCredentials, loadGame, removeGame, saveCredentials, saveGame, updateCredentials } from "./storage.js";

const DAY = 24 * 3600 * 1000;

/** Whether something happened so lately that its room may still be open. */
export const isRecent = (time) => Date.now() - time < DAY;

/** Opens a room, and returns its code. `firstGame` has the `id` of a saved game, or describes a practice game. */
export async function createRoom(settings, signal, firstGame) {
  // Handing back a finished game's room keeps a busy household far from its limit of rooms.
  const finished = allCredentials().find(({ over, online, code }) => over && !online && latestGameIn(code));
  const replaces = finished && { code: finished.code, token: finished.token };
  const credentials = await request("rooms", { body: { ...settings, replaces }, signal });
  if (finished) deleteCredentials(finished);
  saveCredentials({ ...credentials, online: settings.online, firstGame });
  return credentials.code;
}

/** Opens an offline room after `moves`. Medium plays for a computer that the server no longer offers. */
async function continueGame({ size, first, seats, moves }, signal, firstGame) {
  const { computers } = await request("setup", { signal });
  const choice = ({ name, computer }) => {
    if (!computer) return { name: [...name].slice(0, setup.name_length).join("") };
    if (Object.hasOwn(computers, computer)) return { computer };
    toast(`This server no longer has ${computer}, so Medium plays its seat.`);
    return { computer: "medium" };
  };
  return createRoom({ online: false, size, first, moves, seats: seats.map(choice) }, signal, firstGame);
}

/** Moves an offline game whose room has gone to a new one, and returns the code of the room that has it. */
export async function reopen(game, signal) {
  const code = await continueGame(game, signal, { id: game.id, practice: game.practice });
  const latest = loadGame(game.id);
  const anotherTabWentOn = latest && (latest.code !== game.code || latest.playedAt !== game.playedAt);
  if (anotherTabWentOn) {
    deleteCredentials(credentialsFor(code));
    return latest.code;
  }
  if (latest) saveGame({ ...game, code, changedAt: undefined, earlierRooms: [...(game.earlierRooms ?? []), game.code] });
  return code;
}

/**
 * Opens a practice game from before move `index`, which was `mover`'s. Expert plays for people elsewhere.
 * `hint` is a better line for the mover, so whoever asks to try it gets the mover's seat.
 */
export function practise(game, { index, mover, hint }, signal) {
  const keepsSeats = game.mine.includes(mover) || (game.mine.length > 0 && !hint);
  const seats = game.seats.map(({ name, computer }, seat) => {
    if (keepsSeats && game.mine.includes(seat)) return { name };
    if (!keepsSeats && seat === mover) return { name: ownName(game) };
    return { computer: computer ?? "expert" };
  });
  // A practice game in which the player drew no line is not listed, so nobody else can remove it.
  for (const { id, untried } of allGames()) if (untried && id !== game.id) removeGame(id);
  const moves = game.moves.slice(0, index);
  const firstGame = { practice: true, practiceFrom: index, untried: true, hint: hint && { ...hint, moves } };
  return continueGame({ ...game, seats, moves }, signal, firstGame);
}

/** The name that this browser's one player gave. A colour belongs to its seat, so it is no name. */
function ownName({ mine, seats }) {
  const name = mine.length === 1 ? seats[mine[0]].name : "";
  return name === setup.seats[mine[0]]?.name ? "" : name;
}

/** Brings the stored rooms and games up to date, and calls `onChange` after each. */
export function catchUp(signal, onChange) {
  const open = allCredentials().filter(({ online, over, seenAt }) => isRecent(seenAt) && (online || !over));
  const codes = new Set([...open, ...allGames().filter(awaitsComputer)].map(({ code }) => code));
  // If the server cannot be reached, what is stored stays until the next visit.
  for (const code of codes) catchUpWithRoom(code, signal).then(onChange, () => {});
}

/** Whether the player left an offline game in the turn of a computer that can still finish it. */
function awaitsComputer({ online, untried, computerToMove, mine, seats }) {
  const areOffered = seats.every(({ computer }) => !computer || Object.hasOwn(setup.computers, computer));
  return !online && !untried && computerToMove && mine.length > 0 && areOffered;
}

async function catchUpWithRoom(code, signal) {
  if (await recordNews(code, signal)) return;
  const game = latestGameIn(code);
  if (game?.code === code && awaitsComputer(game)) await recordNews(await reopen(game, signal), signal);
}

/** Stores what the server says of a room now. Returns whether this browser still has a seat there. */
async function recordNews(code, signal) {
  const credentials = credentialsFor(code);
  if (!credentials) return false;
  try {
    const news = await request("catch-up", { body: { code, token: credentials.token }, signal, patience: WORKERS_PATIENCE });
    recordEndings(news, credentials);
    recordRoom(news.room, news.seats, credentials);
    return true;
  } catch (error) {
    if (error.reason !== "unknown") throw error;
    updateCredentials(code, { closed: true }); // The token is kept, in case the server has the wrong database.
    return false;
  }
}
