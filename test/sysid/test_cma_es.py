import numpy as np
import pytest

from simreal_deploy.sysid.optimisers.cma_es import minimize


def bowl(centre):
    return lambda points: np.square((points - centre) * [1, 10, 100]).sum(axis=1)


def test_finds_the_bottom_of_a_narrow_bowl():
    found = minimize(bowl([0.2, 0.7, 0.4]), np.full(3, 0.5), count=200)
    assert found.best == pytest.approx([0.2, 0.7, 0.4], abs=1e-3)
    assert found.number < 200


def test_reaches_a_bound_and_never_leaves_the_box():
    seen = []

    def costs(points):
        seen.append(points)
        return bowl([-0.5, 1.0, 0.4])(points)

    found = minimize(costs, np.full(3, 0.5), count=200)
    assert found.best == pytest.approx([0.0, 1.0, 0.4], abs=5e-3)
    assert np.min(seen) >= 0
    assert np.max(seen) <= 1


def test_costs_that_are_not_finite_rank_last():
    found = minimize(lambda x: np.where(x[:, 0] > 0.6, np.nan, -x[:, 0]), np.array([0.3]), count=60)
    assert found.best == pytest.approx([0.6], abs=0.01)


def test_noted_costs_resume_the_same_search():
    noted = []

    def costs(points):
        noted.append(bowl(0.3)(points))
        return noted[-1]

    first = minimize(costs, np.full(3, 0.5), count=10)
    again = minimize(lambda _: noted.pop(0), np.full(3, 0.5), count=10)
    assert np.array_equal(first.mean, again.mean)
