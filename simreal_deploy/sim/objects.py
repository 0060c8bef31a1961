"""Loose objects in the simulator: their bodies, a table under them, and each episode's draw."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.distribution import Distribution, Scalar, span
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.robot.objects import ObjectSpec
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, multiply, rotate
from simreal_deploy.sim.draw import Seed, generator
from simreal_deploy.sim.world import World

OBJECT = "simreal/object/"
"""With an object's name, it is the name of its body and of its geom."""
TABLE = "simreal/table"
ALL_GROUPS = 2**31 - 1
MAX_DROP = 0.1  # m; ground that is further below both the object and the root is no table
# MuJoCo's contacts soften with the lighter body's mass, so by default a finger sinks into a cube.
_HARD = (0.95, 0.999, 0.001, 0.5, 2.0)
_FRICTION_RATIO = 10.0  # MuJoCo's `impratio`; at 1, a held object creeps out of the fingers
_SUNK = np.array([0.0, 0.0, 0.01])  # m by which an object may start inside its support
_DOWN = np.array([0.0, 0.0, -1.0])
_SHAPES = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
}


def _centre(value: Scalar) -> float:
    return value.centre if isinstance(value, Distribution) else value


def task_frame(robot: Robot) -> tuple[Floats, Floats]:
    """The position and orientation of the frame in which objects are placed."""
    root = robot.source.model.body(0 if robot.floating else robot.root_body)
    return np.array(root.pos), np.array(root.quat)


def _in_world(robot: Robot, pos: Sequence[float], rpy: Sequence[float]) -> Floats:
    """(7,) position and quaternion."""
    origin, turn = task_frame(robot)
    return np.array([*origin + rotate(turn, pos), *multiply(turn, from_euler(np.array(rpy)))])


def add_objects(spec: mujoco.MjSpec, robot: Robot, world: World) -> list[str]:
    """Each at the centre of its distributions. Returns what was assumed."""
    bottoms = []
    supports = []
    for name, each in world.objects.items():
        if problem := each.problem():
            raise InputError(problem, file=world.path, field=f"objects.{name}")
        pose = _in_world(robot, [*map(_centre, each.pos or ())], [*map(_centre, each.rpy)])
        _add_body(spec, OBJECT + name, each, pose)
        if each.fixed:
            supports.append((spec.geom(OBJECT + name), pose))
        else:
            bottoms.append(pose[:3] - [0.0, 0.0, _half_height(each, pose[3:])])
    loose = [name for name, each in world.objects.items() if not each.fixed]
    if not loose:
        return []
    notes = []
    model = robot.source.model
    own = model.body_rootid[model.geom_bodyid] == robot.root_body
    if not (model.geom_contype | model.geom_conaffinity)[own].any():
        notes.append(f"no shape of the robot collides, so it passes through {', '.join(loose)}")
    if not robot.floating:  # feet keep the contacts that their model was tuned for
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        spec.option.impratio = max(spec.option.impratio, _FRICTION_RATIO)
        if bare := [at for at in bottoms if not any(_is_over(at, *each) for each in supports)]:
            notes += _add_table(spec, robot, np.array(bare))
    return notes


def _is_over(point: Floats, geom: mujoco.MjsGeom, pose: Floats) -> bool:
    axes = np.array(rotate(pose[3:, None], np.eye(3))).ravel()
    return bool(mujoco.mju_rayGeom(pose[:3], axes, geom.size, point + _SUNK, _DOWN, geom.type) >= 0)


def _half_height(each: ObjectSpec, quat: Floats) -> float:
    """m from its centre down to its lowest point."""
    half = np.array(each.size) / 2
    rises = np.abs(rotate(quat[:, None], np.eye(3))[2])
    if each.shape == "cylinder":
        return float(half[0] * np.hypot(*rises[:2]) + half[2] * rises[2])
    return float(half[0] if each.shape == "sphere" else half @ rises)


def _add_body(spec: mujoco.MjSpec, name: str, each: ObjectSpec, pose: Floats) -> None:
    body = spec.worldbody.add_body(name=name, pos=pose[:3], quat=pose[3:], mocap=each.fixed)
    plain = mujoco.MjSpec().worldbody.add_geom()
    geom = body.add_geom(name=name, type=_SHAPES[each.shape], mass=_centre(each.mass))
    # A new geom takes the model's top-level defaults, which may be anything.
    for field in ("pos", "quat", "fromto", "group", "margin", "gap", "material", "meshname"):
        setattr(geom, field, getattr(plain, field))
    half = np.array(each.size) / 2
    geom.size = [half[0], half[2], 0.0] if each.shape == "cylinder" else half
    geom.rgba = [*each.colour, 1.0]
    geom.contype = geom.conaffinity = ALL_GROUPS
    geom.friction = [_centre(each.friction), *plain.friction[1:]]
    geom.solref = [max(0.005, 2 * spec.option.timestep), 1.0]
    geom.solimp = _HARD
    geom.condim = 3 if each.fixed else 4  # or it would swing between two fingertips
    if not each.fixed:
        body.add_freejoint()
        geom.priority = 1 + max(other.priority for other in spec.geoms if OBJECT not in other.name)


def _add_table(spec: mujoco.MjSpec, robot: Robot, bottoms: Floats) -> list[str]:
    """Unless the model has something solid under each of these (objects, 3) points."""
    model = robot.source.model
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    scenery = np.flatnonzero(model.body_rootid[model.geom_bodyid] != robot.root_body).tolist()
    solid = [geom for geom in scenery if model.geom_contype[geom] | model.geom_conaffinity[geom]]
    height = min(float(task_frame(robot)[0][2]), float(bottoms[:, 2].min()))
    if all(_top(model, data, solid, bottom) >= height - MAX_DROP for bottom in bottoms):
        return []
    table = spec.worldbody.add_geom(name=TABLE, type=mujoco.mjtGeom.mjGEOM_PLANE)
    table.pos = [0.0, 0.0, height]
    table.size = [0.0, 0.0, 1.0]
    table.contype = table.conaffinity = ALL_GROUPS
    table.group = 0
    drawn = abs(_top(model, data, scenery, bottoms[0]) - height) < 1e-3
    table.rgba = [0.6, 0.6, 0.6, 0.0 if drawn else 1.0]  # two surfaces in one place would flicker
    if drawn:
        return []
    return [f"the model has nothing under the objects, so they lie on a table at z = {height:g}"]


def _top(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int], point: Floats) -> float:
    """The z of the highest of these geoms under a point."""
    start = point + _SUNK
    tops = [-np.inf]
    for geom in geoms:
        kind = model.geom_type[geom]
        if kind == mujoco.mjtGeom.mjGEOM_MESH:
            length = mujoco.mj_rayMesh(model, data, geom, start, _DOWN)
        elif kind == mujoco.mjtGeom.mjGEOM_HFIELD:
            length = mujoco.mj_rayHfield(model, data, geom, start, _DOWN)
        else:
            place = data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom]
            length = mujoco.mju_rayGeom(*place, start, _DOWN, kind)
        if length >= 0:
            tops.append(start[2] - length)
    return float(max(tops))


def _drawn(value: Scalar, seed: Seed, label: str) -> float:
    if isinstance(value, Distribution):
        return float(value.draw(generator(seed, label), 1)[0])
    return value


def place_objects(
    robot: Robot,
    batch: Batch,
    objects: Mapping[str, ObjectSpec],
    ids: Indices,
    seeds: Sequence[Seed],
) -> None:
    """Put each object of these simulations, just reset, at a start pose of their own."""
    for name, each in objects.items():
        body = batch.model.body(OBJECT + name)
        parts = [*enumerate(each.pos or ()), *enumerate(each.rpy, 3)]
        draws = [[_drawn(v, seed, f"objects.{name}.{at}") for at, v in parts] for seed in seeds]
        poses = np.array([_in_world(robot, row[:3], row[3:]) for row in draws])
        if each.fixed:
            batch.bind("mocap_pos")[ids, body.mocapid[0]] = poses[:, :3]
            batch.bind("mocap_quat")[ids, body.mocapid[0]] = poses[:, 3:]
        else:
            start = batch.model.jnt_qposadr[body.jntadr[0]]
            batch.bind("qpos")[ids, start : start + 7] = poses


def weigh_objects(
    batch: Batch, objects: Mapping[str, ObjectSpec], ids: Indices, seeds: Sequence[Seed]
) -> None:
    """Give each its mass and its own friction, which a world's `ground_friction` leaves alone."""
    model = batch.model
    heavier = False
    for name, each in objects.items():
        body = model.body(OBJECT + name)
        frictions = [_drawn(each.friction, seed, f"objects.{name}.friction") for seed in seeds]
        batch.expand("geom_friction")[ids, body.geomadr[0], 0] = frictions
        low, high = span(each.mass)
        if low < high:
            masses = np.array([_drawn(each.mass, seed, f"objects.{name}.mass") for seed in seeds])
            batch.expand("body_mass")[ids, body.id] = masses
            batch.expand("body_inertia")[ids, body.id] = np.outer(masses / body.mass, body.inertia)
            heavier = True
    if heavier:
        batch.set_const(ids)


def object_body(robot: Robot, model: mujoco.MjModel, name: str) -> int:
    """A stated object's body, or else one of the user's own scene."""
    others = [at for at in range(1, model.nbody) if model.body_rootid[at] != robot.root_body]
    names = {model.body(at).name: at for at in others}
    known = {each.removeprefix(OBJECT): at for each, at in names.items()}
    known = {each: at for each, at in known.items() if each and not each.startswith("simreal/")}
    if name not in known:
        remedy = "state it under `objects`; a robot_node that is started by hand needs `task`"
        raise InputError(f"{unknown('object', name, known)}; {remedy}")
    return known[name]
