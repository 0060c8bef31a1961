"""mjlab's params/env.yaml. Its managers are Isaac Lab's, so the task is read in that form."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import mujoco
from pydantic import AliasChoices, Field

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import pattern_fits
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers import mjlab
from simreal_deploy.importers.agreement import reconciled
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.export import Document, Export, ExportSection
from simreal_deploy.importers.isaac_lab.articulation import Articulation
from simreal_deploy.importers.isaac_lab.config import Env, Release, Sim, short_name
from simreal_deploy.importers.isaac_lab.frames import Offset
from simreal_deploy.importers.isaac_lab.task import read_task
from simreal_deploy.importers.isaac_lab.task_actions import MJLAB_IK
from simreal_deploy.importers.jaws import fold_jaws
from simreal_deploy.importers.joint_order import given_order
from simreal_deploy.importers.labels import usual_term
from simreal_deploy.importers.mjlab_cameras import read_camera
from simreal_deploy.importers.mjlab_objects import is_lifting, lifted_objects, lifting_command
from simreal_deploy.importers.onnx_metadata import Metadata
from simreal_deploy.robot.robot import Robot

NAME = "mjlab env.yaml"
PATTERN = "*env*.yaml"

# Isaac Lab's function for each of MuJoCo's sensors, and for what a sensor's name suggests.
_SENSORS = {
    int(mujoco.mjtSensor.mjSENS_GYRO): "base_ang_vel",
    int(mujoco.mjtSensor.mjSENS_VELOCIMETER): "base_lin_vel",
    int(mujoco.mjtSensor.mjSENS_ACCELEROMETER): "imu_lin_acc",
    int(mujoco.mjtSensor.mjSENS_FRAMEQUAT): "imu_orientation",
}
_SENSOR_NAMES = {
    "base_ang_vel": "base_ang_vel",
    "base_lin_vel": "base_lin_vel",
    "base_lin_acc": "imu_lin_acc",
}


class _Actuator(ExportSection):
    targets: list[str] = Field(
        validation_alias=AliasChoices("target_names_expr", "joint_names_expr")
    )
    stiffness: NotNegative | None = None
    damping: NotNegative | None = None


class _Motors(ExportSection):
    actuators: list[dict[str, Any]]


class _InitialState(Offset):
    joint_pos: dict[str, Number] | None = None
    """Unset: the model's keyframe."""


class _Entity(ExportSection):
    init_state: _InitialState
    articulation: _Motors


class _Scene(ExportSection):
    entities: dict[str, Any]
    sensors: list[dict[str, Any]] | None = None


class _Mujoco(ExportSection):
    timestep: Positive


class _Sim(ExportSection):
    mujoco: _Mujoco


class _Action(ExportSection):
    entity: str = Field("robot", validation_alias=AliasChoices("entity_name", "asset_name"))
    actuator_names: list[str] | str


class _EnvFile(ExportSection):
    sim: _Sim
    decimation: Annotated[int, Field(ge=1)]
    scene: _Scene
    observations: dict[str, dict[str, Any] | None]
    actions: dict[str, dict[str, Any]] = Field(min_length=1)
    commands: dict[str, dict[str, Any] | None] | None = None
    events: dict[str, Any] | None = None


def fits(document: Document) -> bool:
    sim = document.get("sim")
    return isinstance(sim, dict) and "mujoco" in sim and {"scene", "actions"} <= set(document)


def read(path: Path, export: Export, robot: Robot) -> Draft:
    file = parse(_EnvFile, export.document(path))
    draft = Draft(source=NAME, origin=path, network=export.network, overrides=export.overrides)
    draft.size_hint = "say what differs with --term, or import with --trace"
    label, first = next(iter(file.actions.items()))
    with located(field=f"actions.{label}"):
        key = parse(_Action, first).entity
    with located(field=f"scene.entities.{key}"):
        entity = parse(_Entity, file.scene.entities.get(key))
        joints = _read_joints(draft, robot, key, entity)
    objects, placings = lifted_objects(draft, file.scene.entities, file.commands or {})
    sensors = {str(each.get("name")): _ray_caster(each) for each in file.scene.sensors or ()}
    env = Env(
        sim=Sim(dt=file.sim.mujoco.timestep),
        decimation=file.decimation,
        events=placings | (file.events or {}),
        scene=sensors | objects | {key: file.scene.entities[key]},
        observations={name: _group(robot, each) for name, each in file.observations.items()},
        actions={name: _action(draft, joints, name, each) for name, each in file.actions.items()},
        commands={
            name: _command(name, each) for name, each in (file.commands or {}).items() if each
        },
    )
    camera = partial(read_camera, draft, robot, start=entity.init_state)
    terms = read_task(draft, env, joints, export, robot, Release.V2, mjlab.GAIT_STANDSTILL, camera)
    fold_jaws(draft, robot, joints.default_pos)
    used = [*draft.action["groups"], *draft.terms]
    for name in (name for each in used for name in each.get("joints", ())):
        if name not in draft.joint_names:
            problem = f"needs {name}, for which the robot has no motor; use training's model"
            raise InputError(f"{problem}, or map it under `aliases` in {robot.path}")
    return reconciled(draft, terms, export, robot)


def _read_joints(draft: Draft, robot: Robot, key: str, entity: _Entity) -> Articulation:
    """The draft gets those of training's joints that the robot has, in the model's order."""
    metadata = Metadata(draft.network.metadata)
    actuators = [
        parse(_Actuator, each.get("base_cfg", each))  # a delay wraps another actuator
        for each in entity.articulation.actuators
    ]

    def actuator(name: str) -> _Actuator | None:
        fitting = (each for each in actuators if any(pattern_fits(p, name) for p in each.targets))
        return next(fitting, None)

    names = given_order(draft, robot) or metadata.joint_names
    if not names:
        theirs = {own: alias for alias, own in robot.file.aliases.items() if actuator(alias)}
        names = list(filter(actuator, (theirs.get(name, name) for name in robot.joint_names)))
        draft.assume("training had the model's joints that it drives, in order", "--joint-order")
    motors = [name for name in names if actuator(name)]
    present = [name for name in names if robot.file.aliases.get(name, name) in robot.joint_names]
    if not present:
        raise InputError(
            f"has none of the robot's joints; map them under `aliases` in {robot.path}"
        )
    if absent := [name for name in motors if name not in present]:
        what = f"the policy does without {listed(absent)}, which the robot lacks"
        draft.assume(what, "aliases in the robot file")
    pose = _pose(draft, robot, entity, names)
    trained = metadata.gains(motors)
    gains: list[tuple[float | None, float | None]] = []
    for name in present:
        group = actuator(name)
        if group and group.damping is not None:  # a velocity actuator has no stiffness
            gains.append((group.stiffness or 0.0, group.damping))
        else:
            gains.append(trained.get(name) or (None, None))
    kp, kd = zip(*gains, strict=True)
    draft.set_joints(present, [pose[name] for name in present], kp, kd)
    return Articulation(
        asset=key,
        names={name: name for name in names},
        limits=None,
        unpowered=[name for name in names if name not in motors],
        default_pos=pose,
        default_vel=dict.fromkeys(names, 0.0),
    )


def _pose(draft: Draft, robot: Robot, entity: _Entity, names: list[str]) -> dict[str, float]:
    """In mjlab, the first pattern that fits the start of a name counts."""
    if (table := entity.init_state.joint_pos) is not None:
        return {
            name: next(
                (at for key, at in table.items() if pattern_fits(key, name, whole=False)), 0.0
            )
            for name in names
        }
    if stated := Metadata(draft.network.metadata).by_joint("default_joint_pos", names):
        return stated
    draft.assume("training's default pose is the model's keyframe", "edit policy.yaml")
    return {name: float(robot.resting_pose()[robot.index(name)]) for name in names}


def _action(draft: Draft, joints: Articulation, label: str, entry: Entry) -> Entry:
    """The dump has no class, so the keys and the actuators have to tell the kind."""
    with located(field=f"actions.{label}"):
        action = parse(_Action, entry)
        names, listed_order = (
            [n for n in joints.find(action.actuator_names, keep) if n not in joints.unpowered]
            for keep in (False, True)
        )
    if entry.get("preserve_order") and names != listed_order:
        what = f"{label} is in the model's order, as mjlab ignores preserve_order for joints"
        if draft.setting("action_order", "simulator", what) == "listed":
            names = listed_order
    stiff = any(joint["kp"] != 0 for joint in draft.joints if joint["name"] in names)
    if "frame_name" in entry:
        kind = MJLAB_IK
    elif "use_default_offset" in entry:
        kind = "JointPositionAction" if stiff and "vel" not in label else "JointVelocityAction"
    else:
        torque = not stiff or re.search("effort|torque", label)
        kind = "JointEffortAction" if torque else "RelativeJointPositionAction"
    if kind not in ("JointPositionAction", MJLAB_IK) and "class_type" not in entry:
        draft.guess(f"the action {label}, whose class is not recorded, is a {kind}", "--trace")
    own = ("entity_name", "actuator_names", "preserve_order")
    rest = {key: value for key, value in entry.items() if key not in own}
    chosen = {"asset_name": action.entity, "joint_names": names, "preserve_order": True}
    return {"class_type": f"mjlab.{kind}", **chosen, **rest}


def _group(robot: Robot, group: Entry | None) -> Entry | None:
    """Later releases keep a group's terms under `terms`."""
    if group is None:
        return None
    terms = group["terms"] if isinstance(group.get("terms"), dict) else group
    settings = {key: value for key, value in group.items() if not isinstance(value, dict)}
    return settings | {
        label: _term(robot, term) for label, term in terms.items() if isinstance(term, dict)
    }


def _term(robot: Robot, term: Entry) -> Entry:
    params = term.get("params")
    if not isinstance(params, dict):
        return term
    function = short_name(str(term.get("func")))
    sensor = str(params.get("sensor_name"))
    if function == "builtin_sensor" and (signal := _signal(robot, sensor.rpartition("/")[2])):
        return term | {"func": f"mjlab.{signal}"}
    if function == "projected_gravity_from_sensor":
        return term | {"func": "mjlab.imu_projected_gravity"}
    if function == "height_scan":
        return term | {"params": {"offset": 0.0, "sensor_cfg": {"name": sensor}} | params}
    return term


def _signal(robot: Robot, sensor: str) -> str | None:
    """By the type of the model's sensor of this name, or else by the name."""
    model = robot.source.model
    index = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, sensor)
    if index >= 0:
        return _SENSORS.get(int(model.sensor_type[index]))
    return _SENSOR_NAMES.get(str(usual_term(sensor)))


def _ray_caster(sensor: Entry) -> Entry:
    frame = sensor.get("frame")
    body = frame.get("name") if isinstance(frame, dict) else None
    return sensor | {"prim_path": body, "pattern_cfg": sensor.get("pattern")}


def _command(name: str, entry: Entry) -> Entry:
    if is_lifting(entry):
        return lifting_command(name, entry)
    ranges = entry.get("ranges")
    kind = "Command"
    if "motion_file" in entry:
        kind = "MotionCommand"
    elif isinstance(ranges, dict) and "lin_vel_x" in ranges:
        kind = "UniformVelocityCommand"
    return {"class_type": kind} | entry
