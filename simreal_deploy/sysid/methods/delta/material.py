"""The clips that a delta model learns from, and those that it is checked on."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.command import KP, TORQUE
from simreal_deploy.sysid.core.clips import Clips, evenly, parted, tiling
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import max_delay, tick_period
from simreal_deploy.sysid.methods.actuator.learn import MIN_JOINT_SAMPLES
from simreal_deploy.sysid.methods.delta.check import replay_errors
from simreal_deploy.sysid.methods.spi.footing import walking_runs
from simreal_deploy.sysid.methods.spi.starts import DOUBTS, cut_clips, shifted, true_bases

IN_THE_AIR, ON_THE_GROUND = 1.0, 0.6  # s of a clip; nothing guides a base, which soon strays
MIN_CLIPS = 10
MAX_TICKS = 100_000  # of all clips, at an effort of 1
DEPTHS = np.linspace(0.0, 0.02, 11)  # m by which feet may have sunk in
PROBED = 20  # clips on which each depth is tried


class Material(NamedTuple):
    learnt: Clips
    held: Clips
    joints: list[str]
    """Those that were logged and driven."""
    note: str


def gather(
    problem: Problem, work: FitContext, space: Space, duration: float | None, *, trust_odom: bool
) -> Material:
    """`space` has no parameters, and the world that is to be corrected."""
    robot = problem.robot
    runs = problem.runs
    delay = max_delay(space)
    in_the_air, why = hangs(robot, runs, space.base)
    if robot.floating:
        problem.say(why)
    duration = duration or (IN_THE_AIR if in_the_air else ON_THE_GROUND)
    clips = None
    if not in_the_air:
        runs = walking_runs(robot, runs, problem.say, trust_odom=trust_odom)
        clips = cut_clips(robot, runs, duration, delay)
    elif runs := [run for run in runs if run.duration >= duration / 2]:
        clips = Clips.cut(runs, tiling(runs, duration), duration, tick_period(robot), delay)
    if clips is None or len(clips) < MIN_CLIPS:
        found = f"has {len(clips or ())} clips of {duration:g} s, and {MIN_CLIPS} are needed"
        raise InputError(f"{found}; record for longer", file=problem.logs[0].path)
    most = max(MIN_CLIPS, math.ceil(problem.effort * MAX_TICKS / clips.ticks))
    unused = max(len(clips) - most, 0)
    clips = clips.take(evenly(len(clips), most))
    rest, held = parted(len(clips), problem.seed)
    if not in_the_air:
        clips = replace(clips, base=true_bases(robot, space, np.zeros((len(clips), 0)), clips))
        probed = clips.take(rest[evenly(len(rest), PROBED)])
        depth = work.remember(lambda: {"depth": _usual_depth(work, space, probed)})["depth"]
        clips = _sunk(clips, float(depth))
    note = f"Learnt from {len(rest)} clips of {duration:g} s, and checked on {len(held)} others."
    note += f" {unused} more were not used; a higher --effort takes more." if unused else ""
    return Material(clips.take(rest), clips.take(held), _joints(problem, clips.take(rest)), note)


def _sunk(clips: Clips, depth: float) -> Clips:
    assert clips.base is not None
    shifts = np.zeros((len(clips), len(DOUBTS)))
    shifts[:, 0] = -depth / DOUBTS[0]
    return replace(clips, base=shifted(clips.base, shifts))


def _usual_depth(work: FitContext, space: Space, clips: Clips) -> float:
    """The one that suits the world without a correction best."""
    errors = [replay_errors(work, space, _sunk(clips, depth))["joint_pos"] for depth in DEPTHS]
    return float(DEPTHS[np.argmin(np.median(np.nansum(np.square(errors), axis=(2, 3)), axis=1))])


def _joints(problem: Problem, clips: Clips) -> list[str]:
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
