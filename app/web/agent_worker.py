"""An agent pool's process: a JSON request a line in, a JSON reply a line out."""

import functools
import json
import os
from collections.abc import Callable
from typing import Any

from dab_agents import make_agent
from dab_agents.external.child_process import parent_pipes
from dab_app.hint import hint
from dab_app.review import review
from dab_app.varied_opening import LEARNED, VariedOpening
from dab_env.game import Game


def serve_requests(niceness: int, agents_kept: int) -> None:
    """Answers until its input closes."""
    if hasattr(os, "nice"):
        os.nice(niceness)
    requests, replies = parent_pipes()
    agent_named = functools.lru_cache(agents_kept)(make_agent)
    for text in requests:
        try:
            request = json.loads(text)
            reply = {"answer": _answer(Game(**request.pop("game")), agent_named, **request)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies)


def _answer(game: Game, agent_named: Callable[[Any], Any], task: str, **details: Any) -> Any:
    if task == "hint":
        return hint(game, **details)._asdict()
    if task == "review":
        found = review(game, **details)
        return found._asdict() | {"steps": [step._asdict() for step in found.steps]}
    if task == "policy":
        policy = agent_named(LEARNED).policy(game)
        return {line: round(float(prob), 4) for line, prob in policy.items()}
    name = details["agent"]
    return (_learned() if name == LEARNED else agent_named(name)).choose(game)


_learned = functools.cache(VariedOpening)
