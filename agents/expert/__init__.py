"""The expert: the network and tree search, with proofs for two players and play-outs for more."""

from dab_agents.expert.agent import Expert
from dab_agents.expert.decision import Assessment

__all__ = ["Assessment", "Expert"]
