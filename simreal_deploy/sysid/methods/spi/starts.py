"""Each clip's initial state, estimated from what the robot measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, from_vector, inverse, multiply, rotate
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import tick_period
from simreal_deploy.sysid.methods.spi.footing import FOOT_CONTACT

START_SIGMAS = np.array([0.004, 0.05, 0.05, 0.05, 0.01, 0.01])
"""The prior standard deviations of a base's initial state, which are the units of a shift.

In order: m of height, m/s along the world's three axes, and rad about its x and y axes.
"""
IMPACT_WINDOW = (
    0.06  # s, mostly before a start, in which an impact would leave the feet still ringing
)
MAX_START_DELAY = 0.5  # of a clip's length, by which its start may be put off
SMOOTHING = 0.012  # s on either side of a start, over which readings are averaged


def cut_clips(
    robot: Robot, segments: Sequence[Segment], duration: float, max_delay: float
) -> SegmentBatch | None:
    """Clips that hardly leave gaps, or None if no segment is long enough for one."""
    starts = []
    rows = []
    period = tick_period(robot)
    sample = period * max(1, round(min(segment.period for segment in segments) / period))
    duration = sample * math.ceil(duration / sample - 1e-6)  # so that none outlasts its segment
    for index, segment in enumerate(segments):
        for at in _quiet_starts(segment, duration, max_delay):
            starts.append((index, float(segment.time[at])))
            rows.append(_smoothed(segment, at))
    if not starts:
        return None
    clips = SegmentBatch.cut(segments, starts, duration, period, max_delay)
    for name in rows[0]:
        clips.measured[name][:, 0] = [row[name] for row in rows]
    first = {name: values[:, 0] for name, values in clips.measured.items()}
    return replace(clips, base=base_states(robot, first))


def _quiet_starts(segment: Segment, duration: float, max_delay: float) -> Iterator[int]:
    """The rows at which clips start: far from impacts, and with a foot down to give the height."""
    width = max(1, round(IMPACT_WINDOW / segment.period))
    squared_jerk = np.square(np.diff(segment.measured["base_lin_acc"], axis=0, prepend=0.0)).sum(
        axis=1
    )
    impact_energy = np.convolve(squared_jerk, np.ones(width))[width // 4 :]
    rows = np.flatnonzero(
        segment.measured[FOOT_CONTACT][:, 0] * (segment.time + duration < segment.time[-1] + 1e-9)
    )
    times = segment.time[rows]
    due = segment.time[0] + max_delay
    while (first := np.searchsorted(times, due - 1e-9)) < len(rows):
        choice = rows[
            first : np.searchsorted(times, times[first] + MAX_START_DELAY * duration, "right")
        ]
        yield (at := int(choice[impact_energy[choice].argmin()]))
        due = segment.time[at] + duration


def _smoothed(segment: Segment, at: int) -> dict[str, Floats]:
    """The joint positions and orientation at a row: the mean of q(t) - integral(dq/dt) nearby.

    A foot's force depends on tenths of a millimetre, which is finer than one reading.
    """
    half_width = min(int(SMOOTHING / segment.period), at, len(segment.time) - 1 - at)
    rows = slice(at - half_width, at + half_width + 1)
    steps = np.diff(segment.time[rows])[:, None]

    def integral(speeds: Floats) -> Floats:
        total = np.cumsum(steps * (speeds[1:] + speeds[:-1]) / 2, axis=0)
        total = np.vstack([np.zeros(speeds.shape[1]), total])
        return np.asarray(total - total[half_width])

    pos, vel, quat, angular_velocity = (
        segment.measured[name][rows]
        for name in ("joint_pos", "joint_vel", "base_quat", "base_ang_vel")
    )
    quats = np.transpose(multiply(quat.T, from_vector(-integral(angular_velocity).T)))
    mean = (quats * np.sign(quats @ quat[half_width])[:, None]).sum(axis=0)
    return {
        "joint_pos": (pos - integral(vel)).mean(axis=0),
        "base_quat": mean / np.linalg.norm(mean),
    }


def base_states(robot: Robot, measured: dict[str, Floats]) -> Floats:
    """(rows, 13) the root's qpos and qvel, with the lowest foot just on the ground at z = 0.

    `measured` has a row of each signal for each. The IMU may be on any link.
    """
    model = robot.source.model
    feet = find_feet(robot)
    data = mujoco.MjData(model)
    root = robot.root_body
    index = model.jnt_qposadr[model.body_jntadr[root]]
    dofs = model.jnt_dofadr[robot.joint_ids]
    linear_jacobian, angular_jacobian = np.zeros((2, 3, model.nv))
    data.qpos[index : index + 7] = 0, 0, 0, 1, 0, 0, 0
    carrier = root
    origin = data.xpos[root]
    axes = data.xmat[root]
    if robot.file.imu.site:
        site = model.site(robot.file.imu.site).id
        carrier = model.site_bodyid[site]
        origin = data.site_xpos[site]
        axes = data.site_xmat[site]
    found = np.zeros((len(measured["joint_pos"]), 13))
    mount = np.zeros(4)
    for at, base in enumerate(found):
        data.qpos[model.jnt_qposadr[robot.joint_ids]] = measured["joint_pos"][at]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_jac(model, data, linear_jacobian, angular_jacobian, origin, carrier)
        mujoco.mju_mat2Quat(mount, axes)
        quat = np.array(multiply(measured["base_quat"][at], inverse(mount)))
        quat /= np.linalg.norm(quat)
        speeds = measured["joint_vel"][at]
        to_root = axes.reshape(3, 3)
        angular_velocity = (
            to_root @ measured["base_ang_vel"][at] - angular_jacobian[:, dofs] @ speeds
        )
        velocity = to_root @ measured["base_lin_vel"][at] - linear_jacobian[:, dofs] @ speeds
        up = np.array(rotate(inverse(quat), (0.0, 0.0, 1.0)))
        base[2] = -min(
            data.xpos[foot.body] @ up
            + (foot.outline @ [*(up @ data.xmat[foot.body].reshape(3, 3)), -1.0]).min()
            for foot in feet
        )
        base[3:] = (
            *quat,
            *rotate(quat, velocity - np.cross(angular_velocity, origin)),
            *angular_velocity,
        )
    return found


def true_bases(robot: Robot, space: Space, values: Floats, clips: SegmentBatch) -> Floats:
    """(clips, 13) the base states, corrected for the sensor errors in each row of `values`."""
    assert clips.base is not None
    keys = {entry.key for entry in (*space.base.entries(), *(p.entry for p in space.parameters))}
    if not keys & {"joints.encoder_offset", "imu.rotation_error", "imu.gyro_bias"}:
        return clips.base
    draw = Draw(space.widest(), robot, len(values))
    space.pin(draw, values)
    draw.redraw(np.arange(len(values)), range(len(values)))
    first = {name: rows[:, 0] for name, rows in clips.measured.items()}
    mount = from_euler(draw["imu.rotation_error"].T)
    angular_velocity = first["base_ang_vel"]
    first["joint_pos"] = first["joint_pos"] - draw["joints.encoder_offset"]
    first["base_quat"] = np.transpose(multiply(first["base_quat"].T, inverse(mount)))
    first["base_ang_vel"] = np.transpose(
        rotate(mount, (angular_velocity - draw["imu.gyro_bias"]).T)
    )
    return base_states(robot, first)


def shifted(base: Floats, shifts: Floats) -> Floats:
    """Base states, (rows, 13), moved by shifts, (rows, 6), in multiples of `START_SIGMAS`."""
    moves = shifts * START_SIGMAS
    base = base.copy()
    base[:, 2] += moves[:, 0]
    base[:, 7:10] += moves[:, 1:4]
    tilt = np.vstack([moves[:, 4:].T, np.zeros(len(base))])
    base[:, 3:7] = np.transpose(multiply(from_vector(tilt), base[:, 3:7].T))
    return base
