"""A process that thinks for the server: a JSON question a line in, a JSON answer a line out."""

import functools
import json
import os
import queue
import sys
import threading
from typing import Any

from dab_agents import Agent, make_agent
from dab_app.hint import hint
from dab_env.game import Game

_NICENESS = 5


@functools.lru_cache(maxsize=2)  # Hard and the network, or the expert at two speeds
def _agent(name: str) -> Agent:
    return make_agent(name)


def _answer(task: str, size: int, players: int, moves: list[int], **details: Any) -> Any:
    game = Game(size, players, moves)
    if task == "hint":
        return hint(game, details["seconds"])._asdict()
    agent: Any = _agent(details["agent"])
    if task == "policy":
        return {line: round(float(share), 4) for line, share in agent.policy(game).items()}
    return agent.choose(game)


def _listen(questions: queue.SimpleQueue[str]) -> None:
    for question in sys.stdin:
        questions.put(question)
    os._exit(0)  # the server has gone, perhaps killed: stop even in the middle of a thought


def main() -> None:
    """Answers until standard input closes."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)  # passing people's moves on comes before thinking
    answers, sys.stdout = sys.stdout, sys.stderr
    questions: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(questions,), daemon=True).start()
    while True:
        question = json.loads(questions.get())
        try:
            reply = {"answer": _answer(**question)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        try:
            print(json.dumps(reply), file=answers, flush=True)
        except BrokenPipeError:
            os._exit(0)


if __name__ == "__main__":
    main()
