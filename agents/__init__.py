"""Who plays: the heuristic levels, the solver, the trained network and the expert."""

if __name__ != "dab_agents":
    # Numba's cache remembers module names, so a second name for this folder would corrupt it.
    raise ImportError(f"import this folder as dab_agents, not as {__name__}")

import gymnasium

from dab_agents.agent import Agent
from dab_agents.names import make_agent

__all__ = ["Agent", "make_agent"]

# The environment checks the order of calls itself. Without wrappers, `action_masks` stays in reach.
gymnasium.register(
    "DotsAndBoxes-v0",
    entry_point="dab_agents.envs:DotsAndBoxesEnv",
    vector_entry_point="dab_agents.envs:DotsAndBoxesVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
