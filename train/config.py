"""Everything that decides a run."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

from dab_agents.names import Player, display_name
from dab_agents.ppo.checkpoint import NetworkSpec
from dab_agents.ppo.graph.weights import shapes
from dab_env._internal.escaping import shell_command
from dab_env.errors import SettingError, one_of, whole_number
from dab_env.geometry import Size, check_players, parse_size
from dab_env.observations import Form

DEFAULT_MINUTES = 10
MAX_SIZES = 32
MAX_THREADS = 256
LATEST_START = 0.45
"""Safe lines run out when about half the lines are drawn, and games are decided just before."""
PAST = "past"
"""In `opponents`, the policy's own earlier snapshots."""
OBJECT = "object:"
"""Starts the name under which a file lists an opponent that was given as an object."""
GRAPH = "graph"
_POOL = ("easy", "medium", "hard", PAST)
RUN_FORMAT = "dots-and-boxes run"
RUN_VERSION = 3
STAGE_SIDES = (3, 4)
"""The curriculum's boards are the run's own, cut down to this many boxes a side."""

Clock = Literal["wall", "cpu"]
Precision = Literal["auto", "float32", "bfloat16"]
Optimizer = Literal["muon", "adam"]
Schedule = Literal["averaged", "linear"]
Opponents: TypeAlias = Player | Sequence[Player | tuple[Player, float]] | Mapping[Any, float]
"""Names or objects, alone or with a weight each."""


class Layout(NamedTuple):
    """The threads of one process. Seeds and rounding depend on them."""

    actors: int
    learner_threads: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """Train an agent by PPO self-play."""

    size: str | int | tuple[int, int] = "5"
    """Boxes a side, such as 5, or rows and columns, such as 3x5."""
    players: int = 2
    """2, 3 or 4."""
    minutes: float | None = None
    """Train for this long; 10 if steps is not given either."""
    steps: int | None = None
    """Train until this many lines are drawn. One seed then gives one result on the CPU."""
    clock: Clock = "wall"
    """What minutes counts: cpu is the time of all threads, for comparing recipes fairly."""
    seed: int = 0
    """Seeds the weights and every game."""
    init: str | None = None
    """Fine-tune a checkpoint or run folder, keeping its shape; `ppo` is the shipped agent."""
    device: str = "cpu"
    """Where the network learns: cpu, cuda or cuda:N. Games are always played on the CPU."""
    cores: int | None = None
    """The cores that each process keeps busy; by default its share of all that it may use."""

    network: str = GRAPH
    """graph, mlp, resnet, or a torch module of your own, as in py:my_net.py:Net."""
    observation: Form = "planes"
    """What a network other than graph is shown."""
    chain_features: bool = False
    """Also show it safe lines, chains and loops."""
    augment: bool = True
    """Show it each position turned by a random symmetry of the board."""

    eval_against: str | None = "hard"
    """The run evaluates itself against this agent, in whole games; None turns that off."""
    eval_games: int = 200
    """Games in each evaluation."""
    eval_every: int | None = None
    """Steps between evaluations. By default they take 3 in 100 of the time."""
    exam: bool = False
    """Each evaluation also sits `dab exam`, which has two players and 3x3, 5x5 or 7x7."""
    hold_out_exam: bool = True
    """Never learn from the positions of `dab exam`, so that it stays a fair test."""
    keep_snapshots: int = 20
    """Each evaluation saves a snapshot; this many are kept, spread over the run."""

    guidance: bool = True
    """With two players, learn from the exact solver wherever it is cheap. Off, it is plain PPO."""
    label_nodes: int = 2000
    """Solver nodes for each game, on average."""
    search_nodes: int = 0
    """Nodes for each game, to label positions past the solver's reach by looking a move ahead."""
    replay: float = 0.25
    """The share of each minibatch that repeats the solver's more costly labels."""
    opponents: Opponents = _POOL
    """The pool: agent names, and `past` for snapshots. Those who still win are drawn more."""
    opponent_weights: tuple[float, ...] = ()
    """One for each opponent, to draw them in fixed proportions instead."""
    self_play: float | None = None
    """The share of games with no opponent: 0.75, or 1 without guidance; 0.2 with 3 or 4 players."""
    curriculum: bool = True
    """A new two-player graph network plays most of its first games on 3x3, and then on 4x4."""
    other_sizes: tuple[str, ...] = ()
    """More boards for the graph network, each with as many games as size, all self-play."""
    earliest_start: float = 0.3
    """Most games start after random safe lines: from this share of the board's lines to 0.45."""
    empty_starts: float = 0.05
    """The share of games that start on the empty board instead."""

    width: int = 48
    """The graph network's width, a multiple of 16."""
    rounds: int = 4
    """Its rounds of message passing."""
    precision: Precision = "auto"
    """Of the learner's products: auto is float32. With bfloat16, graph learns in torch."""
    optimizer: Optimizer = "muon"
    """Muon orthogonalises the hidden matrices' updates; Adam trains the rest, or everything."""
    learning_rate: float = 8e-3
    """The highest, just after the start."""
    schedule: Schedule = "averaged"
    """averaged publishes a mean of recent weights, and can be extended; linear anneals to zero."""
    weight_decay: float = 0.2
    """Keeps the weights small, since the graph network has no normalisation."""
    games: int = 192
    """Whole games in each rollout."""
    minibatch: int = 512
    """Positions in each update."""
    epochs: int = 1
    """Passes over each rollout."""
    clip: float = 0.2
    """PPO's limit on the probability ratio."""
    gae_lambda: float = 0.85
    """How far an advantage trusts later outcomes over the critic."""
    trace_power: float = 0.5
    """At each move, gae_lambda is scaled by the move's probability to this power."""
    entropy: float = 0.03
    """The entropy bonus, which fades to a third."""
    exploration: float = 0.02
    """A pull towards the uniform policy, which fades to nothing."""
    win_weight: float = 1.0
    """The reward for winning rather than losing, in units of 16 boxes of margin."""
    actors: int = 2
    """Threads that play and label games. Left at 2, it grows with cores."""
    learner_threads: int = 1
    """Threads that learn meanwhile. Left at 1, it grows with cores."""

    def __post_init__(self) -> None:
        if not isinstance(self.other_sizes, list | tuple) or len(self.other_sizes) > MAX_SIZES:
            raise SettingError(f"other_sizes must be a list of up to {MAX_SIZES} sizes")
        # Stored in one form, so that equal configurations compare and print alike.
        self._set(size=_size_name(self.size), other_sizes=tuple(map(_size_name, self.other_sizes)))
        self._set(init=None if self.init is None else str(self.init))
        opponents, weights = split_opponents(self.opponents, self.opponent_weights)
        self._set(opponents=opponents, opponent_weights=weights)
        for name in ("network", "device", "eval_against"):
            if not isinstance(value := getattr(self, name), str) and (value, name) != (
                None,
                "eval_against",
            ):
                raise SettingError(f"{name} must be a name, not {value!r}")
        check_players(self.players)
        shapes(self.width, self.rounds)
        if self.minutes is not None and self.steps is not None:
            raise SettingError("give minutes or steps, not both")
        if self.search_nodes and not (self.guidance and self.network == GRAPH):
            raise SettingError("search_nodes needs guidance and the graph network")
        if self.other_sizes and self.network != GRAPH:
            raise SettingError("other_sizes needs the graph network: any other has one board")
        for check, limits in ((whole_number, _WHOLE_NUMBERS), (number_between, _NUMBERS)):
            for name, bounds in limits.items():
                if getattr(self, name) is not None or getattr(TrainConfig, name) is not None:
                    self._set(**{name: check(name, getattr(self, name), *bounds)})
        if self.games <= len(self.other_sizes):
            raise SettingError(f"games must be at least {1 + len(self.other_sizes)}, one a board")
        for name, choices in _CHOICES.items():
            self._set(**{name: one_of(name, getattr(self, name), choices)})

    def _set(self, **settings: Any) -> None:
        for name, value in settings.items():
            object.__setattr__(self, name, value)

    def to_dict(self) -> dict[str, Any]:
        """Every setting, as JSON can hold it."""
        settings = {each.name: getattr(self, each.name) for each in dataclasses.fields(TrainConfig)}
        return settings | {"opponents": self.opponent_names}

    @property
    def pool(self) -> tuple[Player, ...]:
        """`opponents`, in the form in which they are stored."""
        return cast(tuple[Player, ...], self.opponents)

    @property
    def opponent_names(self) -> tuple[str, ...]:
        """A different name for each opponent."""
        return tuple(
            each if isinstance(each, str) else f"{OBJECT}{place}:{display_name(each)}"
            for place, each in enumerate(self.pool)
        )

    @property
    def network_spec(self) -> NetworkSpec | None:
        """The network and what it observes, unless it is the graph network."""
        spec = NetworkSpec(self.network, self.observation, self.chain_features)
        return None if self.network == GRAPH else spec

    @property
    def board(self) -> tuple[int, int]:
        """Rows and columns."""
        return parse_size(self.size)

    @property
    def stages(self) -> list[tuple[int, int]]:
        """The smaller boards that the run starts on, in order."""
        rows, cols = self.board
        helps = self.network == GRAPH and self.init is None and self.players == 2
        sides = STAGE_SIDES if self.curriculum and helps and self.self_play_share else ()
        return [(min(rows, side), min(cols, side)) for side in sides if side < max(rows, cols)]

    @property
    def has_plain_curriculum(self) -> bool:
        """Whether it has stages and no labels, and so also starts late and slows down sooner."""
        return bool(self.stages) and not self.guidance

    @property
    def boards(self) -> list[tuple[int, int]]:
        """Every board that the run plays on."""
        return [self.board, *map(parse_size, self.other_sizes), *self.stages]

    @property
    def layout(self) -> Layout:
        """`actors` and `learner_threads`, each grown with `cores` if it is at its default."""
        cores, given = self.cores or 1, Layout(self.actors, self.learner_threads)
        default = Layout(TrainConfig.actors, TrainConfig.learner_threads)
        # Torch's idle threads spin, and so would take time from the actors.
        grown = Layout(cores // 2, cores if self.network == GRAPH else cores // 2)
        threads = zip(given, default, grown, strict=True)
        return Layout(*(max(own, more) if own == usual else own for own, usual, more in threads))

    @property
    def is_guided(self) -> bool:
        """Whether the solver labels positions."""
        return self.guidance and self.players == 2

    @property
    def self_play_share(self) -> float:
        """`self_play`, or its default."""
        if not self.opponents:
            return 1.0
        if self.self_play is not None:
            return self.self_play
        if self.players > 2:
            return 0.2
        # Hard uses the solver, so plain PPO meets a pool only if it is given one.
        return 0.75 if self.guidance or self.opponent_weights or self.opponents != _POOL else 1.0

    def progress(self, steps: int, seconds: float, cpu_seconds: float) -> float:
        """How much of the run is done, from 0 to 1."""
        if self.steps is not None:
            return min(steps / self.steps, 1)
        spent = cpu_seconds if self.clock == "cpu" else seconds
        return min(spent / 60 / (self.minutes or DEFAULT_MINUTES), 1)

    def command(self) -> str:
        """The command that trains with this configuration."""
        words = ["dab", "train"]
        for name, value in self.differences(
            TrainConfig(), always=("size", "players", "seed")
        ).items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", *map(str, value if isinstance(value, tuple) else [value])]
        return shell_command(words)

    def differences(self, other: "TrainConfig", always: tuple[str, ...] = ()) -> dict[str, Any]:
        """The settings that are not as in `other`."""
        own, theirs = self.to_dict(), other.to_dict()
        return {name: own[name] for name in own if name in always or own[name] != theirs[name]}


def upgraded_settings(settings: Mapping[str, Any], version: int) -> dict[str, Any]:
    """The settings of a run of that version, with those that it had no need to store."""
    upgraded = dict(settings)
    if version < 2:
        upgraded = {"schedule": "linear"} | upgraded
    if version < 3:
        upgraded = {"cores": 1, "curriculum": False, "trace_power": 0} | upgraded
        is_plain = upgraded.get("guidance") is False and upgraded.get("players") == 2
        if is_plain and upgraded.get("self_play") is None:
            upgraded["self_play"] = 0.75
    return upgraded


def _size_name(size: Size) -> str:
    rows, cols = parse_size(size)
    return str(rows) if rows == cols else f"{rows}x{cols}"


def number_between(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """`value`, if it is a finite number within the bounds, or a SettingError."""
    if isinstance(value, bool) or not (
        isinstance(value, Real) and low <= float(value) <= high and math.isfinite(value)
    ):
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise SettingError(f"{name} must be a finite number {bounds}, not {value!r}")
    return value if isinstance(value, int) else float(value)


def split_opponents(
    opponents: Opponents, weights: Sequence[float] = ()
) -> tuple[tuple[Player, ...], tuple[float, ...]]:
    """The opponents, each once, and their weights, if they have any."""
    is_many = isinstance(opponents, Iterable) and not isinstance(opponents, str)
    given: list[Any] = [opponents]
    if is_many:
        given = list(opponents.items() if isinstance(opponents, Mapping) else cast(Any, opponents))
    pairs = [each if isinstance(each, tuple) and len(each) == 2 else (each, 1) for each in given]
    if any(isinstance(each, tuple) for each in given):
        given, weights = map(list, zip(*pairs, strict=True))
    pool = tuple({each if isinstance(each, str) else id(each): each for each in given}.values())
    if not isinstance(weights, Sequence) or len(weights) not in (0, len(pool)):
        raise SettingError(f"give one weight for each of the {len(pool)} opponents, or none")
    weights = tuple(number_between("an opponent's weight", each, 0) for each in weights)
    if weights and not any(weights):
        raise SettingError("at least one opponent's weight must be above 0")
    return pool, weights


_CHOICES: Mapping[str, tuple[Any, ...]] = {
    "clock": get_args(Clock),
    "precision": get_args(Precision),
    "optimizer": get_args(Optimizer),
    "schedule": get_args(Schedule),
    "observation": get_args(Form),
} | dict.fromkeys(
    ("guidance", "curriculum", "chain_features", "augment", "exam", "hold_out_exam"), (False, True)
)
_WHOLE_NUMBERS: Mapping[str, tuple[Any, Any]] = {
    "steps": (1, None),
    "seed": (0, None),
    "label_nodes": (1, 100_000_000),
    "search_nodes": (0, 100_000_000),
    "games": (1, 16_384),
    "minibatch": (2, 65_536),
    "epochs": (1, 100),
    "eval_games": (1, 1_000_000),
    "eval_every": (1, None),
    "keep_snapshots": (0, 10_000),
    "cores": (1, MAX_THREADS),
    "actors": (1, MAX_THREADS),
    "learner_threads": (1, MAX_THREADS),
}
_NUMBERS: Mapping[str, tuple[Any, Any]] = {
    "minutes": (0.001, 1e6),
    "replay": (0, 0.9),
    "self_play": (0, 1),
    "earliest_start": (0, LATEST_START),
    "empty_starts": (0, 1),
    "learning_rate": (0, math.inf),
    "weight_decay": (0, 10),
    "clip": (0, 10),
    "gae_lambda": (0, 1),
    "trace_power": (0, 10),
    "entropy": (0, 10),
    "exploration": (0, 10),
    "win_weight": (0, 100),
}
