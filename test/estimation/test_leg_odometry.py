import numpy as np
import pytest
from support.robots import write_robot

from simreal_deploy import RobotState
from simreal_deploy.estimation.leg_odometry import LegOdometry
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.rotations import gravity_direction

UP = np.array([0.0, 0.0, 1.0])
# The ankle is 0.5 m below the hip. The IMU is 0.2 m above a waist, turned a quarter to the left.
HOPPER = """
<mujoco>
  <compiler angle="radian"/>
  <default><joint axis="0 1 0"/></default>
  <worldbody>
    <body name="pelvis" pos="0 0 0.6">
      <freejoint/><geom size="0.1"/>
      <body name="torso">
        <joint name="waist"/><geom size="0.05" pos="0 0 0.2"/>
        <site name="imu" pos="0 0 0.2" euler="0 0 1.5707963267948966"/>
      </body>
      <body name="leg">
        <joint name="hip"/><geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.5"/>
        <body name="foot" pos="0 0 -0.5"><joint name="ankle"/>SHAPE</body>
      </body>
    </body>
  </worldbody>
</mujoco>
"""
BALL = '<geom size="0.1"/>'
WHEEL = '<geom type="cylinder" size="0.1 0.02" zaxis="0 1 0"/>'
SOLE = '<geom type="box" size="0.1 0.04 0.01" pos="0 0 -0.09"/>'
URDF = """
<robot name="stilt">
  <link name="trunk">MASS</link>
  <link name="shin">MASS</link>
  <link name="tip"/>
  <joint name="hip" type="continuous">
    <parent link="trunk"/><child link="shin"/><axis xyz="0 1 0"/>
  </joint>
  <joint name="end" type="fixed">
    <parent link="shin"/><child link="tip"/><origin xyz="0 0 -0.4"/>
  </joint>
</robot>
""".replace(
    "MASS",
    '<inertial><mass value="1"/>'
    '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>',
)


def measurement(robot, **readings):
    state = RobotState.zeros(robot)
    for name, value in readings.items():
        setattr(state, name, value)
    (only,) = LegOdometry(robot, find_feet(robot)).measure(state, UP, np.inf, None)
    return only


@pytest.mark.parametrize("shape", [BALL, WHEEL])
def test_a_round_foot_rolls(tmp_path, shape):
    robot = write_robot(tmp_path, HOPPER.replace("SHAPE", shape))
    found = measurement(robot, joint_pos=[0, 0, 0.7], joint_vel=[0, 0, 2])
    assert found.velocity == pytest.approx([0.2, 0, 0], abs=0.005)


@pytest.mark.parametrize("pitch", [0.3, -0.3], ids=["toe", "heel"])
def test_a_tilted_sole_turns_about_its_lower_edge(tmp_path, pitch):
    robot = write_robot(tmp_path, HOPPER.replace("SHAPE", SOLE))
    found = measurement(robot, joint_pos=[0, 0, pitch], joint_vel=[0, 0, 1])
    cos, sin = np.cos(0.3), np.sin(0.3)
    edge = [0.1 * (cos + sin), 0, 0.1 * (cos - sin) * np.sign(pitch)]
    assert found.velocity == pytest.approx(edge, abs=0.002)


def test_an_imu_behind_a_waist_gets_its_own_velocity_in_its_own_frame(tmp_path):
    robot = write_robot(tmp_path, HOPPER.replace("SHAPE", SOLE), imu={"site": "imu"})
    found = measurement(robot, joint_vel=[1, 0, 0], base_ang_vel=[1, 0, 0])
    assert found.velocity == pytest.approx([0, -0.2, 0], abs=1e-9)


def test_a_urdf_without_shapes_stands_on_its_last_frame(tmp_path):
    robot = write_robot(tmp_path, URDF, "stilt.urdf", base="floating")
    assert measurement(robot, joint_vel=[1]).velocity == pytest.approx([0.4, 0, 0])


def test_a_straight_leg_that_needs_no_torque_still_bears_weight(tmp_path):
    robot = write_robot(tmp_path, HOPPER.replace("SHAPE", BALL))
    state = RobotState.zeros(robot)
    state.base_lin_acc = 9.81 * UP
    (found,) = LegOdometry(robot, find_feet(robot)).measure(state, UP, np.inf, 1.0)
    assert found.load == pytest.approx(1.0, abs=0.01)


def test_the_loads_of_a_standing_robot_add_up_to_its_weight(go2, standing):
    up = np.negative(gravity_direction(standing.base_quat))
    found = LegOdometry(go2, find_feet(go2)).measure(standing, up, np.inf, 1.0)
    assert sum(each.load for each in found) == pytest.approx(4.0, rel=0.1)
