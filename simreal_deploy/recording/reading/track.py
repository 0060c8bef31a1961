"""A zero-order hold of one topic: each message's values hold until the next message."""

from typing import Any

import numpy as np

from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.storage import Times
from simreal_deploy.recording.reading.table import PER_JOINT, Columns

_NEVER = np.iinfo(np.int64).min


class Track:
    """Publishers may share a topic, each with some of the joints, so each form is kept apart."""

    def __init__(self) -> None:
        self._forms: dict[Any, list[Block]] = {}
        self.clock = ""
        """Which of the times of a `Block` the track uses. Empty until that is decided."""

    def add(self, block: Block) -> None:
        self._forms.setdefault(block.form, []).append(block)

    @property
    def blocks(self) -> list[Block]:
        for parts in self._forms.values():
            parts[:] = [Block.join(parts)]
        return [parts[0] for parts in self._forms.values()]

    def hold(self, times: Times, joints: list[str]) -> Columns:
        """The newest values at each time. What is older than the last of them is forgotten."""
        columns: Columns = {}
        ages: dict[str, Times] = {}
        blocks = self.blocks
        for parts, block in zip(self._forms.values(), blocks, strict=True):
            keys = getattr(block, self.clock)
            if (np.diff(keys) < 0).any():
                block = block.rows(np.argsort(keys, kind="stable"))
                keys = np.sort(keys)
            rows = np.searchsorted(keys, times, side="right") - 1
            parts[:] = [block.rows(np.arange(max(rows[-1], 0), len(block)))]
            since = np.where(rows < 0, _NEVER, keys[rows])
            for name, field in block.fields.items():
                values = field[rows] if name == "mode" else field[rows].astype(float, copy=False)
                values[rows < 0] = "" if name == "mode" else np.nan
                age = since if values.ndim == 1 else since[:, None]
                if name in PER_JOINT and block.names != joints:
                    values, age = _spread(values, age, block.names, joints)
                if name in columns:
                    values, older = _equally_wide(values, columns[name])
                    values = np.where(age > ages[name], values, older)
                    age = np.maximum(age, ages[name])
                columns[name] = values
                ages[name] = age
        return columns


def _spread(values: Any, age: Times, names: list[str], joints: list[str]) -> tuple[Any, Times]:
    present = np.array([joint in names for joint in joints])
    sources = [names.index(joint) if joint in names else 0 for joint in joints]
    return np.where(present, values[:, sources], np.nan), np.where(present, age, _NEVER)


def _equally_wide(*arrays: Any) -> list[Any]:
    """Two policies may take commands of different sizes."""
    if arrays[0].ndim == 1:
        return list(arrays)
    width = max(each.shape[1] for each in arrays)
    return [np.pad(a, ((0, 0), (0, width - a.shape[1])), constant_values=np.nan) for a in arrays]
