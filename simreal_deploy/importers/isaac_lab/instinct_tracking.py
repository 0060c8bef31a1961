"""InstinctLab's commands that show the frames ahead of a reference motion."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.common.schema import NotNegative, parse
from simreal_deploy.importers import motion
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.export import Export, ExportSection
from simreal_deploy.robot.robot import Robot

# By class: our term, and the one setting of it that needs no position in the world.
COMMANDS: dict[str, tuple[str, dict[str, Any]]] = {
    "JointPosRefCommand": ("motion_joint_pos_rel", {}),
    "JointVelRefCommand": ("motion_joint_vel", {}),
    "PositionRefCommand": ("motion_anchor_path", {"anchor_frame": "reference"}),
    "RotationRefCommand": (
        "motion_anchor_axes",
        {"rotation_mode": "tannorm", "in_base_frame": True},
    ),
}


class _Buffer(ExportSection):
    velocity_estimation_method: Literal["frontward", "backward", "frontbackward"] = "frontward"


class _Reference(ExportSection):
    num_frames: Annotated[int, Field(ge=1, le=100)]
    frame_interval_s: NotNegative
    data_start_from: Literal["current_time", "one_frame_interval"] = "one_frame_interval"
    motion_buffers: dict[str, _Buffer] = Field(default_factory=dict)


def reference_terms(
    draft: Draft, export: Export, robot: Robot, scene: Entry, title: str, command: Entry
) -> list[Entry]:
    term, needed = COMMANDS[title]
    for key, value in (needed | {"current_state_command": False}).items():
        if command.get(key, value) != value:
            problem = f"is {command[key]}, and only {value} can be imported; write the policy.yaml"
            raise InputError(problem, field=key)
    with located(draft.origin, "scene.motion_reference"):
        reference = parse(_Reference, scene.get("motion_reference"))
    if not draft.motion:
        buffer = next(iter(reference.motion_buffers.values()), _Buffer())
        path = _converted(motion.motion_file(export, None), export.scratch, buffer)
        motion.from_file(draft, path, draft.joint_names, None)
        root = draft.overrides.root or robot.source.model.body(robot.root_body).name
        motion.set_playback(draft, robot, root)
    first = int(reference.data_start_from == "one_frame_interval")
    frames = range(first, first + reference.num_frames)
    ticks = [round(frame * reference.frame_interval_s * draft.rate) for frame in frames]
    return [{"term": term, "ahead": ticks}]


def _converted(path: Path, scratch: Path, buffer: _Buffer) -> Path:
    """A retargeted motion, with our keys and with speeds as training derives them."""
    file = NpzFile(path)
    if "framerate" not in file:
        return path
    fps = float(file.numbers("framerate").max(initial=0))
    pos = file.numbers("joint_pos", None, None)
    if not len(pos):
        raise file.error("joint_pos", "has no frames; save at least one")
    steps = np.diff(pos, axis=0, prepend=pos[:1], append=pos[-1:]) * fps
    speeds = {"backward": steps[:-1], "frontward": steps[1:]}
    central = (steps[:-1] + steps[1:]) / 2
    np.savez(
        converted := scratch / "motion.npz",
        fps=fps,
        joint_names=file.names("joint_names"),
        joint_pos=pos,
        joint_vel=speeds.get(buffer.velocity_estimation_method, central),
        body_pos_w=file.numbers("base_pos_w", len(pos), 3)[:, None],
        body_quat_w=file.numbers("base_quat_w", len(pos), 4)[:, None],
    )
    return converted
