"""A torch module as a player, asked about a whole batch of games at once."""

import numpy as np
import torch
from torch import nn

from dab_agents.agent import Agent
from dab_agents.external.base import Forfeit
from dab_agents.external.loading import describe_error
from dab_agents.ppo.sampling import check_temperature, masked_softmax, pick_lines
from dab_env._internal.jit import Array
from dab_env.batch import Batch, batch_records
from dab_env.errors import SettingError
from dab_env.observations import Form, Observer

_GAMES_AT_ONCE = 1024


class TorchAgent(Agent):
    """Plays `module`, which takes float32 observations and returns logits, or logits and values.

    Drawn lines are masked here. At `temperature` 0 it plays its top line; at 1 it samples.
    """

    def __init__(
        self,
        module: nn.Module,
        observation: Form = "planes",
        chain_features: bool = False,
        temperature: float = 0,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        if not isinstance(module, nn.Module):
            raise SettingError(f"TorchAgent takes a torch.nn.Module, not {module!r}")
        Observer((1, 1), 2, observation, chain_features)  # checks both
        self.module, self.name = module, type(module).__name__
        self._form, self._temperature = (
            (observation, chain_features),
            check_temperature(temperature),
        )

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        lines[:] = pick_lines(self._forward(batch, games)[0], self._temperature, seeds)

    def _predict(self, batch: Batch, games: Array) -> tuple[Array, Array]:
        logits, values = self._forward(batch, games)
        return masked_softmax(logits), masked_softmax(values)

    def _forward(self, batch: Batch, games: Array) -> tuple[Array, Array]:
        """Logits, at -inf for drawn lines, and values, which are 0 if the module gives none."""
        observer = Observer(batch.size, batch.players, *self._form)
        logits = np.empty((len(games), batch.line_count), np.float32)
        values = np.zeros((len(games), batch.players), np.float32)
        for start in range(0, len(games), _GAMES_AT_ONCE):
            part = slice(start, start + _GAMES_AT_ONCE)
            states = batch_records(batch.take(games[part]))[1]
            observations = np.empty((len(states), *observer.shape), np.float32)
            observer.write(states, states["to_move"].astype(np.int64), observations)
            own_logits, *rest = self._outputs(observations)
            if own_logits.shape != logits[part].shape:
                shapes = f"{own_logits.shape}, not {logits[part].shape}"
                raise Forfeit(self.name, f"gave logits of shape {shapes}")
            logits[part] = np.where(states["drawn"][:, : batch.line_count], -np.inf, own_logits)
            if rest and rest[0].shape == values[part].shape:
                values[part] = rest[0]
        if not np.isfinite(logits.max(1, initial=-np.inf)).all():
            raise Forfeit(self.name, "gave logits that are not finite")
        return logits, values

    def _outputs(self, observations: Array) -> list[Array]:
        """The module may be in the middle of training, so it is left as it was found."""
        training = [each for each in self.module.modules() if each.training]
        device = next((each.device for each in self.module.parameters()), None)
        try:
            with torch.no_grad():
                module = self.module.eval() if training else self.module
                outputs = module(torch.from_numpy(observations).to(device))
                outputs = outputs[:2] if isinstance(outputs, tuple | list) else [outputs]
                return [each.detach().float().cpu().numpy() for each in outputs]
        except Exception as error:
            raise Forfeit(self.name, f"crashed: {describe_error(error)}") from error
        finally:
            for each in training:
                each.training = True
