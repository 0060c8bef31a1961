"""Finds the likeliest distributions: simulate about a belief, improve it, and again."""

from collections.abc import Callable

import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.sysid.methods.dropo.likelihood import (
    Belief,
    DistributionBounds,
    Response,
    likeliest,
)

ROUNDS = 16
FIRST_SIGMA = 0.1  # of a range: wide probes step over small dips in a rough cost
FIRST_REACH = 0.4
FRESH_SIGMA = 0.01  # a variance only changes by factors, so one near zero would stay there
FRESH_DOUBT = 0.1
SETTLED = 1e-4  # of a range
ENOUGH = 1e-3  # nats a value that a further round has to promise


def first_belief(limits: DistributionBounds, nudges: int) -> Belief:
    sigma = np.full(len(limits.nominal), FIRST_SIGMA)
    return Belief(limits.nominal, sigma, limits.least, np.ones(nudges))


def search(
    respond: Callable[[Belief], Response],
    trial: Belief,
    limits: DistributionBounds,
    each: Callable[[int], None],
) -> tuple[Belief, Response, bool]:
    """The belief, the response about its mean, and whether the search came to rest."""
    best: tuple[Belief, Response] | None = None
    lowest = np.inf
    reach = FIRST_REACH
    for number in range(ROUNDS):
        each(number)
        response = respond(trial)
        found = likeliest(response, _loosened(trial, response, limits), limits, 0.0)
        if better := (cost := response.cost(found)) < lowest:
            best = (found, response)
            lowest = cost
            reach = min(2 * reach, FIRST_REACH)
        elif best is None:
            problem = "blows up in the replay; check the model against the logs' gains and states"
            raise InputError(problem, field="--robot")
        else:
            reach = min(reach, float(np.abs(trial.mean - best[0].mean).max())) / 3
        assert best
        probed = trial.sigma
        trial = likeliest(best[1], _loosened(*best, limits), limits, max(reach, SETTLED / 2))
        moved = np.abs(trial.mean - best[0].mean).max()
        arrived = moved < SETTLED or lowest - best[1].cost(trial) < ENOUGH
        # The answer has to come from probes about as far apart as it is wide.
        alike = np.allclose(found.sigma, probed, rtol=0.25, atol=FRESH_SIGMA / 2)
        if arrived and (alike or not better):
            return *best, True
    assert best
    return *best, False


def _loosened(belief: Belief, response: Response, limits: DistributionBounds) -> Belief:
    squares = np.square(response.misses).mean(axis=0)
    epsilon = np.clip(np.maximum(belief.epsilon, 0.1 * squares), limits.least, limits.most)
    sigma = np.maximum(belief.sigma, FRESH_SIGMA)
    doubt = np.maximum(belief.doubt, FRESH_DOUBT)
    return Belief(belief.mean, sigma, epsilon, doubt)
