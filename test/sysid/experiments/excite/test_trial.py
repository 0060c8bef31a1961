import numpy as np
import pytest
from support import robots
from support.robots import ARM

from simreal_deploy import MotorCommand, Robot
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.sysid.experiments.excite.clearance import Clearance
from simreal_deploy.sysid.experiments.excite.excitation import Excitation
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
from simreal_deploy.sysid.experiments.excite.trial import ExcitationRehearsal, Unplayable, fit

# The arm is level at 1 m, and 0.5 m long. Like the shipped arms' shapes, its own never collide.
OVER_TABLE = ARM.replace(
    "<worldbody>", '<worldbody><geom type="plane" size="1 1 1" pos="0 0 0.85"/>'
)
STIFF = {".*": {"safe_kp": 60, "safe_kd": 2}}


def write_robot(folder, model, **settings):
    return robots.write_robot(folder, model, guard={"stand_time": 0.3}, **settings)


def short(robot, **settings):
    usual = {"signals": ["chirp"], "duration": 2, "frequencies": (0.7, 1.0)}
    return Excitation.design(robot, ExcitationSettings(**usual | settings))


def test_a_motion_that_would_hit_the_table_is_shrunk_until_it_clears_it(tmp_path):
    robot = write_robot(tmp_path, OVER_TABLE, joints=STIFF)
    wanted = short(robot, joints=["shoulder"])
    fitted = fit(wanted)
    assert "lower comes within 5 mm of the floor" in fitted.changes[0]
    assert 0.1 < fitted.excitation.targets[:, 0].max() < np.arcsin(0.13 / 0.5)
    assert wanted.targets[:, 0].max() > np.arcsin(0.13 / 0.5)


def test_a_centre_pose_in_the_table_is_refused(tmp_path):
    with pytest.raises(Unplayable, match=r"in the centre pose, .* the floor"):
        fit(short(write_robot(tmp_path, OVER_TABLE), centre={"shoulder": 0.5}))


def test_legs_that_cross_are_found_though_the_model_lets_them_pass():
    go2 = Robot.load("go2")
    clearance = Clearance(go2)
    pose = go2.resting_pose()
    assert not clearance.touches(pose)
    pose[[go2.index("FL_hip_joint"), go2.index("FR_hip_joint")]] = -0.5, 0.5
    touch = next(each for each in clearance.touches(pose) if "FR_calf" in each.text)
    assert "FL_calf" in touch.text
    assert touch.joints.tolist() == [True] * 6 + [False] * 6


@pytest.mark.slow
@pytest.mark.parametrize(("position_only", "kind"), [(False, "torque"), (True, "speed")])
def test_a_motion_that_the_guard_clamps_is_shrunk_into_its_share(tmp_path, position_only, kind):
    limits = {".*": {**STIFF[".*"], "max_speed": 6}}
    robot = write_robot(tmp_path, ARM, joints=limits)
    wild = short(robot, signals=["steps"], joints=["elbow"]).scaled(np.full((1, 2), 6.0))
    traits = DriverTraits(0.002, position_only)
    trial = ExcitationRehearsal(wild, traits).play(Clearance(robot))
    assert any(f"the {kind} limit holds" in each.text and each.joints[1] for each in trial.problems)
    fitted = fit(wild, traits)
    assert fitted.changes
    assert fitted.outcome.speed.max() <= 3
    assert fitted.outcome.torque[1] < 2.7  # half of 5 N m, and of the forearm's weight


def test_the_pacing_of_a_position_servos_targets_is_no_clamp(tmp_path):
    robot = write_robot(tmp_path, ARM, joints={".*": {**STIFF[".*"], "max_speed": 4}})
    excitation = short(robot, joints=["elbow"])
    assert np.diff(excitation.targets[:, 1]).max() > 4 * 0.002
    assert not fit(excitation, DriverTraits(0.002, position_only=True)).changes


def test_an_arm_that_sags_on_to_the_table_is_refused(tmp_path):
    with pytest.raises(Unplayable, match="a higher --kp"):
        fit(short(write_robot(tmp_path, OVER_TABLE), kp={".*": 2.0}))


def test_what_fits_only_as_a_sliver_of_itself_is_refused(tmp_path):
    robot = write_robot(tmp_path, ARM, joints={".*": {"max_speed": 1}})
    with pytest.raises(Unplayable, match="shrinking does not fix"):
        fit(short(robot).scaled(np.full((1, 2), 50.0)))


def test_a_fault_before_the_motion_is_refused(tmp_path):
    robot = write_robot(tmp_path, ARM, joints={".*": {"max_temperature": -10}})
    with pytest.raises(Unplayable, match=r"does not reach its centre pose: .*overheat"):
        fit(short(robot))


def test_a_floating_robot_hangs_through_the_whole_rehearsal(walker):
    trial = ExcitationRehearsal(short(walker))
    assert not trial.play(Clearance(walker)).problems
    assert trial.rollout.plant.truth[0, 2] > 0.5  # it stands at 0.17 m


def test_the_next_lift_ends_the_hanging(walker):
    driver = MujocoDriver(walker, {})
    limp = MotorCommand.zeros(3)
    for hang in (True, False):
        driver.lift(np.zeros(3), hang)
        driver.lower(0.1)
        driver.release()
        for _ in range(200):
            driver.write(limp)
        assert (driver.truth[2] > 0.5) == hang
