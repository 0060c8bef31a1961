"""The point of a floating base whose height tells whether the robot is up."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats

LOW = 0.5  # of the height of the trunk's centre of mass


def trunk_point(model: mujoco.MjModel, root: int) -> Floats:
    """(3,) m in the root's frame: its origin, or else the centre of mass of what is fixed to it.

    The origin serves unless it is near the floor, where a CAD export or a `base_footprint` has it.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    masses = model.body_mass * (model.body_weldid == root)
    own = model.body_rootid == root
    centre = masses @ data.xipos / masses.sum()
    shapes = own[model.geom_bodyid]
    axes = data.geom_xmat[shapes, 6:]
    middles, halves = model.geom_aabb[shapes].reshape(-1, 2, 3).swapaxes(0, 1)
    bottoms = data.geom_xpos[shapes, 2] + (axes * middles - abs(axes) * halves).sum(axis=1)
    floor = np.min([*bottoms, *data.xpos[own, 2]])
    if data.xpos[root, 2] - floor >= LOW * (centre[2] - floor):
        return np.zeros(3)
    return np.asarray((centre - data.xpos[root]) @ data.xmat[root].reshape(3, 3))
