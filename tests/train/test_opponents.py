import dataclasses
import signal
import subprocess
import sys

import pytest
from outsiders import Dice, First, python_agent, wait_until
from training import TINY_GRAPH, assert_same_weights, at_iteration

from dab_agents import Agent
from dab_agents.external import Forfeit
from dab_app.cli import main
from dab_env import SettingError
from dab_train import PPO, TrainConfig, resume, train
from dab_train.runs.folder import load_run

SHORT = dataclasses.replace(TINY_GRAPH, steps=900, self_play=0)


def test_one_name_is_a_pool_of_one_and_its_share_is_stated(tmp_path, capsys):
    assert TrainConfig(opponents="hard").opponents == ("hard",)
    assert main(f"train --size 1 --steps 1 --opponents hard --out {tmp_path}".split()) == 0
    assert "25% of games are against hard" in capsys.readouterr().err


def test_weights_fix_how_often_each_is_played(tmp_path):
    pool = {"easy": 3, First(): 1, "past": 0}
    train(dataclasses.replace(SHORT, opponents=pool, games=400), tmp_path, quiet=True)
    assert load_run(tmp_path).results[:, 1] == pytest.approx([300, 100, 0], rel=0.25)


@pytest.mark.parametrize("make", [Dice, lambda: python_agent("Dice")], ids=["object", "name"])
def test_a_random_opponent_of_ones_own_is_seeded(tmp_path, make):
    def config():
        return dataclasses.replace(SHORT, opponents=["easy", make()])

    train(config(), tmp_path / "whole", quiet=True)
    train(
        config(),
        tmp_path / "broken",
        quiet=True,
        callbacks=at_iteration(1, lambda each: each.stop()),
    )
    with pytest.raises(SettingError, match=r"never imports code.* --opponents .*Dice"):
        resume(tmp_path / "broken")
    resume(tmp_path / "broken", quiet=True, opponents=[make()])
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


def test_a_league_keeps_its_ancestors_adds_a_response_each_round_and_resumes_exactly(tmp_path):
    config = dataclasses.replace(TINY_GRAPH, players=3, recipe="league", response_steps=300)
    train(config, tmp_path / "whole", quiet=True)
    first, *members = load_run(tmp_path / "whole").snapshots
    assert len(members) == 2 * 3
    assert len({each["policy"].tobytes() for each in [first, *members]}) == 7
    short = train(dataclasses.replace(config, steps=900), tmp_path / "extended", quiet=True)
    resume(short.folder, steps=config.steps, quiet=True)
    assert_same_weights(tmp_path / "whole", short.folder)
    for stop_at in (3, 4):
        stop = at_iteration(stop_at, lambda progress: progress.stop())
        broken = train(config, tmp_path / str(stop_at), quiet=True, callbacks=stop).folder
        resume(broken, quiet=True)
        assert_same_weights(tmp_path / "whole", broken)


def test_a_leagues_response_takes_one_seat_and_an_ancestor_all_the_others(tmp_path):
    seats_held = []

    class Watching(PPO):
        def targets(self, rollout, labels, rng):
            games = range(len(rollout.ends))
            seats_held.append({len({*rollout.movers[rollout.games == game]}) for game in games})
            return super().targets(rollout, labels, rng)

    league = {"recipe": "league", "response_steps": 300, "opponents": "past", "steps": 4000}
    config = dataclasses.replace(TINY_GRAPH, players=3, algorithm=Watching, **league)
    train(config, tmp_path, quiet=True)
    assert {max(each) for each in seats_held} == {1, 2}


class Batched(Agent):
    most, is_broken = 0, False

    def choose_batch(self, batch):
        assert not self.is_broken
        self.most = max(self.most, len(batch))
        return batch.masks().argmax(1)


def test_an_opponent_is_asked_in_batches_and_its_forfeit_loses_nothing(tmp_path):
    opponent = Batched()
    spoil = at_iteration(2, lambda _: setattr(opponent, "is_broken", True))
    with pytest.raises(Forfeit, match="Batched crashed"):
        train(
            dataclasses.replace(TINY_GRAPH, opponents=opponent, self_play=0),
            tmp_path,
            quiet=True,
            callbacks=spoil,
        )
    assert opponent.most > 4 and load_run(tmp_path).totals.iterations == 3


HANGING = """
import pathlib, time
class Hanging:
    moves = 0
    def choose(self, game):
        self.moves += 1
        if self.moves > 300:
            pathlib.Path("hangs").touch()
            time.sleep(3600)
        return game.legal_moves()[0]
"""


@pytest.mark.slow
def test_a_second_ctrl_c_ends_a_run_whose_opponent_hangs(tmp_path):
    (tmp_path / "hanging.py").write_text(HANGING)
    config = dataclasses.replace(
        TINY_GRAPH, steps=10**6, opponents="py:hanging:Hanging", self_play=0
    )
    command = [sys.executable, "-m", "dab_app", *config.command().split()[1:], "--out", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until((tmp_path / "hangs").exists, 600)
            process.send_signal(signal.SIGINT)
            assert any("Ctrl-C again" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert load_run(tmp_path / "run").totals.iterations > 0
