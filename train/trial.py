"""Sets a run up, and tries its parts on a few games, so that a fault shows before any writing."""

import contextlib
import dataclasses
import warnings

import numpy as np
import torch
from torch import Tensor

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.checks import leaves_of
from dab_agents.networks.network import Network
from dab_env.errors import SettingError
from dab_env.geometry import line_count
from dab_train.actor import Actor
from dab_train.actors import Actors
from dab_train.algorithms import make_algorithm
from dab_train.algorithms.memory import memory_of, replay_of, restore
from dab_train.curriculum import RolloutPlan
from dab_train.distributed import Ranks
from dab_train.learner import Learner, Shard
from dab_train.optimizer import named_parameters
from dab_train.runs.state import RunState
from dab_train.samples import Samples
from dab_train.schedule import Rates, Schedule

_GAMES, _POSITIONS, _ATTEMPTS = 16, 64, 20


def set_up(
    state: RunState, network: Network, ranks: Ranks, stack: contextlib.ExitStack
) -> tuple[Actors, Learner]:
    """The run's actors and its learner, as they were at `state`."""
    config = state.config
    actors = Actors(state, network, ranks, stack)
    with as_setting_error(f"{type(actors.each[0].algorithm).__name__} fails"):
        needs_endings = _try_parts(state, network, actors.each[0], ranks.alone())
    for actor in actors.each:
        actor.guide.needs_endings = needs_endings

    # Every rank sees whole minibatches, and takes the gradient of its own share.
    whole = dataclasses.replace(config, minibatch=config.minibatch * ranks.count)
    algorithm = make_algorithm(whole, ranks.copy_of(network, state.weights, config.precision))
    restore(algorithm, state.memory, state.replay)
    learner = Learner(algorithm, ranks)
    if state.optimizer:
        learner.optimizer.restore(state.optimizer)
    return actors, learner


def _try_parts(state: RunState, network: Network, actor: Actor, ranks: Ranks) -> bool:
    """Learns a little on each board, with a copy. Returns whether a loss read `final_owners`."""
    config = dataclasses.replace(state.config, minibatch=min(state.config.minibatch, _POSITIONS))
    for progress in (0, 0.5, 0.999):
        Schedule(config).rates(0, progress)
    algorithm = make_algorithm(config, ranks.copy_of(network, state.weights, config.precision))
    learner, rng, shards = _CheckingLearner(algorithm, ranks), np.random.default_rng(0), []
    for size in config.boards:
        learner.learn(_some_samples(actor, size, rng), Rates(0, 0), rng)
        shards += learner.last_shards
    # All that it remembers must survive a save.
    restore(make_algorithm(config, learner.network), memory_of(algorithm), replay_of(algorithm))
    learner.optimizer.state()
    if learner.has_dropout and not algorithm.training_mode:
        warnings.warn(
            f"dropout is off: {type(algorithm).__name__} takes its gradients in evaluation mode",
            stacklevel=1,
        )
    return not shards or any("final_owners" in vars(each.samples) for each in shards)


def _some_samples(actor: Actor, size: tuple[int, int], rng: np.random.Generator) -> Samples:
    algorithm, before = actor.algorithm, memory_of(actor.algorithm)
    starts = np.linspace(0, line_count(*size) // 3, _GAMES).astype(np.int64)
    plan = RolloutPlan(size, starts, np.ones(len(algorithm.config.pool.members)))
    attempts = (actor.play(plan, rng).samples for _ in range(_ATTEMPTS))
    if (samples := next(filter(len, attempts), None)) is None:
        raise SettingError(f"{type(algorithm).__name__}.targets gives no samples")
    after = memory_of(algorithm)
    is_same = all(key in before and before[key].tobytes() == after[key].tobytes() for key in after)
    if not is_same or any(replay_of(algorithm).values()):
        raise SettingError(
            f"{type(algorithm).__name__} changes an attribute in act or targets, which run on "
            "copies of it, so the change would be lost: make it in update"
        )
    return samples[rng.permutation(len(samples))[:_POSITIONS]]


class _CheckingLearner(Learner):
    """Looks at its first loss for what would silently fail to learn."""

    def _forward(self, by_thread: list[list[Samples]]) -> list[list[Shard]]:
        shards = super()._forward(by_thread)
        if not hasattr(self, "_is_checked"):
            self._is_checked = True
            self._check(shards[0][0])
        return shards

    def _check(self, shard: Shard) -> None:
        parameters, weights = named_parameters(self.network.module), self.loss.weights()
        known = set(map(id, parameters.values()))
        for name in self.loss.users_names:
            term = shard.terms[name]
            if any(id(leaf) not in known for leaf in leaves_of(term)):
                raise SettingError(
                    f"the loss {name} uses parameters that are not the network's, which would "
                    "never learn: make them layers of the network, or detach what they give"
                )
            if weights[name] and not term.requires_grad and term.item():
                warnings.warn(
                    f"the loss {name} has no gradient: is a tensor detached?", stacklevel=1
                )

        outputs = {
            f"the output {name}": shard.outputs.get(name) for name in self.network.output_names
        }
        named = outputs | {f"the parameter {name}": each for name, each in parameters.items()}
        if unreached := _unreached(self.loss.total(shard.terms), named):
            warnings.warn(f"no loss reaches {', '.join(unreached)}", stacklevel=1)


def _unreached(loss: Tensor, named: dict[str, Tensor | None]) -> list[str]:
    """The names of the tensors that could have a gradient from the loss, and have none."""
    tensors = {
        name: each
        for name, each in named.items()
        if isinstance(each, Tensor) and each.requires_grad
    }
    if not loss.requires_grad:
        return sorted(tensors)
    gradients = torch.autograd.grad(loss, [*tensors.values()], retain_graph=True, allow_unused=True)
    return sorted(name for name, each in zip(tensors, gradients, strict=True) if each is None)
