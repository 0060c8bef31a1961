"""What a model does beside a logged robot, as poses for a video."""

import math
from dataclasses import replace

import mujoco
import numpy as np

from simreal_deploy.analysis.twin.twin import READ, Gap, Twin
from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Segment
from simreal_deploy.rendering.log_poses import LogPoses, held
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, rotate
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.core.replayer import Replayer, max_delay, tick_period

HORIZON = 0.5  # s; with no policy to balance it, a robot on its feet soon falls
CLIPS = 32  # replayed at once


def _describe(robot: Robot, gap: Gap) -> str:
    """The twin is held to the robot, so what its model lacks shows in forces, and not in poses."""
    worst = int(np.abs(gap.joint_torque).argmax())
    slides = robot.source.model.jnt_type[robot.joint_ids[worst]] == mujoco.mjtJoint.mjJNT_SLIDE
    parts = [f"{np.linalg.norm(gap.base_force):3.0f} N on the base"] if robot.floating else []
    unit = "N" if slides else "N m"
    parts.append(f"{gap.joint_torque[worst]:+6.2f} {unit} at {robot.joint_names[worst]}")
    return "\n".join(filter(None, ["gap: " + ", ".join(parts), gap.warning]))


class Ghosts:
    """Each method gives a qpos for each of `rows`, which is NaN where the model has none."""

    def __init__(self, robot: Robot, world: World, log: Log, rows: Indices, poses: LogPoses):
        Draw(world, robot, 1)  # an error raised here names the world's file
        self._robot = robot
        self._world = world
        self._log = log
        self._rows = rows
        self._poses = poses
        self._segments, self.notes = replayable_segments(log, robot)
        """What was assumed."""
        self.captions = [""] * len(rows)
        """What there is to say of the ghost at each frame."""

    def _frames(self, segment: Segment) -> Indices:
        rows = self._rows
        return np.flatnonzero((segment.rows.start <= rows) & (rows < segment.rows.stop))

    def twin(self, progress: Progress = no_progress) -> Floats:
        """The twin, run over the log. It keeps no place of its own, so it has the robot's."""
        robot = self._robot
        poser = self._poses.poser
        measured = self._segments[0].measured
        signals = [name for name in READ if name in measured and np.isfinite(measured[name]).any()]
        twin = Twin(robot, self._world, signals=signals)
        self.notes += twin.assumptions
        state = RobotState.zeros(robot)
        qpos = np.full_like(self._poses.qpos, np.nan)
        for segment in self._segments:
            frames = self._frames(segment)
            wanted = self._rows[frames] - segment.rows.start
            for row, state.time in enumerate(segment.time.tolist()):
                for name in signals:
                    setattr(state, name, segment.measured[name][row])
                rest = np.isnan(state.joint_pos)
                state.joint_pos[rest] = robot.resting_pose()[rest] if rest.any() else 0.0
                state.joint_vel[rest] = 0.0
                if row == 0:
                    twin.reset(state)
                gap = twin.update(state, MotorCommand(segment.commands[row]))
                for at in frames[np.searchsorted(wanted, row) : np.searchsorted(wanted, row + 1)]:
                    if (base := twin.base_pose) is not None:
                        base[:2] = self._poses.qpos[at, poser.base][:2]
                    bases = None if base is None else base[None]
                    qpos[at] = poser.qpos(twin.state.joint_pos[None], bases)[0]
                    self.captions[at] = _describe(robot, gap)
                    progress((at + 1) / len(qpos))
        return qpos

    def prediction(self, horizon: float | None, progress: Progress = no_progress) -> Floats:
        """The log's commands, replayed open loop from the robot's state every `horizon` s."""
        robot = self._robot
        in_the_air, reason = hangs(robot, self._segments, self._world)
        if robot.floating:
            self.notes.append(reason)
        horizon = horizon or (math.inf if in_the_air else HORIZON)
        if horizon < math.inf:
            self.notes.append(f"the prediction starts again from the robot every {horizon:g} s")
        clips = []
        for index, segment in enumerate(self._segments):
            frames = self._frames(segment)
            periods = (self._log.time[self._rows[frames]] - segment.time[0] + 1e-6) // horizon
            clips += [(index, frames[periods == each]) for each in np.unique(periods)]
        qpos = np.full_like(self._poses.qpos, np.nan)
        replayer = Replayer(robot, Space([], self._world))
        for first in range(0, len(clips), CLIPS):
            some = clips[first : first + CLIPS]
            qpos[np.concatenate([frames for _, frames in some])] = self._replay(
                replayer, some, grounded=not in_the_air
            )
            progress((first + len(some)) / len(clips))
        if not (in_the_air or self._poses.travels):
            self.notes.append("the prediction starts without speed, and is shown at the same spot")
            start = self._poses.poser.base.start
            qpos[:, start : start + 2] = self._poses.qpos[:, start : start + 2]
        if np.isnan(qpos).any():
            self.notes.append("there is no ghost where commands are missing, or the model blows up")
        return qpos

    def _replay(
        self, replayer: Replayer, clips: list[tuple[int, Indices]], *, grounded: bool
    ) -> Floats:
        """Each clip is a segment's index and some frames. Gives the qpos of all those frames."""
        poser = self._poses.poser
        times = [self._log.time[self._rows[frames]] for _, frames in clips]
        starts = [(index, float(time[0])) for (index, _), time in zip(clips, times, strict=True)]
        period = tick_period(self._robot)
        duration = max(period, *(float(np.ptp(time)) for time in times))
        lead = max_delay(replayer.space)
        batch = SegmentBatch.cut(self._segments, starts, duration, period, lead, stride=1)
        if grounded:
            batch = replace(batch, base=np.array([self._base(frames[0]) for _, frames in clips]))
        found = replayer.play(np.zeros((1, 0)), batch, ("joint_pos", "base_pos", "base_quat"))
        which = np.repeat(np.arange(len(clips)), [len(time) for time in times])
        ticks = np.rint(np.concatenate([time - time[0] for time in times]) / period).astype(int)
        joints, imu_pos, imu_quat = (values[0, which, ticks] for values in found.values())
        if grounded:
            return poser.qpos(joints, poser.root(joints, imu_pos, imu_quat))
        shown = self._poses.qpos[np.concatenate([frames for _, frames in clips])]
        return poser.qpos(joints, shown[:, poser.base] if self._robot.floating else None)

    def _base(self, frame: int) -> Floats:
        """(13,) the root's qpos as shown, and its qvel: in the world, then in its own frame.

        Velocities that the log lacks are central differences of the poses shown.
        """
        robot = self._robot
        model = robot.source.model
        qpos = self._poses.qpos
        pose = qpos[frame, self._poses.poser.base]
        before, after = max(frame - 1, 0), min(frame + 1, len(qpos) - 1)
        elapsed = float(np.diff(self._log.time[self._rows[[before, after]]])[0])
        qvel = np.zeros(model.nv)
        if elapsed > 0:
            mujoco.mj_differentiatePos(model, qvel, elapsed, qpos[before], qpos[after])
        twist = qvel[model.body_dofadr[robot.root_body] :][:6]
        if (gyro := held(self._log.rows(self._rows[[frame]]), "base_ang_vel")) is not None:
            twist[3:] = rotate(inverse(robot.root_in_imu), gyro[0])
        return np.concatenate([pose, twist])
