"""The loss: a weighted sum of named terms, first the algorithm's and then the user's."""

import torch
from torch import Tensor

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.spec import find_code
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError, did_you_mean
from dab_train.algorithms.base import Algorithm, Outputs
from dab_train.samples import Samples

_RESERVED = ("total", "gradient_norm")


class Loss:
    """A run's terms and their weights."""

    def __init__(self, algorithm: Algorithm) -> None:
        config, self._algorithm = algorithm.config, algorithm
        given = {name: find_code(code) for name, code in config.losses.items()}
        self._terms = terms = algorithm.losses() | given
        self.users_names = [
            name for name, term in terms.items() if name in given or not _is_built_in(term)
        ]

        if not terms:
            raise SettingError(f"{type(algorithm).__name__}.losses gives no terms")
        if reserved := min(terms.keys() & _RESERVED, default=None):
            raise SettingError(f"loss/{reserved} is a metric of the trainer's: rename that loss")
        if unknown := min(self.weights().keys() - terms.keys(), default=None):
            raise SettingError(
                f"this run has no loss called {unknown!r} to weight{did_you_mean(unknown, terms)}: "
                f"it has {', '.join(terms)}"
            )
        for name in given.keys() - config.loss_weights.keys():
            if self.weights()[name] == 0:
                remedy = setting("loss_weights", {name: 0.01})
                raise SettingError(f"the loss {name} has the weight 0 in this run: give {remedy}")

    def weights(self) -> dict[str, float]:
        """Each term's present weight."""
        own = self._algorithm.loss_weights() | dict(self._algorithm.config.loss_weights)
        return dict.fromkeys(self._terms, 1.0) | own

    def built_in_terms(self, outputs: Outputs, samples: Samples) -> dict[str, Tensor]:
        """The terms that any thread may take."""
        names = (name for name in self._terms if name not in self.users_names)
        return {name: self._terms[name](outputs, samples) for name in names}

    def users_terms(self, outputs: Outputs, samples: Samples) -> dict[str, Tensor]:
        """The other terms, each checked."""
        return {name: self._users_term(name, outputs, samples) for name in self.users_names}

    def total(self, terms: dict[str, Tensor]) -> Tensor:
        """The weighted sum. A term with the weight 0 is no part of its gradient."""
        weights = self.weights()
        total = torch.zeros_like(next(iter(terms.values())))
        for name, value in terms.items():
            total = total.add(value, alpha=weights[name]) if weights[name] else total
        return total

    def _users_term(self, name: str, outputs: Outputs, samples: Samples) -> Tensor:
        with as_setting_error(f"the loss {name} fails"):
            value = self._terms[name](outputs, samples)
        if not (isinstance(value, Tensor) and value.numel() == 1):
            found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)
            raise SettingError(f"the loss {name} must return a tensor with one number, not {found}")
        return value.reshape(()).to(self._algorithm.network.device, torch.float32)


def _is_built_in(term: object) -> bool:
    return str(getattr(term, "__module__", "")).startswith("dab_train.")
