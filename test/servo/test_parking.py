import numpy as np
import pytest
from support import robots

from simreal_deploy import Driver, MotorCommand, RobotState
from simreal_deploy.servo import parking
from simreal_deploy.servo.parking import Parking, inherited_hold, park
from simreal_deploy.sim.plant import Plant

# The tip meets it with the shoulder at about 0.37 rad.
TABLE = '<worldbody><geom type="box" pos="0.4 0 0.7" size="0.3 0.3 0.1"/>'


class EffortArm(Driver):
    """Its time is the plant's, and passes in `sleep`."""

    def __init__(self, robot, pose):
        super().__init__(robot, {})
        self.plant = Plant(robot)
        self.plant.begin(np.array(pose), [0])
        self.command = MotorCommand.zeros(2)
        self.now = self.peak_speed = 0.0
        self.talks = True

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        for _ in range(round(seconds / self.period)):
            self.plant.tick(self.command)
            self.now += self.period
            self.peak_speed = max(self.peak_speed, np.abs(self.plant.exact.joint_vel).max())

    def read(self, state):
        self.plant.read(state)
        return self.talks

    def write(self, command):
        self.command = command.copy()

    def lasting_torque(self):
        return np.zeros(2)


def hold(pose, kp=(30, 15), kd=(1.5, 0.5)):
    return MotorCommand(np.array([pose, (0, 0), (0, 0), kp, kd], dtype=float))


@pytest.fixture
def holding(tmp_path, monkeypatch):
    def make(pose, model=robots.ARM):
        driver = EffortArm(robots.write_robot(tmp_path, model), pose)
        monkeypatch.setattr(parking, "time", driver)
        driver.write(hold(pose))
        driver.sleep(1.0)
        driver.peak_speed = 0.0
        return driver

    return make


def let_go(driver):
    park(driver, driver.command)
    driver.write(MotorCommand.zeros(2))
    driver.sleep(1.0)
    return driver.plant.exact.joint_pos[0]


@pytest.mark.parametrize("forearm", ["0.3", "1.2"], ids=["empty", "loaded"])
def test_an_arm_sinks_slowly_until_it_hangs(holding, forearm):
    driver = holding([1.0, -0.3], robots.ARM.replace('mass="0.3"', f'mass="{forearm}"'))
    assert let_go(driver) == pytest.approx([np.pi / 2, 0], abs=0.04)
    assert driver.peak_speed < 0.4


def test_an_arm_comes_to_rest_on_a_table(holding):
    model = robots.ARM.replace("<worldbody>", TABLE).replace('contype="0"', 'contype="1"')
    model = model.replace('size="0.3 0.3 0.1"', 'size="0.3 0.3 0.1" conaffinity="1"')
    driver = holding([0.0, 0.0], model)
    assert 0.3 < let_go(driver)[0] < 0.8
    assert driver.peak_speed < 0.8  # the elbow folds faster than the shoulder sinks


def test_a_gripper_keeps_its_grip_until_the_arm_is_down(arm):
    parked = Parking(arm, hold([0.0, 0.0]), np.zeros(2), 0.0)
    grips = []
    for now in np.arange(0.0, 5.0, 0.01):
        shoulder = min(parked.command.target_pos[0] + 0.05, 0.5)  # there it meets a table
        parked.update(now, np.array([shoulder, 0.1]))
        grips.append(15 * (0.1 - parked.command.target_pos[1]))
        if parked.done:
            break
    assert grips[:245] == pytest.approx([1.5] * 245)  # 0.5 rad at 0.25 rad/s, then 0.5 s at rest
    assert parked.done
    assert grips[-1] == pytest.approx(0, abs=1e-6)


def test_a_hold_that_the_motors_can_bear_is_left_alone(arm):
    parked = Parking(arm, hold([0.0, 0.0]), np.array([2.0, 2.0]), 0.0)
    for now in (0.0, 0.25, 0.5):
        assert not parked.done
        parked.update(now, np.array([0.06, -0.13]))
    assert parked.done
    assert not parked.command.target_pos.any()


def test_a_joint_that_never_rests_is_let_go_in_the_end(arm):
    parked = Parking(arm, hold([0.0, 0.0], kp=(0, 0)), np.zeros(2), 0.0)
    for now in range(41):
        assert not parked.done
        parked.update(now, np.array([now, 0.0]))
    assert parked.done


def test_an_arm_that_is_far_from_its_hold_is_not_pulled_back(holding):
    driver = holding([1.4, 0.0])
    driver.command = hold([1.4 - 2 * np.pi, 0.0])
    assert let_go(driver)[0] == pytest.approx(np.pi / 2, abs=0.04)
    assert driver.peak_speed < 0.4


def test_without_states_parking_gives_up_after_a_second(holding):
    driver = holding([0.0, 0.0])
    driver.talks = False
    assert not park(driver, driver.command).target_pos.any()
    assert driver.now == pytest.approx(2.0, abs=0.01)


def test_an_inherited_hold_bears_the_measured_load(tmp_path):
    robot = robots.write_robot(tmp_path, robots.ARM, joints={"shoulder": {"safe_kp": 20}})
    state = RobotState.zeros(robot)
    state.joint_pos[:] = [0.3, -0.4]
    state.joint_torque[:] = [-2.0, 0.5]
    command = inherited_hold(robot, state)
    assert command.kp == pytest.approx([20, 5 / 0.3])
    assert command.total_torque(state) == pytest.approx([-2.0, 0.5])


@pytest.mark.parametrize(("lasting", "borne"), [(0.0, -2.0), (1.0, 0.0)])
def test_a_joint_that_will_go_limp_first_takes_over_its_measured_torque(arm, lasting, borne):
    hold = MotorCommand.zeros(2)
    hold.kp = 20.0
    state = RobotState.zeros(arm)
    state.joint_torque = [-2.0, 0.0]
    parked = Parking(arm, hold, np.full(2, lasting), 0.0)
    parked.take_load(state)
    assert parked.command.total_torque(state) == pytest.approx([borne, 0])
