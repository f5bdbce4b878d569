import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from brute_force import play_out, position

from dab_agents import make_agent
from dab_agents.external import Forfeit
from dab_agents.networks.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from dab_agents.networks.graph.kernels import accelerator
from dab_agents.networks.graph.module import GraphNetwork
from dab_agents.networks.network import Network
from dab_agents.networks.shipped import FOLDER, PPO_ONLY, shipped_path
from dab_agents.networks.spec import NetworkSpec
from dab_agents.ppo import PPOAgent, TorchAgent
from dab_arena import evaluate, exploitability
from dab_env import Batch, FormatError, Game, SettingError, symmetries

SPEC = NetworkSpec("graph", "graph", False, {"width": 32, "rounds": 2})
RUN_1 = Path(__file__).parents[1] / "train/fixtures/run-1"


class InTorch(GraphNetwork):
    """A subclass is never accelerated."""


def weights(scale=20):
    made = Network(SPEC, (5, 5), 2, 0, GraphNetwork).weights()
    return made | {"policy": made["policy"] * scale, "value": made["value"] * 20}


def saved(folder, made):
    save_checkpoint(folder / "agent.safetensors", Checkpoint(made, (5, 5), 2, [], SPEC))
    return folder / "agent.safetensors"


def outputs_and_gradients(network, batch):
    """Of a loss in which every output has a weight of its own."""
    generator, outputs = torch.Generator().manual_seed(0), network.forward(batch)
    parts = outputs["log_probs"].clamp(min=-100), outputs["margins"], outputs["values"]
    loss = sum((each * torch.randn(each.shape, generator=generator)).sum() for each in parts)
    return outputs, torch.autograd.grad(loss, list(network.module.parameters()))


@pytest.mark.parametrize(
    ("size", "players"), [((5, 5), 2), ((1, 1), 4), ((4, 7), 3), ((12, 12), 2)]
)
def test_the_kernels_give_the_modules_outputs_and_gradients(size, players):
    assert accelerator.forward_digest() == accelerator.FORWARD_DIGEST
    fast, plain = (Network(SPEC, size, players, 0, kind) for kind in (GraphNetwork, InTorch))
    assert fast.is_accelerated and not plain.is_accelerated
    fast.load(weights(scale=2)), plain.load(weights(scale=2))
    lines = Game(size).line_count
    for count in (1, 40, 7):  # so that memory is grown, and reused
        lefts = np.linspace(lines, 1, count).astype(int).tolist()
        batch = Batch.of(*(position(size, left, left, players, left % 3) for left in lefts))
        (found, ours), (expected, torchs) = (outputs_and_gradients(n, batch) for n in (fast, plain))
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
        for own, theirs in zip(ours, torchs, strict=True):
            assert (
                own - theirs
            ).norm() <= 1e-3 * theirs.norm() + 1e-5  # on 1×1 some are only rounding
        played = [each.evaluator().predict(batch) for each in (fast, plain)]
        np.testing.assert_equal(played[0].move_of_line, played[1].move_of_line)
        np.testing.assert_allclose(played[0].margins, played[1].margins, atol=1e-2, rtol=1e-3)
        probs, wins = expected["log_probs"].detach().exp(), expected["values"].detach().softmax(1)
        for prediction in played:
            np.testing.assert_allclose(prediction.probs(), probs, atol=1e-4)
            np.testing.assert_allclose(prediction.wins, wins, atol=1e-3)


@pytest.mark.parametrize("players", [2, 4])
def test_one_position_gets_exactly_the_outputs_that_it_gets_in_a_batch(players):
    agent = make_agent("ppo", 1)
    moves = play_out([agent] * players, Game(4, players)).moves
    batch = Batch.of(*(Game(4, players, moves[:drawn]) for drawn in range(len(moves))))
    together = agent.predict(batch)
    for game in range(len(batch)):
        for alone, rows in zip(agent.predict(batch.take([game])), together, strict=True):
            assert np.array_equal(alone[0], rows[game])


def test_the_policy_covers_every_undrawn_line_and_ignores_symmetry(tmp_path):
    agent = PPOAgent(path=saved(tmp_path, weights(scale=2)))
    for seed in range(6):
        game = position((4, 4), 14 + 4 * seed, seed, careful=seed % 2)
        policy = agent.policy(game)
        assert list(policy) == game.legal_moves()
        assert min(policy.values()) > 0
        assert sum(policy.values()) == pytest.approx(1, abs=1e-4)
        for mirror in symmetries(4):
            image = agent.policy(Game(4, moves=mirror[game.moves]))
            assert {line: image[mirror[line]] for line in policy} == pytest.approx(policy, abs=1e-4)


def test_temperature_one_samples_the_policy_and_zero_breaks_ties_by_seed(tmp_path):
    path, game = saved(tmp_path, weights()), position((2, 3), 11, seed=1)
    agent = make_agent(f"ppo:{path},temperature=1", seed=0)
    counts = np.bincount([agent.choose(game) for _ in range(1500)], minlength=game.line_count)
    policy = agent.policy(game)
    assert {line: counts[line] / 1500 for line in policy} == pytest.approx(policy, abs=0.04)
    assert len({make_agent(f"ppo:{path}", seed).choose(Game(3)) for seed in range(20)}) > 1


@pytest.mark.parametrize("temperature", [0, 1e-9, 1])
def test_extreme_weights_never_give_an_illegal_line(tmp_path, temperature):
    made = weights()
    for matrix in made.values():
        matrix *= 1e12
    agent = PPOAgent(0, saved(tmp_path, made), temperature)
    assert play_out([agent, agent], Game(4)).over


def rewritten(path, change):
    tensors = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["dots-and-boxes"])
    del header["sha256"]  # as in a released file
    change(tensors, header)
    return safetensors.numpy.save(tensors, {"dots-and-boxes": json.dumps(header)})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: b"", "truncated"),
        (lambda path: path.read_bytes()[:100], "truncated"),
        (lambda path: path.read_bytes()[:-1], "truncated"),
        (lambda path: pickle.dumps({"weights": 1}), "not a dots-and-boxes checkpoint"),
        (lambda path: safetensors.numpy.save({"a": np.zeros(1)}), "but not a"),
        (lambda path: rewritten(path, lambda _, header: header.update(version=4)), "newer"),
        (lambda path: rewritten(path, lambda _, header: header.update(architecture=2)), "newer"),
        (lambda path: rewritten(path, lambda _, header: header.update(feature_set=2)), "newer"),
        (lambda path: rewritten(path, lambda _, header: header.update(width=48)), "shape"),
        (lambda path: rewritten(path, lambda _, header: header.pop("players")), "damaged"),
        (lambda path: rewritten(path, lambda tensors, _: tensors.pop("value")), "missing"),
        (lambda path: rewritten(path, lambda tensors, _: tensors["value"].fill(np.nan)), "finite"),
        (lambda path: rewritten(path, lambda tensors, _: tensors["value"].fill(0)), "zeros"),
        (lambda path: path.read_bytes()[:-4] + bytes(4), "checksum"),
        (lambda path: path.read_bytes().replace(b'players\\": 2', b'players\\": 3'), "checksum"),
    ],
)
def test_a_bad_checkpoint_is_refused_with_its_cause(tmp_path, spoil, cause):
    path = saved(tmp_path, weights())
    path.write_bytes(spoil(path))
    with pytest.raises(FormatError, match=cause):
        make_agent(f"ppo:{path}")


@pytest.mark.parametrize("name", ["my runs, 2", "lr=0.1,seed=2", "a,temperature=hot"])
def test_a_path_may_hold_commas_spaces_and_what_looks_like_options(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    assert make_agent(f"ppo:{saved(folder, weights())},temperature=1").choose(Game(1)) in range(4)
    (folder / "agent.safetensors").rename(folder / "policy.safetensors")
    for options in ("", ",temperature=1"):
        assert make_agent(f"ppo:{folder}{options}").choose(Game(1)) in range(4)


@pytest.mark.parametrize("path", [RUN_1, RUN_1 / "policy.safetensors"])
def test_a_checkpoint_of_format_1_still_computes_the_same_policy(path):
    for known in json.loads((RUN_1.parent / "run-1-policies.json").read_text()):
        policy = PPOAgent(path=path).policy(Game(known["size"], known["players"], known["moves"]))
        assert list(policy.values()) == pytest.approx(known["policy"], abs=1e-4)


def test_each_board_gets_the_nearest_shipped_agent():
    for size, side in {(1, 1): 3, (3, 3): 3, (4, 5): 5, (5, 5): 5, (7, 7): 7, (12, 12): 7}.items():
        for players in (2, 3, 4):
            checkpoint = load_checkpoint(shipped_path(size, players))
            assert (checkpoint.size, checkpoint.players) == ((side, side), players)
            for run in checkpoint.history:
                assert run["command"].startswith("dab train")
                assert min(run["steps"], run["cpu_seconds"]) > 0
    assert sum(path.stat().st_size for path in FOLDER.glob("*.safetensors")) < 20e6


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_shipped_agents_beat_hard(players):
    assert evaluate("ppo", "hard", players=players, games=600, seed=7).win_rate.low > 1 / players


def test_the_baseline_learnt_by_self_play_alone_and_beats_hard():
    for run in load_checkpoint(PPO_ONLY).history:
        assert not run["config"]["guidance"] and run["config"]["self_play"] == 1
        assert run["config"]["opponents"] is None
    assert evaluate("ppo-only", "hard", games=300, seed=7).win_rate.low > 0.7


@pytest.mark.parametrize("size", [2, (2, 3)])
def test_nothing_exploits_the_shipped_agent_on_the_smallest_boards(size):
    assert [seat.gap for seat in exploitability("ppo", size=size)] == [0, 0]


def test_a_half_zeroed_checkpoint_without_a_checksum_is_refused(tmp_path):
    whole = shipped_path((5, 5), 3).read_bytes()
    (tmp_path / "torn").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(FormatError, match="damaged"):
        make_agent(f"ppo:{tmp_path / 'torn'}")


@pytest.mark.parametrize("players", [2, 3])
def test_evaluate_gives_each_games_policy_and_values_from_its_mover(players):
    games = [position((3, 3), left, left, players) for left in range(25)]
    agent, batch = PPOAgent(), Batch.of(*games)
    probs, values = agent.evaluate(batch)
    assert ((probs > 0) <= batch.masks()).all() and values.shape == (25, players)
    assert probs.sum(1) == pytest.approx(1 - batch.over, abs=1e-4)
    assert values.sum(1) == pytest.approx(1, abs=1e-4)
    for game, own_probs, own_values in zip(games, probs, values, strict=True):
        assert own_probs[game.legal_moves()] == pytest.approx(list(agent.policy(game).values()))
        scores = np.roll(game.scores, -game.to_move)
        if scores.max() > 4:
            assert own_values[scores.argmax()] > 0.5


class Ranking(torch.nn.Module):
    """Likes the highest line best, drawn or not, unless dropout is on."""

    def __init__(self, lines=12, scale=1.0):
        super().__init__()
        self.logits, self.dropout, self.calls = (
            torch.arange(lines) * scale,
            torch.nn.Dropout(0.9),
            0,
        )

    def forward(self, observations):
        self.calls += 1
        return self.dropout(self.logits.expand(len(observations), -1))


def test_a_torch_agent_masks_is_asked_in_batches_and_leaves_its_module_training():
    module = Ranking()
    games = [Game(2, moves=range(11, last, -1)) for last in range(11, -1, -1)]
    assert TorchAgent(module).choose_batch(Batch.of(*games)).tolist() == [*range(11, -1, -1)]
    assert module.calls <= 3 and module.dropout.training  # two calls try it on other positions
    lines = TorchAgent(module, temperature=1, seed=0).choose_batch(Batch.of(*[games[1]] * 2000))
    assert lines.max() == 10 and (lines == 10).mean() == pytest.approx(1 - 1 / np.e, abs=0.04)
    module.calls = 0
    evaluate(TorchAgent(module), size=2, games=1000)
    assert module.calls < 200


@pytest.mark.parametrize(
    ("module", "cause"),
    [(Ranking(11), "shape"), (Ranking(scale=np.nan), "finite"), (torch.nn.Linear(1, 1), "crashed")],
)
def test_a_torch_agent_that_cannot_choose_says_why(module, cause):
    with pytest.raises(Forfeit, match=cause):
        TorchAgent(module).choose(Game(2))


class Dense(torch.nn.Module):
    def __init__(self, observation_shape, lines, players, hidden=4):
        super().__init__()
        self.first = torch.nn.Linear(int(np.prod(observation_shape)), hidden)
        self.second, self.sizes = torch.nn.Linear(hidden, lines + players), (lines, players)

    def forward(self, observations):
        return self.second(self.first(observations.flatten(1))).split(self.sizes, 1)


def test_a_module_from_a_users_own_loop_evaluates_and_is_saved_as_a_checkpoint(tmp_path):
    agent, path = TorchAgent(Dense((7, 5, 5), 12, 2, hidden=9)), tmp_path / "own.safetensors"
    batch = Batch.of(Game(2, moves=[3]), Game(2, moves=range(12)))
    probs, values = agent.evaluate(batch)
    assert probs[0, 3] == 0 and probs.sum(1) == pytest.approx([1, 0])
    assert values.sum(1) == pytest.approx(1)
    with pytest.raises(SettingError, match="do not fit"):
        agent.save(path, size=2)
    assert not path.exists()
    assert agent.save(path, size=2, network_options={"hidden": 9}).startswith(f"ppo:{path},network")
    np.testing.assert_allclose(PPOAgent(path=path, network=Dense).evaluate(batch)[0], probs)


def test_a_resnet_of_checkpoint_version_2_plays_as_it_did():
    known = json.loads((RUN_1.parent / "resnet-2-policy.json").read_text())
    policy = PPOAgent(path=RUN_1.parent / "resnet-2.safetensors").policy(Game(2, 2, known["moves"]))
    assert list(policy.values()) == pytest.approx(known["policy"], abs=1e-5)
