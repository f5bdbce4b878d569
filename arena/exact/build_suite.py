"""Rebuilds the exam's suites, byte for byte: `python -m dab_arena.exact.build_suite FOLDER`.

Nothing here has a budget of nodes or time, so a quicker solver builds the same files.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dab_agents.solver import Solver
from dab_arena.exact.positions import CAPTURES, GIVES, SAFE, depths, line_effects, phases
from dab_arena.exact.sampling import MATCHES, Sampler, weighted_order
from dab_arena.exact.suite import FORMAT, SIZES, VERSION, file_name
from dab_arena.tournaments.mistakes import PHASES
from dab_env._internal.files import write_atomically
from dab_env.game import Game
from dab_env.geometry import line_count, symmetries


class Recipe(NamedTuple):
    """What one board's suite holds."""

    positions: dict[str, int]
    """By phase."""
    deepest: int
    """The greatest depth. The last RARE_DEPTHS depths are each half as likely as the one before."""


RECIPES = {
    (3, 3): Recipe({"opening": 400, "middle": 400, "ending": 400}, deepest=18),
    (4, 4): Recipe({"opening": 500, "middle": 500, "ending": 500}, deepest=17),
    (5, 5): Recipe({"opening": 600, "middle": 700, "ending": 700}, deepest=15),
    (7, 7): Recipe({"middle": 400, "ending": 600}, deepest=15),
}
RARE_DEPTHS = 3
PERCENT_BY_OFFER = {
    "opening": {"nothing": 90, "boxes": 10},
    "middle": {"nothing": 80, "double-cross": 10, "boxes": 10},
    "ending": {"nothing": 55, "double-cross": 35, "boxes": 10},
}
"""Quotas by what the mover can take. Without them most endings would be in mid-capture."""
PERFECT_FROM_DEPTH = 9

_GAMES_AT_ONCE = 256

Row = dict[str, Any]


def build_suite(size: tuple[int, int]) -> str:
    """The text of one board's suite."""
    rng = np.random.Generator(np.random.PCG64([VERSION, *size]))
    rows = list(_rows(size, rng))
    shuffled = [rows[place] for place in weighted_order(np.ones(len(rows)), rng)]
    header = {"format": FORMAT, "version": VERSION, "size": size, "positions": len(rows)}
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in (header, *shuffled))


def _rows(size: tuple[int, int], rng: np.random.Generator) -> Iterator[Row]:
    """No game gives more than one position, so that the exam's questions are independent."""
    wanted = {
        (phase, offer): count * percent // 100
        for phase, count in RECIPES[size].positions.items()
        for offer, percent in PERCENT_BY_OFFER[phase].items()
    }
    solver, seen, mirrors = Solver(), set(), symmetries(size)
    for match, candidates in _games(size, rng):
        for game, phase in candidates:
            offer = _offer(game)
            image = min(mask.tobytes() for mask in game.mask()[mirrors])
            if not wanted.get((phase, offer)) or image in seen:
                continue
            seen.add(image)
            values = solver.line_values(game)
            if len(set(values.values())) > 1:
                wanted[phase, offer] -= 1
                yield {
                    "moves": game.moves,
                    "values": list(values.values()),
                    "phase": phase,
                    "skill": skill_of(game, values),
                    "play": match,
                }
                break
        if not any(wanted.values()):
            return


def _games(
    size: tuple[int, int], rng: np.random.Generator
) -> Iterator[tuple[str, Iterator[tuple[Game, str]]]]:
    """Endless games: who played, and the positions within reach, in a random order."""
    sampler = Sampler(size, size[0] * size[1] + PERFECT_FROM_DEPTH)
    while True:
        games = sampler.play(_GAMES_AT_ONCE, rng)
        masks = games.masks(line_count(*size))
        spare = RECIPES[size].deepest - depths(size, masks)
        weights = (spare >= 0) * 0.5 ** np.maximum(RARE_DEPTHS - spare, 0)
        orders, stages = weighted_order(weights, rng), phases(size, masks)
        for game, moves in enumerate(games.moves):
            plies = orders[game, : np.count_nonzero(weights[game])]
            positions = ((Game(size, 2, moves[:ply]), PHASES[stages[game, ply]]) for ply in plies)
            yield " v ".join(MATCHES[games.matches[game]]), positions


def _offer(game: Game) -> str:
    opened = [(len(chain.boxes), len(chain.lines)) for chain in game.chains() if chain.is_open]
    last_of_chain, last_of_loop = (2, 2), (4, 3)
    if opened in ([last_of_chain], [last_of_loop]):
        return "double-cross"
    return "boxes" if opened else "nothing"


def skill_of(game: Game, values: dict[int, int]) -> str | None:
    """The classic skill without which no line is optimal here, if there is one."""
    best = {line for line, value in values.items() if value == max(values.values())}
    effects, offer = line_effects(game.size, game.mask()), _offer(game)
    needed = {effects[line] for line in best}
    if offer == "double-cross":
        if CAPTURES not in needed:
            return "double_cross"
        return "take_all" if needed == {CAPTURES} else None
    if offer == "boxes":
        return None
    if SAFE in effects:
        return "sacrifice" if needed == {GIVES} else None
    return "which_piece" if any(best.isdisjoint(chain.lines) for chain in game.chains()) else None


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuilds the exam's suites.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for size in SIZES:
        write_atomically(folder / file_name(size), build_suite(size))
        print("Wrote", folder / file_name(size), flush=True)


if __name__ == "__main__":
    main()
