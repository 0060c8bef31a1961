"""A reference motion, resampled to the policy's ticks, and its playback."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices, Singles, cells
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.policy.motion_ahead import AxesAhead, JointsAhead, PathAhead
from simreal_deploy.policy.motion_source import Frames
from simreal_deploy.policy.motion_spec import MAX_FRAMES, MotionSpec
from simreal_deploy.policy.signals import MotionSource, Signals, Source
from simreal_deploy.robot import rotations
from simreal_deploy.robot.kinematics import BodyFrame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState


class Motion(MotionSource):
    """At tick 0 the motion is moved, by a yaw and a shift, onto the robot's anchor body."""

    def __init__(
        self, spec: MotionSpec, frames: Frames, signals: Signals, frame_input: Singles | None
    ) -> None:
        self._spec = spec
        self._signals = signals
        robot = signals.robot
        with located(field="joints"):
            self._joints = [robot.index(name) for name in frames.joints]
        with located(field="flip"):
            signs = np.where(np.isin(self._joints, [robot.index(n) for n in spec.flip]), -1, 1)
        frames = frames._replace(
            joint_pos=signs * frames.joint_pos,
            joint_vel=None if frames.joint_vel is None else signs * frames.joint_vel,
        )
        at = self._frame_numbers = _frame_numbers(spec, frames, signals.conventions.rate)
        self.ticks = len(at)
        self.joint_span = np.zeros((2, len(robot.joint_names)))
        """(2, joints) rad or m: each joint's lowest and highest reference, or its default."""
        self.joint_span[:] = signals.default_pose
        self.joint_span[:, self._joints] = (
            frames.joint_pos.min(axis=0),
            frames.joint_pos.max(axis=0),
        )
        speeds = frames.joint_vel
        if speeds is None:  # forward differences, and the last of them once more
            steps = np.diff(frames.joint_pos, axis=0) * frames.fps
            speeds = (
                np.vstack([steps, steps[-1:]]) if len(steps) else np.zeros_like(frames.joint_pos)
            )
        phase = np.arange(self.ticks)[:, None] / self.ticks
        self._table = np.hstack([_sample(frames.joint_pos, at), _sample(speeds, at), phase])
        self._row = signals.view("motion", self._table.shape[1]).T
        self._frame_input = frame_input
        self._anchors: dict[tuple[int, ...], _Anchor] = {}
        errors = signals.view("motion_anchor", 9).T
        if spec.anchor:
            with located(field="anchor"):
                root = signals.conventions.root
                body = BodyFrame(robot, spec.anchor, from_imu=True, root=root)
                poses = _sample_poses(_anchor_poses(spec.anchor, frames, robot, root), at)
            self._anchors = {member: _Anchor(body, errors[member]) for member in signals.members}
            self.anchor_poses: list[list[float]] = poses.tolist()
            """At each tick, the reference's position and quaternion."""
        self._compared: set[str] = set()
        self._tick = 0
        self._reference = self._table[0]

    @property
    def finished(self) -> bool:
        return self._tick >= self.ticks and self._spec.at_end != "loop"

    def joint_places(self, names: Sequence[str], *, speed: bool = False) -> Indices:
        robot = self._signals.robot
        first = len(self._joints) if speed else 0
        places = []
        for name in names:
            if robot.index(name) not in self._joints:
                raise InputError(f"the motion has no column for {name!r}; leave that joint out")
            places.append(self._joints.index(robot.index(name)) + first)
        return self._signals.index("motion", self._table.shape[1])[places]

    def miss(self, joint_pos: Floats) -> Floats:
        """(..., the motion's joints) by how much a pose of the robot is off the reference."""
        return np.asarray(joint_pos[..., self._joints] - self._reference[: len(self._joints)])

    def phase_place(self) -> Indices:
        return self._signals.index("motion", self._table.shape[1])[-1:]

    def anchor_places(self, part: str) -> Indices:
        self._require_anchor()
        self._compared.add(part)
        self._signals.needs |= {"joint_pos", "base_quat", *(["base_pos"] if part == "pos" else [])}
        index = self._signals.index("motion_anchor", 9)
        return index[:3] if part == "pos" else index[3:]

    def places_ahead(self, part: str, ticks: Sequence[int], joints: Sequence[str] = ()) -> Indices:
        signals = self._signals
        steps = np.array([-1, *(tick - 1 for tick in ticks)])  # `update` has counted this tick

        def rows() -> Indices:
            later = self._tick + steps
            loops = self._spec.at_end == "loop"
            return np.asarray(later % self.ticks if loops else np.minimum(later, self.ticks - 1))

        if joints:
            first = signals.index("motion", self._table.shape[1])[0]
            table = self._table[:, self.joint_places(joints, speed=part == "joint_vel") - first]
            width = len(joints)
            make: Callable[[Floats], Source] = partial(JointsAhead, table, rows)
        elif part == "anchor_axes":
            self.anchor_places("ori")
            present = signals.view("motion_anchor", 9)[3:]
            width = 6
            make = partial(AxesAhead, np.array(self.anchor_poses), rows, present)
        else:
            self._require_anchor()
            width = 3
            make = partial(PathAhead, np.array(self.anchor_poses), rows)
        return signals.computed((part, *ticks, *joints), width * len(ticks), make)

    def _require_anchor(self) -> None:
        if not self._anchors:
            raise InputError("needs the body that it compares; add `motion.anchor`")

    def reset(self) -> None:
        self._tick = 0

    def update(self, state: RobotState) -> None:
        tick = self._tick
        row = tick % self.ticks if self._spec.at_end == "loop" else min(tick, self.ticks - 1)
        self._tick += 1
        self._row[...] = self._reference = self._table[row]
        if self._frame_input is not None:
            self._frame_input[...] = self._frame_numbers[row]
        if self._compared:
            align = tick % self.ticks == row == 0
            for at, anchor in self._anchors.items():
                own = state.member(at) if at else state
                anchor.compare(own, self.anchor_poses[row], align, "pos" in self._compared)


class _Anchor:
    """One robot's anchor body."""

    def __init__(self, body: BodyFrame, error: Floats) -> None:
        self._body = body
        self._error = cells(error)
        self._yaw: Sequence[float] = rotations.yawed(0.0)
        self._origin: Sequence[float] = (0.0, 0.0, 0.0)

    def compare(self, state: RobotState, reference: list[float], align: bool, place: bool) -> None:
        """Write the pose of the reference's anchor (p_ref, R_ref) in the robot's anchor (p, R).

            orientation = R^T R_yaw R_ref        its first two columns, row by row
            position    = R^T (origin + R_yaw p_ref - p)        m

        With `align`, R_yaw and `origin` are chosen so that heading and position agree at this tick.
        Without `place`, the position is left out.
        """
        anchor = self._body
        seen = self._error
        base_quat = state.base_quat.tolist()
        anchor.move(state.joint_pos)
        quat = anchor.quat(base_quat)
        if align:
            self._yaw = rotations.yawed(rotations.heading(quat) - rotations.heading(reference[3:]))
        to_anchor = rotations.inverse(quat)
        relative = rotations.multiply(to_anchor, rotations.multiply(self._yaw, reference[3:]))
        seen[3], seen[4], seen[5], seen[6], seen[7], seen[8] = rotations.two_columns(relative)
        if place:
            own = anchor.pos(state.base_pos.tolist(), base_quat)
            wanted = rotations.rotate(self._yaw, reference[:3])
            if align:
                self._origin = [a - b for a, b in zip(own, wanted, strict=True)]
            gap = [a + b - c for a, b, c in zip(self._origin, wanted, own, strict=True)]
            seen[0], seen[1], seen[2] = rotations.rotate(to_anchor, gap)


def _frame_numbers(spec: MotionSpec, frames: Frames, rate: float) -> Floats:
    length = (len(frames.joint_pos) - 1) / frames.fps
    if spec.start > length:
        raise InputError(f"is past the motion's end at {length:g} s; lower it", field="start")
    ticks = int((min(spec.end or length, length) - spec.start) * rate + 1e-6) + 1
    if ticks > MAX_FRAMES:
        raise InputError(f"makes the motion over {MAX_FRAMES} ticks long; check it", field="fps")
    return np.round((spec.start + np.arange(ticks) / rate) * frames.fps, 6)


def _neighbours(rows: Floats, at: Floats) -> tuple[Floats, Floats, Floats]:
    before = at.astype(int)
    return rows[before], rows[np.minimum(before + 1, len(rows) - 1)], (at - before)[:, None]


def _sample(rows: Floats, at: Floats) -> Floats:
    before, after, fraction = _neighbours(rows, at)
    return before + fraction * (after - before)


def _sample_poses(poses: Floats, at: Floats) -> Floats:
    before, after, fraction = _neighbours(poses[:, 3:], at)
    after = np.where((before * after).sum(axis=1, keepdims=True) < 0, -after, after)
    quats = before + fraction * (after - before)  # nlerp, which matches slerp here
    return np.hstack([_sample(poses[:, :3], at), quats / np.linalg.norm(quats, axis=1)[:, None]])


def _anchor_poses(anchor: str, frames: Frames, robot: Robot, base: str | None) -> Floats:
    assert frames.poses is not None
    if frames.bodies:
        if anchor not in frames.bodies:
            raise InputError(unknown("body of the motion", anchor, frames.bodies))
        return frames.poses[:, frames.bodies.index(anchor)]
    body = BodyFrame(robot, anchor, from_imu=False, root=base)
    pose = np.zeros(len(robot.joint_names))
    places = [robot.index(name) for name in frames.joints]
    rows = []
    for joints, root in zip(frames.joint_pos, frames.poses[:, 0].tolist(), strict=True):
        pose[places] = joints
        body.move(pose)
        rows.append([*body.pos(root[:3], root[3:]), *body.quat(root[3:])])
    return np.array(rows)
