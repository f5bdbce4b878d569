"""A `py:` agent in a process of its own, where it can be stopped and takes nothing down with it.

The two ends speak the line protocol, with two private additions: `load` is answered once the
agent is made, and each request starts with its seed.
"""

from dab_agents.external.base import Forfeit
from dab_agents.external.child_process import parent_pipes, python_command
from dab_agents.external.engine import STARTUP_SECONDS, ProgramAgent
from dab_agents.external.protocol import ERROR, parse_request
from dab_agents.external.python import PythonAgent
from dab_env.errors import DabError, SettingError
from dab_env.game import Game

_LOAD, _READY = "load", "ready"
_LEAST_LOADING_SECONDS = 60


class SubprocessAgent(ProgramAgent):
    """Starts the process at once, so that a wrong name is an error and not a row of forfeits."""

    _is_quiet = False

    def __init__(
        self, target: str = "", seconds: float = 5, startup: float = STARTUP_SECONDS, seed: int = 0
    ) -> None:
        command = python_command(host, target, seed)
        super().__init__(f"py:{target}", command, seconds, startup, seed)
        try:
            self._load()
        except Forfeit as failure:
            raise SettingError(f"cannot load {self.name}: {failure.reason}") from None

    def answer(self, game: Game, seed: int) -> int:
        if self._child is None:
            self._load()
        return self._ask_for_line(game, f"{seed} ")

    def _load(self) -> None:
        answer = self._ask(_LOAD, max(self.startup, _LEAST_LOADING_SECONDS))
        if answer != _READY:
            self._kill()
            raise Forfeit(self.name, answer.removeprefix(f"{ERROR} "))

    def _reason(self, error: str) -> str:
        return error


def host(target: str, seed: int) -> None:
    """The other end."""
    requests, answers = parent_pipes()
    requests.readline()
    try:
        agent = PythonAgent(target, seed=seed)
    except DabError as error:
        print(ERROR, *str(error).split(), file=answers)
        return
    print(_READY, file=answers)
    with agent:
        for text in requests:
            move_seed, _, request = text.partition(" ")
            try:
                print(agent.answer(parse_request(request).game, int(move_seed)), file=answers)
            except Forfeit as forfeit:
                print(ERROR, *forfeit.reason.split()[:100], file=answers)
