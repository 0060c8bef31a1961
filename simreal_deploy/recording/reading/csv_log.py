"""Turns the rows of a CSV file into a log."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.csv_file import CsvReader, CsvRow, RowBatch
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.progress import Progress
from simreal_deploy.recording.reading.csv_header import CsvHeader
from simreal_deploy.recording.reading.table import KINDS, Columns, Log, find_flaw

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
_BOOLEANS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def stream_csv(path: Path, progress: Progress | None) -> Iterator[Log]:
    with CsvReader.open(path, CsvHeader.is_one) as reader:
        if not reader.header:
            problem = "has no header with `time` and a `joint_pos.NAME` for each joint, "
            raise InputError(f"{problem}nor PlotJuggler's or that of `rostopic echo -p`; add one")
        header = CsvHeader(reader.header)
        builder = _ColumnBuilder(reader, header)
        empty = True
        for batch in reader.batches(builder.data_rows()):
            columns = builder.columns(batch)
            if progress:
                progress(reader.fraction_read)
            if len(time := columns.pop("time")):
                empty = False
                yield Log(
                    path=path,
                    time=time,
                    joint_names=header.joint_names,
                    columns=columns,
                    assumptions=header.notes,
                )
        if empty:
            raise InputError("has no row with joint positions below its header; add them")


class _ColumnBuilder:
    """Makes a log's columns of each batch. A blank cell holds the value above it."""

    def __init__(self, reader: CsvReader, header: CsvHeader) -> None:
        self._reader = reader
        self._header = header
        self._held: dict[int, Any] = {}  # each column's last value in the batch before

    def data_rows(self) -> Iterator[CsvRow]:
        """All rows but one that gives the units."""
        rows = self._reader.rows(
            on_cut=lambda line: self._note(f"the last line, {line}, is cut short and left out")
        )
        first = next(rows, None)
        if first and not self._header.take_units(first.cells):
            yield first
        yield from rows

    def columns(self, batch: RowBatch) -> Columns:
        header = self._header
        numbers = self._numbers(batch)
        blanks = {
            place: np.array([not cell for cell in batch.columns[place]]) for place in header.used
        }
        # Topics of different rates make rows without positions, which only update other columns.
        samples = ~np.all([blanks[place or 0] for place in header.places["joint_pos"]], axis=0)
        if not samples.all():
            self._note("rows without joint positions are no samples; their other values hold")
        sampled = {}
        for place in header.used:
            values = numbers[place] if place in numbers else np.array(batch.columns[place])
            values = self._filled(place, self._in_si(place, values), blanks[place], samples)
            self._check(batch, place, values, samples)
            sampled[place] = values[samples]
        columns: Columns = {}
        for key, places in header.places.items():
            parts = [
                np.full(samples.sum(), np.nan) if each is None else sampled[each] for each in places
            ]
            values = parts[0] if key in ("time", "mode", "segment") else np.column_stack(parts)
            columns[key] = values.astype(KINDS.get(key, float), copy=False)
        return columns

    def _numbers(self, batch: RowBatch) -> dict[int, Floats]:
        """Of every column in use but `mode`."""
        headings = self._header.headings
        cells = list(batch.columns)
        for place in self._header.used:
            if headings[place].key == "torque_enable":
                cells[place] = [_BOOLEANS.get(cell.lower(), cell) for cell in cells[place]]
        numeric = [place for place in self._header.used if headings[place].key != "mode"]
        numbers = self._reader.numbers(RowBatch(batch.lines, cells), numeric)
        if self._reader.has_decimal_commas:
            self._note("a comma in a number is its decimal mark")
        return numbers

    def _in_si(self, place: int, values: NDArray[Any]) -> NDArray[Any]:
        heading = self._header.headings[place]
        if (scale := heading.scale) == 1:
            return values
        # Division by a whole number rounds once, so 9 ms is exactly what 0.009 s would be.
        if heading.key == "time":
            return np.asarray(values / round(1 / scale))
        return np.asarray(values * scale)

    def _filled(
        self, place: int, values: NDArray[Any], blank: Flags, samples: Flags
    ) -> NDArray[Any]:
        key = self._header.headings[place].key
        if blank.any() and key != "time":
            before = self._held.get(place, "" if key == "mode" else np.nan)
            newest = np.maximum.accumulate(np.where(blank, 0, np.arange(1, len(blank) + 1)))
            values = np.concatenate([[before], values])[newest]
            if (blank & samples).any() and key != "mode":
                self._note(f"a blank cell of {key} holds the value above it")
        self._held[place] = values[-1]
        return values

    def _check(self, batch: RowBatch, place: int, values: NDArray[Any], samples: Flags) -> None:
        if flaw := find_flaw(self._header.headings[place].key, values[samples]):
            row = np.flatnonzero(samples)[flaw[0]]
            cell = batch.columns[place][row]
            problem = f"{cell[:30]!r} {flaw[1]}" if cell else "is blank"
            raise InputError(f"{problem}; fix it", field=self._reader.where(batch, row, place))

    def _note(self, text: str) -> None:
        if text not in self._header.notes:
            self._header.notes.append(text)
