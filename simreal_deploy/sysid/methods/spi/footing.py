"""Finds where in a log the robot walks on its own feet, and how fast its base moves there."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.estimation.estimator import NEEDS, Estimator
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Mode
from simreal_deploy.sysid.core.runs import Run

SENSED = (*NEEDS, "joint_torque")
"""What a robot measures itself. A log's base velocity and position may be a simulator's truth."""
SETTLING = 0.4  # s after a start, in which the base is let go and its velocity is found
LETTING_GO = 0.5  # s that it takes to notice that the feet no longer bear the robot
FOOTED = "footed"
"""A signal of the runs made here: 1 where a foot is on the ground."""


def walking_runs(
    robot: Robot, runs: Sequence[Run], say: Callable[[str], None], *, trust_odom: bool = False
) -> list[Run]:
    """The spans that count, with `base_lin_vel` estimated unless the log's is trusted."""
    if not robot.floating:
        raise InputError("is for a robot with a free base; use least-squares", field="--method")
    needs = (*NEEDS, "base_lin_vel") if trust_odom else NEEDS
    for run in runs:
        _require(robot, run, needs)
    if any(run.modes is None for run in runs):
        say("a log has no `mode`, so all of it counts in which the feet bear the robot")
    say(
        "the base's velocity at each clip's start is first taken from the log's base_lin_vel"
        if trust_odom
        else "the base's velocity is estimated from the IMU and the legs; "
        "--set trust_odom=true takes the log's instead"
    )
    found: list[Run] = []
    for run in runs:
        for part in _parts(run, _running(run, needs)):
            tracked, borne = _track(robot, part, trust_odom)
            found += _parts(tracked, borne & (part.time >= part.time[0] + SETTLING))
    if not found:
        problem = "has no span in mode `run` in which the feet bear the robot"
        remedy = "record a walk, or for a robot that hangs use --method least-squares"
        raise InputError(f"{problem}; {remedy}", file=runs[0].path if runs else None)
    return found


def _require(robot: Robot, run: Run, signals: Sequence[str]) -> None:
    for name in signals:
        if name not in run.measured:
            problem = "is missing, and the start of a clip cannot be found without it; log it too"
            raise InputError(problem, file=run.path, field=name)
    if (absent := np.isnan(run.measured["joint_pos"]).all(axis=0)).any():
        problem = f"lacks {listed(np.array(robot.joint_names)[absent])}; log every joint"
        raise InputError(problem, file=run.path, field="joint_pos")


def _running(run: Run, needs: Sequence[str]) -> Flags:
    known = np.isfinite(np.hstack([run.measured[name] for name in needs])).all(axis=1)
    return np.asarray(known if run.modes is None else known & (run.modes == Mode.RUN.value))


def _parts(run: Run, kept: Flags) -> Iterator[Run]:
    edges = [0, *(np.flatnonzero(np.diff(kept)) + 1).tolist(), len(kept)]
    return (run.part(a, b) for a, b in itertools.pairwise(edges) if kept[a] and b > a + 1)


def _track(robot: Robot, run: Run, trust_odom: bool) -> tuple[Run, Flags]:
    """The run with only what may be read, and where the feet bear the robot."""
    measured = {
        name: run.measured[name]
        for name in SENSED
        if name in run.measured
        and np.isfinite(run.measured[name]).all()
        # Some drivers fill in zeros for torques that their motors do not report.
        and (name in NEEDS or run.measured[name].any())
    }
    with located(robot.path, "odom.feet"):
        feet = find_feet(robot)
    estimator = Estimator(robot, feet, run.period, torques="joint_torque" in measured)
    states = RobotState.zeros(robot, (len(run.time),))
    state = RobotState.zeros(robot)
    for name, values in measured.items():
        setattr(states, name, values)
    velocity: Floats = np.zeros((len(run.time), 3))
    held, footed = np.zeros((2, len(run.time)))
    for at, now in enumerate(run.time.tolist()):
        state.data = states.data[at]
        estimator.update(state, now)
        velocity[at] = state.base_lin_vel
        held[at] = estimator.held
        footed[at] = estimator.footed
    measured["base_lin_vel"] = run.measured["base_lin_vel"] if trust_odom else velocity
    measured[FOOTED] = footed[:, None]
    count = np.concatenate([[0.0], held.cumsum()])
    near = [np.searchsorted(run.time, run.time + span) for span in (-SETTLING, LETTING_GO)]
    return replace(run, measured=measured), count[near[0]] == count[near[1]]
