// The game screen. It shows what the server says, and the player's own lines before it confirms them.

import { Board } from "./board.js";
import { celebrate } from "./confetti.js";
import { byId, html, keepingFocus, named, patch, sentence, showScreen, speak, toast } from "./dom.js";
import { navigate } from "./navigation.js";
import { afterLine } from "./position.js";
import { offerRecord, talliedAgainst } from "./saved-games.js";
import { badge, setup, tint } from "./setup.js";
import { load, loadGame, save } from "./storage.js";
import * as text from "./text.js";

const SLOW_AFTER = 5000;

export class GameScreen {
  #send;
  #board;
  #room;
  #mine;
  #saved;
  #connected = false;
  #overlays = { chains: false, network: false, ...load("overlays") };
  /** The lines that were sent and that the server has not confirmed yet. */
  #pending = [];
  /** What the page is waiting for, as `key`, and whether that is `slow` to come. */
  #wait = {};
  /** Whether nothing has happened for so long that anybody may move the room on. */
  #stalled = false;
  #reviewsHint;
  /** What holds only until the position changes: hint, hintAsked, policy and policyAsked. */
  #now = {};

  /** `reviewsHint` is the better line that a review showed, with the `moves` that lead to it. */
  constructor(send, reviewsHint) {
    [this.#send, this.#reviewsHint] = [send, reviewsHint];
    byId("undo").onclick = () => this.#canUndo && send({ type: "undo" });
    byId("rematch").onclick = () => send({ type: "rematch", first: Number(byId("first").value), rematches: this.#room.rematches });
    byId("open-review").onclick = () => navigate({ review: this.#saved.id });
    byId("hint").onclick = () => {
      if (this.#myTurn && !this.#now.hintAsked) this.#update({ hintAsked: send({ type: "hint" }) });
    };
    byId("show-chains").onclick = () => {
      this.#toggle("chains");
      if (this.#overlays.chains) speak(text.chainSummary(this.#room.chains));
    };
    byId("show-network").onclick = () => this.#toggle("network");
  }

  /** `mine` lists the seats that this page plays, and `saved` is the game in this browser's list. */
  show(room, mine, saved, stalled) {
    const before = this.#room;
    [this.#room, this.#mine, this.#saved, this.#stalled] = [room, mine, saved, stalled];
    this.#board ??= new Board(byId("board"), room.size, (line) => this.#draw(line));
    if (String(before?.moves) !== String(room.moves)) {
      this.#now = String(this.#reviewsHint?.moves) === String(room.moves) ? { hint: this.#reviewsHint } : {};
      this.#pending = this.#stillPending(before, room);
      speak(text.commentary(before, room, this.#board.grid, this.#me));
      if (before && room.winners.some((seat) => !room.seats[seat].computer)) celebrate(room.winners);
      if (room.phase === "over") this.#offerFirstMove();
    }
    this.#requestPolicy();
    this.#render();
    showScreen("game");
  }

  /** A hint or the network's policy, unless the position has changed since it was asked for. */
  showAid({ type, moves, ...answer }) {
    if (String(moves) !== String(this.#room.moves)) return;
    if (type === "hint") speak(answer.text);
    this.#update(type === "hint" ? { hint: answer } : { policy: answer.policy });
  }

  setConnected(connected) {
    this.#connected = connected;
    this.cancelRequests({ lines: true });
  }

  /** Stops waiting for aids, after a refusal or a dropped connection. With `lines`, takes the pending ones back too. */
  cancelRequests({ lines }) {
    if (lines) this.#pending = [];
    this.#update({ hintAsked: false, policyAsked: false });
  }

  close() {
    clearTimeout(this.#wait.timer);
  }

  get hasPendingLines() {
    return this.#pending.length > 0;
  }

  /** The room as the player sees it: with their pending lines drawn. Only the server ends a game. */
  get #view() {
    return this.#pending.reduce((room, line) => afterLine(room, line, this.#board.grid), this.#room);
  }

  get #canUndo() {
    return this.#room.can_undo || this.hasPendingLines;
  }

  get #me() {
    return this.#mine.length === 1 ? this.#mine[0] : undefined;
  }

  get #isHost() {
    return !this.#room.online || this.#me === this.#room.host;
  }

  /** The game before this online rematch. */
  get #lastGame() {
    const { online, phase, code, rematches } = this.#room;
    const game = online && phase !== "over" && loadGame(`${code}-${rematches - 1}`);
    return game?.over ? game : undefined;
  }

  get #myTurn() {
    const { phase, seats, to_move: seat } = this.#view;
    return phase === "playing" && this.#mine.includes(seat) && !seats[seat].computer;
  }

  #draw(line) {
    const { moves } = this.#view;
    if (moves.includes(line)) return;
    if (!this.#myTurn) return toast("It is not your turn yet, so that tap did not count.");
    if (!this.#send({ type: "move", line, turn: moves.length })) return;
    this.#pending.push(line);
    this.#render();
  }

  /** The pending lines that follow those which `room` confirms. If the game went another way, none do. */
  #stillPending(before, room) {
    if (!before || room.moves.length < before.moves.length) return [];
    const expected = [...before.moves, ...this.#pending];
    const asExpected = room.moves.every((line, index) => line === expected[index]);
    return asExpected ? expected.slice(room.moves.length) : [];
  }

  #toggle(overlay) {
    this.#overlays[overlay] = !this.#overlays[overlay];
    save("overlays", this.#overlays);
    this.#requestPolicy();
    this.#render();
  }

  /** Online games have no aids, whatever was switched on in an earlier game. */
  #shows(overlay) {
    return this.#overlays[overlay] && !this.#room.online;
  }

  #requestPolicy() {
    const wanted = this.#shows("network") && !this.#now.policy && !this.#now.policyAsked;
    const canAsk = this.#connected && this.#myTurn && !this.hasPendingLines;
    if (wanted && canAsk) this.#now.policyAsked = this.#send({ type: "policy" });
  }

  /** Starts the clock again whenever the page begins to wait for something else. */
  #timeTheWait() {
    const { moves, seats, to_move: seat } = this.#room;
    const key = JSON.stringify([this.#connected, moves, seats[seat]?.computer, this.#now.policyAsked]);
    if (key === this.#wait.key) return;
    clearTimeout(this.#wait.timer);
    const onSlow = () => {
      this.#wait.slow = true;
      this.#render();
    };
    this.#wait = { key, timer: this.#connected && setTimeout(onSlow, SLOW_AFTER) };
  }

  #offerFirstMove() {
    const option = ({ name }, seat) =>
      html("option", { value: seat, selected: seat === this.#room.first }, seat === this.#me ? "You start" : `${name} starts`);
    byId("first").replaceChildren(...this.#room.seats.map(option));
  }

  #update(changes) {
    Object.assign(this.#now, changes);
    if (this.#room) this.#render();
  }

  #render() {
    this.#timeTheWait();
    this.#renderBoard();
    keepingFocus(() => this.#renderPanel());
  }

  #renderBoard() {
    const room = this.#view;
    const over = room.phase === "over";
    const aids = this.hasPendingLines ? {} : this.#now;
    this.#board.show(room, {
      myTurn: this.#myTurn,
      pending: this.#pending,
      hint: aids.hint,
      chains: this.#shows("chains") ? room.chains : undefined,
      policy: this.#shows("network") ? aids.policy : undefined,
    });
    byId("scores").classList.toggle("crowded", room.seats.length > 2);
    byId("scores").replaceChildren(...room.seats.map((_, seat) => this.#score(room, seat)));
    byId("status").replaceChildren(this.#connected || over ? named(...text.status(room, this.#me)) : "Waiting for the server…");
    byId("status").classList.toggle("result", over);
    document.title = room.online && this.#myTurn ? "Your turn · Dots and Boxes" : "Dots and Boxes";
  }

  #renderPanel() {
    const room = this.#view;
    byId("tools").hidden = room.online;
    byId("undo").setAttribute("aria-disabled", !this.#canUndo);
    byId("hint").setAttribute("aria-disabled", !this.#myTurn);
    byId("show-chains").setAttribute("aria-pressed", this.#overlays.chains);
    byId("show-network").setAttribute("aria-pressed", this.#overlays.network);

    byId("ending").hidden = room.phase !== "over";
    byId("next-game").hidden = !this.#isHost && !this.#stalled;
    offerRecord(byId("record"), this.#saved);
    // The host may start a rematch before the others have seen the result or saved the game.
    offerRecord(byId("last-record"), this.#lastGame);

    patch(byId("absent"), room.online ? room.seats.flatMap((_, seat) => this.#absence(seat)) : []);
    byId("double-cross").replaceChildren(...(room.note ? [html("p", { class: "important" }, room.note)] : []));
    byId("advice").replaceChildren(...this.#advice());
    byId("notes").replaceChildren(...this.#notes());
    byId("counts").textContent = this.#whetherItCounts();
  }

  #whetherItCounts() {
    const computer = talliedAgainst(this.#saved);
    if (computer) return `Counts in your tally against ${setup.computers[computer] ?? computer}.`;
    return this.#saved.practice ? "Practice: not counted in your tally." : "Not counted in your tally.";
  }

  #score(room, seat) {
    const drawing = room.phase === "playing" && seat === room.to_move;
    return html(
      "li",
      { class: room.winners.includes(seat) && "winner", "aria-current": String(drawing), ...tint(seat) },
      badge(seat),
      html("span", { class: "name" }, room.seats[seat].name),
      html("span", { class: "role" }, text.role(room, seat, this.#me)),
      html("span", { class: "score" }, room.scores[seat]),
    );
  }

  /** What this page can do about a person who is away or does not move, or whose seat the computer has. */
  #absence(seat) {
    const { name, person, computer, connected } = this.#room.seats[seat];
    const offer = (state, label, message) => [
      html("p", {}, state, html("button", { type: "button", id: `seat-${seat}`, onclick: () => this.#send(message) }, label)),
    ];
    if (!person) return [];
    if (this.#room.phase === "over") return connected ? [] : [html("p", {}, `${name} has left.`)];
    if (computer && seat === this.#me) return offer("The computer is playing for you.", "Take my seat back", { type: "reclaim" });
    if (computer || seat === this.#me) return [];
    const handOver = (state) => offer(state, `Let the computer play for ${name}`, { type: "seat", seat, computer: "medium" });
    if (this.#stalled && seat === this.#room.to_move) return handOver(connected ? `${name} has not moved for a while.` : `${name} is away.`);
    if (connected) return [];
    if (this.#isHost) return handOver(`${name} is away.`);
    return [html("p", {}, seat === this.#room.host ? text.hostIsAway(name) : `${name} is away.`)];
  }

  #advice() {
    const advice = this.#now.hint?.text ?? (this.#now.hintAsked && "Looking for a good line…");
    return advice ? [html("p", { class: "important" }, html("span", {}, ...sentence(advice)))] : [];
  }

  #notes() {
    const room = this.#room;
    const { policy, policyAsked } = this.#now;
    const { slow } = this.#wait;
    const playing = room.phase === "playing";
    const host = room.seats[room.host];
    const last = this.#lastGame;
    const notes = [
      last && `Last game: ${text.scoreList(last)}.`,
      playing && room.moves.length === 0 && this.#myTurn && "Tap the gap between two dots to draw a line.",
      playing && this.#shows("chains") && text.chainSummary(room.chains),
      playing && this.#shows("network") && "The bolder a purple line, the more the trained network likes it.",
      this.#shows("network") && !policy && policyAsked && slow && "Waking the network up…",
      playing && slow && room.seats[room.to_move].computer && "Still thinking. A computer’s first game takes a while to warm up.",
      !playing && !this.#isHost && !this.#stalled && (host.connected ? `${host.name} can start a rematch.` : text.NEW_HOST_SOON),
    ];
    return notes.filter(Boolean).map((note) => html("p", {}, note));
  }
}
