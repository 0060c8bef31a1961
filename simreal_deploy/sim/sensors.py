"""The extra inputs that the simulator can supply: scans, rays, contacts and poses."""

import copy
from collections.abc import Callable, Mapping

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.robot import rotations
from simreal_deploy.robot.input_spec import HeightScan, Sensor
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.rays import Rays
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.objects import object_body, task_frame
from simreal_deploy.sim.obstacles import BlockShapes

RAY_START = 20.0  # m above the body, as in Isaac Lab's tasks
NO_GROUND = 100.0  # m below the body, where a ray meets nothing
_DOWN = np.array([0.0, 0.0, -1.0])
_TERRAIN = np.array([1, 0, 0, 0, 0, 0], np.uint8)


class Sensors:
    def __init__(self, robot: Robot, model: mujoco.MjModel, specs: Mapping[str, Sensor]) -> None:
        self._robot = robot
        self._model = copy.copy(model)
        self._data = mujoco.MjData(self._model)
        self._blocks = BlockShapes(self._model)
        self._own = model.body_rootid[model.geom_bodyid] == robot.root_body
        solid = (model.geom_contype | model.geom_conaffinity) != 0
        solid[[*model.pair_geom1, *model.pair_geom2]] = True
        self._model.geom_group[:] = self._own | ~solid  # rays see group 0 alone
        self._collide = any(spec.contacts for spec in specs.values())
        self._readers: dict[str, Callable[[], Floats]] = {}
        for name, spec in specs.items():
            with located(field=f"inputs.{name}.simulate"):
                if spec.height_scan:
                    self._readers[name] = self._scanner(spec.height_scan)
                elif spec.rays:
                    self._readers[name] = self._caster(spec.rays)
                elif spec.contacts:
                    self._readers[name] = self._toucher(spec.contacts)
                else:
                    self._readers[name] = self._tracker(spec.object or "")

    def of(self, batch: Batch, index: int) -> dict[str, Floats]:
        """For one of a plant's simulations, on its own ground."""
        self._blocks.take(batch, index)
        self._data.mocap_pos[:] = batch.mocap_pos[index]
        self._data.mocap_quat[:] = batch.mocap_quat[index]
        return self.read(batch.qpos[index])

    def read(self, qpos: Floats) -> dict[str, Floats]:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)
        if self._collide:
            mujoco.mj_collision(self._model, self._data)
        return {name: read() for name, read in self._readers.items()}

    def _scanner(self, scan: HeightScan) -> Callable[[], Floats]:
        model = self._model
        data = self._data
        hit = np.zeros(1, np.int32)
        body = self._robot.root_body if scan.body is None else body_id(self._robot, scan.body)
        grid = scan.points()
        points = np.vstack([grid, np.full(grid.shape[1], RAY_START)])

        def read() -> Floats:
            yaw = np.array(rotations.yawed(rotations.heading(data.xquat[body])))
            starts = np.column_stack(rotations.rotate(yaw[:, None], points)) + data.xpos[body]
            rays = [mujoco.mj_ray(model, data, at, _DOWN, _TERRAIN, 1, -1, hit) for at in starts]
            lengths = np.array(rays)
            return np.where(lengths < 0, NO_GROUND, lengths - RAY_START) - scan.offset

        return read

    def _caster(self, rays: Rays) -> Callable[[], Floats]:
        model = self._model
        data = self._data
        hit = np.zeros(1, np.int32)
        name = rays.mount.body
        body = self._robot.root_body if name is None else body_id(self._robot, name)
        own = rays.in_body()

        def read() -> Floats:
            starts, ways = (each.T @ data.xmat[body].reshape(3, 3).T for each in own)
            pairs = zip(starts + data.xpos[body], ways, strict=True)
            lengths = np.array(
                [mujoco.mj_ray(model, data, *ray, _TERRAIN, 1, -1, hit) for ray in pairs]
            )
            values = lengths if rays.reads == "range" else -starts[:, 2] - lengths * ways[:, 2]
            missed = (lengths < 0) | (lengths > rays.far)
            return np.where(
                missed, rays.far if rays.miss is None else rays.miss, values - rays.offset
            )

        return read

    def _tracker(self, name: str) -> Callable[[], Floats]:
        data = self._data
        root = self._robot.root_body
        body = object_body(self._robot, self._model, name)

        moving = data.xpos[root], data.xquat[root]
        origin, turn = moving if self._robot.floating else task_frame(self._robot)

        def read() -> Floats:
            to_root = rotations.inverse(turn.tolist())
            pos = rotations.rotate(to_root, (data.xpos[body] - origin).tolist())
            return np.array([*pos, *rotations.multiply(to_root, data.xquat[body].tolist())])

        return read

    def _toucher(self, names: list[str]) -> Callable[[], Floats]:
        model = self._model
        data = self._data
        parts = np.zeros((len(names), model.ngeom), bool)
        known: dict[str, list[int]] = {}
        for geom in np.flatnonzero(self._own).tolist():
            known.setdefault(model.geom(geom).name, []).append(geom)
            body = int(model.geom_bodyid[geom])
            known.setdefault(model.body(body).name, []).append(geom)
            while body and model.body_weldid[body] != body:  # a sole that is fixed to a foot
                body = int(model.body_parentid[body])
                known.setdefault(model.body(body).name, []).append(geom)
        for row, name in enumerate(names):
            if name not in known:
                raise InputError(unknown("body or geom", name, filter(None, known)))
            parts[row, known[name]] = True

        def read() -> Floats:
            pairs = data.contact.geom[data.contact.dist < data.contact.includemargin]
            touching = pairs[self._own[pairs].sum(axis=1) == 1].ravel()
            return np.asarray(parts[:, touching].any(axis=1), dtype=float)

        return read
