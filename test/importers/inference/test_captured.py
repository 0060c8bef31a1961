"""What is done for a trace that a capture wrote."""

import numpy as np
import pytest
import yaml
from support import robots

from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides

DAMPED = robots.WALKER.replace("<worldbody>", '<default><joint damping="2"/></default><worldbody>')


def as_captured(arrays, damping=0.0):
    arrays.update(network=["policy.onnx"], input_shapes=["1x3"], assumptions=["it was so"])
    arrays["joint_damping"] = np.full(3, damping)
    arrays["kd"] = arrays["kd"] * (damping == 0)


@pytest.mark.parametrize(
    ("model", "keys", "kd", "guessed"),
    [
        (DAMPED, {}, 0, True),
        (DAMPED, {"damping_is_motor_kd": True}, 2, False),
        (DAMPED, {"damping_is_motor_kd": False}, 0, False),
        (DAMPED.replace('damping="2"', 'damping="0.5"'), {}, 1.5, False),
    ],
)
def test_joint_damping_is_kd_unless_the_model_keeps_it(lab, tmp_path, model, keys, kd, guessed):
    policy = lab.policy(["joint_vel"])
    trace = lab.log(policy, edit=lambda arrays: as_captured(arrays, 2.0))
    robot = robots.write_robot(tmp_path / "damped", model, **keys)
    source = policy.bundle.folder / "policy.onnx"
    contract = import_policy(source, robot, lab.path(), Overrides(trace=trace)).policy.contract
    assert [joint.kd for joint in contract.joints] == [kd] * 3
    assert bool(contract.guessed) == guessed


def test_a_history_from_before_the_policy_becomes_the_first_tick(lab):
    spec = {"history": {"length": 4}, "terms": [{"term": "joint_vel"}]}
    policy = lab.policy(observations={"obs": spec})
    inferred, assumptions = lab.infer(policy, lab.log(policy, first=20, edit=as_captured))
    assert yaml.safe_load(inferred.bundle.path.read_text())["observations"] == {"obs": spec}
    assert assumptions[0] == "it was so"
    assert "the script fills it otherwise" in assumptions[1]
