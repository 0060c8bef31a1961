"""Reads a motion's frames from the network, an NPZ file or a CSV file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.csv_file import read_table
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.motion_spec import MotionGraph, MotionSpec
from simreal_deploy.policy.network import Network

_BODY_KEYS = ("body_pos_w", "body_quat_w")


class Frames(NamedTuple):
    fps: float
    joints: list[str]
    joint_pos: Floats
    """(frames, joints)"""
    joint_vel: Floats | None
    bodies: list[str]
    """Empty where the one body is the root."""
    poses: Floats | None
    """(frames, bodies, 7) position and quaternion."""
    quaternion: str = "wxyz"
    """Its order in the source, unless the bundle says otherwise."""


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def own_joint_names(path: Path) -> list[str]:
    """Those that a motion's file gives its columns, if any."""
    if not _is_npz(path):
        return read_table(path).header[7:]
    return file.names("joint_names") if "joint_names" in (file := NpzFile(path)) else []


def read_frames(spec: MotionSpec, bundle: Bundle, network: Network) -> Frames:
    path = bundle.folder / (spec.file or bundle.contract.network.file)
    if spec.graph:
        frames = _from_graph(spec, spec.graph, bundle, network)
    else:
        frames = _from_npz(spec, path) if _is_npz(path) else _from_csv(spec, path)
    own = own_joint_names(path) if spec.file and spec.joints else []
    if own != frames.joints and sorted(own) == sorted(frames.joints):
        problem = f"is in another order than the names in {path.name}; remove it, or fix either"
        raise InputError(problem, field="joints")
    if (count := frames.joint_pos.shape[1]) != len(frames.joints):
        problem = f"names {len(frames.joints)}, but {path.name} has {count}; list each, in order"
        raise InputError(problem, field="joints")
    if (poses := frames.poses) is not None:
        if frames.bodies and len(frames.bodies) != poses.shape[1]:
            problem = f"names {len(frames.bodies)}, but {path.name} has {poses.shape[1]}; list each"
            raise InputError(problem, field="bodies")
        if (spec.quaternion or frames.quaternion) == "xyzw":
            poses[..., 3:] = np.roll(poses[..., 3:], 1, axis=-1)
        if (odd := np.argwhere(np.abs(np.linalg.norm(poses[..., 3:], axis=-1) - 1) > 0.01)).size:
            problem = "has no unit quaternion after its position; check the order of the columns"
            raise InputError(problem, file=path, field=f"frame {odd[0, 0]}")
    return frames


def _from_graph(spec: MotionSpec, graph: MotionGraph, bundle: Bundle, network: Network) -> Frames:
    if graph.input not in network.inputs:
        raise InputError(unknown("input", graph.input, network.inputs), field="graph.input")
    keys = ["joint_pos", "joint_vel", *(_BODY_KEYS if spec.anchor else ())]
    rows = [network.fetch(keys, {graph.input: frame}) for frame in range(graph.frames)]
    joint_pos, joint_vel, *body = (np.array(each, float) for each in zip(*rows, strict=True))
    parts = [each.reshape(graph.frames, -1, each.shape[-1]) for each in body]
    return Frames(
        spec.fps or bundle.contract.rate,
        spec.joints or [joint.name for joint in bundle.contract.joints],
        joint_pos.reshape(graph.frames, -1),
        joint_vel.reshape(graph.frames, -1),
        spec.bodies or [],
        np.concatenate(parts, axis=-1) if parts else None,
    )


def _from_npz(spec: MotionSpec, path: Path) -> Frames:
    file = NpzFile(path)
    joint_pos = file.numbers("joint_pos", None, None)
    if not (count := len(joint_pos)):
        raise file.error("joint_pos", "has no frames; save at least one")
    fps = spec.fps or (float(file.numbers("fps").max(initial=0)) if "fps" in file else 0.0)
    if fps <= 0:
        raise InputError(f"is needed, since {path.name} does not give it", field="fps")
    poses = None
    if spec.anchor:
        places = file.numbers(_BODY_KEYS[0], count, None, 3)
        poses = np.dstack([places, file.numbers(_BODY_KEYS[1], *places.shape[:2], 4)])
    return Frames(
        fps,
        spec.joints or (file.names("joint_names") if "joint_names" in file else []),
        joint_pos,
        file.numbers("joint_vel", *joint_pos.shape) if "joint_vel" in file else None,
        spec.bodies or (file.names("body_names") if "body_names" in file else []),
        poses,
    )


def _from_csv(spec: MotionSpec, path: Path) -> Frames:
    """Each row is the root's position and quaternion, then the joints."""
    header, rows = read_table(path)
    if spec.fps is None:
        raise InputError("is needed for a CSV file; give its rows a second", field="fps")
    if rows.shape[1] <= 7:
        problem = "needs the root's position and quaternion, then the joints, in each row"
        raise InputError(problem, file=path)
    order = "wxyz" if header and header[3].lower().endswith("w") else "xyzw"
    joints = spec.joints or header[7:]
    return Frames(spec.fps, joints, rows[:, 7:], None, [], rows[:, None, :7], order)
