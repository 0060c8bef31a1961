"""How high the ground is under a robot, by which its height and a collapse are judged."""

import copy

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.obstacles import Obstacles

MIN_REACH = 0.1  # m
_SAMPLES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]], float)
_DOWN = np.array([0.0, 0.0, -1.0])
_FIRST_GROUP = np.array([1, 0, 0, 0, 0, 0], np.uint8)


class Ground:
    """A plane with the world's slope, the world's obstacles, and the model's own terrain.

    The level is the median of five samples: under the trunk, and as far to each side as the robot
    reaches. So a box between the legs, or a hole there, is not taken for the ground.
    """

    def __init__(
        self, robot: Robot, scene: mujoco.MjModel, draw: Draw, obstacles: Obstacles | None
    ) -> None:
        self._slope = draw["ground_slope"]
        self._sloped = robot.floating and draw.states("ground_slope")
        self._obstacles = obstacles
        bodies = scene.geom_bodyid
        solid = (scene.geom_contype | scene.geom_conaffinity) != 0
        solid[[*scene.pair_geom1, *scene.pair_geom2]] = True
        moved = scene.body_mocapid[scene.body_rootid[bodies]] >= 0
        fixed = solid & (scene.body_weldid[bodies] == 0) & ~moved
        shaped = fixed & (scene.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)
        self._has_terrain = robot.floating and bool(shaped.any())
        if not (self._has_terrain or obstacles):
            return
        self._model = copy.copy(scene)
        self._model.geom_group[:] = ~fixed
        self._model.geom_rgba[:, 3] = 1.0  # rays pass through what is transparent
        self._model.geom_matid[:] = -1
        self._data = data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, data)
        offsets = data.xpos[draw.body_ids, :2] - data.xpos[robot.root_body, :2]
        self._samples = _SAMPLES * max(np.hypot(*offsets.T).max(), MIN_REACH)

    def level(self, trunks: Floats) -> Floats | float:
        """(simulations,) m, the ground's z under the (simulations, 3) positions of their trunks."""
        if not (self._has_terrain or self._obstacles):
            return np.tan(self._slope) * trunks[:, 0] if self._sloped else 0.0
        slope = self._slope
        points = trunks[:, None, :2] + self._samples
        tan, cos = np.tan(slope)[:, None], np.cos(slope)[:, None]
        levels = tan * points[..., 0]
        if self._obstacles:
            on_plane = np.stack([points[..., 0] / cos, points[..., 1]], axis=-1)
            levels += self._obstacles.tops(on_plane) / cos
        if self._has_terrain:
            own = self._own_levels(points, trunks[:, 2])
            known = np.fmax(own, levels) if self._sloped or self._obstacles else own
            levels = np.where(np.isnan(known), levels, known)
        return np.asarray(np.sort(levels, axis=1)[:, len(_SAMPLES) // 2])

    def _own_levels(self, points: Floats, heights: Floats) -> Floats:
        """Rays start at the trunk's height, so a table above it does not count. NaN for a miss."""
        starts = np.dstack([points, heights[:, None] + 0 * points[..., 0]]).reshape(-1, 3)
        lengths = np.array(
            [
                mujoco.mj_ray(self._model, self._data, start, _DOWN, _FIRST_GROUP, True, -1, None)
                for start in np.nan_to_num(starts)
            ]
        )
        return np.where(lengths < 0, np.nan, starts[:, 2] - lengths).reshape(points.shape[:2])
