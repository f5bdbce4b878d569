import pytest

from dab_app.hint import hint
from dab_env import Game, IllegalMoveError


def test_a_small_game_gets_an_exact_hint_that_counts_the_score():
    assert hint(Game(2), seconds=30).text.endswith("you win by 2.")
    one_box_up = Game((1, 2), moves=[0, 2, 4, 5])
    suggestion = hint(one_box_up, seconds=30)
    assert suggestion.exact
    assert suggestion.text == f"Try {one_box_up.line_name(suggestion.line)}. " + (
        "It gives nothing away. With perfect play you win by 2."
    )


@pytest.mark.parametrize("game", [Game(12), Game(7), Game(3, players=3)], ids=repr)
def test_beyond_the_solver_a_hint_says_that_it_is_an_estimate(game):
    suggestion = hint(game, seconds=0.05)
    assert suggestion.line in game.legal_moves()
    assert not suggestion.exact
    assert "estimate" in suggestion.text


def test_a_finished_game_has_no_hint():
    with pytest.raises(IllegalMoveError):
        hint(Game(1, moves=range(4)))
