"""Decides from a log whether a robot with a floating base hung, or was on the ground."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.recording.segment_batch import SegmentBatch, tiling
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import Replayer, max_delay, tick_period

CLIP = 0.3  # s
MAX_CLIPS = 24
TRAVEL = 0.5  # m: further than a robot swings on a rope


def on_the_ground(robot: Robot, clips: SegmentBatch) -> SegmentBatch:
    """The same clips, each starting upright and at rest, just touching the ground."""
    plant = Plant(robot)
    bases = np.zeros((len(clips), 13))
    first = clips.measured["joint_pos"][:, 0]
    poses = np.where(np.isnan(first), robot.resting_pose(), first)
    bases[:, :7] = [plant.standing_base(pose, np.zeros(2)) for pose in poses]
    return replace(clips, base=bases)


def hangs(robot: Robot, segments: Sequence[Segment], world: World) -> tuple[bool, str]:
    """Whether the base is held in the air, and the reason in words.

    The IMU cannot tell a robot that stands still from one that hangs. So short clips are replayed
    both ways, and the replay with the smaller joint error decides.
    """
    if not robot.floating:
        return True, "the base is fixed"
    for segment in segments:
        places = segment.measured.get("base_pos", np.zeros((1, 3)))[:, :2]
        if (np.linalg.norm(places - places[0], axis=1) > TRAVEL).any():
            return False, "the base travels"
    space = Space([], world)
    starts = tiling(segments, CLIP)
    starts = starts[:: -(-len(starts) // MAX_CLIPS)]
    clips = SegmentBatch.cut(segments, starts, CLIP, tick_period(robot), max_delay(space))
    measured = clips.measured["joint_pos"]
    replayer = Replayer(robot, space)
    errors = []
    for each in (clips, on_the_ground(robot, clips)):
        found = replayer.play(np.zeros((1, 0)), each, ["joint_pos"])["joint_pos"][0]
        error = np.abs(np.nan_to_num(found, nan=1e3) - measured)
        errors.append(1e3 * float(np.median(np.nanmean(error, axis=(1, 2)))))
    figures = f"replays are {errors[0]:.0f} mrad off in the air, and {errors[1]:.0f} on the ground"
    if errors[0] < errors[1]:
        return True, f"the robot hangs ({figures})"
    return False, f"the robot is on the ground ({figures})"
