// The review screen: a saved game move by move, with the server's analysis of it.

import { Connection, WORKERS_PATIENCE, request } from "./api.js";
import { caption, chart } from "./chart.js";
import { byId, html, named, sentence, showScreen, toast, whileBusy } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Grid } from "./grid.js";
import { showError } from "./join.js";
import { navigate, visitMemory } from "./navigation.js";
import { hintMark, playedMark } from "./overlays.js";
import { positionsOf } from "./position.js";
import { practise } from "./rooms.js";
import { offerRecord } from "./saved-games.js";
import { badge } from "./setup.js";
import { credentialsFor, loadGame } from "./storage.js";
import { nameAndScore, scoreList } from "./text.js";

export function showReview(id, signal) {
  const game = loadGame(id);
  if (!game) return showError("That game is not kept in this browser.");
  if (!game.moves.length) return showError("That game has no move to review.");
  new ReviewScreen(game, signal).analyze();
  if (game.online) watchForRematch(game, signal);
}

/** Stays in the room of the game under review, so as to say when the next one starts there. */
function watchForRematch({ code, rematches }, signal) {
  const credentials = credentialsFor(code);
  if (!credentials) return;
  const connection = new Connection(credentials, {
    onMessage(message) {
      if (message.type === "goodbye") stop();
      if (message.type === "room") byId("rematch-started").hidden = message.rematches === rematches || message.phase !== "playing";
    },
    onDrop() {},
  });
  byId("join-rematch").onclick = () => navigate({ room: code });
  function stop() {
    connection.close();
    byId("rematch-started").hidden = true;
  }
  signal.addEventListener("abort", stop);
}

class ReviewScreen {
  #game;
  #signal;
  #names;
  #drawing;
  /** The position before each move, and then the final board. An index into these says what is shown. */
  #positions;
  /**
   * What Back returns to: the `review`, whether it `isFinal`, and the index that the reader has `chosen`.
   * Without a choice, the board follows the verdict.
   */
  #state = visitMemory();

  constructor(game, signal) {
    [this.#game, this.#signal, this.#names] = [game, signal, game.seats.map(({ name }) => name)];
    this.#drawing = new Drawing(new Grid(game.size, game.size), { margin: 0.5, coordinates: true });
    this.#positions = positionsOf(game, this.#drawing.grid);
    // An unfinished game may have gone on since the last visit.
    if (this.#state.playedAt !== game.playedAt) {
      Object.assign(this.#state, { playedAt: game.playedAt, review: undefined, isFinal: false, chosen: undefined });
    }
    byId("review-board").replaceChildren(this.#drawing.element);
    byId("review-move").max = this.#positions.length;
    byId("review-move").oninput = ({ target }) => this.#turnTo(target.valueAsNumber - 1);
    byId("review-retry").onclick = () => this.#shown < this.#end && whileBusy(byId("review-retry"), () => this.#retry());
    byId("review-reload").onclick = () => this.analyze();
    offerRecord(byId("review-record"), game);
    byId("review-caption").textContent = caption(game.seats.length);
    byId("review-room").hidden = !credentialsFor(game.code);
    byId("review-room").onclick = () => navigate({ room: game.code });
    byId("review-players").replaceChildren(...game.seats.map((_, seat) => html("span", {}, badge(seat), named(...nameAndScore(game, seat)))));
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
    this.#render();
    showScreen("review");
  }

  /** A quick analysis first, and then a deeper one if that left estimates. */
  async analyze() {
    const { size, first, moves, mine } = this.#game;
    const state = this.#state;
    byId("review-reload").hidden = true;
    try {
      while (!state.isFinal) {
        const deep = Boolean(state.review);
        byId("review-progress").textContent = deep ? "Looking deeper…" : "Analysing…";
        const body = { size, first, moves, names: this.#names, own_seats: mine, first_step: this.#firstJudged, deep };
        state.review = await request("review", { body, signal: this.#signal, patience: WORKERS_PATIENCE });
        const isSolved = state.review.steps.slice(this.#firstJudged).every((step) => step.exact);
        state.isFinal = deep || (isSolved && !state.review.cut_short);
        this.#render();
      }
      byId("review-progress").replaceChildren();
    } catch (error) {
      if (this.#signal.aborted) return;
      byId("review-progress").textContent = error.message;
      byId("review-reload").hidden = false;
    }
  }

  get #firstJudged() {
    return this.#game.practiceFrom ?? 0;
  }

  get #end() {
    return this.#game.moves.length;
  }

  get #shown() {
    const { chosen, review } = this.#state;
    return chosen ?? review?.key_step ?? this.#end;
  }

  #turnTo(index) {
    const chosen = Math.max(0, Math.min(index, this.#end));
    this.#state.chosen = chosen === this.#state.review?.key_step ? undefined : chosen;
    this.#render();
  }

  #onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const isTaken = event.altKey || event.metaKey || event.target === byId("review-move") || document.querySelector("dialog[open]");
    if (step && !isTaken) this.#turnTo(this.#shown + step);
  }

  async #retry() {
    const { seat, line, better_line: better } = this.#state.review.steps[this.#shown];
    const hint = better === null ? undefined : { line: better, text: `Try ${this.#lineName(better)}. In the game it was ${this.#lineName(line)}.` };
    try {
      navigate({ room: await practise(this.#game, { index: this.#shown, mover: seat, hint }, this.#signal) });
    } catch (error) {
      if (!this.#signal.aborted) toast(error.message);
    }
  }

  #lineName(line) {
    return this.#drawing.grid.lines[line].name.replace(" to ", "-");
  }

  #render() {
    const { review, isFinal } = this.#state;
    const shown = this.#shown;
    byId("review-details").hidden = !review;
    const mark = review && !isFinal ? html("span", { class: "provisional" }, "Provisional: ") : "";
    byId("review-verdict").replaceChildren(html("span", {}, mark, ...sentence(review?.verdict ?? "")));
    this.#drawBoard(this.#positions[shown], review?.steps[shown]);
    if (!review) return;
    byId("review-chart").replaceChildren(chart(review, this.#names.length, shown));
    byId("review-move").value = shown + 1;
    this.#pointButton("review-previous", Math.max(shown - 1, 0));
    this.#pointButton("review-next", Math.min(shown + 1, this.#end));
    this.#pointButton("review-key", review.key_step ?? shown);
    this.#pointButton("review-deciding", review.deciding_step ?? shown);
    this.#pointButton("review-end", this.#end);
    byId("review-deciding").hidden = review.deciding_step === null;
    byId("review-retry").setAttribute("aria-disabled", shown === this.#end);
    byId("review-text").classList.toggle("important", shown === review.key_step);
    byId("review-text").replaceChildren(...this.#describe(shown));
  }

  /** Makes a button turn to `index`. It is dimmed while that is what the board shows. */
  #pointButton(id, index) {
    byId(id).onclick = () => this.#turnTo(index);
    byId(id).setAttribute("aria-disabled", index === this.#shown);
  }

  #describe(index) {
    const paragraph = (heading, text) => html("span", {}, html("b", {}, ...sentence(heading)), " ", ...sentence(text));
    if (index === this.#end) return [paragraph(this.#game.over ? "The final board." : "The game stopped here.", `${scoreList(this.#game)}.`)];
    const { seat, line, outlook, comment, exact } = this.#state.review.steps[index];
    // Before practice began, another player may have had the seat.
    const who = index < this.#firstJudged ? "" : `${this.#names[seat]} drew `;
    return [html("span", { class: exact ? "exact" : "estimate" }, outlook), paragraph(`Move ${index + 1}: ${who}${this.#lineName(line)}.`, comment)];
  }

  /** A position, with the line of its `step` and any better one. */
  #drawBoard({ moves, owners }, step) {
    const { grid } = this.#drawing;
    this.#drawing.show({ moves, owners, names: this.#names });
    this.#drawing.over.replaceChildren(
      ...(step ? [playedMark(grid, step.line, step.seat)] : []),
      ...(step?.better_line != null ? [hintMark(grid, step.better_line)] : []),
    );
  }
}
