"""Win rates of the levels and the shipped agents, from the empty board with seats rotated."""

import tempfile
from pathlib import Path

from measure import describe, print_table
from release import released_network, unpack_release

from dab_arena import evaluate

SEED = 2001
MATCHES = [
    ("medium", "easy", 5, 2, 2000),
    ("medium", "medium", 5, 4, 2400),
    *[("hard", against, 5, 2, 2000) for against in ("medium", "exact:lines=0", "exact:lines=32")],
    *[("hard", "medium", 5, players, 2400) for players in (3, 4)],
    *[("ppo", against, 3, 2, 2000) for against in ("hard", "exact:lines=24")],
    *[("ppo", against, 5, 2, 2000) for against in ("medium", "hard", "exact:lines=0")],
    ("ppo", "exact:lines=32", 5, 2, 2000),
    ("ppo", "exact:lines=38", 5, 2, 1000),
    *[("ppo-only", against, 5, 2, 2000) for against in ("medium", "hard", "exact:lines=32")],
    *[("ppo", against, 7, 2, 1000) for against in ("medium", "hard", "exact:lines=0")],
    *[
        ("ppo", against, size, players, 2400)
        for players in (3, 4)
        for size in (3, 5, 7)
        for against in ("medium", "hard")
    ],
]
RETRAINED = [(3, 2), (5, 2), (7, 2), (5, 3), (7, 3), (5, 4), (7, 4)]


def row(agent, against, size, players, games):
    standing = evaluate(
        agent, against, size=size, players=players, games=games, seed=SEED, opening=0
    )
    return f"`{agent}`", f"{size}×{size}, {players}", f"`{against}`", games, *describe(standing)


def release_row(folder, size, players, games=2400):
    """With the tournament's openings, since two networks would repeat one game without."""
    against = f"ppo:{released_network(folder, size, players)}"
    standing = evaluate("ppo", against, size=size, players=players, games=games, seed=SEED)
    return f"{size}×{size}, {players}", games, *describe(standing)


if __name__ == "__main__":
    header = ["Agent", "Board, players", "Every other seat", "Games", "Wins (95%)", "By seat"]
    print_table(header, (row(*match) for match in MATCHES))
    with tempfile.TemporaryDirectory() as folder:
        if unpack_release(Path(folder)):
            rows = (release_row(folder, *game) for game in RETRAINED)
            print_table(["Board, players", "Games", "Wins (95%)", "By seat"], rows)
