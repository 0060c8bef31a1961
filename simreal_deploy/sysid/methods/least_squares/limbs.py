"""The kinematic chains on a fixed base. They make the Jacobian sparse, if they are decoupled."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Indices
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.parameters import Space

ALL = -1  # the limb of a parameter that affects every joint


class Limbs:
    """A limb is identified by the index of its first body that moves."""

    def __init__(self, robot: Robot, *, by_joint: bool = False) -> None:
        """`by_joint` treats each joint as a limb, which nearly holds for highly geared motors."""
        model = robot.source.model
        limb = np.full(model.nbody, ALL)
        for body in range(1, model.nbody):  # parents come first
            moves = model.body_jntnum[body] and not (robot.floating and body == robot.root_body)
            above = limb[model.body_parentid[body]]
            limb[body] = body if moves and above == ALL else above
        self.of_joints: Indices = limb[model.jnt_bodyid[robot.joint_ids]]
        self._named = {("bodies", model.body(b).name): limb[b] for b in range(model.nbody)}
        if by_joint:
            self.of_joints = np.arange(len(robot.joint_names))
            self._named = {}
        for name, own in zip(robot.joint_names, self.of_joints, strict=True):
            self._named["joints", name] = own

    def owners(self, space: Space) -> Indices:
        """(parameters,) the limb of each parameter, or `ALL`."""
        entries = (parameter.entry for parameter in space.parameters)
        return np.array([self._named.get((e.group, e.pattern or "*"), ALL) for e in entries], int)

    def reached(self, owners: Indices) -> Flags:
        """(owners, joints) which joints a parameter of each of these limbs affects."""
        return np.asarray((owners[:, None] == self.of_joints) | (owners[:, None] == ALL))
