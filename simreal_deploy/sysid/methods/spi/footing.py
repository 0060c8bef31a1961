"""Finds where in a log the robot walks on its own feet, and how fast its base moves there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.estimation.estimator import NEEDS, Estimator
from simreal_deploy.recording.segments import Segment, split_at_gaps
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Mode

SENSED = (*NEEDS, "joint_torque")
"""What a robot measures itself. A log's base velocity and position may be a simulator's truth."""
SETTLING = 0.4  # s after a start, in which the base is let go and its velocity is found
LIFT_DETECTION = 0.5  # s that it takes to notice that the feet no longer bear the robot
FOOT_CONTACT = "foot_contact"
"""A signal, (T, 1), of the segments made here: 1 where a foot is on the ground."""


def walking_segments(
    robot: Robot,
    segments: Sequence[Segment],
    say: Callable[[str], None],
    *,
    trust_odom: bool = False,
) -> list[Segment]:
    """The parts in which the feet bear the robot, with an estimate of `base_lin_vel`.

    With `trust_odom`, the log's own `base_lin_vel` is kept instead.
    """
    if not robot.floating:
        raise InputError("is for a robot with a free base; use least-squares", field="--method")
    needs = (*NEEDS, "base_lin_vel") if trust_odom else NEEDS
    for segment in segments:
        _require(robot, segment, needs)
    if any(segment.modes is None for segment in segments):
        say("a log has no `mode`, so all of it counts in which the feet bear the robot")
    say(
        "the base's velocity at each clip's start is first taken from the log's base_lin_vel"
        if trust_odom
        else "the base's velocity is estimated from the IMU and the legs; "
        "--set trust_odom=true takes the log's instead"
    )
    found: list[Segment] = []
    for segment in segments:
        for part in _stretches(segment, _running(segment, needs)):
            tracked, supported = _track(robot, part, trust_odom)
            found += _stretches(tracked, supported & (part.time >= part.time[0] + SETTLING))
    if not found:
        problem = "has no segment in mode `run` in which the feet bear the robot"
        remedy = "record a walk, or for a robot that hangs use --method least-squares"
        raise InputError(f"{problem}; {remedy}", file=segments[0].path if segments else None)
    return found


def _require(robot: Robot, segment: Segment, signals: Sequence[str]) -> None:
    for name in signals:
        if name not in segment.measured:
            problem = "is missing, and the start of a clip cannot be found without it; log it too"
            raise InputError(problem, file=segment.path, field=name)
    if (absent := np.isnan(segment.measured["joint_pos"]).all(axis=0)).any():
        problem = f"lacks {listed(np.array(robot.joint_names)[absent])}; log every joint"
        raise InputError(problem, file=segment.path, field="joint_pos")


def _running(segment: Segment, needs: Sequence[str]) -> Flags:
    known = np.isfinite(np.hstack([segment.measured[name] for name in needs])).all(axis=1)
    return np.asarray(known if segment.modes is None else known & (segment.modes == Mode.RUN.value))


def _stretches(segment: Segment, kept: Flags) -> Iterator[Segment]:
    for rows in split_at_gaps(segment.time, kept, max_gap=np.inf):
        if rows.stop > rows.start + 1:
            yield segment.part(rows.start, rows.stop)


def _track(robot: Robot, segment: Segment, trust_odom: bool) -> tuple[Segment, Flags]:
    """Run the state estimator over a segment.

    Gives the segment with only the sensed and estimated signals, and (T,) flags of where the feet
    bear the robot.
    """
    measured = {
        name: segment.measured[name]
        for name in SENSED
        if name in segment.measured
        and np.isfinite(segment.measured[name]).all()
        # Some drivers fill in zeros for torques that their motors do not report.
        and (name in NEEDS or segment.measured[name].any())
    }
    with located(robot.path, "odom.feet"):
        feet = find_feet(robot)
    estimator = Estimator(robot, feet, segment.period, torques="joint_torque" in measured)
    states = RobotState.zeros(robot, (len(segment.time),))
    state = RobotState.zeros(robot)
    for name, values in measured.items():
        setattr(states, name, values)
    velocity: Floats = np.zeros((len(segment.time), 3))
    held = np.zeros(len(segment))
    footed = np.zeros(len(segment))
    for at, now in enumerate(segment.time.tolist()):
        state.data = states.data[at]
        estimator.update(state, now)
        velocity[at] = state.base_lin_vel
        held[at] = estimator.held
        footed[at] = estimator.footed
    measured["base_lin_vel"] = segment.measured["base_lin_vel"] if trust_odom else velocity
    measured[FOOT_CONTACT] = footed[:, None]
    count = np.concatenate([[0.0], held.cumsum()])
    near = [
        np.searchsorted(segment.time, segment.time + span) for span in (-SETTLING, LIFT_DETECTION)
    ]
    return replace(segment, measured=measured), count[near[0]] == count[near[1]]
