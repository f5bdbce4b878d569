import dataclasses
import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from outsiders import Answering
from scipy import stats

from dab_agents.networks.checkpoint import load_checkpoint, save_checkpoint
from dab_agents.networks.shipped import shipped_path
from dab_app.cli import main
from dab_arena import Comparison, compare, evaluate, exam
from dab_arena.comparison import RunScore
from dab_env import DabError
from dab_env.observations import observation_shape

FIXTURES = Path(__file__).parent / "fixtures"
WEAK, STRONG = ["random", "easy", "easy"], ["hard", "exact:lines=12", "exact:lines=14"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulated(rng, shared=0.3, **rates):
    """Runs with these true win rates. A variant's runs have the same luck in `shared` games."""
    runs = {}
    for name, own in rates.items():
        luck = np.where(rng.random(400) < shared, rng.random(400), rng.random((len(own), 400)))
        wins = (luck < np.reshape(own, (-1, 1))).reshape(len(own), -1, 2).mean(axis=2)
        runs[name] = [RunScore("", row.mean(), {}, row) for row in wins]
    return Comparison({}, runs, [])


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("shared", [0, 0.9])
def test_equal_variants_seldom_get_a_verdict_and_intervals_cover_the_truth(seeds, shared):
    rng, verdicts, covered = np.random.default_rng(seeds), 0, 0
    for _ in range(200):
        old, new = 0.88 - rng.exponential(0.03, (2, seeds))
        result = simulated(rng, shared, old=old, new=new)
        verdicts += result.is_better("new", "old") or result.is_better("old", "new")
        covered += result.scores["old"].low <= 0.85 <= result.scores["old"].high
    assert verdicts <= 15 and covered >= 182  # 5% and 95%, with room for the simulation's error


def test_more_variants_do_not_give_more_false_verdicts():
    rng, verdicts = np.random.default_rng(0), 0
    for _ in range(100):
        result = simulated(rng, **dict(zip("abcdefgh", rng.normal(0.8, 0.04, (8, 6)), strict=True)))
        verdicts += any(
            result.is_better(name, "a") or result.is_better("a", name) for name in "bcdefgh"
        )
    assert verdicts <= 8


def test_variants_that_are_decided_do_not_hold_back_the_verdict_on_another():
    def comparison(others):
        scores = {"old": [0.79, 0.8, 0.81], "new": [0.76, 0.77, 0.78]}
        scores |= dict.fromkeys("abcde", others)
        runs = {
            name: [RunScore("", x, {}, np.full(10**4, x)) for x in scores[name]] for name in scores
        }
        return Comparison({}, runs, [])

    assert comparison([0.2, 0.21, 0.22]).is_better("old", "new")
    assert "cannot tell yet whether new is worse" in comparison([0.79, 0.8, 0.81]).verdict


def test_with_no_luck_in_the_games_the_interval_is_welchs():
    scores = {"old": [0.6, 0.7, 0.74], "new": [0.71, 0.8, 0.83, 0.9]}
    runs = {
        name: [RunScore("", x, {}, np.full(10**4, x)) for x in own] for name, own in scores.items()
    }
    result = Comparison({}, runs, [])
    expected = stats.ttest_ind(scores["new"], scores["old"], equal_var=False).confidence_interval()
    gap = result.difference("new", "old")
    assert (gap.low, gap.high) == pytest.approx(tuple(expected), abs=1e-5)
    assert result.probability_of_improvement("new", "old").value == pytest.approx(11 / 12)


def test_the_seeds_that_it_asks_for_usually_settle_the_question():
    rng = np.random.default_rng(1)
    first = simulated(rng, 0, old=[0.66, 0.7, 0.74], new=[0.71, 0.75, 0.79])
    more, gap = first.seeds_needed("new", "old"), first.difference("new", "old").value
    assert f"about {more} more seeds" in first.verdict
    spread = np.mean([np.var([run.score for run in runs], ddof=1) for runs in first.runs.values()])
    draws = rng.normal(0.7, (spread - 0.0005) ** 0.5, (100, 2, 3 + more))  # less the games' luck
    found = [
        simulated(rng, 0, old=old, new=new + gap).is_better("new", "old") for old, new in draws
    ]
    assert 0.65 <= np.mean(found) <= 0.95


def test_clean_sweeps_have_intervals_with_some_width():
    result = simulated(np.random.default_rng(0), old=[1, 1, 1], new=[1, 1, 1])
    assert 0.98 < result.scores["old"].low < 1 == result.scores["old"].high
    assert result.difference("new", "old").low < 0 and "more seed" not in result.verdict


@pytest.mark.parametrize("players", [2, 3])
def test_each_run_plays_the_games_of_a_tournament(players):
    settings = {"size": 3, "players": players, "games": 30, "seed": 4}
    result = compare({"a": ["medium", "easy"]}, ["medium", "random"], jobs=2, **settings)
    for run in result.runs["a"]:
        assert run.by_opponent["medium"] == pytest.approx(
            evaluate(run.agent, **settings).win_rate.value
        )
        assert run.score == pytest.approx(np.mean(list(run.by_opponent.values())))
    assert result.scores["a"].value == pytest.approx(
        np.mean([run.score for run in result.runs["a"]])
    )


def test_the_exam_can_judge_instead():
    result = compare({"weak": WEAK, "strong": STRONG}, size=4, exam=True, seed=2)
    assert result.runs["weak"][1].score == exam("easy", 4, seed=2).optimal_rate.value
    assert result.is_better("strong", "weak") and "exam suite 1" in str(result)


@pytest.mark.parametrize("new", [["hard"], STRONG])
def test_one_run_on_either_side_gets_no_verdict(new):
    result = compare({"old": "random", "new": new}, "easy", size=3, games=100)
    gap = result.difference("new", "old")
    assert gap.low < 0 < 0.5 < gap.value
    assert (
        result.to_dict()["variants"]["new"]["verdict"] is None and "cannot tell" in result.verdict
    )


@pytest.mark.slow
def test_the_command_writes_a_table_json_and_a_picture(tmp_path, capsys):
    flags = shlex.split("--size 3 --games 60 --against medium easy --json v.json --plot v.svg")
    assert main(["compare", "old=random", "random", "random", "[b]$x$=", *STRONG, *flags]) == 0
    expected = compare(
        {"old": ["random"] * 3, "[b]$x$": STRONG}, ["medium", "easy"], size=3, games=60
    )
    assert capsys.readouterr().out.rstrip() == str(expected)
    assert str(expected).splitlines()[-1].startswith("Verdict: [b]$x$ is better than old")
    saved = json.loads((tmp_path / "v.json").read_text())
    assert saved == expected.to_dict() and saved["version"] == 2
    assert "[b]$x$" in (tmp_path / "v.svg").read_text()
    assert "[b]$x$" in [
        cell.text for cell in ElementTree.fromstring(expected._repr_html_()).iter("td")
    ]


def write_sweep(folder, **changes):
    """Three runs, of which the last is a copy of the first, and a variant whose runs all failed."""
    for run, side in (("a/seed-1", 3), ("a/seed-2", 5), ("a/seed-3", 3)):
        (folder / run).mkdir(parents=True)
        shutil.copy(shipped_path((side, side), 2), folder / run / "policy.safetensors")
    variants = {"a": [f"a/seed-{seed}" for seed in (1, 2, 3)], "failed": []}
    content = {"format": "dots-and-boxes sweep", "version": 1, "size": "2", "players": 2}
    (folder / "sweep.json").write_text(json.dumps(content | {"variants": variants} | changes))


def test_a_sweeps_folder_gives_the_board_and_copies_of_a_run_count_once(tmp_path):
    write_sweep(tmp_path / "lr=0.1")
    result = compare("lr=0.1", games=20)
    assert result.settings["size"] == [2, 2]
    assert {name: len(runs) for name, runs in result.runs.items()} == {"a": 2}
    assert "same weights" in str(result) and "failed has no finished run" in str(result)
    assert main(["compare", "lr=0.1", "--games", "20"]) == 0
    assert compare({"a": tmp_path / "lr=0.1/a/seed-1"}, games=20).settings["size"] == [3, 3]
    with pytest.raises(DabError, match="differ in size"):
        compare({"a": "lr=0.1/a/seed-1", "b": "lr=0.1/a/seed-2"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "newer release"),
        ({"format": "other"}, "damaged"),
        ({"variants": {"a": "a/seed-1"}}, "damaged"),
        ({"variants": {"a": [], "b": ["a/seed-1"]}}, "baseline, a, has no finished run"),
        ({"variants": {"a": ["py:evil.py:Agent"]}}, "neither a run's folder"),
        ({"variants": {"a": ["a/seed-1,network=py:evil.py:Net "]}}, "rename it"),
    ],
)
def test_a_bad_sweep_is_refused(changes, message, tmp_path):
    write_sweep(tmp_path / "ideas", **changes)
    (tmp_path / "ideas/a/seed-1,network=py:evil.py:Net ").mkdir()
    with pytest.raises(DabError, match=message):
        compare("ideas")


@pytest.mark.parametrize(
    ("variants", "settings", "message"),
    [
        ("nowhere", {}, "not a sweep's folder"),
        (["easy", "hard"], {}, "runs by variant"),
        ({"a": "runs/missing"}, {}, "neither a run's folder"),
        ({"a": "hrad"}, {}, "did you mean hard"),
        ({"a": "easy"}, {"against": []}, "at least one opponent"),
        ({"a": "easy"}, {"games": 2}, "games must be"),
        ({"a": "easy"}, {"exam": True, "against": "hard"}, "plays no games"),
        ({"a": "easy"}, {"exam": True, "reward": "boxes"}, "only the reward win"),
        ({"a": "easy"}, {"exam": True, "players": 3}, "no perfect play"),
        ({"a": Answering(lambda game: None)}, {}, "Answering forfeited"),
        ({"a": Answering(lambda game: None)}, {"exam": True}, "Answering forfeited"),
    ],
)
def test_bad_settings_are_refused(variants, settings, message):
    with pytest.raises(DabError, match=message):
        compare(variants, **settings)


def test_a_released_sweep_opens_and_gives_all_that_its_comparison_held():
    stored = json.loads((FIXTURES / "comparison-1.json").read_text())
    result = compare(FIXTURES / "sweep-1", "hard", games=20)
    now = result.to_dict()
    assert now["verdict"] == stored["verdict"] and stored.keys() < now.keys()
    assert stored["settings"].items() < now["settings"].items()
    for name, variant in stored["variants"].items():
        assert variant.keys() < now["variants"][name].keys()
        assert variant["score"] == pytest.approx(now["variants"][name]["score"])
    assert result.differences == {"slow": {"learning_rate": (0.01, 0.001)}}


def write_run(path, seed, *, done=None, strong=False, **settings):
    """A checkpoint with weights of its own, and a released run's history with these changes."""
    (trained,) = FIXTURES.glob("sweep-1/baseline-*/seed-1")
    checkpoint = load_checkpoint(trained)
    run = checkpoint.history[-1]
    run["config"] |= settings | {"seed": seed}
    run |= {"seed": seed, "steps": done or run["config"]["steps"] or 1, "finished": done is None}
    if strong:
        checkpoint = dataclasses.replace(
            load_checkpoint(shipped_path((3, 3), 2)), history=[run], size=(2, 2)
        )
    rng = np.random.default_rng(list(str(path).encode()))
    for each in checkpoint.tensors.values():
        each *= 1 + np.float32(1e-3 * rng.random())
    save_checkpoint(path if "." in path else f"{path}/policy.safetensors", checkpoint)
    return path


def write_runs(name, seeds=(1, 2, 3), **settings):
    return [write_run(f"{name}-{seed}", seed, **settings) for seed in seeds]


def test_an_unfinished_run_never_passes_for_a_finished_one():
    whole, stopped = write_runs("whole", strong=True), write_runs("stopped", done=20)
    files = [f"mcts:{run}/policy.safetensors" for run in stopped]
    best = [write_run(f"stopped-{seed}/best.safetensors", seed, done=10) for seed in (1, 2, 3)]
    for runs in (stopped, files, best):
        result = compare({"whole": whole, "stopped": runs}, "easy", games=20)
        assert "stopped has no finished run" in result.verdict and "worse" not in result.verdict
        assert "stopped at 10% of 200 steps" in str(result)
    some = compare({"whole": whole, "some": [*write_runs("more", (4, 5)), stopped[0]]}, games=20)
    assert len(some.runs["some"]) == 2 and "1 of some's 3 runs did not finish" in some.verdict
    with pytest.raises(DabError, match="baseline, stopped, has no finished run"):
        compare({"stopped": stopped, "whole": whole})


@pytest.mark.slow
def test_the_verdict_itself_says_where_budgets_differ():
    variants = {
        "old": write_runs("old"),
        "long": write_runs("long", steps=4000, strong=True),
        "timed": write_runs("timed", steps=None, minutes=2),
        "early": [write_run(f"early-{seed}.safetensors", seed, done=50) for seed in (1, 2)],
        "best": [write_run(f"old-{seed}/best.safetensors", seed, done=50) for seed in (1, 2)],
    }
    result = compare(variants, "easy", games=20)
    long, timed, early, best = result.verdict.split("; ")
    assert "long had 4,000 steps, and old 200 steps" in long and "2 CPU minutes" in timed
    assert "early had 25% of 200 steps" in early and "budget" not in best
    timed = {"minutes": (None, 2), "steps": (200, None), "clock": (None, "cpu")}
    assert result.differences["timed"] == timed


def test_snapshots_of_one_run_are_one_run():
    def snapshots(name, seed):
        return [write_run(f"{name}-{done}.safetensors", seed, done=done) for done in (90, 180, 30)]

    result = compare({"a": snapshots("a", 1), "b": snapshots("b", 2)}, "easy", games=20)
    assert [run.agent for run in result.runs["a"]] == ["ppo:a-180.safetensors"]
    assert "takes several runs" in result.verdict and "They are one run" in str(result)
    extended = [write_run("first", 1), write_run("longer", 1, steps=900), write_run("other", 2)]
    assert len(compare({"a": extended}, "easy", games=20).runs["a"]) == 2


def test_equal_weights_are_not_taken_for_a_want_of_seeds():
    runs = write_runs("old")
    copies = [shutil.copytree(run, f"copy-{run}") for run in runs]
    variants = {"old": runs, "new": copies, "searched": [f"mcts:{run},sims=8" for run in runs]}
    new, searched = compare(variants, "easy", games=20).verdict.split("; ")
    assert new == "new has the same weights as old, so its change did nothing"
    assert "did nothing" not in searched


def test_every_setting_that_differs_is_printed_and_saved(capsys):
    changes = {"guidance": False, "label_nodes": None, "eval_games": 50, "losses": {"a": "py:a:b"}}
    mixed = [*write_runs("new", (1, 2), **changes), write_run("new-3", 3, clip=0.3, **changes)]
    words = ["old=", *write_runs("old"), "new=", *mixed, "--games", "20", "--json", "v.json"]
    assert main(["compare", *words]) == 0
    assert json.loads(Path("v.json").read_text())["differences"]["new"] == {
        "losses": [{}, {"a": "py:a:b"}],
        "guidance": [True, False],
        "label_nodes": [1200, None],
        "clip": [0.2, [0.2, 0.3]],
        "eval_games": [10, 50],
    }
    printed = " ".join(capsys.readouterr().out.split())
    assert "new guidance true false" in printed and "new clip 0.2 0.2 or 0.3" in printed
    assert "differ among themselves in clip" in printed and "eval_games (only watches)" in printed


def test_a_setting_that_a_release_lacked_is_a_difference_only_if_it_is_one():
    variants = {
        "old": write_runs("old", [1]),
        "like": write_runs("like", [1], reward="win", recipe="guided", curriculum=None, clock=None),
        "unlike": write_runs("unlike", [1], reward="boxes"),
    }
    result = compare(variants, "easy", games=20, reward="win")
    assert result.differences == {"like": {}, "unlike": {"reward": ("win", "boxes")}}


@pytest.mark.parametrize(
    ("settings", "panel", "met"),
    [
        ({}, ["hard", "ppo"], ["hard"]),
        ({"self_play": 1, "opponents": None}, ["hard", "ppo"], []),
        ({"opponents": ["ppo:temperature=1", "object:1:hard"]}, ["hard", "ppo-only"], ["hard"]),
        ({"init": "ppo", "opponents": ["ppo-only"]}, ["hard", "medium"], []),
    ],
)
def test_the_default_panel_has_a_stranger_and_marks_the_rest(settings, panel, met):
    result = compare({"a": write_runs("a", [1], **settings)}, games=20)
    assert result.settings["against"] == panel
    assert result.to_dict()["variants"]["a"]["trained_against"] == met
    assert ("* hard is a training opponent of a" in str(result)) == bool(met)


def test_the_runs_own_reward_scores_them_unless_they_differ():
    misere, plain = write_runs("misere", [1], reward="misere"), write_runs("plain", [1])
    result = compare({"a": misere}, "easy", games=20)
    expected = evaluate(f"ppo:{misere[0]}", "easy", size=2, games=20, reward="misere")
    assert result.scores["a"].value == pytest.approx(expected.win_rate.value)
    assert result.settings["reward"] == "misere" and "reward misere" in str(result)
    with pytest.raises(DabError, match="differ in reward"):
        compare({"a": misere, "b": plain})
    assert main(["compare", *misere, *plain, "--reward", "boxes", "--games", "20"]) == 0

    Path("mine.py").write_text("open('imported', 'w').close()\nfrom dab_env.rewards import rank\n")
    own = write_runs("own", [1], reward="py:mine.py:rank")
    with pytest.raises(DabError, match=r"give reward='py:mine\.py:rank'"):
        compare({"a": own})
    assert not Path("imported").exists()
    assert compare({"a": own}, games=20, reward="py:mine.py:rank").scores


NETWORK = """
import math, torch
class Net(torch.nn.Module):
    def __init__(self, observation_shape, lines, players):
        super().__init__()
        self.NAME = torch.nn.Linear(math.prod(observation_shape), lines + players)
    def forward(self, observations):
        outputs = self.NAME(observations.flatten(1))
        return outputs[:, 2:], outputs[:, :2]
"""


@pytest.mark.slow
def test_each_run_gets_the_network_that_it_names_and_none_is_imported_unasked(
    tmp_path, monkeypatch
):
    for name in ("first_net", "second_net"):
        (tmp_path / f"{name}.py").write_text(NETWORK.replace("NAME", name))
        flags = ["--size", "2", "--steps", "1", "--network", f"py:{name}.py:Net", "--out", name]
        assert main(["train", *flags]) == 0
    runs = {"first": "first_net", "second": "ppo:second_net"}
    with pytest.raises(DabError, match=r"give network='py:second_net\.py:Net'"):
        compare(runs, network="py:first_net.py:Net")
    by_name = compare(runs, network=["py:./second_net.py:Net", "py:first_net.py:Net"], games=20)
    monkeypatch.syspath_prepend(tmp_path)
    classes = [__import__(name).Net for name in ("first_net", "second_net")]
    assert compare(runs, network=classes, games=20).scores == by_name.scores


def test_two_classes_of_one_name_are_told_apart():
    from dab_agents.ppo import TorchAgent

    classes, runs = [], {}
    for name, sign in (("plain", ""), ("negated", "-")):
        script = {"__name__": "__main__"}
        exec(NETWORK.replace("outputs = ", f"outputs = {sign}"), script)
        classes.append(script["Net"])
        runs[name] = f"{name}.safetensors"
        module = script["Net"](observation_shape((2, 2), 2, "planes", False), 12, 2)
        TorchAgent(module).save(runs[name], 2)
        checkpoint = load_checkpoint(runs[name])  # As two runs of a script would name them.
        spec = dataclasses.replace(checkpoint.network, name="py:__main__:Net")
        save_checkpoint(runs[name], dataclasses.replace(checkpoint, network=spec))
    scores = compare(runs, "easy", games=20, network=classes).scores
    assert scores == compare(runs, "easy", games=20, network=classes[::-1]).scores
