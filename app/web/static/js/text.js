// The game screen's sentences.

const list = new Intl.ListFormat("en-GB");
const boxes = (count) => (count === 1 ? "1 box" : `${count} boxes`);
const total = (scores) => scores.reduce((sum, score) => sum + score);

/** A seat that the computer has taken over is not credited to its person. */
export const playerName = ({ name, stand_in: standIn }) => (standIn ? `${standIn} (for ${name})` : name);

/**
 * A name, which may be empty, and the words after it. They are apart so that only the name is ever shortened.
 * `me` is the seat to call "you", or undefined where several people share the screen.
 */
export function status(room, me) {
  if (room.phase === "over") return ["", result(room, me)];
  const [name, { computer }] = [playerName(room.seats[room.to_move]), room.seats[room.to_move]];
  const again = room.last_mover === room.to_move;
  if (computer) return [name, again ? " goes again…" : " is thinking…"];
  if (room.to_move === me) return ["", again ? "Go again!" : "Your turn"];
  return [name, again ? " goes again" : "’s turn"];
}

/** The colon keeps a name such as "Hard 2" apart from its score. */
export const nameAndScore = ({ seats, scores }, seat) => [playerName(seats[seat]), `: ${scores[seat]}`];

export const scoreList = (game) => game.seats.map((_, seat) => nameAndScore(game, seat).join("")).join(", ");

function result({ seats, winners }, me) {
  const names = winners.map((seat) => playerName(seats[seat]));
  if (winners.length > 1) return `${list.format(names)} share first place`;
  return winners[0] === me && !seats[me].stand_in ? "You win!" : `${names[0]} wins!`;
}

/** What changed, for a screen reader. */
export function commentary(before, room, grid, me) {
  const sentences = [];
  if (before && room.moves.length > before.moves.length) {
    const closed = total(room.scores) - total(before.scores);
    const line = grid.lines[room.moves.at(-1)].name;
    sentences.push(`${playerName(room.seats[room.last_mover])} drew ${line}${closed ? ` and took ${boxes(closed)}` : ""}.`);
    if (closed) sentences.push(`${scoreList(room)}.`);
    if (room.note && room.note !== before.note) sentences.push(room.note);
  } else if (before) {
    sentences.push(room.moves.length ? "Taken back." : "The board is empty again.");
  }
  return [...sentences, status(room, me).join("")].join(" ");
}

/** The small print under a name on the scoreboard. */
export function role(room, seat, me) {
  const { person, connected, stand_in: standIn } = room.seats[seat];
  if (room.winners.includes(seat)) return standIn ? "★ stand-in" : "★ winner";
  if (standIn) return "stand-in";
  if (!person) return "computer";
  if (room.online && !connected) return "away";
  if (seat === me) return "you";
  return room.online && seat === room.host ? "host" : "";
}

export const NEW_HOST_SOON = "In a moment, somebody here takes over as host.";
export const hostIsAway = (name) => `${name} is away. ${NEW_HOST_SOON}`;

export function chainSummary(chains) {
  if (!chains.length) return "No chains yet. They grow from boxes with two sides drawn.";
  const lengths = (loops) =>
    chains.filter((chain) => chain.is_loop === loops).map((chain) => chain.boxes.length).sort((a, b) => b - a);
  const part = (label, found) => (found.length ? `${label}: ${found.join(", ")}. ` : "");
  return `${part("Chain lengths", lengths(false))}${part("Loop lengths", lengths(true))}Whoever opens one offers all its boxes.`;
}
