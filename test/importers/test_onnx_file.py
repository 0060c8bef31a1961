import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import helper
from support.bundles import write_graph

from simreal_deploy import InputError
from simreal_deploy.importers import onnx_file

METADATA = {
    "joint_names": "left,right,tail",
    "joint_stiffness": "10,10,10",
    "joint_damping": "1,1,1",
    "default_joint_pos": "0,0,0",
    "observation_names": "joint_vel",
    "action_scale": "1",
}


@pytest.fixture
def path(run):
    return run.network(3, name="a.onnx", metadata=METADATA)


def test_a_file_cut_anywhere_is_refused(run, path):
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"a\.onnx: .*(cut short|missing|no export)"):
            run.bring("a.onnx")
    assert not run.bundle.exists()


def test_a_git_lfs_pointer_is_named(run, path):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    with pytest.raises(InputError, match="git lfs pull"):
        run.bring()


@pytest.mark.parametrize("kind", ["opset", "IR version"])
def test_a_file_that_is_too_new_names_the_limit(run, path, kind):
    model = onnx.load(path)
    if kind == "opset":
        model.opset_import[0].version = 999
    else:
        model.ir_version = 999
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match=rf"a\.onnx: is too new: it has {kind} 999.*up to \d\d?;"):
        run.bring()


def test_an_oversized_file_is_refused(run, path, monkeypatch):
    monkeypatch.setattr(onnx_file, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="side file"):
        run.bring()


@pytest.fixture
def side(path):
    onnx.save(
        onnx.load(path), path, save_as_external_data=True, location="a.data", size_threshold=0
    )
    return path.with_name("a.data")


def test_weights_in_a_side_file_are_copied_and_vouched_for(run, side):
    policy = run.bring()
    run.step()
    assert_allclose(run.motors.target_pos, [1, 2, 3])
    assert list(policy.contract.sha256) == ["policy.onnx", "a.data"]


def test_a_side_file_must_be_there_and_whole(run, side):
    side.write_bytes(side.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"a\.onnx: a\.data: .*cut short"):
        run.bring()
    side.unlink()
    with pytest.raises(InputError, match=r"a\.onnx: a\.data: .*missing"):
        run.bring()


def test_a_single_recurrent_state_is_carried(run):
    nodes = [helper.make_node("Add", ["obs", "h_in"], [name]) for name in ("actions", "h_out")]
    sizes = {"obs": 3, "h_in": 3}, {"actions": 3, "h_out": 3}
    write_graph(run.path("a.onnx"), nodes, *sizes, metadata=METADATA)
    run.bring()
    for _ in range(2):
        run.step(joint_vel=np.arange(3))
    assert_allclose(run.motors.target_pos, [0, 2, 4])


def test_gaussian_noise_is_removed_and_that_is_said(run):
    nodes = [helper.make_node("RandomNormalLike", ["obs"], ["actions"])]
    write_graph(run.path("a.onnx"), nodes, {"obs": 3}, {"actions": 3}, metadata=METADATA)
    assert run.bring().bundle.reference.exists()
    assert "draws at random, so its mean is run" in run.assumed


def test_a_network_that_draws_at_random_is_said_to_have_no_reference(run):
    nodes = [helper.make_node("RandomUniformLike", ["obs"], ["actions"])]
    write_graph(run.path("a.onnx"), nodes, {"obs": 3}, {"actions": 3}, metadata=METADATA)
    assert not run.bring().bundle.reference.exists()
    assert "no reference ticks" in run.notes[0]
