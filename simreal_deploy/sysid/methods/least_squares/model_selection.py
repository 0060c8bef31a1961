"""Stepwise model selection: an effect is kept only if it lowers the validation error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.segments import Dataset
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.methods.least_squares.budget import Budget
from simreal_deploy.sysid.methods.least_squares.levenberg_marquardt import (
    PRIOR_WEIGHT,
    damped_step,
    grid_search,
    levenberg_marquardt,
    quadratic_model,
)
from simreal_deploy.sysid.methods.least_squares.measures import POSITION
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective
from simreal_deploy.sysid.methods.least_squares.stages import Stage, space_of

SELECTION_BUDGET = 0.6  # of the whole; the rest is for the final fit
FIRST_STAGE_WEIGHT = 2  # the first stage gets the budget of so many others
MIN_IMPROVEMENT = 0.02  # the fraction of the validation error that a stage must remove
TEST_LEVEL = 0.95  # of the one-sided t-test that accepts a smaller improvement


class Candidate(NamedTuple):
    """A fitted model, with its errors on the validation clips."""

    effects: Stage
    space: Space
    point: Floats
    """(parameters,) normalised."""
    clip_errors: Floats
    """(measures, clips), as in `JointObjective`."""
    rmse: Floats
    """(measures,) in each signal's unit."""

    def beats(self, other: "Candidate", threshold: float) -> bool:
        """Whether the mean error is lower than the other's by the fraction `threshold`.

        Down to a quarter of that is enough, if a paired t-test over the clips finds it significant.
        """
        scale = other.clip_errors.mean(axis=1, keepdims=True)
        gains = ((other.clip_errors - self.clip_errors) / scale).mean(axis=0)
        if (freedom := len(gains) - 1) > 0:
            significant = special.stdtrit(freedom, TEST_LEVEL) * gains.std() / np.sqrt(freedom)
            threshold = float(np.clip(significant, threshold / 4, threshold))
        return bool(gains.mean() > threshold)


def total_weight(stages: Sequence[Stage]) -> int:
    """The number of equal parts into which these stages divide their budget."""
    return FIRST_STAGE_WEIGHT + len(stages) - 1


class ModelSelection:
    """Forward selection of stages, with backward elimination of each new stage's effects."""

    def __init__(
        self, problem: Problem, objectives: Dataset[JointObjective], budget: Budget
    ) -> None:
        self._problem = problem
        self._objectives = objectives
        self._work = objectives.training.work
        self._budget = budget
        self.notes: list[str] = []
        """A line for each stage that was tried."""

    def select(self, stages: Sequence[Stage]) -> tuple[Candidate, Candidate]:
        """The nominal model, and the best one. The first stage is always kept."""
        best = nominal = self._validate({}, Space([], self._problem.base), np.zeros(0))
        for number, stage in enumerate(stages):
            until = SELECTION_BUDGET * (FIRST_STAGE_WEIGHT + number) / total_weight(stages)
            trial = self._extend(best, stage, until)
            if number == 0:
                best = trial
            elif trial.beats(best, MIN_IMPROVEMENT):
                best = self._prune(trial, stage)
            self.notes.append(_outcome(stage, trial, best))
        return nominal, best

    def _extend(self, last: Candidate, stage: Stage, until: float) -> Candidate:
        """Fit the stage's effects together with those of `last`, starting from its values."""
        space = space_of(self._problem, last.effects | stage)
        doing = ", ".join(stage)
        objective = self._objectives.training.with_space(space)
        point = space.to_unit(space.nominal)
        point[: len(last.space)] = last.point
        point = grid_search(objective, point, np.arange(len(last.space), len(space)))
        steps = self._budget.steps(until, objective)
        point = levenberg_marquardt(
            objective, point, steps, after_step=lambda: self._budget.report(doing)
        )
        self._budget.report(doing, at_least=until)
        return self._validate(last.effects | stage, space, point)

    def _prune(self, full: Candidate, stage: Stage) -> Candidate:
        """Drop each of the stage's effects for which the other parameters can compensate.

        The effect returns to nominal, and the others take one Gauss-Newton step on the quadratic
        model at `full`. This also drops a stage whose gain came only from its extra iterations.
        """

        def linearize() -> dict[str, Floats]:
            objective = self._objectives.training.with_space(full.space)
            linearization, _ = objective.linearize(full.point)
            hessian, gradient = quadratic_model(full.space, linearization, full.point)
            return {"hessian": hessian, "gradient": gradient}

        model = self._work.remember(linearize)
        best = full
        for name in reversed(stage):
            effects = {effect: words for effect, words in best.effects.items() if effect != name}
            space = space_of(self._problem, effects)
            kept = np.isin(full.space.labels, space.labels)
            reset = (full.space.to_unit(full.space.nominal) - full.point) * ~kept
            gradient = (model["gradient"] + model["hessian"] @ reset)[kept]
            point = full.point[kept]
            step = damped_step(model["hessian"][np.ix_(kept, kept)], gradient, point, PRIOR_WEIGHT)
            trial = self._validate(effects, space, point + step)
            if not full.beats(trial, MIN_IMPROVEMENT / 2):
                best = trial
        return best

    def _validate(self, effects: Stage, space: Space, point: Floats) -> Candidate:
        def score() -> dict[str, Floats]:
            clip_errors, rmse = self._objectives.validation.with_space(space).score(point)
            return {"clip_errors": clip_errors, "rmse": rmse}

        return Candidate(effects, space, point, **self._work.remember(score))


def _outcome(stage: Stage, trial: Candidate, best: Candidate) -> str:
    kept = [name for name in stage if name in best.effects]
    if not kept:
        decision = "left out"
    elif len(kept) == len(stage):
        decision = "kept"
    else:
        decision = f"kept {', '.join(kept)}"
    error = f"{POSITION.scale * trial.rmse[0]:.4g} {POSITION.unit}"
    return f"with {', '.join(stage)}: {error} held out; {decision}"
