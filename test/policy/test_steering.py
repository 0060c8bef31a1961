import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy, Robot
from simreal_deploy.analysis.robot_fit import hazards
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.policy.command_ramp import CommandRamp
from simreal_deploy.policy.steering import Steering
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World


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


def speeds(steering, ticks, now=0.0, *, present=None):
    """vx at each of so many ticks of 20 ms."""
    found = []
    for _ in range(ticks):
        if present is not None:
            steering.attend(present=present)
        found.append(steering.step(now)[0])
    return found


def test_a_velocity_is_ramped_from_rest_and_back_when_its_source_goes_silent(policy):
    steering = Steering(policy)
    steering.set_twist(0.0, 0.1, 0, 0)
    assert_allclose(speeds(steering, 4), [0.04, 0.08, 0.1, 0.1])
    assert speeds(steering, 4, now=0.5) == [pytest.approx(0.06), pytest.approx(0.02), 0, 0]


def test_the_ramp_keeps_a_curve_passes_other_columns_and_treats_each_robot_alone():
    wanted = np.array([[0.1, -0.2, 0.1, 7.0], [0.0, 0.0, 1.0, 7.0], [0.01, 0.0, 0.0, 7.0]])
    first = [[0.02, -0.04, 0.02, 7], [0, 0, 0.08, 7], [0.01, 0, 0, 7]]
    assert_allclose(CommandRamp(0.02).step(wanted), first)


def test_a_policy_that_takes_over_is_ramped_from_rest_and_the_pace_comes_last(policy):
    steering = Steering(policy, "1,0,0")
    speeds(steering, 30)
    assert steering.step(0.0, pace=0.25)[0] == 0.25
    steering.begin()
    assert_allclose(speeds(steering, 1), [0.04])


def test_a_velocity_without_a_range_is_held_to_half_a_unit_but_not_in_the_policy(policy):
    steering = Steering(policy)
    steering.set_twist(0.0, 30.0, -30.0, 30.0)
    assert_allclose(steering.command(0.0), [1.0, -0.5, 0.5])
    assert np.isinf(policy.command_range[:, 1:]).all()
    said = [each.text for each in hazards(policy, make_driver("mujoco", policy.robot))]
    assert any("no range for vy, wz, so each is held within 0.5" in text for text in said)


def test_a_held_velocity_waits_for_an_operator_and_ends_when_that_leaves(policy):
    steering = Steering(policy, "0.08,0,0")
    assert speeds(steering, 2, present=False) == [0, 0]
    assert steering.withheld
    assert_allclose(speeds(steering, 3, present=True), [0.04, 0.08, 0.08])
    assert not steering.withheld
    assert_allclose(speeds(steering, 2, present=False), [0.04, 0])
    assert speeds(steering, 2, present=True) == [0, 0]
    assert steering.abandoned
    steering.begin()
    assert_allclose(speeds(steering, 1, present=True), [0.04])


def test_a_live_velocity_and_a_goal_need_no_operator(policy, tmp_path, arm):
    steering = Steering(policy, "0.5,0,0")
    speeds(steering, 1, present=False)
    steering.set_twist(0.0, 0.04, 0, 0)
    assert_allclose(speeds(steering, 1, present=False), [0.04])
    reach = Policy.load(write_bundle(tmp_path / "c", arm, command={"kind": "pose"}), arm)
    assert speeds(Steering(reach, "3,0,0,1,0,0,0"), 1, present=False) == [3]


@pytest.mark.slow
def test_the_go2_survives_a_lost_operator_and_pitches_less_with_the_ramp():
    def tilt(*, ramped):
        rollout = BatchRollout(PolicyUnderTest(Sources("go2_walk", "go2")), World(), range(4))
        lost = 1.6 + 0.06 * np.arange(4)  # s, over half a period of its gait
        tilts = []
        while rollout.time < 3.2:
            commands = np.outer(rollout.time < lost, [1.1, 0, 0])
            rollout.tick(commands, ramped=ramped or rollout.time < 1.5)
            tilts.append(rollout.guard.monitors.tilt(rollout.state) * (rollout.time > lost))
        assert rollout.alive.all()
        return np.max(tilts)

    assert tilt(ramped=True) < 0.9 * tilt(ramped=False) < 0.15
