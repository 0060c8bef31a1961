"""Renders the training set with the simulator's own camera, in a world's appearances."""

import itertools
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_deploy import Robot
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.objects import ObjectSpec
from simreal_deploy.robot.rotations import yawed
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.cameras.snapshot import restore, snapshots
from simreal_deploy.sim.cameras.viewpoint import Mounting, Viewpoint
from simreal_deploy.sim.objects import object_body
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from training.so101_reach import HOME, demonstrations
from training.so101_see.task import AREA, CUBE, FOLDED, HEIGHT, HOVER, SIDE, SPEC, WIDTH

MARGIN = 0.05  # m around the area, in which the cube is shown too
EACH_APPEARANCE = 3  # pictures; drawing an appearance costs more than rendering it
ABSENT = 0.2  # of the pictures have no cube
MIN_VISIBLE = 0.4  # of the cube; with less it counts as hidden
BESIDE = 0.025  # m; half of the cubes are about this far from where the arm is going
POSE_SPREAD = 0.15  # rad, about the poses on the way to a goal
SEEDS = 10**6  # first of an appearance's seed, so that no evaluation draws the same one
_CORNERS = 0.4 * SIDE * np.array([*itertools.product((-1, 1), repeat=3)])


class Pictures(NamedTuple):
    images: NDArray[np.uint8]
    """(count, 3, HEIGHT, WIDTH)"""
    places: Floats
    """(count, 2) pixels from the left and top edges to the cube's centre."""
    visible: Flags
    """(count,)"""


def render(robot: Robot, world: World, count: int, seed: int) -> Pictures:
    """The arm is somewhere on its way to a random goal, so at times it hides the cube."""
    random = np.random.default_rng(seed)
    world = world.model_copy(update={"objects": {"cube": ObjectSpec.model_validate(CUBE)}})
    plant = Plant(robot, world=world)
    renderer = FrameRenderer(plant, "rgb", SPEC.camera)
    mounting = Mounting(robot, SPEC.camera, plant.draw)
    model = plant.model
    data = mujoco.MjData(model)
    body = object_body(robot, model, "cube")
    low, high = np.array([*AREA.values()]).T + np.array([[-MARGIN], [MARGIN]])
    goals = random.uniform([*low, SIDE / 2 + HOVER], [*high, 0.12], (200, 3))
    ends = demonstrations(robot, goals) + np.array([*HOME.values()])
    folded = np.array([*FOLDED.values()])
    pictures = Pictures(
        np.zeros((count, 3, HEIGHT, WIDTH), np.uint8), np.zeros((count, 2)), np.zeros(count, bool)
    )
    for at in range(count):
        if at % EACH_APPEARANCE == 0:
            plant.begin(plant.resting_pose(), [(SEEDS, seed, at)])
        snapshot = snapshots(plant.batch)[0]
        progress = np.clip(random.uniform(-0.3, 1.3), 0, 1)
        goal = random.integers(len(goals))
        pose = folded + progress * (ends[goal] - folded)
        snapshot[:6] = [*pose, 0, 0] + random.normal(0, POSE_SPREAD, 6) * random.random()
        height = -1.0 if random.random() < ABSENT else SIDE / 2  # under the table
        beside = np.clip(random.normal(goals[goal, :2], BESIDE), low, high)
        place = beside if random.random() < 0.5 else random.uniform(low, high)
        snapshot[6:13] = [*place, height, *yawed(random.uniform(0, np.pi))]
        pictures.images[at] = np.round(255 * SPEC.process(renderer.render(snapshot, number=at)))
        restore(model, data, snapshot)
        view = mounting.viewpoint(data, 0)
        pictures.places[at] = _projected(data.xpos[body], view)
        inside = (pictures.places[at] > 0) & (pictures.places[at] < (WIDTH, HEIGHT))
        pictures.visible[at] = inside.all() and _seen(model, data, body, view) >= MIN_VISIBLE
    return pictures


def _projected(point: Floats, view: Viewpoint) -> Floats:
    """(2,) pixels: size (1/2 - (left, up) / (2 forward tan(fov / 2) fov_scale))."""
    forward, *sideways = (point - view.position) @ view.axes
    half = forward * np.tan(np.array(SPEC.camera.fov) / 2) * view.fov_scale
    return np.asarray((0.5 - np.array(sideways) / (2 * half)) * (WIDTH, HEIGHT))


def _seen(model: mujoco.MjModel, data: mujoco.MjData, body: int, view: Viewpoint) -> float:
    """The fraction of the rays to near the cube's corners that meet the cube first."""
    points = data.xpos[body] + _CORNERS @ data.xmat[body].reshape(3, 3).T
    geom = np.zeros(1, np.int32)
    hits = 0
    for point in points:
        mujoco.mj_ray(model, data, view.position, point - view.position, None, True, -1, geom)
        hits += geom[0] >= 0 and model.geom_bodyid[geom[0]] == body
    return hits / len(points)
