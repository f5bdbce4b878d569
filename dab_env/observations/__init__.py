"""What a network is shown. Each kind of observation is frozen: a change gets a new name."""

from typing import Literal, TypeAlias, get_args

from dab_env._internal.jit import Array
from dab_env.errors import SettingError, one_of
from dab_env.observations import planes_v1, planes_v2
from dab_env.observations.graph import Graphs, observe_graphs
from dab_env.observations.graph_features import MOVE_FEATURES, NODE_FEATURES, POSITION_FEATURES
from dab_env.observations.planes import observer_for

__all__ = ["COUNTING_PLANES", "Graphs", "Observation", "observation_shape", "observe_from_mover"]

Observation: TypeAlias = Literal["planes", "flat", "planes-v1", "planes-v2", "graph"]
"""The names of the observations. The environments take only the first two."""
COUNTING_PLANES = {"planes-v1": planes_v1, "planes-v2": planes_v2}
"""The observations that add counts to the planes with chain features."""


def observation_shape(
    size: tuple[int, int], players: int, observation: Observation, chain_features: bool
) -> tuple[int, ...]:
    """The shape of one observation; for a graph, the widths of its node, move and position rows."""
    one_of("observation", observation, get_args(Observation))
    if observation == "planes" or observation == "flat":
        return observer_for(size, players, observation, chain_features).shape
    if chain_features:
        raise SettingError(f"{observation} always describes chains: leave out chain_features")
    if observation == "graph":
        return NODE_FEATURES, MOVE_FEATURES, POSITION_FEATURES
    shape: tuple[int, ...] = COUNTING_PLANES[observation].shape(size, players)
    return shape


def observe_from_mover(
    size: tuple[int, int], states: Array, observation: Observation
) -> Array | Graphs[Array]:
    """The observations that describe moves, and so exist only for the seat to move."""
    if observation == "graph":
        return observe_graphs(size, states)
    planes: Array = COUNTING_PLANES[observation].observe(size, states)
    return planes
