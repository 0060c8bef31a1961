import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy, RobotState

TWIST = {"kind": "twist"}


@pytest.fixture
def load(tmp_path, arm):
    def load(size, terms, observation=None, **contract):
        observations = {"obs": {"terms": terms, **(observation or {})}}
        folder = write_bundle(tmp_path / "b", arm, (), size, observations=observations, **contract)
        return Policy.load(folder, arm)

    return load


def observe(policy, command=(), **signals):
    state = RobotState.zeros(policy.robot)
    for name, value in signals.items():
        setattr(state, name, value)
    policy.step(state, command)
    return policy.observation


def test_joints_come_in_the_policys_order_less_their_defaults(load):
    joints = [
        {"name": "elbow", "default": 0.5, "kp": 1, "kd": 1},
        {"name": "shoulder", "default": -1, "kp": 1, "kd": 1},
    ]
    policy = load(
        5,
        ["joint_pos_rel", "joint_pos", {"term": "joint_vel", "joints": ["shoulder"]}],
        joints=joints,
    )
    assert_allclose(observe(policy, joint_pos=[1, 2], joint_vel=[3, 4]), [1.5, 2, 2, 1, 3])


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({"offset": 1, "scale": 2}, [8, -4]),
        ({"clip": [-1, 2], "scale": 3}, [6, -3]),
        ({"clip": [-1, 2], "scale": -3}, [-6, 3]),
        ({"clip": [-1, 2], "scale": 3, "clip_after_scale": True}, [2, -1]),
        ({"clip": [1, 2], "scale": 0}, [0, 0]),
        ({"scale": {".*": 2, "elbow": 10}}, [6, -30]),
        ({"select": ["elbow", 0], "scale": [1, 2]}, [-3, 6]),
    ],
)
def test_a_terms_arithmetic(load, settings, wanted):
    policy = load(2, [{"term": "joint_pos", **settings}])
    assert_allclose(observe(policy, joint_pos=[3, -3]), wanted)


def test_gravity_after_a_yaw_and_a_pitch(load):
    yaw = 2.0 / 2
    pitch = 0.3 / 2
    c = math.cos
    s = math.sin
    quat = [c(yaw) * c(pitch), -s(yaw) * s(pitch), c(yaw) * s(pitch), s(yaw) * c(pitch)]
    seen = observe(load(3, ["projected_gravity"]), base_quat=quat)
    assert_allclose(seen, [s(0.3), 0, -c(0.3)], atol=1e-7)


@pytest.mark.parametrize(
    ("history", "first", "third"),
    [
        ({"length": 2}, [1, 1, 10, 10], [2, 3, 20, 30]),
        ({"length": 2, "fill": "zeros"}, [0, 1, 0, 10], [2, 3, 20, 30]),
        ({"length": 2, "order": "newest_first"}, [1, 1, 10, 10], [3, 2, 30, 20]),
        ({"length": 2, "layout": "per_frame"}, [1, 10, 1, 10], [2, 20, 3, 30]),
        ({"ages": [0, 2], "layout": "per_frame", "fill": "zeros"}, [1, 10, 0, 0], [3, 30, 1, 10]),
    ],
)
def test_history_layouts_also_after_a_reset(load, history, first, third):
    terms = [{"term": name, "select": [0]} for name in ("joint_pos", "joint_vel")]
    policy = load(4, terms, {"history": history})
    for _ in range(2):
        seen = [observe(policy, joint_pos=tick, joint_vel=10 * tick) for tick in (1, 2, 3)]
        assert_allclose([seen[0], seen[2]], [first, third])
        policy.reset()


def test_a_term_has_its_own_history_and_lag(load):
    terms = [{"term": "joint_pos", "select": [0], "history": 2, "lag": 1}, "joint_pos"]
    policy = load(4, terms)
    assert_allclose([observe(policy, joint_pos=tick) for tick in range(6)][5], [3, 4, 5, 5])


def test_normalising_comes_before_the_last_clip(load):
    policy = load(2, ["joint_pos"], {"mean": [1, 2], "std": [2, 0.1], "clip": [-5, 5]})
    assert_allclose(observe(policy, joint_pos=[2, 3]), [0.5, 5])


def test_a_clock_for_two_legs(load):
    policy = load(4, [{"term": "clock", "period": 0.08, "start": 1, "phases": [0, 0.5]}])
    assert_allclose([observe(policy), observe(policy)], [[1, -1, 0, 0], [0, 0, -1, 1]], atol=1e-7)


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ({"value": 0}, [0, 0.1, 0, 0.3]),
        ({"phase": 0.5}, [0, 0.1, 0.5, 0.3]),
        ({"phase": 0.5, "restart": True}, [0, 0.1, 0.5, 0]),
        ({"value": 0, "groups": [["vx"], ["wz"]]}, [0, 0, 0, 0]),
    ],
)
def test_a_clock_at_standstill(load, rule, wanted):
    clock = {
        "term": "clock",
        "period": 0.2,
        "waves": ["phase"],
        "standstill": {"below": 0.1, **rule},
    }
    policy = load(1, [clock], command=TWIST)
    seen = [observe(policy, [speed, 0, speed])[0] for speed in (0.08, 0.08, 0.05, 0.08)]
    assert_allclose(seen, wanted, atol=1e-7)


def test_a_clock_runs_on_after_a_stop_but_not_from_the_start_or_after_a_reset(load):
    rule = {"below": 0.1, "value": -1, "after": 0.04}
    clock = {"term": "clock", "period": 0.2, "waves": ["phase"], "standstill": rule}
    policy = load(1, [clock], command=TWIST)
    seen = [observe(policy, [speed, 0, 0])[0] for speed in (0, 1, 0, 0, 0, 0, 1)]
    assert_allclose(seen, [-1, 0.1, 0.2, 0.3, -1, -1, 0.6], atol=1e-7)
    policy.reset()
    assert observe(policy, [0, 0, 0])[0] == -1


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({"pace": {"gain": 5, "up_to": 1}}, [0, 0.15, 0.25, 0.45]),
        ({"pace": {"gain": 5, "immediate": True}}, [0, 0.1, 0.4, 0.55]),
        ({"standstill": {"below": 0.1, "value": 0, "pause": True}}, [0, 0, 0.1, 0.2]),
        ({"first_phase": 0.5}, [0.5, 0.1, 0.2, 0.3]),
    ],
)
def test_a_clock_that_is_not_even(load, keys, wanted):
    policy = load(1, [{"term": "clock", "period": 0.2, "waves": ["phase"], **keys}], command=TWIST)
    seen = [observe(policy, [speed, 0, 0])[0] for speed in (0.5, 0, 2, 0.5)]
    assert_allclose(seen, wanted, atol=1e-7)


@pytest.mark.parametrize(("clamp", "wanted"), [(False, [3, -3, 3]), (True, [1, -0.5, 3])])
def test_a_command_is_clamped_only_where_training_did(load, clamp, wanted):
    command = {**TWIST, "ranges": {"vx": [0, 1], "vy": [-0.5, 0.5]}, "clamp": clamp}
    assert_allclose(observe(load(3, ["command"], command=command), [3, -3, 3]), wanted)


def test_an_extra_input_is_never_made_up(load):
    policy = load(
        3,
        [
            {"term": "input", "name": "scan", "size": 2},
            {"term": "constant", "size": 1, "offset": 7},
        ],
    )
    assert_allclose(observe(policy, inputs={"scan": np.array([1.0, 2.0])}), [1, 2, 7])
    with pytest.raises(InputError, match=r"scan.*needs 2"):
        observe(policy)


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, [-0.1, 0.2, -3.0]),
        ({"wrap": "positive"}, [math.tau - 0.1, 0.2, math.tau - 3.0]),
        ({"yaw": "start"}, [-0.1, 0.2, math.tau - 6.0]),
    ],
)
def test_euler_angles_are_about_the_fixed_axes_x_y_z(load, settings, wanted):
    policy = load(3, [{"term": "base_euler", **settings}])
    for angles in ([0, 0, 3.0], [-0.1, 0.2, -3.0]):
        quat = np.roll(Rotation.from_euler("xyz", angles).as_quat(), 1)
        observed = observe(policy, base_quat=quat)
    assert_allclose(observed, wanted, atol=1e-6)
