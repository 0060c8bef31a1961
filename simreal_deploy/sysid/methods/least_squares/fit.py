"""The method `least-squares`: model selection on a training set, then a final fit to all data."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.recording.segments import Dataset
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.consider import allowing_for
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Comparison, Fit, Problem, Score
from simreal_deploy.sysid.core.replayer import max_delay
from simreal_deploy.sysid.methods.least_squares.budget import Budget
from simreal_deploy.sysid.methods.least_squares.clip_sampler import ClipSampler, logged_seconds
from simreal_deploy.sysid.methods.least_squares.final_fit import final_fit, left_out_error
from simreal_deploy.sysid.methods.least_squares.limbs import Limbs
from simreal_deploy.sysid.methods.least_squares.measures import TEMPERATURE, measures_for
from simreal_deploy.sysid.methods.least_squares.model_selection import (
    SELECTION_BUDGET,
    Candidate,
    ModelSelection,
    total_weight,
)
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective, decoupled
from simreal_deploy.sysid.methods.least_squares.stages import Stage, default_stages, space_of

SPAN = 2.0  # s: the longest clip
THERMAL_CLIP_DURATION = 60.0  # s: the longest one where temperatures are fitted
PROBE_CLIPS = 6  # on which the coupling between limbs is measured
# The coupling that is allowed between limbs whose finite differences share a replay.
EXACT = 0.02  # for the confidence intervals
LOOSE_COUPLING = 0.15  # for the optimiser, which checks each step on the true objective
STEPS_PER_STAGE = 4  # iterations to budget for
FINAL_STEPS = 5
MAX_PLOTS = 12


class _Plan(NamedTuple):
    """The clips that the budget allows, and the sparsity that the Jacobian was found to have."""

    sampler: ClipSampler
    objectives: Dataset[JointObjective]
    loose_limbs: Limbs | None
    exact_limbs: Limbs | None


def fit(problem: Problem, work: FitContext) -> Fit:
    if problem.options:
        raise InputError("least-squares has no settings; leave it out", field="--set")
    robot = problem.robot
    if problem.words:
        stages = [{"the given parameters": list(problem.words)}]
    else:
        stages = default_stages(robot, problem.logs)
    budget = Budget(robot, work, problem.effort)
    plan = _plan(problem, work, stages, budget)
    training = plan.objectives.training
    validation_clips = plan.objectives.validation.clips

    selection = ModelSelection(problem, plan.objectives, budget)
    nominal, best = selection.select(stages)
    comparisons = _comparisons(robot, work, validation_clips, nominal, best)

    def objective(clips: SegmentBatch, limbs: Limbs | None) -> JointObjective:
        return JointObjective(work, best.space, clips, training.measures, limbs)

    replays = FINAL_STEPS * objective(training.clips, plan.loose_limbs).replays
    replays += objective(training.clips, plan.exact_limbs).replays
    limit = max(budget.clips(1.0, replays, training.clips), len(training.clips))
    loose = objective(plan.sampler.all(limit), plan.loose_limbs).without_diverging(best.point)
    exact = objective(loose.clips, plan.exact_limbs)
    values, uncertainty, final_notes = final_fit(loose, exact, best.point, budget)
    budget.report("effects that are left out")
    error = left_out_error(robot, exact, values, budget)
    uncertainty = allowing_for(error, best.space, values, uncertainty)
    seconds = logged_seconds(loose.clips)
    errors = zip(training.measures, nominal.rmse, best.rmse, strict=True)
    return Fit(
        space=best.space,
        values=values,
        uncertainty=uncertainty,
        scores=[
            Score(f"{measure.name} RMSE", measure.unit, measure.scale * old, measure.scale * new)
            for measure, old, new in errors
        ],
        notes=[
            plan.sampler.summary(training.clips, validation_clips),
            *selection.notes,
            f"the values were then fitted again on {seconds:.3g} s, from held-out clips too",
            *final_notes,
        ],
        comparisons=comparisons,
    )


def _plan(problem: Problem, work: FitContext, stages: Sequence[Stage], budget: Budget) -> _Plan:
    robot = problem.robot
    smallest = space_of(problem, stages[0])
    largest = space_of(problem, {name: words for stage in stages for name, words in stage.items()})
    measures = measures_for(largest, problem.segments)
    thermal = TEMPERATURE in measures
    sampler_of = functools.partial(
        ClipSampler, robot, problem.segments, max_delay(largest), problem.seed
    )
    sampler = sampler_of(THERMAL_CLIP_DURATION if thermal else SPAN)
    probe = JointObjective(work, smallest, sampler.training(PROBE_CLIPS), measures)
    exact_limbs = decoupled(probe, Limbs(robot), EXACT)
    loose_limbs = decoupled(probe, Limbs(robot, by_joint=True), LOOSE_COUPLING) or exact_limbs
    # Each stage also refits the effects kept so far, so a typical one lies between these two.
    fewest, most = (
        JointObjective(work, space, probe.clips, measures, loose_limbs).replays
        for space in (smallest, largest)
    )
    replays = STEPS_PER_STAGE * total_weight(stages) * (2 * fewest + most) / 3
    limit = budget.clips(SELECTION_BUDGET, replays, probe.clips)
    if len(sampler) > 2 * limit and not thermal:
        sampler = sampler_of(SPAN / 2)  # twice as many clips show more kinds of motion
        limit = budget.clips(SELECTION_BUDGET, replays, sampler.training(1))

    def objective(clips: SegmentBatch) -> JointObjective:
        whole = JointObjective(work, smallest, clips, measures, loose_limbs)
        return whole.without_diverging(smallest.to_unit(smallest.nominal))

    dataset = Dataset(sampler.training(limit), sampler.validation(3 * limit))
    return _Plan(sampler, dataset.map(objective), loose_limbs, exact_limbs)


def _comparisons(
    robot: Robot, work: FitContext, validation: SegmentBatch, before: Candidate, after: Candidate
) -> list[Comparison]:
    """Each joint over the validation clip in which it moves most."""
    measured = validation.measured["joint_pos"]
    travel = np.nansum(np.abs(np.diff(measured, axis=1)), axis=1)
    joints = np.sort(np.argsort(-travel.max(axis=0), kind="stable")[:MAX_PLOTS])
    used, clip_of_joint = np.unique(travel.argmax(axis=0)[joints], return_inverse=True)
    clips = validation.take(used)

    def replay(model: Candidate) -> dict[str, Floats]:
        return work.play(
            model.space, model.space.from_unit(model.point)[None], clips, ["joint_pos"]
        )

    old, new = (
        work.remember(functools.partial(replay, model))["joint_pos"][0] for model in (before, after)
    )
    times = clips.origins[:, 1:] + clips.period * clips.stride * np.arange(measured.shape[1])
    return [
        Comparison(
            robot.joint_names[joint],
            "m" if robot.slides[joint] else "rad",
            times[clip],
            *(rows[clip, :, joint] for rows in (clips.measured["joint_pos"], old, new)),
        )
        for joint, clip in zip(joints, clip_of_joint, strict=True)
        if travel[:, joint].any()
    ]
