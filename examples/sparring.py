"""An opponent that shows a network every perfect way to play 3×3, and not just one.

dab train --size 3 --init ppo --opponents py:examples/sparring.py:Sparring --empty-starts 1
"""

import numpy as np

from dab_agents.solver import Solver


class Sparring:
    def __init__(self):
        self.solver = Solver(table_mb=16)

    def choose_batch(self, batch):
        optimal = self.solver.solve_batch(batch, nodes=10_000_000).best_moves
        return (optimal * np.random.random(optimal.shape)).argmax(axis=1)
