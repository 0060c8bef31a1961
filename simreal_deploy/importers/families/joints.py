"""Which joints a description's settings are for, and their gains and default pose."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import NoPattern, pattern_fits, repeated, weakest_first
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.families.config import words
from simreal_deploy.importers.families.reading import Misfit, Reading
from simreal_deploy.importers.families.settings import Settings, resolved, suits
from simreal_deploy.importers.finishing import move_default
from simreal_deploy.importers.joint_order import (
    given_order,
    isaac_lab_order,
    motor_joints,
    policy_joints,
)
from simreal_deploy.importers.rerooting import trained_signs
from simreal_deploy.robot.robot import Robot

_FIELDS = {"default": "default_pose", "kp": "kp", "kd": "kd"}
_HOLD_FORMS = {
    "joints": "joint_names",
    "motors": "motors",
    "pose": "default_pose",
    "kp": "kp",
    "kd": "kd",
}


class Joints(NamedTuple):
    listed: list[str]
    """What the config's lists are for. The robot may lack some."""
    driven: list[str]
    """In the order of the actions."""
    wheels: list[str]


def own_name(robot: Robot, name: str) -> str | None:
    """The robot's name for a joint, which may differ in letter case or by the word `joint`."""
    if (aliased := robot.file.aliases.get(name, name)) in robot.joint_names:
        return aliased
    alike = [own for own in robot.joint_names if _bare(own) == _bare(name)]
    return alike[0] if len(alike) == 1 else None


def _bare(name: str) -> str:
    return words(name).removesuffix("_joint")


def table_values(table: Mapping[str, Any], robot: Robot) -> dict[str, Any]:
    """By joint. A key is a name, a regular expression or, as in legged_gym, part of a name."""
    names = robot.joint_names
    values: dict[str, Any] = {}
    for key in weakest_first(table, names):
        own = own_name(robot, key)
        matched = [own] if own else [name for name in names if _fits(key, name)]
        values |= dict.fromkeys(matched, table[key])
    return values


def _fits(key: str, name: str) -> bool:
    try:
        return key in name or pattern_fits(key, name)
    except NoPattern:
        return False


def by_joint(value: Any, names: Sequence[str], robot: Robot) -> dict[str, Any]:
    """A per-joint setting, whose list form has an entry for each of `names`."""
    if isinstance(value, dict):
        if not (values := table_values(value, robot)):
            problem = f"names none of the robot's joints ({listed(value, 3)}); give the right robot"
            raise Misfit(f"{problem}, or map them under `aliases` in {robot.path}")
        return values
    if not isinstance(value, list):
        return {} if value is None else dict.fromkeys(names, value)
    if len(value) != len(names):
        raise InputError(f"has {len(value)} values; give one for each of the {len(names)} joints")
    return dict(zip(names, value, strict=True))


def read_joints(draft: Draft, reading: Reading, settings: Settings, robot: Robot) -> Joints:
    """Fills the draft's joints, which are those observed, and its held joints."""
    count = draft.network.outputs[draft.network.action_output]
    if settings.num_actions not in (None, count):
        problem = f"is {settings.num_actions}, but the network gives {count} actions"
        raise Misfit(f"{problem}; give its own --network", field=reading.key("num_actions"))
    given = given_order(draft, robot, count)
    root = draft.overrides.root
    names = _listed(draft, reading, settings, robot, count, given)
    with located(field=reading.key("policy_joints")):
        driven = given or _chosen(settings.policy_joints, names, count, robot, root)
        for name in driven:
            robot.index(name)
    if len(driven) != count:
        raise Misfit(
            f"has {len(driven)} joints, but the network gives {count} actions; list the policy's "
            "as --joint-order"
        )
    present = [name for name in names if name in robot.joint_names]
    observed = driven
    if settings.observed_joints == "robot":
        observed = list(dict.fromkeys([*present, *robot.joint_names]))
    columns = {}
    for key, setting in _FIELDS.items():
        with located(field=reading.key(setting)):
            columns[key] = _column(draft, settings, setting, names, robot)
    for name in dict.fromkeys([*observed, *driven, *present]):
        joint = {"name": name} | {key: column.get(name) for key, column in columns.items()}
        joint["default"] = joint["default"] or 0.0
        (draft.joints if name in observed else draft.held_joints).append(joint)
    with located(field=reading.key("wheels")):
        wheels = _chosen(settings.wheels, names, count, robot) if settings.wheels else []
    return Joints(names, driven, wheels)


def _listed(
    draft: Draft,
    reading: Reading,
    settings: Settings,
    robot: Robot,
    count: int,
    given: list[str] | None,
) -> list[str]:
    if settings.joint_names:
        names = [own_name(robot, name) or name for name in settings.joint_names]
        if twice := repeated(names):
            raise InputError(f"lists {twice!r} twice; keep one", field=reading.key("joint_names"))
        return names
    lists = (settings.motors, settings.default_pose, settings.kp)
    length = next((len(each) for each in lists if isinstance(each, list)), len(robot.joint_names))
    if given and len(given) == length:
        return given
    if settings.motors:
        with located(field=reading.key("motors")):
            return policy_joints(draft, settings.motors, robot)
    names = robot.joint_names
    if length > len(names) == count and settings.policy_joints in ("first", "last"):
        absent = [f"entry {place}" for place in range(length - count)]
        names = names + absent if settings.policy_joints == "first" else absent + names
    if length == count < len(names) and settings.policy_joints in ("first", "last"):
        names = _chosen(settings.policy_joints, names, count, robot)
    if length != len(names):
        raise Misfit(
            f"has {length} values and no names, but the robot has {len(names)} joints; list the "
            "policy's as --joint-order",
            field=reading.key("default_pose"),
        )
    if not given:
        draft.assume("training had its joints in the order of this robot's model", "--joint-order")
    return names


def _chosen(
    choice: Any, names: list[str], count: int, robot: Robot, root: str | None = None
) -> list[str]:
    """Some of the listed joints."""
    if choice is None:
        return names
    if choice in ("first", "last"):
        return names[:count] if choice == "first" else names[-count:]
    if choice == "isaac":
        return isaac_lab_order(robot, {name: name for name in names}, root)
    if isinstance(choice[0], str):
        chosen = [own_name(robot, name) or name for name in choice]
    elif min(choice) >= 0 and max(choice) < len(names):
        chosen = [names[index] for index in choice]
    else:
        raise InputError(f"must hold indices from 0 to {len(names) - 1}; correct it")
    if twice := repeated(chosen):
        raise InputError(f"lists {twice!r} twice; keep one")
    return chosen


def _column(
    draft: Draft, settings: Settings, setting: str, names: list[str], robot: Robot
) -> dict[str, Any]:
    value = getattr(settings, setting)
    if value is None:
        raise Misfit("is stated nowhere; give its key or its value in a description (--family)")
    if value == "model":
        pose = setting == "default_pose"
        values = _keyframe(draft, settings, robot) if pose else _model_gains(draft, setting, robot)
        signs = trained_signs(draft, robot) if pose else 1.0
        return dict(zip(robot.joint_names, np.multiply(signs, values).tolist(), strict=True))
    motors = settings.motors
    if motors and settings.gains_by_motor and setting != "default_pose" and isinstance(value, list):
        if len(value) <= max(motors):
            raise InputError(f"needs a value for each of the {max(motors) + 1} motors; add them")
        value = [value[motor] for motor in motors]
    return by_joint(value, names, robot)


def _keyframe(draft: Draft, settings: Settings, robot: Robot) -> list[float]:
    model = robot.source.model
    frames = [model.key(index).name for index in range(model.nkey)]
    name = next((each for each in settings.keyframes if each in frames), None)
    if name is None:
        raise Misfit(f"is not stated, and the model has no keyframe {listed(settings.keyframes)}")
    draft.assume(f"the default pose is the model's keyframe {name}", "--family")
    pose: list[float] = model.key(name).qpos[model.jnt_qposadr[robot.joint_ids]].tolist()
    return pose


def _model_gains(draft: Draft, setting: str, robot: Robot) -> list[float]:
    model = robot.source.model
    kp, kd = np.array([robot.source.gains(joint) for joint in robot.joint_ids]).T
    if not kp.any():
        raise Misfit("is not stated, and the model has no position actuators to take it from")
    draft.assume("the gains are those of the model's position actuators", "--gains")
    if robot.file.damping_is_motor_kd:
        kd = kd + model.dof_damping[model.jnt_dofadr[robot.joint_ids]]
    elif not kd.any():
        draft.assume(
            "kd is 0, since the model's damping counts as friction and not as the motors' kd",
            "damping_is_motor_kd in the robot file",
        )
    gains: list[float] = (kp if setting == "kp" else kd).tolist()
    return gains


def hold_joints(draft: Draft, reading: Reading, robot: Robot, joints: Joints) -> None:
    """After the terms are made, since a joint that is moved is still observed from its default."""
    names, driven, _ = joints
    for hold in reading.description.hold:
        written = hold.model_dump()
        given = resolved(written, reading.values, reading.config)
        fields = {key: str(value).removeprefix("$") for key, value in written.items()}
        for key, form in _HOLD_FORMS.items():
            if given[key] not in (None, []) and (
                isinstance(given[key], str) or not suits(form, given[key])
            ):
                raise InputError(
                    f"is not valid as `{key}` of held joints; correct it", field=fields[key]
                )
        if given["motors"] is not None:
            with located(field=fields["motors"]):
                held = motor_joints(given["motors"], robot)
        elif given["joints"] is not None:
            held = [own_name(robot, name) or name for name in given["joints"]]
        else:
            held = [name for name in names if name not in driven]
        for key in ("pose", "kp", "kd"):
            with located(field=fields[key]):
                values = by_joint(given[key], held, robot)
            for name in held:
                if name in values and name in robot.joint_names and name not in driven:
                    _set(draft, name, key, values[name])


def _set(draft: Draft, name: str, key: str, value: float) -> None:
    joint: Entry | None = next(
        (each for each in draft.joints + draft.held_joints if each["name"] == name), None
    )
    if joint is None:
        joint = {"name": name, "default": 0.0, "kp": None, "kd": None}
        draft.held_joints.append(joint)
    if key == "pose":
        move_default(draft, joint, value)
    else:
        joint[key] = value
