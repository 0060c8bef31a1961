"""A log, as a replay needs it: unbroken, with a command for every one of the robot's joints."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import COMMAND_ROWS, KD, KP, TARGET_POS, TORQUE
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import SIGNALS
from simreal_deploy.sysid.core.passive import split_passive

GAP = 5.0  # usual periods without a sample, and at least MIN_GAP, break a log
MIN_GAP = 0.1  # s


@dataclass(frozen=True)
class Run:
    path: Path
    rows: slice
    """Of its log."""
    time: Floats
    """(T,) s."""
    commands: Floats
    """(T, 5, joints): each a `MotorCommand.data`, in force from its time on."""
    measured: dict[str, Floats]
    """Signals of `RobotState`, each (T, size). A joint that the log lacks is NaN."""
    modes: "np.typing.NDArray[np.str_] | None" = None

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    @property
    def period(self) -> float:
        return float(np.median(np.diff(self.time))) if len(self.time) > 1 else 1.0

    def part(self, first: int, end: int) -> "Run":
        """Its samples from `first`, up to `end`."""
        rows = slice(first, min(end, len(self.time)))
        start = self.rows.start or 0
        return Run(
            self.path,
            slice(start + rows.start, start + rows.stop),
            self.time[rows],
            self.commands[rows],
            {name: values[rows] for name, values in self.measured.items()},
            None if self.modes is None else self.modes[rows],
        )


def hold_back(
    runs: Sequence[Run], span: float, every: int = 4, seed: int = 0
) -> tuple[list[Run], list[Run]]:
    """Cuts runs into spans of about so many s: those to fit, and one in `every` to check on.

    Of each `every` in a row one is drawn, as a fixed rhythm could fall in with the motion's.
    """
    spans = []
    for run in runs:
        edges = np.linspace(0, len(run.time), max(1, round(run.duration / span)) + 1).astype(int)
        spans += [run.part(a, b) for a, b in itertools.pairwise(edges.tolist()) if b > a + 1]
    if len(spans) < 2:
        problem = "is too short to fit one part and check on another; record for longer"
        raise InputError(problem, file=runs[0].path if runs else None)
    random = np.random.default_rng(seed)
    groups = np.array_split(np.arange(len(spans)), max(1, round(len(spans) / every)))
    held = {int(random.choice(group)) for group in groups}
    return [s for at, s in enumerate(spans) if at not in held], [spans[at] for at in sorted(held)]


def split_runs(log: Log, robot: Robot) -> tuple[list[Run], list[str]]:
    """Its unbroken spans, and what was assumed."""
    log, passive = split_passive(log, robot)
    log = log.for_robot(robot)
    log.require("joint_pos")
    notes = list(log.assumptions)
    places = [robot.index(name) for name in log.joint_names]

    def spread(values: Floats) -> Floats:
        full = np.full((len(log), len(robot.joint_names)), np.nan)
        full[:, places] = values
        return full

    measured = {
        name: spread(values) if name.startswith("joint") else values
        for name, values in log.columns.items()
        if name in SIGNALS
    } | passive
    commands = np.stack(
        [spread(log.columns.get(name, np.full(1, np.nan))) for name in COMMAND_ROWS], axis=1
    )
    known = np.asarray(~np.isnan(commands[:, [TARGET_POS, TORQUE]]).all(axis=(1, 2)))
    if not known.any():
        problem = "is missing, and so is torque; log the commands too"
        raise InputError(problem, file=log.path, field="target_pos")
    notes += _complete(commands, known, robot, log)
    if "torque_enable" in log.columns:
        commands[:, TORQUE:, places] *= log.columns["torque_enable"][:, None]
    modes = log.columns.get("mode")
    return [
        Run(
            log.path,
            rows,
            log.time[rows],
            commands[rows],
            {name: values[rows] for name, values in measured.items()},
            None if modes is None else modes[rows],
        )
        for rows in unbroken(log, known)
    ], notes


def _complete(commands: Floats, known: Flags, robot: Robot, log: Log) -> Iterator[str]:
    """Fill in what the log leaves out, in place."""
    names = np.array(robot.joint_names)
    absent = ~np.isin(names, log.joint_names)
    aimless = np.isnan(commands[:, TARGET_POS])
    gains = np.array([robot.source.gains(joint) for joint in robot.joint_ids]).T
    if (unstated := (np.isnan(commands[known, KP]) & ~aimless[known]).any(axis=0)).any():
        if (limp := unstated & (gains[0] == 0)).any():
            problem = (
                f"is missing, and the model has no position actuator on {listed(names[limp])}; "
                "log kp and kd, or give the model such actuators"
            )
            raise InputError(problem, file=log.path, field="kp")
        yield f"{listed(names[unstated])}: the gains are the model's, as the log has none"
    if absent.any():
        yield f"{listed(names[absent])}: not in the log, so held at rest with the model's gains"
    for row, values in ((KP, gains[0]), (KD, gains[1])):
        np.copyto(commands[:, row], values * (absent | ~aimless), where=np.isnan(commands[:, row]))
    commands[:, KP][aimless & ~absent] = 0.0
    commands[:, TARGET_POS, absent] = robot.resting_pose()[absent]
    np.nan_to_num(commands, copy=False)


def unbroken(log: Log, known: Flags) -> Iterator[slice]:
    steps = np.diff(log.time)
    usual = float(np.median(steps)) if steps.size else 0.0
    breaks = (steps > max(GAP * usual, MIN_GAP)) | (steps < 0) | (known[1:] != known[:-1])
    if "segment" in log.columns:
        breaks |= np.diff(log.columns["segment"]) != 0
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(log)]
    return (slice(a, b) for a, b in itertools.pairwise(edges) if known[a])
