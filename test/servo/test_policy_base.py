import mujoco
import numpy as np
import pytest
from support import robots
from support.bundles import write_bundle

from simreal_deploy import Policy, RobotState, SimulatedRobot
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.driver import SecondImu
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.robot.body_signals import BodySignals
from simreal_deploy.robot.imu_mount import ImuReading
from simreal_deploy.robot.rotations import gravity_direction, heading, multiply, yawed
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.modes import Cause, Mode, Refusal

NONE = np.zeros(0)


def signals_of(model, data, kind, index):
    velocity = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, kind, index, velocity, 1)
    is_site = kind == mujoco.mjtObj.mjOBJ_SITE
    matrix = (data.site_xmat if is_site else data.xmat)[index]
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, matrix)
    return {
        "base_pos": (data.site_xpos if is_site else data.xpos)[index],
        "base_quat": quat,
        "base_ang_vel": velocity[:3],
        "base_lin_vel": velocity[3:],
        "base_lin_acc": matrix[6:],
    }


def test_a_bodys_signals_are_mujocos_wherever_the_imu_is(tmp_path):
    site = '<site name="far" pos="0.1 0.2 0" euler="0.3 0.2 1"/><joint name="right_knee"'
    text = robots.BIPED.replace('<joint name="right_knee"', site)
    robot = robots.write_robot(tmp_path, text, imu={"site": "far"})
    model = robot.source.model
    data = mujoco.MjData(model)
    dice = np.random.default_rng(0)
    data.qpos[:] = dice.uniform(-1, 1, model.nq)
    data.qvel[:] = dice.uniform(-2, 2, model.nv)
    mujoco.mj_forward(model, data)
    state = RobotState.zeros(robot)
    state.joint_pos, state.joint_vel = data.qpos[7:], data.qvel[6:]
    for name, values in signals_of(
        model, data, mujoco.mjtObj.mjOBJ_SITE, model.site("far").id
    ).items():
        setattr(state, name, values)
    shin = BodySignals(robot, "left_shin")
    shin.move(state)
    for name, values in signals_of(model, data, mujoco.mjtObj.mjOBJ_XBODY, shin.body).items():
        own = getattr(state, name)
        assert own * np.sign(own @ values if name == "base_quat" else 1) == pytest.approx(values)
    assert shin.through == ["left_hip", "left_knee", "right_hip", "right_knee"]


@pytest.fixture
def policy(walker, tmp_path):
    """It holds the tail at 0.4 rad, and takes the tail for the base."""
    joints = [{"name": name, "kp": 20, "kd": 1} for name in walker.joint_names]
    joints[2]["default"] = 0.4
    folder = write_bundle(
        tmp_path / "b", walker, ["projected_gravity"], joints=joints, root="tail_leg"
    )
    return Policy.load(folder, walker)


def test_the_policy_is_told_its_root_and_the_guard_the_imu(policy):
    rollout = SingleRollout(policy)
    next(rollout.run(NONE))
    while not policy.observation.any():
        rollout.tick(NONE)
    own = np.arcsin(gravity_direction(rollout.state.base_quat)[0])
    assert abs(own) < 0.1
    assert np.arcsin(policy.observation[0]) == pytest.approx(
        own + rollout.state.joint_pos[2], abs=0.02
    )
    assert policy.observation[0] > 0.3


def test_so_is_a_batch(policy):
    robot = SimulatedRobot(policy.bundle.folder, policy.robot.path)
    robot.run(0.1)
    assert robot.policy.observation.ravel()[0] > 0.3


def test_an_unknown_root_is_refused_at_loading(walker, tmp_path):
    with pytest.raises(InputError, match="root: unknown body 'chest'"):
        Policy.load(write_bundle(tmp_path / "b", walker, root="chest"), walker)


class Leaning(SecondImu):
    """It is pitched by 0.6 rad, and has a north of its own."""

    name = "the tail's IMU"
    remedy = "plug it in"
    silent = True

    def read(self):
        quat = multiply(yawed(2.0), (np.cos(0.3), 0, np.sin(0.3), 0))
        return None if self.silent else ImuReading(quat, (1, 2, 3), (0, 0, 9))


def test_a_second_imu_is_read_and_its_silence_is_a_gentle_stop(policy, monkeypatch):
    imu = Leaning()
    monkeypatch.setattr(MujocoDriver, "second_imu", lambda self, body: imu)
    rollout = SingleRollout(policy)
    with pytest.raises(Refusal, match="the tail's IMU has no new readings; plug it in"):
        rollout.tick(NONE)
    imu.silent = False
    next(rollout.run(NONE))
    told = rollout.loop.policy_state()
    assert gravity_direction(told.base_quat)[0] == pytest.approx(np.sin(0.6))
    assert heading(told.base_quat) == pytest.approx(heading(rollout.state.base_quat), abs=0.01)
    assert told.base_ang_vel.tolist() == [1, 2, 3]

    imu.silent = True
    began = rollout.time
    for _ in rollout.run(NONE):
        assert rollout.time < began + 0.25
    assert rollout.time > began + 0.2
    assert rollout.guard.mode is Mode.STOPPING
    assert rollout.guard.stopping_for.cause is Cause.STALE_STATE
    assert policy.observation[0] == pytest.approx(np.sin(0.4), abs=0.1)  # through the joint
