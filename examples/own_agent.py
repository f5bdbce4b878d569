"""Your own agent. From this folder: dab tournament py:own_agent:Greedy easy medium"""

import random


class Greedy:
    def choose(self, game):
        captures = [line for line in game.legal_moves() if game.copy().play(line)]
        return random.choice(captures or game.safe_moves() or game.legal_moves())
