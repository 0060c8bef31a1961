import numpy as np
import pytest
from support.guards import motor_command
from support.robots import WALKER, write_robot

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.sim.plant import Plant

# A wheel of 0.1 kg m^2 on an upright axle, stepped at 1 kHz.
WHEEL = """
<mujoco>
  <option timestep="0.001"/>{default}
  <worldbody><body>
    <joint name="axle" damping="{damping}"/>
    <inertial pos="0 0 0" mass="1" diaginertia="0.1 0.1 0.1"/>
  </body></worldbody>
  <actuator>{actuator}</actuator>
</mujoco>
"""
MOTOR = '<motor joint="axle" ctrlrange="-5 5"/>'


def wheel(folder, actuator=MOTOR, default="", damping=0, **settings):
    model = WHEEL.format(actuator=actuator, default=default, damping=damping)
    return write_robot(folder, model, **settings)


def state_of(plant):
    state = RobotState.zeros(plant.robot)
    plant.read(state)
    return state


def after(robot, steps, **rows):
    plant = Plant(robot)
    plant.apply(motor_command(robot, **rows))
    plant.step(steps)
    return state_of(plant)


@pytest.mark.parametrize(
    ("actuator", "default"),
    [
        (MOTOR, ""),
        ('<motor joint="axle" gear="-50" ctrlrange="-0.1 0.1"/>', ""),
        ('<position joint="axle" kp="500" kv="9" ctrlrange="-0.01 0.01"/>', ""),
        ("", ""),
        ('<position joint="axle"/>', '<position kp="99" kv="9" gear="3" ctrlrange="0 0.1"/>'),
        ('<position joint="axle"/>', '<position kp="99" dampratio="1" timeconst="0.1"/>'),
        ('<intvelocity joint="axle"/>', '<intvelocity kp="99" actrange="-1 1"/>'),
        ('<motor joint="axle" damping="0" armature="0"/>', '<motor damping="3" armature="1"/>'),
    ],
)
def test_the_pd_law_runs_at_each_physics_step_whatever_the_actuators(tmp_path, actuator, default):
    robot = wheel(tmp_path, actuator, f"<default>{default}</default>")
    state = after(robot, 200, target_pos=0.2, target_vel=0.5, torque=0.3, kp=10, kd=1)
    position = speed = 0.0
    for _ in range(200):
        torque = 10 * (0.2 - position) + 1 * (0.5 - speed) + 0.3
        speed += 0.001 * torque / (0.1 + 0.001 * 1)  # the damping is implicit
        position += 0.001 * speed
    found = state.joint_pos[0], state.joint_vel[0], state.joint_torque[0]
    assert found == pytest.approx((position, speed, torque), rel=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_motor_gives_no_more_than_the_model_allows(tmp_path, sign):
    state = after(wheel(tmp_path), 100, target_pos=sign * 50, kp=100, kd=1)
    assert state.joint_torque[0] == sign * 5
    assert state.joint_vel[0] == pytest.approx(sign * 5 / 0.1 * 0.1)


@pytest.mark.parametrize(("is_kd", "speed"), [(False, 1), (True, 2)])
def test_joint_damping_that_stands_for_kd_is_not_applied_twice(tmp_path, is_kd, speed):
    robot = wheel(tmp_path, damping=1, damping_is_motor_kd=is_kd)
    assert after(robot, 1500, torque=2, kd=1).joint_vel[0] == pytest.approx(speed, rel=1e-4)


def test_a_fixed_bases_accelerometer_feels_gravity(tmp_path):
    """The base is rolled a quarter turn, so that its y points up."""
    model = WHEEL.format(actuator=MOTOR, default="", damping=0)
    model = model.replace("<worldbody>", '<worldbody><body euler="90 0 0"><site name="imu"/>')
    model = model.replace("</worldbody>", "</body></worldbody>")
    robot = write_robot(tmp_path, model, imu={"site": "imu"})
    assert after(robot, 5, torque=1).base_lin_acc == pytest.approx([0, 9.81, 0])


def test_stiff_damping_stays_stable(tmp_path):
    state = after(wheel(tmp_path, actuator=""), 100, target_vel=1, kd=1000)
    assert state.joint_vel[0] == pytest.approx(1)


def test_commands_go_by_joint_order_not_actuator_order(walker):
    assert after(walker, 1, torque=[1, 2, 3]).joint_torque.tolist() == [1, 2, 3]


def test_a_floating_robot_is_placed_just_clear_of_the_ground(walker):
    plant = Plant(walker)
    assert plant.truth[0, 2] == pytest.approx(0.15 + 0.02, abs=2e-4)
    plant.place(np.full(3, 1.0))
    assert plant.truth[0, 2] == pytest.approx(0.15 * np.cos(1) + 0.02, abs=2e-4)


def test_the_robot_begins_in_its_home_keyframe(tmp_path):
    keys = '<key name="other"/><key name="home" qpos="0 0 1 1 0 0 0 .1 .2 .3" ctrl="1 1 1"/>'
    model = WALKER.replace("</mujoco>", f"<keyframe>{keys}</keyframe></mujoco>")
    assert state_of(Plant(write_robot(tmp_path, model))).joint_pos.tolist() == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("imu", "yaw", "velocity", "rate"),
    [(None, 90, [0, -1, 0], [2, 0, 0]), ({"site": "imu"}, 180, [-1, 0, 0], [0, -2, 0])],
)
def test_base_signals_are_in_the_imus_frame(tmp_path, imu, yaw, velocity, rate):
    """The robot faces the world's y, slides along the world's x, and rolls."""
    plant = Plant(write_robot(tmp_path, WALKER, imu=imu))
    half = np.sqrt(0.5)
    plant.batch.bind("qpos")[0, :7] = [3, 4, 5, half, 0, 0, half]
    plant.batch.bind("qvel")[0, :6] = [1, 0, 0, 2, 0, 0]
    plant.refresh()
    state = state_of(plant)
    angle = np.radians(yaw) / 2
    assert state.base_quat == pytest.approx([np.cos(angle), 0, 0, np.sin(angle)])
    assert state.base_lin_vel == pytest.approx(velocity)
    assert state.base_ang_vel == pytest.approx(rate)
    assert state.base_pos == pytest.approx([3, 4, 5])
    assert plant.truth[0] == pytest.approx([3, 4, 5, half, 0, 0, half, 0, -1, 0, 2, 0, 0])


def test_the_accelerometer_reads_g_upward_at_rest(walker):
    assert after(walker, 500, kp=20, kd=1).base_lin_acc == pytest.approx([0, 0, 9.81], abs=0.05)


def test_a_batch_equals_one_by_one(walker):
    plant = Plant(walker, count=2)
    states = RobotState.zeros(walker, (2,))
    commands = MotorCommand.zeros(2, 3)
    commands.target_pos = 0.3
    commands.kp = [[5], [20]]
    plant.apply(commands)
    plant.step(50)
    plant.read(states)
    for data, kp in zip(states.data, (5, 20), strict=True):
        assert np.array_equal(data, after(walker, 50, target_pos=0.3, kp=kp).data)


def test_a_copy_that_blows_up_is_told_from_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo may write a log
    plant = Plant(wheel(tmp_path, actuator="", joints={"axle": {"armature": 0}}), count=2)
    commands = MotorCommand.zeros(2, 1)
    commands.target_pos = 1
    commands.kp = [[10], [1e7]]
    plant.apply(commands)
    plant.step(500)
    assert plant.diverged().tolist() == [False, True]
