"""The training loop: collect, label, targets, update.

The actors take the first three steps for the next rollout, in `Actor.play`, while the learner takes
the last for this one. The lag is always one iteration, so timing never changes the result.
"""

from collections.abc import Callable, Iterator

import numpy as np

from dab_agents.external.base import Forfeit
from dab_train.actor import Experience
from dab_train.actors import Actors
from dab_train.distributed import Ranks, Stopwatch
from dab_train.learner import Learner
from dab_train.runs.state import RunState
from dab_train.schedule import Schedule


def iterations(
    state: RunState,
    actors: Actors,
    learner: Learner,
    ranks: Ranks,
    grow_league: Callable[[RunState, int], RunState] = lambda state, _: state,
) -> Iterator[tuple[RunState, dict[str, float]]]:
    """Yields the state after each iteration, with its metrics. No actor is busy meanwhile."""
    schedule, stopwatch = Schedule(state.config), Stopwatch(ranks)
    if state.progress < 1:
        actors.start(state)
    while state.progress < 1:
        experience = _finished_rollout(actors, learner)
        stopwatch.begin_iteration()
        rates = schedule.rates(state.totals.iterations, state.progress)
        state = state.after_rollout(experience, ranks.count)
        state = grow_league(state, experience.steps)
        if state.progress < 1:
            actors.start(state)

        rng = np.random.default_rng([state.config.seed, state.totals.iterations])
        metrics = learner.learn(experience.samples, rates, rng)
        state = state.after_update(learner, schedule)
        stopwatch.end_learning()

        actors.wait()
        seconds, cpu_seconds, timings = stopwatch.end_iteration(experience.steps)
        state = state.later(seconds, cpu_seconds)
        made, possible = experience.double_crosses
        yield (
            state,
            metrics | timings | {"policy/double_cross_rate": float(made / max(possible, 1))},
        )


def _finished_rollout(actors: Actors, learner: Learner) -> Experience:
    try:
        return actors.finish()
    except Forfeit as forfeit:
        if forfeit.agent != type(actors.policy.module).__name__:
            raise
        raise learner.diverged(str(forfeit)) from forfeit
