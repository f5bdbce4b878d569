// The review screen: a saved game move by move, with the server's analysis of it.

import { request } from "./api.js";
import { chart } from "./chart.js";
import { byId, html, sentence, showScreen, toast } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Grid } from "./grid.js";
import { showError } from "./join.js";
import { navigate } from "./navigation.js";
import { hintMark, playedMark } from "./overlays.js";
import { recordLink, retry } from "./saved-games.js";
import { badge } from "./setup.js";
import { credentialsFor, loadGame } from "./storage.js";
import { playerName } from "./text.js";

const solved = ({ steps }) => steps.filter((step) => step.exact).length;

export function showReview(id, signal) {
  const game = loadGame(id);
  if (!game) return showError("That game is not kept in this browser.");
  if (!game.moves.length) return showError("That game has no move to review.");
  new ReviewScreen(game, signal).analyze();
}

class ReviewScreen {
  #game;
  #signal;
  #names;
  #drawing;
  #review;
  /** The index of the move on show, once there is a key move or the player has turned to one. */
  #chosen;

  constructor(game, signal) {
    [this.#game, this.#signal, this.#names] = [game, signal, game.seats.map(({ name }) => name)];
    this.#drawing = new Drawing(new Grid(game.size, game.size), { margin: 0.5, coordinates: true });
    byId("review-board").replaceChildren(this.#drawing.element);
    byId("review-move").max = game.moves.length;
    byId("review-move").oninput = ({ target }) => this.#turnTo(target.valueAsNumber - 1);
    byId("review-previous").onclick = () => this.#turnTo(this.#shown - 1);
    byId("review-next").onclick = () => this.#turnTo(this.#shown + 1);
    byId("review-key").onclick = () => this.#turnTo(this.#review?.key_step ?? this.#shown);
    byId("review-retry").onclick = () => this.#retry();
    byId("review-reload").onclick = () => this.analyze();
    byId("review-record").hidden = !game.record;
    byId("review-record").href = recordLink(game.record);
    byId("review-room").hidden = !credentialsFor(game.code);
    byId("review-room").onclick = () => navigate({ room: game.code });
    byId("review-players").replaceChildren(...game.seats.map((player, seat) => html("span", {}, badge(seat), `${playerName(player)} ${game.scores[seat]}`)));
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
    this.#render();
    showScreen("review");
  }

  /** A quick analysis first, and then a deeper one where that left estimates. */
  async analyze() {
    const { size, first, moves } = this.#game;
    byId("review-reload").hidden = true;
    try {
      for (const deep of [false, true]) {
        byId("review-progress").textContent = deep ? "Looking deeper…" : "Analysing…";
        const review = await request("review", { size, first, moves, names: this.#names, deep });
        if (this.#signal.aborted) return;
        // On a busy server the longer search may get less far.
        if (!this.#review || solved(review) >= solved(this.#review)) this.#review = review;
        this.#chosen ??= this.#review.key_step; // a deeper verdict does not turn the page under the reader
        this.#render();
        if (solved(review) === moves.length) break;
      }
      byId("review-progress").replaceChildren();
    } catch (error) {
      if (this.#signal.aborted) return;
      byId("review-progress").textContent = error.message;
      byId("review-reload").hidden = false;
    }
  }

  get #shown() {
    return this.#chosen ?? 0;
  }

  #turnTo(index) {
    this.#chosen = Math.max(0, Math.min(index, this.#game.moves.length - 1));
    this.#render();
  }

  #onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.altKey && !event.metaKey && event.target !== byId("review-move")) this.#turnTo(this.#shown + step);
  }

  async #retry() {
    try {
      const room = await retry(this.#game, this.#shown, this.#review.steps[this.#shown].seat);
      if (!this.#signal.aborted) navigate({ room });
    } catch (error) {
      toast(error.message);
    }
  }

  #render() {
    const [review, shown] = [this.#review, this.#shown];
    byId("review-details").hidden = !review;
    byId("review-verdict").replaceChildren(html("span", {}, ...sentence(review?.verdict ?? "")));
    this.#drawBoard(review?.steps.slice(0, shown) ?? [], review?.steps[shown]);
    if (!review) return;
    const { seat, line, outlook, comment, exact } = review.steps[shown];
    const drew = `Move ${shown + 1}: ${this.#names[seat]} drew ${this.#drawing.grid.lines[line].name.replace(" to ", "-")}.`;
    byId("review-chart").replaceChildren(chart(review, this.#names.length, shown));
    byId("review-move").value = shown + 1;
    byId("review-previous").setAttribute("aria-disabled", shown === 0);
    byId("review-next").setAttribute("aria-disabled", shown === review.steps.length - 1);
    byId("review-key").setAttribute("aria-disabled", [null, shown].includes(review.key_step));
    byId("review-text").classList.toggle("important", shown === review.key_step);
    byId("review-text").replaceChildren(
      html("span", { class: exact ? "exact" : "estimate" }, outlook),
      html("span", {}, html("b", {}, ...sentence(drew)), " ", ...sentence(comment)),
    );
  }

  /** The position after the `earlier` steps, with the line of `step` and any better one. */
  #drawBoard(earlier, step) {
    const { grid } = this.#drawing;
    const owners = Array(grid.rows * grid.cols).fill(null);
    const sides = owners.map(() => 0);
    for (const { seat, line } of earlier) {
      for (const box of grid.boxesBeside(grid.lines[line])) if (++sides[box] === 4) owners[box] = seat;
    }
    this.#drawing.show({ moves: earlier.map(({ line }) => line), owners, names: this.#names });
    this.#drawing.over.replaceChildren(
      ...(step ? [playedMark(grid, step.line, step.seat)] : []),
      ...(step?.better_line != null ? [hintMark(grid, step.better_line)] : []),
    );
  }
}
