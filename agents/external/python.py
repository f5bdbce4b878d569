"""`py:module:factory`, and any other object with `choose(game)`, in this process."""

import contextlib
import functools
import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dab_agents.agent import Chooser
from dab_agents.external.base import ExternalAgent, Forfeit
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
                raise Forfeit(self.name, f"crashed: {_describe(error)}") from error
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
    module, _, attribute = (part.strip() for part in target.rpartition(":"))
    if not (module and attribute):
        raise SettingError(f"py:{target} needs a module and a factory, such as py:my_agent:make")
    folder = Path.cwd()
    if module.endswith(".py"):
        source = Path(module).expanduser().absolute()
        folder, module = source.parent, source.stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()

    with _as_setting_error(f"cannot import {module}"):
        try:
            loaded = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if f"{module}.".startswith(f"{error.name}."):
                remedy = "run from the folder that holds it, or install it"
                raise SettingError(f"there is no module {module!r} in {folder}: {remedy}") from None
            raise
    try:
        factory: Any = functools.reduce(getattr, attribute.split("."), loaded)
    except AttributeError:
        place = getattr(loaded, "__file__", None) or module
        remedy = "name a function or class there that makes the agent"
        raise SettingError(f"{place} has no {attribute!r}: {remedy}") from None

    chooser: Chooser = factory
    if isinstance(factory, type) or (callable(factory) and not hasattr(factory, "choose")):
        with _as_setting_error(f"{target} failed"), _GLOBAL_GENERATORS, seeded(seed):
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


@contextlib.contextmanager
def _as_setting_error(step: str) -> Iterator[None]:
    try:
        yield
    except SettingError:
        raise
    except (Exception, SystemExit) as error:
        raise SettingError(f"{step}: {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    """An exception on one line, with the place that raised it."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [frame for frame in frames if frame.filename not in (__file__, contextlib.__file__)]
    if not frames or frames[-1].filename.startswith("<frozen"):
        return text
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
