"""The CSV files of PlotJuggler and `rostopic echo -p`, as the topics that they were made from."""

import collections
import heapq
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.csv_file import CsvReader, CsvRow, RaggedRowError, RowBatch
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.common.text_file import readable
from simreal_deploy.recording.reading import csv_fields, roles
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.csv_fields import AXES, TopicColumns
from simreal_deploy.recording.reading.csv_header import CsvHeader
from simreal_deploy.recording.reading.csv_log import CSV_SUFFIXES
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.source import Round
from simreal_deploy.recording.reading.storage import Times

MAX_SECONDS = 9e9  # of a time whose nanoseconds fit 64 bits
MIN_STEP = 1000  # ns: rows that are usually closer than this have their time in another unit
MIN_ROWS = 10  # from which to judge that


def topic_files(path: Path) -> list[Path]:
    """This file if it is such an export, or those in this folder that are."""
    with readable(path):
        files = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in files if file.suffix.lower() in CSV_SUFFIXES and file.is_file()]
    return [file for file in files if csv_fields.is_header(_header(file))]


def _is_header(cells: Any) -> bool:
    return csv_fields.is_header(cells) or CsvHeader.is_one(cells)


def _header(path: Path) -> list[str]:
    with CsvReader.open(path, _is_header) as reader:
        return reader.header


class CsvTopics:
    """A `TopicSource`. A topic that the headings do not name is named after its file."""

    def __init__(self, path: Path, files: list[Path], options: LogOptions) -> None:
        self.path = path
        self.folder = files[0].parent
        self.namespace = f"/{(options.namespace or '').strip('/')}"
        self.damage: list[str] = []
        """With the assumptions about the files."""
        self.dropped: int | None = None
        self.topics: dict[str, str] = {}
        self._files = [_File(file, options, self._note, alone=file == path) for file in files]
        for file in self._files:
            for name, columns in file.topics.items():
                if name in self.topics:
                    raise InputError(f"has {name} in two files; name one file")
                self.topics[name] = str(columns.message_type)
        if not self.topics:
            problem = "has no column of a JointState or a controller's state"
            raise InputError(f"{problem}; export /joint_states too")

    def find(self, name: str) -> str | None:
        full = name if name.startswith("/") else f"{self.namespace.rstrip('/')}/{name}"
        return full if full in self.topics else None

    def count(self, topic: str) -> int | None:
        return None

    def rounds(self, topics: Iterable[str], progress: Progress | None = None) -> Iterator[Round]:
        names = set(topics)
        largest = max(self._files, key=lambda file: file.path.stat().st_size)
        each = [
            file.rounds(names, progress if progress and file is largest else no_progress)
            for file in self._files
        ]
        yield from heapq.merge(*each, key=lambda round_: round_.now)

    def _note(self, text: str) -> None:
        if text not in self.damage:
            self.damage.append(text)


class _File:
    def __init__(
        self, path: Path, options: LogOptions, note: Callable[[str], None], *, alone: bool
    ) -> None:
        self.path = path
        self._options = options
        self._note = note
        self._header = header = _header(path)
        lower = [cell.lower() for cell in header]
        self._rostopic = csv_fields.ROSTOPIC_TIME in lower
        times = (csv_fields.ROSTOPIC_TIME, *csv_fields.PLOTJUGGLER_TIMES)
        self._time = next(lower.index(each) for each in times if each in lower)
        # PlotJuggler saves /cmd_vel as PREFIX__cmd_vel.csv.
        name = f"/{path.stem.replace(',', '_').rpartition('__')[2]}"
        with located(path):
            self.topics = csv_fields.topic_columns(header, name, self._rostopic)
        kinds = {topic: columns.message_type for topic, columns in self.topics.items()}
        if alone and kinds == {name: roles.JOINT_STATE}:
            self.topics = {"/joint_states": self.topics[name]}  # whatever the file is called

    def rounds(self, names: set[str], progress: Progress) -> Iterator[Round]:
        """Each round's time is that of its first row, so that files can be merged by it."""
        topics = {name: columns for name, columns in self.topics.items() if name in names}
        used = {self._time, *(place for columns in topics.values() for place in columns.all)}
        if others := [cell for place, cell in enumerate(self._header) if place not in used]:
            self._note(f"ignored, as no log has such columns: {listed(others)}")
        if not topics:
            return
        with CsvReader.open(self.path, _is_header) as reader:
            for batch in reader.batches(self._rows(reader)):
                places = [place for columns in topics.values() for place in columns.values]
                stamps = [place for columns in topics.values() for place in columns.stamp.values()]
                numbers = reader.numbers(batch, [self._time, *places, *stamps])
                if reader.has_decimal_commas:
                    self._note("a comma in a number is its decimal mark")
                times = self._times(reader, batch, numbers, self._time)
                blocks = {
                    name: list(self._blocks(name, reader, batch, numbers, times)) for name in topics
                }
                progress(reader.fraction_read)
                yield Round(int(times.min()), blocks)

    def _rows(self, reader: CsvReader) -> Iterator[CsvRow]:
        try:
            yield from reader.rows(
                on_cut=lambda line: self._note(f"the last line, {line}, is cut short and left out")
            )
        except RaggedRowError as error:
            if not self._rostopic:
                raise
            raise InputError(
                "has other fields than the first message, whose header rostopic wrote, as if two "
                "publishers shared the topic; convert the bag itself with rosbags-convert",
                field=error.field,
            ) from None

    def _times(
        self, reader: CsvReader, batch: RowBatch, numbers: dict[int, Floats], place: int
    ) -> Times:
        """In ns. rostopic writes whole nanoseconds, and PlotJuggler seconds to six places."""
        cells = batch.columns[place]
        values = numbers[place] if place == self._time else np.nan_to_num(numbers[place])
        if self._rostopic:
            valid = np.array([cell.isdecimal() for cell in cells])
            valid &= values < MAX_SECONDS * NANOSECONDS
            wanted = "whole nanoseconds; export it again, since a spreadsheet rounds them"
        else:
            valid = np.abs(values) < MAX_SECONDS
            wanted = "seconds; export it again, since a spreadsheet may round them"
        if not valid.all():
            row = int(np.argmin(valid))
            problem = f"{cells[row][:30]!r} is no time in {wanted}"
            raise InputError(problem, field=reader.where(batch, row, place))
        if self._rostopic:
            times = np.array([int(cell) for cell in cells], np.int64)
        else:
            times = np.rint(values * 1e6).astype(np.int64) * 1000
        if place == self._time and len(times) > MIN_ROWS:
            steps = np.abs(np.diff(times))
            # The rows of several topics may well be at nearly one time.
            if np.quantile(steps, 0.8) < MIN_STEP or steps.min() >= NANOSECONDS:
                problem = f"rises by {np.median(steps) / NANOSECONDS:g} s a row, but must be in"
                raise InputError(f"{problem} {wanted}", field=self._header[place])
        return times

    def _blocks(
        self,
        topic: str,
        reader: CsvReader,
        batch: RowBatch,
        numbers: dict[int, Floats],
        times: Times,
    ) -> Iterator[Block]:
        """One for each set of joint names that the topic's messages have."""
        columns = self.topics[topic]
        stamp = np.zeros_like(times)
        if "stamp" in columns.stamp:
            stamp = self._times(reader, batch, numbers, columns.stamp["stamp"])
        elif "sec" in columns.stamp and len(columns.stamp) > 1:
            for part, place in columns.stamp.items():
                whole = np.nan_to_num(numbers[place]).clip(0, 2**32).astype(np.int64)
                stamp += whole * (NANOSECONDS if part == "sec" else 1)
        fields = self._fields(topic, columns, numbers)
        # PlotJuggler leaves a cell blank in the rows of other topics and other publishers.
        given = ~np.isnan(np.column_stack([numbers[place] for place in columns.values]))
        joints = list(dict.fromkeys(name for parts in columns.joints.values() for name in parts))
        named = {key: _gathered(numbers, parts, joints) for key, parts in columns.joints.items()}
        present = np.any([~np.isnan(values) for values in named.values()], axis=0)
        texts = {key: [parts[at] for at in sorted(parts)] for key, parts in columns.texts.items()}
        forms: dict[Any, list[int]] = collections.defaultdict(list)
        for row in np.flatnonzero(given.any(axis=1)).tolist():
            words = tuple(tuple(batch.columns[at][row] for at in each) for each in texts.values())
            forms[words, present[row].tobytes() if joints else b""].append(row)
        for (words, _), rows in forms.items():
            paths = {key: values[rows] for key, values in fields.items()}
            said = {key: list(each) for key, each in zip(texts, words, strict=True)}
            if joints:
                own = np.flatnonzero(present[rows[0]])
                paths |= {key: values[rows][:, own] for key, values in named.items()}
                said["name"] = [joints[at] for at in own]
            elif columns.message_type in (roles.JOINT_STATE, roles.CONTROLLER_STATE) and not said:
                said["name"] = self._joint_order(topic, paths)
            names = said.get("name") or said.get("joint_names")
            if names and (not all(names) or any(v.shape[1] > len(names) for v in paths.values())):
                problem = f"has a value of {topic} without a joint's name; export its names too"
                raise InputError(problem, field=f"line {batch.lines[rows[0]]}")
            if (
                "orientation_covariance" in paths
                and (paths["orientation_covariance"][:, 0] == -1).all()
            ):
                paths.pop("orientation", None)
            yield Block(topic, times[rows], times[rows], stamp[rows], paths, said)

    def _fields(
        self, topic: str, columns: TopicColumns, numbers: dict[int, Floats]
    ) -> dict[str, Floats]:
        vectors = dict(columns.vectors)
        if columns.message_type in roles.TYPES[roles.CMD_VEL]:
            vectors = {"linear": {}, "angular": {}} | vectors
        fields = {key: _gathered(numbers, parts, AXES[key]) for key, parts in vectors.items()}
        if missing := [f"{key}/{a}" for key in vectors for a in AXES[key] if a not in vectors[key]]:
            self._note(f"{topic} has no {listed(missing)}: NaN")
        for key, parts in columns.arrays.items():
            fields[key] = _gathered(numbers, parts, range(max(parts) + 1))
        return fields

    def _joint_order(self, topic: str, arrays: dict[str, Floats]) -> list[str]:
        """PlotJuggler exports no text, so an array's joint names are lost."""
        count = max(values.shape[1] for values in arrays.values())
        if len(order := list(self._options.joint_order)) != count:
            problem = f"has {count} values without names; list their {count} joints with"
            raise InputError(f"{problem} --joint-order A,B,...", field=topic)
        self._note(f"the joints of {topic} are in the order of --joint-order")
        return order


def _gathered(numbers: dict[int, Floats], places: dict[Any, int], parts: Iterable[Any]) -> Floats:
    """(rows, parts), with NaN for a part that has no column."""
    unknown = np.full_like(next(iter(numbers.values())), np.nan)
    return np.column_stack([numbers[places[each]] if each in places else unknown for each in parts])
