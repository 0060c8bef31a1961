"""The URDF is posed as robot_state_publisher would pose it, by code that shares none of ours."""

from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support import needs, robots, urdfs

from simreal_deploy import Robot, RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.imu_mount import ImuMount
from simreal_deploy.robot.urdf_writer import urdf_of

# Joints off their bodies' origins, with references, two in one body, and a body pitched by 90
# degrees. One finger follows in proportion, and one by a parabola.
AWKWARD = """
<mujoco>
  <compiler angle="radian"/>
  <asset><mesh name="wedge" vertex="0 0 0 .1 0 0 0 .2 0 0 0 .3"/></asset>
  <default><geom size="0.02"/></default>
  <worldbody>
    <body name="pelvis" pos="0 0 1">
      <freejoint/>
      <geom type="mesh" mesh="wedge" pos="1 2 3" euler="1 2 3"/>
      <body name="torso" pos="0.1 0.2 0.3" euler="0 1.5707963267948966 0.4">
        <joint name="lift" type="slide" axis="1 1 0" ref="0.2"/>
        <joint name="waist" pos="0.1 0 -0.1" axis="0 1 1" ref="0.5" range="-2 2"/>
        <geom type="capsule" size="0.02 0.1"/>
        <body name="head" pos="0 0.1 0" quat="1 0 1 0">
          <joint name="neck" pos="0 0.05 0"/>
          <geom type="ellipsoid" size="0.1 0.2 0.3"/>
          <site name="imu" pos="0.01 0.02 0.03" euler="0.3 0.2 1"/>
          <body name="linear" pos="0.1 0 0"><joint name="linear" ref="0.1"/><geom/></body>
          <body name="curved" pos="0.2 0 0"><joint name="curved"/><geom/></body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="linear" joint2="waist" polycoef="0.3 -2 0 0 0"/>
    <joint joint1="curved" joint2="neck" polycoef="0 0 1 0 0"/>
  </equality>
  <actuator><motor joint="lift"/><motor joint="waist"/><motor joint="neck"/></actuator>
</mujoco>
"""


@pytest.fixture
def awkward(tmp_path):
    return robots.write_robot(tmp_path, AWKWARD, imu={"site": "imu"})


def numbers(element, key):
    return np.array(element.get(key).split(), float)


def origin(element):
    found = element.find("origin")
    return numbers(found, "xyz"), Rotation.from_euler("xyz", numbers(found, "rpy"))


def posed(tree, positions, link):
    """In the frame of the root."""
    joint = tree.find(f"joint/child[@link='{link}']/..")
    if joint is None:
        return np.zeros(3), Rotation.identity()
    place, turn = posed(tree, positions, joint.find("parent").get("link"))
    step, own = origin(joint)
    place, turn = place + turn.apply(step), turn * own
    if joint.get("type") == "fixed":
        return place, turn
    if (mimic := joint.find("mimic")) is None:
        position = positions[joint.get("name")]
    else:
        position = positions[mimic.get("joint")] * numbers(mimic, "multiplier")
        position += numbers(mimic, "offset")
    motion = numbers(joint.find("axis"), "xyz") * position
    if joint.get("type") == "prismatic":
        return place + turn.apply(motion), turn
    return place, turn * Rotation.from_rotvec(motion)


@pytest.mark.parametrize("name", ["awkward", "go2", "so101"])
def test_every_link_is_where_mujoco_has_its_body(name, awkward, tmp_path):
    robot = awkward if name == "awkward" else Robot.load(name)
    tree = ElementTree.fromstring(urdf_of(robot, tmp_path))
    model = robot.source.model
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    positions = {joint: rng.uniform(-1, 1) for joint in robot.joint_names}
    for joint, position in positions.items():
        data.joint(joint).qpos = position
    if robot.floating:
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    frames = {model.body(at).name: data.body(at) for at in range(1, model.nbody)}
    if robot is awkward:
        data.joint("linear").qpos = 0.1 + 0.3 - 2 * (positions["waist"] - 0.5)
        assert tree.find("joint/child[@link='curved']/..").get("type") == "floating"
        del frames["curved"]
        frames["imu_link"] = data.site("imu")
    mujoco.mj_kinematics(model, data)
    for link, truth in frames.items():
        assert tree.find(f"link[@name='{link}']") is not None
        place, turn = posed(tree, positions, link)
        assert_allclose([*place, *turn.as_matrix().flat], [*truth.xpos, *truth.xmat], atol=1e-9)


def test_a_mesh_becomes_an_stl_file_in_its_place(awkward, tmp_path):
    needs.module("trimesh")
    import trimesh

    visual = ElementTree.fromstring(urdf_of(awkward, tmp_path / "a b")).find("link/visual")
    address = visual.find("geometry/mesh").get("filename")
    mesh = trimesh.load(unquote(address.removeprefix("file://")))
    place, turn = origin(visual)
    stated = Rotation.from_euler("XYZ", [1, 2, 3])
    corners = stated.inv().apply(turn.apply(np.array(mesh.vertices)) + place - [1, 2, 3])
    assert_allclose(
        [corners.min(axis=0), corners.max(axis=0)], [[0] * 3, [0.1, 0.2, 0.3]], atol=1e-6
    )
    assert mesh.volume == pytest.approx(0.001)


def test_a_folder_that_cannot_take_meshes_is_named(awkward):
    with pytest.raises(InputError, match=r"cannot take the meshes.*XDG_CACHE_HOME"):
        urdf_of(awkward, awkward.path / "meshes")


@pytest.mark.parametrize("installed", [False, True])
def test_the_users_urdf_is_kept_but_for_meshes_that_ros_would_miss(
    tmp_path, monkeypatch, installed
):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path) if installed else "")
    address = "package://leg/part.stl"
    file = Path(tmp_path, "share/leg/part.stl")
    file.parent.mkdir(parents=True)
    urdfs.write_mesh(file)
    control = "<ros2_control><plugin>some/Text</plugin></ros2_control>"
    text = urdfs.leg(control, shape=urdfs.mesh(address))
    robot = robots.write_robot(file.parent, text, "leg.urdf")
    assert urdf_of(robot) == (text if installed else text.replace(address, file.as_uri()))


def test_the_base_moves_as_in_mujoco_with_the_imu_behind_joints(awkward):
    model = awkward.source.model
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    data.qpos = rng.uniform(-1, 1, model.nq)
    data.qvel = rng.uniform(-1, 1, model.nv)
    mujoco.mj_forward(model, data)
    state = RobotState.zeros(awkward)
    state.joint_pos = data.qpos[model.jnt_qposadr[awkward.joint_ids]]
    state.joint_vel = data.qvel[model.jnt_dofadr[awkward.joint_ids]]
    state.base_pos = data.site("imu").xpos
    mujoco.mju_mat2Quat(state.base_quat, data.site("imu").xmat)
    twist = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_SITE, 0, twist, 1)
    state.base_ang_vel, state.base_lin_vel = np.split(twist, 2)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, 1, twist, 1)
    base = ImuMount.of(awkward).base(state)
    assert_allclose(base[:3], data.xpos[1])
    assert abs(base[3:7] @ data.xquat[1]) == pytest.approx(1)
    assert_allclose(base[7:], [*twist[3:], *twist[:3]])
