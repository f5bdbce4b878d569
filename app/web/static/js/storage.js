// What this browser keeps: its seats' credentials, its games, the last choices and the theme.

const SETTINGS = "dots-and-boxes.1";
const GAME = "dots-and-boxes.game.1."; // a key for each game, so that a move rewrites only one
const DELETED = "dots-and-boxes.deleted.1";
const CREDENTIALS_KEPT = 100;
const DELETIONS_KEPT = 200;
const unsaved = new Map(); // stands in where storage is forbidden or full

function read(key) {
  try {
    return unsaved.get(key) ?? JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

/** Whether the value will outlast this page. */
function write(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    unsaved.delete(key);
    return true;
  } catch {
    unsaved.set(key, value);
    return false;
  }
}

function keys() {
  try {
    return new Set([...Object.keys(localStorage), ...unsaved.keys()]);
  } catch {
    return unsaved.keys();
  }
}

export const load = (name) => read(SETTINGS)?.[name];
export const save = (name, value) => write(SETTINGS, { ...read(SETTINGS), [name]: value });

/** Newest first: `{code, token, online}`, and once used `over, rematches, seenAt, closed`. */
export const allCredentials = () => load("tickets") ?? [];

export const credentialsFor = (code) => allCredentials().find((each) => each.code === code);

const otherCredentials = (code) => allCredentials().filter((each) => each.code !== code);

export function saveCredentials(credentials) {
  save("tickets", [credentials, ...otherCredentials(credentials.code)].slice(0, CREDENTIALS_KEPT));
}

/** Changes a room's credentials, and leaves them in their place in the list. */
export function updateCredentials(code, changes) {
  save("tickets", allCredentials().map((each) => (each.code === code ? { ...each, ...changes } : each)));
}

/** Deletes this token only. Another tab may since have joined the same room with a new one. */
export function deleteCredentials({ code, token }) {
  if (credentialsFor(code)?.token === token) save("tickets", otherCredentials(code));
}

export const loadGame = (id) => read(GAME + id);
export const saveGame = (game) => write(GAME + game.id, game);

export function removeGame(id) {
  if (!unsaved.delete(GAME + id)) localStorage.removeItem(GAME + id);
}

/** Removes a game and notes its id, so that a page which still shows the game does not store it again. */
export function deleteGame(id) {
  removeGame(id);
  write(DELETED, [id, ...(read(DELETED) ?? [])].slice(0, DELETIONS_KEPT));
}

export const wasDeleted = (id) => read(DELETED)?.includes(id) ?? false;

/** Every game of this browser, the latest played first. */
export function allGames() {
  const games = [...keys()].filter((key) => key.startsWith(GAME)).map(read);
  return games.filter(Boolean).sort((a, b) => b.playedAt - a.playedAt);
}
