"""Advantages, the loss's terms and the optimiser, against sums done by hand."""

import math

import numpy as np
import pytest
import torch

from dab_agents.ppo.prediction import ILLEGAL, Prediction
from dab_train import TrainConfig
from dab_train.ppo.advantages import lambda_returns
from dab_train.ppo.loss import Targets, clipped_surrogate, entropy_of, mean_log_prob, ppo_loss
from dab_train.ppo.optimizer import Optimizer
from dab_train.ppo.schedule import averaged, rates_at
from dab_train.selfplay.samples import BEST, FIRST_OF_MOVE, KEEPS_RESULT, UNTRIED

LOG_POLICY = torch.tensor([[math.log(0.75), math.log(0.25), ILLEGAL]] * 2)


def test_returns_skip_unused_steps_stop_at_exact_values_and_change_no_input():
    values, rewards = np.array([[1.0, 9, 2, 4]] * 2), np.array([[0.0, 0, 0, 8]] * 2)
    valid, exact = np.array([[1, 0, 1, 1]] * 2, bool), np.array([[0] * 4, [0, 0, 1, 0]], bool)
    returns = lambda_returns(values, rewards, valid, exact, gamma=1, gae_lambda=0.25)
    assert returns.tolist() == [[2.75, 0, 5, 8], [2, 0, 5, 8]]
    assert values.tolist() == [[1, 9, 2, 4]] * 2 and rewards.sum() == 16


def test_the_surrogate_gains_nothing_beyond_the_clip_but_still_loses():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.1]), torch.tensor([2.0, -2, 2, -2, 2])
    expected = [2.4, -3, 1, -1.6, 2.2]
    assert clipped_surrogate(ratio, advantage, 0.2).tolist() == pytest.approx(expected)


def test_the_bonuses_count_legal_moves_only():
    assert entropy_of(LOG_POLICY)[0] == pytest.approx(0.5623, abs=1e-4)
    assert mean_log_prob(LOG_POLICY, LOG_POLICY > -9)[0] == pytest.approx(-0.8370, abs=1e-4)


def loss_of(old_probs, labels, **settings):
    """Two samples, which played moves 0 and 1 with advantages of 3 and 1: normalised, 1 and -1."""
    targets = Targets(
        move=torch.tensor([0, 1]),
        log_prob=torch.tensor(old_probs).log(),
        advantage=torch.tensor([3.0, 1.0]),
        margins=torch.tensor([[1.0, -1.0], [0.0, 0.0]]),
        wins=torch.tensor([[1.0, 0.0], [0.5, 0.5]]),
        is_labelled=torch.tensor([any(labels)] * 2),
        move_flags=torch.tensor([[FIRST_OF_MOVE | labels[0], FIRST_OF_MOVE | labels[1], 0]] * 2),
    )
    prediction = Prediction(LOG_POLICY, torch.zeros(2, 2), torch.zeros(2, 2))
    config = TrainConfig(**{"entropy": 0, "exploration": 0} | settings)
    return (
        float(ppo_loss(prediction, targets, config.clip, rates_at(config, 300, 0.75))[0])
        - 0.5
        - math.log(2)
    )


def test_the_loss_falls_as_the_better_move_gains_until_the_clip():
    assert loss_of([0.75, 0.25], (0, 0)) == pytest.approx(0, abs=1e-3)
    assert loss_of([0.75 / 1.1, 0.25 / 0.9], (0, 0)) == pytest.approx(-0.1, abs=1e-3)
    assert loss_of([0.5, 0.5], (0, 0)) == pytest.approx(-(1.2 - 0.8) / 2, abs=1e-3)


def test_the_bonuses_fade():
    loss = loss_of([0.75, 0.25], (0, 0), entropy=1, exploration=2)
    assert loss == pytest.approx(-0.5 * 0.5623 + 0.5 * 0.8370, abs=1e-3)


def test_labels_replace_ppos_terms():
    loss = loss_of([0.5, 0.5], (KEEPS_RESULT, BEST | KEEPS_RESULT), entropy=1)
    assert loss == pytest.approx(-math.log(0.25) - math.log(1), abs=1e-5)


def test_a_label_moves_no_probability_to_or_from_an_untried_move():
    logits = torch.zeros(1, 3, requires_grad=True)
    flags = torch.tensor([[BEST, 0, UNTRIED]]) | FIRST_OF_MOVE
    zero, wins = torch.zeros(1), torch.full((1, 2), 0.5)
    targets = Targets(zero.long(), zero, zero, wins, wins, zero == 0, flags)
    prediction = Prediction(logits.log_softmax(1), None, wins)
    ppo_loss(prediction, targets, 0.2, rates_at(TrainConfig(), 0, 0))[0].backward()
    assert logits.grad[0].tolist() == pytest.approx([-0.5, 0.5, 0], abs=1e-6)


def test_adam_agrees_with_torchs():
    torch.manual_seed(0)
    ours = torch.randn(3, 4, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimizer = Optimizer({"matrix": ours}, {}, torch.float32)
    peer = torch.optim.AdamW([theirs], 0.1, (0.9, 0.99), weight_decay=0.2)
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(3, 4)
        optimizer.step(0.1, 0.2)
        peer.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("second", [-3, 1, 0.3, -0.06])
def test_muon_steps_about_equally_far_in_every_direction(second):
    matrix = torch.ones(2, 4, requires_grad=True)
    matrix.grad = torch.tensor([[3.0, 0, 0, 0], [0, second, 0, 0]])
    Optimizer({"hidden": matrix}, {"hidden": (2, 4)}, torch.float32).step(0.5, 0.2)
    steps = (0.9 - matrix.detach()) / (0.5 * 0.2 * math.sqrt(4))
    np.testing.assert_allclose(steps, matrix.grad.sign(), rtol=0.17, atol=1e-5)


def test_the_published_weights_lean_towards_the_latest():
    average = {"matrix": np.zeros(1, np.float32), "count": np.array(0)}
    latest = {"matrix": np.full(1, 6, np.float32), "count": np.array(7)}
    assert averaged(TrainConfig(), average, latest, 0) == latest
    assert averaged(TrainConfig(), average, latest, 18) == {"matrix": 2, "count": 7}
    assert averaged(TrainConfig(schedule="linear"), average, latest, 18) == latest
