"""Installs the project as a user would, then trains, ranks and plays from another folder.

The new environment borrows this one's dependencies, so torch is not installed twice.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]

USERS_FILES = {
    "train.py": "raise SystemExit('the project imported the user\\'s train.py')",
    "agents/__init__.py": "",
    "agents/mine.py": "class Mine:\n    def choose(self, game): return game.legal_moves()[0]",
}
USES = [
    "dab train --size 3 --steps 4096 --seed 1 --out runs/first",
    "python -m dab_train --size 3 --players 3 --steps 4096 --seed 1 --out runs/second",
    "dab tournament hard ppo ppo:runs/first py:agents.mine:Mine 'engine:dab engine medium'"
    " --size 3 --games 4 --json results.json",
    "dab play ppo expert:nodes=100 --size 3",
]


def tracked_files() -> list[Path]:
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    return [Path(name) for name in listing.split("\0") if name]


def build_wheel(scratch: Path) -> Path:
    """`build` makes the sdist and then the wheel from it. A clean copy keeps stale lists out."""
    for file in tracked_files():
        (scratch / "source" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, scratch / "source" / file)
    command = [sys.executable, "-m", "build", "--outdir", scratch / "dist", scratch / "source"]
    subprocess.run(command, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
    return next((scratch / "dist").glob("*.whl"))


def install(requirement: str, home: Path) -> Path:
    """Returns the new environment's site-packages."""
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--quiet"]
    subprocess.run([*pip, "--no-deps", "--no-compile", requirement], cwd=home, check=True)
    return next(home.glob("lib/*/site-packages"))


def compare_with_tree(packages: Path) -> None:
    expected = {
        Path(package, file.relative_to(folder))
        for package, folder in FOLDERS.items()
        for file in tracked_files()
        if file.is_relative_to(folder) and file.suffix != ".md"
    }
    files = (file.relative_to(packages) for file in packages.rglob("*") if file.is_file())
    installed = {file for file in files if not file.parts[0].endswith(".dist-info")}
    faults = [f"missing: {file}" for file in sorted(expected - installed)]
    faults += [f"not in the tree: {file}" for file in sorted(installed - expected)]
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(installed)} installed files match the tree", flush=True)


def use(home: Path, packages: Path, folder: Path) -> None:
    # Python does not read the .pth files of a folder added this way, so no editable install shows.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for name, text in USERS_FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    environment = os.environ | {
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "NUMBA_CACHE_DIR": str(home / "kernels"),
    }
    imports = f"import {', '.join(FOLDERS)}; assert dab_env.__file__.startswith({str(home)!r})"
    for command in [shlex.join(["python", "-c", imports]), *USES]:
        print(f"$ {command}", flush=True)
        words = shlex.split(command)
        subprocess.run(words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True)
    if forfeits := json.loads((folder / "results.json").read_text())["forfeits"]:
        sys.exit(f"an agent forfeited: {forfeits[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="install the last commit by its git URL")
    from_git = parser.parse_args().git
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        requirement = f"git+{ROOT.as_uri()}" if from_git else str(build_wheel(scratch))
        packages = install(requirement, scratch / "venv")
        compare_with_tree(packages)
        use(scratch / "venv", packages, scratch / "project")
    print("The installed project trains, ranks and plays.")


if __name__ == "__main__":
    main()
