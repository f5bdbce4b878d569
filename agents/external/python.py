"""`py:module:factory`, and any other object with `choose(game)`, in this process."""

import inspect
import threading
from typing import Any

from dab_agents.agent import Chooser
from dab_agents.external.base import ExternalAgent, Forfeit
from dab_agents.external.loading import as_setting_error, describe_error, load_object
from dab_agents.external.seeding import held_generators, seeded
from dab_env._internal.seeds import generator
from dab_env.errors import SettingError
from dab_env.game import Game

_GLOBAL_GENERATORS = threading.RLock()


class ObjectAgent(ExternalAgent):
    """Someone's object as an agent. It gets a copy of the game, and seeded random generators."""

    def __init__(self, chooser: Chooser, name: str, seed: int | None = None) -> None:
        super().__init__(name, seed)
        self.chooser = chooser
        self._generators = held_generators(chooser)

    def answer(self, game: Game, seed: int) -> int:
        with _GLOBAL_GENERATORS, seeded(seed, self._generators):
            try:
                answer = self.chooser.choose(game.copy())
            except (Exception, SystemExit) as error:
                raise Forfeit(self.name, f"crashed: {describe_error(error)}") from error
        return self._legal_line(game, answer)


class PythonAgent(ObjectAgent):
    """What `module:factory` makes. The factory is given `seed` if it has such a parameter.

    The limits on time hold only in a tournament, where the agent has a process of its own.
    """

    def __init__(
        self,
        target: str = "",
        seconds: float | None = None,
        startup: float | None = None,
        seed: int | None = None,
    ) -> None:
        own_seed = int(generator(None).integers(2**31)) if seed is None else seed
        super().__init__(_make(target, own_seed), f"py:{target}", seed)

    def close(self) -> None:
        if callable(close := getattr(self.chooser, "close", None)):
            close()


def _make(target: str, seed: int) -> Chooser:
    factory = load_object(target)
    chooser: Chooser = factory
    if isinstance(factory, type) or (callable(factory) and not hasattr(factory, "choose")):
        with as_setting_error(f"{target} failed"), _GLOBAL_GENERATORS, seeded(seed):
            chooser = factory(seed=seed) if _takes_seed(factory) else factory()
    if not callable(getattr(chooser, "choose", None)):
        kind = type(chooser).__name__
        raise SettingError(f"{target} must make an object with choose(game), not a {kind}")
    return chooser


def _takes_seed(factory: Any) -> bool:
    try:
        return "seed" in inspect.signature(factory).parameters
    except ValueError:
        return False
