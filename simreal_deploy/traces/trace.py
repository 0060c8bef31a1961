"""Reads a trace: one row for each policy tick, from a reset."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import located
from simreal_deploy.common.names import repeated
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import SIGNALS, RobotState, state_layout

MIN_TICKS = 10
_REQUIRED = ("joint_pos", "joint_vel")


class Capture(NamedTuple):
    """What `simreal capture` adds to a trace."""

    network: str
    """The policy's file, where the script loaded one."""
    shapes: list[list[tuple[int, ...]]]
    """Of the policy's inputs, and then of each encoder's."""
    assumptions: list[str]
    joint_damping: Floats
    """(logged joints,) the script's model's, where the script has no kd."""
    imu_frame: str
    """In words. Empty if the policy observes no IMU."""
    bent_pose: Floats
    """(logged joints,) rad or m: a pose of the script's model."""
    bent_axes: Floats
    """(logged joints, 3) each joint's axis in that pose, in the IMU's frame."""

    @classmethod
    def read(cls, file: NpzFile) -> "Capture | None":
        if "network" not in file:
            return None
        try:
            texts = [each.split() for each in file.names("input_shapes")]
            shapes = [[tuple(map(int, shape.split("x"))) for shape in each] for each in texts]
        except ValueError:
            raise file.error("input_shapes", "is damaged; capture the script again") from None
        count = len(file.names("joint_names")) if "imu_frame" in file else 0
        return cls(
            "".join(file.names("network")),
            shapes,
            file.names("assumptions"),
            file.numbers("joint_damping", len(file.names("joint_names"))),
            "".join(file.names("imu_frame")) if count else "",
            file.numbers("bent_pose", count) if count else np.zeros(0),
            file.numbers("bent_axes", count, 3) if count else np.zeros((0, 3)),
        )


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Arrays have one row for each tick, and joints are in the robot's order.

    The robot's joints that the file does not have are NaN in targets and gains, and otherwise 0.
    """

    path: Path
    time: Floats
    logged: list[int]
    """The robot's joints that the file has, in the file's order."""
    signals: dict[str, Floats]
    """Those fields of `RobotState` that the file has."""
    inputs: dict[str, Floats]
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Of the inputs that were saved as images. Those keep their type, and need not be finite."""
    frames: dict[str, Floats] = field(default_factory=dict)
    """Images after their steps, by name. That of a key `frame` alone is empty."""
    command: Floats
    observation: Floats
    action: Floats
    target_pos: Floats
    target_vel: Floats | None
    kp: Floats | None
    """(joints,), like `kd`."""
    kd: Floats | None
    encoders: list[str]
    """The files of the networks that ran ahead of the policy."""
    capture: Capture | None

    @classmethod
    def read(cls, path: Path, robot: Robot) -> "Trace":
        file = NpzFile(path)
        count = len(robot.joint_names)
        time = file.numbers("time", None)
        names = file.names("joint_names")
        ticks = len(time)
        if ticks < MIN_TICKS:
            raise file.error("time", f"has {ticks} ticks; log a few hundred")
        steps = np.diff(time)
        if (uneven := np.flatnonzero(~(np.abs(steps - steps[0]) < 0.01 * steps[0]))).size:
            problem = f"is uneven at row {uneven[0] + 1}; log each tick of one episode, in s"
            raise file.error("time", problem)
        if steps[0] >= 1:
            raise file.error("time", f"has {steps[0]:g} between ticks; give it in seconds")
        with located(path, "joint_names"):
            logged = [robot.index(name) for name in names]
        if twice := repeated(robot.joint_names[index] for index in logged):
            raise file.error("joint_names", f"lists {twice!r} twice; keep one")

        def per_joint(key: str, otherwise: float, *rows: int) -> Floats:
            values = np.full((*rows, count), otherwise)
            values[..., logged] = file.numbers(key, *rows, len(names))
            return values

        inputs = {key: file.header(key) for key in file.keys if key.startswith("input.")}
        images = {
            key: header.shape[1:]
            for key, header in inputs.items()
            if len(header.shape) > 2 and header.dtype.kind in "fiu"
        }
        frames = [key for key in file.keys if key.partition(".")[0] == "frame"]
        frames = [key for key in frames if len(file.header(key).shape) > 2]

        def rows(key: str) -> Floats:
            values = file.array(key) if key in images else np.atleast_1d(file.numbers(key))
            if len(values) != ticks:
                raise file.error(key, f"has {len(values)} rows; save one for each of {ticks} ticks")
            return values.reshape(ticks, values.size // ticks)

        signals = {
            key: per_joint(key, 0.0, ticks)
            if key.startswith("joint_")
            else file.numbers(key, ticks, where.stop - where.start)
            for key, where in state_layout(count).items()
            if key in file or key in _REQUIRED
        }
        return cls(
            path=path,
            time=time,
            logged=logged,
            signals=signals,
            inputs={key.removeprefix("input."): rows(key) for key in inputs},
            shapes={key.removeprefix("input."): shape for key, shape in images.items()},
            frames={key.partition(".")[2]: rows(key) for key in frames},
            command=rows("command") if "command" in file else np.zeros((ticks, 0)),
            observation=rows("observation"),
            action=rows("action"),
            target_pos=per_joint("target_pos", np.nan, ticks),
            target_vel=per_joint("target_vel", np.nan, ticks) if "target_vel" in file else None,
            kp=per_joint("kp", np.nan) if "kp" in file else None,
            kd=per_joint("kd", np.nan) if "kd" in file else None,
            encoders=file.names("encoders") if "encoders" in file else [],
            capture=Capture.read(file),
        )

    @property
    def ticks(self) -> int:
        return len(self.time)

    @property
    def period(self) -> float:
        return float((self.time[-1] - self.time[0]) / (self.ticks - 1))

    def lacking(self, signals: Iterable[str], inputs: Iterable[str]) -> list[str]:
        """The keys of those that the file does not have."""
        absent = [f"input.{name}" for name in inputs if name not in self.inputs]
        return sorted(set(signals) - self.signals.keys()) + absent

    def fill(self, state: RobotState, tick: int) -> None:
        state.time = float(self.time[tick])
        for name in SIGNALS:
            if name in self.signals:
                setattr(state, name, self.signals[name][tick])
        state.inputs = {name: values[tick] for name, values in self.inputs.items()}
