"""What `gymnasium.make_vec` gives: many games, stepped by the same few kernel calls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from dab_agents.envs.games import LearnerEnv, LearnerGames
from dab_env._internal.jit import Array
from dab_env.batch import MAX_GAMES
from dab_env.episodes import RENDER_FPS
from dab_env.errors import SettingError, one_of, whole_number
from dab_env.game import Game
from dab_env.geometry import Size

_RENDER_MODES = ("ansi", "rgb_array")
_NO_STEP_LIMIT = -1  # as gymnasium.make has it


class DotsAndBoxesVectorEnv(LearnerEnv, VectorEnv[Array, Array, Array]):
    """`num_envs` games, which go exactly as a `SyncVectorEnv` of `DotsAndBoxesEnv` would play them.

    It takes that environment's arguments, and Gymnasium's `autoreset_mode` and `max_episode_steps`.
    """

    metadata = {  # noqa: RUF012
        "render_modes": list(_RENDER_MODES),
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        size: Size = 5,
        players: int | None = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_GAMES)
        self.render_mode = one_of("render_mode", render_mode, (*_RENDER_MODES, None))
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(
            one_of("autoreset_mode", mode, [known.value for known in AutoresetMode])
        )
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._step_limit = None
        if max_episode_steps not in (None, _NO_STEP_LIMIT):
            self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1)
        self._steps = np.zeros(self.num_envs, np.int64)
        self._every_game = np.ones(self.num_envs, np.bool_)
        self._own_attributes: dict[str, tuple[Any, ...]] = {}
        self._games = LearnerGames(num_envs, size, players, render_mode=render_mode, **settings)
        self.single_observation_space = self._games.episodes.observer.space()
        self.single_action_space = Discrete(self._games.batch.line_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def game(self, index: int) -> Game:
        """A copy of one game."""
        return self._games.batch.game(index)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each game, what the single environment's method or attribute would give."""
        if name in self._own_attributes:
            own = self._own_attributes[name]
            return tuple(each(*args, **kwargs) if callable(each) else each for each in own)
        match name:
            case "action_masks" | "render":
                return tuple(getattr(self, name)(*args, **kwargs))
            case "game":
                return tuple(map(self.game, range(self.num_envs)))
            case "opponents":
                return tuple(self._games.opponents.given)
            case "set_opponents":
                self.set_opponents(*args, **kwargs)
                return (None,) * self.num_envs
            case "observation_space" | "action_space":
                return (getattr(self, f"single_{name}"),) * self.num_envs
            case "metadata" | "render_mode" | "spec" | "np_random" | "np_random_seed":
                return (getattr(self, name),) * self.num_envs
        raise AttributeError(f"the games of {type(self).__name__} have no {name!r} of their own")

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """For each game, the single environment's attribute."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of every game. A list or a tuple has one value for each."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise SettingError(
                f"give one value, or a list with one for each of the {self.num_envs} games"
            )
        if name == "opponents":
            games_of = defaultdict(list)
            for game, value in enumerate(values):
                games_of[value if isinstance(value, str) else id(value)].append(game)
            for games in games_of.values():
                self._games.opponents.set(values[games[0]], games)
            return
        if name == "np_random":
            self._games.seed_from(values)
        elif hasattr(self, name):
            raise SettingError(f"{name} cannot be changed: make a new environment")
        self._own_attributes[name] = tuple(values)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Starts every game, or those in the option `reset_mask`. Game `i` gets `seed + i`."""
        chosen = self._every_game
        if options and "reset_mask" in options:
            self._games.check_ready()
            chosen = np.array(options["reset_mask"])
            if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
                raise SettingError(f"reset_mask must be an array of {self.num_envs} Booleans")
        self._seed(seed, chosen)
        self._begin(chosen, options)
        observations, infos = self._games.observe()
        return observations, _flagged(infos, chosen)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Draws each learner's line, and the opponents' lines after it."""
        self._games.check_ready()
        lines = np.asarray(actions)
        if lines.shape != (self.num_envs,) or lines.dtype.kind not in "iu":
            raise SettingError(f"give one line number for each of the {self.num_envs} games")
        if self._step_limit:
            self._games.end(self._steps >= self._step_limit)
        had_ended = self._games.ended()
        if self.autoreset_mode is AutoresetMode.DISABLED and had_ended.any():
            raise ResetNeeded(
                f"game {had_ended.argmax()} is over: reset it with the option reset_mask"
            )
        rewards, terminated = self._games.step(lines.astype(np.int64))
        truncated = np.zeros(self.num_envs, np.bool_)
        if self._step_limit:
            self._steps += 1
            truncated = (self._steps >= self._step_limit) & ~had_ended
        finals: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            if (done := terminated | truncated).any():
                finals = self._finals(done)
                self._begin(done)
        elif had_ended.any():
            self._begin(had_ended)
        observations, infos = self._games.observe()
        infos = _flagged(infos, self._every_game) | finals
        return observations, rewards, terminated, truncated, infos

    def action_masks(self) -> Array:
        """By game and line, whether the learner may draw it."""
        return self._games.action_masks()

    def render(self) -> tuple[Any, ...]:
        """Each game as text or as an RGB array, according to `render_mode`."""
        return tuple(self._games.episodes.render(self.game(game)) for game in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        """Closes the opponents that were given by name."""
        if hasattr(self, "_games"):  # Gymnasium 1.2 closes even one whose `__init__` raised.
            self._games.opponents.close()

    def _begin(self, chosen: Array, options: dict[str, Any] | None = None) -> None:
        self._games.begin(chosen, options)
        self._steps[chosen] = 0

    def _seed(self, seed: Any, chosen: Array) -> None:
        """`seed` is None, a number, or a list that has either for each game."""
        if seed is not None and np.ndim(seed) == 0:
            first = whole_number("seed", seed, 0)
            super().reset(seed=first)
            seed = range(first, first + self.num_envs)
        listed = [None] * self.num_envs if seed is None else list(seed)
        if len(listed) != self.num_envs:
            raise SettingError(f"give one seed, or one for each of the {self.num_envs} games")
        checked = [None if one is None else whole_number("seed", one, 0) for one in listed]
        seeds = {game: one for game, one in enumerate(checked) if one is not None and chosen[game]}
        self._games.seed(seeds, self.np_random)

    def _finals(self, done: Array) -> dict[str, Any]:
        """The last observations and infos of games that are about to be reset."""
        observations, infos = self._games.observe()
        last = np.full(self.num_envs, None, object)
        for game in np.flatnonzero(done):
            last[game] = observations[game].copy()
        for rows in infos.values():
            rows[~done] = 0
        return _flagged({"final_obs": last, "final_info": _flagged(infos, done)}, done)


def _flagged(infos: dict[str, Any], present: Array) -> dict[str, Any]:
    """`infos` with Gymnasium's `_key` arrays, which say which games have each entry."""
    return infos | {f"_{key}": present.copy() for key in infos}
