"""Draws a robot in its scene, and any ghost over it."""

import contextlib
import copy
import math
from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.opengl import Offscreen
from simreal_deploy.rendering.camera import FIELD_OF_VIEW, FollowingCamera, View
from simreal_deploy.rendering.parts import Parts
from simreal_deploy.robot.robot import Robot

Pixels = NDArray[np.uint8]
"""(height, width, 3) red, green and blue, the top row first."""

GHOST = (0.1, 0.5, 1.0, 1.0)
GHOST_OPACITY = 0.4
BONE = (0.6, 0.6, 0.6, 1.0)
GOAL = (0.95, 0.3, 0.2, 0.8)
SKY = (0.8, 0.86, 0.93, 1.0)
GRID = (0.25, 0.25, 0.25, 1.0)
GRID_LINES = 12  # on each side of the robot
HAZE = (2.0, 6.0)  # distances of the camera, over which the ground fades into the sky
SHADOW_SIZE = 1024  # pixels, which cover only the robot's surroundings
SUN = np.array([0.3, 0.2, -1.0]) / math.hypot(0.3, 0.2, 1.0)
SPARE_GEOMS = 2000  # for tendons, bones, the grid and the goal

_Geom = mujoco.mjtGeom


class Renderer(contextlib.AbstractContextManager["Renderer"]):
    """It has a copy of the model, lit and framed alike whatever the model's file says."""

    def __init__(
        self, robot: Robot, model: mujoco.MjModel, view: View, poses: Iterable[Floats]
    ) -> None:
        """`poses` are as for `FollowingCamera`."""
        self.view = view
        self._model = model = copy.copy(model)
        self._follower = FollowingCamera(robot, model, view, poses)
        self._parts = Parts(robot, model)
        self._data = mujoco.MjData(model)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        if self._parts.collision_only:
            self._options.geomgroup[:] = 1
        self._set_look()
        self._scene = mujoco.MjvScene(model, 2 * model.ngeom + SPARE_GEOMS)
        flags = mujoco.mjtRndFlag
        self._scene.flags[flags.mjRND_FOG] = True
        self._scene.flags[[int(flags.mjRND_REFLECTION), int(flags.mjRND_SKYBOX)]] = False
        self._offscreen = Offscreen(model)
        self.close = self._offscreen.close

    def __exit__(self, *_: object) -> None:
        self.close()

    def _set_look(self) -> None:
        model = self._model
        visual = model.vis
        distance = self._follower.camera.distance
        model.stat.extent = distance  # the unit of the lengths below
        visual.map.znear = 0.005
        visual.map.zfar = 2 * HAZE[1]
        visual.map.fogstart, visual.map.fogend = HAZE
        visual.map.shadowclip = 2 * self._follower.radius / distance
        visual.rgba.fog = SKY
        visual.global_.offwidth, visual.global_.offheight = self.view.size
        visual.global_.fovy = FIELD_OF_VIEW
        visual.quality.shadowsize = SHADOW_SIZE
        visual.quality.offsamples = 0  # without a GPU, multisampling doubles the time
        visual.quality.numslices = 16
        visual.quality.numstacks = 8
        visual.headlight.active = 1
        visual.headlight.ambient = [0.3] * 3
        visual.headlight.diffuse = [0.4] * 3
        visual.headlight.specular = [0.1] * 3
        model.light_active[:] = 0

    def draw(
        self,
        data: mujoco.MjData,
        elapsed: float = math.inf,
        *,
        ghost: Floats | None = None,
        goal: Floats | None = None,
        camera: str | None = None,
    ) -> Pixels:
        """The pose of `data`, `elapsed` s after the last one drawn.

        `ghost` is a second qpos. `goal` is a point in the world, (3,) m. `camera` names one of the
        model's own, in place of the one that follows.
        """
        self._data.mocap_pos[:] = data.mocap_pos
        self._data.mocap_quat[:] = data.mocap_quat
        self._pose(data.qpos)
        self._follower.follow(self._data, elapsed)
        eye = self._follower.camera if camera is None else self._fixed(camera)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, self._options, None, eye, everything, self._scene
        )
        self._add_sun()
        self._add_grids()
        self._add_bones(BONE)
        if goal is not None:
            self._add(_Geom.mjGEOM_SPHERE, GOAL, goal, 0.04 * self._follower.radius)
        pixels, covered = self._offscreen.render(self._scene)
        pixels[~covered] = np.round(255 * np.array(SKY[:3]))
        if ghost is not None:
            self._blend_ghost(pixels, ghost)
        return pixels

    def _pose(self, qpos: Floats) -> None:
        self._data.qpos[:] = qpos
        stages = mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex
        for stage in (*stages, mujoco.mj_tendon):
            stage(self._model, self._data)

    def _fixed(self, name: str) -> mujoco.MjvCamera:
        names = [self._model.camera(at).name for at in range(self._model.ncam)]
        if name not in names:
            raise InputError(unknown("camera", name, filter(None, names)))
        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = names.index(name)
        return camera

    def _add_sun(self) -> None:
        """It goes with the robot, whose shadow shows which feet are on the ground."""
        sun = self._scene.lights[self._scene.nlight]
        self._scene.nlight += 1
        sun.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        sun.pos = self._follower.camera.lookat - 2 * self._follower.radius * SUN
        sun.dir = SUN
        sun.diffuse = [0.5] * 3
        sun.castshadow = True
        for geom in self._scene.geoms[: self._scene.ngeom]:
            if geom.type in (_Geom.mjGEOM_PLANE, _Geom.mjGEOM_HFIELD):
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # or it speckles itself with shadow

    def _add_grids(self) -> None:
        """On a floor without a texture, a robot that is followed would seem to stay in place."""
        model = self._model
        plain = (model.geom_type == _Geom.mjGEOM_PLANE) & (model.geom_matid < 0)
        cell = 0.5 if self._follower.radius > 0.3 else 0.1
        reach = cell * GRID_LINES
        for plane in np.flatnonzero(plain & (model.geom_rgba[:, 3] > 0))[:1]:
            axes = self._data.geom_xmat[plane].reshape(3, 3)
            origin = self._data.geom_xpos[plane]
            x, y, _ = cell * np.round((self._follower.camera.lookat - origin) @ axes / cell)
            middle = origin + axes @ (x, y, 0.002)
            for along, across in (axes.T[:2], axes.T[1::-1]):
                for shift in np.linspace(-reach, reach, 2 * GRID_LINES + 1):
                    centre = middle + shift * across
                    line = self._add(_Geom.mjGEOM_LINE, GRID, centre, 0.0)
                    ends = centre - reach * along, centre + reach * along
                    mujoco.mjv_connector(line, _Geom.mjGEOM_LINE, 1.0, *ends)

    def _add_bones(self, colour: tuple[float, ...]) -> None:
        for start, end in self._parts.bones(self._data):
            bone = self._add(_Geom.mjGEOM_CAPSULE, colour, start, 0.0)
            mujoco.mjv_connector(
                bone, _Geom.mjGEOM_CAPSULE, 0.04 * self._follower.radius, start, end
            )
            bone.category = mujoco.mjtCatBit.mjCAT_DYNAMIC  # so that it casts a shadow

    def _add(self, kind: Any, colour: tuple[float, ...], place: Floats, size: float) -> Any:
        geom = self._scene.geoms[self._scene.ngeom]
        self._scene.ngeom += 1
        rgba = np.array(colour, np.float32)
        mujoco.mjv_initGeom(geom, kind, np.full(3, size), place, np.eye(3).ravel(), rgba)
        geom.category = mujoco.mjtCatBit.mjCAT_DECOR
        return geom

    def _blend_ghost(self, pixels: Pixels, qpos: Floats) -> None:
        """It is drawn apart, since surfaces that nearly coincide would flicker in one scene."""
        scene = self._scene
        scene.ngeom = 0
        scene.lights[scene.nlight - 1].castshadow = False
        self._pose(qpos)
        moving = mujoco.mjtCatBit.mjCAT_DYNAMIC
        mujoco.mjv_addGeoms(
            self._model, self._data, self._options, mujoco.MjvPerturb(), moving, scene
        )
        for geom in scene.geoms[: scene.ngeom]:
            if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM and geom.objid in self._parts.geoms:
                geom.rgba = GHOST
                geom.matid = -1
            else:
                geom.type = _Geom.mjGEOM_NONE
        self._add_bones(GHOST)
        ghost, covered = self._offscreen.render(self._scene)
        pixels[covered] = (1 - GHOST_OPACITY) * pixels[covered] + GHOST_OPACITY * ghost[covered]
