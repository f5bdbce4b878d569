"""How long `dab` takes to show its help and its first prompt, beside Python and Numba alone."""

import statistics
import subprocess
import sys
import time

from measure import print_table

RUNS = 3
DAB = ("-m", "dab_app")
CASES = (
    ("`python -c pass`", ("-c", "print('ready')"), b"ready", ""),
    ("`import numba`", ("-c", "import numba; print('ready')"), b"ready", ""),
    ("`dab --help`", (*DAB, "--help"), b"dab analyze", "0.5"),
    ("first prompt of `dab play`", (*DAB, "play"), b"Coral>", "2"),
    ("first prompt of `dab play human hard`", (*DAB, "play", "human", "hard"), b"Coral>", "2"),
)


def seconds_until(arguments: tuple[str, ...], awaited: bytes) -> float:
    """From the start of a Python process until it has written `awaited`."""
    start = time.perf_counter()
    command = [sys.executable, "-u", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        output = b""
        while awaited not in output:
            if not (more := run.stdout.read(4096)):
                raise RuntimeError(f"{command} ended without writing {awaited!r}")
            output += more
        elapsed = time.perf_counter() - start
        run.communicate()
    return elapsed


def warm_median(arguments: tuple[str, ...], awaited: bytes) -> float:
    """The first run fills the caches, and is left out."""
    return statistics.median([seconds_until(arguments, awaited) for _ in range(RUNS + 1)][1:])


if __name__ == "__main__":
    print_table(
        ["Start-up, warm cache", "Seconds", "Target"],
        (
            [name, f"{warm_median(arguments, awaited):.2f}", target and f"under {target}"]
            for name, arguments, awaited, target in CASES
        ),
    )
