"""A few unbroken seconds of a running policy, which are the input of every check."""

import functools
from dataclasses import dataclass, field

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import CannotCheck
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.robot.command import COMMAND_ROWS, MotorCommand

ABSURD = 1e9  # in any SI unit
_SENSED = ("joint_pos", "joint_vel", "joint_torque")


@dataclass
class Window:
    """A view of a log's rows that tells which of its signals are usable."""

    log: Log
    last: bool = False
    """Whether the policy stopped, or the log broke off, at the window's end."""
    _usable: dict[str, bool] = field(default_factory=dict)

    @property
    def time(self) -> Floats:
        return self.log.time

    @property
    def start(self) -> float:
        return float(self.time[0])

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    @functools.cached_property
    def step(self) -> float:
        """s: the median time between rows."""
        return float(np.median(np.diff(self.time)))

    @functools.cached_property
    def fresh(self) -> Flags:
        """(rows,) where the joints' readings differ from those of the row before."""
        changed: Flags = np.arange(len(self.log)) == 0
        for name in filter(self.has, _SENSED):
            changed[1:] |= (self[name][1:] != self[name][:-1]).any(axis=1)
        return changed

    def has(self, name: str) -> bool:
        """Whether a signal is usable. Some drivers fill in zeros for what they do not measure."""
        if name not in self._usable:
            values = np.abs(self.log.columns.get(name, np.zeros(1)))
            usable = values.max() < ABSURD and values.any()  # which is false for NaN too
            if name == "base_quat":
                usable = usable and np.linalg.norm(values, axis=1).min() > 0.5
            self._usable[name] = bool(usable)
        return self._usable[name]

    def __getitem__(self, name: str) -> Floats:
        return self.log.columns[name]

    def require(self, *names: str, seconds: float = 0.0, rate: float = 0.0) -> None:
        """Raises `CannotCheck` unless the window has these signals, this length and this rate."""
        if missing := [name for name in names if not self.has(name)]:
            usable = "usable " if any(name in self.log.columns for name in missing) else ""
            raise CannotCheck(f"the log has no {usable}{listed(missing)}")
        if self.duration < seconds:
            raise CannotCheck(f"it takes {seconds:g} s of unbroken running")
        if rate * self.step > 1.05:
            raise CannotCheck(f"it takes {rate:g} samples a second, not {1 / self.step:.0f}")

    def command(self) -> MotorCommand:
        """(5, rows, joints), with zeros for what the log lacks."""
        command = MotorCommand.zeros(*self["joint_pos"].shape)
        for name in COMMAND_ROWS:
            setattr(command, name, np.nan_to_num(self.log.columns.get(name, 0.0)))
        command.data[2:] *= self.log.columns.get("torque_enable", True)
        return command

    def velocities(self) -> Floats:
        """(rows, joints) as measured, or else differentiated from the positions."""
        if self.has("joint_vel"):
            return self["joint_vel"]
        return np.asarray(np.gradient(self["joint_pos"], self.time, axis=0))

    def until(self, time: float) -> "Window":
        if time > self.time[-1]:
            return self
        return Window(self.log.rows(slice(max(int(np.searchsorted(self.time, time)), 2))), True)
