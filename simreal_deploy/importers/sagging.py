"""Gains with which an arm waits in its default pose, where training's let it sink to the table."""

import numpy as np

from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.holding import DAMPING_RATIO, MAX_FREQUENCY
from simreal_deploy.robot.inertia import JointInertia
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.statics import Statics

SAG = 0.02  # rad or m


def stiffen_stand(draft: Draft, robot: Robot) -> None:
    """Training began each episode in that pose, and the policy then carried the arm's weight.

    stand_kp = min(|gravity's torque| / SAG, I_least w^2),                  w = MAX_FREQUENCY
    stand_kd = max(kd, min(2 DAMPING_RATIO sqrt(stand_kp I_most), I_least w))
    """
    pose = robot.resting_pose()
    for joint in draft.joints + draft.held_joints:
        pose[robot.index(joint["name"])] = joint["default"]
    load = np.abs(Statics(robot).gravity_torque(pose, np.array([1.0, 0.0, 0.0, 0.0])))
    inertia = JointInertia.of(robot)
    kp = np.minimum(load / SAG, inertia.least * MAX_FREQUENCY**2)
    kd = np.minimum(2 * DAMPING_RATIO * np.sqrt(kp * inertia.most), inertia.least * MAX_FREQUENCY)
    stiffened = []
    for joint in draft.joints:
        at = robot.index(joint["name"])
        if kp[at] > 2 * joint["kp"] > 0:
            joint["stand_kp"] = float(f"{kp[at]:.2g}")
            joint["stand_kd"] = max(joint["kd"], float(f"{kd[at]:.2g}"))
            stiffened.append(f"{joint['name']} {joint['stand_kp']:g}/{joint['stand_kd']:g}")
    if stiffened:
        what = f"until `start`, the arm is held against its weight with {', '.join(stiffened)}"
        draft.assume(what, "stand_kp and stand_kd in policy.yaml")
