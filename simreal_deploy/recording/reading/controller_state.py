"""What ros2_control's trajectory controller reports on `controller_state`, as a log's columns."""

from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.table import Columns

TYPE = "control_msgs/msg/JointTrajectoryControllerState"
_PARTS = ("reference", "feedback", "error", "output")
_FORMER_PARTS = ("desired", "actual", "error")


def _definition(parts: tuple[str, ...], *, multi_dof: bool = True, more: str = "") -> str:
    lines = ["std_msgs/Header header", "string[] joint_names"]
    lines += [f"trajectory_msgs/JointTrajectoryPoint {part}" for part in parts]
    if multi_dof:
        lines.append("string[] multi_dof_joint_names")
        lines += [f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{p}" for p in parts]
    return "\n".join([*lines, more])


VERSIONS = {
    f"{TYPE}Jazzy": _definition(_PARTS, more="float64 speed_scaling_factor"),
    f"{TYPE}Iron": _definition(_PARTS),
    f"{TYPE}Humble": _definition((*_PARTS, "desired", "actual")),
    f"{TYPE}EarlyHumble": _definition(_FORMER_PARTS),
    f"{TYPE}Foxy": _definition(_FORMER_PARTS, multi_dof=False),
}
"""The type's definitions, for sqlite3 bags from before Iron, which hold none."""


def state(block: Block) -> Columns:
    part = "feedback" if "feedback.positions" in block else "actual"
    return _columns(block, part, positions="joint_pos", velocities="joint_vel")


def command(block: Block) -> Columns:
    """The setpoint. Its velocity is no command where the controller puts out only positions."""
    part = "reference" if "reference.positions" in block else "desired"
    outputs = [key for key in ("positions", "velocities", "effort") if f"output.{key}" in block]
    if outputs == ["positions"]:
        return _columns(block, part, positions="target_pos")
    return _columns(block, part, positions="target_pos", velocities="target_vel")


def _columns(block: Block, part: str, **names: str) -> Columns:
    return {to: block[f"{part}.{key}"] for key, to in names.items() if f"{part}.{key}" in block}
