import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
from brute_force import position
from training import TINY

from dab_agents import make_agent
from dab_agents.networks.baselines import MLP
from dab_agents.ppo import TorchAgent
from dab_app.cli import main
from dab_env import Batch
from dab_env._internal.file_kinds import ONNX
from dab_env._internal.files import check_writable
from dab_train import train

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
OWN = [f"py:{EXAMPLES / name}.py:Net" for name in ("my_net", "owners", "graph_net")]


class Public(MLP):
    """Ends as public AlphaZeros do."""

    def forward(self, observations):
        logits, values = super().forward(observations)
        return logits.softmax(1), values[:, 0].tanh()


class Accumulating(MLP):
    """Adds twice into each cell of a table, by two indices, of which one is negative."""

    def forward(self, observations):
        logits, values = super().forward(observations)
        rows = torch.arange(logits.shape[0]).repeat(2)
        table = logits.new_zeros(logits.shape[0], 2, 24)
        table = table.index_put((rows, -torch.ones_like(rows)), logits.repeat(2, 1), True)
        return table[:, 1], values


def compiled(*shapes):
    return torch.compile(MLP(*shapes), backend="eager")


HERE = [f"py:{__file__}:{name}" for name in ("Public", "Accumulating", "compiled")]


@pytest.mark.parametrize("network", ["mlp", "resnet", "graph", *OWN, *HERE])
def test_onnxruntime_gives_the_agents_probabilities(tmp_path, network):
    run = train(dataclasses.replace(TINY, steps=1, network=network), tmp_path / "run", quiet=True)
    file = tmp_path / "net.onnx"
    assert main(["export", str(run.folder), "--network", network, "--out", str(file)]) == 0
    assert b'.py", line' not in file.read_bytes() and b"site-packages" not in file.read_bytes()
    check_writable(file, ONNX)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(file, options)
    settings = session.get_modelmeta().custom_metadata_map
    assert (settings["rows"], settings["players"], settings["version"]) == ("3", "2", "1")
    assert "ScatterND" not in {node.op_type for node in onnx.load(file).graph.node}
    batch = Batch.of(*[position((3, 3), left, left) for left in range(1, 25)] * 20)
    seen = batch.observe(settings["observation"], settings["chain_features"] == "true")
    if settings["observation"] == "graph":
        inputs = {each.name: getattr(seen, each.name) for each in session.get_inputs()}
        logits, values = session.run(["logits", "values"], inputs)
        sizes = np.bincount(seen.move_of_line[seen.move_of_line >= 0])
        logits = (logits - np.log(sizes))[seen.move_of_line]
    else:
        logits, values = session.run(["logits", "values"], {"observations": seen.astype("float32")})
    found = np.where(batch.masks(), logits, -np.inf), values
    for own, expected in zip(found, make_agent(run.agent).evaluate(batch), strict=True):
        np.testing.assert_allclose(torch.tensor(own).softmax(1), expected, atol=1e-4)


class PolicyAlone(MLP):
    def forward(self, observations):
        return super().forward(observations)[0]


def test_a_network_without_values_exports_its_logits(tmp_path):
    TorchAgent(PolicyAlone((7, 7, 7), 24, 2)).save(tmp_path / "net", size=3)
    words = ["--network", f"py:{__file__}:PolicyAlone", "--out", str(tmp_path / "net.onnx")]
    assert main(["export", str(tmp_path / "net"), *words]) == 0
    assert [each.name for each in onnx.load(tmp_path / "net.onnx").graph.output] == ["logits"]


class Branching(MLP):
    def forward(self, observations):
        return super().forward(observations if observations.sum() > 99 else -observations)


def test_nothing_is_written_for_a_network_that_is_not_named_or_cannot_be_exported(tmp_path, capsys):
    name = f"py:{__file__}:Branching"
    train(dataclasses.replace(TINY, steps=1, network=name), tmp_path / "run", quiet=True)
    words = ["export", str(tmp_path / "run"), "--out", str(tmp_path / "net.onnx")]
    for more, cause in {(): "add --network", ("--network", name): "does not take"}.items():
        assert main([*words, *more]) == 2 and cause in capsys.readouterr().err
    assert not (tmp_path / "net.onnx").exists()
