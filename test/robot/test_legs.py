import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.cases import Case
from support.guards import BENT, pitched

from simreal_deploy.robot.body_plan import BodyPlan, Stance
from simreal_deploy.robot.legs import Legs, legs_of
from simreal_deploy.robot.statics import Statics

LEVEL = np.array([1.0, 0, 0, 0])


def test_the_stance_follows_from_the_feet(arm, walker, biped, go2):
    stances = [BodyPlan.of(robot).stance for robot in (arm, walker, biped, go2)]
    assert stances == [Stance.FIXED, Stance.STABLE, Stance.BALANCING, Stance.STABLE]


def test_three_feet_in_a_row_must_balance(tmp_path):
    model = robots.WALKER.replace('pos="-0.15 0 0"', 'pos="0.15 0 0"')
    assert BodyPlan.of(robots.write_robot(tmp_path, model)).stance is Stance.BALANCING


def test_a_humanoids_legs_and_waist_bear_it_and_its_arms_do_not():
    robot = Case("unitree_rl_lab_g1").robot
    plan = BodyPlan.of(robot)
    names = np.array(robot.joint_names)
    assert plan.legs.sum() == 12
    assert {name.split("_")[0] for name in names[plan.bearing & ~plan.legs]} == {"waist"}


def test_an_arm_has_no_legs(arm):
    assert legs_of(arm) is None


def test_gravity_turns_with_the_imu(walker):
    statics = Statics(walker)
    assert_allclose(statics.gravity_torque(np.zeros(3), LEVEL), 0, atol=1e-9)
    on_its_nose = statics.gravity_torque(np.zeros(3), np.array(pitched(np.pi / 2)))
    assert_allclose(on_its_nose, 0.2 * 9.81 * 0.075, rtol=1e-3)


def test_a_knee_carries_half_the_weight_on_its_lever(biped):
    lever = 0.3 * np.sin(0.4)
    weight = 12.5 * 9.81
    knee = Legs(biped).standing_torque(np.array(BENT))[1]
    assert knee == pytest.approx(-(weight / 2 - 0.5 * 9.81 / 2) * lever, rel=0.01)


@pytest.mark.parametrize("load", [0.0, 0.5, 1.0])
def test_the_torques_tell_the_load_on_the_feet(go2, load):
    legs = Legs(go2)
    pose = go2.resting_pose()
    hanging = legs.gravity_torque(pose, LEVEL)
    torque = hanging + load * (legs.standing_torque(pose) - hanging)
    speed = np.full(12, 2.0)
    torque += go2.source.model.dof_damping[6:] * speed
    height, support = legs.posture(pose, speed, torque, LEVEL)
    assert (height, support) == (legs.height(pose), pytest.approx(load, abs=0.05))


def test_a_fold_ends_near_the_ground_and_within_the_ranges(go2):
    legs = Legs(go2)
    *_, lying = legs.fold(go2.resting_pose(), np.ones(12, bool))
    assert 0.08 < legs.height(lying) < 0.13
    assert ((go2.joint_range[:, 0] < lying) & (lying < go2.joint_range[:, 1])).all()
