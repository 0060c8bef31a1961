"""Solves a policy's inverse kinematics again at each servo tick, as training did at each step."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import located
from simreal_deploy.robot.ik import GOAL_SIZE, DifferentialIk
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile


class TaskSpace:
    """The solvers of one policy."""

    def __init__(self, robot: Robot, profile: Profile) -> None:
        pose = profile.stand_command(robot.joint_names).target_pos
        with located(field="ik"):
            self._solvers: Sequence[DifferentialIk] = [
                DifferentialIk(robot, spec, joints, pose) for joints, spec in profile.ik
            ]
        self.size = GOAL_SIZE * len(self._solvers)
        """Of one robot's goals, end to end."""

    def targets(self, goals: Floats, joint_pos: Floats) -> Floats:
        """(*batch, joints), with NaN for the joints that no solver moves."""
        targets = np.full(joint_pos.shape, np.nan)
        goals = goals.reshape(*joint_pos.shape[:-1], -1, GOAL_SIZE)
        for at in np.ndindex(joint_pos.shape[:-1]):
            for solver, goal in zip(self._solvers, goals[at], strict=True):
                targets[at][solver.joints] = solver.targets(goal, joint_pos[at])
        return targets
