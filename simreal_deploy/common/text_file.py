"""Reads a user's text file: UTF-8, or UTF-16 with a byte order mark."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import webencodings  # type: ignore[import-untyped]

from simreal_deploy.common.errors import InputError

MAX_BYTES = 1 << 20  # the largest training dumps are under 100 kB
MAX_LINE = 1 << 20  # characters
_CHUNK_BYTES = 1 << 16


@contextlib.contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turns the system's refusal to read a user's file into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path", file=path) from None


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """The whole text, with every line ending as `\\n`."""
    with readable(path), path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"is larger than {max_bytes >> 20} MiB; check the path", file=path)
    return "".join(line for _, line in numbered_lines(io.BytesIO(content), path))


def numbered_lines(file: BinaryIO, path: Path) -> Iterator[tuple[int, str]]:
    """Each line and its number, in constant memory. Only the last line may lack its `\\n`."""
    chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    number = 1
    unfinished = ""
    try:
        texts, _ = webencodings.iter_decode(chunks, "utf-8", errors="strict")
        for text in texts:
            *lines, unfinished = (unfinished + newlines.decode(text)).split("\n")
            for line in lines:
                yield number, line + "\n"
                number += 1
            if len(unfinished) > MAX_LINE:
                problem = "is too long for a line of text; check the path"
                raise InputError(problem, file=path, field=f"line {number}")
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
        problem = "is not UTF-8; save it as UTF-8"
        raise InputError(problem, file=path, field=f"line {number}") from None
    if last := unfinished + newlines.decode("", final=True):
        yield number, last
