"""Does the analysis find planted blunders, are its findings real, and is a verdict repeatable?

Each 5×5 game is played by a random mix of agents. One player then draws a random line that costs
it half of a win or more, and the game goes on from there. New games judge each cost and finding:
`ppo` plays the mover's seat, and each judge plays the other seats in a third of them. They confirm
a change in a seat's share of the wins if it is in the same direction and beyond 1.96 standard
errors. Each game is also reviewed twice, alone and while other reviews compete for the processor.
"""

import argparse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from measure import print_table

from dab_agents import make_agent
from dab_agents.play import play_to_end
from dab_app.review import review
from dab_arena.analysis import analyze
from dab_arena.estimates import estimate_rate
from dab_env import Batch, Game

PLAYERS = ["medium", "hard", "ppo:temperature=1"]
JUDGES = ["ppo:temperature=0.7", "hard", "medium"]
MOVER, *RIVALS = (make_agent(name, seed=0) for name in ["ppo", *JUDGES])
SCREENING_GAMES, JUDGED_GAMES = 6, 50  # for each line and judge
BLUNDER = 0.5


def judge(position, lines, rng, games=JUDGED_GAMES):
    """By judge and seat, the gain in wins from the first line over the second, and its variance."""
    batch = Batch.of(position).take([0] * 2 * len(RIVALS) * games)
    batch.step(np.repeat(lines, len(RIVALS) * games))
    seating = np.repeat(np.arange(len(batch))[:, None] % len(RIVALS), batch.players, axis=1)
    seating[:, position.to_move] = len(RIVALS)
    seeds = rng.integers(2**63, size=(len(batch), batch.line_count))
    play_to_end(batch, [agent.choose_batch for agent in [*RIVALS, MOVER]], seating, seeds)
    first, second = batch.win_shares().reshape(2, games, len(RIVALS), -1)
    return first.mean(0) - second.mean(0), (first.var(0) + second.var(0)) / games


def game_with_a_blunder(players, rng):
    """A finished game, and the index of its blunder."""

    def finish(game):
        while not game.over:
            game.play(agents[game.to_move].choose(game))
        return game

    while True:
        agents = [make_agent(str(rng.choice(PLAYERS)), rng.integers(2**31)) for _ in range(players)]
        index = int(rng.integers(15, 55))
        game = Game(5, players, finish(Game(5, players)).moves[:index])
        lines = [MOVER.choose(game), int(rng.choice(game.legal_moves()))]
        costs = (judge(game, lines, rng, games)[0] for games in (SCREENING_GAMES, JUDGED_GAMES))
        if all(cost[:, game.to_move].mean() >= BLUNDER for cost in costs):
            game.play(lines[1])
            return finish(game), index


def measure(players, flags):
    rng, counts = np.random.default_rng([flags.seed, players]), Counter()
    games = [game_with_a_blunder(players, rng) for _ in range(flags.games)]
    for game, blunder in games:
        analysis = analyze(game, flags.seconds, flags.estimate_seconds, table_mb=32)
        move = analysis.reviews[blunder]
        counts["blunders"] += 1
        counts["blunders", "named"] += bool(move.chance_thrown_away or move.boxes_thrown_away)
        for move in (move for move in analysis.reviews if move.play_outs):
            seat, lines = move.play_outs.seat, [move.line, move.estimate.best_line]
            kind, sign = ("mistakes", -1) if seat == move.seat else ("favours", 1)
            gain, variance = (each[:, seat] for each in judge(analysis.before(move), lines, rng))
            counts[kind] += 1
            counts[kind, "all"] += int(sign * gain.sum() > 1.96 * variance.sum() ** 0.5)
            for name, is_confirmed in zip(JUDGES, sign * gain > 1.96 * variance**0.5, strict=True):
                counts[kind, name] += int(is_confirmed)

    def quick_review(game_and_blunder):
        return review(game_and_blunder[0], "ABCD", seconds=0.5, own_seats=[0])

    repeated = games[: flags.repeats]
    alone = list(map(quick_review, repeated))
    with ThreadPoolExecutor(8) as threads:
        busy = list(threads.map(quick_review, repeated))
    counts["reviews"] = len(repeated)
    counts["reviews", "differ"] = sum(map(lambda one, other: one != other, alone, busy))
    return counts


def share(counts, kind, part):
    if not counts[kind]:
        return ""
    rate = estimate_rate(counts[kind, part], counts[kind])
    return f"{counts[kind, part]} of {counts[kind]} ({rate.low:.0%} to {rate.high:.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=40, help="games that are reviewed twice")
    parser.add_argument("--players", type=int, nargs="+", default=[3, 4])
    parser.add_argument("--seconds", type=float, default=0.25, help="the solver's work for a game")
    parser.add_argument("--estimate-seconds", type=float, default=2)
    parser.add_argument("--seed", type=int, default=3801)
    flags = parser.parse_args()
    results = {players: measure(players, flags) for players in flags.players}
    rows = {
        "Blunders named, with a better line": ("blunders", "named"),
        "Mistakes confirmed": ("mistakes", "all"),
        **{f"... by `{name}` alone": ("mistakes", name) for name in JUDGES},
        "Favours confirmed": ("favours", "all"),
        "Reviews that differ under load": ("reviews", "differ"),
    }
    print_table(
        ["", *(f"{players} players" for players in results)],
        ([title, *(share(each, *row) for each in results.values())] for title, row in rows.items()),
    )


if __name__ == "__main__":
    main()
