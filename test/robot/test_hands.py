import numpy as np

from simreal_deploy import Robot
from simreal_deploy.robot.hands import finger_joints, hand_joints


def test_the_hand_of_an_so101_is_its_gripper():
    robot = Robot.load("so101")
    assert np.array(robot.joint_names)[hand_joints(robot)].tolist() == ["gripper"]
    assert finger_joints(robot).tolist() == hand_joints(robot).tolist()


def test_a_heavy_last_link_is_no_finger(arm):
    assert hand_joints(arm).tolist() == [False, True]
    assert not finger_joints(arm).any()


def test_a_legged_robot_has_no_fingers():
    assert not finger_joints(Robot.load("go2")).any()
