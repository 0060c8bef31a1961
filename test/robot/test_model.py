import numpy as np
import pytest
from support.robots import ARM, WALKER, write_robot

from simreal_deploy import InputError


def arm_with(actuators):
    return f"{ARM.partition('<actuator>')[0]}<actuator>{actuators}</actuator></mujoco>"


@pytest.mark.parametrize(
    ("actuator", "torque", "gains"),
    [
        ('motor ctrlrange="-3 3"', 3, (0, 0)),
        ('motor ctrlrange="-1 1" gear="-40"', 40, (0, 0)),
        ('motor ctrlrange="-3 3" forcerange="-2 2"', 2, (0, 0)),
        ('motor ctrlrange="-2 3"', 2, (0, 0)),
        ("motor", np.inf, (0, 0)),
        ('position kp="30" kv="2" ctrlrange="-1 1"', np.inf, (30, 2)),
        ('position kp="30" kv="2" forcerange="-4 4" gear="2"', 8, (120, 8)),
        ('velocity kv="2" forcerange="-4 4"', 4, (0, 2)),
    ],
)
def test_an_actuator_gives_its_torque_limit_and_gains(tmp_path, actuator, torque, gains):
    robot = write_robot(tmp_path, arm_with(f'<{actuator} joint="elbow"/>'))
    assert robot.joint_names == ["elbow"]
    assert robot.max_torque.tolist() == [torque]
    assert robot.source.gains(robot.joint_ids[0]) == gains


def test_a_joints_own_force_range_counts(tmp_path):
    model = ARM.replace('name="elbow"', 'name="elbow" actuatorfrcrange="-1 1"')
    assert write_robot(tmp_path, model).max_torque.tolist() == [10, 1]


def test_without_actuators_every_joint_has_an_unlimited_motor(tmp_path):
    robot = write_robot(tmp_path, arm_with(""))
    assert robot.joint_names == ["shoulder", "elbow"]
    assert robot.assumptions()[0].startswith("no torque limit on shoulder, elbow")


def test_the_base_can_be_fixed_or_freed_despite_keyframes(tmp_path):
    key = '<keyframe><key qpos="{0}"/><key qpos="{0}"/></keyframe></mujoco>'
    walker = WALKER.replace("</mujoco>", key.format("0 0 1 1 0 0 0 0 0 0"))
    assert not write_robot(tmp_path, walker, base="fixed").floating
    arm = ARM.replace("</mujoco>", key.format("0 0"))
    arm = arm.replace('<body name="upper">', '<geom size="0.1 0.1"/><body name="upper">')
    assert write_robot(tmp_path, arm, base="floating").floating


def test_xml_as_loose_as_mujoco_takes_is_read(tmp_path):
    model = ARM.replace("<worldbody>", "<!-- a -- b --><worldbody>")
    assert write_robot(tmp_path, model).joint_names == ["shoulder", "elbow"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("<mujoco/>", "needs at least one hinge or slide joint"),
        (arm_with("").replace(' name="elbow"', ""), "needs .* a name for each"),
        ("", "is not valid XML"),
        (ARM.replace("armature", "armour"), "MuJoCo cannot load it .*armour"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "includes gone.xml, which does not exist"),
    ],
    ids=["no-joints", "unnamed", "empty", "misspelt", "missing-include"],
)
def test_a_model_that_cannot_serve_is_refused_by_name(tmp_path, model, message):
    with pytest.raises(InputError, match=f"model.xml: {message}"):
        write_robot(tmp_path, model)
