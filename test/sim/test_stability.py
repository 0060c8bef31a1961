import itertools

import numpy as np
import pytest
from support.bundles import write_bundle
from support.cases import Case
from support.robots import write_robot

from simreal_deploy import Policy
from simreal_deploy.analysis.check import check
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

# As light as a small gripper's jaw, with no rotor and no damping.
JAW = """
<mujoco><worldbody><body>
  <joint name="jaw" actuatorfrcrange="-10 10"/>
  <inertial pos="0 0 0" mass="0.01" diaginertia="{0} {0} {0}"/>
</body></worldbody></mujoco>
"""
AS_IT_IS = {"jaw": {"armature": 0}}


def stepped(folder, kp, kd, inertia=1e-5, target=0.6, **settings):
    plant = Plant(write_robot(folder, JAW.format(inertia), **settings))
    command = MotorCommand.zeros(1)
    command.data[:, 0] = target, 0, 0, kp, kd
    for _ in range(round(0.6 / plant.period)):
        plant.tick(command)
    return plant


@pytest.mark.parametrize("rate", [500, 250, 50])
@pytest.mark.parametrize(("kp", "kd"), [(18, 0), (100, 2)])
def test_a_bare_joint_settles_where_it_would_chatter(tmp_path, kp, kd, rate):
    helped = stepped(tmp_path, kp, kd, servo_rate=rate)
    assert helped.exact.joint_pos[0] == pytest.approx([0.6], abs=1e-4)
    assert not helped.chatter.found[0]
    assert "jaw" in helped.assumptions[0]
    left = stepped(tmp_path, kp, kd, servo_rate=rate, joints=AS_IT_IS)
    assert (left.chatter.found[0], left.diverged()[0]) == (True, False)


def test_usual_gains_on_a_usual_link_get_nothing_added(tmp_path):
    plant = stepped(tmp_path, 20, 0.5, 0.003)
    assert not plant.batch.expand("dof_armature").any()
    assert not plant.batch.expand("dof_damping").any()


def test_an_oscillation_that_the_time_step_resolves_is_no_instability(tmp_path):
    assert not stepped(tmp_path, 15, 0, 3e-4, 0.1, joints=AS_IT_IS).chatter.found[0]  # at 36 Hz


@pytest.mark.parametrize(("kp", "kd"), [(2250, 1.5), (15000, 3.75)])
def test_an_instability_that_the_torque_limit_keeps_small_is_found(tmp_path, kp, kd):
    assert stepped(tmp_path, kp, kd, 3e-3, joints=AS_IT_IS).chatter.found[0]


def test_a_foot_that_rattles_after_a_landing_is_no_instability(tmp_path):
    kick = Case("mjlab_g1_spinkick")
    import_policy(kick.source, kick.robot, tmp_path / "kick")
    rollout = SingleRollout(Policy.load(tmp_path / "kick", kick.robot))
    chatter = rollout.plant.chatter
    speeds = []
    for _ in itertools.islice(rollout.run(np.zeros(0)), round(4.5 / rollout.plant.period)):
        speeds.append(rollout.plant.exact.joint_vel[0].copy())
        assert not chatter.joints(0).any()
    changes = np.diff(speeds, axis=0)
    reversals = (changes[1:] * changes[:-1] < 0) & (abs(changes[1:]) > 1.0)
    assert reversals.sum(axis=0).max() > 10


@pytest.mark.parametrize("limit", [{}, {"max_speed": 10}], ids=["unnoticed", "overspeed"])
def test_check_and_evaluate_name_an_instability(tmp_path, limit):
    robot = write_robot(tmp_path / "r", JAW.format(1e-5), joints={"jaw": {"armature": 0, **limit}})
    joints = [{"name": "jaw", "default": 0.1, "kp": 18, "kd": 0}]
    bundle = write_bundle(tmp_path / "b", robot, bias=0.01, joints=joints)
    found = list(check(Policy.load(bundle, robot), RobotInterface.of(robot), None, "", 1))
    assert found[-1].level == "failure"
    assert "unstable: the speed of jaw" in found[-1].text
    rollout = BatchRollout(PolicyUnderTest(Sources(bundle, robot.path)), World(), [0])
    assert any(rollout.tick(np.zeros((1, 0))) for _ in range(500))
    assert rollout.terminations[0].cause == "unstable"
