"""Finds and opens the files of a bag, with or without its metadata.yaml."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zstandard

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.unpack_limit import UnpackLimit
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.recording.reading import mcap_records, sqlite_file
from simreal_deploy.recording.reading.mcap_file import McapFile
from simreal_deploy.recording.reading.storage import Storage

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
METADATA = "metadata.yaml"
Note = Callable[[str], None]


def read_metadata(folder: Path, note: Note) -> dict[str, Any]:
    """Empty where it is missing or damaged: the files say all that reading needs."""
    if (folder / METADATA).exists():
        with contextlib.suppress(InputError):
            found = read_yaml(folder / METADATA).get("rosbag2_bagfile_information")
            if isinstance(found, dict):
                return found
        note(f"{METADATA} is damaged, and is ignored")
    return {}


def list_files(folder: Path, metadata: dict[str, Any], note: Note) -> list[Path]:
    present = {path.name: path for path in folder.iterdir() if path.name.endswith(SUFFIXES)}
    listed = metadata.get("relative_file_paths")
    names = [Path(str(name)).name for name in listed] if isinstance(listed, list) else []
    if any(name in present for name in names):
        for name in names:
            if name not in present:
                note(f"{name} is missing")
        return [present[name] for name in dict.fromkeys(names) if name in present]
    # A recorder that died while compressing a file leaves both, and the plain one is whole.
    names = [name for name in present if not (name.endswith(".zstd") and name[:-5] in present)]
    parts = {name: re.fullmatch(r"(.*?)(?:_(\d+))?\.\w+(?:\.zstd)?", name) for name in names}
    places = {name: (part[1], int(part[2] or 0)) for name, part in parts.items() if part}
    if len({stem for stem, _ in places.values()}) > 1:
        problem = f"holds files of several bags ({', '.join(sorted(names))}); name one file"
        raise InputError(problem, file=folder)
    numbers = sorted(number for _, number in places.values())
    if numbers and numbers[-1] - numbers[0] >= len(numbers):
        note(f"files are missing between number {numbers[0]} and {numbers[-1]}")
    return [present[name] for name in sorted(places, key=lambda name: places[name])]


def open_file(path: Path, scratch: Callable[[], Path], note: Note) -> Storage:
    """What cannot be read in place is copied into the folder that `scratch` gives."""
    stored = path.stat().st_size
    private = path.suffix == ".zstd"
    if private:
        packed = path
        path = scratch() / path.stem
        limit = UnpackLimit(stored, "if it is right, unpack it with `zstd -d`")
        with located(packed), packed.open("rb") as source, path.open("wb") as target:
            stream = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
            try:
                while piece := stream.read(zstandard.DECOMPRESSION_RECOMMENDED_OUTPUT_SIZE):
                    limit.spend(len(piece))
                    target.write(piece)
            except zstandard.ZstdError:
                note("is damaged, and unpacks only in part")
    with path.open("rb") as file:
        start = file.read(len(sqlite_file.MAGIC))
    if start.startswith(mcap_records.MAGIC) or (
        path.suffix == ".mcap" and start != sqlite_file.MAGIC
    ):
        return McapFile(path, note, stored)
    if path.suffix != ".db3" and start != sqlite_file.MAGIC:
        problem = "is no bag; this command takes a recording's folder, or an .mcap or .db3 file"
        raise InputError(problem, file=path)
    journals = [path.with_name(path.name + end) for end in ("-wal", "-journal")]
    if journals := [each for each in journals if each.exists() and each.stat().st_size]:
        for each in (path, *journals):
            shutil.copyfile(each, scratch() / each.name)
        path = scratch() / path.name
        private = True
    elif (size := sqlite_file.whole_pages(path)) < path.stat().st_size:
        note(f"is cut short: nothing after byte {size} is read")
        if not private:
            path = Path(shutil.copyfile(path, scratch() / path.name))
            private = True
        os.truncate(path, size)
    return sqlite_file.SqliteFile(path, note, private=private)
