"""The Unitree humanoids that ship."""

import itertools

import mujoco
import numpy as np
import pytest
from support import needs
from support.cases import Case

from simreal_deploy import Robot
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import VARIANTS
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.recording.provenance import ROBOT_FOLDER, keep_robot
from simreal_deploy.robot.feet import find_feet, posed
from simreal_deploy.rollout.rollout import SingleRollout

# Joints, and kg by the vendor's descriptions.
HUMANOIDS = {
    "g1": (29, 33.341),
    "g1_23dof": (23, 32.107),
    "g1_locked_waist": (27, 33.341),
    "g1_mode_18": (29, 36.731),
    "h1": (19, 51.65),
    "h1_2": (27, 66.984),
}
FINGERS = [
    "left_hand_thumb_0_joint",  # Dex3
    "left_dex1_finger_joint_1",
    "L_pinky_proximal_joint",  # Inspire DFQ
    "left_little_1_joint",  # Inspire FTP
    "left_ring_tip_joint",  # BrainCo
]


@pytest.mark.parametrize("name", HUMANOIDS)
def test_it_has_the_vendors_motors_and_mass_and_stands_on_its_feet(name, tmp_path):
    keep_robot(Robot.load(name), tmp_path)  # a recording's copy needs the included files
    robot = Robot.load(tmp_path / ROBOT_FOLDER)
    model = robot.source.model
    joints, mass = HUMANOIDS[name]
    assert len(robot.joint_names) == joints
    assert model.body_mass.sum() == pytest.approx(mass, abs=0.005)
    assert not MotorMap(robot, VARIANTS[name]).spare.size
    assert (robot.max_torque <= robot.model_max_torque).all()
    assert np.isfinite(robot.model_max_torque).all()
    data = posed(robot)
    data.qpos[2] -= 0.002
    mujoco.mj_forward(model, data)
    touching = set(model.geom_bodyid[data.contact.geom].flat)
    assert touching == {0, *(foot.body for foot in find_feet(robot))}
    assert len(touching) == 3
    assert data.contact.dist.min() > -0.004


def test_type_18_has_the_limits_of_the_newer_motors():
    robot = Robot.load("g1_mode_18")
    joints = [robot.index(f"{name}_joint") for name in ("left_knee", "left_hip_yaw", "waist_yaw")]
    assert robot.max_torque[joints].tolist() == [121, 77, 77]


def test_the_h1_has_the_joint_names_that_stored_bundles_worlds_and_logs_use():
    leg = ["hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle"]
    arm = ["shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow"]
    legs, arms = ([f"{side}_{n}" for side in ("left", "right") for n in x] for x in (leg, arm))
    assert Robot.load("h1").joint_names == [*legs, "torso", *arms]


def links_and_inertia(robot, positions):
    """By joint: where its link is against the pelvis, and the mass matrix without rotors."""
    model = robot.source.model
    data = mujoco.MjData(model)
    own = {name.removesuffix("_joint"): name for name in robot.joint_names}
    joints = [model.joint(own[name.removesuffix("_joint")]) for name in positions]
    data.qpos[[joint.qposadr[0] for joint in joints]] = list(positions.values())
    mujoco.mj_forward(model, data)
    matrix = np.zeros((model.nv, model.nv))
    for row, unit in zip(matrix, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    matrix -= np.diag(model.dof_armature)
    dofs = [*range(6), *(joint.dofadr[0] for joint in joints)]
    links = data.xpos[[joint.bodyid[0] for joint in joints]] - data.xpos[robot.root_body]
    return links, matrix[np.ix_(dofs, dofs)]


@pytest.mark.parametrize(
    ("name", "case", "tolerance"),
    [
        ("g1", "unitree_rl_mjlab_g1", 0.003),
        ("g1_23dof", "unitree_rl_gym_g1", 0.01),
        ("h1", "isaaclab_h1", 0.003),
        ("h1_2", "unitree_rl_gym_h1_2", 0.02),  # that one has hands
    ],
)
def test_it_moves_as_a_model_made_from_the_vendors(name, case, tolerance):
    theirs = Robot.load(needs.shared() / f"policies/{case}/robot/robot.yaml")
    ours = Robot.load(name)
    drawn = np.random.default_rng(0).uniform(*theirs.joint_range.T)
    positions = dict(zip(theirs.joint_names, drawn, strict=True))
    links, matrix = links_and_inertia(ours, positions)
    their_links, their_matrix = links_and_inertia(theirs, positions)
    np.testing.assert_allclose(links, their_links, atol=3e-4)
    scale = np.sqrt(np.diag(their_matrix))
    assert np.abs((matrix - their_matrix) / np.outer(scale, scale)).max() < tolerance


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "case", "speed"), [("g1", "unitree_rl_lab_g1", 0.481), ("h1", "isaaclab_h1", 0.475)]
)
def test_a_public_policy_walks_as_fast_as_on_the_vendors_model(name, case, speed, tmp_path):
    public = Case(case)
    overrides = Overrides(network=next(public.folder.rglob("policy.onnx")))
    policy, _ = import_policy(public.source, Robot.load(name), tmp_path / "bundle", overrides)
    rollout = SingleRollout(policy)
    ticks = round(4.0 / rollout.plant.period)
    running = itertools.islice(rollout.run(np.array([0.5, 0.0, 0.0])), ticks)
    speeds = [rollout.plant.truth[0, 7] for _ in running]
    assert len(speeds) == ticks
    assert np.mean(speeds[ticks // 2 :]) == pytest.approx(speed, rel=0.05)


def with_fingers(folder):
    spec = mujoco.MjSpec.from_file(str(Robot.load("g1").source.path))
    spec.delete(spec.keys[0])
    for name in FINGERS:
        finger = spec.body("left_wrist_yaw_link").add_body()
        finger.add_joint(name=name, range=[0, 1])
        finger.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.01, 0, 0], mass=0.1)
        spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    path = folder / "hands.xml"
    path.write_text(spec.to_xml())
    return path


@pytest.mark.parametrize("name", [name for name in HUMANOIDS if name.startswith("g1")])
def test_the_driver_takes_a_model_with_hands_which_keep_their_mass(name, tmp_path):
    needs.module("cyclonedds")
    robot = Robot.load(name, with_fingers(tmp_path))
    assert make_driver("unitree", robot).robot.joint_names == Robot.load(name).joint_names
    assert robot.source.model.body_mass.sum() == pytest.approx(33.341 + 0.5, abs=0.005)
    (said,) = [line for line in robot.assumptions() if "neither driven nor read" in line]
    assert FINGERS[0] in said


def test_a_stated_position_wins_over_freeze_if_present(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(
        Robot.load("g1_locked_waist").path.read_text() + "freeze_joints: {waist_p.*: 0.2}"
    )
    robot = Robot.load(path)
    assert robot.source.model.body("torso_link").quat[2] == pytest.approx(np.sin(0.1))
    assert any(line.endswith("`): waist_roll_joint") for line in robot.assumptions())
