import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.guards import Bench, motor_command, profile

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.target_limits import TargetLimits


@pytest.fixture
def robot(tmp_path):
    joints = {".*": {"max_torque": 4, "max_speed": 5}}
    return robots.write_robot(tmp_path, robots.ARM, joints=joints)


def targets(robot, start, wanted, ticks, *, kp=10.0, follows=True):
    limits = TargetLimits(robot, 0.01)
    state = RobotState.zeros(robot)
    command = MotorCommand.zeros(2)
    state.joint_pos = start
    command.target_pos = wanted
    command.kp = kp
    command.torque = 1.0
    found = []
    for _ in range(ticks):
        applied = limits.apply(command, state)
        assert not applied.torque.any()
        found.append(applied.target_pos[0])
        if follows:
            state.joint_pos = applied.target_pos
    return np.array(found), limits.clamps[:, 0]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_sets_out_from_the_joint_at_its_speed_limit_and_ends_at_its_range(robot, sign):
    found, clamps = targets(robot, sign * 1.8, sign * 1e30, 6)
    assert_allclose(sign * found, [1.85, 1.9, 1.95, 2, 2, 2])
    assert clamps[1] == 6


@pytest.mark.parametrize("sign", [1, -1])
def test_a_blocked_joint_is_pushed_with_its_torque_limit_at_most(robot, sign):
    found, clamps = targets(robot, 0.0, sign * 1.0, 20, follows=False)
    assert_allclose(sign * found[7:], 0.4)
    assert clamps[0] >= 12


def test_a_gentle_command_passes_as_it_is(robot):
    found, clamps = targets(robot, 0.0, 0.03, 2)
    assert_allclose(found, 0.03)
    assert not clamps.any()


def test_a_joint_outside_its_range_is_held_there_but_goes_no_further(robot):
    assert_allclose(targets(robot, 2.04, 2.04, 2)[0], 2.04)
    assert_allclose(targets(robot, 2.04, 3.0, 2)[0], 2.04)


def test_a_limp_joint_starts_from_where_it_has_been_moved_to(robot):
    limits = TargetLimits(robot, 0.01)
    state = RobotState.zeros(robot)
    command = MotorCommand.zeros(2)
    limits.apply(command, state)
    state.joint_pos = 1.0
    command.kp = 1.0
    assert_allclose(limits.apply(command, state).target_pos, 0.95)


def test_a_stated_stiffness_counts_in_place_of_the_policys(tmp_path):
    joints = {".*": {"max_torque": 4, "max_speed": 5, "safe_kp": 40}}
    robot = robots.write_robot(tmp_path, robots.ARM, joints=joints)
    assert_allclose(targets(robot, 0.0, 1.0, 5, kp=1.0, follows=False)[0][1:], 0.1)


def test_a_servo_that_grips_is_not_taken_for_a_frozen_one(robot):
    bench = Bench(robot)
    bench.guard = Guard(robot, DriverTraits(0.01, position_only=True))
    bench.noisy = False
    bench.guard.adopt(profile(robot))
    bench.tick()
    bench.enter("run").answer.target_pos = 1.0
    assert_allclose(bench.wait(1.0).target_pos, 0.2)
    assert bench.guard.fault is None


def test_an_arm_is_held_where_the_preflight_saw_it_until_the_first_state(tmp_path):
    robot = robots.write_robot(tmp_path, robots.ARM, joints={".*": {"safe_kp": 30}})
    guard = Guard(robot, DriverTraits(0.01, position_only=True))
    state = RobotState.zeros(robot)
    guard.presume(np.array([0.3, 0.4]))
    state.time = -np.inf
    guard.sense(0.0, state)
    for command in (guard.step(), guard.parting_command()):
        assert_allclose([command.target_pos, command.kp], [[0.3, 0.4], [30, 30]])


def test_a_command_that_is_only_kept_ready_is_not_paced_and_leaves_no_trace(robot):
    limits = TargetLimits(robot, 0.01)
    state = RobotState.zeros(robot)
    command = motor_command(robot, target_pos=1, kp=10)
    assert_allclose(limits.apply(command, state, torque_only=True).target_pos, 0.4)
    assert not limits.clamps.any()
    assert_allclose(limits.apply(command, state).target_pos, 0.05)


def test_a_limp_servo_has_no_clamps(robot):
    assert not targets(robot, 0.0, 3.0, 2, kp=0.0)[1].any()
