import numpy as np
import pytest

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import select


def test_each_joint_and_axis_has_its_own_unless_shared(arm):
    words = ["joints.friction", "joints.damping:shared", "bodies[lower].com_offset.z=-0.1:0.2"]
    space = select(arm, words)
    assert space.labels == [
        "joints[shoulder].friction",
        "joints[elbow].friction",
        "joints[.*].damping",
        "bodies[lower].com_offset.z",
    ]
    assert (space.low[-1], space.high[-1]) == (-0.1, 0.2)
    assert space.world([1, 2, 3, 0.1]).bodies["lower"].com_offset == [0.0, 0.0, 0.1]


def test_a_search_starts_from_the_base_world_or_else_the_model(arm):
    base = parse(World, {"joints": {"elbow": {"armature": {"uniform": [0.01, 0.03]}}}})
    assert select(arm, ["joints.armature"], base).nominal == pytest.approx([0.01, 0.02])


def test_a_servo_s_gain_never_reaches_zero_which_would_mean_no_servo(arm):
    assert np.all(select(arm, ["joints.servo_kp"]).low > 0)


def test_a_deterministic_world_keeps_copper_loss_and_drops_the_random_keys():
    joint = {"copper_loss": {"normal": [2, 0.1]}, "position_noise": 0.1}
    world = deterministic(parse(World, {"command_loss": 0.1, "joints": {".*": joint}}))
    assert world.content() == {"format": 1, "joints": {".*": {"copper_loss": 2.0}}}


@pytest.mark.parametrize(
    ("word", "words"),
    [
        ("joints.frction", "did you mean 'joints.friction'"),
        ("joints[wrist].friction", "unknown joint 'wrist'"),
        ("joints.friction.x", "no such parts"),
        ("joints.friction=2:1", "needs a range"),
        ("joints.friction=a:b", "two numbers"),
        ("battery.capacity", "needs a range"),
        ("!", "is not like"),
    ],
)
def test_a_wrong_word_is_refused(arm, word, words):
    with pytest.raises(InputError, match=f"--fit.*{words}"):
        select(arm, [word])
