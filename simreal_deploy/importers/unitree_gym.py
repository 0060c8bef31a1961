"""unitree_rl_gym: a config of deploy_mujoco or of deploy_real. The terms are in their scripts."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import NotNegative, Number, Positive, parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.draft import Draft, Entry, check_lengths, compact, gait_clock, pruned
from simreal_deploy.importers.export import Document, Export, ExportSection
from simreal_deploy.importers.joint_order import given_order, motor_joints, policy_joints
from simreal_deploy.robot.robot import Robot

NAME = "unitree_rl_gym config"
PATTERN = "*.yaml"
GAIT_PERIOD = 0.8  # s
_CLOCK_START = 1  # both scripts count the tick before they observe

_Count = Annotated[int, Field(ge=1)]
_Motors = list[Annotated[int, Field(ge=0)]]


class _GymConfig(ExportSection):
    policy_path: str
    kps: list[NotNegative]
    kds: list[NotNegative]
    default_angles: list[Number]
    ang_vel_scale: Number
    dof_pos_scale: Number
    dof_vel_scale: Number
    action_scale: Number
    cmd_scale: tuple[Number, Number, Number]
    num_actions: _Count
    num_obs: _Count


class _Mujoco(_GymConfig):
    simulation_dt: Positive
    control_decimation: _Count


class _Real(_GymConfig):
    control_dt: Positive
    imu_type: str = "pelvis"
    leg_joint2motor_idx: _Motors
    arm_waist_joint2motor_idx: _Motors
    arm_waist_kps: list[NotNegative]
    arm_waist_kds: list[NotNegative]
    arm_waist_target: list[Number]
    max_cmd: tuple[NotNegative, NotNegative, NotNegative]
    """A full stick's command. It does not scale one that has units already."""


def fits(document: Document) -> bool:
    return "default_angles" in document or "cmd_scale" in document


def read(path: Path, export: Export, robot: Robot) -> Draft:
    document = export.document(path)
    real = "control_dt" in document or "leg_joint2motor_idx" in document
    file = parse(_Real, document) if real else parse(_Mujoco, document)
    count = file.num_actions
    check_lengths(file, ("kps", "kds", "default_angles"), count, "actions")
    if file.num_obs != 11 + 3 * count:
        raise InputError(
            f"is {file.num_obs}, but the deploy scripts observe {11 + 3 * count} values for "
            f"{count} actions; for a script that was changed, import with --trace",
            field="num_obs",
        )
    network = export.named_network(file.policy_path, "policy_path", file.num_obs)
    draft = Draft(source=NAME, origin=path, network=network, overrides=export.overrides)
    draft.command = {"kind": "twist"}
    names = given_order(draft, robot, count)
    if isinstance(file, _Real):
        names = _read_real(draft, file, robot, names)
    else:
        draft.rate = 1.0 / (file.simulation_dt * file.control_decimation)
        names = names or _model_joints(draft, robot, count)
    draft.set_joints(names, file.default_angles, file.kps, file.kds)
    draft.action = {"groups": [pruned(type="position", scale=compact(file.action_scale, 1.0))]}
    draft.observations[network.observation_input] = _observation(draft, file)
    return draft


def _model_joints(draft: Draft, robot: Robot, count: int) -> list[str]:
    if len(robot.joint_names) != count:
        raise InputError(
            f"is {count}, but the robot has {len(robot.joint_names)} joints; list the policy's as "
            "--joint-order, or import the config of deploy_real",
            field="num_actions",
        )
    draft.assume("the model at xml_path has its joints in this robot's order", "--joint-order")
    return robot.joint_names


def _read_real(draft: Draft, file: _Real, robot: Robot, names: list[str] | None) -> list[str]:
    """Returns the policy's joints, which are `names` where the user gave them."""
    draft.rate = 1.0 / file.control_dt
    limits = zip(("vx", "vy", "wz"), file.max_cmd, strict=True)
    draft.command["ranges"] = {axis: [-limit, limit] for axis, limit in limits}
    check_lengths(file, ["leg_joint2motor_idx"], file.num_actions, "actions")
    with located(field="leg_joint2motor_idx"):
        names = names or policy_joints(draft, file.leg_joint2motor_idx, robot)
    keys = {"default": "arm_waist_target", "kp": "arm_waist_kps", "kd": "arm_waist_kds"}
    check_lengths(file, list(keys.values()), len(file.arm_waist_joint2motor_idx), "held motors")
    with located(field="arm_waist_joint2motor_idx"):
        for place, name in enumerate(motor_joints(file.arm_waist_joint2motor_idx, robot)):
            values = {own: getattr(file, key)[place] for own, key in keys.items()}
            draft.held_joints.append({"name": name, **values})
    if file.imu_type == "torso":
        draft.assume(
            "the driver turns the torso's IMU into the pelvis's frame, which the policy observes",
            "imu.site in the robot file",
        )
    return names


def _observation(draft: Draft, file: _GymConfig) -> Entry:
    draft.assume("the terms are those of unitree_rl_gym's own deploy scripts", "--term, --trace")
    period = draft.setting("gait_period", GAIT_PERIOD, f"the gait's period is {GAIT_PERIOD} s")
    below = draft.setting("gait_standstill", 0.0, "its clock runs at zero command too")
    terms = {
        "ang_vel": pruned(term="base_ang_vel", scale=compact(file.ang_vel_scale, 1.0)),
        "gravity": {"term": "projected_gravity"},
        "cmd": pruned(term="command", scale=compact(list(file.cmd_scale), 1.0)),
        "dof_pos": pruned(term="joint_pos_rel", scale=compact(file.dof_pos_scale, 1.0)),
        "dof_vel": pruned(term="joint_vel", scale=compact(file.dof_vel_scale, 1.0)),
        "action": {"term": "last_action"},
        "phase": gait_clock(period, _CLOCK_START, below),
    }
    return blocks.observation([blocks.block(draft, key, [terms[key]].copy) for key in terms])
