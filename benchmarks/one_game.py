"""The calls of a program that plays one game at a time, on 5×5, beside OpenSpiel."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pyspiel
from measure import print_table, seconds

import dab_env
from dab_agents import make_agent
from dab_env import Batch, Game

SIZE, LINES, LINES_DRAWN, POSITIONS, DEPTH, ROUNDS = 5, 60, 25, 200, 2, 7
ORDER = np.random.default_rng(0).permutation(LINES)


class Work(NamedTuple):
    """`run` makes `calls` calls of what is measured."""

    run: Callable[[], object]
    calls: int


def microseconds(*works: Work) -> list[float]:
    """Each one's least CPU time for a call. They take turns, so that noise reaches them alike."""
    rounds = [[seconds(work.run, time.thread_time) for work in works] for _ in range(ROUNDS)]
    return (1e6 * np.min(rounds, axis=0) / [work.calls for work in works]).tolist()


def on_each(call: Callable[[Any], object], positions: Sequence[Any]) -> Work:
    def run() -> None:
        for position in positions:
            call(position)

    return Work(run, len(positions))


def mid_game(seed: int) -> Game:
    game, medium = Game(SIZE), make_agent("medium", seed)
    for _ in range(LINES_DRAWN):
        game.play(medium.choose(game))
    return game


def in_open_spiel(game: Game) -> Any:
    board = {"num_rows": SIZE, "num_cols": SIZE}
    state = pyspiel.load_game("dots_and_boxes", board).new_initial_state()
    for line in game.moves:
        state.apply_action(line)
    return state


def minimax_with_copy(game: Game, depth: int = DEPTH) -> float:
    if depth == 0 or game.over:
        return game.scores[0]
    values = []
    for line in game.legal_moves():
        child = game.copy()
        child.play(line)
        values.append(minimax_with_copy(child, depth - 1))
    return max(values) if game.to_move == 0 else min(values)


def minimax_with_undo(game: Game, depth: int = DEPTH) -> float:
    if depth == 0 or game.over:
        return game.scores[0]
    values = []
    for line in game.legal_moves():
        game.play(line)
        values.append(minimax_with_undo(game, depth - 1))
        game.undo()
    return max(values) if game.to_move == 0 else min(values)


def minimax_with_clone(state: Any, depth: int = DEPTH) -> float:
    if depth == 0 or state.is_terminal():
        return state.returns()[0]
    values = []
    for line in state.legal_actions():
        child = state.clone()
        child.apply_action(line)
        values.append(minimax_with_clone(child, depth - 1))
    return max(values) if state.current_player() == 0 else min(values)


def nodes_of(minimax: Callable[[Any], float], roots: Sequence[Any]) -> Work:
    nodes = (LINES - LINES_DRAWN) ** DEPTH
    return Work(on_each(minimax, roots).run, len(roots) * nodes)


def gymnasium_steps(opponent: str) -> Work:
    """Whole games, in which the learner draws the lines in one fixed, random order."""
    env = gymnasium.make("dab_agents:DotsAndBoxes-v0", size=SIZE, opponents=opponent)

    def run() -> int:
        steps = 0
        for seed in range(5):
            (_, info), terminated = env.reset(seed=seed), False
            while not terminated:
                _, _, terminated, _, info = env.step((info["action_mask"] * (1 + ORDER)).argmax())
                steps += 1
        return steps

    return Work(run, run())


def parallel_steps() -> Work:
    env, lines = dab_env.parallel_env(SIZE), ORDER.tolist()

    def run() -> None:
        env.reset()
        for line in lines:
            env.step(dict.fromkeys(env.agents, line))

    return Work(run, LINES)


def rendering(games: Sequence[Game]) -> Work:
    envs = [dab_env.raw_env(SIZE, start=game, render_mode="rgb_array") for game in games]
    return on_each(dab_env.raw_env.render, envs)


def beside_a_peer(games: list[Game]) -> Iterator[list[str]]:
    states, batch = list(map(in_open_spiel, games)), Batch.of(*games)
    medium, ppo = make_agent("medium", 1), make_agent("ppo", 1)
    peers = {
        "OpenSpiel's, with `clone`": nodes_of(minimax_with_clone, states[:2]),
        "OpenSpiel's `legal_actions`": on_each(pyspiel.State.legal_actions, states),
        "OpenSpiel's `observation_tensor`": on_each(pyspiel.State.observation_tensor, states),
        "a game of its `choose_batch`": Work(lambda: ppo.choose_batch(batch), len(batch)),
    }
    minimax, legal_actions, observation, in_a_batch = peers
    for name, work, peer in [
        ("a node of a minimax, with `copy`", nodes_of(minimax_with_copy, games[:2]), minimax),
        ("the same with `undo`", nodes_of(minimax_with_undo, games[:2]), minimax),
        ("`legal_moves`", on_each(Game.legal_moves, games), legal_actions),
        ("`safe_moves`", on_each(Game.safe_moves, games), legal_actions),
        ("Medium's `choose`", on_each(medium.choose, games), legal_actions),
        (
            "`Batch.of(game).observe()`",
            on_each(lambda game: Batch.of(game).observe(), games),
            observation,
        ),
        ("`ppo`'s `choose`", on_each(ppo.choose, games), in_a_batch),
    ]:
        ours, theirs = microseconds(work, peers[peer])
        yield [name, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ours / theirs:.1f}×"]


def alone(games: list[Game]) -> Iterator[list[str]]:
    works = {
        "`chains`": on_each(Game.chains, games),
        "a Gymnasium step against Hard": gymnasium_steps("hard"),
        "a Gymnasium step against `ppo`": gymnasium_steps("ppo"),
        "a step of `parallel_env`": parallel_steps(),
        "`render` as `rgb_array`": rendering(games[:10]),
    }
    for name, taken in zip(works, microseconds(*works.values()), strict=True):
        yield [name, f"{taken:,.1f}"]


if __name__ == "__main__":
    positions = list(map(mid_game, range(POSITIONS)))
    print_table(["Call", "µs", "Beside", "µs", "Ratio"], beside_a_peer(positions))
    print_table(["Call", "µs"], alone(positions))
