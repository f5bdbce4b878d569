"""Every sentence about a line, checked over seeded games against the solver and plain counting."""

import functools
import random
import re
from collections import Counter

import pytest

from dab_agents import make_agent
from dab_agents.solver import Solver
from dab_app.explanations import reason
from dab_app.hint import hint
from dab_app.match import Match, Player
from dab_env import Game

WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SOLVER = Solver(8)


def after(game, line):
    later = game.copy()
    later.play(line)
    return later


def captures(game):
    return [line for line in game.legal_moves() if sum(after(game, line).scores) > sum(game.scores)]


def after_captures(game):
    while lines := captures(game):
        game = after(game, lines[0])
    return game


def gift(game, line):
    later = after(game, line)
    return sum(after_captures(later).scores) - sum(later.scores)


def safe_lines(game):
    return [line for line in game.legal_moves() if not captures(after(game, line))]


def count_in(sentence):
    word = re.search(r"(\w+) box", sentence)[1]
    return int(word) if word.isdigit() else WORDS.index(word) + 1


def check_double_cross(game, line, sentence):
    assert captures(game) and line not in captures(game)
    assert gift(game, line) == count_in(sentence) in (2, 4)
    later = after_captures(after(game, line))
    assert not later.over
    assert later.to_move == (game.to_move + 1) % game.players
    assert ("must open the next chain" in sentence) == (not safe_lines(later))
    if not safe_lines(later):
        assert ("or loop" in sentence) == any(chain.is_loop for chain in later.chains())


def is_made_to_open(seat, game, first_line):
    """Whether `seat` opens a long chain before the other does, who tries to make it so."""
    known = {}

    def forced(game, line):
        chain = next((chain for chain in game.chains() if line in chain.lines), None)
        if chain and len(chain.boxes) >= 3 and not any(each.is_open for each in game.chains()):
            return game.to_move == seat
        later = after(game, line)
        if later.key() not in known:
            results = [forced(later, reply) for reply in SOLVER.solve(later).best_moves]
            known[later.key()] = not later.over and (all if later.to_move == seat else any)(results)
        return known[later.key()]

    return forced(game, first_line)


def check_reason(game, line, sentence):
    """Returns the kind of claim. A sentence that is not known here fails."""
    values = functools.cache(lambda: SOLVER.line_values(game))
    worse = lambda lines: lines and all(values()[other] < values()[line] for other in lines)  # noqa: E731
    later = after(game, line)
    kind = re.sub(rf"\b(\d+|{'|'.join(WORDS)})\b( box(es)?)?", "N", sentence)
    if kind in ("It takes N, and keeps the turn", "It takes N, and ends the game"):
        assert sum(later.scores) - sum(game.scores) == count_in(sentence)
        assert later.over == ("ends" in kind)
    elif kind == "It takes the boxes, as a double-cross here would cost more than it gains":
        assert line in captures(game)
        declining = set(game.legal_moves()) - set(captures(game))
        opened = {each for chain in game.chains() if chain.is_open for each in chain.lines}
        assert worse(declining & opened)
    elif kind.startswith(("It keeps control: ", "It double-crosses: ")):
        check_double_cross(game, line, sentence)
        assert ("keeps control" in kind) == (game.players == 2 and "must open" in kind)
        return kind.partition(":")[0]
    elif kind == "It gives nothing away":
        assert gift(game, line) == 0
    elif kind == "It gives nothing away, and beats N of the N safe lines":
        beaten = [other for other in safe_lines(game) if worse([other])]
        assert gift(game, line) == 0
        assert f"beats {len(beaten)} of the {len(safe_lines(game))} " in sentence
    else:
        assert gift(game, line) == count_in(sentence)
        assert bool(captures(game)) == (kind == "It leaves N for the next player to take")
        smaller = [other for other in game.legal_moves() if gift(game, other) < gift(game, line)]
        if kind.startswith("It sacrifices N to change who opens the "):
            safe = safe_lines(game)
            assert worse(safe)
            assert is_made_to_open(1 - game.to_move, game, line)
            best = [other for other in safe if values()[other] == max(map(values().get, safe))]
            assert all(is_made_to_open(game.to_move, game, other) for other in best)
            return "It sacrifices N to change who opens"
        checks = {
            "It leaves N for the next player to take": lambda: line not in captures(game),
            "It sacrifices N": lambda: safe_lines(game),
            "It sacrifices N, as every safe line ends worse": lambda: worse(safe_lines(game)),
            "No safe line is left, and it gives away the least: N": lambda: not smaller,
            "No safe line is left, and it gives away N": lambda: not safe_lines(game),
            "It gives away N, as every smaller gift ends worse": lambda: worse(smaller),
        }
        assert checks[kind]()
    return kind


def wandering_moves(rng, size, players):
    """Mostly sensible lines, so that chains form, with slips and needless double-crosses."""
    game, medium = Game(size, players), make_agent("medium", rng.randrange(2**32))
    while not game.over:
        opened = [line for chain in game.chains() if chain.is_open for line in chain.lines]
        choices = [[medium.choose(game)], game.legal_moves(), opened or [medium.choose(game)]]
        line = rng.choice(rng.choices(choices, [5, 1, 4])[0])
        yield game.copy(), line
        game.play(line)


@pytest.mark.parametrize("games", [8, pytest.param(150, marks=pytest.mark.slow)])
def test_every_hint_is_a_best_line_for_the_reason_that_it_gives(games):
    rng, kinds = random.Random(games), Counter()
    for _ in range(games):
        for game, _ in wandering_moves(rng, rng.choice([3, 3, (2, 4), (3, 4)]), 2):
            if game.lines_left <= 15:
                suggestion, solution = hint(game, seconds=120), SOLVER.solve(game)
                _, why, outcome = suggestion.text.split(". ")
                kinds[check_reason(game, suggestion.line, why)] += 1
                assert suggestion.line in solution.best_moves
                lead = 2 * game.scores[game.to_move] - sum(game.scores) + solution.value
                assert ("win" in outcome, "lose" in outcome) == (lead > 0, lead < 0)
                assert lead == 0 or outcome.endswith(f" by {abs(lead)}.")
    assert len(kinds) >= (5 if games < 100 else 10), kinds


@pytest.mark.parametrize("games", [12, pytest.param(100, marks=pytest.mark.slow)])
def test_what_is_said_of_any_line_is_true(games):
    rng, crosses = random.Random(games), 0
    for _ in range(games):
        size, players = rng.choice([3, (2, 5), 4]), rng.choice([2, 2, 3, 4])
        match = Match(size, [Player()] * players)
        for game, line in wandering_moves(rng, size, players):
            check_reason(game, line, reason(game, line).removesuffix("."))
            if sentence := match.submit(game.to_move, line).double_cross:
                check_double_cross(game, line, sentence)
                crosses += 1
    assert crosses >= games // 6


def test_leaving_two_boxes_beside_another_opened_chain_is_no_double_cross():
    moves = (
        "A1-B1 C2-C3 B2-C2 C3-D3 D3-D4 D1-D2 C3-C4 C4-D4 B4-C4 B1-B2 A3-A4 A3-B3 A1-A2 A2-B2 "
        "C1-D1 C2-D2 B2-B3 B3-B4 B1-C1"
    )
    assert Match(3, [Player()] * 2, moves.split()).history[-1].double_cross is None
