"""Checkpoints: the result of each costly step of a fit, so that an interrupted fit can resume."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.pages.output import write_new

Arrays = dict[str, NDArray[Any]]


class Checkpoints:
    """A folder with one file a step. A fit is deterministic, so its steps are simply numbered."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        """`fingerprint` is a hash of everything that the fit depends on."""
        self.folder = folder
        self._marker = folder / f"fit-{fingerprint}"
        self._number = 0
        if folder.exists() and not self._marker.is_file():
            problem = "is not of a fit with these logs and options; remove it, or give another -o"
            raise InputError(problem, file=folder)

    def __len__(self) -> int:
        return len(list(self.folder.glob("*.npz")))

    def recall(self) -> Arrays | None:
        """The result of the next step, if that step was saved."""
        if not self._path.exists():
            return None
        try:
            file = NpzFile(self._path)
            found = {key: np.array(file.array(key)) for key in file.keys}
        except InputError:  # cut short by a power failure; it is done again
            return None
        self._number += 1
        return found

    def keep(self, arrays: Mapping[str, Any]) -> None:
        """Save the result of the next step, atomically."""
        if not self._marker.exists():
            write_new(self._marker, "")
        draft = self.folder / "draft"
        try:
            with draft.open("wb") as file:
                np.savez(file, **arrays)
            draft.replace(self._path)
        except OSError as error:
            problem = f"cannot be written ({error.strerror}); make room, and run this again"
            raise InputError(problem, file=self.folder) from None
        self._number += 1

    def discard(self) -> None:
        if self._marker.exists():
            shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _path(self) -> Path:
        return self.folder / f"{self._number:06d}.npz"
