"""The PettingZoo environments: seats take turns, and a capture keeps the turn."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from dab_env._internal.jit import Array
from dab_env.episodes import RENDER_FPS, RENDER_MODES, Episodes, OnIllegal, Start, zero_sum
from dab_env.errors import IllegalMoveError
from dab_env.game import Game, states_of
from dab_env.geometry import MAX_PLAYERS, Size
from dab_env.observations.planes import Form
from dab_env.rewards import RewardLike

_SEAT_ARRAYS = [np.array([seat], np.int64) for seat in range(MAX_PLAYERS)]


class DotsAndBoxesAEC(AECEnv):  # type: ignore[misc]
    """Dots and Boxes for `player_0` to `player_3`. An action is a line's number.

    Args:
        size: Boxes a side, or rows and columns.
        players: 2, 3 or 4.
        observation: `"planes"` for a convolutional network, or `"flat"`.
        chain_features: Whether observations also describe safe lines, chains and loops.
        reward: `"boxes"`, paid as they are taken; or, paid at the end, `"win"`, `"rank"`,
            `"teams"`, `"misere"` or a function from final scores to shares. All sum to zero.
        on_illegal: Whether a line that is already drawn is a `"forfeit"`, or will `"raise"`.
        start: A game, its moves, or a set-up such as `"swedish"`. `reset` takes it as an option.
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "dots_and_boxes_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    agents: list[str]
    agent_selection: str
    terminations: dict[str, bool]
    truncations: dict[str, bool]
    infos: dict[str, dict[str, Any]]
    _cumulative_rewards: dict[str, float]
    _ended: bool

    def __init__(
        self,
        size: Size = 5,
        players: int = 2,
        *,
        observation: Form = "planes",
        chain_features: bool = False,
        reward: RewardLike = "win",
        on_illegal: OnIllegal = "forfeit",
        start: Start = (),
        render_mode: str | None = None,
    ) -> None:
        super().__init__()
        self._episodes = Episodes(
            size, players, observation, chain_features, reward, on_illegal, start, render_mode
        )
        self._observer, lines = self._episodes.observer, self._episodes.line_count
        self.render_mode = render_mode
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.state_space = self._observer.space()
        self.action_spaces = {agent: Discrete(lines) for agent in self.possible_agents}
        self.observation_spaces = {
            # Given as pairs, because Gymnasium sorts the keys of a dictionary.
            agent: Dict(
                [
                    ("observation", self._observer.space()),
                    ("action_mask", Box(0, 1, (lines,), np.int8)),
                ]
            )
            for agent in self.possible_agents
        }
        self._begin(None)

    @property
    def game(self) -> Game:
        """A copy of the game, such as an agent's `choose` takes."""
        return self._game.copy()

    def observation_space(self, agent: str) -> Dict:
        """The space of `observe(agent)`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete[Any]:
        """One action for each line."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Starts a game. The game is deterministic, so the seed has no effect."""
        self._begin(options)
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        """Draws a line for `agent_selection`, or retires that agent once the game has ended."""
        mover, game = self.agent_selection, self._game
        if not self._ended and (self.truncations[mover] or self.terminations[mover]):
            # A wrapper has stopped this agent, and the game cannot go on without it.
            self._ended = True
            for agent in self.agents:
                self.truncations[agent] |= not self.terminations[agent]
        if self._ended:
            if not self.agents:
                raise IllegalMoveError("the game is over: call reset to start another")
            self._was_dead_step(action)
            return
        try:
            closed = game.play(action)
        except IllegalMoveError:
            if not self._episodes.forfeits:
                raise
            self.infos[mover] = {"illegal_move": True}
            self._pay(mover, {mover: -self._episodes.penalty})
            self._end()
            return
        if closed and self._episodes.rewards_boxes:
            self._pay(mover, {mover: closed})
        elif closed and game.over:
            shares = self._episodes.reward([game.scores])[0].tolist()
            self._pay(mover, dict(zip(self.agents, shares, strict=True)))
        else:
            self._cumulative_rewards[mover] = 0.0
            self.rewards = dict.fromkeys(self.agents, 0.0)
        if not closed:
            self.agent_selection = self.possible_agents[game.to_move]
        elif game.over:
            self._end()
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, Array]:
        """The position from `agent`'s seat. The mask is all zero unless it is to move."""
        if agent == self.agent_selection and not self._ended:
            mask = self._game.mask()
        else:
            mask = np.zeros(self._episodes.line_count, np.int8)
        return {"observation": self._view_from(self._seats[agent]), "action_mask": mask}

    def state(self) -> Array:
        """The position from the first seat. Nothing is hidden from any seat."""
        return self._view_from(0)

    def render(self) -> str | Array | None:
        """The board as text or as an RGB array, or printed, according to `render_mode`."""
        return self._episodes.render(self._game)

    def close(self) -> None:
        """There is nothing to release."""

    def _begin(self, options: dict[str, Any] | None) -> None:
        self._game = self._episodes.start(options)
        self._ended = False
        self.agents = self.possible_agents.copy()
        self.agent_selection = self.agents[self._game.to_move]
        self._skip_agent_selection = None
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {"illegal_move": False} for agent in self.agents}

    def _pay(self, mover: str, gains: dict[str, float]) -> None:
        """Sets a step's rewards. Each gain is paid for by the other seats, in equal parts."""
        total, players = sum(gains.values()), self._episodes.players
        self._cumulative_rewards[mover] = 0.0
        self.rewards = {
            agent: zero_sum(gains.get(agent, 0), total, players) for agent in self.agents
        }
        self._accumulate_rewards()

    def _end(self) -> None:
        self._ended = True
        self.terminations = dict.fromkeys(self.agents, True)

    def _view_from(self, seat: int) -> Array:
        out = np.empty(self._observer.shape, np.int8)
        return self._observer.write(states_of(self._game), _SEAT_ARRAYS[seat], out)


class _InOrder(OrderEnforcingWrapper):  # type: ignore[misc]
    def last(self, observe: bool = True) -> Any:
        """Asks the environment itself, since each attribute that a wrapper passes on is slow."""
        return self.env.last(observe) if self._has_reset else super().last(observe)

    def __str__(self) -> str:
        return str(self.env)


class _ParallelView(turn_based_aec_to_parallel_wrapper):  # type: ignore[misc]
    agents: list[str]

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """PettingZoo's own step is slow, and adds a name to each info that TorchRL cannot take."""
        if not self.agents:
            return {}, {}, {}, {}, {}
        env = self.aec_env
        env.step(actions[env.agent_selection])
        observations = {agent: env.observe(agent) for agent in env.agents}
        results = (
            env.rewards.copy(),
            env.terminations.copy(),
            env.truncations.copy(),
            env.infos.copy(),
        )
        if env._ended:
            while env.agents:
                env.step(None)
            self.agents = []
        return observations, *results


raw_env = DotsAndBoxesAEC


def env(*args: Any, **kwargs: Any) -> AECEnv:
    """`raw_env`, whose arguments it takes, with PettingZoo's check on the order of calls."""
    return _InOrder(raw_env(*args, **kwargs))


def parallel_env(*args: Any, **kwargs: Any) -> ParallelEnv:
    """`raw_env` behind the parallel interface. Only the action of the agent to move counts."""
    return _ParallelView(raw_env(*args, **kwargs))
