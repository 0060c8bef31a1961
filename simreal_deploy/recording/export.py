"""Writes a log as a CSV or an NPZ file, which reads back as the same table."""

import contextlib
import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.output import open_new
from simreal_deploy.common.progress import Progress, part_of
from simreal_deploy.recording.reading.table import AXES, PER_JOINT, Log, widest
from simreal_deploy.robot.robot import Robot

CSV_ROWS = 1000  # that are Python objects at one time
Source = Callable[[Progress], Iterator[Log]]


def export_log(
    source: Source, path: Path, progress: Progress, robot: Robot | None = None
) -> tuple[int, Log]:
    """The number of samples, and the log without them.

    The source is read twice, since a column may first appear in its last piece.
    """
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".npz"):
        raise InputError("must end in .csv or .npz", file=path)
    count = 0
    outlines = []
    for piece in source(part_of(progress, 0.0, 0.25)):
        count += len(piece)
        outlines.append(piece.rows(np.arange(0)))
        if robot and len(outlines) == 1:
            outlines[0].for_robot(robot)  # refuses the wrong robot before a long wait
    outline = Log.join(outlines)
    widths = widest(outlines)
    pieces = _first(count, source(part_of(progress, 0.25, 1.0)), widths)
    if robot:
        outline = outline.for_robot(robot)
        pieces = (each.for_robot(robot) for each in pieces)
    with open_new(path) as file:
        if suffix == ".csv":
            _write_csv(file, outline, pieces)
        else:
            _write_npz(file, outline, pieces, Path(file.name).parent)
    return count, outline


def _first(count: int, pieces: Iterator[Log], widths: dict[str, tuple[int, ...]]) -> Iterator[Log]:
    """A bag that is still being recorded has grown since it was first read."""
    for piece in pieces:
        if count > 0:
            yield piece.rows(slice(count)).filled(widths)
        count -= len(piece)


def _write_csv(file: BinaryIO, outline: Log, pieces: Iterator[Log]) -> None:
    header = ["time"]
    for name, values in outline.columns.items():
        parts = (
            outline.joint_names if name in PER_JOINT else AXES.get(name, range(values.shape[-1]))
        )
        header += [f"{name}.{part}" for part in parts] if values.ndim > 1 else [name]
    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        for piece in pieces:
            for start in range(0, len(piece), CSV_ROWS):
                part = piece.rows(slice(start, start + CSV_ROWS))
                cells = [_cells(each).astype(object) for each in _arrays(part).values()]
                writer.writerows(np.column_stack(cells).tolist())


def _cells(values: NDArray[Any]) -> NDArray[Any]:
    """Text that a spreadsheet would take for a formula gets an apostrophe first."""
    if values.dtype.kind == "U":
        is_formula = np.isin(values.astype("U1"), list("=+-@\t\r"))
        return np.where(is_formula, np.char.add("'", values), values)
    return values.astype(int) if values.dtype == bool else values


def _write_npz(file: BinaryIO, outline: Log, pieces: Iterator[Log], scratch: Path) -> None:
    """A zip file takes one array after another, so each is first gathered in a file of its own."""
    forms = _arrays(outline)
    count = 0
    npy = np.lib.format
    with contextlib.ExitStack() as stack:
        spools = {name: stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for name in forms}
        for piece in pieces:
            count += len(piece)
            for name, values in _arrays(piece).items():
                spools[name].write(values.astype(forms[name].dtype, copy=False).tobytes())
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        with archive.open("joint_names.npy", "w") as member:
            npy.write_array(member, np.array(outline.joint_names))
        for name, form in forms.items():
            header = {
                "descr": form.dtype.str,
                "fortran_order": False,
                "shape": (count, *form.shape[1:]),
            }
            with (
                spools[name] as spool,
                archive.open(f"{name}.npy", "w", force_zip64=True) as member,
            ):
                npy.write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member, 1 << 20)


def _arrays(log: Log) -> dict[str, NDArray[Any]]:
    return {"time": log.time, **log.columns}
