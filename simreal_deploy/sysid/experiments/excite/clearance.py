"""Tells where a pose brings a robot close to itself or to its surroundings."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.robot.robot import Robot

CLEARANCE = 0.005  # m
_ANY_GROUP = 1


class Touch(NamedTuple):
    text: str
    joints: Flags
    """The joints that move one of the two shapes relative to the other."""


class Clearance:
    """Models switch most collisions off for speed, so this goes by shapes, not by contacts."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        spec = robot.source.spec.copy()
        source = robot.source.model
        solid = (source.geom_contype | source.geom_conaffinity) != 0
        solid[source.pair_geom1] = solid[source.pair_geom2] = True
        own = source.body_rootid[source.geom_bodyid] == robot.root_body
        # The hull of a mesh that is only for show may be far larger than the link.
        links = own & (solid | (source.geom_dataid < 0))
        scenery = ~own & (solid | (source.geom_type == mujoco.mjtGeom.mjGEOM_PLANE))
        counted = links | (scenery & (not robot.floating))
        spec.compile()  # gives the copy's geoms their ids
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = _ANY_GROUP if counted[geom.id] else 0
            geom.margin = CLEARANCE
            geom.gap = 0.0
        for pair in spec.pairs:
            spec.delete(pair)
        spec.option.disableflags = 0
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        # A link that lies on the table at rest must still keep off it, unless it is mounted there.
        mounted = model.body_weldid[model.body_parentid[model.body_weldid]] == 0
        self._neighbours = {
            bodies
            for bodies in self._near(robot.resting_pose())
            if all(self._is_own(body) for body in bodies) or mounted[list(bodies)].all()
        }
        self.assumptions = []
        if not links.any():
            self.assumptions.append("nothing is in the way: the model has no shapes to collide")
        elif not (robot.floating or scenery.any()):
            self.assumptions.append("no floor or table is within reach, as the model has none")
        apart = [
            pair for pair in sorted(self._neighbours) if model.body_parentid[pair[1]] != pair[0]
        ]
        if pairs := [" and ".join(map(self._name, pair)) for pair in apart]:
            self.assumptions.append(f"what touches at rest cannot collide: {listed(pairs, 3)}")

    def touches(self, pose: Floats) -> list[Touch]:
        return [
            Touch(
                f"{self._name(second)} comes within {1e3 * CLEARANCE:g} mm of {self._name(first)}",
                self._carriers(first) ^ self._carriers(second),
            )
            for first, second in sorted(self._near(pose) - self._neighbours)
        ]

    def _near(self, pose: Floats) -> set[tuple[int, int]]:
        model = self._model
        data = self._data
        data.qpos[model.jnt_qposadr[self._robot.joint_ids]] = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        bodies = model.geom_bodyid[data.contact.geom[data.contact.dist < CLEARANCE]].tolist()
        return {(min(pair), max(pair)) for pair in bodies if any(map(self._is_own, pair))}

    def _is_own(self, body: int) -> bool:
        return bool(self._model.body_rootid[body] == self._robot.root_body)

    def _name(self, body: int) -> str:
        return (
            str(self._model.body(body).name or f"body {body}") if body else "the floor or scenery"
        )

    def _carriers(self, body: int) -> Flags:
        chain = [body]
        while chain[-1]:
            chain.append(self._model.body_parentid[chain[-1]])
        return np.isin(self._model.jnt_bodyid[self._robot.joint_ids], chain)
