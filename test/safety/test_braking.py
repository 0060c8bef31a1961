"""Joints are braked ahead of an end stop and above their speed limit, and overspeed is a fault."""

import numpy as np
import pytest
from support.guards import PERIOD, Bench, motor_command, profile
from support.robots import ARM, write_robot

from simreal_deploy import RobotState
from simreal_deploy.robot.inertia import JointInertia
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.limits import Limits
from simreal_deploy.safety.modes import Cause, Mode
from simreal_deploy.safety.monitors import Monitors
from simreal_deploy.safety.target_limits import TargetLimits
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

SIGNS = pytest.mark.parametrize("sign", [1, -1])


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """Range 2 rad each way, 4 rad/s, and 10 and 5 N m."""
    return write_robot(tmp_path_factory.mktemp("arm"), ARM, joints={".*": {"max_speed": 4}})


def shoulder(robot, position, speed, first_run=1.0, at_rest=False, **rows):
    """Its torque, and its clamps by torque, position and speed."""
    state = RobotState.zeros(robot)
    state.joint_pos = position
    state.joint_vel = speed
    limits = Limits(robot)
    limited = limits.apply(motor_command(robot, **rows), state, first_run, at_rest=at_rest)
    return limited.total_torque(state)[0], limits.clamps[:, 0].tolist()


def first_run_bench(robot):
    bench = Bench(robot)
    bench.guard = Guard(robot, DriverTraits(PERIOD), first_run=0.5)
    bench.guard.adopt(profile(robot))
    bench.tick()
    return bench


@SIGNS
@pytest.mark.parametrize("first_run", [1.0, 0.5])
@pytest.mark.parametrize("excess", [0.1, 0.5, 40])
def test_a_joint_over_its_speed_limit_is_braked(robot, sign, first_run, excess):
    brake = min(excess * JointInertia.of(robot).least[0] / 0.008, first_run * 9.8)
    torque, clamps = shoulder(robot, 0, sign * (4 * first_run + excess), first_run, torque=sign)
    assert torque == pytest.approx(-sign * brake, rel=1e-5)
    assert clamps == [0, 0, 1]


def test_a_command_that_brakes_harder_is_left_alone(robot):
    assert shoulder(robot, 0, 4.1, torque=-9) == (-9, [0, 0, 0])
    assert shoulder(robot, 0, [0, 4.1], torque=9) == (9, [0, 0, 0])


def test_nothing_is_added_to_a_limp_joint_or_to_the_safe_state(robot):
    assert shoulder(robot, 0, 8)[0] == 0
    assert shoulder(robot, 0, 8, at_rest=True, kd=0.1)[0] == pytest.approx(-0.8)


@pytest.mark.parametrize("row", ["torque", "kp", "kd"])
def test_any_of_torque_and_gains_makes_a_joint_one_to_brake(robot, row):
    assert shoulder(robot, 0, 8, **{row: 0.001})[0] < -1


@SIGNS
def test_the_speed_that_is_allowed_falls_with_the_distance_left(robot, sign):
    assert shoulder(robot, sign * 1.5, sign * 3.5, torque=sign) == (sign, [0, 0, 0])
    torque, clamps = shoulder(robot, sign * 1.9, sign * 3.5, torque=sign)
    assert sign * torque < -1
    assert clamps == [0, 1, 0]
    assert shoulder(robot, sign * 1.9, -sign * 3.5, torque=-sign) == (-sign, [0, 0, 0])


def test_braking_does_not_push_a_joint_further_past_its_range(robot):
    assert shoulder(robot, -2.1, 8, torque=1)[0] == 0


@pytest.mark.parametrize("delay", [0.0, 0.006])
def test_a_mis_aimed_joint_meets_its_end_stop_slowly(tmp_path, delay):
    robot = write_robot(tmp_path, ARM, joints={".*": {"max_speed": 30}})
    plant = Plant(robot, 2, world=World.model_validate({"format": 1, "command_delay": delay}))
    limits = Limits(robot, (2,))
    state = RobotState.zeros(robot, (2,))
    command = motor_command(robot, kp=30, kd=0.3)
    command.data = np.stack([command.data] * 2, axis=1)
    command.target_pos = [[3, 0], [0, -3]]
    fastest = arrival = 0.0
    for _ in range(300):
        plant.read(state)
        plant.tick(limits.apply(command, state))
        onward = np.sign(state.joint_pos) * state.joint_vel
        fastest = max(fastest, onward.max())
        arrival = max(arrival, onward[np.abs(state.joint_pos) > 1.98].max(initial=0.0))
    assert np.abs(state.joint_pos.diagonal()).min() > 1.97
    assert fastest > 15
    assert arrival < 2


def test_near_an_end_stop_torque_builds_up_gradually_but_a_hold_is_not_weakened(robot):
    limits = Limits(robot)
    state = RobotState.zeros(robot)
    state.joint_pos = 1.97
    for _ in range(200):
        limits.apply(motor_command(robot, torque=-1), state)
    push = motor_command(robot, torque=4)
    assert limits.apply(push, state).torque[1] < 2
    assert limits.clamps[:, 1].tolist() == [0, 1, 0]
    assert limits.apply(push, state, at_rest=True).torque[1] == 4
    assert [limits.apply(push, state) for _ in range(60)][-1].torque[1] == 4


@SIGNS
@pytest.mark.parametrize("first_run", [1.0, 0.5])
def test_lasting_overspeed_is_a_fault(robot, sign, first_run):
    bench = (Bench(robot) if first_run == 1 else first_run_bench(robot)).enter("run")
    for speed, duration in ((4.7, 0.5), (5, 0.18), (0, 0.01), (5, 0.18)):
        bench.state.joint_vel = [0, sign * first_run * speed]
        bench.wait(duration)
        assert bench.guard.mode is Mode.RUN
    bench.wait(0.05)
    detail = f"the speed of elbow stays at {5 * first_run:.1f}, over {4 * first_run:g}"
    assert bench.guard.fault == (Cause.OVERSPEED, detail)


@pytest.mark.parametrize("mode", ["passive", "fault"])
def test_a_robot_at_rest_may_be_moved_by_hand_at_any_speed(robot, mode):
    bench = Bench(robot).enter(mode)
    bench.state.joint_vel = 20
    assert not bench.wait(1).torque.any()
    bench.guard.reset()
    bench.tick()
    assert bench.guard.mode is Mode.PASSIVE


def test_overspeed_is_found_for_each_member_of_a_batch(robot):
    monitors = Monitors(robot, PERIOD, (2,))
    state = RobotState.zeros(robot, (2,))
    state.joint_vel[1, 0] = 5
    command = motor_command(robot)
    command.data = np.stack([command.data] * 2, axis=1)
    for now in (0.0, 0.21):
        state.time = state.joint_torque = now
        causes = monitors.causes(now, state, command, True)
    assert causes[Cause.OVERSPEED].tolist() == [False, True]
    assert "shoulder" in monitors.explain(Cause.OVERSPEED, now, state, (1,)).detail


def test_a_first_run_slows_a_position_servos_target(robot):
    command = motor_command(robot, target_pos=1, kp=1)
    limited = TargetLimits(robot, 0.01).apply(command, RobotState.zeros(robot), 0.5)
    assert limited.target_pos == pytest.approx(0.02)


def test_a_first_run_slows_the_ramp_to_the_policys_pose(robot):
    durations = []
    for bench in (Bench(robot), first_run_bench(robot)):
        bench.guard.adopt(profile(robot, pose=1.9))
        bench.state.joint_pos = -1.9
        bench.tick()
        bench.guard.stand()
        durations.append(bench.guard.ramp.duration)
    assert durations[1] == pytest.approx(2 * durations[0])


def test_a_slow_joint_at_its_end_stop_has_a_clamp_by_position(tmp_path):
    slow = write_robot(tmp_path, ARM, joints={".*": {"max_speed": 0.5}})
    assert shoulder(slow, [1.99, 0], 0, torque=[9, 0])[1] == [0, 1, 0]
