"""Networks as players: checkpoints, the shipped networks, and any torch module."""

from typing import TYPE_CHECKING, Any

from dab_agents.networks.checkpoint import Checkpoint, load_checkpoint
from dab_agents.networks.evaluator import Evaluator, Prediction
from dab_agents.networks.graph.kernels.evaluator import KernelEvaluator
from dab_agents.networks.shipped import PPO_ONLY
from dab_agents.networks.spec import BUILT_IN, GRAPH, Code, agent_name, name_of
from dab_env._internal.files import AnyPath
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.geometry import Size, parse_size

if TYPE_CHECKING:
    from dab_agents.networks.network import Network
    from dab_agents.networks.torch_agent import TorchAgent

__all__ = ["PPOAgent", "TorchAgent"]


class PPOAgent(Evaluator):
    """Plays the checkpoint or run folder at `path`, or the shipped agent for each game's board.

    At `temperature` 0 it plays its top move, with ties broken by its seed; at 1 it samples.
    A checkpoint of your own network needs that `network`, as a class or a `py:` name.
    """

    def __init__(
        self,
        seed: int | None = None,
        path: AnyPath | Checkpoint | None = None,
        temperature: float = 0,
        network: Code | None = None,
    ) -> None:
        super().__init__(temperature, seed)
        checkpoint = path if path is None or isinstance(path, Checkpoint) else load_checkpoint(path)
        self.history = checkpoint.history if checkpoint else []
        """The runs that trained it, as its checkpoint lists them."""
        self._source: KernelEvaluator | Network
        self._by_game: dict[tuple[tuple[int, int], int], Evaluator] = {}
        if checkpoint is None or checkpoint.fits_kernels:
            if network is not None and name_of(network) != GRAPH:
                raise SettingError(f"{path or 'ppo'} holds the graph network: leave out network=")
            self._source = KernelEvaluator(checkpoint.weights if checkpoint else None)
            return
        spec = checkpoint.network
        if not network and spec.name not in BUILT_IN:
            name = agent_name(path, spec.name)  # type: ignore[arg-type]
            raise SettingError(f"a checkpoint never imports code, so name its network: {name}")
        from dab_agents.networks import network as in_torch  # torch is slow to import

        self._source = in_torch.Network.of(checkpoint, network or spec.name)

    def check(self, size: Size, players: int) -> None:
        if not isinstance(self._source, KernelEvaluator):  # The kernels play any game.
            self._evaluator(parse_size(size), players)

    def check_values(self, size: tuple[int, int], players: int) -> None:
        self._evaluator(size, players).check_values(size, players)

    def predict(self, batch: Batch) -> Prediction:
        return self._evaluator(batch.size, batch.players).predict(batch)

    def _evaluator(self, size: tuple[int, int], players: int) -> Evaluator:
        if isinstance(self._source, KernelEvaluator):
            return self._source
        if (size, players) not in self._by_game:
            self._by_game[size, players] = self._source.replica(size, players).evaluator()
        return self._by_game[size, players]


def ppo_only(seed: int | None = None, temperature: float = 0) -> PPOAgent:
    """The baseline: two-player 5×5, learnt by PPO self-play with no solver, search or opponent."""
    return PPOAgent(seed, PPO_ONLY, temperature)


def __getattr__(name: str) -> Any:
    """Imports torch only when it is asked for."""
    if name != "TorchAgent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dab_agents.networks.torch_agent import TorchAgent

    return TorchAgent
