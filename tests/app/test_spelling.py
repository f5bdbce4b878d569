import os

import pytest

from dab_app.cli import main
from dab_arena import run_tournament
from dab_env import SettingError
from dab_env._internal.spelling import setting, spelling_flags


@pytest.mark.parametrize(
    ("arguments", "keyword", "flag"),
    [
        (["to_move"], "to_move=", "--to-move"),
        (["self_play", 0], "self_play=0", "--self-play 0"),
        (["guidance", False], "guidance=False", "--no-guidance"),
        (["number", 2, "game"], "number=2", "--game 2"),
        (
            ["panel", ["easy", "engine:a b"]],
            "panel=['easy', 'engine:a b']",
            "--panel easy 'engine:a b'",
        ),
    ],
)
def test_a_setting_is_spelt_for_its_reader(arguments, keyword, flag):
    with spelling_flags():
        assert setting(*arguments) == (flag.replace("'", '"') if os.name == "nt" else flag)
    assert setting(*arguments) == keyword


def test_one_mistake_cites_a_flag_in_a_command_and_a_keyword_in_python(capsys):
    assert main(["tournament", "--panel", "easy"]) == 2
    assert "--panel easy hard" in capsys.readouterr().err
    with pytest.raises(SettingError, match=r"panel=\['easy', 'hard'\]"):
        run_tournament([], panel=["easy"])
