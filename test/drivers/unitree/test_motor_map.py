import mujoco
import numpy as np
import pytest
from support import robots

from simreal_deploy import Robot
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.unitree.imu_frame import ImuFrame, ImuReading
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import VARIANTS

SOME_SLOTS = {
    "go2": {"FR_hip": 0, "FL_thigh": 4, "RR_hip": 6, "RL_calf": 11},
    "g1": {"left_hip_roll": 1, "right_knee": 9, "waist_roll": 13, "left_wrist_yaw": 21},
    "h1": {"right_hip_roll": 0, "left_knee": 5, "left_hip_yaw": 7, "left_ankle": 10},
    "h1_2": {"left_hip_yaw": 0, "right_hip_roll": 8, "torso": 12, "right_elbow": 23},
}
SOME_SLOTS["h1"] |= {"torso": 6, "right_shoulder_pitch": 12, "left_elbow": 19}
SOME_SLOTS["g1_mode_18"] = SOME_SLOTS["g1"]
SOME_SLOTS["g1_locked_waist"] = {"waist_yaw": 12, "left_shoulder_pitch": 15, "right_wrist_yaw": 28}
SOME_SLOTS["g1_23dof"] = {"waist_yaw": 12, "left_wrist_roll": 19, "right_shoulder_pitch": 22}


@pytest.mark.parametrize("variant", VARIANTS)
def test_joints_are_found_by_name_and_have_the_vendors_torques(robot_of, variant):
    robot = robot_of(variant)
    motors = MotorMap(robot, VARIANTS[variant])
    for name, slot in SOME_SLOTS[variant].items():
        assert motors.slots[robot.index(f"{name}_joint")] == slot
    assert not motors.spare.size
    assert robot.max_torque.tolist() == [VARIANTS[variant].motors[s].torque for s in motors.slots]
    assert np.isfinite([robot.max_speed, robot.safe_kd]).all()


@pytest.mark.parametrize(
    ("variant", "case", "spare"),
    [
        ("g1", "unitree_rl_gym_g1", 17),
        ("h1", "isaaclab_h1", 0),
        ("h1_2", "unitree_rl_gym_h1_2", 15),
    ],
)
def test_shipped_files_suit_public_models(shared, variant, case, spare):
    robot = Robot.load(variant, shared / f"policies/{case}/robot/scene.xml")
    assert MotorMap(robot, VARIANTS[variant]).spare.size == spare
    said = " ".join(make_driver("unitree", robot).assumptions)
    assert ("that the model lacks" in said) == bool(spare)


@pytest.mark.parametrize(
    "keys",
    [
        {"motor_order": ["left", None, "right", "tail"]},
        {"aliases": {"FR_hip_joint": "left", "FR_calf_joint": "right", "FL_hip": "tail"}},
    ],
)
def test_other_names_are_mapped_by_the_robot_file(tmp_path, keys):
    robot = robots.write_robot(tmp_path, robots.WALKER, **keys)
    assert MotorMap(robot, VARIANTS["go2"]).slots.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "motor_order: the H1 has no motor called left, right, tail"),
        ({"motor_order": [None] * 8 + ["left", "right", "tail"]}, "right at 9, where"),
        ({"motor_order": ["left", "right", "tail"], "aliases": {"torso": "left"}}, "is motor 6"),
        ({"aliases": {"torso": "left", "left_knee": "left"}}, "both motor 5 and motor 6"),
    ],
)
def test_a_doubtful_order_is_refused(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        MotorMap(robots.write_robot(tmp_path, robots.WALKER, **keys), VARIANTS["h1"])


def reading_at(model, data, site):
    """By MuJoCo's kinematics, with a force that is the same everywhere in the world."""
    quat = np.zeros(4)
    velocity = np.zeros(6)
    number = model.site(site).id
    mujoco.mju_mat2Quat(quat, data.site_xmat[number])
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_SITE, number, velocity, 1)
    return ImuReading(quat, velocity[:3], data.site_xmat[number].reshape(3, 3).T @ [1.0, 2.0, 9.0])


def assert_same(a, b):
    assert abs(np.dot(a.quat, b.quat)) == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose([a.rate, a.force], [b.rate, b.force], atol=1e-5)


@pytest.mark.parametrize("site", [None, "askew", "torso"])
@pytest.mark.parametrize(("name", "own"), [("h1", "torso"), ("h1_2", "torso"), ("g1", "pelvis")])
def test_the_imu_is_turned_into_the_declared_frame_and_back(robot_of, name, own, site):
    robot = robot_of(name, imu={"site": site})
    variant = VARIANTS[name]
    model = robot.source.model
    motors = MotorMap(robot, variant)
    dice = np.random.default_rng(0)
    data = mujoco.MjData(model)
    state = variant.state.blank()
    data.qpos[:] = dice.uniform(-1, 1, model.nq)
    data.qvel[:] = dice.uniform(-2, 2, model.nv)
    mujoco.mj_forward(model, data)
    state["motor_state"]["q"][motors.slots] = data.qpos[7:]
    state["motor_state"]["dq"][motors.slots] = data.qvel[6:]
    measured = reading_at(model, data, own)
    declared = reading_at(model, data, site or "pelvis")
    imu = state["imu_state"]
    frame = ImuFrame(robot, motors)
    imu["quaternion"], imu["gyroscope"], imu["accelerometer"] = measured
    assert_same(frame.declared(state), declared)
    assert_same(frame.measured(declared, state), measured)
    assert bool(frame.through.size) == ((site == "torso") != (own == "torso"))


def test_a_waist_that_the_model_lacks_still_turns_the_imu(robot_of):
    robot = robot_of("h1", legs_only=True)
    variant = VARIANTS["h1"]
    state = variant.state.blank()
    state["imu_state"]["quaternion"] = (1, 0, 0, 0)
    state["imu_state"]["gyroscope"] = (1, 0, 2)
    state["motor_state"]["q"][6] = np.pi / 2
    state["motor_state"]["dq"][6] = 0.5
    reading = ImuFrame(robot, MotorMap(robot, variant)).declared(state)
    assert_same(reading, ImuReading(np.array([1, 0, 0, -1]) / 2**0.5, (0, 1, 1.5), (0, 0, 0)))


def test_an_imu_on_a_limb_is_refused(robot_of):
    with pytest.raises(InputError, match=r"imu\.site: is on a limb"):
        make_driver("unitree", robot_of("g1", imu={"site": "limb"}))
