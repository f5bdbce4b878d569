"""The Gymnasium environments: one learner's seat, with its opponents inside."""

from dab_agents.envs.single import DotsAndBoxesEnv
from dab_agents.envs.vector import DotsAndBoxesVectorEnv

__all__ = ["DotsAndBoxesEnv", "DotsAndBoxesVectorEnv"]
