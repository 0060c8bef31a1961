"""On ends that are known functions of the parameters, with no simulator."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from simreal_deploy.common.errors import InputError
from simreal_deploy.sysid.methods.dropo.likelihood import (
    Belief,
    DistributionBounds,
    Response,
    probes,
)
from simreal_deploy.sysid.methods.dropo.search import first_belief, search

RANDOM = np.random.default_rng(0)
SLOPES = RANDOM.normal(size=(1500, 3, 3)) * [1, 1, 0]  # the last parameter does nothing
DRAWN = RANDOM.normal([0.2, 0.7, 0.1], [0.05, 0.0, 0.0], (1500, 3))
LOGGED = (SLOPES @ DRAWN[..., None])[..., 0] + RANDOM.normal(0, [0.01, 0.02, 0.01], (1500, 3))
NONE = np.zeros(0)
FREE = DistributionBounds(np.full(3, 0.5), np.full(3, 1e-12), np.full(3, np.inf))


def respond(belief, logged=LOGGED):
    return Response.of(belief, np.einsum("wop,sp->swo", SLOPES, probes(belief)), logged)


def found(limits=FREE, logged=LOGGED):
    belief, _, settled = search(
        lambda each: respond(each, logged), first_belief(limits, 0), limits, lambda _: None
    )
    assert settled
    return belief


def test_the_cost_is_that_of_a_normal_distribution():
    belief = Belief(np.full(3, 0.4), np.array([0.1, 0.02, 0.1]), np.array([0.01, 0.02, 0.03]), NONE)
    densities = [
        multivariate_normal.logpdf(
            end, g @ belief.mean, g * belief.sigma**2 @ g.T + np.diag(belief.epsilon)
        )
        for g, end in zip(SLOPES, LOGGED, strict=True)
    ]
    assert respond(belief).cost(belief) == pytest.approx(
        -np.mean(densities) / 3 - np.log(2 * np.pi) / 2
    )


def test_a_bend_gives_the_mean_and_variance_of_a_square():
    belief = Belief(np.array([0.5]), np.array([0.1]), np.ones(1), NONE)
    response = Response.of(belief, probes(belief)[:, None] ** 2, np.zeros((1, 1)))
    assert response.errors(belief) == pytest.approx(0.5**2 + 0.1**2)
    assert response.covariance(belief) == pytest.approx(1 + 4 * 0.5**2 * 0.1**2 + 2 * 0.1**4)


def test_spread_is_told_from_noise_and_an_idle_parameter_stays_nominal():
    belief = found()
    assert belief.mean == pytest.approx([0.2, 0.7, 0.5], abs=0.004)
    assert belief.sigma[:2] == pytest.approx([0.05, 0.0], abs=0.004)
    assert np.sqrt(belief.epsilon) == pytest.approx([0.01, 0.02, 0.01], rel=0.1)


def test_too_small_an_epsilon_inflates_the_spread_and_too_large_a_one_collapses_it():
    small, large = (
        found(DistributionBounds(FREE.nominal, *np.full((2, 3), each))) for each in (1e-8, 0.1)
    )
    assert small.sigma[1] > 0.01
    assert large.sigma[0] < 0.005


def test_values_that_a_log_lacks_count_for_nothing():
    logged = LOGGED.copy()
    logged[::2, 0] = logged[:, 2] = np.nan
    assert found(logged=logged).mean[:2] == pytest.approx([0.2, 0.7], abs=0.005)


def test_a_model_that_blows_up_is_refused():
    def blown(belief):
        return Response.of(belief, np.full((7, *LOGGED.shape), np.nan), LOGGED)

    with pytest.raises(InputError, match="blows up"):
        search(blown, first_belief(FREE, 0), FREE, lambda _: None)
