"""Each joint's unbroken stretches of a log, and the histories that a network reads from them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import COMMAND_ROWS, KD, KP, TARGET_POS, TARGET_VEL, TORQUE
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.runs import unbroken

WARM_UP = 2  # samples at a trace's start that are only history
MIN_SAMPLES = 8  # of a trace
MIN_PIECES = 8  # that a joint's data are cut into, if it has fewer traces
HELD_BACK = 4  # one piece in so many


@dataclass(frozen=True)
class JointSegment:
    """Of one joint. Arrays are (T,)."""

    joint: str
    time: Floats
    command: Floats
    """(5, T): what was in force up to each sample, as that is what made its torque.

    The gains are NaN if neither the log nor the model has them.
    """
    pos: Floats
    vel: Floats
    torque: Floats

    def __len__(self) -> int:
        return len(self.time)

    def rows(self, which: slice) -> "JointSegment":
        arrays = (self.time, self.command, self.pos, self.vel, self.torque)
        return JointSegment(self.joint, *(each[..., which] for each in arrays))

    def with_gains(self, kp: float, kd: float) -> "JointSegment":
        """Where it has none."""
        command = self.command.copy()
        command[KP:] = np.where(np.isnan(command[KP:]), [[kp], [kd]], command[KP:])
        return replace(self, command=command)

    @property
    def error(self) -> Floats:
        return np.asarray(self.command[TARGET_POS] - self.pos)

    @property
    def speed_error(self) -> Floats:
        return np.asarray(self.command[TARGET_VEL] - self.vel)

    @property
    def law(self) -> Floats:
        """(3, T) the spring's, the damper's and the fed-forward torque."""
        kp, kd = self.command[KP:]
        return np.array([kp * self.error, kd * self.speed_error, self.command[TORQUE]])

    def past(self, signals: Sequence[Floats], ages: Floats) -> Floats:
        """(T - WARM_UP, signals x ages). The first sample stands for all before it."""
        times = self.time[WARM_UP:, None] - ages
        return np.hstack([np.interp(times, self.time, signal) for signal in signals])

    def history(self, ages: Floats) -> Floats:
        """As `ActuatorNet.torque` takes it."""
        law = self.law
        return self.past([law.sum(axis=0), law[1], self.vel], ages)


def torques(traces: Sequence[JointSegment]) -> Floats:
    """One for each row of their histories."""
    return np.concatenate([trace.torque[WARM_UP:] for trace in traces])


def read_traces(log: Log, robot: Robot | None) -> tuple[list[JointSegment], list[str]]:
    """With what was assumed. Nothing is taken from a motor that is off."""
    log = log.for_robot(robot) if robot else log
    notes = list(log.assumptions)
    columns = log.columns
    if "joint_torque" not in columns:
        problem = "is missing, and an actuator network learns from it; log it too"
        raise InputError(problem, file=log.path, field="joint_torque")
    if "target_pos" not in columns and "torque" not in columns:
        problem = "is missing, and so is torque; log the commands too"
        raise InputError(problem, file=log.path, field="target_pos")
    if "joint_vel" not in columns:
        notes.append("joint_vel is the slope of joint_pos, as the log has none")
    traces = []
    unused = []
    for place, name in enumerate(log.joint_names):
        own = robot.source.gains(robot.joint_ids[robot.index(name)]) if robot else (0.0, 0.0)
        found = list(_of_joint(log, place, own))
        traces += found
        unused += [name] if not found else []
    if robot and "kp" not in columns and any(np.isfinite(t.command[KP, 0]) for t in traces):
        notes.append("the gains are the model's, as the log has none")
    if unused:
        notes.append(f"{listed(unused)}: never driven with its torque known in {log.path}")
    return traces, notes


def _of_joint(log: Log, place: int, gains: tuple[float, float]) -> Iterator[JointSegment]:
    def column(name: str) -> Floats:
        return log.columns[name][:, place] if name in log.columns else np.full(len(log), np.nan)

    command = np.array([column(name) for name in COMMAND_ROWS])
    pos, vel, torque = map(column, ("joint_pos", "joint_vel", "joint_torque"))
    aimless = np.isnan(command[TARGET_POS])
    sound: Flags = np.isfinite(torque) & ~np.isinf(command).any(axis=0)
    sound &= ~(aimless & np.isnan(command[TORQUE])) & (column("torque_enable") != 0)
    if "joint_vel" in log.columns:
        sound &= np.isfinite(vel)
    command[:KP] = np.nan_to_num(command[:KP])
    command[KD, aimless] = np.nan_to_num(command[KD, aimless])
    command[KP, aimless] = 0.0
    if gains[0]:
        command[KP:] = np.where(np.isnan(command[KP:]), np.reshape(gains, (2, 1)), command[KP:])
    sound &= (command[TORQUE:] != 0).any(axis=0)
    for rows in unbroken(log, sound):
        if len(time := log.time[rows]) >= MIN_SAMPLES:
            before = command[:, rows][:, np.maximum(np.arange(len(time)) - 1, 0)]
            speed = vel[rows] if "joint_vel" in log.columns else np.gradient(pos[rows], time)
            yield JointSegment(log.joint_names[place], time, before, pos[rows], speed, torque[rows])


def hold_back(traces: Sequence[JointSegment]) -> tuple[list[JointSegment], list[JointSegment]]:
    """One joint's, to learn from and to judge by: whole traces, or long spans of a few."""
    longest = max(sum(map(len, traces)) // MIN_PIECES, MIN_SAMPLES)
    pieces = []
    for trace in traces:
        edges = np.linspace(0, len(trace), max(round(len(trace) / longest), 1) + 1).astype(int)
        pieces += [trace.rows(slice(a, b)) for a, b in itertools.pairwise(edges)]
    kept = [piece for at, piece in enumerate(pieces) if at % HELD_BACK != HELD_BACK - 2]
    return kept, pieces[HELD_BACK - 2 :: HELD_BACK]
