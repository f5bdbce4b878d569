"""Gets kernels ready: an agent's before it is timed, and on two cores when they are first used."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator

from dab_agents.agent import Agent
from dab_agents.external.worker import python_command
from dab_agents.heuristic.simple import Medium
from dab_env._internal.compiling import announcing_compilation
from dab_env._internal.cores import usable_cores
from dab_env.batch import Batch
from dab_env.game import Game
from dab_env.geometry import Size

_LINES_LEFT = (24, 12)


def warm_up(agent: Agent, size: Size, players: int) -> None:
    """Asks for an opening move and two late ones, since each stage has kernels of its own."""
    game, medium = Game(size, players), Medium(0)
    for lines_left in (game.line_count, *_LINES_LEFT):
        # Skip positions with a box to take, where an agent might not search at all.
        while game.lines_left > lines_left or any(chain.is_open for chain in game.chains()):
            game.play(medium.choose(game))
        if not game.over:
            agent.choose_batch(Batch.of(game), seeds=[0])


@contextlib.contextmanager
def compiling_beside(work: Callable[[], None]) -> Iterator[None]:
    """If the block has to compile, a second process runs `work`, and so compiles for it.

    `work` should use the kernels that the block needs last. The block finds them in the cache.
    """
    with contextlib.ExitStack() as stack:

        def start_helper(_: str) -> None:
            null = subprocess.DEVNULL
            helper = subprocess.Popen(python_command(work), stdin=null, stdout=null, stderr=null)
            stack.enter_context(helper)
            stack.callback(helper.kill)

        if usable_cores() > 1:
            stack.enter_context(announcing_compilation(start_helper))
        yield
