"""The method `dropo`: a fit to the training clips, their validation, and a fit to all clips."""

import bisect
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.distribution import SIGMAS
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.schema import Positive, Section
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Segment, segment_dataset
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Fit, Problem
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.core.replayer import max_delay
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization, jackknife
from simreal_deploy.sysid.methods.dropo.likelihood import (
    DistributionBounds,
    Estimate,
    Surrogate,
    maximum_likelihood,
    sigma_points,
)
from simreal_deploy.sysid.methods.dropo.search import ROUNDS, initial_estimate, search
from simreal_deploy.sysid.methods.dropo.transitions import (
    compared_signals,
    cut_transitions,
    default_horizon,
    outputs_at,
    usable_segments,
    with_raised_speeds,
)
from simreal_deploy.sysid.methods.dropo.validation import Validation
from simreal_deploy.sysid.methods.spi.footing import FOOT_CONTACT

DEFAULT_WORDS = ("command_delay", "joints.armature", "joints.damping", "joints.friction")
ROUND_STEPS = 400_000  # physics steps of one round
MIN_CLIPS = 60
MAX_CLIPS = 1600
TARGET_PARTS = 16  # into which the logs are divided; a quarter of them is held out
MIN_BLOCKS = 4  # of the jackknife: with fewer segments than this, each part is a block
MAX_BLOCKS = 32
PRECISION = 1e-4  # of a signal's change over a clip: no replay is trusted further


class DropoSettings(Section):
    epsilon: Positive | None = None
    """One variance for every signal, in its own unit squared. Unset: each one's is estimated."""
    horizon: Positive | None = None
    """s of a clip."""


def fit(problem: Problem, work: FitContext) -> Fit:
    settings = problem.settings(DropoSettings)
    robot = problem.robot
    segments = usable_segments(robot, problem.segments, problem.base, problem.say)
    words = list(problem.words)
    if not words:
        words = list(DEFAULT_WORDS)
        if FOOT_CONTACT in segments[0].measured:
            words.append("bodies.added_mass")
        problem.say(f"fitting {', '.join(words)}; --fit chooses others")
    space = select(robot, words, problem.base)
    signals = compared_signals(segments)
    horizon = settings.horizon or default_horizon(segments)
    part_duration = max(sum(segment.duration for segment in segments) / TARGET_PARTS, 3 * horizon)
    dataset = segment_dataset(segments, part_duration, seed=problem.seed)
    joints = len(robot.joint_names)
    steps = (1 + 2 * len(space) + joints) * max(horizon / robot.source.model.opt.timestep, 1.0)
    limit = max(MIN_CLIPS, round(problem.effort * min(ROUND_STEPS / steps, MAX_CLIPS)))
    cut = functools.partial(
        cut_transitions, robot, horizon=horizon, max_delay=max_delay(space), seed=problem.seed
    )
    training = cut(dataset.training, limit=limit)
    held_out = cut(dataset.validation, limit=max(MIN_CLIPS, limit // 3))
    bounds = _bounds(space, training, signals, settings.epsilon)
    simulate = functools.partial(_simulate, work, signals, space)

    trained = search(
        functools.partial(simulate, training),
        initial_estimate(bounds, joints),
        bounds,
        _stage(work, 0.0, "fitting"),
    ).estimate

    work.progress(0.45, "checking on held-out clips")
    simulate_base = functools.partial(_simulate, work, signals, Space([], problem.base))
    base = Estimate(np.zeros(0), np.zeros(0), trained.epsilon, np.ones(joints))
    base = maximum_likelihood(simulate_base(training, base), base, bounds, 0.0)
    validation = Validation(
        space,
        held_out,
        signals,
        before=(base, simulate_base(held_out, base)),
        after=(trained, simulate(held_out, trained)),
    )

    # A spread between segments is only as well known as they are many, so all of them are used.
    parts = sorted([*dataset.training, *dataset.validation], key=_position)
    clips = cut(parts, limit=limit)
    estimate, surrogate, converged = search(
        functools.partial(simulate, clips), trained, bounds, _stage(work, 0.55, "fitting all clips")
    )
    values = space.from_unit(estimate.mean)
    linearization = _linearize(surrogate, estimate, _blocks(segments, parts, clips))
    uncertainty = jackknife(space, values, linearization, PRIOR)
    spread = np.hypot(estimate.sigma * (space.high - space.low), uncertainty.deviation)
    notes = [
        f"{len(training)} clips of {training.ticks * training.period:g} s were fitted, and "
        f"{len(held_out)} others checked on; then {len(clips)} from all of the logs were fitted.",
        *validation.notes(estimate, epsilon_given=settings.epsilon is not None),
    ]
    if not converged:
        notes.append(f"The search had not converged after {ROUNDS} rounds.")
    return Fit(
        space=space,
        values=values,
        uncertainty=uncertainty,
        spread=np.minimum(spread, _max_spread(problem, space, values)) * ~uncertainty.unexcited,
        scores=validation.scores(),
        notes=notes,
        plots=functools.partial(validation.plots, estimate),
    )


def _stage(work: FitContext, start: float, name: str) -> Progress:
    """For one of the two searches, which keeps its name in front of each round's."""
    return lambda fraction, doing="": work.progress(start + 0.45 * fraction, f"{name}, {doing}")


def _simulate(
    work: FitContext, signals: Sequence[str], space: Space, clips: SegmentBatch, estimate: Estimate
) -> Surrogate:
    """Replay each clip at the sigma points, and at the mean with each initial speed raised."""

    def play() -> dict[str, Floats]:
        values = space.from_unit(sigma_points(estimate))
        ends = outputs_at(work.play(space, values, clips, signals), signals)
        raised = work.play(space, values[:1], with_raised_speeds(clips), signals)
        raised_ends = outputs_at(raised, signals).reshape(-1, *ends.shape[1:])
        return {"outputs": np.concatenate([ends, raised_ends])}

    logged = outputs_at(clips.measured, signals)
    return Surrogate.of(estimate, work.remember(play)["outputs"], logged)


def _bounds(
    space: Space, clips: SegmentBatch, signals: Sequence[str], epsilon: float | None
) -> DistributionBounds:
    changes = outputs_at(clips.measured, signals) - outputs_at(clips.measured, signals, sample=0)
    mean_squares = np.square(np.nan_to_num(changes)).mean(axis=0)
    nominal = space.to_unit(space.nominal)
    if epsilon:
        return DistributionBounds(nominal, *np.full((2, len(mean_squares)), epsilon))
    floor = np.maximum(PRECISION**2 * mean_squares, 1e-18)
    return DistributionBounds(nominal, floor, np.full(len(floor), np.inf))


def _position(segment: Segment) -> tuple[Path, int]:
    return segment.path, segment.rows.start


def _blocks(segments: Sequence[Segment], parts: Sequence[Segment], clips: SegmentBatch) -> Indices:
    """(clips,) each one's jackknife block. Clips of one segment share their parameters' draw."""
    sources = clips.origins[:, 0].astype(np.intp)
    if len(segments) >= MIN_BLOCKS:
        starts = sorted(map(_position, segments))
        sources = np.array([bisect.bisect(starts, _position(part)) for part in parts])[sources]
    used, ranks = np.unique(sources, return_inverse=True)
    return np.asarray(ranks * min(len(used), MAX_BLOCKS) // len(used))


def _linearize(surrogate: Surrogate, estimate: Estimate, blocks: Indices) -> Linearization:
    """The normal equations of the means, in whitened errors, summed over each block's clips."""
    whitening = surrogate.whitening(estimate)
    errors = (whitening @ surrogate.errors(estimate)[..., None])[..., 0]
    by_clip = Linearization.of((whitening @ surrogate.jacobian).swapaxes(1, 2), errors)
    members = (blocks == np.unique(blocks)[:, None]).astype(float)
    return Linearization(*(np.tensordot(members, part, 1) for part in by_clip))


def _max_spread(problem: Problem, space: Space, values: Floats) -> Floats:
    """The deviations at which a draw could remove nearly all of a body's mass, or of a gain."""
    model = problem.robot.source.model
    margins = np.where(space.low > 0, values, np.inf)
    masses = {model.body(at).name: model.body_mass[at] for at in range(1, model.nbody)}
    for at, parameter in enumerate(space.parameters):
        if parameter.entry.key == "bodies.added_mass":
            mass = masses.get(parameter.entry.pattern, -parameter.low)
            margins[at] = max(mass + values[at], 0.0)
    return np.asarray(margins / (SIGMAS + 1.0))
