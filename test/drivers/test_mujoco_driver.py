import numpy as np
import pytest
from support.guards import motor_command, profile
from support.robots import ARM, write_robot
from support.urdfs import leg

from simreal_deploy import DriverError, InputError, Robot, RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Mode
from simreal_deploy.sim.world import World


def drive(driver, command, duration):
    for _ in range(round(duration / driver.period)):
        driver.write(command)
    state = RobotState.zeros(driver.robot)
    assert driver.read(state)
    return state


class Loop:
    """The guard and the driver together, in simulated time, brought as far as run."""

    def __init__(self, robot, pose):
        self.driver = MujocoDriver(robot, {})
        self.state = RobotState.zeros(robot)
        self.now = 0.0
        self.guard = Guard(robot, DriverTraits(self.driver.period))
        self.guard.adopt(profile(robot, pose))
        self.answer = motor_command(robot, target_pos=pose, kp=20, kd=1)
        self.driver.lift(self.answer.target_pos)
        self.run(0.01)
        self.guard.stand()
        self.driver.lower(self.guard.ramp.duration)
        self.run(self.guard.ramp.duration + 0.31)
        self.guard.start()
        self.driver.release()

    def run(self, duration):
        """The joints' positions, speeds and torques at each tick."""
        rows = []
        state = self.state
        for _ in range(round(duration / self.driver.period)):
            self.driver.read(state)
            state.time = self.now = self.now + self.driver.period
            self.guard.sense(self.now, state)
            if self.answer is not None:
                self.guard.submit(self.answer)
            self.driver.write(self.guard.step())
            rows.append(np.array([state.joint_pos, state.joint_vel, state.joint_torque]))
        return np.swapaxes(rows, 0, 1)


@pytest.mark.parametrize(("rate", "period"), [(500, 0.002), (100, 0.01), (2000, 0.002)])
def test_a_tick_is_a_whole_number_of_the_scenes_steps(tmp_path, rate, period):
    driver = MujocoDriver(write_robot(tmp_path, ARM, servo_rate=rate), {})
    driver.lower(1)
    driver.write(motor_command(driver.robot))
    assert driver.period == period
    assert driver.plant.batch.bind("time")[0] == pytest.approx(period)


def test_settings_are_refused(arm):
    with pytest.raises(InputError, match="has no settings"):
        MujocoDriver(arm, {"port": 1})


def test_nothing_moves_before_the_first_stand(arm):
    assert not drive(MujocoDriver(arm, {}), motor_command(arm, torque=1), 0.1).joint_pos.any()


def test_a_simulation_that_blows_up_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo may write a log
    robot = write_robot(tmp_path, leg(limit=""), "leg.urdf", joints={"hip": {"armature": 0}})
    driver = MujocoDriver(robot, {})
    driver.lower(1)
    with pytest.raises(DriverError, match="blew up; shorten the model's time step"):
        drive(driver, motor_command(driver.robot, target_pos=1, kp=1e7), 1)


def test_the_base_is_held_until_it_is_released(walker):
    driver = MujocoDriver(walker, {})
    folded = motor_command(walker, target_pos=1, kp=20, kd=1)
    driver.lift(np.zeros(3))
    assert driver.truth[2] == pytest.approx(0.17 + 0.05, abs=1e-3)
    driver.lower(0.4)
    drive(driver, folded, 0.6)
    assert driver.truth[:7] == pytest.approx([0, 0, 0.17, 1, 0, 0, 0], abs=1e-3)
    driver.release()
    drive(driver, folded, 0.6)
    assert driver.truth[2] == pytest.approx(0.15 * np.cos(1) + 0.02, abs=0.01)


def test_a_fallen_robot_is_lifted_upright_where_it_lies(walker):
    driver = MujocoDriver(walker, {})
    driver.plant.hold(np.array([1, 2, 0.03, 0, 1, 0, 0]), jump=True)
    driver.lift(np.zeros(3))
    assert driver.truth[:7] == pytest.approx([1, 2, 0.22, 1, 0, 0, 0], abs=1e-3)


def test_a_fixed_base_arm_holds_its_position_in_a_fault(tmp_path):
    joints = {".*": {"safe_kp": 200, "safe_kd": 3}}
    loop = Loop(write_robot(tmp_path, ARM, joints=joints, guard={"stand_time": 0.3}), pose=-0.5)
    before = loop.state.joint_pos.copy()
    loop.answer = None
    positions, _, _ = loop.run(1)
    assert loop.guard.fault.cause is Cause.POLICY_SILENT
    assert np.abs(positions - before).max() < 0.015  # at most 2 N m of weight on 200 N m/rad


def test_without_stated_gains_an_arm_holds_with_its_policys(tmp_path):
    loop = Loop(write_robot(tmp_path, ARM, guard={"stand_time": 0.3}), pose=-0.5)
    before = loop.state.joint_pos.copy()
    loop.answer.torque = np.nan
    positions, speeds, _ = loop.run(1.5)
    assert loop.guard.fault.cause is Cause.BAD_COMMAND
    assert np.abs(positions[-1] - before).max() < 0.1  # at most 2 N m of weight on 20 N m/rad
    assert np.abs(speeds[-1]).max() < 0.001


def test_a_wild_policy_stays_within_the_robot_files_limits(tmp_path):
    joints = {".*": {"max_torque": 3, "max_speed": 2}}
    model = ARM.replace('"0.002"', '"0.002" gravity="0 0 0"').replace('"0.01"', '"0.1"')
    loop = Loop(write_robot(tmp_path, model, joints=joints, guard={"stand_time": 0.1}), pose=0)
    loop.answer.target_pos = [100, 0]
    _, speeds, torques = loop.run(0.5)
    assert 2.9 < np.abs(torques).max() <= 3
    assert 1.9 < np.abs(speeds).max() < 2.05


@pytest.mark.parametrize("base", ["fixed", "floating"])
def test_a_urdf_robot_runs_at_rest_without_a_false_trip(tmp_path, base):
    robot = write_robot(tmp_path, leg(), "leg.urdf", base=base, guard={"stand_time": 0.3})
    loop = Loop(robot, pose=0.05)
    positions, _, _ = loop.run(1)
    assert loop.guard.mode is Mode.RUN
    assert positions[-1] == pytest.approx([0.05], abs=0.01)


def test_every_public_robot_loads_and_steps(shared):
    paths = sorted([*shared.glob("policies/*/robot/robot.yaml"), *shared.glob("scenes/*/*.xml")])
    assert paths
    for path in paths:
        driver = MujocoDriver(Robot.load(path), {})
        pose = drive(driver, None, 0).joint_pos
        driver.lift(pose)
        driver.lower(0.1)
        state = drive(driver, motor_command(driver.robot, target_pos=pose, kp=60, kd=2), 0.1)
        assert np.isfinite(state.data).all(), path
        assert 0 < np.abs(state.joint_pos - pose).max() < 0.5, path


def test_a_parked_robot_reports_no_speed_however_noisy_its_sensors():
    """Its readings repeat, and one draw of noise would pass for a frozen joint that moves."""
    robot = Robot.load("two_link_arm")
    driver = MujocoDriver(robot, {}, parse(World, {"joints": {".*": {"velocity_noise": 2.0}}}))
    limp = motor_command(robot)
    assert not drive(driver, limp, 0.02).joint_vel.any()
    driver.lower(1.0)
    assert drive(driver, limp, 0.02).joint_vel.all()
