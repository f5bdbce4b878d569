"""OpenSpiel's tree search as a tournament entrant. It needs the `examples` extra.

Run this file, or from this folder: dab tournament py:openspiel_mcts:MCTS medium hard --size 3
"""

import argparse
import random

import pyspiel

from dab_arena import run_tournament


class MCTS:
    """Random rollouts, for two players. OpenSpiel numbers the lines as this project does."""

    def __init__(self, simulations=1000):
        self.simulations = simulations

    def choose(self, game):
        if game.start:
            raise ValueError("this example replays games from the empty board: give no start")
        rules = pyspiel.load_game("dots_and_boxes", {"num_rows": game.rows, "num_cols": game.cols})
        state = rules.new_initial_state()
        for line in game.moves:
            state.apply_action(line)
        seed = random.getrandbits(31)  # A tournament seeds `random` before each move.
        bot = pyspiel.MCTSBot(
            rules,
            pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=seed),
            uct_c=2,
            max_simulations=self.simulations,
            max_memory_mb=100,
            solve=True,
            seed=seed,
            verbose=False,
        )
        return bot.step(state)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="3")
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--simulations", type=int, default=1000)
    flags = parser.parse_args()
    agents = [MCTS(flags.simulations), "easy", "medium"]
    print(run_tournament(agents, size=flags.size, games=flags.games, gauntlet=True))
