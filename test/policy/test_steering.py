import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy, Robot
from simreal_deploy.policy.steering import Steering


@pytest.fixture
def policy(tmp_path, arm):
    command = {"kind": "twist", "ranges": {"vx": [0.2, 1.0]}}
    return Policy.load(write_bundle(tmp_path / "b", arm, command=command), arm)


def test_a_twist_is_kept_in_range_and_expires(policy):
    steering = Steering(policy)
    steering.set_twist(10.0, 3.0, 0.1, -0.2)
    assert_allclose(steering.command(10.49), [1.0, 0.1, -0.2])
    assert_allclose(steering.command(10.5), 0)
    assert steering.clamps == 1


def test_the_first_command_holds_until_another(policy):
    assert_allclose(Steering(policy, "0.5, 0, 1e-1").command(1e6), [0.5, 0, 0.1])


def test_a_twist_that_is_not_finite_stops_the_robot(policy):
    steering = Steering(policy, "0.5,0,0")
    steering.set_twist(1.0, math.nan, 0, 0)
    assert_allclose(steering.command(1.0), 0)
    assert steering.rejected == 1


@pytest.mark.parametrize("text", ["0.5", "fast", "nan,0,0"])
def test_a_wrong_first_command_is_refused(policy, text):
    with pytest.raises(InputError, match=r"^command: "):
        Steering(policy, text)


def test_a_goal_is_awaited_and_then_holds(tmp_path, arm):
    steering = Steering(
        Policy.load(write_bundle(tmp_path / "b", arm, command={"kind": "pose"}), arm)
    )
    steering.set_goal(np.zeros(7))
    assert not steering.has_goal
    steering.set_goal(np.array([1.0, 2, 3, 2, 0, 0, 0]))
    assert steering.has_goal
    assert_allclose(steering.command(1e6), [1, 2, 3, 1, 0, 0, 0])


def test_a_first_runs_share_is_never_widened():
    steering = Steering(Policy.load("go2_walk", Robot.load("go2")), "0.5,0,0", first_run=0.8)
    for share, speed in ((1.0, 0.4), (0.5, 0.25)):
        steering.cut_to(share)
        assert steering.command(0.0)[0] == pytest.approx(speed)
