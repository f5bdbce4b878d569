import functools
import itertools
import json
import random
from xml.etree import ElementTree

import pytest
from brute_force import line_shares
from known_games import KINGMAKER_GAME

from dab_agents.solver import OutOfBudget
from dab_arena.analysis import Analysis, Estimated, MoveReview, PlayOuts, analyze
from dab_arena.analysis.play_outs import Trials
from dab_env import Game, SettingError

AMPLE = 600


def exactly(game):
    return analyze(game, seconds=AMPLE, estimate_seconds=0, table_mb=1)


def random_game(size, seed, length=None, players=2):
    lines = Game(size).legal_moves()
    random.Random(seed).shuffle(lines)
    return Game(size, players, lines[:length])


@functools.cache
def line_values(size, drawn):
    """By brute force: the mover's net remaining boxes after each line."""
    game, values = Game(size, moves=drawn), {}
    for line in game.legal_moves():
        closed = game.play(line)
        game.undo()
        rest = max(line_values(size, drawn | {line}).values(), default=0)
        values[line] = closed + rest if closed else -rest
    return values


def line_margins(game):
    lead = game.scores[game.to_move] - game.scores[1 - game.to_move]
    values = line_values(game.size, frozenset(game.moves))
    return {line: lead + value for line, value in values.items()}


@pytest.mark.parametrize("seed", range(20))
def test_every_figure_agrees_with_brute_force(seed):
    size = [2, (1, 3)][seed % 2]
    game = random_game(size, seed, None if seed < 12 else seed - 12)
    analysis, replay, falls = exactly(game), Game(size), {}
    assert [review.line for review in analysis.reviews] == game.moves
    for review in analysis.reviews:
        margins = line_margins(replay)
        best = max(margins.values())
        assert (review.seat, review.exact.margin) == (replay.to_move, best)
        assert list(review.exact.best_lines) == [line for line in margins if margins[line] == best]
        assert review.margin_after == margins[review.line]
        assert 2 * review.boxes_thrown_away == best - margins[review.line]
        if best >= 0 > margins[review.line]:
            falls[review.seat] = review
        replay.play(review.line)
    if game.over:
        losers = {0, 1} - set(game.winners)
    else:
        assert analysis.position.exact.line_margins == line_margins(game)
        best = max(line_margins(game).values())
        losers = {game.to_move if best < 0 else 1 - game.to_move} if best else set()
    assert analysis.losing_move == (falls.get(*losers) if losers else None)
    assert json.loads(json.dumps(analysis.to_json()))["moves"] == game.moves


def test_a_long_game_is_solved_from_its_end_and_no_losing_move_is_made_up():
    game = random_game(12, 1)
    analysis = analyze(game, seconds=0.2, estimate_seconds=0, table_mb=1)
    solved = [review.exact is not None for review in analysis.reviews]
    assert solved == sorted(solved)
    assert (solved[0], solved[-1]) == (False, True)
    assert analyze(game, seconds=0, estimate_seconds=0).losing_move is None


@pytest.mark.parametrize("players", [2, 3, 4])
def test_what_is_not_solved_is_estimated(players):
    game = random_game(4, 1, 4, players)
    analysis = analyze(game, seconds=1e-9, estimate_seconds=0.1, table_mb=1)
    for view in (*analysis.reviews, analysis.position):
        assert view.exact is None
        assert 0 <= view.estimate.win_chance <= 1
    assert all(0 <= review.estimate.line_chances[review.line] <= 1 for review in analysis.reviews)
    assert sorted(analysis.position.estimate.line_chances) == game.legal_moves()


def test_lines_that_the_search_skips_are_estimated_too():
    can_capture = Game(2, moves=["A1-B1", "A1-A2", "A2-B2"])
    declined = analyze(Game(2, moves=[*can_capture.moves, "B3-C3"]), 0, 0.1).reviews[-1]
    estimate = analyze(can_capture, 0, 0.1).position.estimate
    assert sorted(estimate.line_chances) == can_capture.legal_moves()
    # On so small a board the expert is never wrong.
    for line, margin in line_margins(can_capture).items():
        assert estimate.line_chances[line] == (float(margin > 0) if margin else 0.5)
    assert declined.estimate.line_chances[declined.line] == estimate.line_chances[declined.line]


def test_the_suspect_move_is_the_losers_greatest_fall_that_play_outs_show():
    def move(line, before, after, is_shown=True):
        found = PlayOuts(32, [after] * 2, [before] * 2, line % 2) if is_shown else None
        estimate = Estimated(before, 3, {line: after}, found)
        return MoveReview(line % 2, estimate=estimate, number=line + 1, line=line)

    def suspects(*reviews):
        analysis = Analysis(Game(1, moves=range(4)), reviews, None)
        return [review.number for review in analysis.suspect_moves]

    assert suspects(move(0, 0.5, 0.2), move(1, 0.9, 0.1), move(2, 0.9, 0.2)) == [3]
    assert suspects(move(0, 0.5, 0.2), move(2, 0.9, 0.2, is_shown=False)) == [1]
    assert suspects(move(0, 0.9, 0.2, is_shown=False)) == []


def test_a_gift_that_decides_between_the_others_is_found_and_is_no_mistake():
    start = Game(5, 3, KINGMAKER_GAME[:43])
    analysis = analyze(Game(5, 3, KINGMAKER_GAME[43:], start), estimate_seconds=3)
    gift = analysis.deciding_move
    assert (gift.line, gift.play_outs.seat, gift.chance_thrown_away) == (KINGMAKER_GAME[45], 1, 0)
    assert (gift.play_outs.after_played, gift.play_outs.after_best) == ([0, 1, 0], [0, 0, 1])
    assert [review for review in analysis.reviews if review.play_outs] == [gift]
    assert json.loads(json.dumps(analysis.to_json()))["deciding_move"] == gift.number


@pytest.mark.parametrize("players", [2, 3, 4])
def test_luck_in_play_outs_never_tells_mirror_images_apart(players):
    game, trials = Game(2, players), Trials(players, AMPLE)
    corners = map(game.line, ["A1-B1", "B1-C1", "A3-B3", "A1-A2", "C2-C3"])
    for played, other in itertools.permutations(corners, 2):
        assert trials.compare(game, played, other) is None


def test_a_mistake_must_show_within_the_budget():
    game = Game((1, 3), moves=["A1-B1", "B1-C1", "A2-B2", "B2-C2", "C1-D1", "C2-D2", "A1-A2"])
    take, decline = game.line("B1-B2"), game.line("D1-D2")
    assert Trials(2, AMPLE).compare(game, decline, take).seat == game.to_move
    assert Trials(2, AMPLE).compare(game, take, decline) is None
    with pytest.raises(OutOfBudget):
        Trials(2, 0).compare(game, decline, take)


@pytest.mark.parametrize("players", [3, 4])
def test_the_equilibrium_of_each_position_agrees_with_brute_force(players):
    analysis = exactly(random_game((1, 3), players, 8, players))
    positions = [*map(analysis.before, analysis.reviews), analysis.game]
    for game, view in list(zip(positions, [*analysis.reviews, analysis.position], strict=True))[2:]:
        expected = {line: shares[0] for line, shares in line_shares(game).items()}
        assert view.equilibrium.line_shares == pytest.approx(expected)
        assert view.equilibrium.shares[view.seat] == pytest.approx(max(expected.values()))
    assert json.loads(json.dumps(analysis.to_json()))["position"]["equilibrium"]["best_lines"]


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf")])
def test_a_bad_budget(seconds):
    with pytest.raises(SettingError, match="0 or more seconds"):
        analyze(Game(1), estimate_seconds=seconds)


def test_jupyter_shows_the_moves_as_a_table():
    analysis = analyze(Game(2, moves=["A2-B2"], start="swedish"), seconds=600, table_mb=1)
    assert "Blue +4" in str(analysis)
    table = ElementTree.fromstring(analysis._repr_html_())
    assert [[cell.text for cell in row][:4] for row in table.iter("tr")][1:] == [
        ["1", "Coral", "A2-B2", "Blue +4"],
        ["next", "Blue", None, "Blue +4"],
    ]
