"""The clips on which a delta model is trained and validated."""

import math
from dataclasses import replace

import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.recording.segment_batch import (
    VALIDATION_ONE_IN,
    SegmentBatch,
    evenly_spaced,
    tiling,
)
from simreal_deploy.recording.segments import Dataset, train_validation_split
from simreal_deploy.robot.command import KP, TORQUE
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import max_delay, tick_period
from simreal_deploy.sysid.methods.actuator.learn import MIN_JOINT_SAMPLES
from simreal_deploy.sysid.methods.delta.validation import replay_errors
from simreal_deploy.sysid.methods.spi.footing import walking_segments
from simreal_deploy.sysid.methods.spi.starts import START_SIGMAS, cut_clips, shifted, true_bases

HANGING_CLIP = 1.0  # s
WALKING_CLIP = 0.6  # s: nothing guides the base, which soon drifts away
MIN_CLIPS = 10
MAX_TICKS = 100_000  # of all clips, at an effort of 1
DEPTHS = np.linspace(0.0, 0.02, 11)  # m by which the feet may have sunk in
DEPTH_CLIPS = 20  # on which each depth is tried


def clip_dataset(
    problem: Problem, work: FitContext, space: Space, duration: float | None, *, trust_odom: bool
) -> tuple[Dataset[SegmentBatch], str]:
    """The clips, and a note on them. `space` is the world to correct, with no parameters."""
    robot = problem.robot
    segments = problem.segments
    delay = max_delay(space)
    in_the_air, reason = hangs(robot, segments, space.base)
    if robot.floating:
        problem.say(reason)
    duration = duration or (HANGING_CLIP if in_the_air else WALKING_CLIP)
    clips = None
    if not in_the_air:
        segments = walking_segments(robot, segments, problem.say, trust_odom=trust_odom)
        clips = cut_clips(robot, segments, duration, delay)
    elif segments := [segment for segment in segments if segment.duration >= duration / 2]:
        starts = tiling(segments, duration)
        clips = SegmentBatch.cut(segments, starts, duration, tick_period(robot), delay)
    if clips is None or len(clips) < MIN_CLIPS:
        found = f"has {len(clips or ())} clips of {duration:g} s, and {MIN_CLIPS} are needed"
        raise InputError(f"{found}; record for longer", file=problem.logs[0].path)
    limit = max(MIN_CLIPS, math.ceil(problem.effort * MAX_TICKS / clips.ticks))
    unused = max(len(clips) - limit, 0)
    clips = clips.take(evenly_spaced(len(clips), limit))
    split = train_validation_split(len(clips), VALIDATION_ONE_IN, seed=problem.seed)
    if not in_the_air:
        clips = replace(clips, base=true_bases(robot, space, np.zeros((len(clips), 0)), clips))
        sample = clips.take(split.training[evenly_spaced(len(split.training), DEPTH_CLIPS)])
        depth = work.remember(lambda: {"depth": _best_depth(work, space, sample)})["depth"]
        clips = _lowered(clips, float(depth))
    note = (
        f"Learnt from {len(split.training)} clips of {duration:g} s, "
        f"and checked on {len(split.validation)} others."
    )
    if unused:
        note += f" {unused} more were not used; a higher --effort takes more."
    return split.map(clips.take), note


def _lowered(clips: SegmentBatch, depth: float) -> SegmentBatch:
    assert clips.base is not None
    shifts = np.zeros((len(clips), len(START_SIGMAS)))
    shifts[:, 0] = -depth / START_SIGMAS[0]
    return replace(clips, base=shifted(clips.base, shifts))


def _best_depth(work: FitContext, space: Space, clips: SegmentBatch) -> float:
    """m: the feet's initial depth that gives the uncorrected world its lowest median error."""
    errors = [replay_errors(work, space, _lowered(clips, depth))["joint_pos"] for depth in DEPTHS]
    return float(DEPTHS[np.argmin(np.median(np.nansum(np.square(errors), axis=(2, 3)), axis=1))])


def correctable_joints(problem: Problem, clips: SegmentBatch) -> list[str]:
    """The joints that are both logged and driven for long enough."""
    commands = clips.commands[:, clips.lead :: clips.stride]
    driven = (commands[:, :, KP] > 0) | (commands[:, :, TORQUE] != 0)
    samples = (driven & np.isfinite(clips.measured["joint_pos"][:, 1:])).sum(axis=(0, 1))
    names = np.array(problem.robot.joint_names)
    enough = samples >= 2 * MIN_JOINT_SAMPLES
    lack = f"logged and driven for {2 * MIN_JOINT_SAMPLES} samples"
    if not enough.any():
        raise InputError(
            f"has no joint that is {lack}; record for longer", file=problem.logs[0].path
        )
    if not enough.all():
        problem.say(f"{listed(names[~enough])}: not {lack}, so left uncorrected")
    return [str(name) for name in names[enough]]
