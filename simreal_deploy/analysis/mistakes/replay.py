"""Runs each stage of a policy on what the trace gave that stage, so that errors do not spread."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.command import TORQUE
from simreal_deploy.robot.state import RobotState
from simreal_deploy.traces.trace import Trace

# Exports round their numbers to three digits.
ABSOLUTE = 2e-3
RELATIVE = 5e-3  # of a column's largest value


class StageOutputs(NamedTuple):
    """One row a tick."""

    observation: Floats
    action: Floats
    targets: Floats
    """Each joint's target position, then each one's target velocity."""


def replay(policy: Policy, trace: Trace) -> StageOutputs:
    state = RobotState.zeros(policy.robot)
    rows = []
    policy.use_simulated_time()
    policy.reset()
    for tick in range(trace.ticks):
        trace.fill(state, tick)
        logged = trace.observation[tick], trace.action[tick]
        observation, action, motors = policy.follow(state, trace.command[tick], *logged)
        rows.append((observation, action, motors.data[:TORQUE].ravel()))
    policy.reset()
    return StageOutputs(*(np.array(column, dtype=float) for column in zip(*rows, strict=True)))


def logged_targets(trace: Trace, actual: Floats) -> Floats:
    """Laid out as `StageOutputs.targets`. What the trace lacks is taken from `actual`."""
    speeds = np.nan * trace.target_pos if trace.target_vel is None else trace.target_vel
    both = np.hstack([trace.target_pos, speeds])
    return np.where(np.isnan(both), actual, both)


def differences(actual: Floats, expected: Floats) -> Flags:
    """Where two (ticks, columns) tables disagree: |error| > ABSOLUTE + RELATIVE max |expected|."""
    allowed = ABSOLUTE + RELATIVE * np.abs(expected).max(axis=0)
    return np.asarray(~(np.abs(actual - expected) <= allowed))


def wrong_columns(actual: Floats, expected: Floats) -> set[int]:
    return set(np.flatnonzero(differences(actual, expected).any(axis=0)).tolist())
