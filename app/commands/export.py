"""`dab export`: a trained network as an ONNX file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.shipped import shipped_path
from dab_app.commands.flags import BoardSize, Name, Number, Words, parse_flags
from dab_app.commands.outputs import check_files
from dab_env._internal.escaping import printable
from dab_env._internal.file_kinds import ONNX
from dab_env.errors import SettingError
from dab_env.geometry import check_players, parse_size


@dataclass(frozen=True)
class Flags:
    """Write a network as ONNX, if onnxruntime then agrees with torch."""

    run: Annotated[Words, tyro.conf.arg(metavar="RUN")] = ()
    """A run folder or a checkpoint, or `ppo` for the shipped network."""
    out: Annotated[Path, tyro.conf.arg(metavar="OUT")] = Path("network.onnx")
    """The file to write."""
    network: Annotated[Name, tyro.conf.arg(metavar="PY")] = None
    """Your own network's class, as in py:net.py:Net."""
    size: Annotated[BoardSize, tyro.conf.arg(metavar="RxC")] = None
    """The board; by default the one that it was trained on."""
    players: Number = None
    """By default as many as it was trained for."""


def main(arguments: Sequence[str]) -> None:
    """Exports the run that the command line names."""
    flags = parse_flags(Flags, "dab export", arguments)
    if len(flags.run) != 1:
        raise SettingError("name one run, as in `dab export runs/mine --out mine.onnx`")
    check_files(flags, out=ONNX)
    size = None if flags.size is None else parse_size(flags.size)
    players = None if flags.players is None else check_players(flags.players)
    is_shipped = flags.run[0] == "ppo"
    checkpoint = load_checkpoint(
        shipped_path(size or (5, 5), players or 2) if is_shipped else flags.run[0]
    )
    code = checkpoint.code_to_use(flags.network)
    from dab_agents.networks.network import Network  # torch is slow to import
    from dab_agents.networks.onnx_export import export_onnx

    network = Network.of(checkpoint, code)
    export_onnx(network, flags.out, size or checkpoint.size, players or checkpoint.players)
    print(f"Saved {printable(str(flags.out))}")
