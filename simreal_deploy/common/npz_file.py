"""Reads a user's NPZ file, and never unpickles it."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError

MAX_BYTES = 2 << 30  # unpacked


class NpzFile:
    """Its errors name the file and the array."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._arrays: dict[str, NDArray[Any] | None] = {}
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise self.error("", f"unpacks to over {MAX_BYTES >> 30} GiB; save fewer rows")
                for name in archive.namelist():
                    self._arrays[name.removesuffix(".npy")] = _plain_array(archive, name)
        except OSError as error:
            raise self.error("", f"cannot be read ({error.strerror}); check the path") from None
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise self.error("", "is cut short or not NPZ; save it with numpy.savez") from None

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    @property
    def keys(self) -> list[str]:
        return list(self._arrays)

    def error(self, key: str, problem: str) -> InputError:
        return InputError(problem, file=self.path, field=key)

    def _array(self, key: str) -> NDArray[Any]:
        if key not in self._arrays:
            raise self.error(key, f"is missing among {', '.join(self._arrays)}; save it too")
        if (array := self._arrays[key]) is None:
            problem = "is damaged, or holds Python objects; save it as plain numbers or strings"
            raise self.error(key, problem)
        return array

    def numbers(self, key: str, *shape: int | None) -> Floats:
        """Finite values, of this shape if one is given. None stands for any length."""
        array = self._array(key)
        if array.dtype.kind not in "fiub":
            raise self.error(key, f"holds {array.dtype.name}; save numbers")
        pairs = zip(shape, array.shape, strict=False)
        if shape and (array.ndim != len(shape) or any(a not in (None, b) for a, b in pairs)):
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise self.error(key, f"has shape {array.shape}; save it as ({wanted})")
        if not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
            raise self.error(key, f"is not finite in row {row}; mend it, or end the file there")
        return array.astype(float)

    def names(self, key: str) -> list[str]:
        array = self._array(key)
        if array.dtype.kind not in "US":
            raise self.error(key, f"holds {array.dtype.name}; save a list of strings")
        texts = array.ravel().tolist()
        return [
            text.decode(errors="replace") if isinstance(text, bytes) else text for text in texts
        ]


def _plain_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any] | None:
    with archive.open(name) as member:
        try:
            return np.asarray(np.lib.format.read_array(member, allow_pickle=False))
        except (ValueError, MemoryError):
            return None
