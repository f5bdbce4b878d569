"""What an analysis finds. Margins and chances are those of the seat to move."""

from dataclasses import asdict, dataclass
from typing import Any

from dab_arena.reports import Report, Section
from dab_env.game import Game

FORMAT = "dots-and-boxes analysis"
VERSION = 2


@dataclass(frozen=True)
class Exact:
    """A solved position. A margin is the final lead in boxes, if both sides play perfectly."""

    margin: int
    best_lines: tuple[int, ...]
    line_margins: dict[int, int]
    """The margin after the line that was played; at the end of a record, after every line."""


@dataclass(frozen=True)
class EquilibriumShares:
    """Shares of first place in a game of three or four, if all play the equilibrium from here."""

    shares: list[float]
    """By seat."""
    best_lines: tuple[int, ...]
    line_shares: dict[int, float]
    """The mover's share after each line."""


@dataclass(frozen=True)
class PlayOuts:
    """Each seat's share of the wins, in `games` games after the move and after the best line."""

    games: int
    after_played: list[float]
    after_best: list[float]
    seat: int
    """Whose share clearly changed: the mover's fell, or else this rival's rose."""


@dataclass(frozen=True)
class Estimated:
    """The expert's view of a position that was not solved, or that of play-outs."""

    win_chance: float
    best_line: int
    line_chances: dict[int, float]
    """The chance after each line that was weighed. The line played is always one of them."""
    play_outs: PlayOuts | None = None
    """The evidence that the move played mattered, if there is any."""


@dataclass(frozen=True)
class Position:
    """A position in which `seat` is to move, with whatever was found about it."""

    seat: int
    exact: Exact | None = None
    estimate: Estimated | None = None
    equilibrium: EquilibriumShares | None = None


@dataclass(frozen=True, kw_only=True)
class MoveReview(Position):
    """A move of the game, numbered from 1, and the position in which it was made."""

    number: int
    line: int
    is_untested: bool = False
    """Whether the move looked doubtful, and the work ran out before play-outs had tested it."""

    @property
    def margin_after(self) -> int | None:
        """The mover's final margin after this move, if it is known exactly."""
        return None if self.exact is None else self.exact.line_margins[self.line]

    @property
    def boxes_thrown_away(self) -> int | None:
        """How many more boxes the best line would have won. Each is worth two of margin."""
        if self.exact is None:
            return None
        return (self.exact.margin - self.exact.line_margins[self.line]) // 2

    @property
    def play_outs(self) -> PlayOuts | None:
        """The games that show this move to be a mistake, or to have favoured a rival."""
        return self.estimate.play_outs if self.estimate else None

    @property
    def chance_thrown_away(self) -> float:
        """How far the mover's chance fell with this move; 0 unless play-outs show that it did."""
        found = self.play_outs
        if found is None or found.seat != self.seat:
            return 0.0
        return found.after_best[self.seat] - found.after_played[self.seat]


@dataclass(frozen=True)
class Analysis(Report):
    """A review of every move of `game` and, unless it is over, of its last `position`."""

    game: Game
    reviews: tuple[MoveReview, ...]
    position: Position | None
    first_judged: int = 1
    """The number of the first move that may be named as a mistake."""

    @property
    def judged(self) -> tuple[MoveReview, ...]:
        """The moves that may be named as mistakes."""
        return self.reviews[self.first_judged - 1 :]

    @property
    def cut_short(self) -> bool:
        """Whether the work ran out before every move was judged. A mistake may be missing."""
        return any(move.is_untested or not (move.exact or move.estimate) for move in self.judged)

    def before(self, move: MoveReview) -> Game:
        """The position in which a move was made."""
        game = self.game
        return Game(game.size, game.players, game.moves[: move.number - 1], game.start)

    @property
    def margin(self) -> int | None:
        """The first seat's final lead in a game of two, with best play if it is unfinished."""
        if self.game.players > 2:
            return None
        if self.position is None:
            return self.game.scores[0] - self.game.scores[1]
        if self.position.exact is None:
            return None
        return self.position.exact.margin * (1 if self.position.seat == 0 else -1)

    @property
    def losers(self) -> list[int]:
        """The seats that have lost, or that are proven to lose against perfect play."""
        if self.game.over:
            return [seat for seat in range(self.game.players) if seat not in self.game.winners]
        return [int(self.margin > 0)] if self.margin else []

    @property
    def losing_move(self) -> MoveReview | None:
        """The loser's last move from a win or a draw into a loss, if that was solved."""
        for review in reversed(self.judged):
            exact = review.exact if review.seat in self.losers else None
            if exact and exact.margin >= 0 > exact.line_margins[review.line]:
                return review
        return None

    @property
    def suspect_moves(self) -> list[MoveReview]:
        """Where no losing move is proven: each loser's worst mistake by play-outs."""
        if self.losing_move:
            return []
        worst = [
            max(own, key=lambda review: review.chance_thrown_away)
            for seat in self.losers
            if (own := [review for review in self.judged if review.seat == seat])
        ]
        return [review for review in worst if review.chance_thrown_away]

    @property
    def deciding_move(self) -> MoveReview | None:
        """The last move with which a player who could hardly win favoured a rival who then won."""
        for review in reversed(self.reviews):
            found = review.play_outs
            if found and found.seat != review.seat and found.seat not in self.losers:
                return review
        return None

    def to_json(self) -> dict[str, Any]:
        """What `dab analyze --json` writes. Move numbers count from 1, and all else from 0.

        - `format` ("dots-and-boxes analysis") and `version` (2).
        - `rows`, `cols`, `players`, `start`, `moves`, `scores`, `over` and `winners`, as in `Game`.
        - `margin` and `cut_short`, as here. `losing_move`, `suspect_moves` and `deciding_move` hold
          move numbers.
        - `reviews`, for each move: `number`, `line`, `name`, `seat`, `boxes_thrown_away`,
          `is_untested`, and of the position before it `exact`, `estimate` and `equilibrium`. Those
          have the fields of `Exact`, `Estimated` and `EquilibriumShares`, or are null.
        - `position`, null if the game is over: a `Position`, with `chains` and `safe_lines`.

        The command adds the record's `seats`, `note` and `read_as`, which is its format. With
        `--agent` it also gives `agent`, and in `opinions` an `Opinion` for each position.
        """
        game, losing_move, deciding_move = self.game, self.losing_move, self.deciding_move
        position = None
        if self.position is not None:
            position = asdict(self.position)
            position["chains"] = [chain._asdict() for chain in game.chains()]
            position["safe_lines"] = game.safe_moves()
        of_game = "rows", "cols", "players", "start", "moves", "scores", "over", "winners"
        reviews = [
            asdict(move)
            | {"name": game.line_name(move.line), "boxes_thrown_away": move.boxes_thrown_away}
            for move in self.reviews
        ]
        return {
            "format": FORMAT,
            "version": VERSION,
            **{name: getattr(game, name) for name in of_game},
            "margin": self.margin,
            "losing_move": None if losing_move is None else losing_move.number,
            "suspect_moves": [review.number for review in self.suspect_moves],
            "deciding_move": None if deciding_move is None else deciding_move.number,
            "cut_short": self.cut_short,
            "reviews": reviews,
            "position": position,
        }

    def sections(self) -> list[Section]:
        """The table of moves."""
        from dab_arena.analysis.wording import moves_table  # It imports this module.

        return [("", moves_table(self))]
