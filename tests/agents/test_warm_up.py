import subprocess
import sys

import pytest

SCRIPT = """
import gc, sys
from numba.core.registry import CPUDispatcher
from dab_agents import make_agent
from dab_agents.warm_up import warm_up
from dab_env import Game

def loaded():
    kernels = (kernel for kernel in gc.get_objects() if issubclass(type(kernel), CPUDispatcher))
    return {(kernel.py_func.__name__, len(kernel.signatures)) for kernel in kernels}

name, players = sys.argv[1], int(sys.argv[2])
agent, game = make_agent(name, seed=1), Game(5, players)
warm_up(agent, 5, players)
before = loaded()
while not game.over:
    game.play(agent.choose(game))
sys.exit(sorted(loaded() - before) or 0)
"""


@pytest.mark.slow
@pytest.mark.parametrize("players", ["2", "3"])
@pytest.mark.parametrize("name", ["hard", "ppo", "expert:nodes=20000"])
def test_a_warm_agent_loads_no_kernel_in_a_whole_game(name, players):
    subprocess.run([sys.executable, "-c", SCRIPT, name, players], check=True)
