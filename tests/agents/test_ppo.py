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
from dab_agents.ppo import PPOAgent, TorchAgent
from dab_agents.ppo.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from dab_agents.ppo.graph.encoding import encode
from dab_agents.ppo.graph.inference import forward, new_workspace
from dab_agents.ppo.graph.network import GraphModule, to_graphs
from dab_agents.ppo.graph.weights import BOX_UNIT, random_weights
from dab_agents.ppo.shipped import FOLDER, PPO_ONLY, shipped_path
from dab_arena import evaluate, exploitability
from dab_env import Batch, FormatError, Game, symmetries
from dab_env.game import records_of

RUN_1 = Path(__file__).parents[1] / "train/fixtures/run-1"


def weights(scale=20):
    made = random_weights(32, 2, np.random.default_rng(0))
    made.policy[:] *= scale
    made.value[:] *= 20
    return made


def saved(folder, made):
    save_checkpoint(folder / "agent.safetensors", Checkpoint(made._asdict(), (5, 5), 2, []))
    return folder / "agent.safetensors"


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_kernel_and_torch_compute_the_same_network(players):
    made = weights()
    encoder, inputs, work = new_workspace(32)
    sizes = [(1, 1), (3, 3), (5, 5), (4, 7), (12, 12)]
    games = [
        position(size, 3 + 9 * seed, seed, players, seed % 3) for seed, size in enumerate(sizes * 3)
    ]
    for index, game in enumerate(games):
        encode(*records_of(game), encoder, inputs, index)
    forward(made, inputs, work, len(games), players)
    graphs = to_graphs(inputs, len(games), torch.device("cpu"), torch.float32)
    with torch.no_grad():
        log_policy, margins, win_logits = GraphModule(made)(graphs, players)
    probs = log_policy.exp().flatten()[graphs.places]
    values = work.values[: len(games)]
    np.testing.assert_allclose(work.probs[: len(probs)], probs, atol=1e-4)
    np.testing.assert_allclose(values[:, :players], margins * BOX_UNIT, atol=1e-2, rtol=1e-4)
    np.testing.assert_allclose(values[:, 4:][:, :players], win_logits.softmax(1), atol=1e-4)


def test_gradients_match_finite_differences():
    encoder, inputs, _ = new_workspace(32)
    for index in range(4):
        encode(*records_of(position((4, 4), 20 + 3 * index, index)), encoder, inputs, index)
    network = GraphModule(weights())
    graphs = to_graphs(inputs, 4, torch.device("cpu"), torch.float32)

    def loss():
        return network(graphs, 2).log_policy[:, 1].sum()

    loss().backward()
    gradient = network.node_in.grad
    with torch.no_grad():
        step = 1e-3 * gradient / gradient.norm()
        network.node_in += step
        above = loss()
        network.node_in -= 2 * step
        assert (above - loss()) / 2e-3 == pytest.approx(gradient.norm().item(), rel=0.03)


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
    for matrix in made:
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
        (lambda path: rewritten(path, lambda _, header: header.update(version=3)), "newer"),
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
        assert not run["config"]["guidance"] and run["config"]["self_play"] in (None, 1)
        assert run["config"]["opponents"] == ["easy", "medium", "hard", "past"]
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
    assert module.calls == 1 and module.dropout.training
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
