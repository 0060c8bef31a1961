import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper
from support.bundles import write_bundle, write_graph

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.analysis.robot_fit import robot_fit
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.importers.onnx_file import OnnxFile

node = helper.make_node
DOUBLE = node("Add", ["obs", "obs"], ["mean"])
PASS = node("Identity", ["mean"], ["actions"])
GAUSSIAN = [node("RandomNormalLike", ["mean"], ["z"]), node("Add", ["mean", "z"], ["actions"])]
UNIFORM = [node("RandomUniformLike", ["mean"], ["z"]), GAUSSIAN[1]]
DROPOUT = [
    node("Cast", ["half"], ["training"], to=TensorProto.BOOL),
    node("Dropout", ["mean", "half", "training"], ["actions"]),
]
CONSTANTS = {"half": np.array(0.5), "traced": np.array([64, -1]), "zero": np.array(0)}


@pytest.fixture
def load(tmp_path, arm):
    def load(nodes, taken=2, given=2, **network):
        sizes = {"obs": taken}, {"actions": given}
        write_graph(tmp_path / "b/policy.onnx", [DOUBLE, *nodes], *sizes, CONSTANTS)
        return Policy.load(write_bundle(tmp_path / "b", arm, network=network), arm)

    return load


def targets(policy):
    state = RobotState.zeros(policy.robot)
    state.joint_pos = [1, 2]
    return policy.step(state).target_pos


def failures(policy):
    findings = robot_fit(policy, RobotInterface.of(policy.robot))
    return [each.text for each in findings if each.level == "failure"]


@pytest.mark.parametrize(
    ("nodes", "taken", "given"),
    [
        ([PASS], ["batch", 2], [32, 2]),
        ([PASS], [64, 2], [64, 2]),
        ([node("Reshape", ["mean", "traced"], ["actions"])], [64, 2], [64, 2]),
    ],
    ids=["declared", "fixed", "fixed in a reshape"],
)
def test_the_exporters_batch_is_taken_out(load, nodes, taken, given):
    policy = load(nodes, taken, given)
    assert_allclose(targets(policy), [2, 4])
    file = OnnxFile.read(policy.network.path)
    assert (file.inputs, file.outputs) == ({"obs": 2}, {"actions": 2})


def test_a_fixed_batch_whose_rows_mix_is_named_in_the_refusal(load):
    with pytest.raises(InputError, match="fixed at a batch of 64"):
        load([node("CumSum", ["mean", "zero"], ["actions"])], [64, 2], [64, 2])


def test_a_row_for_each_joint_is_no_batch(load):
    assert_allclose(targets(load([PASS], [2, 1], [2, 1])), [2, 4])


@pytest.mark.parametrize("shape", [2, [64, 2]])
@pytest.mark.parametrize("nodes", [GAUSSIAN, DROPOUT])
def test_a_network_that_samples_fails_until_its_noise_is_removed_or_kept(load, nodes, shape):
    (text,) = failures(load(nodes, shape, shape))
    assert "draws at random" in text
    assert not failures(load(nodes, shape, shape, noise="keep"))
    policy = load(nodes, shape, shape, noise="remove")
    assert not failures(policy)
    assert targets(policy).tolist() == [2, 4]
    assert OnnxFile.read(policy.network.path).noise == "remove"


def test_other_draws_have_no_mean_to_run(load):
    with pytest.raises(InputError, match=r"network\.noise: its draws are not all Gaussian"):
        load(UNIFORM, noise="remove")
