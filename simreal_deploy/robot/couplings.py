"""What ties a model's joints to its actuators, and to each other."""

from collections.abc import Collection

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats

ONE_AXIS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
SPOOL = "simreal/spool/"
"""Begins the names of the body, tendon and constraint that give a tendon's motor its joint."""
SPOOL_INERTIA = 0.1  # of what the tendon moves; a constraint on a far lighter one would be soft


def joint_actuators(model: mujoco.MjModel) -> dict[int, list[int]]:
    """The actuators of each hinge or slide that has any, in the order of the actuators."""
    found: dict[int, list[int]] = {}
    for actuator, joint in enumerate(model.actuator_trnid[:, 0].tolist()):
        if model.actuator_trntype[actuator] in ON_JOINT and model.jnt_type[joint] in ONE_AXIS:
            found.setdefault(joint, []).append(actuator)
    return found


def tendon_joints(model: mujoco.MjModel, tendon: int) -> dict[int, float]:
    """A fixed tendon's length for each unit of each of its joints. Empty for a spatial tendon."""
    first = model.tendon_adr[tendon]
    return {
        int(model.wrap_objid[at]): float(model.wrap_prm[at])
        for at in range(first, first + model.tendon_num[tendon])
        if model.wrap_type[at] == mujoco.mjtWrap.mjWRAP_JOINT
    }


class Couplings:
    """Places the joints that a constraint or a driven tendon ties to the joints `known`."""

    def __init__(self, model: mujoco.MjModel, known: Collection[int]) -> None:
        self._rest = model.qpos0

        placed = set(known)
        address = model.jnt_qposadr
        self._tendons = []
        for at in range(model.neq):
            name = model.eq(at).name
            if name.startswith(SPOOL):
                spool = model.joint(name.removeprefix(SPOOL)).id
                ratios = tendon_joints(model, model.eq_obj1id[at])
                row = np.zeros(model.nq)
                row[address[list(ratios)]] = list(ratios.values())
                step = row.copy()
                step[address[list(known)]] = 0.0
                if spool in known and step.any():
                    self._tendons.append((address[spool], row, step / (step @ step)))
                    placed |= ratios.keys()
        self._polynomials = []
        ties = np.flatnonzero(model.eq_type == mujoco.mjtEq.mjEQ_JOINT).tolist()
        for at in ties * len(ties):  # a follower may lead another
            follower, leader = int(model.eq_obj1id[at]), int(model.eq_obj2id[at])
            polynomial = model.eq_data[at, 4::-1]
            *curved, slope, shift = polynomial
            if follower in placed and leader >= 0 and slope and not any(curved):
                follower, leader = leader, follower  # a linear tie works both ways
                polynomial = np.array([1.0, -shift]) / slope
            if leader in placed and follower not in placed:
                placed.add(follower)
                self._polynomials.append((address[follower], address[leader], polynomial))
        self.followers = placed.difference(known)
        """The other joints that `follow` places."""

    def follow(self, qpos: Floats) -> None:
        """In place, on (..., nq). A tendon's joints move as little as gives it its length."""
        for spool, row, step in self._tendons:
            qpos += (qpos[..., spool] - qpos @ row)[..., None] * step
        for follower, leader, polynomial in self._polynomials:
            moved = qpos[..., leader] - self._rest[leader]
            qpos[..., follower] = self._rest[follower] + np.polyval(polynomial, moved)
