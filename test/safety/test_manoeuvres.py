import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.guards import BENT, Bench, motor_command, standing

from simreal_deploy import Robot
from simreal_deploy.robot.body_plan import BodyPlan
from simreal_deploy.robot.legs import Legs
from simreal_deploy.robot.robot_file import JointSettings
from simreal_deploy.safety.manoeuvres import Manoeuvres


def prepared(robot, kp=20.0):
    stand = motor_command(robot, target_pos=robot.resting_pose(), kp=kp, kd=1)
    manoeuvres = Manoeuvres(robot, BodyPlan.of(robot), Legs(robot))
    manoeuvres.prepare(stand)
    return manoeuvres, stand


def test_a_lying_quadruped_tucks_its_feet_in_and_then_rises_with_gains_that_carry_it(go2):
    bench = standing(go2, mode="passive")
    lying = bench.guard.manoeuvres.lying_pose()
    splayed = lying + np.tile([0.3, 0, 0], 4)
    bench.state.joint_pos = splayed
    bench.tick()
    bench.follows = True
    bench.guard.stand()
    assert_allclose(bench.guard.step().target_pos, splayed)
    assert_allclose(bench.wait(1).target_pos, lying, atol=1e-6)
    command = bench.wait(2)
    assert_allclose(command.target_pos, go2.resting_pose())
    assert_allclose(command.kp, 56, atol=2)  # 7 N m at a folded knee, over 0.125 rad
    assert_allclose(command.kd, 0.06 * command.kp)


def test_one_that_stands_already_does_not_fold_first(go2):
    assert standing(go2, mode="stand").guard.ramp.duration == pytest.approx(2)


@pytest.mark.parametrize(("held", "hanging"), [(True, False), (False, True)])
def test_one_that_is_held_up_ramps_with_the_policys_gains(go2, held, hanging):
    bench = standing(go2, mode="passive", hanging=hanging)
    bench.guard.stand(held=held)
    assert_allclose(bench.tick().kp, 20)


def test_the_lying_pose_is_worked_out_before_a_held_robot_runs(go2):
    """It takes most of 0.1 s, by which it would delay a fault."""
    manoeuvres, stand = prepared(go2)
    manoeuvres.stand_up(0.0, stand, stand, hanging=True)
    assert next(manoeuvres._folding, None) is None


def test_a_biped_has_no_lying_pose(biped):
    assert standing(biped, BENT).guard.manoeuvres.lying_pose() is None


def test_nor_has_a_robot_without_a_policy(go2):
    assert Manoeuvres(go2, BodyPlan.of(go2), Legs(go2)).lying_pose() is None


def test_a_joint_without_stiffness_gets_none_and_does_not_fold(go2):
    manoeuvres, stand = prepared(go2, np.tile([0.0, 20, 20], 4))
    last = manoeuvres.stand_up(0.0, stand, stand, hanging=False).last
    assert (last.kp[0], last.kd[0], manoeuvres.lying_pose()[0]) == (0, 1, 0)


def test_a_joint_that_is_in_no_leg_keeps_the_policys_gains(go2):
    _, stand = prepared(go2)
    plan = BodyPlan.of(go2)._replace(legs=np.arange(12) > 0)
    manoeuvres = Manoeuvres(go2, plan, Legs(go2))
    manoeuvres.prepare(stand)
    assert manoeuvres.stand_up(0.0, stand, stand, hanging=False).last.kp[0] == 20


def test_the_robot_file_may_state_the_gains(go2):
    joints = {**go2.file.joints, ".*_calf_joint": JointSettings(stand_kp=80, stand_kd=4)}
    manoeuvres, stand = prepared(
        Robot(go2.path, go2.file.model_copy(update={"joints": joints}), go2.source)
    )
    last = manoeuvres.stand_up(0.0, stand, stand, hanging=False).last
    assert (last.kp[2], last.kd[2]) == (80, 4)
    assert last.kp[1] == pytest.approx(56, abs=2)


def test_the_lying_pose_is_worked_out_a_step_at_a_tick_and_only_once(go2, monkeypatch):
    steps = []
    fold = Legs.fold
    monkeypatch.setattr(Legs, "fold", lambda *given: (steps.append(1) or at for at in fold(*given)))
    bench = Bench(go2, go2.resting_pose())
    bench.wait(0.05)
    assert len(steps) == 5
    bench.wait(1)
    taken = len(steps)
    bench.guard.adopt(bench.guard.profile)
    bench.guard.manoeuvres.lying_pose()
    assert len(steps) == taken


def test_a_robot_whose_feet_are_not_measured_is_taken_to_stand(tmp_path):
    model = robots.WALKER.replace('<motor joint="tail" ctrlrange="-8 8"/>', "")
    robot = robots.write_robot(tmp_path, model)
    bench = Bench(robot)
    bench.enter("run").wait(2)
    assert (bench.guard.fault, bench.guard.posture.support) == (None, 1)


def test_the_lying_pose_is_worked_out_in_steps_until_none_is_left(go2):
    manoeuvres, _ = prepared(go2)
    worked = [manoeuvres.work() for _ in range(100)]
    assert (worked[0], worked[-1]) == (True, False)
    assert_allclose(manoeuvres.lying_pose(), prepared(go2)[0].lying_pose())
