"""The base, tendon motors, and the joints that a robot file changes."""

import mujoco
import numpy as np
import pytest
from support.bundles import write_bundle
from support.robots import ARM, GRIPPER, WALKER, told, write_robot
from support.urdfs import LIMIT, joint, leg, link

from simreal_deploy import InputError, Policy
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.legs import Legs
from simreal_deploy.sim.plant import Plant

SLIDES = "".join(
    f'<joint name="along_{at}" type="slide" axis="{axis}" limited="false"/>'
    for at, axis in enumerate(("1 0 0", "0 1 0", "0 0 1"))
)
BALL = '<joint name="turn" type="ball" limited="false"/>'
HINGES = SLIDES.replace("slide", "hinge").replace("along", "about")
OTHER_LEG = link("other_thigh"), joint("RHipPitch", "base", "other_thigh")


@pytest.mark.parametrize("joints", [SLIDES + BALL, SLIDES + HINGES], ids=["ball", "hinges"])
def test_a_base_of_slides_and_turns_floats(tmp_path, joints):
    base = "0 0 0 " + ("1 0 0 0" if "ball" in joints else "0 0 0")
    key = f'<keyframe><key name="home" qpos="{base} 0.1 0.2 0.3"/></keyframe></mujoco>'
    model = WALKER.replace("<freejoint/>", joints).replace("</mujoco>", key)
    robot = write_robot(tmp_path, model)
    assert (robot.floating, robot.source.model.nq) == (True, 10)
    assert robot.resting_pose().tolist() == [0.1, 0.2, 0.3]
    assert told(robot, "floating", "along_0")
    assert write_robot(tmp_path, model, base="fixed").source.model.nq == 3


def test_a_base_that_moves_in_fewer_ways_is_named(tmp_path):
    model = WALKER.replace("<freejoint/>", SLIDES)
    robot = write_robot(tmp_path, model)
    assert not robot.floating
    assert told(robot, "not taken as floating", "along_2")
    assert write_robot(tmp_path, model, base="floating").source.model.nq == 10


@pytest.mark.parametrize(
    ("parts", "base", "floating"),
    [
        (OTHER_LEG, None, True),
        (OTHER_LEG, "fixed", False),
        (
            (*OTHER_LEG, '<link name="world"/>', joint("stand", "world", "base", "fixed")),
            None,
            False,
        ),
        ((link("allegro"), joint("whip", "base", "allegro")), None, False),
    ],
    ids=["legs", "stated", "anchored", "one-leg"],
)
def test_a_urdf_with_legs_floats(tmp_path, parts, base, floating):
    robot = write_robot(tmp_path, leg(*parts), "leg.urdf", base=base)
    assert robot.floating == told(robot, "has legs") == floating


def test_heights_are_the_trunks_where_the_root_frame_is_on_the_floor(tmp_path):
    inner = WALKER.replace("<freejoint/>", "").replace("</worldbody>", "</body></worldbody>")
    footprint = (
        '<body name="footprint" pos="0 0 0.13"><freejoint/><body name="trunk" pos="0 0 0.17">'
    )
    robot = write_robot(tmp_path, inner.replace('<body name="trunk" pos="0 0 0.3">', footprint))
    assert robot.trunk_point == pytest.approx([0, 0, 0.17])
    assert Legs(robot).height(np.zeros(3)) == pytest.approx(0.17, abs=0.002)
    assert Plant(robot).height() == pytest.approx([0.17], abs=0.002)
    assert not write_robot(tmp_path, WALKER).trunk_point.any()


def test_a_motor_on_a_tendon_is_a_joint(tmp_path):
    robot = write_robot(tmp_path, GRIPPER)
    assert robot.joint_names == ["shoulder", "elbow", "grip"]
    assert (robot.joint_range[2].tolist(), robot.max_torque[2]) == ([0, 0.04], 20)
    assert robot.resting_pose() == pytest.approx([0.1, 0.2, 0.02])
    assert told(robot, "tendon", "grip")


def test_it_moves_the_tendons_joints_with_the_tendons_force(tmp_path):
    springs = GRIPPER.replace('damping="2"', 'damping="2" stiffness="100"')
    plant = Plant(write_robot(tmp_path, springs))
    jaws = plant.batch.bind("qpos")[0, 2:4]
    assert jaws == pytest.approx([0.02, 0.02])
    command = MotorCommand.zeros(3)
    command.torque[2] = 6.0  # 3 N on each jaw
    command.kp[:2] = 50.0
    command.kd[:2] = 2.0
    plant.apply(command)
    plant.step(500)
    assert jaws == pytest.approx([0.03, 0.03], abs=2e-4)
    assert plant.exact.joint_pos[0, 2] == pytest.approx(0.03, abs=2e-4)


def test_a_bundle_that_does_not_name_it_holds_it_with_the_models_gains(arm, tmp_path):
    policy = Policy.load(write_bundle(tmp_path / "b", arm), write_robot(tmp_path / "r", GRIPPER))
    assert policy.stand_command.data[:, 2] == pytest.approx([0.02, 0, 0, 100, 0])


def test_an_actuator_that_is_not_driven_is_named(tmp_path):
    robot = write_robot(tmp_path, GRIPPER.replace('forcerange="-20 20"', 'forcerange="-20 0"'))
    assert robot.joint_names == ["shoulder", "elbow"]
    assert told(robot, "not driven", "grip")


def test_the_robot_file_gives_armature_and_damping(tmp_path):
    robot = write_robot(tmp_path, ARM, joints={"elbow": {"armature": 0.2, "damping": 0.3}})
    for model in (robot.source.model, Plant(robot).model):
        assert (model.dof_armature.tolist(), model.dof_damping.tolist()) == ([0.01, 0.2], [0, 0.3])


def test_an_ignored_joint_is_limp_and_leaves_a_gap_among_the_motors(tmp_path):
    model = ARM.replace('<motor joint="shoulder"', '<position kp="500" joint="shoulder"')
    robot = write_robot(tmp_path, model, ignore_joints=["sh.*"])
    assert (robot.joint_names, robot.motor_order) == (["elbow"], [None, "elbow"])
    plant = Plant(robot)
    plant.step(100)
    assert plant.batch.bind("qpos")[0, 0] > 0.3


def test_a_joint_may_be_both_frozen_and_ignored(tmp_path):
    robot = write_robot(tmp_path, ARM, freeze_joints={"shoulder": 0}, ignore_joints=["shoulder"])
    assert (robot.joint_names, robot.source.model.njnt) == (["elbow"], 1)


def test_a_frozen_joint_leaves_its_link_where_it_would_be(tmp_path):
    model = ARM.replace('name="upper"', 'name="upper" euler="0.3 0 0.2"')
    model = model.replace('name="shoulder"', 'name="shoulder" pos="0.1 0 0.05"')
    places = []
    for frozen, qpos in (({}, [0.7, 0.0]), ({"shoulder": 0.7}, [0.0])):
        compiled = write_robot(tmp_path, model, freeze_joints=frozen).source.model
        data = mujoco.MjData(compiled)
        data.qpos[:] = qpos
        mujoco.mj_kinematics(compiled, data)
        places.append([*data.body("lower").xpos, *data.body("lower").xquat])
    assert places[1] == pytest.approx(places[0])


def test_what_hangs_on_a_frozen_joint_goes_with_it(tmp_path):
    robot = write_robot(tmp_path, GRIPPER, freeze_joints={"left|right": 1})
    assert (robot.joint_names, robot.source.model.nu) == (["shoulder", "elbow"], 2)
    assert robot.resting_pose().tolist() == [0.1, 0.2]
    assert told(robot, "nearest end", "left")
    mimic = LIMIT + '<mimic joint="finger"/>'
    hand = link("a"), link("b"), joint("finger", "thigh", "a"), joint("tip", "a", "b", inside=mimic)
    assert (
        write_robot(tmp_path, leg(*hand), "a.urdf", freeze_joints={"finger": 0}).source.model.nq
        == 1
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"freeze_joints": {"elbov": 0}}, "freeze_joints: unknown joint 'elbov'"),
        ({"ignore_joints": ["elbov"]}, "ignore_joints: unknown joint 'elbov'"),
        ({"freeze_joints": {"left": 0}}, "freeze_joints: a tendon ties a frozen joint to right"),
        ({"ignore_joints": [".*"]}, "`ignore_joints` and `freeze_joints` leave no joint"),
        ({"joints": {"elbow": {"max_torque": None}}}, "joints.elbow.max_torque: is blank"),
        ({"joints": {"elbow": {"damping": 1}}, "damping_is_motor_kd": True}, "damping_is_motor_kd"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=f"robot.yaml: {message}"):
        write_robot(tmp_path, GRIPPER, **settings)
