"""Solves the empty boards, and compares the first player's margins with the published ones."""

import argparse
import time

from measure import print_table

from dab_agents.solver import Solver
from dab_env import Game

PUBLISHED = {"2x2": 2, "3x3": -3, "3x4": 0, "3x5": -1, "4x4": 0}


def rows(boards, threads, table_mb):
    Solver(1).solve(Game(2))
    for board in boards:
        for count in threads:
            solver, wall, cpu = Solver(table_mb, count), time.perf_counter(), time.process_time()
            solution = solver.solve(Game(board), moves=False)
            times = f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}"
            yield board, PUBLISHED[board], solution.value, count, f"{solution.nodes:,}", *times
            assert solution.value == PUBLISHED[board]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--table-mb", type=int, default=1024)
    flags = parser.parse_args()
    header = ["Board", "Published", "Solved", "Threads", "Nodes", "Seconds", "CPU seconds"]
    print_table(header, rows(flags.boards, flags.threads, flags.table_mb))


if __name__ == "__main__":
    main()
