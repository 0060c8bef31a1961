"""Which joints of an arm may be gripping something."""

import numpy as np

from simreal_deploy.common.arrays import Flags
from simreal_deploy.robot.feet import chain
from simreal_deploy.robot.robot import Robot

LIGHT = 0.05  # of the arm's mass; a finger is under it


def hand_joints(robot: Robot) -> Flags:
    """(joints,) any that might: the last of each chain, and those that move little mass."""
    return _last(robot) | _light(robot)


def finger_joints(robot: Robot) -> Flags:
    """(joints,) those that are both, on a fixed base."""
    return _last(robot) & _light(robot) & (not robot.floating)


def _last(robot: Robot) -> Flags:
    model = robot.source.model
    links = model.jnt_bodyid[robot.joint_ids]
    return ~np.isin(links, [body for link in links for body in chain(model, link)[1:]])


def _light(robot: Robot) -> Flags:
    model = robot.source.model
    masses = model.body_subtreemass[model.jnt_bodyid[robot.joint_ids]]
    return np.asarray(masses < LIGHT * masses.max())
