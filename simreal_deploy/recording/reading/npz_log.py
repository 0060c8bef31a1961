"""A log in an NPZ file, with an array for each column."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.errors import listed
from simreal_deploy.common.names import repeated
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.common.progress import Progress
from simreal_deploy.recording.reading.table import AXES, COLUMNS, KINDS, PER_JOINT, Log, find_flaw

ROWS = 20_000
_GAINS = ("kp", "kd")


def stream_npz(path: Path, progress: Progress | None) -> Iterator[Log]:
    file = NpzFile(path)
    shape = file.header("time").shape
    names = file.names("joint_names")
    file.header("joint_pos")
    if not shape or not shape[0]:
        raise file.error("time", f"has shape {shape}; save one value for each sample")
    if not names or not all(names):
        raise file.error("joint_names", "lacks a name; save one for each joint")
    if twice := repeated(names):
        raise file.error("joint_names", f"lists {twice!r} twice; keep one")
    count = shape[0]
    keys = [key for key in ("time", *COLUMNS) if key in file]
    others = [key for key in file.keys if key not in (*keys, "joint_names")]
    notes = [f"ignored, as no log has such keys: {listed(others, 20)}"] if others else []
    limit = file.new_limit()
    for key in keys:  # as the table will hold them: in doubles, and for each joint
        values = count * len(names) if key in PER_JOINT else math.prod(file.header(key).shape)
        limit.spend(8 * values, key)
    sources = {key: _pieces(file, key, count, len(names)) for key in keys}
    for start in range(0, count, ROWS):
        rows = min(ROWS, count - start)
        columns = {
            key: _typed(file, key, next(each)[:rows], start) for key, each in sources.items()
        }
        if progress:
            progress((start + rows) / count)
        time = columns.pop("time")
        yield Log(path=path, time=time, joint_names=names, columns=columns, assumptions=notes)


def _pieces(file: NpzFile, key: str, count: int, joints: int) -> Iterator[NDArray[Any]]:
    """An array in pieces, broadcast so that each sample has a row."""
    shape, _, dtype = file.header(key)
    if dtype.kind not in ("US" if key == "mode" else "fiub"):
        raise file.error(
            key, f"holds {dtype.name}; save {'strings' if key == 'mode' else 'numbers'}"
        )
    row: tuple[int, ...] = (
        (joints,) if key in PER_JOINT else (len(AXES[key]),) if key in AXES else ()
    )
    if key == "command":
        row = shape[1:2] or (1,)
    if key in _GAINS and shape in ((), (1,), row, (1, *row)):
        return itertools.repeat(np.broadcast_to(file.array(key), (ROWS, *row)))
    if shape == (count, *row):
        return file.pieces(key, ROWS)
    if shape in ((count,), (count, 1)) and (row in ((), (1,)) or key == "torque_enable"):
        flat = (piece.reshape(-1, *[1] * len(row)) for piece in file.pieces(key, ROWS))
        return (np.broadcast_to(piece, (len(piece), *row)) for piece in flat)
    also = f" or {row}" if key in _GAINS else ""
    raise file.error(key, f"has shape {shape}; save it as {(count, *row)}{also}")


def _decoded(file: NpzFile, modes: NDArray[Any]) -> NDArray[Any]:
    try:
        return np.char.decode(modes)
    except UnicodeDecodeError:
        raise file.error("mode", "is not UTF-8; save strings") from None


def _typed(file: NpzFile, key: str, values: NDArray[Any], start: int) -> NDArray[Any]:
    if key == "mode":
        return values if values.dtype.kind == "U" else _decoded(file, values)
    numbers = values.astype(float)
    if flaw := find_flaw(key, numbers):
        raise file.error(key, f"{flaw[1]} in row {start + flaw[0]}; fix it, or end the file there")
    return numbers.astype(KINDS.get(key, float), copy=False)
