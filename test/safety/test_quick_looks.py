"""One robot takes a short cut where all is well. A batch takes none, and must come out the same."""

import numpy as np
import pytest
from support.guards import PERIOD, pitched

from simreal_deploy import MotorCommand, Robot, RobotState
from simreal_deploy.safety.limits import Limits
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.monitors import Monitors


@pytest.fixture(scope="module")
def robot():
    return Robot.load("go2")


def stirred(robot, random):
    state = RobotState.zeros(robot)
    state.joint_pos = robot.joint_range.mean(axis=1) + random.normal(0, 0.1, 12)
    state.joint_vel, state.joint_torque = random.normal(0, 2, (2, 12))
    state.base_ang_vel = random.normal(size=3)
    state.base_quat = pitched(random.normal(0, 0.1))
    return state


@pytest.mark.parametrize("strength", [1.0, 0.5])
def test_limits(robot, strength):
    random = np.random.default_rng(0)
    one = Limits(robot)
    many = Limits(robot, (1,))
    changed = 0
    batch = RobotState.zeros(robot, (1,))
    for _ in range(2000):
        state = stirred(robot, random)
        joint = random.integers(12)
        side = random.integers(2)
        command = MotorCommand.zeros(12)
        near = random.normal(1, 0.03)
        sign = 2 * side - 1
        command.target_pos = state.joint_pos
        command.target_vel = state.joint_vel
        command.torque[joint] = sign * robot.max_torque[joint] * strength * 0.9
        match random.integers(5):
            case 0:
                command.torque[joint] *= near / 0.9
            case 1:
                state.joint_pos[joint] = robot.joint_range[joint, side] + 20 * (near - 1)
            case 2:
                state.joint_vel[joint] = sign * robot.max_speed[joint] * near
            case 3:  # a gain so large that its rounding matters
                command.data[3 + side, joint] = 10 ** random.uniform(3, 20)
            case 4:
                command.data[side, joint] = 10 ** random.uniform(15, 300)
        batch.data = state.data
        exact = many.apply(MotorCommand(command.data[:, None]), batch, strength).data[:, 0]
        assert np.array_equal(one.apply(command, state, strength).data, exact)
        changed += not np.array_equal(exact, command.data)
    assert 1000 < changed < 1900
    assert np.array_equal(one.clamps, many.clamps[:, 0])


def keep(*signals, joints=slice(None)):
    def spoil(state, last, _):
        for name in signals:
            getattr(state, name)[joints] = getattr(last, name)[joints]

    return spoil


def put(name, low, high):
    return lambda state, _, random: setattr(state, name, random.uniform(low, high))


def still(state, last, _):
    state.joint_pos = last.joint_pos
    state.joint_torque = last.joint_torque
    state.joint_vel = 0.0


JOINT = ("joint_pos", "joint_vel", "joint_torque")
SPOILS = [
    lambda *_: None,
    still,
    keep(*JOINT),
    keep(*JOINT, joints=3),
    keep("base_quat", "base_ang_vel", "base_lin_acc"),
    put("joint_temperature", 79.9, 90),
    put("joint_fault", -3, 3),
    lambda state, _, random: state.joint_vel.put(
        2, random.choice([-1, 1]) * random.normal(20, 0.3)
    ),
    lambda state, _, random: setattr(state, "time", state.time - random.uniform(0, 0.3)),
    lambda state, _, random: setattr(state, "base_quat", pitched(random.uniform(0.9, 1.1))),
    lambda state, _, random: np.multiply(state.base_quat, random.normal(1, 0.1), state.base_quat),
    lambda state, _, random: state.data.put(
        random.integers(state.data.size), random.choice([np.nan, np.inf, -np.inf])
    ),
]


def test_monitors(robot):
    random = np.random.default_rng(0)
    now = 0.0
    seen = set()
    one = Monitors(robot, PERIOD)
    exact = Monitors(robot, PERIOD)
    last = RobotState.zeros(robot)
    for spoil in [*SPOILS, *random.choice(SPOILS, 30)]:
        for tick in range(110):
            state = stirred(robot, random)
            command = MotorCommand(random.random((5, 12)) + 0.1)
            now = state.time = now + PERIOD
            if tick != 25:  # what breaks off must count from the start again
                spoil(state, last, random)
            holding = exact.update(now, state, command, True)
            causes = [cause for cause, holds in holding.items() if holds]
            assert list(one.causes(now, state, command, True)) == causes
            seen = seen | set(causes)
            last = state
    assert seen == set(holding) >= {Cause.OVERHEAT, Cause.FROZEN_STATE}
