"""Summarizes the rows of a log as they stream by."""

from collections import defaultdict

import numpy as np

from simreal_deploy.analysis.log_joints import for_joints
from simreal_deploy.analysis.report.saturation import at_torque_limit, commanded_torque
from simreal_deploy.common.arrays import Floats
from simreal_deploy.pages.chart import Interval
from simreal_deploy.pages.curves import Curves, Thinner
from simreal_deploy.recording.reading.storage import Times
from simreal_deploy.recording.reading.table import Columns, Log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.monitors import Monitors

_ACTIVE = ("stand", "run", "stopping")
_PLOTTED = ("joint_pos", "joint_temperature", "base_lin_vel", "base_ang_vel")


def fingerprints(targets: Floats) -> Times:
    """(rows,) a hash of each row's bits."""
    bits = np.ascontiguousarray(targets, dtype=float).view(np.int64)
    prints: Times = bits @ (2 * np.arange(bits.shape[1]) + 1)
    return prints


class MotionSummary:
    def __init__(self, first: Log, robot: Robot | None) -> None:
        self.joint_names = first.joint_names
        self._robot = robot
        self.monitors = Monitors(robot, 0.0) if robot else None
        """For the guard's own measure of tilt, and its limit."""
        count = len(self.joint_names)
        self.max_torque = self._of_robot("max_torque", np.inf)
        self.max_temperature = self._of_robot("max_temperature", np.inf)
        self.slides = self._of_robot("slides", 0.0) > 0
        self._thinners: dict[str, Thinner] = defaultdict(Thinner)
        self._times: list[Floats] = []
        self._last: tuple[float, int] | None = None  # time and segment
        self._shift = 0.0
        self._fingerprint = 0
        self.rows = self.restarts = 0
        self.modes: list[tuple[float, str]] = []
        self.gaps: list[Interval] = []
        self.changes: list[tuple[Floats, Times]] = []
        """When the applied targets changed, and to which fingerprint."""
        self.torque_is_measured = False
        self.peak_use = np.zeros(count)
        """(joints,) the peak torque, as a fraction of the limit in force."""
        self.at_limit = np.zeros(count)
        """(joints,) the number of rows at that limit."""
        self._squares = np.zeros(count)
        self._rows_with_target = np.zeros(count)
        self.curves: dict[str, Curves] = {}
        self.time: Floats = np.zeros(0)

    def unknown_joints(self) -> list[str]:
        own = self._of_robot("slides", np.nan)
        return [name for name, at in zip(self.joint_names, own, strict=True) if np.isnan(at)]

    @property
    def tracking_error(self) -> Floats:
        """RMS of target less position, while there is a target."""
        return np.sqrt(
            self._squares / np.where(self._rows_with_target > 0, self._rows_with_target, np.nan)
        )

    def saturation(self, joint: int) -> str:
        """The fraction of the log for which a joint is at its limit, as every section says it."""
        fraction = self.at_limit[joint] / self.rows
        return f"{fraction:.1%}" if fraction >= 0.001 or not fraction else "under 0.1%"

    def add(self, log: Log, torque_fraction: float) -> Floats:
        """Returns the rows' places on the time axis."""
        time = self._axis(log)
        columns = log.columns
        self.rows += len(time)
        faults = self._modes(time, columns)
        shown = {name: columns[name] for name in _PLOTTED if name in columns}
        if "target_pos" in columns:
            shown["target_pos"] = self._targets(time, columns)
        self.torque_is_measured |= "joint_torque" in columns
        torque = columns.get("joint_torque") if self.torque_is_measured else commanded_torque(log)
        if torque is not None:
            shown["torque"] = torque
            limits = self.max_torque
            if torque_fraction < 1:
                active = np.isin(columns.get("mode", "run"), _ACTIVE)
                limits = np.where(active[..., None], torque_fraction * limits, limits)
            self.peak_use = np.fmax(self.peak_use, np.fmax.reduce(np.abs(torque) / limits, axis=0))
            self.at_limit += at_torque_limit(log, limits).sum(axis=0)
        if "base_quat" in columns:
            shown["tilt"] = self._tilt(columns["base_quat"])
        if "command" in columns and columns["command"].shape[1] == 3:
            shown["command"] = columns["command"]
        for name, values in shown.items():
            self._thinners[name].add(time, values, faults)
        return time

    def finish(self) -> None:
        self.curves = {name: thinner.finish() for name, thinner in self._thinners.items()}
        self.time = np.concatenate(self._times)
        self._times = []

    def _of_robot(self, name: str, otherwise: float) -> Floats:
        if (robot := self._robot) is None:
            return np.full(len(self.joint_names), otherwise)
        return for_joints(robot, getattr(robot, name), self.joint_names, otherwise)

    def _axis(self, log: Log) -> Floats:
        """A file's segments may each start at zero; on the axis they follow one another."""
        segment = log.columns.get("segment", np.zeros(len(log), int))
        time = log.time + self._shift
        last, last_segment = self._last or (time[0], segment[0])
        for row in np.flatnonzero(np.diff(segment, prepend=last_segment)).tolist():
            before = time[row - 1] if row else last
            if time[row] <= before:
                step = before - time[row] + (before - time[row - 2] if row > 1 else 1e-3)
                time[row:] += step
                self._shift += step
                self.restarts += 1
            else:
                self.gaps.append((float(before), float(time[row])))
        self._last = time[-1], segment[-1]
        self._times.append(time)
        return time

    def _modes(self, time: Floats, columns: Columns) -> list[float]:
        """Gives the times at which faults begin."""
        if (modes := columns.get("mode")) is None:
            return []
        before = np.concatenate([[self.modes[-1][1] if self.modes else ""], modes[:-1]])
        changes = [(float(time[row]), str(modes[row])) for row in np.flatnonzero(modes != before)]
        self.modes += changes
        return [when for when, mode in changes if mode == "fault"]

    def _targets(self, time: Floats, columns: Columns) -> Floats:
        """Without stiffness, a target means nothing."""
        targets: Floats = columns["target_pos"]
        prints = fingerprints(targets)
        changed = np.diff(prints, prepend=self._fingerprint) != 0
        self.changes.append((time[changed], prints[changed]))
        self._fingerprint = prints[-1]
        for switch in ("kp", "torque_enable"):
            if switch in columns:
                targets = np.where(columns[switch] == 0, np.nan, targets)
        errors = targets - columns.get("joint_pos", np.nan)
        known = np.isfinite(errors)
        errors[~known] = 0.0
        self._squares += np.einsum("ij,ij->j", errors, errors)
        self._rows_with_target += known.sum(axis=0)
        return targets

    def _tilt(self, quats: Floats) -> Floats:
        state = RobotState(0, (len(quats),))
        state.base_quat[:] = quats / np.linalg.norm(quats, axis=1, keepdims=True)
        if self.monitors:
            return self.monitors.tilt(state)
        return np.asarray(np.arccos(np.clip(-gravity_direction(state.base_quat.T)[2], -1, 1)))
