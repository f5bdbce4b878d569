"""Every setting of a run. One that is None was not given, and `defaults.resolve` chooses it."""

import dataclasses
import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from dab_agents.names import display_name
from dab_agents.networks.spec import Code, name_and_options, name_of, storable_options
from dab_agents.pool import Pool, PoolLike, read_pool
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.escaping import shell_command
from dab_env._internal.spelling import as_flags
from dab_env.errors import SettingError, number_between, one_of, whole_number
from dab_env.geometry import Size, check_players, parse_size
from dab_env.observations import Observation

MAX_SIZES = 32
LATEST_START = 0.45
"""Safe lines run out when about half the lines are drawn, and games are decided just before."""
STAGE_SIDES = (3, 4)
"""The curriculum's boards are the run's own, cut down to this many boxes a side."""
PAST = "past"
"""In `opponents`, the policy's own earlier snapshots."""
DEFAULT_POOL = ("easy", "medium", "hard", PAST)
OBJECT = "object:"
"""Starts the name under which a file lists an opponent that was given as an object."""

Algorithm = Literal["ppo", "alphazero"]
Clock = Literal["wall", "cpu"]
Precision = Literal["auto", "float32", "bfloat16"]
Optimizer = Literal["muon", "adam"]
Schedule = Literal["averaged", "linear"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """Train an agent by self-play. A setting that is None is chosen to suit the others."""

    # The game, and how long to train.
    size: str | int | tuple[int, int] = "5"
    """Boxes a side, such as 5, or rows and columns, such as 3x5."""
    players: int = 2
    """2, 3 or 4."""
    minutes: float | None = None
    """Train for this long; 10 if steps is not given either."""
    steps: int | None = None
    """Train until this many lines are drawn. One seed then gives one result on the CPU."""
    clock: Clock | None = None
    """What minutes counts: wall, or cpu, the time of all threads, for comparing recipes fairly."""
    seed: int = 0
    """Seeds the weights and every game."""
    init: str | None = None
    """Fine-tune a checkpoint or run folder, keeping its shape; `ppo` is the shipped agent."""

    # The network and its loss.
    network: Code | None = None
    """graph (the default), mlp, resnet, or a torch module of your own, as in py:net.py:Net."""
    network_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Keyword arguments for the network's constructor, as in width=64."""
    width: int | None = None
    """Short for the network option of this name."""
    rounds: int | None = None
    """Short for the network option of this name: the graph network's rounds of messages."""
    observation: Observation | None = None
    """What the network is shown: by default what its class names, or else planes."""
    chain_features: bool | None = None
    """Add safe lines, chains and loops to planes or flat."""
    augment: bool | None = None
    """Show each position turned by a random symmetry of the board. Graphs need none."""
    losses: Mapping[str, Code] = dataclasses.field(default_factory=dict)
    """New terms, or replacements for built-in ones, as in owners=py:net.py:owners_loss."""
    loss_weights: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """Each term's weight, as in owners=0.5; by default 1."""

    # The targets.
    algorithm: Algorithm = "ppo"
    """alphazero plays by tree search, and learns the search's policy."""
    sims: int | None = None
    """With alphazero, the simulations for each move."""
    guidance: bool = True
    """Make free captures, and with two players learn from the solver. Off, only the rules teach."""
    label_nodes: int | None = None
    """Solver nodes for each game, on average."""
    search_nodes: int | None = None
    """Nodes for each game, to label positions past the solver's reach by tree search."""
    replay: float | None = None
    """The share of each minibatch that repeats earlier labels that were costly to find."""
    gae_lambda: float | None = None
    """How far a return trusts later outcomes over the critic."""
    trace_power: float | None = None
    """At each move, gae_lambda is scaled by the move's probability to this power."""
    win_weight: float | None = None
    """In an advantage, the reward for winning rather than losing, in units of 16 boxes."""
    clip: float | None = None
    """PPO's limit on the probability ratio."""
    entropy: float | None = None
    """PPO's entropy bonus, which fades to a third."""
    exploration: float | None = None
    """PPO's pull towards the uniform policy, which fades to nothing."""

    # The games.
    games: int | None = None
    """Whole games in each rollout."""
    opponents: PoolLike | None = None
    """The pool: agent names, and `past` for snapshots. Those who still win are drawn more."""
    opponent_weights: Sequence[float] | None = None
    """One for each opponent, to draw them in fixed proportions instead."""
    self_play: float | None = None
    """The share of games with no opponent."""
    curriculum: bool | None = None
    """Play most of the first games on 3x3, and then on 4x4."""
    stage_steps: Sequence[int] | None = None
    """The two step counts at which the curriculum leaves 3x3 and 4x4."""
    other_sizes: Sequence[Size] = ()
    """More boards, each with as many games as size, all self-play."""
    earliest_start: float | None = None
    """Most games start after random safe lines: from this share of the board's lines to 0.45."""
    late_start_steps: int | None = None
    """At first games start at 0.45. After this many steps they are halfway to earliest_start."""
    empty_starts: float | None = None
    """The share of games that start on the empty board instead."""

    # The optimiser.
    optimizer: Optimizer = "muon"
    """Muon orthogonalises the hidden matrices' updates; Adam trains the rest, or everything."""
    learning_rate: float | None = None
    """The highest, just after the start."""
    schedule: Schedule = "averaged"
    """averaged publishes a mean of recent weights, and can be extended; linear anneals to zero."""
    decay_power: float | None = None
    """Under the averaged schedule, the learning rate falls with this power of the iterations."""
    weight_decay: float | None = None
    """Keeps the weights small, which a network with no normalisation needs."""
    minibatch: int | None = None
    """Positions in each update."""
    epochs: int | None = None
    """Passes over each rollout."""

    # Evaluation, which never changes the weights.
    eval_against: str | None = "hard"
    """The run evaluates itself against this agent, in whole games; none turns that off."""
    eval_games: int = 200
    """Games in each evaluation."""
    eval_every: int | None = None
    """Steps between evaluations. By default they take 3 in 100 of the time."""
    exam: bool = False
    """Each evaluation also sits `dab exam`, which needs two players."""
    hold_out_exam: bool = True
    """Never learn from the positions of `dab exam`, apart from a game's first few."""
    keep_snapshots: int = 20
    """Each evaluation saves a snapshot; this many are kept, spread over the run."""

    # The machine.
    device: str = "cpu"
    """Where the network learns: cpu, cuda or cuda:N. Games are always played on the CPU."""
    precision: Precision = "auto"
    """Of the learner's products: auto is float32."""
    cores: int | None = None
    """The cores that each process keeps busy; by default its share of all that it may use."""
    actors: int | None = None
    """Threads that play and label games; by default half the cores, or all for long searches."""
    learner_threads: int | None = None
    """Threads that share each minibatch; by default one a core, with 96 positions or more."""

    def __post_init__(self) -> None:
        """Checks each setting, and stores it in one form, so that equal ones compare alike."""
        for name, check in _CHECKS.items():
            value = getattr(self, name)
            if value is not None or getattr(TrainConfig, name, ...) is not None:
                object.__setattr__(self, name, check(name, value))
        if self.minutes is not None and self.steps is not None:
            raise SettingError("give minutes or steps, not both")
        for name in ("width", "rounds"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, "network_options", {**self.network_options, name: value})
                object.__setattr__(self, name, None)
        if self.opponents is not None or self.opponent_weights:
            # Weights are kept with their opponents, so that replacing those replaces both.
            pool = read_pool(DEFAULT_POOL if self.opponents is None else self.opponents)
            if self.opponent_weights:
                pool = read_pool(pool.members, self.opponent_weights)
            pairs = zip(pool.members, pool.weights, strict=True) if pool.weights else pool.members
            object.__setattr__(self, "opponents", tuple(pairs))
            object.__setattr__(self, "opponent_weights", None)

    @property
    def board(self) -> tuple[int, int]:
        """Rows and columns."""
        return parse_size(self.size)

    @property
    def stages(self) -> list[tuple[int, int]]:
        """The smaller boards that the curriculum starts on, in order."""
        rows, cols = self.board
        sides = STAGE_SIDES if self.curriculum else ()
        return [(min(rows, side), min(cols, side)) for side in sides if side < max(rows, cols)]

    @property
    def boards(self) -> list[tuple[int, int]]:
        """Every board that the run plays on."""
        return [self.board, *map(parse_size, self.other_sizes), *self.stages]

    @property
    def uses_solver(self) -> bool:
        """Whether the solver labels positions."""
        return self.guidance and self.players == 2

    @property
    def pool(self) -> Pool:
        """The opponents, with their weights if they have any."""
        return read_pool(self.opponents or ())

    @property
    def opponent_names(self) -> list[str]:
        """The name under which each opponent is logged and stored."""
        return [
            each if isinstance(each, str) else f"{OBJECT}{place}:{display_name(each)}"
            for place, each in enumerate(self.pool.members)
        ]

    def unused_settings(self) -> dict[str, str]:
        """The settings that the others make pointless, each with the reason."""
        is_ppo, is_self_play = self.algorithm == "ppo", self.self_play == 1
        has_labels = self.uses_solver or (self.guidance and self.search_nodes) or not is_ppo
        cases = (
            (("sims",), is_ppo, "with ppo"),
            (("clip", "entropy", "exploration"), not is_ppo, "with alphazero"),
            (("win_weight", "search_nodes"), not is_ppo, "with alphazero"),
            (("chain_features", "augment"), self.observation == "graph", "on a graph observation"),
            (("label_nodes",), not self.uses_solver, "without two players and guidance"),
            (("search_nodes",), not self.guidance, "without guidance"),
            (("search_nodes",), self.self_play == 0 and not self.other_sizes, "without self-play"),
            (("replay",), not has_labels, "without labels from the solver or from search"),
            (("opponents", "opponent_weights"), is_self_play, "when all games are self-play"),
            (("stage_steps",), not self.stages, "without a curriculum of smaller boards"),
            (("decay_power",), self.schedule == "linear", "with the linear schedule"),
            (("clip",), "policy" in self.losses, "when the policy loss is replaced"),
            (("entropy",), "entropy" in self.loss_weights, "beside a loss weight for it"),
            (("exploration",), "exploration" in self.loss_weights, "beside a loss weight for it"),
        )
        return {name: reason for names, applies, reason in cases if applies for name in names}

    def to_dict(self) -> dict[str, Any]:
        """Every setting as JSON holds it, with names in place of code and of objects."""
        settings = {each.name: getattr(self, each.name) for each in dataclasses.fields(TrainConfig)}
        if self.network is not None:
            settings["network"], options = name_and_options(self.network)
            settings["network_options"] = options | dict(self.network_options)
        if self.opponents is not None:
            settings |= {"opponents": self.opponent_names, "opponent_weights": self.pool.weights}
        settings["losses"] = {name: name_of(code) for name, code in self.losses.items()}
        return dict(json.loads(json.dumps(settings)))

    def differences(self, other: "TrainConfig") -> dict[str, Any]:
        """The settings that are not as in `other`."""
        own, theirs = self.to_dict(), other.to_dict()
        return {name: own[name] for name in own if own[name] != theirs[name]}

    def command(self, leave_out: Collection[str] = ()) -> str:
        """The command that trains with these settings."""
        settings = {"size": self.size, "players": self.players, "seed": self.seed}
        settings |= self.differences(TrainConfig())
        kept = {name: value for name, value in settings.items() if name not in leave_out}
        return shell_command(["dab", "train", *as_flags(kept)])


if TYPE_CHECKING:

    class ResolvedConfig(TrainConfig):
        """What `resolve` returns. A setting that the run has no use for is None all the same."""

        network: Code
        sims: int
        label_nodes: int
        gae_lambda: float
        trace_power: float
        games: int
        self_play: float
        earliest_start: float
        empty_starts: float
        learning_rate: float
        decay_power: float
        weight_decay: float
        minibatch: int
        epochs: int
        actors: int
        learner_threads: int

else:
    ResolvedConfig = TrainConfig


# Each check takes a setting's name and value, and returns the value in its stored form.


def _number(low: float, high: float = math.inf) -> Any:
    return lambda name, value: number_between(name, value, low, high)


def _whole(least: int, most: int | None = None) -> Any:
    def check(name: str, value: Any) -> int:
        is_whole_float = isinstance(value, float) and value.is_integer()  # as in steps = 1e6
        return whole_number(name, int(value) if is_whole_float else value, least, most)

    return check


def _choice(*choices: Any) -> Any:
    return lambda name, value: one_of(name, value, choices)


def _list_of(check: Any, shortest: int, longest: int) -> Any:
    def check_each(name: str, values: Any) -> tuple[Any, ...]:
        if not (isinstance(values, list | tuple) and shortest <= len(values) <= longest):
            length = longest if shortest else f"up to {longest}"
            raise SettingError(f"{name} must be a list of {length} values, not {values!r}")
        return tuple(check(name, value) for value in values)

    return check_each


def _table_of(check: Any) -> Any:
    def check_each(name: str, table: Any) -> dict[str, Any]:
        if not (isinstance(table, Mapping) and all(isinstance(key, str) for key in table)):
            raise SettingError(f"{name} must map names to values, not {table!r}")
        return {key: check(f"{name}.{key}", value) for key, value in table.items()}

    return check_each


def _text(name: str, value: Any) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise SettingError(f"{name} must be a name, not {value!r}")
    return value


def _code(name: str, value: Any) -> Code:
    is_made = hasattr(value, "parameters") and not isinstance(value, type)
    if is_made and (name == "network" or list(value.parameters())):
        raise SettingError(f"{name} must be a class or a function, not a module that is made")
    code: Code = value if callable(value) else _text(name, value)
    return code


def _size(_: str, size: Size) -> str:
    rows, cols = parse_size(size)
    return str(rows) if rows == cols else f"{rows}x{cols}"


def _agent_or_none(name: str, value: Any) -> str | None:
    return None if value is False or str(value).lower() == "none" else _text(name, value)


_SWITCHES = ("chain_features", "augment", "guidance", "curriculum", "exam", "hold_out_exam")
_CHECKS = {
    "size": _size,
    "players": lambda _, players: check_players(players),
    "minutes": _number(0.001, 1e6),
    "clock": _choice(*get_args(Clock)),
    "seed": _whole(0),
    "init": lambda _, path: str(path),
    "network": _code,
    "network_options": lambda _, options: storable_options(options),
    "observation": _choice(*get_args(Observation)),
    "losses": _table_of(_code),
    "loss_weights": _table_of(_number(0)),
    "algorithm": _choice(*get_args(Algorithm)),
    "sims": _whole(1, 100_000),
    "label_nodes": _whole(1, 100_000_000),
    "search_nodes": _whole(0, 100_000_000),
    "replay": _number(0, 0.9),
    "win_weight": _number(0, 100),
    "games": _whole(1, 16_384),
    "opponent_weights": _list_of(_number(0), 0, 10_000),
    "stage_steps": _list_of(_whole(0), len(STAGE_SIDES), len(STAGE_SIDES)),
    "other_sizes": _list_of(_size, 0, MAX_SIZES),
    "earliest_start": _number(0, LATEST_START),
    "late_start_steps": _whole(0),
    "optimizer": _choice(*get_args(Optimizer)),
    "learning_rate": _number(0),
    "schedule": _choice(*get_args(Schedule)),
    "minibatch": _whole(2, 65_536),
    "epochs": _whole(1, 100),
    "eval_against": _agent_or_none,
    "eval_games": _whole(1, 1_000_000),
    "keep_snapshots": _whole(0, 10_000),
    "device": _text,
    "precision": _choice(*get_args(Precision)),
    **dict.fromkeys(_SWITCHES, _choice(False, True)),
    **dict.fromkeys(("steps", "eval_every", "width", "rounds"), _whole(1)),
    **dict.fromkeys(("cores", "actors", "learner_threads"), _whole(1, MAX_THREADS)),
    **dict.fromkeys(("gae_lambda", "self_play", "empty_starts"), _number(0, 1)),
    **dict.fromkeys(("trace_power", "clip", "entropy", "exploration"), _number(0, 10)),
    **dict.fromkeys(("decay_power", "weight_decay"), _number(0, 10)),
}
