"""Writes a `.npz` file a few rows at a time.

`np.savez` needs every array whole, in memory or in an uncompressed file, and a data set's
observations may take a hundred gigabytes that way.
"""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib import format as npy

from dab_env._internal.files import AnyPath, atomic_file
from dab_env._internal.jit import Array

Arrays: TypeAlias = Mapping[str, Array]


def write_npz(
    path: AnyPath, rows: int, chunks: Iterable[Arrays], constants: Mapping[str, Any]
) -> None:
    """Joins `chunks`, which have `rows` rows in all. Put the largest array first in each.

    An archive takes one array at a time, so all but the first wait in temporary files.
    """
    with (
        atomic_file(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        contextlib.ExitStack() as stack,
    ):

        def member(name: str) -> IO[bytes]:
            return stack.enter_context(archive.open(f"{name}.npy", "w", force_zip64=True))

        def temporary() -> IO[bytes]:
            # Beside the archive, since the system's temporary folder may be held in memory.
            return stack.enter_context(tempfile.TemporaryFile(dir=Path(path).resolve().parent))

        sinks: dict[str, IO[bytes]] = {}
        for chunk in chunks:
            for name, array in chunk.items():
                if name not in sinks:
                    sinks[name] = temporary() if sinks else member(name)
                    header = {"descr": array.dtype.str, "fortran_order": False}
                    header["shape"] = rows, *array.shape[1:]
                    npy.write_array_header_1_0(sinks[name], header)
                sinks[name].write(array.tobytes())
        sinks.pop(next(iter(sinks))).close()
        for name, waiting in sinks.items():
            waiting.seek(0)
            with member(name) as target:
                shutil.copyfileobj(waiting, target)
        for name, value in constants.items():
            with member(name) as target:
                np.save(target, value, allow_pickle=False)
