"""The shipped networks for three and four players, against tables of each kind of rival.

It needs a clone, since the earlier networks come from the repository's history.
"""

import subprocess
import tempfile
from pathlib import Path

from measure import print_table
from strength import SEED

from dab_agents.networks.shipped import FOLDER
from dab_arena import evaluate

ANCESTORS = ("e9e41e4", "a069bc5")
GAMES = {3: 2400, 5: 2400, 7: 1200}


def ancestor(commit, name, folder):
    path, command = Path(folder, f"{commit}-{name}"), ["git", "show", f"{commit}:./{name}"]
    path.write_bytes(subprocess.check_output(command, cwd=FOLDER))
    return f"ppo:{path}"


def cell(rate, is_worst):
    share = f"**{rate.value:.1%}**" if is_worst else f"{rate.value:.1%}"
    return f"{share} ({100 * rate.low:.1f}–{100 * rate.high:.1f})"


def row(size, players, folder):
    name = f"{size}x{size}-{players}p.safetensors"
    rivals = ["medium", "hard", *(ancestor(commit, name, folder) for commit in ANCESTORS)]
    rivals += ["exact:lines=24" if size == 3 else "exact:lines=16", "ppo-only"]
    game = {"size": size, "players": players, "games": GAMES[size], "seed": SEED}
    rates = [evaluate("ppo", rival, **game).win_rate for rival in rivals]
    worst = min(rate.value for rate in rates)
    return f"{size}×{size}, {players}", *(cell(rate, rate.value == worst) for rate in rates)


if __name__ == "__main__":
    header = ["Board, players", "`medium`", "`hard`", *ANCESTORS, "`exact`", "`ppo-only`"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, (row(size, players, folder) for players in (3, 4) for size in GAMES))
