"""DROPO's transitions: short clips, replayed from their logged start and compared at their end."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.passive import PASSIVE, passive_joints
from simreal_deploy.sysid.core.replayer import tick_period
from simreal_deploy.sysid.methods.spi.footing import FOOT_CONTACT, walking_segments
from simreal_deploy.sysid.methods.spi.starts import cut_clips

HORIZON = 0.1  # s: over a single sample of a fast log, noise hides what the parameters do
MIN_TRANSITIONS = 4
SPEED_STEP = 0.02  # rad/s or m/s: about the noise of a joint's speed


def outputs_at(values: Mapping[str, Floats], signals: Sequence[str], sample: int = -1) -> Floats:
    """(..., clips, outputs): the signals side by side, by default at each clip's end."""
    return np.concatenate([values[name][..., sample, :] for name in signals], axis=-1)


def output_columns(clips: SegmentBatch, signals: Sequence[str], signal: str) -> Indices:
    """Where one of the signals is among the outputs."""
    sizes = [clips.measured[name].shape[2] for name in signals]
    return np.flatnonzero(np.repeat(signals, sizes) == signal)


def with_raised_speeds(clips: SegmentBatch) -> SegmentBatch:
    """All clips once for each joint, with that joint's initial speed raised by `SPEED_STEP`."""
    count, _, joints = clips.measured["joint_vel"].shape
    copies = clips.take(np.tile(np.arange(count), joints))
    copies.measured["joint_vel"][:, 0] += SPEED_STEP * np.eye(joints).repeat(count, axis=0)
    return copies


def usable_segments(
    robot: Robot, segments: Sequence[Segment], base: World, say: Callable[[str], None]
) -> list[Segment]:
    """The segments; of a robot on the ground, only the parts in which its feet bear it."""
    if (names := passive_joints(robot)) and not all("passive_pos" in r.measured for r in segments):
        say(f"joints without a motor start at rest, as a log lacks them: {', '.join(names)}")
    if robot.floating:
        in_the_air, reason = hangs(robot, segments, base)
        say(reason)
        if not in_the_air:
            say("each clip starts from an estimated base, which can bias masses; spi corrects it")
            return walking_segments(robot, segments, lambda note: say(note.partition("; --set")[0]))
    return list(segments)


def default_horizon(segments: Sequence[Segment]) -> float:
    """s: a whole number of samples, for which most segments are long enough."""
    period = float(np.median([segment.period for segment in segments]))
    typical = float(np.median([segment.duration for segment in segments]))
    return period * max(1, round(min(HORIZON, typical) / period))


def compared_signals(segments: Sequence[Segment]) -> tuple[str, ...]:
    wanted = ["joint_pos", "joint_vel", *PASSIVE]
    if FOOT_CONTACT in segments[0].measured:
        wanted.append("base_ang_vel")
    return tuple(name for name in wanted if all(name in segment.measured for segment in segments))


def cut_transitions(
    robot: Robot,
    segments: Sequence[Segment],
    *,
    horizon: float,
    max_delay: float,
    limit: int,
    seed: int,
) -> SegmentBatch:
    """Clips that neither overlap nor pass a segment's end: a random `limit`, if there are more."""

    def drawn(count: int) -> Indices:
        if count < MIN_TRANSITIONS:
            problem = f"has too few unbroken clips of {horizon:g} s to fit and to check"
            remedy = "record for longer, or lower it with --set horizon=S"
            raise InputError(f"{problem}; {remedy}", file=segments[0].path)
        return np.sort(np.random.default_rng(seed).permutation(count)[:limit])

    if FOOT_CONTACT in segments[0].measured:
        clips = cut_clips(robot, segments, horizon, max_delay)
        which = drawn(len(clips) if clips else 0)
        assert clips
        return clips.take(which)
    period = tick_period(robot)
    ticks = max(1, int(horizon / period + 1e-3))
    starts = []
    for index, segment in enumerate(segments):
        times = segment.time[:: max(1, round(horizon / segment.period))]
        times = times[times >= segment.time[0] + max_delay]  # earlier ones answer unlogged commands
        starts += [
            (index, float(t)) for t in times if t + ticks * period <= segment.time[-1] + 1e-6
        ]
    starts = [starts[at] for at in drawn(len(starts))]
    return SegmentBatch.cut(segments, starts, ticks * period, period, max_delay, ticks)
