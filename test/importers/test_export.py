from pathlib import Path

import onnx
import pytest
from support.exports import DEPLOY, ENV

from simreal_deploy import InputError
from simreal_deploy.importers.file_names import plain_name


@pytest.mark.parametrize(
    "name",
    [
        "agent (1).yaml",
        "agent(12).yaml",
        "Agent.YML",
        "agent copy 2.yaml",
        "agent - Copy (2).yaml",
        "agent (another copy).yaml",
        "agent.yaml.txt",
        "agent.yaml (1).txt",
    ],
)
def test_a_copy_has_its_originals_name(name):
    assert plain_name(Path(name)) == "agent.yaml"


def test_the_usual_names_win_over_their_neighbours(run):
    run.yaml("params/deploy.yaml", DEPLOY)
    run.yaml("params/deploy_old.yaml", DEPLOY | {"step_dt": 0.04})
    run.path("params/deploy_broken.yaml").write_text("a: [")
    run.path("params/._deploy.yaml").write_bytes(b"\0\5\26\7")
    run.yaml("old/params/deploy.yaml", DEPLOY | {"step_dt": 0.08})
    run.network(6)
    run.network(7, name="exported/policy_500.onnx")
    run.network(8, name="old/exported/policy.onnx")
    assert run.bring().period == 0.01
    assert "params/deploy.yaml is meant, and not old/params/deploy.yaml, params/de" in run.assumed
    assert "exported/policy.onnx is meant, and not exported/policy_500.onnx" in run.assumed


def test_networks_of_equal_standing_are_refused(run):
    run.yaml("params/deploy.yaml", DEPLOY)
    run.network(6, name="exported/walk.onnx")
    run.network(6, name="exported/trot.onnx")
    with pytest.raises(InputError, match=r"trot\.onnx, exported/walk\.onnx\); choose with --net"):
        run.bring()


def test_downloads_are_read_as_their_originals(run):
    run.yaml("env (2).YAML", ENV)
    run.yaml("agent (1).yaml", {"clip_actions": 1.5})
    run.network(3, name="policy (3).onnx")
    assert run.bring().contract.action.clip == (-1.5, 1.5)


def test_a_download_goes_with_those_of_its_own_number(run):
    for mark, size, clip in (("", 4, 9.0), (" (1)", 3, 1.5)):
        run.yaml(f"env{mark}.yaml", ENV)
        run.yaml(f"agent{mark}.yaml", {"clip_actions": clip})
        run.network(size, name=f"policy{mark}.onnx")
    with pytest.raises(InputError, match="several exports"):
        run.bring()
    assert run.bring("env (1).yaml").contract.action.clip == (-1.5, 1.5)


def test_a_renamed_network_gets_its_own_weights(run):
    run.yaml("deploy.yaml", DEPLOY)
    path = run.network(6, name="policy.onnx")
    sidecar = {"save_as_external_data": True, "location": "policy.onnx.data", "size_threshold": 0}
    onnx.save(onnx.load(path), path, **sidecar)
    path.rename(run.path("policy (1).onnx"))
    weights = run.path("policy.onnx.data").rename(run.path("policy.onnx (1).data"))
    run.path("policy.onnx.data").write_bytes(bytes(weights.stat().st_size))  # an earlier download
    run.bring()
    run.step([0, 0, 0])
    assert run.policy.action.tolist() == [1, 2, 3]
