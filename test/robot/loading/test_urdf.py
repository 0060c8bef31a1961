import numpy as np
import pytest
from support.robots import write_robot
from support.urdfs import LIMIT, joint, leg, link, mesh, write_mesh

from simreal_deploy import InputError


def load(folder, text, **settings):
    return write_robot(folder, text, "leg.urdf", **settings)


def mesh_files(robot):
    return [path.resolve() for path in robot.source.files.values()][1:]


def test_a_urdf_gives_range_torque_and_speed(tmp_path):
    robot = load(tmp_path, leg())
    assert robot.joint_names == ["hip"]
    assert robot.joint_range.tolist() == [[-1, 1]]
    assert (robot.max_torque[0], robot.max_speed[0]) == (5, 3)


def test_limits_of_zero_mean_none(tmp_path):
    robot = load(tmp_path, leg(limit='<limit lower="-1" upper="1" effort="0" velocity="0"/>'))
    assert (robot.max_torque[0], robot.max_speed[0]) == (np.inf, np.inf)


def test_a_continuous_joint_has_no_range(tmp_path):
    wheel = joint("axle", "thigh", "wheel", "continuous", '<limit effort="2" velocity="9"/>')
    robot = load(tmp_path, leg(link("wheel"), wheel))
    assert robot.joint_range[1].tolist() == [-np.inf, np.inf]
    assert (robot.max_torque[1], robot.max_speed[1]) == (2, 9)


def test_the_base_is_fixed_and_the_user_is_told(tmp_path):
    robot = load(tmp_path, leg())
    assert not robot.floating
    assert "base: floating" in robot.assumptions()[0]
    assert load(tmp_path, leg(), base="fixed").assumptions() == []


@pytest.mark.parametrize("top", ["world", "odom"])
@pytest.mark.parametrize("kind", ["fixed", "floating"])
@pytest.mark.parametrize("base", [None, "fixed", "floating"])
def test_the_robot_file_has_the_last_word_on_the_base(tmp_path, top, kind, base):
    text = leg(f'<link name="{top}"/>', joint("mount", top, "base", kind, ""))
    robot = load(tmp_path, text, base=base)
    assert robot.floating == ((base or kind) == "floating")
    assert robot.joint_names == ["hip"]


def test_a_mimic_joint_has_no_motor(tmp_path):
    knee = joint("knee", "thigh", "shin", inside=LIMIT + '<mimic joint="hip"/>')
    assert load(tmp_path, leg(link("shin"), knee)).joint_names == ["hip"]


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("package://leg/meshes/base.obj", "src/leg/meshes/base.obj"),
        ("package://sibling/base.obj", "src/sibling/base.obj"),
        ("package://renamed/meshes/base.obj", "src/leg/meshes/base.obj"),
        ("package://installed/base.obj", "install/share/installed/base.obj"),
        ("package://lost/meshes/base.obj", "src/leg/urdf/base.obj"),
        ("../meshes/base.obj", "src/leg/meshes/base.obj"),
        ("file://{root}/far/base.obj", "far/base.obj"),
    ],
)
def test_a_mesh_is_found(tmp_path, monkeypatch, address, place):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    file = write_mesh(tmp_path / place)
    robot = load(tmp_path / "src/leg/urdf", leg(shape=mesh(address.format(root=tmp_path))))
    assert mesh_files(robot) == [file.resolve()]


def test_a_mesh_that_is_only_looked_at_may_be_missing(tmp_path):
    visual = f"<visual><geometry>{mesh('package://gone/cover.dae')}</geometry></visual>"
    text = leg(link("cover", extra=visual), joint("mount", "base", "cover", "fixed", ""))
    assert mesh_files(load(tmp_path, text)) == []


@pytest.mark.parametrize(
    "extra",
    ['<!-- <xacro:include filename="old.xacro"/> -->', "<gazebo><sensor:camera/></gazebo>"],
    ids=["xacro-in-a-comment", "undeclared-prefix"],
)
def test_what_generators_leave_behind_is_ignored(tmp_path, extra):
    assert load(tmp_path, leg(extra)).max_speed.tolist() == [3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (leg("<link>"), "is not valid XML .*line 2"),
        (leg(limit=LIMIT.replace('"3"', '"fast"')), "hip: velocity is 'fast'; write a number"),
        (leg(shape=mesh("package://gone/a.stl")), "package://gone/a.stl: mesh not found; source"),
        (leg(shape=mesh("base.dae")), ".*base.dae: cannot be read .*; convert it to STL"),
    ],
    ids=["broken", "speed", "missing-mesh", "collada"],
)
def test_a_urdf_that_cannot_serve_is_refused_with_a_remedy(tmp_path, text, message):
    (tmp_path / "base.dae").write_text("<COLLADA/>")
    with pytest.raises(InputError, match=f"leg.urdf: {message}"):
        load(tmp_path, text)
