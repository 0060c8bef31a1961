"""unitree_rl_lab and unitree_rl_mjlab: params/deploy.yaml, read as their C++ controller does."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import NotNegative, Number, Positive, Range, Section, parse
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.importers import mjlab
from simreal_deploy.importers.draft import Draft, Entry, compact, gait_clock, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.joint_order import isaac_lab_order
from simreal_deploy.robot.robot import Robot

NAME = "Unitree deploy.yaml"

_TERMS = {
    "base_ang_vel": "base_ang_vel",
    "base_lin_vel": "base_lin_vel",
    "projected_gravity": "projected_gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "joint_pos",
    "joint_pos_rel": "joint_pos_rel",
    "joint_vel_rel": "joint_vel",
    "last_action": "last_action",
    "gait_phase": "clock",
}
_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_SWITCHES = ("scale_first", "use_gym_history")
_AXES = {"lin_vel_x": "vx", "lin_vel_y": "vy", "ang_vel_z": "wz"}
# The controller advances its clock at every evaluation: once in reset, once in the first tick.
_CLOCK_START = 2


class _Part(Section):
    model_config = ConfigDict(extra="ignore")


class _Joints(_Part):
    joint_ids: Any = None


class _Action(_Joints):
    scale: list[Number] | Number | None = None
    offset: list[Number] | Number | None = None
    clip: list[Range] | None = None


class _Params(_Part):
    asset_cfg: _Joints = _Joints()
    period: Positive | None = None


class _Term(_Part):
    params: _Params | None = None
    clip: Range | None = None
    scale: list[Number] | None = None
    history_length: int = 1


class _Switches(_Part):
    scale_first: bool = False
    use_gym_history: bool = False


class _Ranges(_Part):
    lin_vel_x: Range
    lin_vel_y: Range
    ang_vel_z: Range


class _Velocity(_Part):
    ranges: _Ranges


class _Commands(_Part):
    base_velocity: _Velocity | None = None


class _File(_Part):
    joint_ids_map: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)
    step_dt: Positive
    stiffness: list[NotNegative]
    damping: list[NotNegative]
    default_joint_pos: list[Number]
    commands: _Commands | None = None
    actions: dict[str, _Action] = Field(min_length=1)
    observations: dict[str, Any] = Field(min_length=1)


def recognises(export: Export) -> bool:
    return bool(export.find("*deploy*.yaml"))


def read(export: Export, robot: Robot) -> Draft:
    path = export.only("*deploy*.yaml")
    assert path is not None
    file = parse(_File, read_yaml(path, export=True), path)
    draft = Draft(source=NAME, origin=path, network=export.network)
    draft.rate = export.overrides.rate or 1.0 / file.step_dt
    with located(path):
        _read_joints(draft, file, robot)
        draft.action = {"groups": [_group(draft, *entry) for entry in file.actions.items()]}
        entries = [value for key, value in file.observations.items() if key not in _SWITCHES]
        nested = all(isinstance(entry, dict) and "params" not in entry for entry in entries)
        groups = file.observations if nested else {"": file.observations}
        for name, group in groups.items():
            with located(field=f"observations.{name}".rstrip(".")):
                observation = _observation(draft, file, group, export)
            draft.observations[name or export.network.observation_input] = observation
    return draft


def _read_joints(draft: Draft, file: _File, robot: Robot) -> None:
    motors = file.joint_ids_map
    for key, needed in (("stiffness", max(motors) + 1), ("damping", max(motors) + 1)):
        if len(getattr(file, key)) < needed:
            raise InputError(f"needs a value for each of the {needed} motors; add them", field=key)
    if len(file.default_joint_pos) != len(motors):
        problem = f"needs a value for each of the {len(motors)} entries of joint_ids_map"
        raise InputError(problem, field="default_joint_pos")
    kp, kd = ([gains[motor] for motor in motors] for gains in (file.stiffness, file.damping))
    draft.set_joints(_joint_names(draft, motors, robot), file.default_joint_pos, kp, kd)


def _joint_names(draft: Draft, motors: list[int], robot: Robot) -> list[str]:
    """The file has only the vendor's motor indices, so the names have to come from elsewhere."""
    in_network = draft.network.metadata.get("joint_names", "").split(",")
    if len(in_network) == len(motors) > 1:
        return in_network
    remedy = f"list the joint at each of the vendor's motor indices as motor_order in {robot.path}"
    order = dict(enumerate(robot.motor_order))
    names = [name for motor in motors if (name := order.get(motor))]
    if len(names) != len(motors):
        missing = next(motor for motor in motors if not order.get(motor))
        raise InputError(f"the robot has no motor {missing}; {remedy}", field="joint_ids_map")
    if robot.file.motor_order is None:
        # Trainers order joints in one of two ways. Any other result means that the model's
        # actuators are not in the vendor's order, and that legs would be swapped.
        orders = (robot.joint_names, isaac_lab_order(robot))
        if names not in ([name for name in each if name in names] for each in orders):
            raise InputError(
                f"by the model's actuators, the policy's joints would be {', '.join(names[:4])}, "
                f"..., which is neither Isaac Lab's order nor the model's; {remedy}",
                field="joint_ids_map",
            )
        draft.assume("the vendor numbers the motors as the model does its actuators", remedy)
    return names


def _subset(draft: Draft, chosen: _Joints) -> list[str] | None:
    """The joints that `joint_ids` picks, or None for all."""
    names, ids = draft.joint_names, chosen.joint_ids
    try:
        picked = names[ids] if isinstance(ids, slice) else [names[index] for index in ids or ()]
    except (IndexError, TypeError):
        problem = f"must be null, or a list of indices below {len(names)}"
        raise InputError(problem, field="joint_ids") from None
    return picked if picked and picked != names else None


def _group(draft: Draft, kind: str, action: _Action) -> Entry:
    if kind not in _ACTIONS:
        raise InputError(unknown("action", kind, _ACTIONS), field="actions")
    with located(field=f"actions.{kind}"):
        joints = _subset(draft, action)
        names = joints or draft.joint_names
        for key in ("scale", "offset", "clip"):
            if isinstance(values := getattr(action, key), list) and len(values) != len(names):
                raise InputError(f"needs a value for each of {len(names)} joints", field=key)
    pose = {joint["name"]: joint["default"] for joint in draft.joints}
    usual = [pose[name] if _ACTIONS[kind] == "position" else 0.0 for name in names]
    offset = (
        action.offset if isinstance(action.offset, list) else [action.offset or 0.0] * len(names)
    )
    return pruned(
        type=_ACTIONS[kind],
        joints=joints,
        scale=compact(action.scale, 1.0, names),
        offset=None if offset == usual else compact(offset, None, names),
        clip=compact(action.clip, None, names),
    )


def _observation(draft: Draft, file: _File, group: dict[str, Any], export: Export) -> Entry:
    switches, terms, lengths = parse(_Switches, group), [], []
    after_switch = False  # the controller applies `scale_first` to the terms below it
    for key, entry in group.items():
        after_switch |= key == "scale_first"
        if key in _SWITCHES:
            continue
        if key not in _TERMS:
            raise InputError(f"{unknown('term', key, _TERMS)}; for others, write the policy.yaml")
        with located(field=key):
            term = parse(_Term, entry)
            late_clip = (after_switch and switches.scale_first and term.clip is not None) or None
            scale = compact(term.scale, 1.0)
            arithmetic = pruned(clip=term.clip, scale=scale, clip_after_scale=late_clip)
            terms.append(_signal(draft, file, key, term.params or _Params(), export) | arithmetic)
        lengths.append(max(term.history_length, 1))
    if switches.use_gym_history:
        return {"terms": terms, "history": {"length": lengths[0], "layout": "per_frame"}}
    if len(set(lengths)) == 1 and lengths[0] > 1:
        history = {"layout": "per_term", "order": "oldest_first", "fill": "first"}
        return {"terms": terms, "history": {"length": lengths[0], **history}}
    pairs = zip(terms, lengths, strict=True)
    return {"terms": [term | pruned(history=compact(length, 1)) for term, length in pairs]}


def _signal(draft: Draft, file: _File, key: str, params: _Params, export: Export) -> Entry:
    if _TERMS[key] == "command":
        draft.command = {"kind": "twist"}
        if file.commands and file.commands.base_velocity:
            ranges = file.commands.base_velocity.ranges
            draft.command["ranges"] = {own: getattr(ranges, name) for name, own in _AXES.items()}
            draft.command["clamp"] = key == "velocity_commands"
    if key == "gait_phase":
        period, below = (
            export.overrides.gait_period or params.period,
            export.overrides.gait_standstill,
        )
        if period is None:
            raise InputError("is missing; give it here, or --gait-period", field="params.period")
        if below is None:
            below = mjlab.GAIT_STANDSTILL if mjlab.recognises(export) else 0.0
            draft.assume(
                f"the network has mjlab's metadata, so the phase is zero below a command of {below}"
                if below
                else "the network has no mjlab metadata, so the phase runs at zero command too",
                "--gait-standstill",
            )
        return gait_clock(period, _CLOCK_START, below)
    joints = _subset(draft, params.asset_cfg) if key.startswith("joint_") else None
    return pruned(term=_TERMS[key], joints=joints)
