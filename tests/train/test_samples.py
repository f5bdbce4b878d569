"""What a loss sees: positions, labels and targets, all as the network saw them."""

import itertools

import numpy as np
import pytest
import torch
from training import rows_of, seen_by_a_loss

from dab_agents.search.moves import after_free_captures
from dab_agents.solver import Solver
from dab_arena.exact import masks_in_exam
from dab_env import Game, SettingError
from dab_env.rules import win_shares


def leads_after(samples, row):
    """The mover's lead now, and its final lead after each line under perfect play."""
    positions = samples.positions
    game = Game(positions.size, moves=np.flatnonzero(~samples.masks[row].numpy()))
    scores, mover = positions.scores[row], positions.to_move[row]
    lead = int(scores[mover] - scores[1 - mover])
    return lead, {line: lead + value for line, value in Solver(1).line_values(game).items()}


@pytest.mark.parametrize("network", ["graph", "mlp", "resnet"])
def test_the_solvers_labels_are_exact_for_every_line_of_the_turned_board(network):
    seen = seen_by_a_loss(size="3x4", network=network, steps=2000)
    labelled = [(samples, row) for samples, row in rows_of(seen) if samples.labelled[row]]
    assert len(labelled) > 100
    for samples, row in labelled[:: len(labelled) // 100]:
        lead, leads = leads_after(samples, row)
        best = max(leads.values())
        assert samples.margins[row].tolist() == [(best - lead) / 8, (lead - best) / 8]
        assert samples.wins[row, 0] == (1 + np.sign(best)) / 2
        assert not (samples.best[row] & ~samples.masks[row]).any()
        for line, after in leads.items():
            assert samples.best[row, line] == (after == best)
            assert samples.keeps_result[row, line] == (after >= min(max(best, 0), 1))


@pytest.mark.parametrize(("size", "players"), [(3, 2), ("2x3", 3), (3, 4)])
def test_final_owners_agree_with_the_observation_and_the_outcome(size, players):
    settings = {"gae_lambda": 1, "trace_power": 0, "guidance": False}
    for _, samples in seen_by_a_loss(
        ["final_owners"], size=size, players=players, network="mlp", **settings
    ):
        owners, planes = samples.final_owners, samples.observations
        assert owners.dtype == torch.int64 and owners.shape[1:] == samples.positions.size
        owned = planes[:, 3 : 3 + players, 1::2, 1::2]
        assert ((owners == owned.argmax(1)) | (owned.sum(1) == 0)).all()
        scores = torch.nn.functional.one_hot(owners, players).sum((1, 2))
        np.testing.assert_allclose(samples.wins, win_shares(scores), atol=1e-6)
        to_come = scores - owned.sum((2, 3))
        margins = (players * to_come - to_come.sum(1, keepdim=True)) / (players - 1)
        np.testing.assert_allclose(samples.margins * 8, margins, atol=1e-5)


def test_a_guided_run_that_reads_final_owners_plays_its_games_to_the_end():
    for _, samples in seen_by_a_loss(["final_owners"], size=4, steps=2000):
        assert set(samples.final_owners.unique().tolist()) == {0, 1}
    with pytest.raises(SettingError, match="read it every time"):
        [samples.final_owners for _, samples in seen_by_a_loss(size=4)]


@pytest.mark.parametrize("network", ["graph", "mlp", "resnet"])
@pytest.mark.parametrize("guidance", [False, True])
def test_the_policy_that_learns_is_the_one_that_acted_on_every_board(network, guidance):
    seen = seen_by_a_loss(size=4, network=network, guidance=guidance, games=24)
    for outputs, samples in seen:
        fresh, actions = ~samples.replayed, samples.actions[:, None]
        assert samples.masks.gather(1, actions).all()
        assert (outputs["log_probs"].exp() * samples.masks).sum(1).tolist() == pytest.approx(
            [1] * len(samples), abs=1e-5
        )
        torch.testing.assert_close(
            outputs["log_probs"].gather(1, actions)[fresh, 0], samples.log_probs[fresh]
        )
    assert {samples.positions.size for _, samples in seen} == (
        {(4, 4)} if network == "mlp" else {(3, 3), (4, 4)}
    )


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("guidance", [False, True])
def test_ppo_learns_from_some_free_captures_but_not_from_most(players, guidance):
    seen = seen_by_a_loss(size=4, players=players, init="ppo", guidance=guidance, games=64)
    games = [
        Game(4, moves=np.flatnonzero(~samples.masks[row].numpy())) for samples, row in rows_of(seen)
    ]
    is_free = [after_free_captures(game).moves != game.moves for game in games]
    assert len(games) > 200 and 0 < np.mean(is_free) < 0.2


def test_positions_are_turned_unless_augmentation_is_off():
    class Lowest:
        def choose(self, game):
            return game.legal_moves()[0]

    def first_replies(augment):
        settings = {"opponents": Lowest(), "self_play": 0, "empty_starts": 1, "guidance": False}
        seen = seen_by_a_loss(size=2, network="mlp", augment=augment, games=100, **settings)
        masks = torch.cat([samples.masks for _, samples in seen])
        return len(masks[masks.sum(1) == 11].unique(dim=0))

    assert (first_replies(False), first_replies(True)) == (1, 8)


def test_search_labels_reach_past_the_solvers_and_improve_on_the_network():
    settings = {"size": 5, "init": "ppo", "earliest_start": 0.42, "games": 150, "minibatch": 512}
    seen = seen_by_a_loss(**settings, label_nodes=30, search_nodes=100_000)
    searched = [
        (s, row)
        for s, row in rows_of(seen)
        if s.untried[row].any() and 31 <= s.masks[row].sum() <= 34
    ]
    assert len(searched) > 100
    boxes_lost = np.zeros(2)
    for samples, row in searched[:150]:
        _, leads = leads_after(samples, row)
        labelled = np.mean([leads[line] for line in samples.best[row].nonzero()[:, 0].tolist()])
        boxes_lost += max(leads.values()) - np.array([labelled, leads[int(samples.actions[row])]])
    assert boxes_lost[0] < 0.8 * boxes_lost[1]


@pytest.mark.parametrize(("network", "players"), [("graph", 3), ("resnet", 4), ("mlp", 3)])
def test_search_labels_take_their_values_from_what_follows_and_not_from_the_critic(
    network, players
):
    """The network is untrained, so its own guesses are about 0 boxes and an equal share."""
    seen = seen_by_a_loss(
        size=2, players=players, network=network, self_play=1, games=200, search_nodes=9999
    )
    last = [(samples, row) for samples, row in rows_of(seen) if samples.masks[row].sum() == 1]
    assert len(last) >= 5
    for samples, row in last:
        scores = np.roll(samples.positions.scores[row], -samples.positions.to_move[row])
        left = 4 - scores.sum()
        scores[0] += left
        assert samples.labelled[row]
        assert (8 * samples.margins[row]).tolist() == pytest.approx(
            [left] + [-left / (players - 1)] * (players - 1), abs=1e-5
        )
        assert samples.wins[row].tolist() == pytest.approx(win_shares(scores), abs=1e-6)
    for _, samples in seen:
        assert (samples.best.any(1) == samples.labelled).all()
        assert not (samples.best & (samples.untried | ~samples.masks)).any()


@pytest.mark.parametrize("network", ["graph", "resnet"])
def test_alphazero_learns_a_search_policy_that_is_turned_with_the_board(network):
    seen = seen_by_a_loss(
        size=3, network=network, algorithm="alphazero", sims=4, guidance=False, steps=1500, games=16
    )
    for _, samples in seen:
        policy = samples.search_policy
        assert (policy * samples.masks).sum(1).tolist() == pytest.approx(
            [1] * len(samples), abs=1e-4
        )
        assert not samples.labelled.any()


@pytest.mark.parametrize("settings", [{"guidance": False}, {"players": 3}])
def test_plain_ppo_uses_no_labels(settings):
    assert not any(samples.labelled.any() for _, samples in seen_by_a_loss(size=3, **settings))


def test_positions_that_are_already_learnt_are_mostly_dropped():
    settings = {"size": 3, "self_play": 1, "games": 200, "earliest_start": 0.3, "minibatch": 32}
    new, trained = (
        len(list(rows_of(seen_by_a_loss(**settings, **init)))) for init in ({}, {"init": "ppo"})
    )
    assert 0 < trained < 0.6 * new


def test_the_exams_positions_are_held_out_but_for_the_first_moves_of_a_game():
    def lines_drawn_in_exam_positions(**settings):
        seen = seen_by_a_loss(games=100, empty_starts=0.5, **settings)
        masks = np.concatenate([s.masks.numpy() for _, s in seen if s.positions.size == (3, 3)])
        return set((~masks[masks_in_exam(3, masks)]).sum(1).tolist())

    for size in (3, 5):
        assert 1 in (drawn := lines_drawn_in_exam_positions(size=size)) and max(drawn) < 4
    assert max(lines_drawn_in_exam_positions(size=3, hold_out_exam=False)) >= 4


def test_other_sizes_are_played_by_any_network_that_takes_them():
    seen = seen_by_a_loss(size=3, network="resnet", other_sizes=["1x2", 4], steps=2000)
    sizes = {
        (samples.positions.size, samples.masks.shape[1])
        for _, samples in itertools.islice(seen, 3, None)
    }
    assert sizes == {((3, 3), 24), ((1, 2), 7), ((4, 4), 40)}


@pytest.mark.parametrize(("size", "is_nearly_all_labelled"), [(3, True), (5, False)])
def test_labels_take_the_place_of_advantages_unless_that_would_leave_none(
    size, is_nearly_all_labelled
):
    seen = seen_by_a_loss(size=size, network="mlp", steps=4000, minibatch=32)
    labelled, replayed, advantages = (
        torch.cat([getattr(samples, name) for _, samples in seen[2:]])
        for name in ("labelled", "replayed", "advantages")
    )
    assert (labelled.float().mean() > 0.8) == is_nearly_all_labelled and replayed.any()
    assert advantages[~labelled].all() and not advantages[replayed].any()
    with_advantage = (advantages[labelled & ~replayed] != 0).float().mean()
    assert with_advantage > 0.8 if is_nearly_all_labelled else with_advantage == 0
    assert advantages.abs().max() < 32**0.5
