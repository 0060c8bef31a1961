import shutil

import numpy as np
import pytest
from support.bundles import write_bundle
from support.robots import ARM, GRIPPER, WALKER, write_robot
from support.urdfs import collada, joint, leg, link, mesh, write_mesh

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.recording.provenance import keep_bundle, keep_robot


def kept(robot, tmp_path):
    """The robot as a recording has it, once that has moved and the original is gone."""
    keep_robot(robot, tmp_path / "bag")
    shutil.rmtree(tmp_path / "original")
    return Robot.load((tmp_path / "bag").rename(tmp_path / "moved") / "robot")


def test_the_kept_bundle_gives_the_same_commands(arm, tmp_path):
    bundle = Bundle.load(write_bundle(tmp_path / "original", arm, bias=0.25))
    keep_bundle(bundle, tmp_path / "bag/bundle")
    shutil.rmtree(bundle.folder)
    policy = Policy.load(tmp_path / "bag/bundle", arm)
    assert policy.step(RobotState.zeros(arm), np.zeros(0)).target_pos.tolist() == [0.25, 0.25]


def test_the_kept_robot_has_the_same_settings(tmp_path):
    robot = write_robot(
        tmp_path / "original",
        WALKER,
        imu={"site": "imu"},
        aliases={"queue": "tail"},
        motor_order=["left", None, "tail", "right"],
        joints={"l.*": {"max_torque": 1e-5}, ".*": {"range": [-np.inf, 1], "max_torque": 2}},
        guard={"max_tilt": 0.5},
        drivers={"acme": {"ids": [1, 2]}},
    )
    copy = kept(robot, tmp_path)
    assert copy.file.model_copy(update={"model": "model.xml"}) == robot.file
    assert copy.max_torque.tolist() == [2, 2, 2]


def test_a_bare_model_is_kept_with_a_robot_file(tmp_path):
    robot = Robot.load(write_robot(tmp_path / "original", ARM).source.path)
    assert kept(robot, tmp_path).joint_names == ["shoulder", "elbow"]


@pytest.mark.parametrize("file", ["hand/palm.obj", "{original}/assets/hand/palm.obj"])
@pytest.mark.parametrize("meshdir", ["../assets", "{original}/assets"])
@pytest.mark.parametrize("include", ["../parts/arm.xml", "{original}/parts/arm.xml"])
def test_an_mjcf_is_kept_with_its_includes_and_meshes(tmp_path, include, meshdir, file):
    original = tmp_path / "original"
    write_mesh(original / "assets/hand/palm.obj")
    arm = ARM.replace('<joint name="elbow"/>', '<joint name="elbow"/><geom type="mesh" mesh="m"/>')
    (original / "parts").mkdir()
    (original / "parts/arm.xml").write_text(arm)
    scene = (
        f'<mujoco><compiler meshdir="{meshdir}"/><include file="{include}"/>'
        f'<asset><mesh name="m" file="{file}"/></asset></mujoco>'
    )
    robot = write_robot(original / "scenes", scene.format(original=original))
    assert np.array_equal(
        kept(robot, tmp_path).source.model.body_mass, robot.source.model.body_mass
    )


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("package://leg/meshes/base.obj", "src/leg/meshes/base.obj"),
        ("package://installed/base.obj", "install/share/installed/base.obj"),
        ("package://lost/meshes/base.obj", "src/leg/urdf/base.obj"),
        ("../meshes/base.obj", "src/leg/meshes/base.obj"),
        ("file://{original}/far/base.obj", "far/base.obj"),
    ],
)
def test_a_urdf_is_kept_with_its_meshes(tmp_path, monkeypatch, address, place):
    original = tmp_path / "original"
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(original / "install"))
    write_mesh(original / place)
    write_mesh(original / "src/leg/feet/base.obj", size=0.3)
    foot = link("foot", mesh("../feet/base.obj")), joint("ankle", "thigh", "foot")
    text = leg(*foot, shape=mesh(address.format(original=original)))
    robot = write_robot(original / "src/leg/urdf", text, "leg.urdf", base="floating")
    copy = kept(robot, tmp_path)
    assert copy.floating
    assert np.array_equal(copy.source.model.mesh_vert, robot.source.model.mesh_vert)


def test_a_xacro_file_is_kept_expanded_and_is_repaired_again(tmp_path):
    original = tmp_path / "original"
    (original / "parts").mkdir(parents=True)
    (original / "parts/base.dae").write_text(collada(unit=0.001))
    text = leg(shape=mesh("file://$(find parts)/$(arg part).dae"))
    robot = write_robot(original / "leg", text, "leg.xacro", xacro_args={"part": "base"})
    assert np.array_equal(
        kept(robot, tmp_path).source.model.mesh_vert, robot.source.model.mesh_vert
    )


def test_a_repaired_mjcf_is_kept_without_what_is_missing(tmp_path):
    write_mesh(tmp_path / "original/meshes/palm.obj")
    assets = '<asset><mesh file="/author/meshes/palm.obj"/><mesh file="gone.obj"/></asset>'
    text = GRIPPER.replace("<option ", f'{assets}<option apirate="1" ')
    robot = write_robot(tmp_path / "original", text, "ARM.XML", freeze_joints={"elbow": 0.5})
    copy = kept(robot, tmp_path)
    assert (copy.joint_names, copy.source.model.nmesh) == (["shoulder", "grip"], 1)
