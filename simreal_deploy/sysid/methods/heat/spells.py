"""Logs as heat sees them: spells of load and temperature, in steps of half a second or more."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.trend import JUMP
from simreal_deploy.sysid.core.runs import split_runs

STEP, MOST_STEPS = 0.5, 2000  # s; a longer spell takes longer steps
BRIDGED = 10.0  # s; a motor's heat outlasts a gap up to this long
FEWEST_STEPS = 8
NEIGHBOURS = 11  # steps, against whose median a reading is wild
HELD_OUT = 4  # one part in so many


class Spell(NamedTuple):
    step: float
    """s."""
    torque: Floats
    """(steps, joints) N m, the root of each step's mean square."""
    degrees: Floats
    """(steps, joints) C, each step's median; NaN without a reading."""

    @property
    def duration(self) -> float:
        return self.step * len(self.torque)

    def part(self, rows: slice) -> "Spell":
        return Spell(self.step, self.torque[rows], self.degrees[rows])

    def of_joints(self, joints: Sequence[int]) -> "Spell":
        return Spell(self.step, self.torque[:, joints], self.degrees[:, joints])


def spells_of(logs: Sequence[Log], robot: Robot, say: Callable[[str], None]) -> list[Spell]:
    spells = [spell for log in logs for spell in _spells(log, robot, say)]
    if max((len(spell.torque) for spell in spells), default=0) < FEWEST_STEPS:
        problem = "is too short for a motor to warm; record some minutes under load"
        raise InputError(problem, file=logs[0].path)
    return spells


def hold_back(spells: Sequence[Spell]) -> tuple[list[Spell], list[Spell]]:
    """Those to fit, and those to check on: the end of each, since a guard looks ahead."""
    cuts = [(spell, len(spell.torque) - len(spell.torque) // HELD_OUT) for spell in spells]
    early = [spell.part(slice(cut)) for spell, cut in cuts]
    return early, [spell.part(slice(cut, None)) for spell, cut in cuts]


def _spells(log: Log, robot: Robot, say: Callable[[str], None]) -> Iterator[Spell]:
    if "joint_temperature" not in log.columns:
        log.require("joint_temperature")
    own = log.for_robot(robot)
    for note in own.assumptions:
        say(note)
    places = [robot.index(name) for name in own.joint_names]
    torque, degrees = np.full((2, len(log), len(robot.joint_names)), np.nan)
    degrees[:, places] = _readings(own)
    degrees[:, ~robot.thermal.sensor] = np.nan
    if "joint_torque" in own.columns:
        torque[:, places] = own.columns["joint_torque"]
    else:
        say("the log has no joint_torque, so torques are the motors' law on its commands")
        _fill_from_commands(torque, log, robot, say)
    steps = np.diff(log.time)
    edges = [0, *(np.flatnonzero((steps < 0) | (steps > BRIDGED)) + 1).tolist(), len(log)]
    for rows in itertools.starmap(slice, itertools.pairwise(edges)):
        if log.time[rows][-1] - log.time[rows][0] >= HELD_OUT * STEP:
            yield _binned(log.time[rows], torque[rows], degrees[rows], say)


def _readings(log: Log) -> Floats:
    """Without those that are none: zeros, and the last one held while no policy ran."""
    degrees: Floats = np.array(log.columns["joint_temperature"], dtype=float)
    degrees[(degrees == 0) | np.isinf(degrees)] = np.nan
    if "mode" in log.columns:
        idle = np.concatenate([[False], log.columns["mode"] != "run", [False]])
        for start, end in np.flatnonzero(np.diff(idle)).reshape(-1, 2):
            # The policy's last tick may be logged just after the change of mode.
            late = degrees[start + (end - start) // 10 : end - (end - start) // 10]
            if np.array_equal(late[1:], late[:-1], equal_nan=True):
                degrees[start:end] = np.nan
    return degrees


def _fill_from_commands(torque: Floats, log: Log, robot: Robot, say: Callable[[str], None]) -> None:
    runs, notes = split_runs(log, robot)
    for note in notes:
        say(note)
    for run in runs:
        state = RobotState.zeros(robot, (len(run.time),))
        state.joint_pos = run.measured["joint_pos"]
        state.joint_vel = np.nan_to_num(run.measured.get("joint_vel", 0.0))
        asked = MotorCommand(run.commands.swapaxes(0, 1)).total_torque(state)
        torque[run.rows] = np.clip(asked, -robot.model_max_torque, robot.model_max_torque)


def _binned(time: Floats, torque: Floats, degrees: Floats, say: Callable[[str], None]) -> Spell:
    span = float(time[-1] - time[0])
    count = min(round(span / STEP), MOST_STEPS)
    cuts = np.searchsorted(time, time[0] + span * np.arange(1, count) / count)
    squares = np.square(np.where(np.isfinite(torque), torque, np.nan))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a step may be empty
        load = np.array([np.nanmean(part, axis=0) for part in np.split(squares, cuts)])
        read = np.array([_median(part) for part in np.split(degrees, cuts)])
        padded = np.pad(read, ((NEIGHBOURS // 2,) * 2, (0, 0)), constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, NEIGHBOURS, axis=0)
        read[np.abs(read - np.nanmedian(windows, axis=-1)) > JUMP] = np.nan
    for joint, known in enumerate(np.isfinite(load).T):
        if not known.any():
            load[:, joint] = 0.0
            read[:, joint] = np.nan
        elif not known.all():
            say(f"in gaps of up to {BRIDGED:g} s, and where it is not known, the load is as nearby")
            load[:, joint] = np.interp(np.arange(count), np.flatnonzero(known), load[known, joint])
    return Spell(span / count, np.sqrt(load), read)


def _median(rows: Floats) -> Floats:
    """By column, of what is not NaN. NumPy's own is many times slower."""
    if not len(rows):
        return np.full(rows.shape[1], np.nan)
    known = np.isfinite(rows).sum(axis=0)
    ordered = np.sort(rows, axis=0)
    return np.asarray(np.take_along_axis(ordered, known[None] // 2, axis=0)[0])
