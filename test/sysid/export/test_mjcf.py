import mujoco
import numpy as np
import pytest
from support.robots import ARM, WALKER, write_robot

from simreal_deploy import MotorCommand
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.export.mjcf import to_mjcf

JOINTS = {"armature": 0.03, "damping": {"uniform": [0.1, 0.3]}, "friction": 0.15, "strength": 0.8}
BODY = {
    "mass_scale": 1.2,
    "inertia_scale": 1.5,
    "inertia_stretch": [1.2, 0.9, 1.0],
    "com_offset": [0.02, 0.0, 0.01],
    "added_mass": {"normal": [0.3, 0.05]},
    "payload_offset": [0.05, 0.02, 0.0],
}
SERVOS = ARM.replace("<motor", '<position kp="20" kv="1"').replace("ctrlrange", "forcerange")
URDF = """<robot name="pendulum"><link name="stand"/>
<link name="rod"><inertial><origin xyz="0.2 0 0"/><mass value="1"/>
<inertia ixx="0.01" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="pivot" type="revolute"><parent link="stand"/><child link="rod"/><axis xyz="0 1 0"/>
<limit lower="-3" upper="3" effort="8" velocity="10"/></joint></robot>"""
TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def written(robot, world, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "calibrated.xml").write_text(to_mjcf(world, robot, folder).text)
    return mujoco.MjModel.from_xml_path(str(folder / "calibrated.xml"))


def gap(robot, model, world, *, kp=0.0, kd=0.0):
    """The most by which plain MuJoCo and the plant differ in 1 s, of targets or else of torques."""
    plant = Plant(robot, world=deterministic(world))
    data = mujoco.MjData(model)
    data.qpos[:] = plant.batch.bind("qpos")[0]
    command = MotorCommand.zeros(len(robot.joint_names))
    worst = 0.0
    command.kp, command.kd = kp, kd
    order = [robot.index(model.joint(joint).name) for joint in model.actuator_trnid[:, 0]]
    for tick in range(500):
        wave = np.sin(0.02 * tick * (1 + np.arange(len(order)))) * 0.6
        command.target_pos = wave
        command.torque = wave * (kp == 0)
        data.ctrl[:] = wave[order]
        plant.tick(command)
        mujoco.mj_step(model, data)
        worst = max(worst, np.abs(data.qpos - plant.batch.bind("qpos")[0]).max())
    return worst


@pytest.mark.parametrize(
    ("text", "name", "more"),
    [
        (ARM, "model.xml", {"bodies": {"lower": BODY}}),
        (
            ARM.replace("<compiler", '<compiler inertiafromgeom="true"'),
            "model.xml",
            {"bodies": {"lower": BODY}},
        ),
        (
            WALKER,
            "model.xml",
            {"bodies": {"base": BODY}, "ground_friction": 0.3, "ground_softness": 0.01},
        ),
        (URDF, "model.urdf", {"bodies": {"rod": BODY}}),
    ],
    ids=["arm", "weighed_by_the_compiler", "walker", "urdf"],
)
def test_torques_move_it_as_they_move_the_plant(tmp_path, text, name, more):
    robot = write_robot(tmp_path, text, name)
    world = parse(World, {"joints": {".*": JOINTS}, **more})
    assert gap(robot, written(robot, world, tmp_path / "a"), world) < 1e-4
    assert gap(robot, written(robot, World(), tmp_path / "b"), world) > 0.05


def test_position_actuators_take_the_gains_and_the_delay(tmp_path):
    joints = {".*": {**JOINTS, "kp_scale": 1.3, "kd_scale": 0.6}}
    robot = write_robot(tmp_path, SERVOS)
    world = parse(World, {"command_delay": 0.0125, "joints": joints})
    assert not any("not expressed" in each for each in to_mjcf(world, robot, None).remarks)
    # Without gravity's pull: the plant's motors are limp until a command comes, MuJoCo's are not.
    level = write_robot(tmp_path, SERVOS.replace('axis="0 1 0"', 'axis="0 0 1"'))
    assert gap(level, written(level, world, tmp_path), world, kp=20, kd=1) < 1e-4


def test_a_servo_of_the_world_replaces_a_torque_motor(arm, tmp_path):
    world = parse(World, {"joints": {".*": {**JOINTS, "servo_kp": 15, "servo_kd": 0.5}}})
    assert gap(arm, written(arm, world, tmp_path), world, kp=1) < 1e-4


def test_damping_that_stands_for_kd_stays_in_the_model(tmp_path):
    text = SERVOS.replace(' kv="1"', "").replace("armature=", 'damping="0.5" armature=')
    robot = write_robot(tmp_path, text, damping_is_motor_kd=True)
    world = parse(World, {"joints": {".*": {"damping": 0.1, "strength": 0.8}}})
    assert written(robot, world, tmp_path).dof_damping == pytest.approx([0.5, 0.5])


def test_what_a_model_cannot_hold_is_named_in_it(tmp_path):
    robot = write_robot(tmp_path, ARM.replace("elbow", "a---&gt;b"))
    joints = {"a--->b": {"backlash": 0.01, "kp_scale": 1.1}}
    export = to_mjcf(parse(World, {"command_delay": 0.01, "joints": joints}), robot, None)
    assert export.remarks[:3] == [
        "not expressed: command_delay",
        "not expressed: joints.backlash of a--->b",
        "not expressed: joints.kp_scale of a--->b",
    ]
    assert "<!-- not expressed: joints.backlash" in export.text
    assert export.text.count("-->") == export.text.count("<!--")
    assert mujoco.MjModel.from_xml_string(export.text).njnt == 2


def test_meshes_are_found_from_another_folder(tmp_path):
    (tmp_path / "robot/assets").mkdir(parents=True)
    (tmp_path / "robot/assets/tip.obj").write_text(TETRAHEDRON)
    (tmp_path / "robot/parts.xml").write_text(
        '<mujoco><asset><mesh file="tip.obj"/></asset></mujoco>'
    )
    text = ARM.replace("<compiler", '<include file="parts.xml"/><compiler meshdir="assets"')
    text = text.replace(
        '<joint name="elbow"/>', '<joint name="elbow"/><geom type="mesh" mesh="tip"/>'
    )
    robot = write_robot(tmp_path / "robot", text)
    assert written(robot, World(), tmp_path / "far/away").nmesh == 1
    assert str(tmp_path) not in (tmp_path / "far/away/calibrated.xml").read_text()
    assert mujoco.MjModel.from_xml_string(to_mjcf(World(), robot, None).text).nmesh == 1


def test_a_material_that_only_a_default_names_does_not_stop_it_loading(tmp_path):
    text = ARM.replace("<geom type=", '<geom material="gone" type=').replace(
        " mass=", ' material="" mass='
    )
    assert written(write_robot(tmp_path, text), World(), tmp_path).ngeom == 2
