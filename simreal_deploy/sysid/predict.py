"""Open-loop prediction: what a model in a world does with a log's commands."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simreal_deploy.analysis.log_joints import shared_joints
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.plant import BLEW_UP, Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.hanging import hangs, on_the_ground
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.core.replayer import Replayer, max_delay, tick_period

PREDICTED = ("joint_pos", "joint_vel", "joint_torque")


def predict(
    robot: Robot,
    world: World,
    segment: Segment,
    signals: Sequence[str] = ("joint_pos",),
    *,
    grounded: bool = False,
) -> dict[str, Floats]:
    """Replay a segment from its first state. Each signal is (T, size), at the segment's times."""
    space = Space([], world)
    period = tick_period(robot)
    starts = [(0, float(segment.time[0]))]
    clips = SegmentBatch.cut(
        [segment], starts, segment.duration, period, max_delay(space), stride=1
    )
    clips = on_the_ground(robot, clips) if grounded else clips
    found = Replayer(robot, space).play(np.zeros((1, 0)), clips, signals)
    grid = segment.time[0] + period * np.arange(clips.ticks + 1)
    return {
        name: np.transpose([np.interp(segment.time, grid, column) for column in rows[0, 0].T])
        for name, rows in found.items()
    }


def predict_log(
    robot: Robot, world: World, log: Log, say: Callable[[str], None] = lambda _: None
) -> dict[str, Floats]:
    """Each signal, (T, joints), in the log's own row and joint order.

    A value is NaN where the log has no command, or the robot has no such joint.
    """
    Draw(world, robot, 1)  # an error raised here names the world's file
    segments, notes = replayable_segments(log, robot)
    if world.networks():
        notes += Plant(robot, world=deterministic(world)).motors.assumptions
    in_the_air, reason = hangs(robot, segments, world)
    if robot.floating:
        drifting = "; it starts upright and at rest, and with no policy it may soon fall"
        notes.append(reason if in_the_air else reason + drifting)
    if deterministic(world).content() != world.content():
        notes.append("each distribution is at its centre, with no noise, jitter, loss or pushes")
    if deterministic(world).objects != world.objects:
        notes.append("objects that are loose or placed at random are left out")
    if len(segments) > 1:
        notes.append(f"the log has {len(segments)} segments, each replayed from its first state")
    for note in notes:
        say(note)
    columns, joints = shared_joints(robot, log.joint_names)
    found = {name: np.full((len(log), len(log.joint_names)), np.nan) for name in PREDICTED}
    for segment in segments:
        for name, rows in predict(
            robot, world, segment, PREDICTED, grounded=not in_the_air
        ).items():
            if np.isnan(rows).any():
                raise SimrealError(BLEW_UP)
            found[name][segment.rows, columns] = rows[:, joints]
    return found


def error_lines(robot: Robot, log: Log, predicted: Floats) -> Iterator[str]:
    """The RMSE and MAE of the predicted positions, for each joint and then for all together."""
    errors = 1e3 * (predicted - log.columns["joint_pos"])
    columns = np.flatnonzero(np.isfinite(errors).any(axis=0))
    names = [log.joint_names[at] for at in columns]
    units = ["mm" if robot.slides[robot.index(name)] else "mrad" for name in names]
    whole = "all joints", " or ".join(dict.fromkeys(units)), errors
    width = max(map(len, [*names, whole[0]]))
    for name, unit, error in [*zip(names, units, errors.T[columns], strict=True), whole]:
        rms = np.sqrt(np.nanmean(np.square(error)))
        mean = np.nanmean(np.abs(error))
        yield f"{name:<{width}}  RMSE {rms:7.2f}  MAE {mean:7.2f} {unit}"
