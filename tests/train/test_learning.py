import numpy as np
import pytest
import torch
from training import rollout

from dab_agents.solver import Solver
from dab_arena import evaluate
from dab_arena.exact import masks_in_exam
from dab_env import Game
from dab_env.rules import win_shares
from dab_train import TrainConfig, train
from dab_train.config import upgraded_settings
from dab_train.guidance import search_labels
from dab_train.selfplay.curriculum import lesson_at
from dab_train.selfplay.pool import Pool
from dab_train.selfplay.samples import (
    BEST,
    DRAWN,
    FIRST_OF_MOVE,
    KEEPS_RESULT,
    LABELLED,
    PLAYED,
    UNTRIED,
    UNUSED,
    VALUED,
    Sample,
)
from dab_train.selfplay.targets import set_targets


def trajectory(*steps):
    """A game's samples from (status, mover, scores, margins, wins); the last two by the mover."""
    samples = Sample.zeros((1, len(steps)))
    for sample, (status, mover, *vectors) in zip(samples[0], steps, strict=True):
        sample["status"], sample["to_move"] = status, mover
        for name, vector in zip(("scores", "margins", "wins"), vectors, strict=True):
            sample[name][: len(vector)] = vector
    return samples


def test_advantages_follow_the_mover_through_a_capture():
    samples = trajectory(
        (PLAYED, 0, [0, 0], [1, -1], [0.6, 0.4]),
        (PLAYED, 1, [0, 0], [2, -2], [0.7, 0.3]),
        (PLAYED, 1, [0, 1], [2, -2], [0.9, 0.1]),
    )
    set_targets(
        samples, np.array([[0, 4]]), np.array([True]), gae_lambda=0.5, margin_weight=1, win_weight=1
    )
    # Seat 1 expects final leads of -1, 2 and 3, and gets 4. The returns are 4, 3.5 and 2.75.
    # Its expected wins are 0.4, 0.7 and 0.9, and the returns are 1, 0.95 and 0.825.
    assert samples["margins"][0, :, 0] == pytest.approx([-2.75, 3.5, 3])
    assert samples["wins"][0, :, 0] == pytest.approx([0.175, 0.95, 1])
    expected = [-3.75 / 8 - 2 * 0.425, 1.5 / 8 + 2 * 0.25, 1 / 8 + 2 * 0.1]
    assert samples["advantage"][0] == pytest.approx(expected)


def test_advantages_with_three_seats_skip_an_opponents_move_and_share_a_tie():
    samples = trajectory(
        (PLAYED, 1, [0, 0, 0], [0, 0, 0], [0.2, 0.3, 0.5]),
        (UNUSED, 0, [], [], []),
        (PLAYED, 2, [0, 0, 2], [1, 2, -3], [0.6, 0.3, 0.1]),
    )
    set_targets(
        samples,
        np.array([[3, 0, 3]]),
        np.array([True]),
        gae_lambda=0.5,
        margin_weight=1,
        win_weight=1,
    )
    # By seat, the last position expects margins of 1, -4, 3, and gets 1.5, -3, 1.5.
    assert samples["margins"][0, 2, :3] == pytest.approx([-0.5, 2.5, -2])
    assert samples["margins"][0, 0, :3] == pytest.approx([-3.5, 2.25, 1.25])
    assert samples["wins"][0, 0, :3] == pytest.approx([0.05, 0.55, 0.4])
    assert samples["advantage"][0, [0, 2]] == pytest.approx([-3.5 / 8 - 0.3, -1.5 / 8 - 0.2])


@pytest.mark.parametrize(("status", "finished"), [(VALUED, True), (PLAYED, False)])
def test_an_exact_value_or_a_cut_ends_the_trace(status, finished):
    samples = trajectory(
        (PLAYED, 0, [0, 0], [0, 0], [0.5, 0.5]), (status, 1, [0, 0], [3, -3], [1, 0])
    )
    set_targets(
        samples,
        np.array([[9, 0]]),
        np.array([finished]),
        gae_lambda=0.9,
        margin_weight=1,
        win_weight=0,
    )
    assert samples["margins"][0, 0, :2] == pytest.approx([-3, 3])
    assert samples["status"][0, 1] == (VALUED if finished else UNUSED)


def values_of(sample, size):
    """Each move's first line, with the mover's final lead after it."""
    flags = sample["flags"]
    game = Game(size, moves=np.flatnonzero(flags & DRAWN))
    lead = sample["scores"][sample["to_move"]] - sample["scores"][1 - sample["to_move"]]
    values = Solver(1).line_values(game)
    return lead, {line: lead + values[line] for line in np.flatnonzero(flags & FIRST_OF_MOVE)}


@pytest.mark.parametrize("network", ["graph", "mlp"])
def test_the_solvers_labels_are_exact(network):
    samples = rollout(size=4, network=network).samples
    labelled = samples[samples["status"] == LABELLED]
    assert len(labelled) > 50
    for sample in labelled:
        lead, leads = values_of(sample, 4)
        best = max(leads.values())
        assert sample["margins"][0] == best - lead
        assert sample["wins"][0] == (1 + np.sign(best)) / 2
        for line, after in leads.items():
            assert bool(sample["flags"][line] & BEST) == (after == best)
            assert bool(sample["flags"][line] & KEEPS_RESULT) == (after >= min(max(best, 0), 1))


def test_search_labels_reach_past_the_solvers_and_improve_on_the_network():
    settings = {"size": 5, "init": "ppo", "self_play": 1, "earliest_start": 0.42, "games": 150}
    samples = rollout(**settings, label_nodes=30, search_nodes=100_000).samples
    drawn = (samples["flags"] & DRAWN).sum(1)
    searched = samples[(samples["nodes"] == 100_000) & (drawn >= 26) & (drawn <= 29)]
    assert len(searched) > 100
    boxes_lost = np.zeros(2)
    for sample in searched:
        _, leads = values_of(sample, 5)
        labelled = np.mean([leads[line] for line in np.flatnonzero(sample["flags"] & BEST)])
        boxes_lost += max(leads.values()) - np.array([labelled, leads[sample["line"]]])
    assert boxes_lost[0] < 0.8 * boxes_lost[1]


@pytest.mark.parametrize("players", [2, 3, 4])
def test_search_labels_take_both_values_from_what_follows_and_not_from_the_critic(players):
    """The network is untrained, so its own guesses are about 0 boxes and an equal share."""
    samples = rollout(size=2, players=players, self_play=1, games=300, search_nodes=9999).samples
    last = samples[(samples["flags"] & DRAWN).sum(1) == 11]
    if players == 2:
        last = last[last["wins"][:, 0] != 0.5]
    assert len(last) >= 5 and set(last["status"]) == {LABELLED}
    for sample in last:
        scores = np.roll(sample["scores"][:players], -sample["to_move"])
        left = 4 - scores.sum()
        scores[0] += left
        assert sample["margins"][:players] == pytest.approx(
            [left] + [-left / (players - 1)] * (players - 1)
        )
        assert sample["wins"][:players] == pytest.approx(win_shares(scores))


def test_a_label_is_of_the_moves_that_search_tried():
    samples = rollout(size=4, players=3, self_play=1, search_nodes=50_000).samples
    flags = samples[samples["status"] == LABELLED]["flags"]
    tried = (flags & (FIRST_OF_MOVE | UNTRIED)) == FIRST_OF_MOVE
    assert (flags & UNTRIED).any() and tried.sum(1).max() == search_labels.MOVES
    assert (flags & BEST).any(1).all() and ((flags & BEST > 0) <= tried).all()


@pytest.mark.parametrize("settings", [{"guidance": False}, {"players": 3}])
def test_plain_ppo_uses_no_labels(settings):
    assert set(rollout(size=3, **settings).samples["status"]) == {PLAYED}


def test_plain_ppo_meets_no_opponent_unless_it_is_given_some():
    assert TrainConfig(guidance=False).self_play_share == 1
    assert TrainConfig(guidance=False, opponents=["hard"]).self_play_share == 0.75
    assert TrainConfig(guidance=False, self_play=0.5).self_play_share == 0.5
    released = upgraded_settings({"guidance": False, "players": 2, "self_play": None}, 1)
    assert TrainConfig(**released).self_play_share == 0.75


def test_positions_that_are_already_learnt_are_mostly_dropped():
    new, trained = (rollout(size=3, self_play=1, init=init) for init in (None, "ppo"))
    assert 0 < len(trained.samples) / trained.steps < 0.6 * len(new.samples) / new.steps


def test_no_position_of_the_exam_is_trained_on():
    def in_exam(**settings):
        samples = rollout(**settings).samples
        small = samples[(samples["flags"][:, 24:] == 0).all(1)]
        return masks_in_exam(3, small["flags"][:, :24] & DRAWN == 0).sum()

    assert in_exam(size=3) == in_exam(size=5, steps=0) == 0
    assert in_exam(size=3, hold_out_exam=False) > 0


@pytest.mark.parametrize(
    ("settings", "stages"),
    [
        ({"size": 7}, [(3, 3), (4, 4)]),
        ({"size": "2x5", "guidance": False}, [(2, 3), (2, 4)]),
        ({"size": 4}, [(3, 3)]),
        ({"size": 3}, []),
        ({"curriculum": False}, []),
        ({"init": "ppo"}, []),
        ({"self_play": 0}, []),
        ({"network": "resnet"}, []),
        ({"players": 3}, []),
    ],
)
def test_the_curriculum_grows_the_board_to_the_runs_own(settings, stages):
    config = TrainConfig(**settings)
    lessons = [lesson_at(config, steps) for steps in range(0, 2_000_000, 50_000)]
    commonest = [config.boards[each.games.argmax()] for each in lessons]
    assert list(dict.fromkeys(commonest)) == [*stages, config.board]
    assert all(each.games[0] > 0 and each.games.sum() == config.games for each in lessons)
    starts = [each.earliest_start for each in lessons]
    assert starts == sorted(starts, reverse=True) and starts[-1] >= config.earliest_start


def test_each_sample_is_of_the_board_that_it_names():
    samples = rollout(size=3, other_sizes=["1x2", 4], self_play=1).samples
    lines = (samples["flags"] > 0).cumsum(1).argmax(1) + 1
    assert [lines[samples["board"] == board].max() for board in range(3)] == [24, 7, 40]


def test_an_unlikely_move_cuts_the_trace():
    samples = trajectory(*[(PLAYED, 0, [0, 0], [0, 0], [0.5, 0.5])] * 2)
    samples["log_prob"] = np.log(0.25)
    set_targets(samples, np.array([[8, 0]]), np.array([True]), 0.5, 1, 1, trace_power=0.5)
    assert samples["margins"][0, :, 0] == pytest.approx([8 * 0.5 * 0.25**0.5, 8])


def test_the_pool_favours_whoever_still_wins():
    pool = Pool(np.zeros((3, 2)), []).after(1, np.array([[100, 100], [60, 100], [10, 100]]), {})
    assert pool.shares(weights=(3, 1, 0)).tolist() == [0.75, 0.25, 0]
    beaten, even, strong = pool.shares()
    assert 0 < beaten < even < strong


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        # With half the steps, one run in twenty ends in a passing dip.
        ({"steps": 80_000}, 0.8),
        # No labels here, so only PPO's own term can do the work.
        ({"steps": 200_000, "guidance": False}, 0.6),
        pytest.param(
            {"steps": 100_000, "network": "mlp", "observation": "flat", "chain_features": True},
            0.55,
            marks=pytest.mark.slow,
        ),
        ({"steps": 150_000, "players": 3}, 1 / 3),
        ({"steps": 150_000, "players": 4}, 1 / 4),
    ],
    ids=["guided", "plain", "mlp", "three seats", "four seats"],
)
def test_a_short_run_learns_to_beat_medium(tmp_path, settings, least):
    config = TrainConfig(size=3, games=64, minibatch=128, width=32, rounds=2, **settings)
    result = train(config, tmp_path / "run", quiet=True)
    standing = evaluate(result.agent, "medium", size=3, players=config.players, games=1200, seed=1)
    assert standing.win_rate.low > least


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_training_on_cuda(tmp_path):
    result = train(TrainConfig(size=3, steps=80_000, device="cuda"), tmp_path / "run", quiet=True)
    assert evaluate(result.agent, "easy", size=3, games=400, seed=1).win_rate.low > 0.6
