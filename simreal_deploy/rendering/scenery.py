"""The model that is drawn. It is the simulated one, except that a URDF gets its visual shapes."""

import copy
from dataclasses import replace
from typing import NamedTuple

import mujoco

from simreal_deploy.common.errors import located
from simreal_deploy.robot.loading import xml_tree
from simreal_deploy.robot.loading.notes import Notes
from simreal_deploy.robot.loading.visuals import add_visuals
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.obstacles import BlockShapes
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.scene import build_scene


class Scenery(NamedTuple):
    model: mujoco.MjModel
    """With the bodies and joints of the simulated one."""
    notes: list[str]
    """What was assumed."""


def scenery(robot: Robot, plant: Plant | None = None) -> Scenery:
    """Of a plant's first simulation, or else of the robot in no world."""
    source = robot.source
    notes = Notes()
    if source.is_urdf:
        spec = source.spec.copy()
        with located(source.path):
            tree = xml_tree.parse(source.expanded or xml_tree.read_bytes(source.path))
            add_visuals(spec, source.model, tree, source.path.parent, notes)
        robot = copy.copy(robot)
        robot.source = replace(source, spec=spec)
    elif plant:
        return Scenery(plant.batch.get_model(0), [])
    model = build_scene(robot, plant.draw if plant else None)[0]
    if plant:
        BlockShapes(model).take(plant.batch, 0)
    return Scenery(model, notes.lines())
