"""An agent pool's process: a JSON request a line in, a JSON reply a line out."""

import functools
import json
import os
from typing import Any

from dab_agents import make_agent
from dab_agents.external.child_process import parent_pipes
from dab_app.hint import hint
from dab_env.game import Game

_NICENESS = 5

_agent: Any = functools.lru_cache(2)(make_agent)  # Hard and ppo, or the expert at two speeds


def _answer(task: str, size: int, players: int, moves: list[int], **details: Any) -> Any:
    game = Game(size, players, moves)
    if task == "hint":
        return hint(game, details["seconds"])._asdict()
    agent = _agent(details["agent"])
    if task == "policy":
        return {line: round(float(share), 4) for line, share in agent.policy(game).items()}
    return agent.choose(game)


def serve_requests() -> None:
    """Answers until its input closes."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)  # passing people's moves on comes before searching
    requests, replies = parent_pipes()
    for request in requests:
        try:
            reply = {"answer": _answer(**json.loads(request))}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies)
