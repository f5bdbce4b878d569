"""Turns a checkpoint, a torch module or an object with `evaluate` into an Evaluator."""

import sys
from typing import Any

import numpy as np

from dab_agents.external.base import Forfeit
from dab_agents.networks.evaluator import Evaluator, Prediction
from dab_agents.networks.spec import Code
from dab_agents.ppo import PPOAgent
from dab_env._internal.files import AnyPath
from dab_env.batch import Batch
from dab_env.errors import SettingError


def as_evaluator(network: Any) -> Evaluator:
    """Raises a SettingError unless `network` is a torch module or has `evaluate`."""
    if isinstance(network, Evaluator) and type(network).predict is not Evaluator.predict:
        return network
    if "torch" in sys.modules and isinstance(network, sys.modules["torch"].nn.Module):
        from dab_agents.networks.torch_agent import TorchAgent

        return TorchAgent(network)  # A module's own `evaluate`, if it has one, is not ours.
    if callable(getattr(network, "evaluate", None)) and not isinstance(network, type):
        return _FromEvaluate(network)
    raise SettingError(
        f"cannot search with {network!r}: give a torch module, or an object with evaluate(batch), "
        'such as make_agent("ppo")'
    )


def load_evaluator(kind: str, path: AnyPath | None, network: Code | None) -> PPOAgent:
    """A checkpoint, a run or the shipped networks, for an agent whose name starts with `kind`."""
    try:
        return PPOAgent(0, path, network=network)
    except SettingError as error:  # The remedy may be an agent's name, which must be of this kind.
        raise SettingError(str(error).replace(f"ppo:{path}", f"{kind}:{path}")) from None


def trained_reward(evaluator: Evaluator) -> str:
    """The name of the reward that a network was last trained for. Only a checkpoint records it."""
    history = evaluator.history if isinstance(evaluator, PPOAgent) else []
    config = history[-1].get("config") if history else None
    return str(config.get("reward", "win")) if isinstance(config, dict) else "win"


class _FromEvaluate(Evaluator):
    """`evaluate(batch)` gives each line's probability, and each seat's of winning."""

    def __init__(self, network: Any) -> None:
        super().__init__(seed=0)
        self.network = network

    def predict(self, batch: Batch) -> Prediction:
        name, legal = type(self.network).__name__, batch.masks().view(bool)
        outputs = [np.array(each, np.float32, order="C") for each in self.network.evaluate(batch)]
        found, wanted = [each.shape for each in outputs], [legal.shape, batch.scores.shape]
        if found != wanted:
            raise Forfeit(name, f"gave shapes {found}: probabilities and values must be {wanted}")
        probs, wins = outputs
        if (probs[legal] < 0).any() or (wins < 0).any() or (abs(wins.sum(1) - 1) > 0.01).any():
            raise Forfeit(name, "must give probabilities: none negative, and values that sum to 1")
        moves = np.where(legal, legal.cumsum(1) - 1, -1).astype(np.int16)
        return Prediction(np.log(probs.clip(min=1e-30)), moves, wins, None)
