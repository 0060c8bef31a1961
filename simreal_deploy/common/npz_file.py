"""Reads a user's NPZ file, and never unpickles it."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.unpack_limit import UnpackLimit

MAX_BYTES = 2 << 30  # of one array that is read whole


class ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


class NpzFile:
    """Its errors name the file and the array. An array is read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._archive() as archive:
            self._members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            self._limit = self.new_limit()
        self._counted: dict[str, int] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._members

    @property
    def keys(self) -> list[str]:
        return list(self._members)

    def new_limit(self) -> UnpackLimit:
        return UnpackLimit(self.path.stat().st_size, "if it is right, save it with numpy.savez")

    def error(self, key: str, problem: str) -> InputError:
        return InputError(problem, file=self.path, field=key)

    def header(self, key: str) -> ArrayHeader:
        with self._member(key) as (header, _):
            return header

    def pieces(self, key: str, rows: int) -> Iterator[NDArray[Any]]:
        """An array in pieces of `rows` rows."""
        with self._member(key) as (header, member):
            count, *row = header.shape
            whole = self.array(key) if header.fortran_order else None
            for start in range(0, count, rows):
                part = ArrayHeader((min(rows, count - start), *row), False, header.dtype)
                yield self._read(key, part, member) if whole is None else whole[start:][:rows]

    def array(self, key: str) -> NDArray[Any]:
        with self._member(key) as (header, member):
            return self._read(key, header, member)

    def _read(self, key: str, header: ArrayHeader, member: IO[bytes]) -> NDArray[Any]:
        if (size := math.prod(header.shape) * header.dtype.itemsize) > MAX_BYTES:
            raise self.error(key, f"unpacks to over {MAX_BYTES >> 30} GiB; save fewer rows")
        values = np.frombuffer(member.read(size), header.dtype)
        return values.reshape(header.shape, order="F" if header.fortran_order else "C")

    @contextlib.contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except OSError as error:
            raise self.error("", f"cannot be read ({error.strerror}); check the path") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
            raise self.error("", "is cut short or not NPZ; save it with numpy.savez") from None

    @contextlib.contextmanager
    def _member(self, key: str) -> Iterator[tuple[ArrayHeader, IO[bytes]]]:
        if key not in self._members:
            raise self.error(key, f"is missing among {', '.join(self._members)}; save it too")
        problem = "is damaged, or holds Python objects; save it as plain numbers or strings"
        npy = np.lib.format
        with self._archive() as archive, archive.open(self._members[key]) as member:
            self._count(key, archive.getinfo(self._members[key]).file_size)
            try:
                first = npy.read_magic(member) == (1, 0)
                read = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
                header = ArrayHeader(*read(member))
                size = math.prod(header.shape) * header.dtype.itemsize
                stored = archive.getinfo(self._members[key]).file_size - member.tell()
                if header.dtype.hasobject or size != stored or min(header.shape, default=0) < 0:
                    raise self.error(key, problem)
                yield header, member
            except (ValueError, SyntaxError, TokenError):
                raise self.error(key, problem) from None

    def _count(self, key: str, size: int) -> None:
        """An array counts once, at the most bytes that it takes."""
        counted = self._counted.get(key, 0)
        with located(self.path):
            self._limit.spend(max(size - counted, 0), key)
        self._counted[key] = max(size, counted)

    def numbers(self, key: str, *shape: int | None) -> Floats:
        """Finite values, of this shape if one is given. None stands for any length."""
        self._count(key, 8 * math.prod(self.header(key).shape))
        array = self.array(key)
        if array.dtype.kind not in "fiub":
            raise self.error(key, f"holds {array.dtype.name}; save numbers")
        pairs = zip(shape, array.shape, strict=False)
        if shape and (array.ndim != len(shape) or any(a not in (None, b) for a, b in pairs)):
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise self.error(key, f"has shape {array.shape}; save it as ({wanted})")
        if not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
            raise self.error(key, f"is not finite in row {row}; fix it, or end the file there")
        return array.astype(float)

    def names(self, key: str) -> list[str]:
        self._count(key, 64 * math.prod(self.header(key).shape))  # as Python's strings
        array = self.array(key)
        if array.dtype.kind not in "US":
            raise self.error(key, f"holds {array.dtype.name}; save a list of strings")
        texts = array.ravel().tolist()
        try:
            return [text.decode() if isinstance(text, bytes) else text for text in texts]
        except UnicodeDecodeError:
            raise self.error(key, "is not UTF-8; save a list of strings") from None
