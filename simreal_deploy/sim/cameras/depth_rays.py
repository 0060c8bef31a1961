"""Depth from rays, which need no OpenGL."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import located
from simreal_deploy.robot.camera import Camera, Pixels
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.shapes import SHOWN_GROUPS, colour_of
from simreal_deploy.sim.cameras.viewpoint import Viewpoint

_FIRST_GROUP = np.array([1, 0, 0, 0, 0, 0], np.uint8)
_EVERY_WAY = np.vstack([np.eye(3), -np.eye(3)])


def welded_geoms(model: mujoco.MjModel, body: int) -> Flags:
    """(geoms,) of a body and of all that is fixed to it. A fixed base does not take the floor."""
    same = (model.body_weldid == model.body_weldid[body]) & (
        model.body_rootid == model.body_rootid[body]
    )
    return np.asarray(same[model.geom_bodyid])


def ignored_geoms(robot: Robot, model: mujoco.MjModel, camera: Camera) -> Flags:
    """(geoms,) that the camera's `ignore` names."""
    ignored = np.zeros(model.ngeom, bool)
    with located(field="ignore"):
        for name in camera.ignore:
            ignored |= welded_geoms(model, body_id(robot, name))
    return ignored


def visible_geoms(robot: Robot, model: mujoco.MjModel) -> Flags:
    """(geoms,) that a viewer shows or that collide, unless they are wholly transparent.

    A link with visual shapes is seen by those alone, as its collision shapes are only rough.
    """
    opaque = np.array([colour_of(model, geom)[3] > 0 for geom in range(model.ngeom)], bool)
    shown = opaque & (model.geom_group < SHOWN_GROUPS)
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[[*model.pair_geom1, *model.pair_geom2]] = True
    own = model.body_rootid[model.geom_bodyid] == robot.root_body
    links = model.body_weldid[model.geom_bodyid]
    dressed = own & np.isin(links, links[own & shown])
    return np.asarray(shown | (opaque & solid & ~dressed))


class DepthRays:
    """Each ray has a forward component of 1, so its length at a hit is the depth on the axis."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, camera: Camera, carrier: int) -> None:
        """`carrier` is the body that the camera is mounted on."""
        self._camera = camera
        self._rays = camera.rays().reshape(-1, 3)
        self._seen = visible_geoms(robot, model) & ~ignored_geoms(robot, model, camera)
        self._carrier = carrier
        fixed = self._seen & welded_geoms(model, carrier)
        self._neighbours: list[int] = np.flatnonzero(fixed).tolist()
        self._housings: dict[int, tuple[Floats, list[int]]] = {}
        self.hits = np.zeros(len(self._rays), np.int32)
        """The geom that each ray of the last frame met, where it has a depth."""

    def draw(
        self, model: mujoco.MjModel, data: mujoco.MjData, view: Viewpoint, index: int
    ) -> Pixels:
        camera = self._camera
        housing = self._housing(model, data, view.position, index)
        model.geom_group[:] = ~self._seen
        model.geom_group[housing] = 1
        rays = self._rays @ (view.axes * [1.0, view.fov_scale, view.fov_scale]).T
        depth = np.empty(len(rays))
        mujoco.mj_multiRay(
            *(model, data, view.position, rays.ravel(), _FIRST_GROUP, True, -1),
            *(self.hits, depth, None, len(rays), mujoco.mjMAXVAL),
        )
        for at in np.flatnonzero((depth >= 0) & (depth < camera.near)).tolist():
            start = view.position + camera.near * rays[at]
            hit = self.hits[at : at + 1]
            rest = mujoco.mj_ray(model, data, start, rays[at], _FIRST_GROUP, True, -1, hit)
            depth[at] = camera.near + rest if rest >= 0 else rest
        depth[(depth < 0) | (depth > (camera.far or np.inf))] = np.inf
        return depth.astype(np.float32).reshape(camera.shape)

    def _housing(
        self, model: mujoco.MjModel, data: mujoco.MjData, position: Floats, index: int
    ) -> list[int]:
        """The shapes that are fixed to the camera and enclose it. A real one looks out of them."""
        carrier = self._carrier
        offset = (position - data.xpos[carrier]) @ data.xmat[carrier].reshape(3, 3)
        known = self._housings.get(index)
        if known is None or np.abs(known[0] - offset).max() > 1e-6:
            around = [geom for geom in self._neighbours if _encloses(model, data, geom, position)]
            known = self._housings[index] = offset, around
        return known[1]


def _encloses(model: mujoco.MjModel, data: mujoco.MjData, geom: int, point: Floats) -> bool:
    """Whether a ray from the point meets the geom in each of six directions."""
    model.geom_group[:] = np.arange(model.ngeom) != geom
    return all(
        mujoco.mj_ray(model, data, point, way, _FIRST_GROUP, True, -1, None) >= 0
        for way in _EVERY_WAY
    )
