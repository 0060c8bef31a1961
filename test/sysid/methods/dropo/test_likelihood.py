"""On ends that are known functions of the parameters, with no simulator."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from simreal_deploy.common.errors import InputError
from simreal_deploy.sysid.methods.dropo.likelihood import (
    DistributionBounds,
    Estimate,
    Surrogate,
    sigma_points,
)
from simreal_deploy.sysid.methods.dropo.search import initial_estimate, search

RANDOM = np.random.default_rng(0)
JACOBIAN = RANDOM.normal(size=(1500, 3, 3)) * [1, 1, 0]  # the last parameter does nothing
DRAWN = RANDOM.normal([0.2, 0.7, 0.1], [0.05, 0.0, 0.0], (1500, 3))
LOGGED = (JACOBIAN @ DRAWN[..., None])[..., 0] + RANDOM.normal(0, [0.01, 0.02, 0.01], (1500, 3))
NONE = np.zeros(0)
FREE = DistributionBounds(np.full(3, 0.5), np.full(3, 1e-12), np.full(3, np.inf))


def surrogate_at(estimate, logged=LOGGED):
    return Surrogate.of(
        estimate, np.einsum("wop,sp->swo", JACOBIAN, sigma_points(estimate)), logged
    )


def found(limits=FREE, logged=LOGGED):
    estimate, _, converged = search(
        lambda each: surrogate_at(each, logged), initial_estimate(limits, 0), limits
    )
    assert converged
    return estimate


def test_the_cost_is_that_of_a_normal_distribution():
    estimate = Estimate(
        np.full(3, 0.4), np.array([0.1, 0.02, 0.1]), np.array([0.01, 0.02, 0.03]), NONE
    )
    densities = [
        multivariate_normal.logpdf(
            end, g @ estimate.mean, g * estimate.sigma**2 @ g.T + np.diag(estimate.epsilon)
        )
        for g, end in zip(JACOBIAN, LOGGED, strict=True)
    ]
    assert surrogate_at(estimate).negative_log_likelihood(estimate) == pytest.approx(
        -np.mean(densities) / 3 - np.log(2 * np.pi) / 2
    )


def test_the_second_order_term_gives_the_mean_and_variance_of_a_square():
    estimate = Estimate(np.array([0.5]), np.array([0.1]), np.ones(1), NONE)
    surrogate = Surrogate.of(estimate, sigma_points(estimate)[:, None] ** 2, np.zeros((1, 1)))
    assert surrogate.errors(estimate) == pytest.approx(0.5**2 + 0.1**2)
    assert surrogate.covariance(estimate) == pytest.approx(1 + 4 * 0.5**2 * 0.1**2 + 2 * 0.1**4)


def test_spread_is_told_from_noise_and_an_idle_parameter_stays_nominal():
    estimate = found()
    assert estimate.mean == pytest.approx([0.2, 0.7, 0.5], abs=0.004)
    assert estimate.sigma[:2] == pytest.approx([0.05, 0.0], abs=0.004)
    assert np.sqrt(estimate.epsilon) == pytest.approx([0.01, 0.02, 0.01], rel=0.1)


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
    def blown(estimate):
        return Surrogate.of(estimate, np.full((7, *LOGGED.shape), np.nan), LOGGED)

    with pytest.raises(InputError, match="blows up"):
        search(blown, initial_estimate(FREE, 0), FREE)
