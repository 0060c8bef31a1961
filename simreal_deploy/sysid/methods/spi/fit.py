"""The method `spi`: a search on a few clips, then a polish on all, then a check on others."""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field

from simreal_deploy.common import schema
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sysid.core.clips import Clips, evenly, parted
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Fit, Problem
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.core.replayer import max_delay
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization, Uncertainty, assess
from simreal_deploy.sysid.methods.spi.check import check
from simreal_deploy.sysid.methods.spi.footing import walking_runs
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective
from simreal_deploy.sysid.methods.spi.polish import (
    CLOSE,
    FAR,
    FINAL,
    NEAR,
    Polished,
    Round,
    polish,
    settle_starts,
)
from simreal_deploy.sysid.methods.spi.search import POPULATION, search
from simreal_deploy.sysid.methods.spi.starts import DOUBTS, cut_clips

WORDS = (
    "command_delay",
    *("bodies.added_mass", "bodies.com_offset", "bodies.inertia_stretch", "bodies.inertia_shear"),
    "joints.strength",
    # Held at a wrong value, these would pass for mass and strength.
    *(f"joints.{name}:shared" for name in ("friction", "damping", "armature")),
    *("ground_friction", "ground_softness"),
)
SATURATION = "joints.saturation:shared"
MIN_CLIPS = 10
ROUGH_ROUNDS = (FAR, FAR, NEAR)
START_STEPS = 2
# At an effort of 1:
GENERATIONS = 12
SEARCH_CLIPS = 8
ROUGH_CLIPS = 12
MAX_CLIPS = 48


class SpiSettings(schema.Section):
    clip: float = Field(0.2, ge=0.04, le=2.0)
    """s. Longer clips lean less on their starts, and more on the model of contact."""
    trust_odom: bool = False
    """Start from the log's base velocity, as from motion capture, in place of an estimate."""


def default_words(robot: Robot) -> tuple[str, ...]:
    return (*WORDS, SATURATION) if np.isfinite(robot.model_max_torque).all() else WORDS


def fit(problem: Problem, work: FitContext) -> Fit:
    robot = problem.robot
    settings = problem.settings(SpiSettings)
    work.show(0.0, "finding the feet")
    runs = walking_runs(robot, problem.runs, problem.say, trust_odom=settings.trust_odom)
    space = select(robot, problem.words or default_words(robot), problem.base)
    clips = cut_clips(robot, runs, settings.clip, max_delay(space))
    if clips is None or len(clips) < MIN_CLIPS:
        found = f"has {len(clips or ())} clips of {settings.clip:g} s in which the robot walks"
        raise InputError(
            f"{found}, and {MIN_CLIPS} are needed; record for longer", file=runs[0].path
        )
    rest, held = parted(len(clips), problem.seed)
    most = _scaled(MAX_CLIPS, problem.effort)
    used = rest[evenly(len(rest), most)]
    held = held[evenly(len(held), most // 2)]
    solved = _solve(problem, work, space, clips.take(used))
    work.show(0.98, "checking on held-out clips")
    unseen = WalkingObjective(robot, work, space, clips.take(held))
    scores, comparisons = check(unseen, solved.values, _usual(solved.shifts))
    notes = [
        f"Fitted {len(used)} clips of {settings.clip:g} s, and checked on {len(held)} others, "
        f"from {sum(run.duration for run in runs):.0f} s on its feet."
    ]
    if len(used) < len(rest):
        notes.append(f"{len(rest) - len(used)} clips were not used; a higher --effort takes more.")
    if len(used) < 1.5 * len(space):
        notes.append("The clips are few for so many parameters, so the intervals are rough.")
    return Fit(
        space=space,
        values=solved.values,
        uncertainty=_uncertainty(space, solved, clips.period),
        scores=scores,
        notes=notes,
        comparisons=comparisons,
    )


def _solve(problem: Problem, work: FitContext, space: Space, clips: Clips) -> Polished:
    count = len(clips)
    early = math.sqrt(problem.effort)
    few = _halved(clips.take(evenly(count, _scaled(SEARCH_CLIPS, early))))
    some = evenly(count, _scaled(ROUGH_CLIPS, early))
    generations = _scaled(GENERATIONS, early)
    # In replays of a whole clip.
    planned = generations * POPULATION * len(few) / 2 + count * (len(DOUBTS) + 1 + START_STEPS)
    planned += len(some) * sum(how.replays(len(space)) for how in ROUGH_ROUNDS)
    planned += count * (CLOSE.replays(len(space)) + FINAL.replays(len(space)))
    first = work.steps
    each = clips.ticks * Plant.tick_of(problem.robot)[0]

    def stage(own: Clips, doing: str) -> WalkingObjective:
        def advance() -> None:
            work.show(0.98 * min((work.steps - first) / each / planned, 1.0), doing)

        return WalkingObjective(problem.robot, work, space, own, advance)

    values, shift = search(stage(few, "searching with CMA-ES"), generations, problem.seed)
    shifts = np.tile(shift, (len(some), 1))
    misfit = stage(clips.take(some), "polishing on a few clips")
    for how in ROUGH_ROUNDS:
        values, shifts = _polish(misfit, values, shifts, how)[:2]
    every = np.tile(_usual(shifts), (count, 1))
    misfit = stage(clips, "polishing on all clips")
    every[some] = shifts
    settled = work.remember(lambda: {"shifts": settle_starts(misfit, values, every, START_STEPS)})
    values, shifts = _polish(misfit, values, settled["shifts"], CLOSE)[:2]
    return _polish(misfit, values, shifts, FINAL)


def _polish(misfit: WalkingObjective, values: Floats, shifts: Floats, how: Round) -> Polished:
    def compute() -> dict[str, Floats]:
        found = polish(misfit, values, shifts, how)._asdict()
        return {**found.pop("local")._asdict(), **found}

    found = misfit.work.remember(compute)
    local = Linearization(*(found.pop(name) for name in Linearization._fields))
    return Polished(local=local, **found)


def _uncertainty(space: Space, found: Polished, period: float) -> Uncertainty:
    """The scatter between clips, whose starts err independently, and what that cannot show."""
    scatter = assess(space, found.values, found.local, PRIOR)
    # All delays within one servo period give the same log.
    rounding = [period**2 / 12 * label.endswith("_delay") for label in space.labels]
    deviation = np.sqrt(scatter.deviation**2 + found.remainder**2 + rounding)
    return Uncertainty.of(
        space, found.values, deviation, scatter.unexcited, scatter.groups, scatter.correlation
    )


def _usual(shifts: Floats) -> Floats:
    """Only the depth to which feet sink is common to all starts."""
    return np.append(np.median(shifts[:, 0]), np.zeros(shifts.shape[1] - 1))


def _halved(clips: Clips) -> Clips:
    samples = max(1, clips.ticks // clips.stride // 2)
    return replace(
        clips,
        commands=clips.commands[:, : clips.lead + samples * clips.stride],
        measured={name: rows[:, : samples + 1] for name, rows in clips.measured.items()},
    )


def _scaled(count: int, effort: float) -> int:
    return max(math.ceil(count * effort), 4)
