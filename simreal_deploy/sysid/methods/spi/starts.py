"""The state from which each clip starts, out of what the robot measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, from_vector, inverse, multiply, rotate
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import tick_period
from simreal_deploy.sysid.core.runs import Run
from simreal_deploy.sysid.methods.spi.footing import FOOTED

DOUBTS = np.array([0.004, 0.05, 0.05, 0.05, 0.01, 0.01])
"""How far a start may be off: m of height, m/s along the world's axes, rad about its x and y."""
CALM = 0.06  # s, mostly before a start, in which an impact would leave the feet still ringing
LEEWAY = 0.5  # of a clip's length, by which its start may be put off
SMOOTHING = 0.012  # s on either side, over which speeds are trusted to carry positions


def cut_clips(robot: Robot, runs: Sequence[Run], duration: float, max_delay: float) -> Clips | None:
    """Clips about end to end, or None if no run is long enough."""
    starts = []
    rows = []
    period = tick_period(robot)
    sample = period * max(1, round(min(run.period for run in runs) / period))
    duration = sample * math.ceil(duration / sample - 1e-6)  # so that none outlasts its run
    for place, run in enumerate(runs):
        for at in _calm_moments(run, duration, max_delay):
            starts.append((place, float(run.time[at])))
            rows.append(_smoothed(run, at))
    if not starts:
        return None
    clips = Clips.cut(runs, starts, duration, period, max_delay)
    for name in rows[0]:
        clips.measured[name][:, 0] = [row[name] for row in rows]
    first = {name: values[:, 0] for name, values in clips.measured.items()}
    return replace(clips, base=base_states(robot, first))


def _calm_moments(run: Run, duration: float, max_delay: float) -> Iterator[int]:
    """Rows with a foot on the ground, which tells the height, and far from any impact."""
    width = max(1, round(CALM / run.period))
    jolts = np.square(np.diff(run.measured["base_lin_acc"], axis=0, prepend=0.0)).sum(axis=1)
    unrest = np.convolve(jolts, np.ones(width))[width // 4 :]
    rows = np.flatnonzero(run.measured[FOOTED][:, 0] * (run.time + duration < run.time[-1] + 1e-9))
    times = run.time[rows]
    due = run.time[0] + max_delay
    while (first := np.searchsorted(times, due - 1e-9)) < len(rows):
        choice = rows[first : np.searchsorted(times, times[first] + LEEWAY * duration, "right")]
        yield (at := int(choice[unrest[choice].argmin()]))
        due = run.time[at] + duration


def _smoothed(run: Run, at: int) -> dict[str, Floats]:
    """A foot's force goes by tenths of a millimetre, which is finer than one reading."""
    reach = min(int(SMOOTHING / run.period), at, len(run.time) - 1 - at)
    rows = slice(at - reach, at + reach + 1)
    steps = np.diff(run.time[rows])[:, None]

    def travelled(speeds: Floats) -> Floats:
        way = np.cumsum(steps * (speeds[1:] + speeds[:-1]) / 2, axis=0)
        way = np.vstack([np.zeros(speeds.shape[1]), way])
        return np.asarray(way - way[reach])

    pos, vel, quat, spin = (
        run.measured[name][rows] for name in ("joint_pos", "joint_vel", "base_quat", "base_ang_vel")
    )
    quats = np.transpose(multiply(quat.T, from_vector(-travelled(spin).T)))
    mean = (quats * np.sign(quats @ quat[reach])[:, None]).sum(axis=0)
    return {
        "joint_pos": (pos - travelled(vel)).mean(axis=0),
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
    place = model.jnt_qposadr[model.body_jntadr[root]]
    dofs, slide, turn = model.jnt_dofadr[robot.joint_ids], *np.zeros((2, 3, model.nv))
    data.qpos[place : place + 7] = 0, 0, 0, 1, 0, 0, 0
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
        mujoco.mj_jac(model, data, slide, turn, origin, carrier)
        mujoco.mju_mat2Quat(mount, axes)
        quat = np.array(multiply(measured["base_quat"][at], inverse(mount)))
        quat /= np.linalg.norm(quat)
        speeds = measured["joint_vel"][at]
        to_root = axes.reshape(3, 3)
        spin = to_root @ measured["base_ang_vel"][at] - turn[:, dofs] @ speeds
        velocity = to_root @ measured["base_lin_vel"][at] - slide[:, dofs] @ speeds
        up = np.array(rotate(inverse(quat), (0.0, 0.0, 1.0)))
        base[2] = -min(
            data.xpos[foot.body] @ up
            + (foot.outline @ [*(up @ data.xmat[foot.body].reshape(3, 3)), -1.0]).min()
            for foot in feet
        )
        base[3:] = *quat, *rotate(quat, velocity - np.cross(spin, origin)), *spin
    return found


def true_bases(robot: Robot, space: Space, values: Floats, clips: Clips) -> Floats:
    """The clips' bases, less the sensors' errors in the world of each one's row of `values`."""
    assert clips.base is not None
    keys = {entry.key for entry in (*space.base.entries(), *(p.entry for p in space.parameters))}
    if not keys & {"joints.encoder_offset", "imu.rotation_error", "imu.gyro_bias"}:
        return clips.base
    draw = Draw(space.widest(), robot, len(values))
    space.pin(draw, values)
    draw.redraw(np.arange(len(values)), range(len(values)))
    first = {name: rows[:, 0] for name, rows in clips.measured.items()}
    mount = from_euler(draw["imu.rotation_error"].T)
    spin = first["base_ang_vel"]
    first["joint_pos"] = first["joint_pos"] - draw["joints.encoder_offset"]
    first["base_quat"] = np.transpose(multiply(first["base_quat"].T, inverse(mount)))
    first["base_ang_vel"] = np.transpose(rotate(mount, (spin - draw["imu.gyro_bias"]).T))
    return base_states(robot, first)


def shifted(base: Floats, shifts: Floats) -> Floats:
    """Rows of base states, each moved by a row of multiples of `DOUBTS`."""
    moves = shifts * DOUBTS
    base = base.copy()
    base[:, 2] += moves[:, 0]
    base[:, 7:10] += moves[:, 1:4]
    tilt = np.vstack([moves[:, 4:].T, np.zeros(len(base))])
    base[:, 3:7] = np.transpose(multiply(from_vector(tilt), base[:, 3:7].T))
    return base
