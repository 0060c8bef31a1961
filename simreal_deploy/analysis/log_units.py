"""Refuses a log whose joints are in degrees, or in other units than the robot's."""

import numpy as np

from simreal_deploy.analysis.log_joints import shared_joints
from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.robot.robot import Robot

TURN = 2 * np.pi
FAR = {"joint_pos": 1.0, "target_pos": TURN}  # rad outside a range; policies aim well outside it
OFTEN = 0.25  # of the rows, so that a few bad readings do not count
MIN_ROWS = 10
MIN_SPEED = 0.05  # rad/s RMS, for speeds to be compared with the positions
_REMEDY = "convert it to rad, or in a CSV file write the unit after each name"


def require_radians(robot: Robot, log: Log) -> None:
    """One joint that is off by up to a turn passes: that is its encoder's fault, not the unit's."""
    places, joints = shared_joints(robot, log.joint_names)
    limited = np.isfinite(robot.joint_range[joints]).all(axis=1) & ~robot.slides[joints]
    if not limited.any() or len(log) < MIN_ROWS:
        return
    columns = np.array(places)[limited]
    ranges = robot.joint_range[joints][limited]
    for signal, margin in FAR.items():
        if signal not in log.columns:
            continue
        values = log.columns[signal][:, columns]
        far = _often_outside(values, ranges, margin)
        if far.sum() < max(2, len(far) / 2) and not _often_outside(values, ranges, 2 * TURN).any():
            continue
        sizes = np.nan_to_num(np.abs(values)) * far
        row, joint = np.unravel_index(sizes.argmax(), sizes.shape)
        name = log.joint_names[columns[joint]]
        low, high = ranges[joint]
        problem = (
            f"{name} reaches {values[row, joint]:.4g}, "
            f"far outside its range of {low:.3g} to {high:.3g} rad"
        )
        if _often_outside(np.radians(values), ranges, margin / 2).any():
            problem += "; convert it to rad, and check that --robot is the log's robot"
        else:
            problem += f", so it looks like degrees; {_REMEDY}, as in `{signal}.{name} [deg]`"
        raise InputError(problem, file=log.path, field=signal)
    _require_matching_speeds(log, columns)


def may_be_degrees(positions: Floats) -> bool:
    """For (rows, joints) without known ranges: whether half of the joints pass a full turn."""
    return bool((np.abs(positions) > TURN).any(axis=0).mean() >= 0.5)


def _often_outside(values: Floats, ranges: Floats, margin: float) -> Flags:
    low, high = ranges.T
    return np.asarray(((values < low - margin) | (values > high + margin)).mean(axis=0) > OFTEN)


def _require_matching_speeds(log: Log, columns: Indices) -> None:
    """Speeds in deg/s are about 57 times the rate of positions in rad."""
    if "joint_vel" not in log.columns:
        return
    steps = np.diff(log.time)
    rows = np.flatnonzero(steps > 0)[:5000]
    positions = log.columns["joint_pos"]
    rates = (positions[rows + 1] - positions[rows])[:, columns] / steps[rows, None]
    speeds = log.columns["joint_vel"][rows + 1][:, columns]
    moving = (np.abs(rates) > MIN_SPEED) & (np.abs(speeds) > MIN_SPEED)
    if moving.sum() < 10 * MIN_ROWS:
        return
    ratios = speeds[moving] / rates[moving]
    if np.mean((ratios > np.degrees(0.4)) & (ratios < np.degrees(2.5))) > 0.5:
        problem = (
            f"is {np.median(ratios):.0f} times the rate of joint_pos, so it looks like degrees a "
            "second; convert it to rad/s, or in a CSV file write `[deg/s]` after each name"
        )
        raise InputError(problem, file=log.path, field="joint_vel")
