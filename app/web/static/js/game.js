// The game screen. It shows what the server says, and asks the server for every change.

import { Board } from "./board.js";
import { celebrate } from "./confetti.js";
import { byId, html, refill, showScreen, speak } from "./dom.js";
import { badge, tint } from "./setup.js";
import * as words from "./words.js";

const LONG_THOUGHT = 5000;

export class GameScreen {
  #send;
  #board;
  #room;
  #mine;
  #showChains = false;
  #showNetwork = false;
  #slowTimer;
  #record;
  /** What holds only until the position changes: pending, hint, hintAsked, policy and slow. */
  #now = {};

  constructor(send) {
    this.#send = send;
    byId("undo").onclick = () => this.#room.can_undo && send({ type: "undo" });
    byId("rematch").onclick = () => {
      send({ type: "rematch" });
      byId("game-title").focus(); // this button is about to disappear
    };
    byId("hint").onclick = () => {
      if (this.#myTurn && !this.#now.hintAsked) this.#update({ hintAsked: send({ type: "hint" }) });
    };
    byId("show-chains").onclick = () => {
      this.#showChains = !this.#showChains;
      if (this.#showChains) speak(words.chainSummary(this.#room.chains));
      this.#render();
    };
    byId("show-network").onclick = () => {
      this.#showNetwork = !this.#showNetwork;
      this.#askNetwork();
      this.#render();
    };
  }

  /** `mine` lists the seats that this page plays. */
  show(room, mine) {
    const before = this.#room;
    [this.#room, this.#mine] = [room, mine];
    this.#board ??= new Board(byId("board"), room.size, (line) => this.#draw(line));
    if (String(before?.moves) !== String(room.moves)) {
      this.#now = {};
      clearTimeout(this.#slowTimer);
      this.#slowTimer = setTimeout(() => this.#update({ slow: true }), LONG_THOUGHT);
      speak(words.commentary(before, room, this.#board.grid, this.#me));
      if (before && room.winners.some((seat) => !room.seats[seat].computer)) celebrate(room.winners);
    }
    this.#askNetwork();
    this.#render();
    showScreen("game");
  }

  /** A hint or the network's opinion, unless the position has changed since it was asked for. */
  advise({ type, moves, ...advice }) {
    if (String(moves) !== String(this.#room.moves)) return;
    if (type === "hint") speak(advice.text);
    this.#update(type === "hint" ? { hint: advice } : { policy: advice.policy });
  }

  /** Stops waiting for answers, after a refusal or a dropped connection. */
  giveUp() {
    if (this.#room) this.#update({ pending: undefined, hintAsked: false, policyAsked: false });
  }

  close() {
    clearTimeout(this.#slowTimer);
  }

  get #me() {
    return this.#mine.length === 1 ? this.#mine[0] : undefined;
  }

  get #isHost() {
    return !this.#room.online || this.#me === this.#room.host;
  }

  get #myTurn() {
    const { phase, seats, to_move: seat } = this.#room;
    return phase === "playing" && this.#mine.includes(seat) && !seats[seat].computer;
  }

  #draw(line) {
    if (this.#now.pending !== undefined) return;
    if (this.#send({ type: "move", line, turn: this.#room.moves.length })) this.#update({ pending: line });
  }

  #askNetwork() {
    if (this.#showNetwork && this.#myTurn && !this.#now.policy && !this.#now.policyAsked) {
      this.#now.policyAsked = this.#send({ type: "policy" });
    }
  }

  #update(changes) {
    Object.assign(this.#now, changes);
    this.#render();
  }

  #render() {
    const room = this.#room;
    const over = room.phase === "over";
    this.#board.show(room, {
      myTurn: this.#myTurn,
      pending: this.#now.pending,
      hint: this.#now.hint,
      chains: this.#showChains ? room.chains : undefined,
      policy: this.#showNetwork ? this.#now.policy : undefined,
    });
    byId("scores").classList.toggle("crowded", room.seats.length > 2);
    byId("scores").replaceChildren(...room.seats.map((_, seat) => this.#score(seat)));
    byId("status").textContent = words.status(room, this.#me);
    byId("status").classList.toggle("result", over);
    document.title = room.online && this.#myTurn ? "Your turn · Dots and Boxes" : "Dots and Boxes";

    byId("tools").hidden = room.online;
    byId("undo").setAttribute("aria-disabled", !room.can_undo);
    byId("hint").setAttribute("aria-disabled", !this.#myTurn);
    byId("show-chains").setAttribute("aria-pressed", this.#showChains);
    byId("show-network").setAttribute("aria-pressed", this.#showNetwork);

    byId("ending").hidden = !over;
    byId("rematch").hidden = !this.#isHost;
    if (over) this.#record = `data:text/plain;charset=utf-8,${encodeURIComponent(room.record)}`;
    byId("record").href = byId("last-record").href = this.#record ?? "";
    // The host may start a rematch before the others have saved the game.
    byId("last-record").hidden = over || !room.online || !this.#record;

    refill(byId("absent"), room.online ? room.seats.flatMap((_, seat) => this.#absence(seat)) : []);
    byId("double-cross").replaceChildren(...(room.note ? [html("p", { class: "important" }, room.note)] : []));
    byId("notes").replaceChildren(...this.#notes());
  }

  #score(seat) {
    const room = this.#room;
    const drawing = room.phase === "playing" && seat === room.to_move;
    return html(
      "li",
      { class: room.winners.includes(seat) && "winner", "aria-current": String(drawing), ...tint(seat) },
      badge(seat),
      html("span", { class: "name" }, room.seats[seat].name),
      html("span", { class: "role" }, words.role(room, seat, this.#me)),
      html("span", { class: "score" }, room.scores[seat]),
    );
  }

  /** What this page can do about a person who is away, or whose seat the computer has. */
  #absence(seat) {
    const { name, person, computer, connected } = this.#room.seats[seat];
    const offer = (text, label, message) => [
      html("p", {}, text, html("button", { type: "button", id: `seat-${seat}`, onclick: () => this.#send(message) }, label)),
    ];
    if (person && computer && seat === this.#me) {
      return offer("The computer is playing for you.", "Take my seat back", { type: "reclaim" });
    }
    if (!person || computer || connected || this.#room.phase === "over") return [];
    if (!this.#isHost && !(this.#room.host_is_gone && seat === this.#room.host)) return [html("p", {}, `${name} is away.`)];
    return offer(`${name} is away.`, `Let the computer play for ${name}`, { type: "seat", seat, computer: "medium" });
  }

  #notes() {
    const room = this.#room;
    const { hint, hintAsked, policy, policyAsked, slow } = this.#now;
    const playing = room.phase === "playing";
    const advice = hint?.text ?? (hintAsked && "Looking for a good line…");
    const plain = [
      playing && room.moves.length === 0 && this.#myTurn && "Tap the gap between two dots to draw a line.",
      playing && this.#showChains && words.chainSummary(room.chains),
      playing && this.#showNetwork && "The bolder a purple line, the more the trained network likes it.",
      this.#showNetwork && !policy && policyAsked && slow && "Waking the network up…",
      playing && slow && room.seats[room.to_move].computer && "Still thinking. A computer’s first game takes a while to warm up.",
      !playing && !this.#isHost && `${room.seats[room.host].name} can start a rematch.`,
    ];
    return [
      ...(advice ? [html("p", { class: "important" }, advice)] : []),
      ...plain.filter(Boolean).map((text) => html("p", {}, text)),
    ];
  }
}
