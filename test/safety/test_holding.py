"""The guard on a simulated arm, whose safe state is to hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.guards import Bench, motor_command, profile

from simreal_deploy import RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.sim.plant import Plant


class Arm:
    def __init__(self, folder, kp):
        robot = robots.write_robot(folder, robots.ARM, joints={".*": {"safe_kp": kp, "safe_kd": 1}})
        self.plant = Plant(robot)
        self.guard = Guard(robot, DriverTraits(0.002))
        self.state = RobotState.zeros(robot)
        self.guard.adopt(profile(robot))
        self.answer = motor_command(robot, kp=20, kd=1)
        self.wait(3)

    def wait(self, seconds, *, powered=True):
        """The shoulder's positions."""
        path = []
        for _ in range(round(seconds / 0.002)):
            self.plant.read(self.state)
            self.state.joint_fault = not powered
            self.state.time += 0.002
            self.guard.sense(self.state.time, self.state)
            self.guard.submit(self.answer)
            command = self.guard.step()
            self.plant.apply(command if powered else motor_command(self.guard.robot, kd=0.5))
            self.plant.step()
            path.append(self.state.joint_pos[0])
        return np.array(path)


def test_stop_does_not_carry_on_to_a_distant_target(tmp_path):
    arm = Arm(tmp_path, 60)
    arm.guard.stand()
    arm.wait(2.4)
    arm.guard.start()
    arm.answer.target_pos = [-1.8, 0]
    arm.wait(0.02)
    arm.guard.stop()
    assert np.ptp(arm.wait(2)) < 0.3


def test_an_arm_that_has_fallen_with_failed_motors_does_not_spring_back(tmp_path):
    arm = Arm(tmp_path, 60)
    assert arm.wait(4, powered=False)[-1] > 1.4
    assert np.ptp(arm.wait(1)) < 0.05


def test_a_softly_held_arm_stands_up_slowly(tmp_path):
    arm = Arm(tmp_path, 3)
    arm.guard.stand()
    path = arm.wait(2.3)
    assert np.ptp(path) > 0.4
    assert np.abs(np.diff(path)).max() / 0.002 < 1.0


@pytest.mark.parametrize("sign", [1, -1])
def test_an_overpowered_hold_slips_and_is_left_within_the_torque_limit(arm, sign):
    bench = Bench(arm).enter("run")
    bench.guard.stop()
    bench.wait(1.1)
    bench.state.joint_pos = sign * 1.5
    bench.state.joint_vel = sign * 20
    bench.tick()
    parting = bench.guard.parting_command()
    assert_allclose(sign * parting.target_pos, [1.5 - 10 / 20, 1.5 - 5 / 20])
    assert_allclose(-sign * parting.total_torque(bench.state), [9.8, 4.9], rtol=1e-3)


def test_one_joint_that_repeats_while_moving_is_named(arm):
    bench = Bench(arm).enter("run")
    bench.noisy = False
    bench.state.joint_vel = [0, 1]
    for tick in range(30):
        bench.state.joint_pos[0] = 1e-3 * tick
        bench.tick()
    assert str(bench.guard.fault).startswith("frozen_state: the readings of elbow repeat")


def gripping(folder, **traits):
    """The elbow is a finger. For 2 s, each joint has pushed at an obstacle with 2 N m."""
    model = robots.ARM.replace('mass="0.3"', 'mass="0.01"')
    bench = Bench(robots.write_robot(folder, model, joints={".*": {"safe_kp": 10}}))
    bench.guard = Guard(bench.robot, DriverTraits(0.01, **traits))
    bench.guard.adopt(profile(bench.robot))
    bench.tick()
    bench.enter("run")
    bench.answer.target_pos = 0.1
    bench.wait(2.0)
    return bench


def test_a_finger_keeps_its_grip_through_a_stop_and_the_arm_stops_pushing(tmp_path):
    bench = gripping(tmp_path)
    assert_allclose(bench.guard.parting_command().total_torque(bench.state), [0, 2], atol=0.01)
    bench.guard.stop()
    torques = np.array([bench.tick().total_torque(bench.state) for _ in range(150)])
    assert_allclose(torques[:, 1], 2, atol=0.01)
    assert torques[-1, 0] == 0


@pytest.mark.parametrize(("target", "grip"), [(0.2, 2.1), (0.05, 1.0), (-0.1, 0.0)])
def test_only_a_torque_that_has_lasted_is_a_grip(tmp_path, target, grip):
    bench = gripping(tmp_path)
    bench.answer.target_pos = target
    bench.tick()
    bench.tick()
    assert_allclose(bench.guard.parting_command().total_torque(bench.state)[1], grip, atol=0.01)


def test_a_position_servo_is_not_left_squeezing(tmp_path):
    assert not gripping(tmp_path, position_only=True).guard.parting_command().target_pos.any()


def test_an_inherited_hold_outlasts_the_first_state(arm):
    guard = Guard(arm, DriverTraits(0.01))
    guard.inherit(motor_command(arm, target_pos=0.1, kp=20))
    state = RobotState.zeros(arm)
    guard.sense(0.0, state)
    assert_allclose(guard.step().total_torque(state), 2.0)
