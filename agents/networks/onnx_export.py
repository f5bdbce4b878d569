"""Writes a network as ONNX, so that it can play where there is no torch."""

import importlib.util
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.network import Network
from dab_agents.networks.outputs import trial_positions
from dab_agents.networks.torch_agent import CPU
from dab_env._internal.file_kinds import ONNX
from dab_env._internal.files import AnyPath, check_writable, write_atomically
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.observations import Graphs

FORMAT, VERSION = "dots-and-boxes onnx", 1
TOLERANCE = 1e-4
"""Of any probability, between onnxruntime and torch."""
_OBSERVATION_VERSIONS = {"graph": 1, "planes-v1": 1, "planes-v2": 2}
_FREE_AXES = {
    "observations": {0: "batch"},
    **{name: {0: "nodes"} for name in ("nodes", "node_batch")},
    **{name: {0: "moves"} for name in ("moves", "move_batch", "move_ends")},
    "edge_index": {1: "edges"},
    "edge_kind": {0: "edges"},
    "positions": {0: "batch"},
    "move_of_line": {0: "batch"},
}
# onnxruntime shares out only large inputs among its threads, and a race shows only now and then.
_LARGE_BATCH, _LARGE_CALLS, _THREADS = 512, 20, 4


class _Exported(nn.Module):
    """Takes a graph as its fields, and gives only the logits and any values."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.module, self.form = network.module, network.form
        self.heads = [head for head in ("logits", "values") if head in network.output_names]

    def forward(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        observations = inputs["observations"] if len(inputs) == 1 else Graphs(**inputs)
        outputs = self.form.read(self.module(observations))
        return [outputs[head] for head in self.heads]


def export_onnx(network: Network, path: AnyPath, size: tuple[int, int], players: int) -> None:
    """Writes the file only if onnxruntime agrees with torch on real positions."""
    check_writable(path, ONNX)
    if not all(map(importlib.util.find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise SettingError(
            "exporting needs the `onnx` extra: pip install onnx onnxscript onnxruntime"
        )
    network.move_to(CPU, torch.float32)
    network, spec = network.replica(size, players), network.spec
    batch = trial_positions(size, players)
    module, inputs = _Exported(network).eval(), _inputs(network, batch)
    with as_setting_error(f"torch's exporter does not take {spec.name}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are about the exporter's own insides
        program: Any = torch.onnx.export(
            module,
            kwargs={"inputs": inputs},
            input_names=list(inputs),
            output_names=module.heads,
            dynamic_shapes={"inputs": {name: _FREE_AXES[name] for name in inputs}},
            dynamo=True,
            verbose=False,
        )
    _mend(program.model)
    settings = {"format": FORMAT, "version": VERSION, "rows": size[0], "cols": size[1]}
    settings |= {"players": players, "observation": spec.observation}
    settings |= {"observation_version": _OBSERVATION_VERSIONS.get(spec.observation, 0)}
    settings["chain_features"] = str(spec.chain_features).lower()
    program.model.metadata_props.update({name: str(value) for name, value in settings.items()})
    content = program.model_proto.SerializeToString()
    with as_setting_error(f"onnxruntime cannot run {spec.name}"):
        _check_agreement(content, network, batch)
    write_atomically(path, content)


def _inputs(network: Network, batch: Batch) -> dict[str, Tensor]:
    seen = network.observe(batch)
    return dict(vars(seen)) if isinstance(seen, Graphs) else {"observations": seen}


def _mend(model: Any) -> None:
    """Replaces each ScatterND that combines values, and removes the stack traces' local paths.

    `index_add` exports as such a ScatterND, and onnxruntime's threads race on its repeated indices
    (onnxruntime issue 18048). ScatterElements on the flattened arrays is safe.
    """
    from onnxscript import ir, rewriter

    def scatter_nd(op: Any, data: Any, indices: Any, updates: Any, reduction: Any) -> Any:
        return op.ScatterND(data, indices, updates, reduction=reduction)

    def combines(_: Any, reduction: Any, **__: Any) -> bool:
        return reduction is not None and reduction.value != "none"

    def scatter_elements(op: Any, data: Any, indices: Any, updates: Any, reduction: Any) -> Any:
        shape, flat = op.Shape(data), op.Constant(value_ints=[-1])
        numbers = op.Range(op.Constant(value_int=0), op.Size(data), op.Constant(value_int=1))
        targets = op.GatherND(op.Reshape(numbers, shape, allowzero=1), indices)
        flattened = (op.Reshape(each, flat) for each in (data, targets, updates))
        scattered = op.ScatterElements(*flattened, reduction=reduction.value)
        return op.Reshape(scattered, shape, allowzero=1)

    rewriter.rewrite(model, [rewriter.RewriteRule(scatter_nd, scatter_elements, combines)])
    ir.passes.common.ClearMetadataAndDocStringPass()(model)


@torch.no_grad()
def _check_agreement(content: bytes, network: Network, batch: Batch) -> None:
    """Tries a large batch, and single positions, since a late one has no junction and no edge."""
    import onnxruntime

    options, module = onnxruntime.SessionOptions(), _Exported(network)
    options.intra_op_num_threads = _THREADS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    trials = [(batch.take([game]), 1) for game in range(len(batch))]
    trials.append((batch.take(np.arange(_LARGE_BATCH) % len(batch)), _LARGE_CALLS))
    for positions, calls in trials:
        inputs = _inputs(network, positions)
        arrays = {each.name: inputs[each.name].numpy() for each in session.get_inputs()}
        expected = _probabilities(module(inputs), inputs)
        for _ in range(calls):
            found = _probabilities([*map(torch.tensor, session.run(None, arrays))], inputs)
            if not (error := (found - expected).abs().max().item()) <= TOLERANCE:
                raise SettingError(
                    f"as ONNX, {network.spec.name} gives probabilities that are off by {error:.2g}"
                )


def _probabilities(outputs: list[Tensor], inputs: dict[str, Tensor]) -> Tensor:
    """A row for each position: of its lines, and then of its seats."""
    logits, *values = outputs
    if (rows := inputs.get("move_of_line")) is not None:
        logits = logits[rows].masked_fill(rows < 0, -torch.inf)
    return torch.cat([each.softmax(1) for each in (logits, *values)], 1)
