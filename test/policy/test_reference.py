import numpy as np
import pytest
from onnx import helper
from support.bundles import write_bundle, write_graph, write_linear

from simreal_deploy import InputError, Policy
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.reference import save_reference


@pytest.fixture
def folder(tmp_path, arm):
    folder = write_bundle(tmp_path / "b", arm, weights=np.eye(2), bias=0.3)
    assert save_reference(Policy.load(folder, arm))
    return folder


def test_a_runtime_that_computes_otherwise_is_noticed(folder, arm, monkeypatch):
    advance = Network.advance

    def coarse(network):
        advance(network)
        network.action[...] = network.action.round(2)

    monkeypatch.setattr(Network, "advance", coarse)
    with pytest.raises(InputError, match=r"reference\.npz: action: is off by .*onnxruntime"):
        Policy.load(folder, arm)


def test_editing_the_conventions_keeps_the_reference_valid(folder, arm):
    text = (folder / "policy.yaml").read_text()
    (folder / "policy.yaml").write_text(text.replace("joint_pos", "joint_vel"))
    policy = Policy.load(folder, arm)
    assert folder / "reference.npz" in policy.bundle.files


def test_a_reference_of_another_network_is_refused(folder, arm):
    write_linear(folder / "policy.onnx", 2 * np.eye(2))
    with pytest.raises(InputError, match="made for another network"):
        Policy.load(write_bundle(folder, arm), arm)


def test_a_network_that_draws_at_random_gets_none(tmp_path, arm):
    nodes = [helper.make_node("RandomNormalLike", ["obs"], ["actions"])]
    write_graph(tmp_path / "b/policy.onnx", nodes, {"obs": 2}, {"actions": 2})
    assert not save_reference(Policy.load(write_bundle(tmp_path / "b", arm), arm))
    assert not (tmp_path / "b/reference.npz").exists()
