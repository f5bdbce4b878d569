import _thread
import sys
import threading

import pytest

from dab_agents import make_agent
from dab_agents.solver import solve
from dab_arena import run_tournament
from dab_env import Game


def solving():
    solve(Game(2))
    return lambda: solve(Game(7))


def thinking_on_threads():
    expert = make_agent("expert:seconds=86400,threads=2")
    expert.choose(Game(1))
    return lambda: expert.choose(Game(5))


def ranking(jobs):
    run_tournament(["easy", "medium"], games=2)
    silent = f'engine:"{sys.executable}" -Sc "import time; time.sleep(3600)",startup=3600'
    return lambda: run_tournament(["easy", silent], games=8, jobs=jobs)


@pytest.mark.parametrize(
    "prepare",
    [solving, thinking_on_threads, lambda: ranking(1), lambda: ranking(2)],
    ids=["solver", "expert", "one job", "two jobs"],
)
def test_endless_work_hears_a_ctrl_c_that_does_not_wake_the_main_thread(prepare):
    work = prepare()
    timer = threading.Timer(0.5, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        try:
            work()
        finally:
            timer.cancel()
