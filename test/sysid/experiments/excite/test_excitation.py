import numpy as np
import pytest
from support.robots import ARM, write_robot
from support.worlds import WHEEL

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.sysid.experiments.excite.excitation import Excitation
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
from simreal_deploy.sysid.experiments.excite.stance import OperatingPoint


def design(robot, **settings):
    return Excitation.design(robot, parse(ExcitationSettings, settings))


@pytest.fixture(scope="module")
def go2():
    return Robot.load("go2")


@pytest.mark.parametrize("signal", ["chirp", "multisine", "steps"])
def test_a_signal_begins_and_ends_at_rest_and_keeps_to_its_amplitude(go2, signal):
    offsets = design(go2, signals=[signal], amplitude={".*": 0.2}).parts[0].offsets
    assert np.abs(offsets[[0, 1, -2, -1]]).max() < 1e-3
    assert 0.1 < np.abs(offsets).max(axis=0).min() <= np.abs(offsets).max() <= 0.2
    assert (np.abs(np.diff(offsets, axis=0)) * 50 <= 0.5 * go2.max_speed).all()


@pytest.mark.parametrize("signal", ["chirp", "multisine", "steps"])
def test_no_joint_moves_as_a_mixture_of_the_others(go2, signal):
    offsets = design(go2, signals=[signal], duration=20).parts[0].offsets
    strengths = np.linalg.svd(offsets / offsets.std(axis=0), compute_uv=False)
    assert strengths[-1] > 0.03 * strengths[0]


def test_a_chirp_sweeps_the_frequencies_asked_for(arm):
    wave = design(arm, signals=["chirp"], frequencies=(1, 4), duration=20).parts[0].offsets[:, 0]
    rises = np.flatnonzero((wave[:-1] < 0) & (wave[1:] >= 0)) / 50
    assert 1 / np.diff(rises[:3]).mean() == pytest.approx(1.1, abs=0.1)
    assert 1 / np.diff(rises[-9:]).mean() == pytest.approx(3.75, abs=0.15)


def test_the_amplitude_falls_with_frequency_to_fit_the_speed_limit(tmp_path):
    wheel = write_robot(tmp_path, WHEEL, joints={"axle": {"max_speed": 2}})
    stance = OperatingPoint.of(wheel, ExcitationSettings(kp={".*": 1.0}, kd={".*": 1.0}))
    reach = stance.max_amplitude(np.array([[0.1], [1.0], [2.0]]), 50)[:, 0]
    assert reach == pytest.approx([0.3, 0.8 / (2 * np.pi), 0.4 / (2 * np.pi)], rel=1e-3)


def test_joints_that_are_not_chosen_are_held(arm):
    targets = design(arm, joints=["elb.*"], centre={"shoulder": 0.4}).targets
    assert (targets[:, 0] == 0.4).all()
    assert np.ptp(targets[:, 1]) > 0.3


def test_the_centre_moves_away_from_the_end_of_a_range(tmp_path):
    robot = write_robot(tmp_path, ARM, joints={"elbow": {"range": [0, 2]}})
    assert design(robot).stance.centre == pytest.approx([0.0, 0.4])


def test_an_amplitude_is_cut_to_the_range_and_that_is_said(arm):
    stance = design(arm, centre={"elbow": 1.7}, amplitude={"elbow": 0.5}).stance
    assert stance.amplitude == pytest.approx([0.3, 0.2])
    assert "the amplitude of elbow is cut to fit the range" in stance.assumptions


def test_gains_come_from_the_user_the_model_the_robot_file_or_the_inertia(tmp_path):
    servo = ARM.replace(
        '<motor joint="elbow" ctrlrange="-5 5"/>', '<position joint="elbow" kp="7"/>'
    )
    robot = write_robot(tmp_path, servo, joints={".*": {"safe_kp": 9, "safe_kd": 2}})
    assert design(robot).stance.kp.tolist() == [9, 7]
    assert design(robot, kp={"elbow": 3}).stance.kp.tolist() == [9, 3]
    wheel = design(write_robot(tmp_path, WHEEL)).stance
    assert (wheel.kp[0], wheel.kd[0]) == (33, 1.8)  # 10 N m over 0.3 rad; sqrt(33 * 0.1)
    assert "kp of axle is worked out" in wheel.assumptions[0]


def test_the_bundle_plays_the_targets_and_then_stops(walker, tmp_path):
    excitation = design(walker, duration=6)
    excitation.write(tmp_path / "bundle")
    policy = Policy.load(tmp_path / "bundle", walker)
    state = RobotState.zeros(walker)
    played = [policy.step(state, np.zeros(0)).target_pos.copy() for _ in excitation.targets]
    np.testing.assert_allclose(played, excitation.targets, atol=1e-6)
    profile = profile_of(policy)
    assert profile.hanging
    assert profile.duration == pytest.approx(6)
    with pytest.raises(InputError, match="exists already"):
        excitation.write(tmp_path / "bundle")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signals": ["noise"]}, "'chirp', 'multisine' or 'steps'"),
        ({"joints": ["knee"]}, "joints: unknown joint 'knee'"),
        ({"frequencies": (5, 1)}, "put the lower one first"),
        ({"frequencies": (1, 20)}, "raise the rate to 100"),
        ({"duration": 3}, "give at least 6"),
        ({"centre": {"elbow": 1.95}}, "centre: is 1.95 for elbow"),
        ({"amplitude": {".*": float("nan")}}, "amplitude"),
    ],
)
def test_bad_settings_are_refused(arm, settings, message):
    with pytest.raises(InputError, match=message):
        design(arm, **settings)
