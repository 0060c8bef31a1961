import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from support.bundles import write_bundle, write_graph, write_linear

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.policy.reference import save_reference

LATENT = {"term": "network_output", "network": "sum"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "b"


def chained(folder, arm, terms=(LATENT, "joint_vel"), name="sum", **contract):
    """The encoder adds up two frames of joint_pos; the policy gives (latent, joint_vel[0])."""
    write_linear(folder / "sum.onnx", np.ones((4, 1)))
    frames = {"terms": ["joint_pos"], "history": {"length": 2, "fill": "zeros"}}
    encoders = {name: {"network": {"file": "sum.onnx"}, "observations": {"obs": frames}}}
    write_bundle(folder, arm, terms, np.eye(3, 2), encoders=encoders, **contract)
    return Policy.load(folder, arm)


def moving(arm):
    state = RobotState.zeros(arm)
    state.joint_pos = [1, 2]
    state.joint_vel = [7, 8]
    return state


def test_the_policy_reads_what_its_encoder_gave_at_this_tick(folder, arm):
    policy = chained(folder, arm)
    for _ in range(2):
        assert_allclose([policy.step(moving(arm)).target_pos for _ in range(2)], [[3, 7], [6, 7]])
        assert_allclose(policy.observation, [6, 7, 8, 1, 2, 1, 2])
        policy.reset()


def test_a_replay_gives_each_network_its_logged_input(folder, arm):
    logged = np.array([5.0, 6, 7, 10, 10, 10, 10])
    own, action, _ = chained(folder, arm).follow(moving(arm), np.zeros(0), logged, np.zeros(2))
    assert_array_equal(own, [40, 7, 8, 0, 0, 1, 2])
    assert_array_equal(action, [5, 6])


def test_an_encoder_has_its_own_checksum_and_reference_ticks(folder, arm):
    save_reference(chained(folder, arm))
    assert folder / "sum_reference.npz" in Policy.load(folder, arm).bundle.files
    write_linear(folder / "sum.onnx", np.zeros((4, 1)))
    with pytest.raises(InputError, match=r"sha256\.sum\.onnx: does not match"):
        Policy.load(folder, arm)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "total"}, r"terms\[0\]\.network: unknown network 'sum'"),
        ({"name": "../sum"}, r"encoders: rename '\.\./sum'"),
        ({"terms": [LATENT | {"output": "z"}]}, r"terms\[0\]\.output: unknown output 'z'"),
        ({"terms": ["base_ang_vel"]}, r"encoders\.sum: is read by no term"),
        ({"network": {"initial": {"obs": 1}}}, r"network\.initial: unknown state or output 'obs'"),
    ],
)
def test_a_wrong_chain_is_refused(folder, arm, change, words):
    with pytest.raises(InputError, match=words):
        chained(folder, arm, **change)


def test_an_output_that_is_yet_to_come_is_the_last_ticks(folder, arm):
    nodes = [
        helper.make_node("Identity", ["obs"], ["actions"]),
        helper.make_node("Add", ["obs", "obs"], ["twice"]),
    ]
    write_graph(folder / "policy.onnx", nodes, {"obs": 2}, {"actions": 2, "twice": 2})
    terms = [{"term": "network_output", "network": "policy", "output": "twice"}]
    network = {"output": "actions", "initial": {"twice": [1, 3]}}
    policy = Policy.load(write_bundle(folder, arm, terms, network=network), arm)
    for _ in range(2):
        targets = [policy.step(moving(arm)).target_pos for _ in range(3)]
        assert_allclose(targets, [[1, 3], [2, 6], [4, 12]])
        policy.reset()


def test_a_state_of_integers_counts_on_from_its_initial_value(folder, arm):
    nodes = [
        helper.make_node("Add", ["n_in", "one"], ["n_out"]),
        helper.make_node("Cast", ["n_in"], ["count"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["obs", "count"], ["actions"]),
    ]
    sizes = {"obs": 2, "n_in": [1]}, {"actions": 2, "n_out": [1]}
    path = write_graph(folder / "policy.onnx", nodes, *sizes, {"one": np.ones(1, np.int64)})
    model = onnx.load(path)
    for tensor in (model.graph.input[1], model.graph.output[1]):
        tensor.type.tensor_type.elem_type = TensorProto.INT64
    onnx.save(model, path)
    network = {"state": {"n_in": "n_out"}, "initial": {"n_in": 5}}
    policy = Policy.load(write_bundle(folder, arm, network=network), arm)
    for _ in range(2):
        assert_allclose([policy.step(moving(arm)).target_pos for _ in range(2)], [[5, 10], [6, 12]])
        policy.reset()
