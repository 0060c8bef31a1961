"""What is rehearsed is what runs: the servo process and the rollouts command the same."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.bundles import write_bundle
from support.robots import ARM, write_robot

from simreal_deploy import InputError, Policy, Robot, RobotState, SimulatedRobot
from simreal_deploy.analysis.check import check
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo import messages
from simreal_deploy.servo.servo import Servo
from simreal_deploy.sim.world import World

GOAL = [0.25, 0.1, 0.1, 1, 0, 0, 0]
SERVOS = DriverTraits(0.004, position_only=True, signals=frozenset({"joint_pos", "joint_vel"}))


class PolicyNode(Link):
    """The servo process's link, with a policy that answers at once at its other end."""

    def __init__(self, policy, steering):
        ours, theirs = Link.ends()
        super().__init__(theirs)
        self._node = Link(ours)
        self._policy = policy
        self._steering = steering
        self._node.send(messages.PolicyProfile(profile_of(policy).model_dump_json()))
        self._node.send(messages.Heartbeat())

    def send(self, message, droppable=False):
        if isinstance(message, messages.PolicyRequest):
            state = RobotState.zeros(self._policy.robot)
            state.data = np.frombuffer(message.values)
            answer = self._policy.stand_command
            if message.episode:
                answer = self._policy.step(state, self._steering.step(0.0, message.pace))
            self._node.send(messages.PolicyCommand(message.stamp, answer.data.tobytes()))


@pytest.mark.slow
def test_a_rollout_commands_what_the_servo_process_does():
    policy = Policy.load("go2_walk", Robot.load("go2"))
    config = DriverConfig("go2", "mujoco", world="realistic", seed=3)
    setup = messages.Setup(config, autostart=True, lockstep=True, first_run=0.3)
    link = PolicyNode(policy.sibling(), Steering(policy, "1,0,0.5", first_run=0.3))
    servo = Servo(setup, RobotInterface(config), link, Ending())
    rollout = SingleRollout(policy, World.load("realistic"), 3, first_run=0.3)
    while rollout.time < 3.5:
        servo.tick()
        servo.pacer.advance(wait=False)
        rollout.tick(np.array([1.0, 0.0, 0.5]))
        assert_array_equal(rollout.applied.data, servo.loop.command.data)
    assert rollout.guard.mode is Mode.RUN
    assert rollout.guard.limits.clamps.any()


@pytest.fixture
def leaping(tmp_path):
    """Servos with a stiffness of 8, and a policy with kp 20 whose targets jump by 1 rad."""
    joints = {".*": {"max_torque": 4, "max_speed": 2, "safe_kp": 8, "safe_kd": 0.5}}
    robot = write_robot(tmp_path / "arm", ARM, joints=joints)
    return PolicyUnderTest(Sources(write_bundle(tmp_path / "b", robot, bias=1.0), robot.path))


def test_position_servos_get_their_own_limiter_alone_and_in_a_batch(leaping):
    single = SingleRollout(leaping.policy, traits=SERVOS)
    next(single.run(np.zeros(0)))
    batch = BatchRollout(leaping, World(), [0, 1], traits=SERVOS)
    batch.tick(np.zeros((2, 0)))
    for rollout in (single, batch):
        assert rollout.plant.period == pytest.approx(0.004)
        assert_allclose(rollout.applied.target_pos, 2 * 0.004)  # a tick at the speed limit
        assert_allclose(rollout.applied.kp, 20)
        assert not rollout.state.joint_torque.any()


def test_other_motors_keep_their_targets_and_lose_gain(leaping):
    batch = BatchRollout(leaping, World(), [0])
    batch.tick(np.zeros((1, 0)))
    assert_allclose(batch.applied.target_pos, 1.0)
    assert (batch.applied.kp < 5).all()


def test_a_simulated_position_servo_has_its_own_stiffness(leaping):
    batch = BatchRollout(leaping, World(), [0], traits=SERVOS)
    for _ in range(750):
        batch.tick(np.zeros((1, 0)))
    error = batch.applied.target_pos - batch.state.joint_pos
    assert np.abs(error).max() > 0.02
    assert_allclose(batch.plant.motors.believed_torque(), 8 * error, atol=0.02)


def test_a_first_run_scales_the_torque_and_the_velocity_that_is_judged():
    episode = SimulatedRobot("go2_walk", "go2", first_run=0.5).run(2.0, [0.8, 0, 0])
    assert episode.command == [0.8, 0, 0]
    assert episode.mean_velocity[0] == pytest.approx(0.4, abs=0.1)
    assert episode.velocity_error < 0.1
    assert episode.torque_margin > 0.45


def test_an_evaluation_has_the_drivers_guard():
    plain, servos = (
        SimulatedRobot("so101_reach", "so101", driver=driver).evaluate(1, 0.5, GOAL)
        for driver in ("mujoco", "feetech")
    )
    assert plain.episodes[0].clamps["speed"] == 0
    assert servos.episodes[0].clamps["speed"] > 0
    assert any("feetech driver: position servos" in note for note in servos.assumed)


def test_an_evaluation_refuses_what_the_driver_would(tmp_path):
    bundle = write_bundle(tmp_path, Robot.load("so101"), terms=["joint_torque"])
    with pytest.raises(InputError, match="reads joint_torque, which this driver cannot supply"):
        SimulatedRobot(bundle, "so101", driver="feetech")


def test_check_rehearses_the_first_run():
    go2 = Robot.load("go2")
    policy = Policy.load("go2_walk", go2)
    findings = list(check(policy, RobotInterface.of(go2), None, "0.5,0,0", 2.0, first_run=0.1))
    assert [each.kind for each in findings if each.level == "failure"] == ["rehearsal"]


def test_a_policy_gets_the_estimate_where_the_driver_has_no_velocity(tmp_path):
    go2 = Robot.load("go2")
    bundle = write_bundle(tmp_path, go2, terms=["base_lin_vel"], weights=3)
    subject = PolicyUnderTest(Sources(bundle, "go2"))
    signals = DriverTraits(0.002).signals - {"base_lin_vel", "base_pos"}
    traits = DriverTraits(0.002, signals=signals)
    world = World(state_loss=0.2)
    together = BatchRollout(subject, world, [0, 1], traits=traits)
    alone = BatchRollout(PolicyUnderTest(subject.sources), world, [1], traits=traits)
    for _ in range(50):
        together.tick(np.zeros((2, 0)))
        alone.tick(np.zeros((1, 0)))
        assert_array_equal(together.state.base_lin_vel[1], alone.state.base_lin_vel[0])
    estimate = alone.state.base_lin_vel
    truth = alone.plant.exact.base_lin_vel
    assert np.abs(estimate).max() > 0.01
    assert 1e-4 < np.abs(estimate - truth).max() < 0.5
    assert any("estimated" in note for note in subject.fit(world, traits).notes)
