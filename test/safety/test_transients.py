"""The motors' own loops run on while a command is under way, and must not overstep the limit."""

import itertools

import numpy as np
import pytest
from support.guards import motor_command
from support.robots import ARM, write_robot

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.safety import transients
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """Its motors can give twice what it allows them."""
    joints = {"shoulder": {"max_torque": 5}, "elbow": {"max_torque": 2.5}}
    return write_robot(tmp_path_factory.mktemp("arm"), ARM, joints=joints)


def speed_changes(shared):
    """A function of two joints' speeds and drives at a tick of 2 ms, under a horizon of 8 ms."""
    joints = np.zeros(2, [(name, float) for name in transients.FIELDS])
    lags = itertools.chain([0.0], itertools.repeat(np.exp(-0.25)))

    def tick(speeds, drives):
        factors = next(lags), np.exp(-0.002 / transients.MEMORY)
        given = zip(joints, speeds, drives, strict=True)
        agitation = np.mean([transients.note_transients(*each, *factors) for each in given])
        return [transients.speed_change(joint, agitation, shared) for joint in joints]

    return tick


def after_a_blow(robot, command, **options):
    """The limited command and the state, just after both joints were stopped from 10 rad/s."""
    limits = Limits(robot)
    state = RobotState.zeros(robot)
    state.joint_vel = 10
    limits.apply(command, state, **options)
    state.joint_vel = 0
    return limits.apply(command, state, **options), state


@pytest.mark.parametrize("first_run", [1.0, 0.5])
@pytest.mark.parametrize("key", ["command_delay", "state_delay"])
def test_a_wild_policy_delivers_little_more_than_the_limit(robot, first_run, key):
    noise = np.array([[0.03], [0.1], [0.3], [1], [3]])
    random = np.random.default_rng(0)
    plant = Plant(robot, 5, world=World.model_validate({"format": 1, key: 0.006}))
    limits = Limits(robot, (5,))
    state = RobotState.zeros(robot, (5,))
    command = MotorCommand.zeros(5, 2)
    command.kp = 40
    command.kd = 3
    peak = 0.0
    for tick in range(1, 250):
        if tick % 10 == 0:
            command.target_pos = noise * random.standard_normal((5, 2))
        plant.read(state)
        plant.tick(limits.apply(command, state, first_run))
        peak = max(peak, (np.abs(plant.exact.joint_torque) / robot.max_torque).max())
    assert 0.95 < peak / first_run < 1.2


def test_lower_gains_leave_the_torque_as_it_was(robot):
    limited, state = after_a_blow(robot, motor_command(robot, target_pos=0.1, kp=20, kd=[1, 0.5]))
    assert (limited.kd < 0.4).all()
    assert limited.total_torque(state) == pytest.approx(2)


def test_damping_that_would_oscillate_through_the_link_is_left_out(robot):
    state = RobotState.zeros(robot)
    limits = Limits(robot)
    damping = motor_command(robot, kd=100)
    limits.apply(damping, RobotState.zeros(robot))
    state.joint_vel = 1.0
    limits.apply(damping, state)
    state.joint_vel = 0.01
    assert -0.1 < limits.apply(damping, state).total_torque(state)[1] < 0  # of the -1 asked for


def test_a_stiff_joint_that_yields_is_weakened_and_gets_nothing_through_the_link(robot):
    state = RobotState.zeros(robot)
    state.joint_vel = -1
    limited = Limits(robot).apply(motor_command(robot, target_pos=0.5, kp=20, kd=10), state)
    assert limited.total_torque(state) == pytest.approx(0.8 * robot.max_torque, rel=0.01)
    assert not limited.torque.any()


def test_a_soft_one_keeps_its_whole_torque(robot):
    command = motor_command(robot, target_pos=0.3, kp=20, kd=0.2)
    limited, state = after_a_blow(robot, command)
    assert limited.total_torque(state) == pytest.approx([4.9, 2.45], rel=1e-4)
    assert (limited.torque > 0).all()


def test_a_joint_that_an_obstacle_stops_stays_within_the_limit(robot):
    state = RobotState.zeros(robot)
    state.joint_vel = 5
    limited = Limits(robot).apply(motor_command(robot, target_pos=0.5, kp=20, kd=2), state)
    state.joint_vel = 0
    assert (limited.total_torque(state) < 1.2 * robot.max_torque).all()


def test_at_rest_damping_is_lowered_and_a_hold_is_not(robot):
    command = motor_command(robot, target_pos=0.1, kp=[20, 0], kd=1)
    limited, _ = after_a_blow(robot, command, at_rest=True)
    assert np.array_equal(limited.data[:, 0], command.data[:, 0])
    assert 0 < limited.kd[1] < 0.4
    assert not limited.torque.any()


def test_a_jump_in_one_joints_demand_is_expected_to_shake_the_others_for_a_while():
    tick = speed_changes(transients.SHARED)
    still = [0.0, 0.0]
    assert tick([1.0, 0.0], still) == [0, 0]
    assert tick(still, still) == pytest.approx([1.17, 0], abs=0.01)
    assert tick(still, [1.0, 0.0])[1] == pytest.approx(1.8, abs=0.1)
    for _ in range(1000):
        change = tick(still, still)
    assert max(change) < 0.1


def test_a_glitch_counts_for_no_more_than_the_largest_speed_and_drive():
    for glitch in (np.nan, 1e300, -np.inf):
        tick = speed_changes(transients.SHARED)
        tick([0.0, 0.0], [0.0, 0.0])
        assert tick([glitch, 0.0], [glitch, 0.0]) == pytest.approx([126.4, 9.6], abs=0.1)


@pytest.mark.parametrize("delay", [0.0, 0.012])
def test_a_stiff_arm_settles_after_a_large_step(robot, delay):
    plant = Plant(robot, world=World.model_validate({"format": 1, "command_delay": delay}))
    limits = Limits(robot)
    state = RobotState.zeros(robot)
    command = motor_command(robot, target_pos=0.8, kp=60, kd=3)
    speeds = []
    for _ in range(1250):
        plant.read(state)
        plant.tick(limits.apply(command, state))
        speeds.append(np.abs(state.joint_vel).max())
    assert max(speeds[-100:]) < 0.01


def test_on_a_fixed_base_a_saturated_joint_shakes_no_other():
    changes = [speed_changes(shared)([0, 0], [2, 0]) for shared in (0, transients.SHARED)]
    assert [change[1] for change in changes] == pytest.approx([0, 4])


def test_at_rest_a_calm_joint_keeps_its_damping_beside_a_shaken_one(robot):
    limits = Limits(robot)
    state = RobotState.zeros(robot)
    damping = motor_command(robot, kd=1)
    state.joint_vel = [10, 0.1]
    limits.apply(damping, state, at_rest=True)
    state.joint_vel = [0, 0.1]
    shaken, calm = limits.apply(damping, state, at_rest=True).kd
    assert shaken < calm == 1
