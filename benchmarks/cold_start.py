"""CPU seconds from an empty compile cache to the expert's first move, and to a first training step.

Give the import path of another version, such as its .links folder, to measure it side by side.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from measure import print_table

CASES = {
    "`dab play human expert`": ("play", "human", "expert"),
    "`dab train --steps 1`": ("train", "--steps", "1", "--out", "run"),
}


def cpu_seconds(arguments: tuple[str, ...], import_path: str | None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "NUMBA_CACHE_DIR": folder}
        if import_path:
            environment["PYTHONPATH"] = os.path.realpath(import_path)
        command = [sys.executable, "-m", "dab_app", *arguments]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=environment, **streams) as run:
            run.stdin.write(b"A1-B1\nquit\n")
            run.stdin.close()
            _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return usage.ru_utime + usage.ru_stime


def row(case: str, versions: list[str | None]) -> list[str]:
    with ThreadPoolExecutor() as threads:  # At once, so that each meets the same load.
        seconds = threads.map(lambda version: cpu_seconds(CASES[case], version), versions)
        return [case, *(f"{each:.0f}" for each in seconds)]


if __name__ == "__main__":
    others = sys.argv[1:]
    header = ["Cold cache", "CPU seconds", *others]
    print_table(header, (row(case, [None, *others]) for case in CASES))
