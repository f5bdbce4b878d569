"""Everything that decides a run."""

import dataclasses
import math
import shlex
from collections.abc import Mapping
from typing import Any, Literal, get_args

from dab_agents.ppo.graph.weights import shapes
from dab_env.errors import SettingError, whole_number
from dab_env.geometry import check_players, parse_size

DEFAULT_MINUTES = 10
LATEST_START = 0.45
"""Safe lines run out when about half the lines are drawn, and games are decided just before."""
PAST = "past"
"""In `opponents`, the policy's own earlier snapshots."""

Clock = Literal["wall", "cpu"]
Precision = Literal["auto", "float32", "bfloat16"]
Optimizer = Literal["muon", "adam"]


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

    guidance: bool = True
    """With two players, learn from the exact solver wherever it is cheap. Off, it is plain PPO."""
    label_nodes: int = 2000
    """Solver nodes for each game, on average."""
    search_nodes: int = 0
    """Also learn the expert's choice, with this many nodes, just before the solver's horizon."""
    replay: float = 0.25
    """The share of each minibatch that repeats the solver's more costly labels."""
    opponents: tuple[str, ...] = ("easy", "medium", "hard", PAST)
    """The pool: agent names, and `past` for snapshots. Those who still win are drawn more."""
    self_play: float | None = None
    """The share of games with the policy in every seat: 0.75 with two players, else 0.2."""
    earliest_start: float = 0.3
    """Most games start after random safe lines: from this share of the board's lines to 0.45."""
    empty_starts: float = 0.05
    """The share of games that start on the empty board instead."""

    width: int = 48
    """The network's width, a multiple of 16."""
    rounds: int = 4
    """Its rounds of message passing."""
    precision: Precision = "auto"
    """Of the learner's products: auto is bfloat16 where the processor has it."""
    optimizer: Optimizer = "muon"
    """Muon orthogonalises the hidden matrices' updates; Adam trains the rest, or everything."""
    learning_rate: float = 8e-3
    """Falls linearly to zero."""
    weight_decay: float = 0.2
    """Keeps the weights small, since the network has no normalisation."""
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
    entropy: float = 0.03
    """The entropy bonus, which falls to a third."""
    exploration: float = 0.02
    """A pull towards the uniform policy, which fades to nothing."""
    win_weight: float = 1.0
    """The reward for winning rather than losing, in units of 16 boxes of margin."""
    actors: int = 2
    """Threads that play and label games while the learner learns."""
    learner_threads: int = 1
    """Threads for torch."""

    def __post_init__(self) -> None:
        rows, cols = parse_size(self.size)
        # Stored in one form, so that equal configurations compare and print alike.
        object.__setattr__(self, "size", str(rows) if rows == cols else f"{rows}x{cols}")
        object.__setattr__(self, "opponents", tuple(dict.fromkeys(self.opponents)))
        object.__setattr__(self, "init", None if self.init is None else str(self.init))
        check_players(self.players)
        shapes(self.width, self.rounds)
        if self.minutes is not None and self.steps is not None:
            raise SettingError("give minutes or steps, not both")
        if self.search_nodes and not self.is_guided:
            raise SettingError("search_nodes needs two players and guidance")
        for name, (least, most) in _WHOLE_NUMBERS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, least, most))
        for name, (low, high) in _NUMBERS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and low <= value <= high):
                raise SettingError(
                    f"{name} must be a number from {low:g} to {high:g}, not {value!r}"
                )
        for name, choices in (("clock", Clock), ("precision", Precision), ("optimizer", Optimizer)):
            if getattr(self, name) not in get_args(choices):
                raise SettingError(f"{name} must be one of {', '.join(get_args(choices))}")

    @property
    def board(self) -> tuple[int, int]:
        """Rows and columns."""
        return parse_size(self.size)

    @property
    def is_guided(self) -> bool:
        """Whether the solver labels positions."""
        return self.guidance and self.players == 2

    @property
    def self_play_share(self) -> float:
        """`self_play`, or its default."""
        if not self.opponents:
            return 1.0
        return (0.75 if self.players == 2 else 0.2) if self.self_play is None else self.self_play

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
        return shlex.join(words)

    def differences(self, other: "TrainConfig", always: tuple[str, ...] = ()) -> dict[str, Any]:
        """The settings that are not as in `other`."""
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(TrainConfig)
            if field.name in always or getattr(self, field.name) != getattr(other, field.name)
        }


_WHOLE_NUMBERS: Mapping[str, tuple[int, int | None]] = {
    "steps": (1, None),
    "seed": (0, None),
    "label_nodes": (1, 100_000_000),
    "search_nodes": (0, 100_000_000),
    "games": (1, 16_384),
    "minibatch": (2, 65_536),
    "epochs": (1, 100),
    "actors": (1, 256),
    "learner_threads": (1, 256),
}
_NUMBERS: Mapping[str, tuple[float, float]] = {
    "minutes": (0.001, 1e6),
    "replay": (0, 0.9),
    "self_play": (0, 1),
    "earliest_start": (0, LATEST_START),
    "empty_starts": (0, 1),
    "learning_rate": (0, math.inf),
    "weight_decay": (0, 10),
    "clip": (0, 10),
    "gae_lambda": (0, 1),
    "entropy": (0, 10),
    "exploration": (0, 10),
    "win_weight": (0, 100),
}
