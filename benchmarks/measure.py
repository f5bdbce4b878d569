"""What the benchmarks share: timing, peak memory and Markdown tables."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

Clock = Callable[[], float]


def seconds(work: Callable[[], object], clock: Clock = time.process_time) -> float:
    """How long one call takes. Pass `time.perf_counter` for work on several cores or processes."""
    start = clock()
    work()
    return clock() - start


def rate(work: Callable[[], float], duration: float = 1, clock: Clock = time.process_time) -> float:
    """Units a second, where each call of `work` returns how many units it did.

    The first call is not timed, so that compiling and caches are left out.
    """
    work()
    units, start = 0.0, clock()
    while (elapsed := clock() - start) < duration:
        units += work()
    return units / elapsed


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    """The most memory that this process, or with RUSAGE_CHILDREN its largest child, has held."""
    peak = resource.getrusage(who).ru_maxrss
    return peak / 2**20 if sys.platform == "darwin" else peak / 2**10


def peak_megabytes_of(command: Sequence[str]) -> float:
    """Runs a command, and returns the most memory that it held."""
    # A child's peak starts at its parent's size, so a small process in between does the measuring.
    output = subprocess.check_output([sys.executable, __file__, *command], text=True)
    return float(output)


def describe(standing: Any) -> tuple[str, str]:
    """A tournament standing's win rate with its interval, and its win rates by seat."""
    rate, seats = standing.win_rate, " ".join(f"{share:.0%}" for share in standing.by_seat)
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})", seats


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is ready."""
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)
    print()


def print_row(cells: Sequence[object]) -> None:
    """Prints one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    print(peak_megabytes(resource.RUSAGE_CHILDREN))
