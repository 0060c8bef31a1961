"""A trust-region search: build a surrogate by simulation, maximise its likelihood, and repeat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.sysid.methods.dropo.likelihood import (
    DistributionBounds,
    Estimate,
    Surrogate,
    maximum_likelihood,
)

ROUNDS = 16
INITIAL_SIGMA = 0.1  # of a range: wide differences step over small local minima
MAX_RADIUS = 0.4  # of a range: the trust region at the start
# A variance changes only by factors, so each round raises those near zero to these.
RESTART_SIGMA = 0.01
RESTART_SPEED_NOISE = 0.1
STEP_TOLERANCE = 1e-4  # of a range
MIN_PREDICTED_DECREASE = 1e-3  # nats for each output, for a further round


class SearchResult(NamedTuple):
    estimate: Estimate
    surrogate: Surrogate
    """About the estimate's mean."""
    converged: bool = False


def initial_estimate(bounds: DistributionBounds, joints: int) -> Estimate:
    sigma = np.full(len(bounds.nominal), INITIAL_SIGMA)
    return Estimate(bounds.nominal, sigma, bounds.min_epsilon, np.ones(joints))


def search(
    simulate: Callable[[Estimate], Surrogate],
    trial: Estimate,
    bounds: DistributionBounds,
    progress: Progress = no_progress,
) -> SearchResult:
    """Start from `trial`. The radius doubles after a round that helps, and otherwise shrinks."""
    best: SearchResult | None = None
    lowest_cost = np.inf
    radius = MAX_RADIUS
    for number in range(ROUNDS):
        progress(number / ROUNDS, f"round {number + 1}")
        surrogate = simulate(trial)
        found = maximum_likelihood(surrogate, _restarted(trial, surrogate, bounds), bounds, 0.0)
        cost = surrogate.negative_log_likelihood(found)
        improved = cost < lowest_cost
        if improved:
            best = SearchResult(found, surrogate)
            lowest_cost = cost
            radius = min(2 * radius, MAX_RADIUS)
        elif best is None:
            problem = "blows up in the replay; check the model against the logs' gains and states"
            raise InputError(problem, field="--robot")
        else:
            radius = min(radius, float(np.abs(trial.mean - best.estimate.mean).max())) / 3
        assert best
        # The result has to come from sigma points that match its own width.
        consistent = np.allclose(found.sigma, trial.sigma, rtol=0.25, atol=RESTART_SIGMA / 2)
        start = _restarted(best.estimate, best.surrogate, bounds)
        trial = maximum_likelihood(best.surrogate, start, bounds, max(radius, STEP_TOLERANCE / 2))
        step = np.abs(trial.mean - best.estimate.mean).max()
        predicted_decrease = lowest_cost - best.surrogate.negative_log_likelihood(trial)
        stationary = step < STEP_TOLERANCE or predicted_decrease < MIN_PREDICTED_DECREASE
        if stationary and (consistent or not improved):
            return best._replace(converged=True)
    assert best
    return best


def _restarted(estimate: Estimate, surrogate: Surrogate, bounds: DistributionBounds) -> Estimate:
    """With variances that are far enough from zero to grow again."""
    mean_squares = np.square(surrogate.residuals).mean(axis=0)
    epsilon = np.maximum(estimate.epsilon, 0.1 * mean_squares)
    return Estimate(
        estimate.mean,
        np.maximum(estimate.sigma, RESTART_SIGMA),
        np.clip(epsilon, bounds.min_epsilon, bounds.max_epsilon),
        np.maximum(estimate.speed_noise, RESTART_SPEED_NOISE),
    )
