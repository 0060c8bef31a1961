import numpy as np
import pytest

from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.methods.spi.coordinates import InertialCoordinates
from simreal_deploy.sysid.methods.spi.footing import walking_segments
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective, Weights
from simreal_deploy.sysid.methods.spi.sensitivity import (
    Jacobians,
    eliminate_starts,
    error_jacobians,
)
from simreal_deploy.sysid.methods.spi.starts import cut_clips


def test_what_a_start_can_imitate_is_no_information():
    random = np.random.default_rng(0)
    by_start = random.normal(size=(1, 6, 40, 5))
    by_value = random.normal(size=(1, 2, 40, 5))
    by_value[:, 0] = by_start[:, 0]
    found = Jacobians(np.ones((1, 40, 5)), by_value, 100 * by_start)
    information = eliminate_starts(
        found, Weights(np.zeros((5, 5)), np.eye(5))
    ).linearization.information
    assert information[0, 0, 0] < 1e-3
    assert information[0, 1, 1] == pytest.approx(200, rel=0.3)


def test_weights_take_out_what_lasts_and_what_channels_share():
    errors = np.random.default_rng(0).normal(size=(60, 30, 2)) @ [[1.0, 9.0], [0.0, 3.0]]
    for block in range(1, 30):
        errors[:, block] += 0.9 * errors[:, block - 1]
    left = Weights.crossed(errors, np.zeros(2)).residuals(errors)
    pairs = np.concatenate([left[:, 1:], left[:, :-1]], axis=2).reshape(-1, 4)
    assert np.corrcoef(pairs.T) == pytest.approx(np.eye(4), abs=0.1)


def test_the_jacobian_predicts_a_change_and_leaves_out_a_jump(walker, walk):
    robot = walker.robot
    runs = walking_segments(robot, replayable_segments(walk, robot)[0], lambda _: None)
    space = select(robot, ["bodies.added_mass", "joints.strength:shared"])
    objective = WalkingObjective(
        robot, FitContext(robot), space, cut_clips(robot, runs, 0.1, 0.0).take(slice(8))
    )
    found = error_jacobians(objective, space.nominal)
    share = np.array([0.0, 1e-3])
    moved = objective.errors(space.nominal + share * (space.high - space.low), np.zeros(6))[0]
    change = moved - found.errors
    missed = change - share[1] * found.by_value[:, 1]
    assert np.median(abs(missed).sum(axis=(1, 2)) / abs(change).sum(axis=(1, 2))) < 0.05

    smooth = objective.errors
    later = np.arange(found.errors.shape[1])[:, None] == 4
    objective.errors = lambda values, shifts: smooth(values, shifts) + later * (values.ndim == 3)
    jumped = error_jacobians(objective, space.nominal).by_value
    assert jumped[:, :, :4] == pytest.approx(found.by_value[:, :, :4])
    assert not jumped[:, :, 4:].any()


def test_the_chart_goes_both_ways_and_stays_physical(walker):
    space = select(
        walker.robot, ["bodies.inertia_shear", "command_delay", "bodies.inertia_stretch"]
    )
    chart = InertialCoordinates(walker.robot, space)
    values = np.array([0.2, -0.3, 0.1, 0.01, 1.2, 0.8, 1.7])
    assert chart.from_unit(chart.to_unit(values)) == pytest.approx(values)
    anywhere = space.to_unit(chart.from_unit(np.random.default_rng(0).random((50, 7))))
    assert ((anywhere >= 0) & (anywhere <= 1)).all()
