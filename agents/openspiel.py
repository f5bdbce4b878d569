"""OpenSpiel's bots as agents, and agents as OpenSpiel's bots. Both number the lines alike."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from dab_agents.agent import Agent
from dab_agents.external.protocol import as_moves
from dab_agents.names import Player, make_agent
from dab_env.errors import SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import Size

try:
    import pyspiel
except ImportError as error:
    raise ImportError("OpenSpiel is not installed: run `pip install open_spiel`") from error

_MOST_BOTS_A_SEAT = 256


class OpenSpielAgent(Agent):
    """Plays the bots that `make_bot(game, player)` makes, where `game` is OpenSpiel's.

    A bot may keep state, so each seat of each game in progress has a bot of its own.
    """

    needs_moves = True

    def __init__(self, make_bot: Callable[[Any, int], Any]) -> None:
        super().__init__()
        if not callable(make_bot):
            raise SettingError("OpenSpielAgent takes a function, such as lambda game, player: bot")
        self._make_bot = make_bot
        self._bots: dict[tuple[Size, int], list[tuple[Any, list[int]]]] = defaultdict(list)
        """By board and seat: each bot, and its game's moves up to and including its own last."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes bots of its own, since OpenSpiel's cannot be copied."""
        return vars(self) | {"_bots": defaultdict(list)}

    def check(self, size: Size, players: int) -> None:
        if players != 2:
            raise SettingError(f"an OpenSpiel bot plays only two-player games, not {players}")

    def choose(self, game: Game) -> int:
        self.check(game.size, game.players)
        moves, seat = as_moves(game), game.to_move
        rules = pyspiel.load_game("dots_and_boxes", {"num_rows": game.rows, "num_cols": game.cols})
        states = [rules.new_initial_state()]
        for move in moves:
            states.append(states[-1].child(move))
        own_plies = [ply for ply in range(len(moves)) if states[ply].current_player() == seat]
        known = own_plies[-1] + 1 if own_plies else 0
        bots = self._bots[game.size, seat]
        bot = self._bot_at(states[: known + 1], seat, bots)
        _inform(bot, states[known:])
        line: int = bot.step(states[-1])
        bots.append((bot, [*moves, line]))
        return line

    def _bot_at(self, states: list[Any], seat: int, bots: list[tuple[Any, list[int]]]) -> Any:
        """The bot that played through `states`, or a restarted one that has been told of them."""
        history = states[-1].history()
        for index, (_, moves) in enumerate(bots):
            if moves == history:
                return bots.pop(index)[0]
        is_full = len(bots) >= _MOST_BOTS_A_SEAT
        bot = bots.pop(0)[0] if is_full else self._make_bot(states[0].get_game(), seat)
        is_compiled = type(bot).__module__ == "pyspiel"
        if not is_compiled and type(bot).restart_at is pyspiel.Bot.restart_at:
            bot.restart()
            _inform(bot, states)
            return bot
        # Many bots ignore the state that they restart at, since courses start on the empty board.
        bot.restart_at(states[0].clone())
        try:
            _inform(bot, states)
        except Exception:  # OpenSpiel lets a bot refuse to be informed of its own seat's lines.
            bot.restart_at(states[-1].clone())
        return bot


def _inform(bot: Any, states: list[Any]) -> None:
    """Tells a bot each line that leads from the first of `states` to the last."""
    for before, after in itertools.pairwise(states):
        bot.inform_action(before.clone(), before.current_player(), after.history()[-1])


def as_bot(agent: Player, game: Any, player: int) -> Any:
    """An agent, or an agent's name, as a `pyspiel.Bot` for one seat of OpenSpiel's `game`."""
    return _AgentBot(agent, game, player)


class _AgentBot(pyspiel.Bot):  # type: ignore[misc]
    def __init__(self, agent: Player, game: Any, player: int) -> None:
        super().__init__()
        if (name := game.get_type().short_name) != "dots_and_boxes":
            raise SettingError(f"an agent plays OpenSpiel's dots_and_boxes, not {name}")
        self._size = game.get_parameters()["num_rows"], game.get_parameters()["num_cols"]
        self._player, self._agent = whole_number("player", player, 0, 1), make_agent(agent)
        self._agent.check(Game(self._size).size, 2)

    def player_id(self) -> int:
        return self._player

    def restart_at(self, state: Any) -> None:
        """An agent keeps no state of a game."""

    def step(self, state: Any) -> int:
        game = Game(self._size, 2, state.history())
        if game.legal_moves() != state.legal_actions():
            raise SettingError(
                "this state was loaded from a string, so it lacks its moves and scores: "
                "reach it with apply_action"
            )
        return self._agent.choose(game)
