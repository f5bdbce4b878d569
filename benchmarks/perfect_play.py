"""Every built-in agent's exam and exploitability. Exploiting 3×3 takes minutes for each agent."""

import argparse

from measure import print_table

from dab_arena import exam, exploitability

AGENTS = ["random", "easy", "medium", "hard", "ppo", "exact:lines=24", "expert:nodes=20000"]


def optimal(agent, size):
    rate = exam(agent, size).optimal_rate
    return f"{rate.value:.1%} ({100 * rate.low:.1f} to {100 * rate.high:.1f})"


def margins(agent, size):
    seats = exploitability(agent, size)
    return ", ".join(f"{seat.guaranteed_margin:+}" for seat in seats).replace("+0", "0")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--exam", nargs="*", default=["3x3", "4x4", "5x5", "7x7"], metavar="SIZE")
    parser.add_argument("--exploit", nargs="*", default=["2x3", "3x3"], metavar="SIZE")
    flags = parser.parse_args()
    header = ["Agent", *(f"Exam {size}" for size in flags.exam)]
    header += (f"Guaranteed on {size}" for size in flags.exploit)
    rows = (
        [
            f"`{agent}`",
            *(optimal(agent, size) for size in flags.exam),
            *(margins(agent, size) for size in flags.exploit),
        ]
        for agent in flags.agents
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
