"""Says in words which way a joint's positive direction is."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot

_TOWARDS = (("forward", "backward"), ("to the left", "to the right"), ("up", "down"))
_FROM = (("the front", "behind"), ("the left", "the right"), ("above", "below"))
MIN_LEVER = 0.03  # m; a part that is nearer to the axis than this mostly spins


def positive_motion(robot: Robot, pose: Floats, joint: int) -> str:
    """From this pose, as the robot sees it: x is forward, y left and z up."""
    model = robot.source.model
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[robot.joint_ids]] = pose
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    index = robot.joint_ids[joint]
    body = int(model.jnt_bodyid[index])
    axis = data.xaxis[index]
    part = f"{model.body(body).name or 'its link'} and what it carries"
    if robot.slides[joint]:
        return f"{part} slide {_nearest(axis, _TOWARDS)}"
    turn = f"turn anticlockwise, seen from {_nearest(axis, _FROM)}"
    swing = np.cross(axis, data.subtree_com[body] - data.xanchor[index])
    if np.linalg.norm(swing) < MIN_LEVER:
        return f"{part} {turn}"
    return f"{part} swing {_nearest(swing, _TOWARDS)} (they {turn})"


def _nearest(vector: Floats, words: tuple[tuple[str, str], ...]) -> str:
    axis = int(np.argmax(np.abs(vector)))
    return words[axis][int(vector[axis] < 0)]
