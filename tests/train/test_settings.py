"""A setting is obeyed or refused, and one that is not given is chosen and shown."""

import dataclasses
import json
import statistics
import tomllib
from pathlib import Path

import numpy as np
import pytest
from training import TINY, TINY_GRAPH, assert_same_weights, at_iteration

from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.spec import find_code
from dab_app.cli import main
from dab_env import SettingError
from dab_train import PPO, AlphaZero, TrainConfig, distributed, recipes, resume, train
from dab_train.curriculum import plan_rollout
from dab_train.runs.folder import load_run
from dab_train.trainer import first_state

POOL = ("easy", "medium", "hard", "past")


def resolved(**settings):
    return first_state(TrainConfig(**settings))[0].config


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"network": "resnet", "players": 3},
        {"network": "mlp", "guidance": False, "steps": 5},
        {"init": "ppo", "players": 4},
        {"algorithm": "alphazero", "schedule": "linear"},
    ],
)
@pytest.mark.slow
def test_what_was_chosen_can_be_given_and_then_nothing_is_left_to_choose(settings):
    config = resolved(**settings)
    state = first_state(TrainConfig(**config.to_dict()))[0]
    assert state.config == config and state.chosen == []


@pytest.mark.slow
def test_a_value_that_is_given_is_kept_even_if_it_is_the_usual_one():
    usual = resolved(cores=1).to_dict()
    for name in ("actors", "learner_threads", "learning_rate", "entropy", "self_play", "games"):
        given = {name: usual[name]}
        assert getattr(resolved(cores=8, init="ppo", players=3, **given), name) == usual[name]
    for pool in (POOL, POOL[::-1]):
        assert resolved(guidance=False, opponents=pool).self_play == 0.75
    assert resolved(guidance=False).self_play == 1
    assert resolved(guidance=False, self_play=0.5).opponents


def test_fine_tuning_and_more_players_get_gentler_settings():
    new, tuning, three = resolved(), resolved(init="ppo"), resolved(players=3)
    assert tuning.learning_rate < new.learning_rate / 4 and tuning.earliest_start < 0.1
    assert max(tuning.entropy, three.entropy) <= 0.01 < new.entropy


TOWER = f"py:{Path(__file__).parents[2] / 'examples/tower.py'}:Tower"


@pytest.mark.parametrize(
    ("settings", "recipe"),
    [
        ({}, "guided"),
        ({"network": TOWER}, "tower"),
        ({"guidance": False}, "plain-timed"),
        ({"guidance": False, "steps": 1}, "plain"),
        ({"guidance": False, "algorithm": "alphazero"}, "alphazero"),
        ({"guidance": False, "algorithm": AlphaZero}, "alphazero"),
        ({"players": 4}, "multiplayer"),
        ({"init": "ppo"}, "fine-tune"),
        ({"init": "ppo", "players": 3}, "league"),
    ],
)
def test_a_run_picks_one_recipe_and_takes_its_settings_from_that_file_alone(settings, recipe):
    config = resolved(**settings)
    assert config.recipe == recipe and config == resolved(**settings, recipe=recipe)
    in_file = tomllib.loads((recipes.FOLDER / f"{recipe}.toml").read_text())
    found = {name: value for name, value in config.to_dict().items() if value is not None}
    assert all(found[name] == in_file[name] for name in in_file.keys() & found.keys() - {*settings})


def test_convolutions_are_shown_the_planes_that_count_unless_they_cannot_take_them():
    def tied(shape, lines, players):
        return find_code(TOWER)((7, *shape[1:]), lines, players)

    assert resolved(network=TOWER).observation == "planes-v2"
    assert resolved(network=tied).observation == "planes"
    assert resolved(network=TOWER, chain_features=False).observation == "planes"


def test_a_copy_of_a_recipe_can_be_edited_and_is_not_needed_to_resume_or_repeat(tmp_path):
    text, mine = (recipes.FOLDER / "plain.toml").read_text(), tmp_path / "mine.toml"
    mine.write_text(text.replace("clip = 0.2", "clip = 0.1"), "utf-8-sig", newline="\r\n")
    run = train(dataclasses.replace(TINY_GRAPH, recipe=mine, steps=1), tmp_path / "a", quiet=True)
    assert load_run(run.folder).config.clip == 0.1 and not load_run(run.folder).config.guidance
    for spoilt, cause in {
        text.replace("clip = 0.2", ""): "no clip",
        text + "size = 3": "size",
    }.items():
        mine.write_text(spoilt)
        with pytest.raises(SettingError, match=cause):
            resolved(recipe=mine)
    mine.unlink()
    assert main(f"train --config {run.folder} --out {tmp_path}/b".split()) == 0
    assert_same_weights(run.folder, tmp_path / "b")
    assert resume(run.folder, steps=600, quiet=True).finished


@pytest.mark.parametrize(
    ("change", "follows"),
    [
        ({"guidance": False}, {"label_nodes", "search_nodes", "replay"}),
        ({"init": "ppo"}, {"network_options"}),
        ({"self_play": 1}, {"opponents", "response_steps"}),
        ({"algorithm": "alphazero"}, {"sims", *PPO.settings} - {*AlphaZero.settings} | {"sims"}),
    ],
)
def test_beside_a_baseline_a_run_differs_only_in_what_it_names_and_what_must_follow(
    change, follows
):
    baseline = resolved(clip=0.3)
    variant = first_state(TrainConfig(clip=0.3, **change), baseline)[0].config
    assert variant.differences(baseline).keys() == change.keys() | follows


def test_a_run_prints_what_it_chose_and_not_what_it_was_given(tmp_path, capsys):
    words = f"train --size 4 --steps 1 --games 4 --no-guidance --eval-games 2 --out {tmp_path}"
    assert main(words.split()) == 0
    (chosen,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Chosen")]
    assert (
        "Chosen: --recipe plain " in chosen
        and "--self-play 1 " in chosen
        and "--decay-power 0.75" in chosen
        and "--games" not in chosen
    )


def test_weights_belong_to_their_opponents():
    config = TrainConfig(opponents=["easy", "hard"], opponent_weights=[1, 3])
    assert config == TrainConfig(opponents={"easy": 1, "hard": 3})
    assert dataclasses.replace(config, opponents=["past", "medium"]).pool.weights is None
    assert (
        dataclasses.replace(
            TrainConfig(opponent_weights=[1, 2, 3, 4]), opponents="easy"
        ).pool.weights
        is None
    )
    assert dataclasses.replace(config, opponent_weights=[5, 1]).pool.weights == (5, 1)


@pytest.mark.parametrize(
    ("settings", "boards"),
    [
        ({"size": 7}, [(3, 3), (4, 4)]),
        ({"size": "2x5", "guidance": False}, [(2, 3), (2, 4)]),
        ({"size": 4, "network": "resnet"}, [(3, 3)]),
        ({"size": 4, "init": "ppo", "curriculum": True}, [(3, 3)]),
        ({"size": 3}, []),
        ({"curriculum": False}, []),
        ({"init": "ppo"}, []),
        ({"self_play": 0}, []),
        ({"network": "mlp"}, []),
    ],
)
def test_the_curriculum_grows_the_board_to_the_runs_own(settings, boards):
    config = resolved(**settings)
    by_stage = [
        [plan(config, iteration, steps).size for iteration in range(20)]
        for steps in range(0, 2_000_000, 50_000)
    ]
    assert list(dict.fromkeys(map(statistics.mode, by_stage))) == [*boards, config.board]
    assert all(sizes.count(config.board) in (2, 20) for sizes in by_stage)


def plan(config, iteration=0, steps=0, win_rates=()):
    return plan_rollout(config, iteration, steps, np.array(win_rates), np.random.default_rng(1))


def test_games_start_where_the_settings_say():
    config = resolved(earliest_start=0.1, empty_starts=0, late_start_steps=1000, games=5000)
    spans = [plan(config, steps=steps).starts for steps in (1, 1000, 10**9)]
    assert [(each.min(), each.max()) for each in spans] == [(26, 26), (16, 26), (6, 26)]
    assert not plan(resolved(empty_starts=1)).starts.any()


def test_other_sizes_take_turns_with_the_runs_own():
    config = resolved(other_sizes=[2, 6], curriculum=False)
    assert [plan(config, iteration).size[0] for iteration in range(6)] == [5, 2, 6] * 2


def test_the_pool_favours_whoever_still_wins():
    beaten, even, strong = plan(resolved(), win_rates=[1, 0.6, 0.1]).priorities
    assert 0 < beaten < even < strong


@pytest.mark.parametrize("recipe", [{}, {"guidance": False}, {"init": "ppo", "players": 3}])
def test_more_cores_enlarge_the_batches_only_of_a_run_that_is_timed_by_the_wall_clock(recipe):
    def work(**settings):
        config = resolved(**recipe, **settings)
        return np.array([config.games, config.minibatch, *(config.stage_steps or ())])

    assert (work(cores=8) == 4 * work(cores=2)).all()
    for budget in ({"steps": 1000}, {"clock": "cpu"}):
        assert (work(cores=8, **budget) == work(cores=1)).all()


@pytest.mark.parametrize("budget", [{}, {"steps": 1000}, {"algorithm": "alphazero"}])
def test_no_thread_gets_a_smaller_share_on_a_larger_machine_than_is_worth_a_thread(budget):
    for cores in (1, 3, 8, 64):
        config = resolved(cores=cores, **budget)
        assert (
            config.games / config.actors >= 64 and config.minibatch / config.learner_threads >= 96
        )
        assert config.actors + config.learner_threads > min(cores, 5)


def test_a_run_takes_the_machines_cores_and_keeps_them_on_another(tmp_path, monkeypatch):
    config = dataclasses.replace(
        TINY_GRAPH, cores=None, actors=None, size=4, minibatch=400, steps=12_000, games=192
    )
    monkeypatch.setattr(distributed, "usable_cores", lambda: 12)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")  # ranks on one machine share its cores
    whole = train(config, tmp_path / "whole", quiet=True)
    stop = at_iteration(2, lambda progress: progress.stop())
    moved = train(config, tmp_path / "moved", quiet=True, callbacks=stop)
    monkeypatch.setattr(distributed, "usable_cores", lambda: 1)
    assert not moved.finished and resume(moved.folder, quiet=True).finished
    saved = load_run(moved.folder).config
    assert (saved.cores, saved.actors, saved.learner_threads) == (6, 3, 4)
    assert_same_weights(whole.folder, moved.folder)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 13", "size"),
        ("--network=", "must be a name"),
        ("--eval-against=", "must be a name"),
        ("--players 5", "players"),
        ("--minutes -1", "minutes"),
        ("--minutes nan", "minutes"),
        ("--minutes 1 --steps 5", "not both"),
        ("--seed -1", "seed"),
        ("--width 20", "multiple of 16"),
        ("--network mlp --rounds 2", "rounds"),
        ("--network-options widht=32", "widht"),
        ("--network-options width", "NAME=VALUE"),
        ("--device tpu", "device"),
        ("--device cuda:99", "CUDA"),
        ("--opponents hrad", "unknown agent"),
        ("--players 3 --opponents exact:lines=40", "lines"),
        ("--recipe plane", "did you mean plain"),
        ("--optimizer sgd", "unknown optimizer"),
        ("--schedule cosin", "did you mean cosine"),
        ("--algorithm py:torch.nn:ReLU", "subclass of dab_train.Algorithm"),
        ("--reward misere", "guidance knows only the ordinary game"),
        ("--reward teams --no-guidance", "four players"),
        ("--reward boxes --no-guidance --exam", "exam knows only"),
        ("--width 16 --network-options width=32", "disagree"),
        ("--device meta", "device"),
        ("--cores 0", "cores"),
        ("--other-sizes 3 13", "size"),
        ("--other-sizes 3 --network mlp", "leave out --other-sizes"),
        ("--size 3x5 --other-sizes 5x3 --network mlp", "leave out --other-sizes"),
        ("--curriculum --network mlp", "leave out --curriculum"),
        ("--trace-power -1", "trace_power"),
        ("--init nowhere", "no file"),
        ("--resume nowhere", "no run"),
        ("--learning-rate inf", "finite"),
        ("--network cnn", "unknown network"),
        ("--network py:nowhere.py:Net", "no module"),
        ("--network resnet --observation flat", "needs planes"),
        ("--network resnet --no-chain-features", "--observation planes"),
        ("--network mlp --init ppo", "graph"),
        ("--eval-against hrad", "unknown agent"),
        ("--size 6 --exam", "no exam"),
        ("--opponent-weights 1 2", "each of the"),
        ("--loss-weights polcy=2", "did you mean policy"),
        ("--no-guidance --loss-weights guidance=2", "no loss called"),
        ("--losses extra=nonsense", "unknown network or loss"),
        ("--config nowhere.toml", "nowhere.toml"),
        ("--minuets 3", "--minutes"),
        ("--algorithm alphazero --sims 0", "sims"),
        ("--observation planes", "fails on planes"),
        # These would have no effect.
        ("--chain-features", "--chain-features has no effect"),
        ("--no-augment", "--augment has no effect"),
        ("--network mlp --win-weight 2", "--win-weight has no effect"),
        ("--no-guidance --search-nodes 9", "--search-nodes has no effect"),
        ("--no-guidance --label-nodes 9", "--label-nodes has no effect"),
        ("--players 3 --replay 0.5", "--replay has no effect"),
        ("--self-play 1 --opponents hard", "--opponents has no effect"),
        ("--empty-starts 1 --earliest-start 0.1", "--earliest-start has no effect"),
        ("--gae-lambda 0 --trace-power 1", "--trace-power has no effect"),
        ("--size 3 --curriculum", "--curriculum has no effect"),
        ("--steps 9 --clock cpu", "--clock has no effect"),
        ("--eval-against none --eval-games 9", "--eval-games has no effect"),
        ("--players 3 --no-hold-out-exam", "--hold-out-exam has no effect"),
        ("--optimizer py:torch.optim:SGD --weight-decay 1", "--weight-decay has no effect"),
        ("--schedule cosine --decay-power 1", "--decay-power has no effect"),
        ("--reward rank --no-guidance --win-weight 2", "--win-weight has no effect"),
        ("--sims 8", "--sims has no effect"),
        ("--algorithm alphazero --clip 0.1", "--clip has no effect"),
        ("--entropy 0.1 --loss-weights entropy=0.2", "--entropy has no effect"),
    ],
)
def test_mistakes_get_a_short_message_and_leave_no_folder(
    tmp_path, monkeypatch, capsys, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *arguments.split()]) == 2
    (line,) = (each for each in capsys.readouterr().err.splitlines() if "compiling" not in each)
    assert cause in line
    assert list(tmp_path.iterdir()) == []


def test_errors_name_keywords_to_a_python_caller():
    with pytest.raises(SettingError, match=r"^win_weight= has no effect"):
        train(dataclasses.replace(TINY, network="mlp", win_weight=2))


def test_flags_override_a_file_of_settings_and_a_run_repeats_from_its_own(tmp_path):
    toml = f"""size = 3
        steps = 1e6
        learning-rate = 0.1
        guidance = false
        eval_against = false
        out = '{tmp_path}/a'
        opponents = {{easy = 3, past = 1}}
        network_options = {{width = 32, rounds = 1}}"""
    (tmp_path / "a.toml").write_text(toml, "utf-8-sig", newline="\r\n")
    words = "--steps 1 --games 8 --guidance --width 16 --opponent-weights 1 5"
    words += f" --config {tmp_path}/a.toml"
    assert main(["train", *words.split()]) == 0
    expected = {
        "size": "3",
        "steps": 1,
        "guidance": True,
        "learning_rate": 0.1,
        "eval_against": None,
    }
    expected |= {"opponent_weights": [1, 5], "network_options": {"width": 16, "rounds": 1}}
    assert expected.items() <= json.loads((tmp_path / "a/config.json").read_text()).items()
    assert main(["train", "--config", f"{tmp_path}/a/config.json", "--out", f"{tmp_path}/b"]) == 0
    assert_same_weights(tmp_path / "a", tmp_path / "b")
    command = load_checkpoint(tmp_path / "b").history[-1]["command"].split()[1:]
    assert main([*command, "--out", f"{tmp_path}/c"]) == 0
    assert_same_weights(tmp_path / "a", tmp_path / "c")
    changes = ["--no-guidance", "--players 3", "--algorithm alphazero --sims 2", "--network mlp"]
    for number, change in enumerate(changes):
        assert main(f"train --config {tmp_path}/a {change} --out {tmp_path}/{number}".split()) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sise = 3", "did you mean size"),
        ("size: 3", "TOML"),
        ("version = 1", "unknown setting 'version'"),
        ("self_play = 1\nself-play = 0", "twice"),
        ('guidance = "false"', "guidance"),
        ("games = 1.5", "games"),
        ("clip = true", "clip"),
        ("network = 3", "network"),
        ("out = 3", "path"),
        ("losses = 3", "losses"),
        ("network_options = 3", "network_options"),
        ("opponents = 3", "cannot play"),
        ('{"network": "py:net.py:Net"}', "no format"),
        ('{"format": "dots-and-boxes run", "version": 99}', "newer"),
        ('{"format": "dots-and-boxes run", "version": 2}', "damaged"),
    ],
)
def test_a_bad_file_of_settings_is_refused(tmp_path, monkeypatch, capsys, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings").write_text(text)
    assert main(["train", "--config", "settings"]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "runs").exists()
