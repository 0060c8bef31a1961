"""The term that feeds each open input of a LEAPP graph."""

from collections.abc import Sequence

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.height_scan import assumed_scan
from simreal_deploy.importers.labels import TWIST_AXES
from simreal_deploy.importers.leapp.description import Port
from simreal_deploy.policy.contract import COMMAND_COLUMNS
from simreal_deploy.robot.robot import Robot

# By Isaac Lab's name for the property, without `root_` and `link_` or `com_`.
_PROPERTIES = {
    "joint_pos": "joint_pos",
    "joint_vel": "joint_vel",
    "applied_torque": "joint_torque",
    "joint_pos_target": "last_target",
    "quat_w": "base_quat",
    "ang_vel_b": "base_ang_vel",
    "lin_vel_b": "base_lin_vel",
    "lin_acc_b": "base_lin_acc",
    "projected_gravity_b": "projected_gravity",
}
_KINDS = {
    "state/joint/position": "joint_pos",
    "state/joint/velocity": "joint_vel",
    "state/joint/effort": "joint_torque",
    "state/body/rotation": "base_quat",
    "state/body/angular_velocity": "base_ang_vel",
    "state/body/linear_velocity": "base_lin_vel",
    "state/body/linear_acceleration": "base_lin_acc",
}
_RAY_HITS = "state/sensor/ray_hit_position"


def translate(draft: Draft, robot: Robot, port: Port, owner: str | None) -> list[Entry]:
    """`owner` is Isaac Lab's name for the robot, if the targets give it."""
    area, _, path = (port.isaaclab_connection or "").partition(":")
    entity, _, name = path.partition(":")
    if area == "command" or (port.kind or "").startswith("command/body/"):
        return [_command(draft, port)]
    if port.kind == _RAY_HITS:
        return [_ray_hits(draft, robot, port)]
    if port.kind == "state/sensor/position":
        draft.assume(f"{port.name} serves only to turn hit points into heights", "--term")
        return [{"term": "constant", "size": port.size}]
    if area == "state":
        plain = name.removeprefix("root_").removeprefix("link_").removeprefix("com_")
        foreign = owner not in (None, entity)
        # Another entity with a root or joints is an object; one without is a sensor on the robot.
        term = None if foreign and name.startswith(("root_", "joint_")) else _PROPERTIES.get(plain)
        if term and foreign:
            draft.assume(f"{entity} is mounted as the robot's IMU", "imu.site in the robot file")
    else:
        term = "projected_gravity" if "gravity" in port.name else _KINDS.get(str(port.kind))
        if term and not term.startswith("joint_"):
            draft.assume(f"{port.name} is {term}, of the robot's IMU", "--term")
    if term is None:
        meaning = port.isaaclab_connection or port.kind or "of no stated kind"
        raise InputError(
            f"is {meaning}, which the robot does not measure; say what it is with --term "
            f"'{port.name}=TERM', or '{port.name}={{term: input, name: NAME, size: {port.size}}}'"
        )
    if term.startswith(("joint_", "last_")):
        joints = joints_of(port, draft.joint_names)
        return [pruned(term=term, joints=None if joints == draft.joint_names else joints)]
    if term == "base_quat":
        return [{"term": term, "select": _quaternion(draft, port)}]
    reordered = sorted(port.names) == list("xyz") != port.names
    return [pruned(term=term, select=port.names if reordered else None)]


def is_of_joints(port: Port) -> bool:
    return "/joint/" in (port.kind or "") or port.kind in ("kp", "kd")


def joints_of(port: Port, all_joints: Sequence[str]) -> list[str]:
    """A port without names has all the joints."""
    if not port.names and port.size != len(all_joints):
        problem = f"does not name its {port.size} joints; give it `element_names`"
        raise InputError(problem, field=port.name)
    return port.names or list(all_joints)


def _quaternion(draft: Draft, port: Port) -> list[str]:
    axes = [name[-1:] for name in port.names]
    if sorted(axes) == list("wxyz"):
        return axes
    return list(draft.setting("quaternion", "xyzw", f"{port.name} has w last, as in Isaac Lab 3"))


def _command(draft: Draft, port: Port) -> Entry:
    columns = [TWIST_AXES.get(name, name) for name in port.names]
    if draft.command:
        raise InputError("is a second command, and a bundle has one; say what it is with --term")
    for kind in ("twist", "pose"):
        own = COMMAND_COLUMNS[kind]
        if set(own) <= set(columns):
            draft.command = pruned(kind=kind, extra=[name for name in columns if name not in own])
            in_order = columns[: len(own)] == own
            return pruned(term="command", select=None if in_order else columns)
    if port.size != 3 or port.kind not in (None, "command/body/velocity"):
        raise InputError("is neither a twist nor a pose; say what it is with --term")
    draft.assume(f"{port.name} is vx, vy and wz", "--term")
    draft.command = {"kind": "twist"}
    return {"term": "command"}


def _ray_hits(draft: Draft, robot: Robot, port: Port) -> Entry:
    """Points straight below a sensor at the origin, from which the graph gets the same heights."""
    count = port.size // 3
    scan = assumed_scan(draft, robot, offset=0.0, size=count)
    rays = [ray for ray in range(count) for _ in "xyz"]
    return scan | {"select": rays, "scale": [0.0, 0.0, -1.0] * count}
