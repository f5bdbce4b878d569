import numpy as np
import pytest
import torch

from dab_agents import make_agent
from dab_agents.solver import Solver
from dab_arena import evaluate
from dab_arena.exact import masks_in_exam
from dab_env import Game
from dab_train import TrainConfig, train
from dab_train.runs.start import first_state, make_network
from dab_train.selfplay import actor
from dab_train.selfplay.actor import Actor, RolloutRequest
from dab_train.selfplay.pool import Pool
from dab_train.selfplay.samples import (
    BEST,
    DRAWN,
    FIRST_OF_MOVE,
    KEEPS_RESULT,
    LABELLED,
    PLAYED,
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


def rollout(**settings):
    config = TrainConfig(width=16, rounds=1, opponents=["medium", "past"], **settings)
    state = first_state(config)
    return Actor(config, make_network(config, 0), [make_agent("medium"), None]).play(
        RolloutRequest(state.weights, [state.weights], state.pool.shares(), 40, (1,))
    )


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


def test_the_experts_labels_reach_past_the_solvers():
    samples = rollout(size=4, label_nodes=10, search_nodes=100_000).samples
    searched = samples[samples["nodes"] == 100_000]
    assert len(searched) >= 3
    for sample in searched:
        _, leads = values_of(sample, 4)
        (line,) = np.flatnonzero(sample["flags"] & BEST)
        assert np.sign(leads[line]) == np.sign(max(leads.values())) == 2 * sample["wins"][0] - 1


@pytest.mark.parametrize("settings", [{"guidance": False}, {"players": 3}])
def test_plain_ppo_uses_no_labels(settings):
    assert set(rollout(size=3, **settings).samples["status"]) == {PLAYED}


def test_no_position_of_the_exam_is_trained_on(monkeypatch):
    def in_exam():
        return masks_in_exam(3, rollout(size=3).samples["flags"][:, :24] & DRAWN == 0).sum()

    assert in_exam() == 0
    monkeypatch.setattr(actor, "masks_in_exam", lambda _, masks: np.zeros(len(masks), bool))
    assert in_exam() > 0


def test_the_pool_favours_whoever_still_wins():
    pool = Pool(np.zeros((3, 2)), []).after(1, np.array([[100, 100], [60, 100], [10, 100]]), {})
    assert pool.shares(weights=(3, 1, 0)).tolist() == [0.75, 0.25, 0]
    beaten, even, strong = pool.shares()
    assert 0 < beaten < even < strong


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"steps": 40_000}, 0.6),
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
