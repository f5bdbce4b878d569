"""The expert: the network, tree search and the exact solver together."""

from dab_agents.expert.agent import Expert
from dab_agents.expert.search import Assessment

__all__ = ["Assessment", "Expert"]
