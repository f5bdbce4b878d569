import numpy as np
import pytest

from dab_env import SettingError
from dab_env.rewards import BUILT_IN, Reward


@pytest.mark.parametrize(
    ("name", "scores", "shares"),
    [
        ("win", [4, 4, 1], [1 / 2, 1 / 2, 0]),
        ("boxes", [6, 3, 0], [2 / 3, 1 / 3, 0]),
        ("rank", [2, 6, 1], [1 / 3, 2 / 3, 0]),
        ("rank", [4, 4, 1], [1 / 2, 1 / 2, 0]),
        ("teams", [4, 3, 0, 2], [0, 1 / 2, 0, 1 / 2]),
        ("teams", [4, 2, 0, 2], [1 / 4] * 4),
        ("misere", [5, 2, 2], [0, 1 / 2, 1 / 2]),
    ],
)
def test_each_built_in_reward_divides_the_point_as_its_name_says(name, scores, shares):
    np.testing.assert_allclose(Reward(name)([scores]), [shares])


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_reward_passes_its_own_check(name):
    for size in [(1, 1), (2, 2), (5, 5)]:
        Reward(name).check(size, 4)
    assert Reward(Reward(name)).name == name
    assert Reward(name).is_win == (name == "win")


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda scores: scores, r"for the scores \[\d, \d, \d\]: .* sum to 1"),
        (lambda scores: scores * 0 + [2, -1, 0], r"gives \[2.0, -1.0, 0.0\] for the scores"),
        (lambda scores: scores * np.nan, r"gives \[nan, nan, nan\]"),
        (lambda scores: scores[:, 0], "a share for each game and seat"),
        (lambda scores: scores.nothing, "fails: AttributeError"),
        ("teams", "needs four players"),
        ("misère", "did you mean misere"),
    ],
)
def test_a_reward_that_is_no_division_of_a_point_is_refused(reward, message):
    with pytest.raises(SettingError, match=message):
        Reward(reward).check((3, 3), 3)
