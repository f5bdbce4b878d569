"""What the environments share: their settings, start positions, rewards and rendering."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, SupportsIndex, TypeAlias

import gymnasium
import numpy as np

from dab_env._internal.jit import Array
from dab_env.errors import SettingError, one_of
from dab_env.game import Game
from dab_env.geometry import Size
from dab_env.observations.planes import Form, Observer
from dab_env.rewards import Reward, RewardLike

OnIllegal: TypeAlias = Literal["forfeit", "raise"]
Start: TypeAlias = Game | str | Iterable[str | SupportsIndex]

RENDER_MODES = ("ansi", "human", "rgb_array")
RENDER_FPS = 2


class Episodes:
    """Checks an environment's settings, and starts and renders its games."""

    def __init__(
        self,
        size: Size,
        players: int,
        observation: Form = "planes",
        chain_features: bool = False,
        reward: RewardLike = "win",
        on_illegal: OnIllegal = "forfeit",
        start: Start = (),
        render_mode: str | None = None,
    ) -> None:
        empty = Game(size, players)
        self.size, self.players, self.line_count = empty.size, empty.players, empty.line_count
        self.observer = Observer(self.size, self.players, observation, chain_features)
        self.reward = Reward(reward)
        self.reward.check(self.size, self.players)
        self.rewards_boxes = reward == "boxes"
        """Whether boxes are paid for as they are taken. Any other reward is paid at the end."""
        self.forfeits = one_of("on_illegal", on_illegal, ("forfeit", "raise")) == "forfeit"
        self.render_mode = one_of("render_mode", render_mode, (*RENDER_MODES, None))
        # No finished game pays less than a forfeit. A share of 0 pays -1 at worst.
        self.penalty = float(2 * empty.rows * empty.cols + 1 if self.rewards_boxes else 1)
        self._start = self._position(start)

    def start(self, options: Mapping[str, Any] | None) -> Game:
        """A new game in the position that `reset`'s options give, or else in the usual one."""
        start = (options or {}).get("start")
        return self._start.copy() if start is None else self._position(start)

    def render(self, game: Game) -> str | Array | None:
        """The game in the chosen render mode."""
        if self.render_mode is None:
            gymnasium.logger.warn("nothing is rendered: make the environment with a render_mode")
            return None
        # These imports are slow, and most runs never render.
        from rich.console import Console

        from dab_env.render import board_image, board_text, status_text

        if self.render_mode == "rgb_array":
            return np.array(board_image(game))
        if self.render_mode == "ansi":
            return f"{board_text(game)}\n\n{status_text(game)}\n"
        console = Console()
        ascii_only = console.options.ascii_only
        for text in (board_text(game, ascii_only), status_text(game, ascii_only)):
            console.print(text, soft_wrap=True)
            console.line()
        return None

    def _position(self, start: Start) -> Game:
        if isinstance(start, Game):
            if (start.size, start.players) != (self.size, self.players):
                raise SettingError(
                    f"start is a {start.rows}x{start.cols} game of {start.players} players: "
                    f"make the environment with size={start.size}, players={start.players}"
                )
            game = Game(self.size, self.players, start.moves, start.start)
        elif isinstance(start, str):
            game = Game(self.size, self.players, start=start)
        else:
            game = Game(self.size, self.players, start)
        if game.over:
            raise SettingError("start is a finished game: leave at least one line undrawn")
        return game


def zero_sum(own: Any, total: Any, players: int) -> Any:
    """A seat's reward: its own gain, less the other seats' mean gain. `total` sums all gains."""
    return (players * own - total) / (players - 1)
