"""Win rates of the levels and the shipped agents, from the empty board with seats rotated."""

from measure import describe, print_table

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
]


def row(agent, against, size, players, games):
    standing = evaluate(
        agent, against, size=size, players=players, games=games, seed=SEED, opening=0
    )
    return f"`{agent}`", f"{size}×{size}, {players}", f"`{against}`", games, *describe(standing)


if __name__ == "__main__":
    header = ["Agent", "Board, players", "Every other seat", "Games", "Wins (95%)", "By seat"]
    print_table(header, (row(*match) for match in MATCHES))
