import numpy as np
import pytest
from support.bundles import write_bundle

from simreal_deploy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.safety.profile import Profile, policy_name


def test_a_profile_carries_what_the_guard_needs_of_a_bundle(arm, tmp_path):
    bundle = write_bundle(tmp_path / "wave", arm, guard={"max_tilt": 2})
    profile = profile_of(Policy.load(bundle, arm))
    assert (profile.name, profile.period, profile.max_tilt) == ("wave", 0.02, 2)
    assert profile.stand == {"shoulder": (0, 20, 1), "elbow": (0, 20, 1)}
    assert "joint_pos" in profile.needs


def test_the_stand_command_is_matched_by_name():
    profile = Profile(period=0.02, stand={"b": (2, 20, 0.2), "a": (1, 10, 0.1)})
    command = profile.stand_command(["a", "b"])
    assert command.data.tolist() == [[1, 2], [0, 0], [0, 0], [10, 20], [0.1, 0.2]]


def test_a_name_is_fit_for_a_service():
    assert [policy_name(text) for text in ("a b", "2nd", "")] == ["a_b", "policy_2nd", "policy"]


def test_only_a_twist_has_ranges_and_they_take_in_zero(arm, tmp_path):
    twist = {"kind": "twist", "ranges": {"vx": [0.2, 1.0]}}
    steered = Policy.load(write_bundle(tmp_path / "a", arm, command=twist), arm)
    assert profile_of(steered).twist_range == [(0, 1), (-0.5, 0.5), (-0.5, 0.5)]
    assert profile_of(Policy.load(write_bundle(tmp_path / "b", arm), arm)).twist_range is None


@pytest.mark.parametrize(("end", "duration"), [("stop", 0.4), ("hold", None)])
def test_only_a_motion_that_stops_has_a_duration(arm, tmp_path, end, duration):
    (folder := tmp_path / "b").mkdir()
    np.savez(folder / "m.npz", joint_pos=np.zeros((20, 2)), fps=[50], joint_names=arm.joint_names)
    bundle = write_bundle(folder, arm, ["motion_phase"], 1, motion={"file": "m.npz", "at_end": end})
    assert profile_of(Policy.load(bundle, arm)).duration == pytest.approx(duration)


def test_an_input_is_simulated_where_it_can_be_and_else_read_from_its_topic(arm, tmp_path):
    inputs = {"touch": {"topic": "t", "simulate": {"contacts": ["lower"]}}, "goal": {"topic": "g"}}
    terms = [{"term": "input", "name": name, "size": 1} for name in inputs]
    policy = Policy.load(write_bundle(tmp_path / "b", arm, terms, 2, inputs=inputs), arm)
    real = profile_of(policy)
    simulated = profile_of(policy, simulated=True)
    assert (real.inputs, real.sensors) == ({}, {})
    assert (simulated.inputs, list(simulated.sensors)) == ({"touch": 1}, ["touch"])
