"""`DotsAndBoxes-v0`: one game, from the learner's seat."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete

from dab_agents.envs.games import LearnerEnv, LearnerGames
from dab_env._internal.jit import Array
from dab_env.episodes import RENDER_FPS, RENDER_MODES
from dab_env.game import Game
from dab_env.geometry import Size
from dab_env.notation import parse_line

_THE_GAME = np.array([True])


class DotsAndBoxesEnv(LearnerEnv, gymnasium.Env[Array, Any]):
    """A step draws one line, and then the opponents play until the learner is to move again.

    It takes the arguments of `dab_env.raw_env`, and:
        opponents: Agents' names or objects: one for each seat that follows the learner's, or one
            for them all. `players` is by default one more than their number. In place of an
            opponent may stand a pool, `{opponent: weight}`, which is drawn from for each game.
        opening: How many random safe lines start each game, or the fewest and the most.
        seat: The learner's seat, or `"random"` for a new one each game. By default it is random on
            the empty board, and the seat to move in a given `start`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, size: Size = 5, players: int | None = None, **settings: Any) -> None:
        self._games = LearnerGames(1, size, players, **settings)
        self._has_ended = False
        self.render_mode = self._games.episodes.render_mode
        self.observation_space = self._games.episodes.observer.space()
        self.action_space = Discrete(self._games.batch.line_count)

    @property
    def game(self) -> Game:
        """A copy of the game, such as an agent's `choose` takes."""
        return self._games.batch.game(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Starts a game, and plays up to the learner's first turn."""
        super().reset(seed=seed)
        self._games.seed({} if seed is None else {0: seed}, self.np_random)
        self._games.begin(_THE_GAME, options)
        self._has_ended = False
        return self._show()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Draws the learner's line, and the opponents' lines after it."""
        if self._has_ended:
            raise ResetNeeded("the game is over: call reset to start another")
        line = parse_line(*self._games.batch.size, action)
        rewards, terminated = self._games.step(np.array([line], np.int64))
        self._has_ended = terminated.item()
        observation, info = self._show()
        return observation, rewards.item(), self._has_ended, False, info

    def action_masks(self) -> Array:
        """Whether the learner may draw each line. Stable-Baselines3's MaskablePPO calls this."""
        mask: Array = self._games.action_masks()[0]
        return mask

    def render(self) -> Any:
        """The board as text or as an RGB array, or printed, according to `render_mode`."""
        return self._games.episodes.render(self.game)

    def close(self) -> None:
        """Closes the opponents that were given by name."""
        self._games.opponents.close()

    def _show(self) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        observations, infos = self._games.observe()
        info = {key: rows[0] if rows.ndim > 1 else rows.item() for key, rows in infos.items()}
        return observations[0], info
