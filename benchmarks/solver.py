"""The solver's nodes and seconds on deep.jsonl, its peer, and Hard's slowest move."""

import json
import time
from itertools import groupby
from pathlib import Path

import pyspiel
from measure import peak_megabytes, print_table, seconds
from open_spiel.python.algorithms.minimax import alpha_beta_search

from dab_agents import make_agent
from dab_agents.solver import Solver
from dab_env import Game

SUITE = [json.loads(line) for line in Path(__file__).with_name("deep.jsonl").open()]


def deep_rows(solver):
    for drawn, positions in groupby(SUITE, lambda known: len(known["moves"])):
        nodes, spent = 0, 0.0
        for known in positions:
            game = Game(5, moves=known["moves"])
            solver.clear()
            start = time.process_time()
            solution = solver.solve(game, moves=False)
            spent += time.process_time() - start
            nodes += solution.nodes
            assert solution.value == known["value"]
        yield 60 - drawn, f"{nodes:,}", f"{spent:.3f}", f"{peak_megabytes():.0f} MB"


def peer_rows(solver):
    game, medium = Game(3), make_agent("medium", seed=1)
    while game.lines_left > 11:
        game.play(medium.choose(game))
    rules = pyspiel.load_game("dots_and_boxes(num_rows=3,num_cols=3,utility_margin=true)")
    state = rules.new_initial_state()
    for line in game.moves:
        state.apply_action(line)
    yield "OpenSpiel's alpha_beta_search", f"{seconds(lambda: alpha_beta_search(rules, state)):.5f}"
    solver.clear()
    yield "Solver.solve", f"{seconds(lambda: solver.solve(game)):.5f}"


def slowest_move(players, games=100):
    hard, medium, slowest = make_agent("hard", seed=1), make_agent("medium", seed=2), 0.0
    hard.choose(Game(1))
    for _ in range(games):
        game = Game(7, players)
        while not game.over:
            start = time.process_time()
            game.play((hard if game.to_move or players > 2 else medium).choose(game))
            slowest = max(slowest, time.process_time() - start)
    return f"{slowest * 1000:.1f} ms"


def main():
    solver = Solver(table_mb=64)
    solver.solve(Game(2))
    print_table(["Lines left, 10 positions", "Nodes", "Seconds", "Peak memory"], deep_rows(solver))
    print_table(["3×3 with 11 lines left", "Seconds"], peer_rows(solver))
    rows = ((players, slowest_move(players)) for players in (2, 3, 4))
    print_table(["Players", "Hard's slowest move in 100 games of 7×7"], rows)


if __name__ == "__main__":
    main()
