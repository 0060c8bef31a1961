import numpy as np
import pytest
from support.robots import ARM, WALKER, write_robot

from simreal_deploy import RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import NEEDS, estimator_for
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import SIGNALS
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

HARDWARE = {*NEEDS, "joint_torque"}
LOOSE = WALKER.replace('<motor joint="tail" ctrlrange="-8 8"/>', "")


def speed(state):
    return np.linalg.norm(state.base_lin_vel)


@pytest.mark.parametrize(
    ("model", "odom", "signals", "made"),
    [
        (WALKER, {}, HARDWARE, True),
        (WALKER, {}, SIGNALS, False),
        (WALKER, {"feet": [".*_leg"]}, SIGNALS, False),
        (WALKER, {"estimate": True}, SIGNALS, True),
        (WALKER, {"estimate": False}, HARDWARE, False),
        (WALKER, {}, HARDWARE - {"base_lin_acc"}, False),
        (LOOSE, {}, HARDWARE, False),
        (ARM, {"estimate": True}, HARDWARE, False),
    ],
)
def test_who_gets_an_estimate(tmp_path, model, odom, signals, made):
    robot = write_robot(tmp_path, model, odom=odom)
    assert (estimator_for(robot, signals, 0.002) is not None) == made


@pytest.mark.parametrize(
    ("model", "odom", "signals", "words"),
    [
        (WALKER, {"estimate": True}, HARDWARE - {"base_quat"}, "odom: .*base_quat.*imu.topic"),
        (WALKER, {"feet": [".*_leg"]}, HARDWARE - {"joint_vel"}, "odom: .*joint_vel.*odom.topic"),
        (WALKER, {"feet": ["left_lag"]}, SIGNALS, "odom.feet: .*did you mean 'left_leg'"),
        (WALKER, {"feet": ["trunk"]}, HARDWARE, "odom.feet: no joint moves 'trunk'"),
        (WALKER, {"feet": []}, HARDWARE, "odom.feet: there are no feet"),
        (LOOSE, {"estimate": True}, HARDWARE, "odom.feet: no motor measures tail"),
    ],
)
def test_a_stated_estimate_that_cannot_work_is_refused(tmp_path, model, odom, signals, words):
    with pytest.raises(InputError, match=f"robot.yaml: {words}"):
        estimator_for(write_robot(tmp_path, model, odom=odom), signals, 0.002)


def test_the_feet_and_a_lack_of_torques_are_announced(tmp_path):
    robot = write_robot(tmp_path, WALKER, odom={"estimate": True})
    assert any(
        "left_leg, right_leg, tail_leg" in note for note in RobotInterface.of(robot).assumptions
    )
    assert "no torques" in estimator_for(robot, NEEDS, 0.002).assumptions[1]


def test_standing_it_learns_the_accelerometers_bias_and_stays_put(feed, standing):
    bias = np.array([0.3, -0.2, 0.4])
    errors = {"base_lin_acc": standing.base_lin_acc + bias, "base_ang_vel": [0.01, 0.01, 0.01]}
    first = feed.run(6, **errors)
    last = feed.run(2, **errors)
    assert feed.estimator.filter.bias == pytest.approx(bias, abs=0.03)
    assert speed(last) < 0.01
    assert last.base_pos == pytest.approx(first.base_pos, abs=1e-9)
    assert last.base_pos[2] == pytest.approx(standing.base_pos[2], abs=0.05)


@pytest.mark.parametrize("quat", [(1, 0, 0, 0), (0, 1, 0, 0)], ids=["carried", "on its back"])
def test_off_its_feet_it_comes_to_rest_in_spite_of_a_bias(feed, quat):
    accel = [0.3, 0.2, 9.81 if quat[0] else -9.81]
    limp = {"joint_torque": 0.01, "base_quat": quat, "base_lin_acc": accel}
    first = feed.run(5, **limp)
    last = feed.run(5, **limp)
    assert speed(last) < 0.02
    assert last.base_pos == pytest.approx(first.base_pos, abs=1e-6)
    assert np.abs(last.base_pos[:2]).max() < 0.3


def test_in_flight_it_falls_freely(feed):
    state = feed.run(0.3, joint_torque=0.01, base_lin_acc=0.0)
    assert speed(state) == pytest.approx(0.3 * 9.81, rel=0.02)


def test_a_sliding_foot_is_outvoted(feed):
    assert speed(feed.run(0.5, joint_vel=[0, 4, 0] + [0] * 9)) < 0.02


def test_a_short_slide_of_all_feet_is_ignored(feed):
    assert speed(feed.run(0.15, joint_vel=[0, 4, 0] * 4)) < 0.05


def test_the_gate_cannot_lock_out_the_feet(feed):
    assert speed(feed.run(0.01, base_lin_acc=[400, 0, 0])) > 3
    assert speed(feed.run(0.6)) < 0.03


@pytest.mark.parametrize("name", [*NEEDS, "joint_torque"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_nonsense_leaves_no_trace(feed, name, value):
    assert speed(feed.run(0.1, **{name: value})) < 0.01
    state = feed.run(0.1)
    assert speed(state) < 0.01
    assert np.isfinite(state.base_pos).all()


@pytest.mark.parametrize("jump", [100.0, -100.0, -0.002])
def test_a_jump_of_the_clock_is_not_integrated(feed, jump):
    before = feed.run(0.002)
    feed.now += jump
    after = feed.run(0.002, base_lin_acc=[5, 0, 9.81])
    assert speed(after) < 0.02
    assert after.base_pos == pytest.approx(before.base_pos, abs=1e-3)


@pytest.mark.parametrize("torques", [True, False], ids=["all zero", "not reported"])
def test_without_torques_the_lowest_feet_count(go2, standing, feed_of, torques):
    feed = feed_of(go2, standing, torques)
    expected = feed_of(go2, standing)
    rowing = {"joint_vel": [0, 1, 0] * 4}
    for dt in (0.001, 0.013, 0.003, 0.02):
        state = feed.run(0.2, dt, joint_torque=0.0, **rowing)
    assert state.base_lin_vel[0] > 0.2
    assert state.base_lin_vel == pytest.approx(expected.run(0.8, **rowing).base_lin_vel, abs=0.02)


def test_hanging_with_swinging_legs_it_goes_nowhere(go2):
    plant = Plant(go2, world=World.load("realistic"))
    state = RobotState.zeros(go2)
    plant.hold(np.array([0, 0, 1.0, 1, 0, 0, 0]), jump=True)
    estimator = estimator_for(go2, HARDWARE, plant.period)
    pose = plant.resting_pose()
    command = MotorCommand(np.zeros((5, 12)))
    command.kp[:] = 25.0
    command.kd[:] = 0.5
    for now in np.arange(0, 4, plant.period):
        command.target_pos[:] = pose + 0.4 * np.sin(15 * now + np.arange(12))
        plant.tick(command)
        if plant.read(state)[0]:
            estimator.update(state, now)
    assert speed(state) < 0.05
    assert np.abs(state.base_pos[:2]).max() < 0.1


def test_set_down_again_it_follows_its_legs(feed):
    feed.run(2, joint_torque=0.01)
    assert feed.run(0.6, joint_vel=[0, 1, 0] * 4).base_lin_vel[0] > 0.2
