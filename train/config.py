"""Every setting of a run, with its limits. `defaults.resolve` chooses those that are None."""

import dataclasses
import functools
import json
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from dab_agents.names import Player, display_name, runs_code
from dab_agents.networks.spec import GRAPH, Code, name_and_options, name_of, needs_import
from dab_agents.pool import Pool, PoolLike, read_pool
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.escaping import shell_command
from dab_env._internal.spelling import as_flags, setting
from dab_env.errors import SettingError
from dab_env.geometry import MAX_PLAYERS, Size, parse_size
from dab_env.observations import Observation
from dab_env.rewards import BUILT_IN as REWARDS
from dab_train import limits
from dab_train.limits import choice, list_of, number, part, switch, table_of, whole

LATEST_START = 0.45
"""Safe lines run out when about half the lines are drawn, and games are decided just before."""
STAGE_SIDES = (3, 4)
"""The curriculum's boards are the run's own, cut down to this many boxes a side."""
PAST = "past"
"""In `opponents`, the policy's own earlier snapshots."""
DEFAULT_POOL = ("easy", "medium", "hard", PAST)
OBJECT = "object:"
"""Starts the name under which a file lists an opponent that was given as an object."""
PARTS = {
    "reward": tuple(REWARDS),
    "algorithm": ("ppo", "alphazero"),
    "optimizer": ("muon", "adam"),
    "schedule": ("averaged", "linear", "cosine"),
}
"""The settings that take a built-in name, a `py:` name or a Python object, with their built-ins."""

Clock = Literal["wall", "cpu"]
Precision = Literal["auto", "float32", "bfloat16"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The settings of a run. One that is None is taken from the recipe, or suits the machine."""

    # The game, and how long to train.
    size: Annotated[str | int | tuple[int, int], limits.size] = "5"
    """Boxes a side, such as 5, or rows and columns, such as 3x5."""
    players: Annotated[int, whole(2, MAX_PLAYERS)] = 2
    """2, 3 or 4."""
    reward: Annotated[Code, part(PARTS["reward"])] = "win"
    """win, boxes, rank, teams, misere, or a function from final scores to each seat's share."""
    minutes: Annotated[float | None, number(0.001, 1e6)] = None
    """Train for this long; 10 if steps is not given either."""
    steps: Annotated[int | None, whole(1)] = None
    """Train until this many lines are drawn. One seed then gives one result on the CPU."""
    clock: Annotated[Clock | None, choice(*get_args(Clock))] = None
    """What minutes counts: wall, or cpu, the time of all threads, for comparing recipes fairly."""
    seed: Annotated[int, whole(0)] = 0
    """Seeds the weights and every game."""
    recipe: Annotated[str | None, limits.path] = None
    """The name or TOML file that supplies the settings not given; by default one that suits."""
    init: Annotated[str | None, limits.path] = None
    """Fine-tune a checkpoint, a run folder or a .pt state dict; ppo is the shipped agent."""

    # The network and its loss.
    network: Annotated[Code | None, limits.network] = None
    """graph (the default), mlp, resnet, or a torch module of your own, as in py:net.py:Net."""
    network_options: Annotated[Mapping[str, Any], limits.options] = dataclasses.field(
        default_factory=dict
    )
    """Keyword arguments for the network's constructor, as in width=64."""
    width: Annotated[int | None, whole(1)] = None
    """Short for the network option of this name."""
    rounds: Annotated[int | None, whole(1)] = None
    """Short for the network option of this name: the graph network's rounds of messages."""
    observation: Annotated[Observation | None, choice(*get_args(Observation))] = None
    """What the network is shown: what its class names, planes-v2 for convolutions, or planes."""
    chain_features: Annotated[bool | None, switch] = None
    """Add safe lines, chains and loops to planes or flat."""
    augment: Annotated[bool | None, switch] = None
    """Show each position turned by a random symmetry of the board. Graphs need none."""
    losses: Annotated[Mapping[str, Code], table_of(limits.code)] = dataclasses.field(
        default_factory=dict
    )
    """New terms, or replacements for the algorithm's, as in owners=py:net.py:owners_loss."""
    loss_weights: Annotated[Mapping[str, float], table_of(number(0))] = dataclasses.field(
        default_factory=dict
    )
    """Each term's weight, as in owners=0.5; by default 1."""

    # The algorithm and its targets.
    algorithm: Annotated[Code | None, part(PARTS["algorithm"])] = None
    """ppo, alphazero, or an Algorithm of your own, as in py:examples/dqn.py:DQN."""
    sims: Annotated[int | None, whole(1, 100_000)] = None
    """AlphaZero's simulations for each move."""
    gae_lambda: Annotated[float | None, number(0, 1)] = None
    """How far a return trusts later outcomes over the critic."""
    trace_power: Annotated[float | None, number(0, 10)] = None
    """At each move, gae_lambda is scaled by the move's probability to this power."""
    win_weight: Annotated[float | None, number(0, 100)] = None
    """In an advantage, the reward for winning rather than losing, in units of 16 boxes."""
    clip: Annotated[float | None, number(0, 10)] = None
    """PPO's limit on the probability ratio."""
    entropy: Annotated[float | None, number(0, 10)] = None
    """PPO's entropy bonus, which fades to a third."""
    exploration: Annotated[float | None, number(0, 10)] = None
    """PPO's pull towards the uniform policy, which fades to nothing."""

    # Guidance, which knows the ordinary game.
    guidance: Annotated[bool | None, switch] = None
    """Make free captures, and with two players learn from the solver. Off, only the rules teach."""
    label_nodes: Annotated[int | None, whole(1, 100_000_000)] = None
    """Solver nodes for each game, on average."""
    search_nodes: Annotated[int | None, whole(0, 100_000_000)] = None
    """Nodes for each game, to label positions past the solver's reach by tree search."""
    replay: Annotated[float | None, number(0, 0.9)] = None
    """The share of each minibatch that repeats earlier labels that were costly to find."""

    # The games.
    games: Annotated[int | None, whole(1, 16_384)] = None
    """Whole games in each rollout."""
    opponents: PoolLike | None = None
    """The pool: agent names, and `past` for snapshots. Those who still win are drawn more."""
    opponent_weights: Annotated[Sequence[float] | None, list_of(number(0), 0, 10_000)] = None
    """One for each opponent, to draw them in fixed proportions instead."""
    self_play: Annotated[float | None, number(0, 1)] = None
    """The share of games with no opponent."""
    response_steps: Annotated[int | None, whole(0)] = None
    """Above 0, `past` is a league. Each round adds a best response that trains this many steps."""
    curriculum: Annotated[bool | None, switch] = None
    """Play most of the first games on 3x3, and then on 4x4."""
    stage_steps: Annotated[Sequence[int] | None, list_of(whole(0), 2, 2)] = None
    """The two step counts at which the curriculum leaves 3x3 and 4x4."""
    other_sizes: Annotated[Sequence[Size], list_of(limits.size, 0, 32)] = ()
    """More boards, each with as many games as size, all self-play."""
    earliest_start: Annotated[float | None, number(0, LATEST_START)] = None
    """Most games start after random safe lines: from this share of the board's lines to 0.45."""
    late_start_steps: Annotated[int | None, whole(0)] = None
    """Games start late at first. After this many steps they are halfway to earliest_start."""
    empty_starts: Annotated[float | None, number(0, 1)] = None
    """The share of games that start on the empty board instead."""

    # The optimiser.
    optimizer: Annotated[Code | None, part(PARTS["optimizer"])] = None
    """muon, adam, or a torch optimiser, as in py:torch.optim:SGD. It gets the parameters and lr."""
    learning_rate: Annotated[float | None, number(0)] = None
    """The highest learning rate, which the schedule scales."""
    schedule: Annotated[Code | None, part(PARTS["schedule"])] = None
    """averaged, linear, cosine, or a function from the run's progress to a share of the rate."""
    decay_power: Annotated[float | None, number(0, 10)] = None
    """Under the averaged schedule, the learning rate falls with this power of the iterations."""
    weight_decay: Annotated[float | None, number(0, 10)] = None
    """For muon and adam: keeps the weights small, as a network with no normalisation needs."""
    minibatch: Annotated[int | None, whole(2, 65_536)] = None
    """Positions in each update."""
    epochs: Annotated[int | None, whole(1, 100)] = None
    """Passes over each rollout."""

    # Evaluation, which never changes the weights.
    eval_against: Annotated[str | None, limits.agent_or_none] = "hard"
    """The run evaluates itself against this agent, in whole games; none turns that off."""
    eval_games: Annotated[int, whole(1, 1_000_000)] = 200
    """Games in each evaluation."""
    eval_every: Annotated[int | None, whole(1)] = None
    """Steps between evaluations. By default they take 3 in 100 of the time."""
    exam: Annotated[bool, switch] = False
    """Each evaluation also sits `dab exam`, which needs two players."""
    hold_out_exam: Annotated[bool, switch] = True
    """Never learn from the positions of `dab exam`, apart from those with under four lines."""
    keep_snapshots: Annotated[int, whole(0, 10_000)] = 20
    """Each evaluation saves a snapshot; this many are kept, spread over the run."""

    # The machine.
    device: Annotated[str, limits.text] = "cpu"
    """Where the network plays and learns: cpu, cuda, cuda:N, or another of torch's devices."""
    precision: Annotated[Precision, choice(*get_args(Precision))] = "auto"
    """Of the learner's products: auto is float32."""
    cores: Annotated[int | None, whole(1, MAX_THREADS)] = None
    """The cores that each process keeps busy; by default its share of all that it may use."""
    actors: Annotated[int | None, whole(1, MAX_THREADS)] = None
    """Threads that play and label games; by default half the cores, or all for long searches."""
    learner_threads: Annotated[int | None, whole(1, MAX_THREADS)] = None
    """Threads that share each minibatch; by default one a core, with 96 positions or more."""

    def __post_init__(self) -> None:
        """Checks each setting, and stores it in one form, so that equal ones compare alike."""
        store = functools.partial(object.__setattr__, self)
        are_options_new = not isinstance(self.network_options, limits.Options)
        for field in dataclasses.fields(TrainConfig):
            value = getattr(self, field.name)
            for check in getattr(field.type, "__metadata__", ()):
                if value is not None or field.default is not None:
                    store(field.name, check(field.name, value))
        if self.minutes is not None and self.steps is not None:
            raise SettingError("give minutes or steps, not both")
        for name in ("width", "rounds"):
            if (value := getattr(self, name)) is not None:
                # Options that `dataclasses.replace` brought along are meant to be overridden.
                if are_options_new and self.network_options.get(name, value) != value:
                    raise SettingError(f"{setting(name)} and {setting('network_options')} disagree")
                store("network_options", limits.Options({**self.network_options, name: value}))
                store(name, None)
        if self.opponents is not None or self.opponent_weights:
            # Weights are kept with their opponents, so that replacing those replaces both.
            pool = read_pool(DEFAULT_POOL if self.opponents is None else self.opponents)
            if self.opponent_weights:
                pool = read_pool(pool.members, self.opponent_weights)
            pairs = zip(pool.members, pool.weights, strict=True) if pool.weights else pool.members
            store("opponents", tuple(pairs))
            store("opponent_weights", None)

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
        """Every board that the run plays on: its own, the other sizes, and then the stages."""
        return [self.board, *map(parse_size, self.other_sizes), *self.stages]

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
        """The settings that the others make pointless under any algorithm, each with the reason."""
        has_self_play = self.self_play != 0 or self.other_sizes or self.stages
        meets_past = PAST in self.pool.members and self.self_play != 1
        is_watched = self.eval_against or self.exam or self.keep_snapshots
        cases = (
            (["clock"], self.steps is not None, "with a budget of steps"),
            (["chain_features", "augment"], self.observation == "graph", "on a graph observation"),
            (["trace_power"], self.gae_lambda == 0, "when gae_lambda is 0"),
            (["label_nodes"], self.players > 2, "with more than two players"),
            (["label_nodes", "search_nodes"], not self.guidance, "without guidance"),
            (["search_nodes"], not has_self_play, "without self-play"),
            (["opponents"], self.self_play == 1, "when all games are self-play"),
            (["response_steps"], not meets_past, "without games against past"),
            (["curriculum"], max(self.board) <= STAGE_SIDES[0], "on a board this small"),
            (["stage_steps"], not self.stages, "without a curriculum of smaller boards"),
            (["late_start_steps"], self.earliest_start == LATEST_START, "when all start late"),
            (["earliest_start", "late_start_steps"], self.empty_starts == 1, "on empty boards"),
            (["decay_power"], self.schedule != "averaged", "without the averaged schedule"),
            (["weight_decay"], self.optimizer not in PARTS["optimizer"], "on your own optimiser"),
            (["eval_games"], not self.eval_against, "without an agent to evaluate against"),
            (["eval_every"], not is_watched, "with no evaluations and no snapshots"),
        )
        return {name: reason for names, applies, reason in cases if applies for name in names}

    def code(self) -> dict[str, Any]:
        """The settings that are users' code. A file never runs code, so `resume` needs them."""
        network = self.network or GRAPH
        code = {
            "network": (not isinstance(network, str) or needs_import(network)) and network,
            "losses": self.losses,
            "opponents": list(filter(is_users_opponent, self.pool.members)),
            "eval_against": runs_code(self.eval_against or "") and self.eval_against,
        }
        parts = {name: getattr(self, name) for name in PARTS}
        code |= {name: value for name, value in parts.items() if value not in PARTS[name]}
        return {name: value for name, value in code.items() if value}

    def to_dict(self) -> dict[str, Any]:
        """Every setting as JSON holds it, with names in place of code and of objects."""
        settings = {each.name: getattr(self, each.name) for each in dataclasses.fields(TrainConfig)}
        if self.network is not None:
            settings["network"], options = name_and_options(self.network)
            settings["network_options"] = options | dict(self.network_options)
        if self.opponents is not None:
            settings |= {"opponents": self.opponent_names, "opponent_weights": self.pool.weights}
        settings["losses"] = {name: name_of(code) for name, code in self.losses.items()}
        settings |= {name: _name_of_part(settings[name]) for name in PARTS if settings[name]}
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
        """What `resolve` returns. Every run has these. Any other is None if it does not apply."""

        network: Code
        algorithm: Code
        optimizer: Code
        schedule: Code
        guidance: bool
        games: int
        self_play: float
        empty_starts: float
        learning_rate: float
        minibatch: int
        actors: int
        learner_threads: int

else:
    ResolvedConfig = TrainConfig


def is_users_opponent(opponent: Player) -> bool:
    """Whether it is an object, the stored name of one, or a name that runs code."""
    return not isinstance(opponent, str) or opponent.startswith(OBJECT) or runs_code(opponent)


def _name_of_part(code: Code) -> str:
    """A `functools.partial` is named with its keywords, so that two of one class differ."""
    name, options = name_and_options(code)
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    return f"{name}({keywords})" if options else name
