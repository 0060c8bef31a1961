"""Finds a robot's feet in its model, and their shapes."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.names import matching
from simreal_deploy.robot.robot import Robot

MAX_FOOT_HEIGHT = 0.25  # of the root's height: feet end below this; hands and tails do not
MAX_BACKLASH = 0.1  # rad: a joint with no motor and a smaller range models backlash
_Geom = mujoco.mjtGeom


class Foot(NamedTuple):
    name: str
    body: int
    dofs: list[int]
    """The model's degrees of freedom between the root and the foot."""
    outline: Floats
    """(points, 4) centres in the body's frame and radii, m, of spheres that span its hull."""


def padded_outlines(feet: Sequence[Foot]) -> Floats:
    """(feet, points, 4) their outlines in one array. The padding is never the lowest point."""
    outlines = np.zeros((len(feet), max(len(foot.outline) for foot in feet), 4))
    outlines[:, :, 3] = -1e3
    for rows, foot in zip(outlines, feet, strict=True):
        rows[: len(foot.outline)] = foot.outline
    return outlines


def find_feet(robot: Robot) -> list[Foot]:
    """The `foot_bodies`, if there are any and the robot's motors tell where each is."""
    data = posed(robot)
    if not (bodies := foot_bodies(robot, data)):
        raise InputError("there are no feet; list the bodies that the robot stands on")
    return [_foot(robot, data, body) for body in bodies]


def posed(robot: Robot) -> mujoco.MjData:
    """The model in its keyframe `home`, or else in its own pose."""
    model = robot.source.model
    data = mujoco.MjData(model)
    for key in range(model.nkey):
        if model.key(key).name == "home":
            data.qpos[:] = model.key_qpos[key]
    mujoco.mj_kinematics(model, data)
    return data


def foot_bodies(robot: Robot, data: mujoco.MjData) -> list[int]:
    """The bodies that `odom.feet` names, or else the last link of each limb that ends low."""
    model = robot.source.model
    own = np.flatnonzero(model.body_rootid == robot.root_body).tolist()
    if robot.file.odom.feet is None:
        return _lowest_links(robot, data, own)
    own = [body for body in own if model.body(body).name]
    names = [model.body(body).name for body in own]
    found = {own[at] for key in robot.file.odom.feet for at in matching(key, names, "body")}
    # A pattern may match a link and also what is fixed to it.
    return [body for body in sorted(found) if not found & _fixed_to(model, body) - {body}]


def _lowest_links(robot: Robot, data: mujoco.MjData, own: list[int]) -> list[int]:
    model = robot.source.model
    heights = {}
    for body in own:
        if model.body_jntnum[body] and body != robot.root_body:
            spheres = hull_spheres(model, data, body)
            heights[body] = float((spheres[:, 2] - spheres[:, 3]).min())
    ground = min(heights.values(), default=np.inf)
    reach = robot.trunk_position(data)[2] - ground
    low = [body for body, height in heights.items() if height - ground < MAX_FOOT_HEIGHT * reach]
    above = {link for body in low for link in chain(model, body)[1:]}
    return [body for body in low if body not in above]


def _foot(robot: Robot, data: mujoco.MjData, body: int) -> Foot:
    model = robot.source.model
    name = model.body(body).name or f"body {body}"
    links = set(chain(model, body)) - {robot.root_body}
    joints = [joint for joint in range(model.njnt) if model.jnt_bodyid[joint] in links]
    measured = [joint for joint in joints if joint in robot.joint_ids]
    if unmeasured := [
        model.joint(joint).name or f"joint {joint}"
        for joint in joints
        if joint not in measured
        and not (model.jnt_limited[joint] and np.ptp(model.jnt_range[joint]) < MAX_BACKLASH)
    ]:
        raise InputError(
            f"no motor measures {listed(unmeasured)}, on the way to {name!r}; "
            "list other bodies, or name an odom.topic"
        )
    if not measured:
        raise InputError(f"no joint moves {name!r}; list the bodies at the ends of the legs")
    spheres = hull_spheres(model, data, body)
    # A mesh has thousands of points. Its support points in many directions approximate its hull.
    extents = _directions(400) @ spheres[:, :3].T + spheres[:, 3]
    outline = spheres[np.unique(extents.argmax(axis=1))]
    outline[:, :3] = (outline[:, :3] - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
    return Foot(name, body, model.jnt_dofadr[measured].tolist(), outline)


def chain(model: mujoco.MjModel, body: int) -> list[int]:
    """The body, its parent, and so on to the root."""
    return [body, *chain(model, int(model.body_parentid[body]))] if body else []


def _fixed_to(model: mujoco.MjModel, body: int) -> set[int]:
    """The body, and those of its descendants that move as one with it."""
    welded = np.flatnonzero(model.body_weldid == model.body_weldid[body]).tolist()
    return {other for other in welded if body in chain(model, other)}


def hull_spheres(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Floats:
    """(points, 4) in the world: of its solid shapes, else its visible ones, else its frames."""
    bodies = sorted(_fixed_to(model, body))
    own = np.isin(model.geom_bodyid, bodies)
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    parts = []
    for geom in np.flatnonzero(own & solid if (own & solid).any() else own).tolist():
        points, radius = _shape(model, geom)
        placed = data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T
        parts.append(np.c_[placed, np.full(len(placed), radius)])
    return np.vstack(parts or [np.c_[data.xpos[bodies], np.zeros(len(bodies))]])


def _shape(model: mujoco.MjModel, geom: int) -> tuple[Floats, float]:
    """Points in the geom's frame, and the radius that rounds them."""
    kind = _Geom(int(model.geom_type[geom]))
    size = model.geom_size[geom]
    if kind == _Geom.mjGEOM_SPHERE:
        return np.zeros((1, 3)), size[0]
    if kind == _Geom.mjGEOM_CAPSULE:
        return np.array([[0, 0, size[1]], [0, 0, -size[1]]]), size[0]
    if kind == _Geom.mjGEOM_ELLIPSOID:
        return _directions(400) * size, 0.0
    if kind == _Geom.mjGEOM_CYLINDER:
        rim = size[0] * np.exp(1j * np.linspace(0, 2 * np.pi, 48, endpoint=False))
        return np.array([[at.real, at.imag, z] for at in rim for z in (size[1], -size[1])]), 0.0
    if kind == _Geom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        start = model.mesh_vertadr[mesh]
        return model.mesh_vert[start : start + model.mesh_vertnum[mesh]].astype(float), 0.0
    return size * np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]), 0.0


def _directions(count: int) -> Floats:
    """(count, 3) unit vectors, spread evenly on a Fibonacci sphere."""
    z = np.linspace(-1, 1, count)
    around = np.sqrt(1 - z * z) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    return np.column_stack([around.real, around.imag, z])
