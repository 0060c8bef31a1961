"""The reference motion of a tracking policy, wherever its export keeps it."""

import math
from pathlib import Path

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.policy.motion_source import own_joint_names
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import TILT_MARGIN, motion_tilt
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.monitors import DEFAULT_MAX_TILT

FRAME_INPUT = "time_step"

# BeyondMimic's names, which every framework here has taken over.
TERMS = {
    "motion_command": ["motion_joint_pos", "motion_joint_vel"],
    "motion_joint_pos": ["motion_joint_pos"],
    "motion_joint_vel": ["motion_joint_vel"],
    "motion_anchor_pos_b": ["motion_anchor_pos"],
    "motion_anchor_ori_b": ["motion_anchor_ori"],
}


def motion_terms(name: str) -> list[Entry]:
    return [{"term": term} for term in TERMS[name]]


def from_graph(draft: Draft, bodies: list[str]) -> None:
    frames = draft.network.lookups.get("joint_pos")
    if FRAME_INPUT not in draft.network.inputs or frames is None:
        raise InputError(
            f"follows a motion, but the network has no input `{FRAME_INPUT}` that looks up "
            "`joint_pos`; export it with its motion, or import its deploy.yaml or env.yaml"
        )
    draft.motion = pruned(graph={"input": FRAME_INPUT, "frames": frames}, bodies=bodies)


def motion_file(export: Export, written: str | None) -> Path:
    """`written` is the path that the export gives for it, if any."""
    path: Path | None = export.overrides.take("motion") or export.locate(written or "")
    if path is None:
        what = f"the motion {written} is not with the export" if written else "names no motion"
        raise InputError(f"{what}; give its CSV or NPZ file as --motion")
    if not path.is_file():
        raise InputError("does not exist; check the path of --motion", file=path)
    return path


def from_file(draft: Draft, path: Path, joints: list[str], fps: float | None) -> None:
    """`joints` are those of the file's columns, unless it names them itself."""
    name = "motion.npz" if path.suffix.lower() == ".npz" else "motion.csv"
    fps = draft.overrides.take("motion_fps") or fps
    if fps is None and name == "motion.csv":
        raise InputError("does not state its rows a second; give --motion-fps", file=path)
    if sorted(own := own_joint_names(path)) == sorted(joints):
        joints = own
    else:
        order = f"the motion's joint columns are {', '.join(joints[:3])}, ..."
        draft.assume(order, "edit motion.joints in policy.yaml")
    draft.files[name] = path
    draft.motion = pruned(file=name, fps=fps, joints=joints)


def set_playback(
    draft: Draft, robot: Robot, anchor: str | None, start: float = 0.0, end: float | None = None
) -> None:
    """Complete a motion that `from_graph` or `from_file` began."""
    take = draft.overrides.take
    if body := take("anchor") or anchor:
        with located(field="--anchor"):
            body_id(robot, body)
        if (bodies := draft.motion.get("bodies")) and body not in bodies:
            draft.motion["bodies"] = [body if name == anchor else name for name in bodies]
    start = start if take("motion_start") is None else take("motion_start")
    draft.motion |= pruned(
        fps=take("motion_fps"),
        start=start or None,
        end=take("motion_end") or end,
        at_end=draft.setting("at_end", "hold", "after its end, the motion's last frame is held"),
        anchor=body,
    )


def widen_tilt_limit(draft: Draft, policy: Policy) -> None:
    """Widen the guard's tilt limit for a motion that leans far, which would pass for a fall."""
    if policy.motion is None or "anchor" not in draft.motion or "max_tilt" in draft.guard:
        return
    tilt = motion_tilt(policy)
    if tilt > math.pi / 2:
        raise InputError(
            f"tilts {tilt:.2f} rad, past lying down; check its quaternions and units or, if it "
            "does tumble, give the tilt that counts as a fall as --max-tilt",
            file=draft.files.get(draft.motion.get("file", ""), draft.origin),
        )
    limit = round(tilt + TILT_MARGIN, 2)
    if limit > DEFAULT_MAX_TILT:
        draft.guard["max_tilt"] = limit
        draft.assume(f"the motion tilts {tilt:.2f} rad, so a fall is over {limit:g}", "--max-tilt")
