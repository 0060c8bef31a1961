import numpy as np
import pytest

from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.core.uncertainty import Linearization, jackknife


@pytest.fixture
def space(arm):
    return select(arm, ["joints.friction=0:1", "joints.damping=0:1"])


def test_intervals_hold_the_truth_though_errors_are_strongly_autocorrelated(space):
    random = np.random.default_rng(0)
    truth = np.full(4, 0.5)
    held = []
    naive = []
    for _ in range(150):
        jacobian, errors = (
            random.normal(size=(20, *size, 3)).repeat(30, axis=-1) for size in ((4,), ())
        )
        local = Linearization.of(jacobian, 0.1 * errors)
        information = local.information.sum(axis=0)
        move = -np.linalg.solve(information, local.gradient.sum(axis=0))
        found = jackknife(
            space, truth + move, Linearization.of(jacobian, 0.1 * errors + move @ jacobian)
        )
        held.append((found.low < truth) & (truth < found.high))
        naive.append(np.abs(move) < 1.645 * 0.1 * np.sqrt(np.diag(np.linalg.inv(information))))
    assert 0.86 < np.mean(held) < 0.96
    assert np.mean(naive) < 0.4


def test_it_names_the_unexcited_the_interchangeable_and_those_at_a_bound(space):
    random = np.random.default_rng(1)
    jacobian = random.normal(size=(12, 4, 50))
    jacobian[:, 1] = 2 * jacobian[:, 0]
    jacobian[:, 2] = 0.0
    local = Linearization.of(jacobian, 0.01 * random.normal(size=(12, 50)))
    found = jackknife(space, np.array([0.5, 0.5, 0.0, 1.0]), local)
    assert found.groups == [[0, 1]]
    assert found.unexcited.tolist() == [False, False, True, False]
    assert found.at_bound.tolist() == [False, False, False, True]
    assert (found.low[2], found.high[2]) == (0.0, 1.0)
    assert found.deviation[0] > 0.1
    assert found.conditional_deviation()[0] < 0.01
