"""A cost model of training on more cores than this machine has.

Each layout runs here with its threads' work done in turn, so that the parts can be timed and py-spy
can sample how long Python's lock is held. An iteration is no quicker than all its work shared
evenly, nor than the learner's path or an actor's, each with its waits for the lock.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Future
from pathlib import Path

from measure import print_table
from scipy.optimize import brentq

from dab_env._internal.cores import usable_cores
from dab_train import Learner, TrainConfig, actors, train
from dab_train.runs.folder import load_run

EXAMPLE = f"py:{Path(__file__).parents[1] / 'examples/graph_net.py'}:Net"
NETWORKS = {"graph": "graph", "`graph_net.py`": EXAMPLE, "`resnet`": "resnet"}
WARM_UP, ITERATIONS, SAMPLES_A_SECOND = 2, 14, 200


def measured_run(spent, **settings):
    """Trains, and returns the mean iteration: its steps, its times, and what `spent` counts."""
    readings = []

    def read(progress):
        readings.append(progress.metrics | dict(spent))
        if len(readings) > WARM_UP + ITERATIONS:
            progress.stop()

    with tempfile.TemporaryDirectory() as folder:
        config = TrainConfig(curriculum=False, eval_against=None, **settings)
        run = train(config, Path(folder, "run"), quiet=True, callbacks=[read])
        threads = load_run(run.folder).config.actors
    first, last = readings[WARM_UP], readings[-1]
    names = ["steps", "seconds", "cpu_seconds", *spent]
    means = {name: (last[name] - first[name]) / ITERATIONS for name in names}
    return means | {"actors": threads, "all_seconds": run.seconds}


def timed(function, spent, part):
    """`function`, adding its CPU seconds to `spent[part]`."""

    def call(*arguments, **keywords):
        start = time.thread_time()
        result = function(*arguments, **keywords)
        spent.update({part: time.thread_time() - start})
        return result

    return call


def run_in_one_thread(network, cores):
    spent = Counter()

    def play_now(play):
        future = Future()
        future.set_result(play())
        return future

    def in_turn(_, work, by_thread):
        threads = Counter()
        results = [
            [timed(work, threads, thread)(thread, item) for item in items]
            for thread, items in enumerate(by_thread)
        ]
        spent["helpers"] += threads.total() - max(threads.values())
        return results

    actors._in_thread, Learner._side_by_side = timed(play_now, spent, "acting"), in_turn
    Learner.learn = timed(Learner.learn, spent, "learning")
    return measured_run(spent, network=network, cores=cores)


def parts_and_locked_share(network, cores):
    with tempfile.TemporaryDirectory() as folder:
        stacks, means = Path(folder, "stacks"), Path(folder, "means")
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        spy += ["--rate", str(SAMPLES_A_SECOND), "--format", "raw", "--output", stacks, "--"]
        command = [sys.executable, __file__, network, str(cores), means]
        subprocess.run([*spy, *command], stdout=subprocess.DEVNULL)
        mean, lines = json.loads(means.read_text()), stacks.read_text().splitlines()
    samples = sum(int(line.split()[-1]) for line in lines if "_iterate (" in line)
    return mean, samples / SAMPLES_A_SECOND / mean["all_seconds"]


def modelled_seconds(mean, locked_share, cores):
    busy = mean["learning"] + mean["acting"]
    path = max(mean["learning"] - mean["helpers"], mean["acting"] / mean["actors"])
    locked = locked_share * busy

    def slack(seconds):
        waits = locked / (seconds - locked)  # for each second of holding the lock, as in a queue
        return seconds - path * (1 + locked_share * waits)

    slowest = max(brentq(slack, locked * 1.001, 10 * busy), busy / cores)
    return slowest + mean["cpu_seconds"] - busy  # the rest is the pause between iterations


def rows():
    for name, network in NETWORKS.items():
        for cores in sorted({1, 2, 4, 8, usable_cores()}):
            mean, locked_share = parts_and_locked_share(network, cores)
            modelled, measured = mean["steps"] / modelled_seconds(mean, locked_share, cores), ""
            if cores <= usable_cores():
                real = measured_run({}, network=network, cores=cores)
                measured = f"{real['steps'] / real['seconds' if cores > 1 else 'cpu_seconds']:,.0f}"
            yield name, cores, f"{locked_share:.0%}", f"{modelled:,.0f}", measured


if __name__ == "__main__" and sys.argv[1:]:
    Path(sys.argv[3]).write_text(json.dumps(run_in_one_thread(sys.argv[1], int(sys.argv[2]))))
elif __name__ == "__main__":
    print_table(
        ["Network", "Cores", "Holds the lock", "Modelled steps a second", "Measured"], rows()
    )
