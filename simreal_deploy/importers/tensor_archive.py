"""Reads the tensors in a file of `torch.save`, without torch and without running anything.

The archive has its tensors' bytes in plain files, and a pickle that says how they are named and
shaped. Each class or function that the pickle names is replaced by a stand-in of ours, so nothing
is imported or called on its behalf.
"""

import collections
import pickle
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.unpack_limit import UnpackLimit

MAX_INDEX_BYTES = 16 << 20  # a checkpoint's pickle has some kilobytes
MAX_TENSOR_BYTES = 1 << 30
_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}
_DAMAGED = "is cut short, or no checkpoint of torch 1.6 or later; copy it again (git lfs pull?)"


class StoredTensor(NamedTuple):
    """Where a tensor is. Offsets and strides count values."""

    storage: Any
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Inert(dict[Any, Any]):
    """Stands in for any other object, and drops what it is given."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        super().__init__()

    def __setstate__(self, state: object) -> None:
        pass

    def extend(self, items: object) -> None:
        pass

    append = extend


class _Index(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name == "OrderedDict":
            return collections.OrderedDict
        if name == "_rebuild_tensor_v2":
            return lambda *arguments: StoredTensor(*arguments[:4])
        if name == "_rebuild_parameter":
            return lambda tensor, *rest: tensor
        return name if name.endswith("Storage") else _Inert

    def persistent_load(self, pid: Any) -> Any:
        """`("storage", type, key, device, size)`."""
        return pid


class TensorArchive:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with zipfile.ZipFile(path) as archive:
                entry = next(e for e in archive.infolist() if e.filename.endswith("/data.pkl"))
                if entry.file_size > MAX_INDEX_BYTES:
                    raise ValueError(entry.file_size)
                self._limit = UnpackLimit(path.stat().st_size, "export the policy as ONNX")
                self._folder = entry.filename.removesuffix(".pkl")
                with archive.open(entry) as index:
                    self.content = _Index(index).load()
                    """As it was saved, with a `StoredTensor` for each tensor."""
        except Exception:  # a damaged pickle may raise anything
            raise InputError(_DAMAGED, file=path) from None

    def array(self, name: str, tensor: StoredTensor) -> Singles:
        try:
            _, kind, key, *_ = tensor.storage
            if kind not in _TYPES:
                problem = f"is a {kind}; save the policy in float32"
                raise InputError(problem, file=self._path, field=name)
            with zipfile.ZipFile(self._path) as archive:
                entry = archive.getinfo(f"{self._folder}/{key}")
                size = max(entry.file_size, 4 * np.prod(tensor.shape, dtype=float))
                if size > MAX_TENSOR_BYTES:
                    problem = "is over 1 GiB; export the policy as ONNX"
                    raise InputError(problem, file=self._path, field=name)
                with located(self._path):
                    self._limit.spend(int(size), name)
                data = archive.read(entry)
            dtype = np.dtype(_TYPES[kind])
            strides = [stride * dtype.itemsize for stride in tensor.strides]
            view = np.ndarray(tensor.shape, dtype, data, tensor.offset * dtype.itemsize, strides)
        except (OSError, zipfile.BadZipFile, KeyError, TypeError, ValueError):
            raise InputError(_DAMAGED, file=self._path) from None
        return np.array(view, np.float32)
