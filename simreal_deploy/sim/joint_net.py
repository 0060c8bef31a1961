"""An ONNX file with a small network for each of some joints, and how a world names one."""

import abc
import hashlib
import json
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from pydantic import Field, PrivateAttr

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located, one_line
from simreal_deploy.common.schema import InnerFile, Section, parse

OUTPUT = "torque"
MAX_BYTES = 1 << 26  # it travels with every job of an evaluation


class NetKind(NamedTuple):
    method: str
    """Of `simreal identify`, which makes such files."""
    input: str

    @property
    def key(self) -> str:
        """Of the layout, in the file's metadata."""
        return f"simreal_{self.method}"

    @property
    def remedy(self) -> str:
        return f"make it again with `simreal identify --method {self.method}`"


class JointLayout(Section):
    """In the file's metadata, as JSON."""

    joints: list[str] = Field(min_length=1)

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """Inputs of each joint."""


AnyLayout = TypeVar("AnyLayout", bound=JointLayout)
AnyFile = TypeVar("AnyFile", bound="JointNetFile")


class JointNet(Generic[AnyLayout]):
    def __init__(self, data: bytes, path: Path, kind: NetKind, layout: type[AnyLayout]) -> None:
        # Most worlds need no onnxruntime.
        from simreal_deploy.policy.memory_limit import require_bounded
        from simreal_deploy.policy.session import open_session

        require_bounded(path, data)
        self._session = open_session(path, data=data)
        self._input = kind.input
        with located(path, kind.key):
            try:
                stated = json.loads(self._session.get_modelmeta().custom_metadata_map[kind.key])
            except (KeyError, ValueError):
                raise InputError(f"is not in its metadata as JSON; {kind.remedy}") from None
            self.layout = parse(layout, stated)
        joints = len(self.layout.joints)
        width = self.layout.width
        for count in (1, 3):
            try:
                found = self.torque(np.zeros((joints, count, width)))
                fits = found.shape == (joints, count) and np.isfinite(found).all()
                flaw = "" if fits else f"at rest it gives {found.shape}, or no finite values"
            except Exception as error:  # onnxruntime's errors share no base class
                flaw = one_line(error)[-200:]
            if flaw:
                given = f"`{kind.input}` ({joints}, batch, {width})"
                problem = f"does not map {given} to `{OUTPUT}` ({joints}, batch) ({flaw})"
                raise InputError(f"{problem}; {kind.remedy}", file=path)

    def torque(self, inputs: Floats) -> Floats:
        """(joints, batch) N m, from (joints, batch, the layout's width)."""
        found = self._session.run([OUTPUT], {self._input: inputs.astype(np.float32)})[0]
        return np.asarray(found, dtype=float)


class JointNetFile(Section):
    """It keeps the bytes that it has checked, so a world takes them to any process or machine."""

    file: InnerFile
    """From the world file's folder."""
    sha256: str
    _data: bytes | None = PrivateAttr(default=None)

    @staticmethod
    @abc.abstractmethod
    def net_of(data: bytes, path: Path) -> JointNet[Any]:
        """Refuses a file of another kind."""

    @classmethod
    def holding(cls: type[AnyFile], file: str, data: bytes) -> AnyFile:
        named = cls(file=file, sha256=hashlib.sha256(data).hexdigest())
        named._data = data
        return named

    @property
    def data(self) -> bytes:
        """A world that came from no file names it from the working directory."""
        return self.read(Path()) if self._data is None else self._data

    def read(self, folder: Path) -> bytes:
        path = folder / self.file
        try:
            if not path.is_file():
                raise InputError(f"{path} is missing; copy it along with the world", field="file")
            if path.stat().st_size > MAX_BYTES:
                remedy = "name one that `simreal identify` wrote"
                raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB; {remedy}", field="file")
            data = path.read_bytes()
        except OSError as error:
            problem = f"{path} cannot be read ({error.strerror}); check the path"
            raise InputError(problem, field="file") from None
        if (actual := hashlib.sha256(data).hexdigest()) != self.sha256.lower():
            problem = f"{path} has changed; restore it or, if that is meant, write {actual}"
            raise InputError(problem, field="sha256")
        self.net_of(data, path)
        self._data = data
        return data
