"""The table that every kind of log becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import repeated
from simreal_deploy.robot.command import COMMAND_ROWS

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot

PER_JOINT = (
    *("joint_pos", "joint_vel", "joint_torque", "joint_temperature"),
    *(*COMMAND_ROWS, "torque_enable"),
)
AXES = {"base_quat": "wxyz"} | dict.fromkeys(
    ("base_ang_vel", "base_lin_acc", "base_lin_vel", "base_pos"), "xyz"
)
COLUMNS = (*PER_JOINT, *AXES, "command", "mode", "segment")
KINDS: dict[str, type] = {"torque_enable": bool, "segment": int, "mode": str}
"""The other columns are floats."""
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class Log:
    """Row k holds the state read at `time[k]`, and the command in force from then on."""

    path: Path
    time: Floats
    """(T,) s, rising within a segment. A bag's starts at 0."""
    joint_names: list[str]
    columns: Columns
    """Those of `COLUMNS` that exist, in the units of `RobotState` and `MotorCommand`.

    `PER_JOINT` are (T, joints), with `torque_enable` as booleans; `AXES` and `command` are
    (T, size); `mode` is (T,) strings; `segment` is (T,) integers, and changes where the log breaks
    off. A number that is not known is NaN.
    """
    assumptions: list[str] = field(default_factory=list)
    """What was taken for granted, left out or found damaged, for the command to print."""
    origin: int = 0
    """A bag's own time where `time` is 0, ns."""

    @classmethod
    def join(cls, pieces: Sequence["Log"]) -> "Log":
        if len(pieces) == 1:
            return pieces[0]
        widths = widest(pieces)
        filled = [piece.filled(widths).columns for piece in pieces]
        columns = {name: np.concatenate([each[name] for each in filled]) for name in widths}
        time = np.concatenate([piece.time for piece in pieces])
        return replace(pieces[-1], time=time, columns=columns)

    def __len__(self) -> int:
        return len(self.time)

    def rows(self, which: slice | NDArray[Any]) -> "Log":
        columns = {name: values[which] for name, values in self.columns.items()}
        return replace(self, time=self.time[which], columns=columns)

    def require(self, *names: str) -> None:
        """Refuses a log that lacks one of these columns, or any of its values."""
        for name in names:
            if name not in self.columns:
                problem = f"is missing among {', '.join(self.columns)}; log it too"
                raise InputError(problem, file=self.path, field=name)
            if name != "mode" and (wrong := np.argwhere(~np.isfinite(self.columns[name]))).size:
                row, column = wrong[0]
                which = f" for {self.joint_names[column]}" if name in PER_JOINT else ""
                problem = f"is not known{which} at {self.time[row]:.12g} s; fix it, or cut it out"
                raise InputError(problem, file=self.path, field=name)

    def filled(self, widths: dict[str, tuple[int, ...]]) -> "Log":
        """With just these columns, each with this shape of row."""
        columns = {}
        for name, shape in widths.items():
            values = self.columns.get(name)
            if values is None or values.shape[1:] != shape:
                blank = {"mode": "", "segment": 0, "torque_enable": True}.get(name, np.nan)
                known = values
                values = np.full((len(self), *shape), blank)
                if known is not None:
                    values[:, : known.shape[1]] = known
            columns[name] = values
        return replace(self, columns=columns)

    def for_robot(self, robot: "Robot") -> "Log":
        """With the robot's names, in its order. Only the joints that both have are kept."""
        own = [robot.file.aliases.get(name, name) for name in self.joint_names]
        if not (names := [name for name in robot.joint_names if name in own]):
            with located(self.path, "joint_names"):
                robot.index(self.joint_names[0])
        if twice := repeated(own):
            problem = f"has {twice!r} twice, under different names; keep one"
            raise InputError(problem, file=self.path, field="joint_names")
        notes = list(self.assumptions)
        if others := [name for name in own if name not in names]:
            notes.append(f"the robot has no {listed(others)}: left out; `aliases` maps a name")
        kept = self.of_joints([self.joint_names[own.index(name)] for name in names])
        return replace(kept, joint_names=names, assumptions=notes)

    def of_joints(self, names: list[str]) -> "Log":
        order = [self.joint_names.index(name) for name in names]
        columns = {
            name: values[:, order] if name in PER_JOINT else values
            for name, values in self.columns.items()
        }
        return replace(self, joint_names=names, columns=columns)


def widest(pieces: Sequence[Log]) -> dict[str, tuple[int, ...]]:
    """Each column that any piece has, with its largest shape of row."""
    shapes = {n: [p.columns[n].shape[1:] for p in pieces if n in p.columns] for n in COLUMNS}
    return {name: max(found) for name, found in shapes.items() if found}


def find_flaw(name: str, numbers: Floats) -> tuple[int, str] | None:
    """The first row in which a column or `time` has an invalid value, and what is wrong."""
    if name == "torque_enable":
        valid = (numbers == 0) | (numbers == 1)
        problem = "is neither 0 nor 1"
    elif name == "segment":
        valid = (numbers == numbers.round()) & (abs(numbers) < 2**53)
        problem = "is not a whole number"
    elif name in ("time", "joint_pos"):
        valid = np.isfinite(numbers)
        problem = "is not finite"
    else:
        return None
    return None if valid.all() else (int(np.argwhere(~valid)[0, 0]), problem)
