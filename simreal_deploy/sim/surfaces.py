"""The surfaces of a scene by how their appearance may vary, and the materials that texture them."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.shapes import colour_of


class Slot(NamedTuple):
    """A material and its texture, of one name, whose pixels each episode replaces."""

    name: str
    side: int
    """Pixels."""


GROUND_SLOT = Slot("simreal/texture/ground", 128)
BODY_SLOTS = [Slot(f"simreal/texture/body{number}", 16) for number in range(3)]
MIN_REACH = 0.1  # m
GROUND_TILE = 2.0  # reaches of the robot that one copy of the ground's texture spans

_Geom = mujoco.mjtGeom


def reach_of(robot: Robot) -> float:
    """m from the root to the furthest part of the robot, in the model's own pose."""
    model = robot.source.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    own = model.body_rootid == robot.root_body
    points = np.vstack([data.xpos[own], data.geom_xpos[own[model.geom_bodyid]]])
    return max(float(np.linalg.norm(points - data.xpos[robot.root_body], axis=1).max()), MIN_REACH)


def add_texture_slots(spec: mujoco.MjSpec, robot: Robot) -> None:
    """A compiled model cannot gain a texture, so a scene that may need them has them blank."""
    kinds = mujoco.mjtTexture
    for slot in (GROUND_SLOT, *BODY_SLOTS):
        flat = slot is GROUND_SLOT
        texture = spec.add_texture(name=slot.name, width=slot.side, height=slot.side)
        texture.type = kinds.mjTEXTURE_2D if flat else kinds.mjTEXTURE_CUBE
        texture.builtin = mujoco.mjtBuiltin.mjBUILTIN_FLAT
        material = spec.add_material(name=slot.name, texuniform=flat, reflectance=0.0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = slot.name
        material.specular = 0.1
        # With `texuniform`, MuJoCo repeats a texture this often in 2 m.
        material.texrepeat = [2 / (GROUND_TILE * reach_of(robot)) if flat else 1.0] * 2


class Surfaces:
    """The flags are (geoms,)."""

    def __init__(self, robot: Robot, model: mujoco.MjModel) -> None:
        bodies = model.geom_bodyid
        own = model.body_rootid[bodies] == robot.root_body
        free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
        self.colours: Floats = np.array([colour_of(model, at) for at in range(model.ngeom)])
        """(geoms, 4) as the model has them."""
        self.colours = self.colours.reshape(-1, 4)
        visible = self.colours[:, 3] > 0
        self.objects: Flags = visible & ~own & np.isin(model.body_rootid[bodies], free)
        """Of the loose objects, which a policy may know by their colour."""
        flat = np.isin(model.geom_type, (int(_Geom.mjGEOM_PLANE), int(_Geom.mjGEOM_HFIELD)))
        self.ground: Flags = visible & flat
        self.others: Flags = visible & ~flat & ~self.objects
        self.part = np.where(bodies > 0, bodies, model.nbody + np.arange(model.ngeom))
        """(geoms,) those with one number share a texture: a body's, but not the world's."""
        self.reach = reach_of(robot)
        root = robot.source.model.body_pos[robot.root_body]
        self.centre: Floats = root * (1.0, 1.0, 0.0 if robot.floating else 1.0)
        """(3,) m, the point that the robot starts on."""
