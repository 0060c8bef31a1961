import pytest
from numpy.testing import assert_allclose
from support.exports import DEPLOY, deploy_term

from simreal_deploy import InputError

METADATA = {
    "joint_names": "left,right,tail",
    "joint_stiffness": "30.040,10.000,20.000",  # as the config has them, but for its rounding
    "joint_damping": "3.000,1.040,2.000",
    "default_joint_pos": "0.104,0.200,0.300",
    "command_names": "twist",
    "observation_names": "command,joint_pos",
    "action_scale": "1.004,2.000,3.000",
}
SWAPPED = {"joint_pos_rel": deploy_term(3), "velocity_commands": deploy_term(3)}


@pytest.fixture
def write(run):
    def write(metadata=None, **changes):
        run.yaml("params/deploy.yaml", DEPLOY | changes)
        run.network(6, metadata=METADATA | (metadata or {}))
        return run

    return write


def offset(*values):
    return {"JointPositionAction": {"scale": [1, 2, 3], "offset": list(values)}}


def test_rounding_and_placeholder_gains_are_no_disagreement(write, run):
    write({"joint_stiffness": "30.040,1.000,20.000", "joint_damping": "3.000,0.000,2.000"}).bring()
    assert "--prefer" not in run.assumed


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"default_joint_pos": [0.1, 0.25, 0.3]}, "right has default 0.25 against 0.2"),
        ({"actions": offset(0.1, 0.2, 0.4)}, "tail has offset 0.4 against 0.3"),
        ({"stiffness": [10, 20, 33]}, "left has kp 33 against 30.04"),
        ({"damping": [1, 2.2, 3]}, "tail has kd 2.2 against 2"),
        ({"metadata": {"action_scale": "2"}}, "left has scale 1 against 2, tail has scale 3"),
        ({"observations": SWAPPED}, "joint_pos_rel velocity_commands against command joint_pos"),
        ({"metadata": {"observation_terms_scale": "1,1"}}, "joint_pos_rel has scale 2.0 against"),
        ({"metadata": {"observation_terms_history_length": "0,3"}}, "has history 1 against 3"),
    ],
)
def test_a_disagreement_is_refused(write, run, changes, words):
    with pytest.raises(InputError, match=rf"deploy\.yaml: disagrees .*{words}.*--prefer"):
        write(**changes).bring()
    assert not run.bundle.exists()


@pytest.mark.parametrize(("prefer", "right", "kp"), [("config", 4.5, 15), ("network", 8.2, 10)])
def test_a_flag_chooses_the_numbers(write, run, prefer, right, kp):
    wrong = {"default_joint_pos": [0.1, 0.5, 0.3], "actions": offset(0.1, 0.5, 0.3)}
    write({"action_scale": "1,4,3"}, stiffness=[15, 20, 30], **wrong).bring(prefer=prefer)
    run.step([0, 0, 0])
    assert_allclose([run.motors.target_pos[1], run.motors.kp[1]], [right, kp])
    assert f"the {prefer} is right" in run.assumed


def test_the_networks_terms_replace_the_configs(write, run):
    write(observations=SWAPPED).bring(prefer="network")
    assert_allclose(run.step([1, 2, 3])[:3], [1, 2, 3])
