"""The reader of every CSV file (logs, motions and commands), as programs and spreadsheets save it.

`CsvReader` streams a file's rows and turns cells into numbers. `read_table` gives a whole file.
"""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.text_file import numbered_lines, readable

MAX_TABLE_BYTES = 256 << 20  # of a file that is read whole
MAX_TITLE = 200  # lines above the first row
BATCH_CELLS = 300_000
_SEPARATORS = ";\t|, "  # a comma may be a decimal mark and a space padding, so those come last
_COMMENT = re.compile(r"\s*#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")  # not an error cell
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

NumberedLine = tuple[int, str]
"""A line's number and its text."""
HeaderTest = Callable[[Sequence[str]], bool]


class RaggedRowError(InputError):
    """A row has more or fewer cells than the header."""


class CsvRow(NamedTuple):
    line: int
    cells: list[str]


class RowBatch(NamedTuple):
    """Consecutive rows, by column."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]


class Table(NamedTuple):
    header: list[str]
    """Empty where the file has none."""
    rows: Floats
    """(rows, columns), all finite."""


class CsvReader:
    """Finds the separator and the header, and skips titles, comments and empty rows.

    The header is the line that `is_header` accepts. Without that test it is the line above the
    first row of numbers, if it has as many cells. `width` is 0 if no table was found.
    """

    def __init__(self, file: BinaryIO, path: Path, is_header: HeaderTest | None = None) -> None:
        self._file = file
        self._size = path.stat().st_size
        self._marks: dict[str, str] = {}  # each decimal mark that was met, and where
        self._separator = ","
        self.header: list[str] = []
        self.width = 0
        """Cells in a row."""
        lines = (line for line in numbered_lines(file, path) if line[1].strip(' \t\n,;\x1a"'))
        if is_header:
            first = self._find_header(lines, is_header)
        else:
            first = self._find_numbers(list(itertools.islice(_uncommented(lines), MAX_TITLE)))
        self._lines = _uncommented(itertools.chain(first, lines))

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path, is_header: HeaderTest | None = None) -> Iterator["CsvReader"]:
        with readable(path), located(path), path.open("rb") as file:
            yield cls(file, path, is_header)

    @property
    def fraction_read(self) -> float:
        return self._file.tell() / self._size

    @property
    def has_decimal_commas(self) -> bool:
        return "," in self._marks

    def rows(self, on_cut: Callable[[int], None] | None = None) -> Iterator[CsvRow]:
        """Each with `width` cells. A header that comes again is skipped.

        A last line that is cut short is refused, unless `on_cut` is there to be told its number.
        """
        width = self.width
        for number, line in self._lines:
            if len(cells := self._split(line)) < width and line.count('"') % 2:
                for _, more in itertools.islice(self._lines, MAX_TITLE):  # a quoted text goes on
                    line += more
                    if more.count('"') % 2:
                        break
                cells = self._split(line)
            if cells[:width] == self.header:
                continue
            if on_cut and len(cells) < width and not line.endswith("\n"):
                on_cut(number)
            elif len(cells) < width or any(cells[width:]):
                model = "the header" if self.header else "the first row"
                problem = f"has {len(cells)} cells, but {model} {width}"
                problem += f"; fix either (the line begins {line.strip()[:20]!r})"
                raise RaggedRowError(problem, field=f"line {number}")
            else:
                yield CsvRow(number, cells[:width])

    def batches(self, rows: Iterator[CsvRow]) -> Iterator[RowBatch]:
        while batch := list(itertools.islice(rows, max(2, BATCH_CELLS // self.width))):
            columns = list(zip(*(row.cells for row in batch), strict=True))
            yield RowBatch([row.line for row in batch], columns)

    def numbers(self, batch: RowBatch, columns: Collection[int]) -> dict[int, Floats]:
        """The values of these columns. A blank cell gives NaN."""
        self._check_marks(batch, columns)
        return {column: self._column(batch, column) for column in columns}

    def where(self, batch: RowBatch, row: int, column: int) -> str:
        """A cell's place, for a message."""
        name = self.header[column] if self.header else ""
        return f"line {batch.lines[row]}, {name or f'column {column + 1}'}"

    def _split(self, line: str) -> list[str]:
        return _split(line, self._separator)

    def _find_header(
        self, lines: Iterator[NumberedLine], is_header: HeaderTest
    ) -> list[NumberedLine]:
        """Returns the line below the header, if it had to be read.

        numpy.savetxt writes the header as a comment, so the last comment that fits may be it.
        """
        for number, line in itertools.islice(lines, MAX_TITLE):
            splits = {mark: _split(line.lstrip("# "), mark) for mark in _SEPARATORS}
            separator = next((mark for mark in splits if is_header(splits[mark])), None)
            if separator:
                self._separator = separator
                self.header = _trimmed(splits[separator])
                self.width = len(self.header)
            if self.header and not _COMMENT.match(line):
                return [] if separator else [(number, line)]
        return []

    def _find_numbers(self, head: list[NumberedLine]) -> list[NumberedLine]:
        """Returns the lines of `head` from the first row of numbers on."""
        # A title may hold any mark, so the search goes from the bottom up.
        marks = (mark for _, line in reversed(head) for mark in _SEPARATORS if mark in line.strip())
        self._separator = next(marks, " ")
        above: list[str] = []
        for index, (_, line) in enumerate(head):
            padded = self._split(line)
            cells = _trimmed(padded)
            if cells and 2 * sum(_number(cell) is not None for cell in cells) >= len(cells):
                self.header = above if len(cells) <= len(above) <= len(padded) else []
                self.width = len(self.header or cells)
                return head[index:]
            above = cells
        return []

    def _column(self, batch: RowBatch, column: int) -> Floats:
        cells = batch.columns[column]
        with contextlib.suppress(ValueError):  # the usual case, and the fast one
            return np.array([float(cell or "nan") for cell in cells])
        values = [_number(cell) if cell else math.nan for cell in cells]
        if None in values:
            row = values.index(None)
            problem = f"{cells[row][:30]!r} is not a number; write it plainly"
            raise InputError(problem, field=self.where(batch, row, column))
        return np.array(values)

    def _check_marks(self, batch: RowBatch, columns: Collection[int]) -> None:
        """1,234 may be a thousand or about one. It is read as about one only on evidence."""
        for mark in {".", ","} - set(self._marks):
            marked = [column for column in columns if mark in "".join(batch.columns[column])]
            if not marked:
                continue
            cells = batch.columns[marked[0]]
            row = next(row for row, cell in enumerate(cells) if mark in cell)
            where = self.where(batch, row, marked[0])
            self._marks[mark] = f"{cells[row][:30]!r} ({where})"
            commas = (cell for column in marked for cell in batch.columns[column] if "," in cell)
            if mark == "," and all(map(_THOUSANDS.fullmatch, commas)):
                problem = f"the comma in {cells[row]!r} may separate thousands or decimals"
                raise InputError(f"{problem}; write it plainly", field=where)
        if len(self._marks) > 1:
            both = listed(sorted(self._marks.values()))
            raise InputError(f"has both points and commas in numbers: {both}; use one decimal mark")


def read_table(path: Path) -> Table:
    """A file in which every cell is a finite number, with or without a header."""
    with CsvReader.open(path) as reader:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"is larger than {MAX_TABLE_BYTES >> 20} MiB; check the path")
        if not reader.width:
            raise InputError("holds no rows of numbers; save it as CSV")
        parts = []
        for batch in reader.batches(reader.rows()):
            values = np.column_stack(list(reader.numbers(batch, range(reader.width)).values()))
            if (wrong := np.argwhere(~np.isfinite(values))).size:
                row, column = wrong[0]
                problem = f"{batch.columns[column][row][:30]!r} is not a finite number; fix it"
                raise InputError(problem, field=f"line {batch.lines[row]}, column {column + 1}")
            parts.append(values)
    return Table(reader.header, np.vstack(parts))


def _uncommented(lines: Iterator[NumberedLine]) -> Iterator[NumberedLine]:
    return (line for line in lines if not _COMMENT.match(line[1]))


def _split(line: str, separator: str) -> list[str]:
    if separator == " " and '"' not in line:
        return line.split()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end, which spreadsheets add."""
    end = max((place + 1 for place, cell in enumerate(cells) if cell), default=0)
    return cells[:end]


def _number(cell: str) -> float | None:
    """Accepts a decimal comma and a typographic minus sign."""
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return None
