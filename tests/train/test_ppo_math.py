"""Advantages, the loss's terms and the optimiser, against sums done by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dab_agents.networks.network import ILLEGAL
from dab_env import Batch
from dab_env.batch import batch_records
from dab_train import PPO, Labels, Rollout, TrainConfig, estimate_advantages
from dab_train.algorithms import ppo
from dab_train.guidance.labels import guidance_loss
from dab_train.optimizer import MuonWithAdam
from dab_train.positions import Turn
from dab_train.schedule import Schedule

LOG_PROBS = torch.tensor([[math.log(0.75), math.log(0.25), ILLEGAL]] * 2)
OUTPUTS = {"log_probs": LOG_PROBS, "move_log_probs": LOG_PROBS}


def rollout_of(steps, final_scores, over=True, log_prob=0, games=None):
    """From (mover, scores, margins, wins) for each decision. The last two count from the mover."""
    movers, scores, margins, wins = map(np.array, zip(*steps, strict=True))
    count, players = scores.shape
    ends = Batch(len(final_scores), 3, players)
    for line in range(24 if over else 0):
        ends.step([line] * len(ends))
    batch_records(ends)[1]["scores"][:, :players] = final_scores
    answers = {"actions": np.zeros(count, int), "log_probs": np.full(count, float(log_prob))}
    rollout = Rollout(
        games=np.zeros(count, int) if games is None else np.array(games),
        plies=np.zeros(count, int),
        movers=movers,
        answers=answers | {"values": wins, "margins": margins},
        scores=np.array([np.roll(row, -mover) for row, mover in zip(scores, movers, strict=True)]),
        turn=Turn((3, 3), np.zeros(count, int)),
        **dict.fromkeys(["observe", "opponents", "seats", "steps"]),
        ends=ends,
    )
    vars(rollout)["played_positions"] = Batch(count, 3, players)
    return rollout


def test_returns_keep_games_apart_and_stop_where_the_trace_is_zero():
    steps = [(0, [0, 0], [0, 0], [value, 0]) for value in (1, 1, 2, 2, 4, 4)]
    rollout = rollout_of(steps, [[9, 0]] * 2, games=[0, 1] * 3)
    rewards, traces = [[0, 0]] * 4 + [[8, 0]] * 2, [0.25, 0.25, 0.25, 0, 0.25, 0.25]
    _, returns = estimate_advantages(rollout, rewards, 1, traces)
    assert returns[:, 0].tolist() == [2.75, 2, 5, 5, 8, 8]


def targets(steps, scores, over=True, exact=None, log_prob=0, has_margins=True, **settings):
    """PPO's samples for one game, with margins in boxes."""
    usual = {"gae_lambda": 0.5, "trace_power": 0, "win_weight": 1 if has_margins else None}
    config = TrainConfig(**usual | settings, players=len(scores), guidance=True)
    rollout = rollout_of(steps, [scores], over, log_prob)
    labels = Labels.blank(rollout)._replace(wins=rollout.values, margins=rollout.answers["margins"])
    labels.exact[:] = exact or False
    if not has_margins:
        del rollout.answers["margins"]
    arrays = PPO(config, None).targets(rollout, labels, np.random.default_rng(0)).arrays
    return SimpleNamespace(**arrays | {"margins": 8 * arrays["margins"]})


CAPTURE = [
    (0, [0, 0], [1, -1], [0.6, 0.4]),
    (1, [0, 0], [2, -2], [0.7, 0.3]),
    (1, [0, 1], [2, -2], [0.9, 0.1]),
]


@pytest.mark.parametrize("win_weight", [0, 1, 3])
def test_advantages_follow_the_mover_through_a_capture(win_weight):
    rows = targets(CAPTURE, [0, 4], win_weight=win_weight)
    # Seat 1 expects final leads of -1, 2 and 3, and gets 4. The returns are 4, 3.5 and 2.75.
    # Its expected wins are 0.4, 0.7 and 0.9, and the returns are 1, 0.95 and 0.825.
    assert rows.margins[:, 0] == pytest.approx([-2.75, 3.5, 3])
    assert rows.wins[:, 0] == pytest.approx([0.175, 0.95, 1])
    expected = np.array([-3.75, 1.5, 1]) / 8 + 2 * win_weight * np.array([-0.425, 0.25, 0.1])
    assert rows.advantages == pytest.approx(expected)


def test_without_a_margins_head_the_margin_target_is_the_outcome_and_no_part_of_the_advantage():
    rows = targets(CAPTURE, [0, 4], has_margins=False)
    assert rows.margins[:, 0] == pytest.approx([-4, 4, 3])
    assert rows.advantages == pytest.approx([-0.425, 0.25, 0.1])


def test_advantages_with_three_seats_share_a_tie():
    steps = (1, [0, 0, 0], [0, 0, 0], [0.2, 0.3, 0.5]), (2, [0, 0, 2], [1, 2, -3], [0.6, 0.3, 0.1])
    rows = targets(steps, [3, 0, 3])
    # By seat, the last position expects margins of 1, -4, 3, and gets 1.5, -3, 1.5.
    assert rows.margins == pytest.approx(np.array([[-3.5, 2.25, 1.25], [-0.5, 2.5, -2]]))
    assert rows.wins[0] == pytest.approx([0.05, 0.55, 0.4])
    assert rows.advantages == pytest.approx([-3.5 / 8 - 0.3, -1.5 / 8 - 0.2])


@pytest.mark.parametrize(("is_exact", "over"), [(True, True), (True, False), (False, False)])
def test_an_exact_value_or_a_cut_ends_the_trace(is_exact, over):
    steps = (0, [0, 0], [0, 0], [0.5, 0.5]), (1, [0, 0], [3, -3], [1, 0])
    rows = targets(steps, [9, 0], over, exact=[False, is_exact])
    assert rows.margins.tolist() == [[-3, 3], [3, -3]][: 1 + is_exact]


def test_under_another_reward_the_advantage_is_of_that_reward_alone():
    rows = targets(CAPTURE, [0, 4], reward="misere", win_weight=None)
    assert rows.wins[:, 0] == pytest.approx([0.425, 0.45, 0])
    assert rows.advantages == pytest.approx([-0.175, -0.25, -0.9])


def test_an_unlikely_move_cuts_the_trace():
    steps = [(0, [0, 0], [0, 0], [0.5, 0.5])] * 2
    rows = targets(steps, [8, 0], log_prob=np.log(0.25), trace_power=0.5)
    assert rows.margins[:, 0] == pytest.approx([8 * 0.5 * 0.25**0.5, 8])


class Two(SimpleNamespace):
    def __len__(self):
        return 2


def samples(old_probs=(0.75, 0.25), labelled=False, **labels):
    """Two samples, which drew lines 0 and 1 with advantages of 1 and -1."""
    flags = {
        name: torch.tensor([labels.get(name, [0, 0, 0])] * 2) > 0
        for name in ("best", "keeps_result", "untried")
    }
    return Two(
        actions=torch.tensor([0, 1]),
        log_probs=torch.tensor(old_probs).log(),
        advantages=torch.tensor([1.0, -1.0]),
        masks=LOG_PROBS > -9,
        guided=torch.tensor([labelled] * 2),
        labelled=torch.tensor([labelled] * 2),
        arrays=flags,
        **flags,
    )


@pytest.mark.parametrize(
    ("old_probs", "loss"),
    [
        ([0.75, 0.25], 0),
        ([0.75 / 1.1, 0.25 / 0.9], -0.1),
        ([0.5, 0.5], -(1.2 - 0.8) / 2),
        ([0.75 / 0.8, 0.125], -(0.8 - 2) / 2),
    ],
)
def test_the_surrogate_gains_nothing_beyond_the_clip_but_still_loses(old_probs, loss):
    found = PPO(TrainConfig(clip=0.2), None).policy_loss(OUTPUTS, samples(old_probs))
    assert found == pytest.approx(loss, abs=1e-6)


def test_the_bonuses_count_each_legal_move_once_however_many_lines_it_has():
    by_move = torch.tensor([[0.75, 0.25, 0.25]] * 2).log()
    merged = {"log_probs": by_move - torch.tensor([1, 2, 2]).log(), "move_log_probs": by_move}
    for outputs in (OUTPUTS, merged):
        rows = samples()
        rows.masks = outputs["log_probs"] > -9
        assert ppo.entropy_loss(outputs, rows) == pytest.approx(-0.5623, abs=1e-4)
        assert ppo.exploration_loss(outputs, rows) == pytest.approx(0.8370, abs=1e-4)


def test_the_bonuses_fade():
    config = TrainConfig(entropy=1, exploration=2, schedule="averaged", decay_power=0.5)
    algorithm = PPO(config, None)
    share, algorithm.annealed = Schedule(config).rates(300, 0.1)
    assert [share, *algorithm.loss_weights().values()] == pytest.approx([0.5, 0.5, 0.5])


def test_labels_replace_ppos_bonuses():
    rows = samples([0.5, 0.5], labelled=True, best=[0, 1, 0], keeps_result=[1, 1, 0])
    assert guidance_loss(OUTPUTS, rows) == pytest.approx(-math.log(0.25) - math.log(1), abs=1e-5)
    assert ppo.entropy_loss(OUTPUTS, rows) == ppo.exploration_loss(OUTPUTS, rows) == 0
    assert guidance_loss(OUTPUTS, samples()) == 0


def test_a_label_moves_no_probability_to_or_from_an_untried_move():
    logits = torch.zeros(2, 3, requires_grad=True)
    rows = samples(labelled=True, best=[1, 0, 0], untried=[0, 0, 1])
    guidance_loss({"log_probs": logits.log_softmax(1)}, rows).backward()
    assert logits.grad[0].tolist() == pytest.approx([-0.25, 0.25, 0], abs=1e-6)


def test_adam_agrees_with_torchs():
    torch.manual_seed(0)
    ours = torch.randn(3, 4, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimizer = MuonWithAdam({"matrix": ours}, 0.1, 0.2, {})
    peer = torch.optim.AdamW([theirs], 0.1, (0.9, 0.99), weight_decay=0.2)
    for _ in range(5):
        theirs.grad = torch.randn(3, 4)
        optimizer.step(theirs.grad.flatten(), [True], 1)
        peer.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("second", [-3, 1, 0.3, -0.06])
def test_muon_steps_about_equally_far_in_every_direction(second):
    matrix = torch.ones(2, 4, requires_grad=True)
    gradient = torch.tensor([[3.0, 0, 0, 0], [0, second, 0, 0]])
    optimizer = MuonWithAdam({"hidden": matrix}, 0.5, 0.2, {"hidden": (2, 4)})
    optimizer.step(gradient.flatten(), [True], 1)
    steps = (0.9 - matrix.detach()) / (0.5 * 0.2 * math.sqrt(4))
    np.testing.assert_allclose(steps, gradient.sign(), rtol=0.17, atol=1e-5)


def test_the_published_weights_lean_towards_the_latest():
    average = {"matrix": np.zeros(1, np.float32), "count": np.array(0)}
    latest = {"matrix": np.full(1, 6, np.float32), "count": np.array(7)}
    averaged, linear = (Schedule(TrainConfig(schedule=each)) for each in ("averaged", "linear"))
    assert averaged.published(average, latest, 0) == latest
    assert averaged.published(average, latest, 18) == {"matrix": 2, "count": 7}
    assert linear.published(average, latest, 18) == latest
