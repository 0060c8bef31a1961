"""The method `spi`: a global search on a few clips, a refinement on all, and their validation."""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field

from simreal_deploy.common import schema
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.segment_batch import VALIDATION_ONE_IN, SegmentBatch, evenly_spaced
from simreal_deploy.recording.segments import train_validation_split
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import KEYS
from simreal_deploy.sysid.core.consider import ModelError, allowing_for, model_error
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.left_out import augment, uncertain_words
from simreal_deploy.sysid.core.method import Fit, Problem
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.core.replayer import max_delay
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization, Uncertainty, jackknife
from simreal_deploy.sysid.methods.spi.footing import walking_segments
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective
from simreal_deploy.sysid.methods.spi.refinement import (
    CLOSE,
    FAR,
    FINAL,
    NEAR,
    Phase,
    Refined,
    linearize,
    refine,
    settle_starts,
)
from simreal_deploy.sysid.methods.spi.search import POPULATION, search
from simreal_deploy.sysid.methods.spi.starts import START_SIGMAS, cut_clips
from simreal_deploy.sysid.methods.spi.validation import validate

DEFAULT_WORDS = (
    "command_delay",
    *("bodies.added_mass", "bodies.com_offset", "bodies.inertia_stretch", "bodies.inertia_shear"),
    "joints.strength",
    # Held at a wrong value, these would pass for mass and strength.
    *(f"joints.{name}:shared" for name in ("friction", "damping", "armature")),
    *("ground_friction", "ground_softness"),
)
SATURATION = "joints.saturation:shared"
MIN_CLIPS = 10
COARSE_PHASES = (FAR, FAR, NEAR)
START_STEPS = 2
SOLVED = 0.72  # of the work; the rest is for the intervals
# Each costs a replay for every joint or axis, and hardly shows in a walk.
NOT_CONSIDERED = ("joints.static_friction", "bodies.com_offset")
# At an effort of 1:
GENERATIONS = 12
SEARCH_CLIPS = 8
COARSE_CLIPS = 12
MAX_CLIPS = 48
LEFT_OUT_CLIPS = 24


class SpiSettings(schema.Section):
    clip: float = Field(0.2, ge=0.04, le=2.0)
    """s. Longer clips depend less on their initial states, and more on the model of contact."""
    trust_odom: bool = False
    """Start from the log's base velocity, as from motion capture, in place of an estimate."""


def default_words(robot: Robot) -> tuple[str, ...]:
    return (
        (*DEFAULT_WORDS, SATURATION) if np.isfinite(robot.model_max_torque).all() else DEFAULT_WORDS
    )


def fit(problem: Problem, work: FitContext) -> Fit:
    robot = problem.robot
    settings = problem.settings(SpiSettings)
    work.progress(0.0, "finding the feet")
    segments = walking_segments(
        robot, problem.segments, problem.say, trust_odom=settings.trust_odom
    )
    space = select(robot, problem.words or default_words(robot), problem.base)
    clips = cut_clips(robot, segments, settings.clip, max_delay(space))
    if clips is None or len(clips) < MIN_CLIPS:
        found = f"has {len(clips or ())} clips of {settings.clip:g} s in which the robot walks"
        raise InputError(
            f"{found}, and {MIN_CLIPS} are needed; record for longer", file=segments[0].path
        )
    split = train_validation_split(len(clips), VALIDATION_ONE_IN, seed=problem.seed)
    limit = _scaled(MAX_CLIPS, problem.effort)
    used = split.training[evenly_spaced(len(split.training), limit)]
    held_out = split.validation[evenly_spaced(len(split.validation), limit // 2)]
    solution = _solve(problem, work, space, clips.take(used))
    work.progress(SOLVED, "allowing for effects that are left out")
    error = _left_out_error(problem, work, space, clips.take(used), solution)
    work.progress(0.98, "checking on held-out clips")
    unseen = WalkingObjective(robot, work, space, clips.take(held_out))
    scores, comparisons = validate(unseen, solution.values, _common_shift(solution.shifts))
    notes = [
        f"Fitted {len(used)} clips of {settings.clip:g} s, and checked on {len(held_out)} others, "
        f"from {sum(segment.duration for segment in segments):.0f} s on its feet."
    ]
    if unused := len(split.training) - len(used):
        notes.append(f"{unused} clips were not used; a higher --effort takes more.")
    if len(used) < 1.5 * len(space):
        notes.append("The clips are few for so many parameters, so the intervals are rough.")
    return Fit(
        space=space,
        values=solution.values,
        uncertainty=allowing_for(
            error, space, solution.values, _uncertainty(space, solution, clips.period)
        ),
        scores=scores,
        notes=notes,
        comparisons=comparisons,
    )


def _solve(problem: Problem, work: FitContext, space: Space, clips: SegmentBatch) -> Refined:
    """CMA-ES on a few half clips, then Gauss-Newton on a few whole clips, and then on all."""
    count = len(clips)
    early_effort = math.sqrt(problem.effort)
    searched = _first_half(clips.take(evenly_spaced(count, _scaled(SEARCH_CLIPS, early_effort))))
    coarse = evenly_spaced(count, _scaled(COARSE_CLIPS, early_effort))
    generations = _scaled(GENERATIONS, early_effort)
    # Progress is counted in replays of a whole clip.
    planned = generations * POPULATION * len(searched) / 2 + count * (
        len(START_SIGMAS) + 1 + START_STEPS
    )
    planned += len(coarse) * sum(phase.replays(len(space)) for phase in COARSE_PHASES)
    planned += count * (CLOSE.replays(len(space)) + FINAL.replays(len(space)))
    steps_before = work.steps
    steps_per_replay = clips.ticks * Plant.tick_of(problem.robot)[0]

    def objective_on(own_clips: SegmentBatch, doing: str) -> WalkingObjective:
        def report() -> None:
            replays = (work.steps - steps_before) / steps_per_replay
            work.progress(SOLVED * min(replays / planned, 1.0), doing)

        return WalkingObjective(problem.robot, work, space, own_clips, report)

    values, shift = search(
        objective_on(searched, "searching with CMA-ES"), generations, problem.seed
    )

    objective = objective_on(clips.take(coarse), "refining on a few clips")
    coarse_shifts = np.tile(shift, (len(coarse), 1))
    for phase in COARSE_PHASES:
        values, coarse_shifts, _, _ = _refine(objective, values, coarse_shifts, phase)

    objective = objective_on(clips, "refining on all clips")
    shifts = np.tile(_common_shift(coarse_shifts), (count, 1))
    shifts[coarse] = coarse_shifts
    saved = work.remember(lambda: {"shifts": settle_starts(objective, values, shifts, START_STEPS)})
    close = _refine(objective, values, saved["shifts"], CLOSE)
    return _refine(objective, close.values, close.shifts, FINAL)


def _refine(objective: WalkingObjective, values: Floats, shifts: Floats, phase: Phase) -> Refined:
    """`refine`, with a checkpoint."""

    def compute() -> dict[str, Floats]:
        fields = refine(objective, values, shifts, phase)._asdict()
        return {**fields.pop("linearization")._asdict(), **fields}

    saved = objective.work.remember(compute)
    linearization = Linearization(*(saved.pop(name) for name in Linearization._fields))
    return Refined(linearization=linearization, **saved)


def _uncertainty(space: Space, solution: Refined, period: float) -> Uncertainty:
    """The jackknife's variance over clips, plus the step not yet taken and a delay's rounding."""
    scatter = jackknife(space, solution.values, solution.linearization, PRIOR)
    # All delays within one servo period give the same log, so the error is uniform over one.
    rounding = [period**2 / 12 if label.endswith("_delay") else 0.0 for label in space.labels]
    deviation = np.sqrt(scatter.deviation**2 + solution.next_step**2 + rounding)
    return Uncertainty.of(
        space, solution.values, deviation, scatter.unexcited, scatter.groups, scatter.correlation
    )


def _left_out_error(
    problem: Problem, work: FitContext, space: Space, clips: SegmentBatch, solution: Refined
) -> ModelError:
    """The consider analysis, from one more Jacobian on some of the fitted clips."""
    words = uncertain_words([key for key in KEYS if key not in NOT_CONSIDERED])
    augmented = augment(problem.robot, space, solution.values, [*words, "bodies.com_offset"])
    chosen = evenly_spaced(len(clips), _scaled(LEFT_OUT_CLIPS, problem.effort))
    objective = WalkingObjective(problem.robot, work, augmented.space, clips.take(chosen))

    def compute() -> dict[str, Floats]:
        linearization = linearize(objective, augmented.values, solution.shifts[chosen])
        return model_error(augmented, linearization, PRIOR)._asdict()

    return ModelError(**work.remember(compute))


def _common_shift(shifts: Floats) -> Floats:
    """(6,) what all initial states share: only the depth to which the feet sink in."""
    return np.append(np.median(shifts[:, 0]), np.zeros(shifts.shape[1] - 1))


def _first_half(clips: SegmentBatch) -> SegmentBatch:
    samples = max(1, clips.ticks // clips.stride // 2)
    return replace(
        clips,
        commands=clips.commands[:, : clips.lead + samples * clips.stride],
        measured={name: rows[:, : samples + 1] for name, rows in clips.measured.items()},
    )


def _scaled(count: int, effort: float) -> int:
    return max(math.ceil(count * effort), 4)
