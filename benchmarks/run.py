"""Runs the benchmarks, one process each, and prints their tables as one Markdown page."""

import argparse
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from dab_env._internal.cores import usable_cores

FOLDER = Path(__file__).parent
HELPERS = {"measure", "run"}
LONG = {"expert", "intervals", "literature", "perfect_play", "review", "rivals", "seats"}
"""Run only when they are named."""


def benchmarks() -> list[str]:
    """The scripts in this folder. A name that starts with an underscore is a helper."""
    return sorted({script.stem for script in FOLDER.glob("[!_]*.py")} - HELPERS)


def machine() -> str:
    """The processor and the versions that the figures depend on."""
    details = Path("/proc/cpuinfo")
    model = details.exists() and re.search(r"model name\s*:\s*(.+)", details.read_text())
    processor = model[1] if model else platform.processor() or platform.machine()
    cores = usable_cores()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "torch"))
    return f"{processor}, {cores} cores; Python {platform.python_version()}, {libraries}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    known = benchmarks()
    parser.add_argument(
        "names",
        nargs="*",
        help=f"any of {', '.join(known)}; by default all but {', '.join(sorted(LONG))}",
    )
    names = parser.parse_args().names or [name for name in known if name not in LONG]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no benchmark is called {unknown[0]!r}: choose from {', '.join(known)}")

    print(f"{machine()}\n")
    failed = []
    for name in names:
        print(f"## {name}\n", flush=True)
        if subprocess.run([sys.executable, FOLDER / f"{name}.py"]).returncode:
            failed.append(name)
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
