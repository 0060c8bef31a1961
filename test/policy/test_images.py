import math
import re
import threading

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from support.bundles import write_bundle, write_graph
from support.seeing import DEPTH, seeing_bundle

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.analysis.timing import timing
from simreal_deploy.policy.reference import save_reference
from simreal_deploy.policy.summary import summary
from simreal_deploy.robot.camera import FrameStamp

VALID = {"step": "invalid", "no_hit": 9}
DOT = {"camera": {"kind": "depth", "width": 1, "height": 1}, "steps": [VALID]}
COLOUR = {"camera": {"kind": "rgb", "width": 4, "height": 2}, "steps": ["channels_first"]}


def write_picker(path, shape, places):
    """A network that gives these values of its input, an image."""
    nodes = [
        helper.make_node("Flatten", ["pixels"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["actions"]),
    ]
    weights = np.eye(math.prod(shape))[:, places]
    write_graph(path, nodes, {"pixels": shape}, {"actions": len(places)}, {"weights": weights})


def seeing(folder, arm, image=DOT, shape=(1, 2, 1, 1), places=(0, 1), contract=None, **stack):
    write_picker(folder / "policy.onnx", shape, list(places))
    stacks = {"pixels": {"image": "eye"} | stack}
    keys = {"observations": {}, "images": {"eye": image}, "image_inputs": stacks}
    return Policy.load(write_bundle(folder, arm, **keys | (contract or {})), arm)


def show(policy, depth, stamp=None):
    state = RobotState.zeros(policy.robot, policy.batch)
    state.inputs = {"eye": np.array(depth, float)[..., None, None]}
    state.stamps = {"eye": FrameStamp(*stamp)} if stamp else {}
    return policy.step(state, np.zeros((*policy.batch, 0))).target_pos.tolist()


@pytest.mark.parametrize(("fill", "early"), [("first", 1), ("zeros", 0)])
def test_without_stamps_each_tick_has_a_new_frame(tmp_path, arm, fill, early):
    policy = seeing(tmp_path / "b", arm, ages=[2, 0], fill=fill)
    for _ in range(2):
        assert [show(policy, k) for k in (1, 2, 3, 4)] == [[early, 1], [early, 2], [1, 3], [2, 4]]
        policy.reset()
    assert policy.observation.size == 0


@pytest.mark.parametrize("rate", [10, 30, 60])
@pytest.mark.parametrize("delay", [0.0, 0.07])
def test_a_history_keeps_its_spacing_in_time_with_any_camera(tmp_path, arm, rate, delay):
    policy = seeing(tmp_path / "b", arm, ages=[10, 0])
    for tick in range(10, 80):
        number = math.floor((tick / 50 - delay) * rate + 1e-9)
        old, new = show(policy, number / rate, (number, tick / 50 - number / rate))
        assert new == pytest.approx(number / rate)
        if tick > 30:
            assert new - old == pytest.approx(0.2, abs=0.0201 if rate == 60 else 1e-6)


def test_a_cameras_own_delay_counts_towards_that_of_training(tmp_path, arm):
    policy = seeing(tmp_path / "b", arm, ages=[8, 5])
    seen = [show(policy, tick - 3, (tick, 0.06)) for tick in range(20)]
    assert seen[-1] == [19 - 8, 19 - 5]


def test_a_history_settles_on_the_last_frame_once_none_comes(tmp_path, arm):
    policy = seeing(tmp_path / "b", arm, ages=[4, 0])
    seen = [show(policy, min(tick, 9), (min(tick, 9), 0.0)) for tick in range(40)]
    assert (seen[12], seen[-1]) == ([5, 9], [9, 9])


def test_only_the_frames_that_were_consumed_are_needed_to_repeat_a_run(tmp_path, arm):
    chunks = {"action": {"chunk": {"length": 3}, "groups": [{}]}}
    policy = seeing(tmp_path / "b", arm, places=[0, 1] * 3, ages=[1, 0], contract=chunks)
    first, kept = [], []
    for tick in range(8):
        first.append(show(policy, tick + 1))
        kept += [number for number, _ in policy.images["eye"].consumed]
    assert kept == [0, 2, 3, 5, 6]
    policy.reset()
    assert [show(policy, (tick + 1) * (tick in kept)) for tick in range(8)] == first


def test_each_robot_of_a_batch_has_its_own_frames(tmp_path, arm):
    policy = seeing(tmp_path / "b", arm, ages=[2, 0]).sibling((2,))
    for tick in range(7):
        seen = show(policy, [tick, 10 + tick // 3], (np.array([tick, tick // 3]), np.zeros(2)))
    assert seen == [[4, 6], [11, 12]]


def test_channels_reach_the_network_in_its_order(tmp_path, arm):
    policy = seeing(tmp_path / "b", arm, COLOUR, (1, 3, 2, 4), places=[1, 8 + 4])
    state = policy.blank_state()
    state.inputs["eye"] = frame = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    assert_array_equal(policy.step(state).target_pos, [frame[0, 1, 0], frame[1, 0, 1]])
    assert "input pixels: (1, 3, 2, 4) of image eye" in summary(policy)


def test_frames_may_be_joined_pixel_by_pixel(tmp_path, arm):
    image = COLOUR | {"steps": []}
    policy = seeing(tmp_path / "b", arm, image, (1, 2, 4, 6), [2, 3], ages=[1, 0], stack="last")
    state = policy.blank_state()
    for colour in ([1, 2, 3], [4, 5, 6]):
        state.inputs["eye"][:] = colour
        targets = policy.step(state).target_pos
    assert_array_equal(targets, [3, 4])


def test_an_image_may_be_a_term_of_the_flat_vector(tmp_path, arm):
    terms = [{"term": "image", "image": "eye", "ages": [1, 0], "scale": 2}]
    folder = write_bundle(tmp_path / "b", arm, terms, np.eye(2), images={"eye": DOT})
    policy = Policy.load(folder, arm)
    assert [show(policy, depth) for depth in (1, math.inf)] == [[2, 2], [2, 18]]


@pytest.mark.parametrize(
    ("pace", "wanted"),
    [
        ({}, [0, 1, 2, 3, 4, 5, 6]),
        ({"every": 3}, [0, 0, 0, 3, 3, 3, 6]),
        ({"every": 2, "delay": 1}, [0, 0, 0, 2, 2, 4, 4]),
        ({"every": 2, "delay": 2}, [0, 0, 0, 0, 2, 2, 4]),
        ({"delay": 1}, [0, 0, 1, 2, 3, 4, 5]),
    ],
)
def test_an_encoder_has_its_own_rate_and_state(tmp_path, arm, pace, wanted):
    """It gives its image and the sum of all that it has seen."""
    folder = tmp_path / "b"
    nodes = [
        helper.make_node("Add", ["pixels", "sum_in"], ["sum_out"]),
        helper.make_node("Concat", ["pixels", "sum_out"], ["latent"], axis=1),
    ]
    write_graph(folder / "e.onnx", nodes, {"pixels": 1, "sum_in": 1}, {"latent": 2, "sum_out": 1})
    network = {"file": "e.onnx", "state": {"sum_in": "sum_out"}}
    encoder = {"network": network, "image_inputs": {"pixels": {"image": "eye"}}} | pace
    terms = [{"term": "network_output", "network": "e"}]
    write_bundle(folder, arm, terms, np.eye(2), images={"eye": DOT}, encoders={"e": encoder})
    assert save_reference(Policy.load(folder, arm))
    policy = Policy.load(folder, arm)
    sums = [sum(set(wanted[: tick + 1])) for tick in range(7)]
    for _ in range(2):
        assert_allclose([show(policy, tick) for tick in range(7)], np.c_[wanted, sums])
        policy.reset()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image": COLOUR | {"steps": []}, "shape": (1, 3, 2, 4)}, "the step `channels_first`"),
        ({"image": COLOUR, "shape": (1, 3, 4, 2)}, r"the network takes \(1, 3, 4, 2\)"),
        (
            {"image": COLOUR, "shape": (1, 48), "ages": [1, 0], "stack": "last"},
            r"pixels\.stack: is `last`, but the image's channels come first",
        ),
        ({"ages": [0]}, r"image_inputs\.pixels: has shape \(1, 1, 1\)"),
        ({"image": DOT | {"steps": []}}, r"images\.eye\.steps: .*invalid"),
        ({"contract": {"images": {"ear": DOT}}}, "unknown image 'eye'"),
        ({"ages": [1, 0], "contract": {"images": {"eye": DOT, "ear": DOT}}}, "ear: is read by no"),
        ({"contract": {"image_inputs": {}}}, "list it in `image_inputs`"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(tmp_path, arm, change, words):
    with pytest.raises(InputError, match=words):
        seeing(tmp_path / "b", arm, **change)


@pytest.mark.parametrize(
    ("frame", "words"),
    [(np.zeros((3, 2, 4), np.uint8), "has shape"), (np.full((2, 4, 3), 0.5), "give it as uint8")],
)
def test_a_frame_in_another_form_is_refused(tmp_path, arm, frame, words):
    policy = seeing(tmp_path / "b", arm, COLOUR, (1, 3, 2, 4))
    state = policy.blank_state()
    state.inputs["eye"] = frame
    with pytest.raises(InputError, match=words):
        policy.step(state)


def test_an_input_of_integers_gets_the_nearest_ones_and_no_image_scaled_for_floats(tmp_path, arm):
    cast = helper.make_node("Cast", ["pixels"], ["actions"], to=onnx.TensorProto.FLOAT)
    path = write_graph(tmp_path / "b/policy.onnx", [cast], {"pixels": 2}, {"actions": 2})
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, path)

    def load(to):
        steps = [VALID, {"step": "clip", "range": [0, 2]}]
        steps += [{"step": "rescale", "range": [0, 2], "to": to}]
        stacks = {"pixels": {"image": "eye", "ages": [1, 0]}}
        keys = {"observations": {}, "images": {"eye": DOT | {"steps": steps}}}
        return Policy.load(write_bundle(path.parent, arm, image_inputs=stacks, **keys), arm)

    assert show(load([0, 200]), 1.008) == [101, 101]
    for to in ([0, 1], [-100, 100], [0, 1000]):
        with pytest.raises(InputError, match="pixels: is an input of uint8, but the image's steps"):
            load(to)


@pytest.mark.parametrize(
    ("delay", "seconds", "level", "words"),
    [
        (0, 0.03, "failure", "encoder e takes 30.00 ms .* raise its `delay`"),
        (4, 0.03, "ok", "a tick takes"),
        (25, 0.15, "failure", "of 80.0 ms; the guard waits no longer for the first tick"),
    ],
)
def test_an_encoder_that_seldom_runs_is_timed(tmp_path, arm, delay, seconds, level, words):
    pace = {"every": 25, "delay": delay}
    policy = Policy.load(seeing_bundle(tmp_path / "b", arm, {"eye": DEPTH}, pace=pace), arm)
    runs = []
    policy.stages[1].network.run = lambda: runs.append(threading.current_thread())
    finding = timing(policy, lambda: seconds * runs.count(threading.current_thread()))
    assert finding.level == level
    assert re.search(words, finding.text)
