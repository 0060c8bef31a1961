"""A log in a CSV file, as programs and spreadsheets save it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.csv_file import is_comment, split_cells, stream_lines
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.yaml_file import readable
from simreal_deploy.recording.reading.csv_header import CsvHeader
from simreal_deploy.recording.reading.table import KINDS, Columns, Log, find_flaw

CELLS = 300_000  # in a piece
MAX_TITLE = 200  # lines above the header
_SEPARATORS = ",;\t| "
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
Lines = Iterator[tuple[int, str]]


def stream_csv(path: Path, progress: Progress | None) -> Iterator[Log]:
    with readable(path), path.open("rb") as file:
        lines = stream_lines(file)
        size = path.stat().st_size
        separator, cells, lines = _find_header(lines)
        header = CsvHeader(cells)
        parser = _Parser(header)
        rows = _rows(lines, separator, cells, header)
        empty = True
        while piece := list(itertools.islice(rows, max(2, CELLS // len(cells)))):
            columns = parser.columns(piece)
            if progress:
                progress(1.0 if file.closed else file.tell() / size)
            if len(time := columns.pop("time")):
                empty = False
                names = header.joint_names
                notes = header.notes
                yield Log(
                    path=path, time=time, joint_names=names, columns=columns, assumptions=notes
                )
        if empty:
            raise InputError("has no row with joint positions below its header; add them")


def _find_header(lines: Lines) -> tuple[str, list[str], Lines]:
    """With the lines below it. numpy.savetxt makes a comment of the header."""
    found = None
    for number, line in itertools.islice(lines, MAX_TITLE):
        splits = ((mark, split_cells(line.lstrip("# "), mark)) for mark in _SEPARATORS)
        if here := next((split for split in splits if CsvHeader.is_one(split[1])), None):
            found = here
            while not here[1][-1]:
                here[1].pop()
        if found and not is_comment(line):
            below = lines if here else itertools.chain([(number, line)], lines)
            return *found, (each for each in below if not is_comment(each[1]))
    raise InputError("has no header with `time` and a `joint_pos.NAME` for each joint; add one")


def _rows(
    lines: Lines, separator: str, headings: list[str], header: CsvHeader
) -> Iterator[tuple[int, list[str]]]:
    width = len(headings)
    for index, (number, line) in enumerate(lines):
        if len(cells := split_cells(line, separator)) < width and line.count('"') % 2:
            for _, more in itertools.islice(lines, MAX_TITLE):  # a quoted text goes on below
                line += more
                if more.count('"') % 2:
                    break
            cells = split_cells(line, separator)
        if cells[:width] == headings:
            continue
        if index == 0 and header.take_units(cells):
            continue
        if len(cells) < width and not line.endswith("\n"):
            header.notes.append(f"the last line, {number}, is cut short and left out")
        elif len(cells) < width or any(cells[width:]):
            problem = f"has {len(cells)} cells, but the header {width}; mend either"
            raise InputError(problem, field=f"line {number}")
        else:
            yield number, cells[:width]


class _Parser:
    def __init__(self, header: CsvHeader) -> None:
        self._header = header
        self._held: dict[int, Any] = {}
        self._marks: dict[str, str] = {}  # each decimal mark that was met, and where
        self._lines: Sequence[int] = ()

    def columns(self, rows: list[tuple[int, list[str]]]) -> Columns:
        header = self._header
        self._lines = [number for number, _ in rows]
        texts = list(zip(*(cells for _, cells in rows), strict=True))
        self._check_marks({place: texts[place] for place in header.used})
        blanks = {place: np.array([not cell for cell in texts[place]]) for place in header.used}
        # Topics of different rates make rows without positions, which only update other columns.
        samples = ~np.all([blanks[place or 0] for place in header.places["joint_pos"]], axis=0)
        if not samples.all():
            self._note("rows without joint positions are no samples; their other values hold")
        cells = {
            place: self._values(place, texts[place], blanks[place], samples)
            for place in header.used
        }
        columns: Columns = {}
        for key, places in header.places.items():
            parts = [
                np.full(samples.sum(), np.nan) if each is None else cells[each] for each in places
            ]
            values = parts[0] if key in ("time", "mode", "segment") else np.column_stack(parts)
            columns[key] = values.astype(KINDS.get(key, float), copy=False)
        return columns

    def _values(
        self, place: int, texts: Sequence[str], blank: Flags, samples: Flags
    ) -> NDArray[Any]:
        heading = self._header.headings[place]
        worded = heading.key == "mode"
        values = np.array(texts) if worded else self._numbers(place, texts)
        if (scale := heading.scale) != 1:
            values = values / round(1 / scale) if heading.key == "time" else values * scale
        if blank.any() and heading.key != "time":
            newest = np.maximum.accumulate(np.where(blank, 0, np.arange(1, len(blank) + 1)))
            values = np.concatenate([[self._held.get(place, "" if worded else np.nan)], values])[
                newest
            ]
            if (blank & samples).any() and not worded:
                self._note(f"a blank cell of {heading.key} holds the value above it")
        self._held[place] = values[-1]
        if flaw := find_flaw(heading.key, values[samples]):
            row = np.flatnonzero(samples)[flaw[0]]
            problem = f"{texts[row][:30]!r} {flaw[1]}" if texts[row] else "is blank"
            raise InputError(f"{problem}; mend it", field=self._where(row, place))
        kept: Floats = values[samples]
        return kept

    def _numbers(self, place: int, texts: Sequence[str]) -> Floats:
        try:
            return np.array([float(cell or "nan") for cell in texts])
        except ValueError:
            values = np.empty(len(texts))
        truths = _TRUTHS if self._header.headings[place].key == "torque_enable" else {}
        for row, cell in enumerate(texts):
            plain = truths.get(cell.lower(), cell).replace("\N{MINUS SIGN}", "-").replace(",", ".")
            try:
                values[row] = float(plain or "nan")
            except ValueError:
                problem = f"{cell[:30]!r} is not a number; write it plainly, or leave it blank"
                raise InputError(problem, field=self._where(row, place)) from None
        return values

    def _check_marks(self, texts: dict[int, tuple[str, ...]]) -> None:
        """1,234 may be a thousand or about one. It is taken as the latter only on evidence."""
        texts = {p: each for p, each in texts.items() if self._header.headings[p].key != "mode"}
        for mark in {".", ","} - set(self._marks):
            marked = [place for place, cells in texts.items() if mark in "".join(cells)]
            if not marked:
                continue
            row = next(row for row, cell in enumerate(texts[marked[0]]) if mark in cell)
            cell = texts[marked[0]][row]
            where = self._where(row, marked[0])
            self._marks[mark] = f"{cell[:30]!r} ({where})"
            commas = (each for place in marked for each in texts[place] if "," in each)
            if mark == "," and all(map(_THOUSANDS.fullmatch, commas)):
                problem = f"the comma in {cell!r} may part thousands or decimals; write it plainly"
                raise InputError(problem, field=where)
        if len(self._marks) > 1:
            both = listed(sorted(self._marks.values()))
            raise InputError(f"has both points and commas in numbers: {both}; use one decimal mark")
        if "," in self._marks:
            self._note("a comma in a number is its decimal mark")

    def _where(self, row: int, place: int) -> str:
        return f"line {self._lines[row]}, {self._header.headings[place].text}"

    def _note(self, text: str) -> None:
        if text not in self._header.notes:
            self._header.notes.append(text)
