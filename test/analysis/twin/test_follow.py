import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import robots
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy, Robot, RobotState
from simreal_deploy.analysis.twin.follow import FUTILE, LEASH, RECOVERY, Follower
from simreal_deploy.common.schema import parse
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

NO_COMMAND = np.zeros(0)


def loaded(mass):
    return parse(World, {"bodies": {"lower": {"added_mass": mass}}}, "world")


@pytest.fixture
def aiming(arm, tmp_path):
    """Gives a policy that holds these targets."""

    def aiming(*targets, **contract):
        folder = write_bundle(tmp_path / "b", arm, bias=np.array(targets), **contract)
        return Policy.load(folder, arm)

    return aiming


class Arm:
    """A simulated robot behind the guard's limits."""

    def __init__(self, robot, world=None):
        self.plant = Plant(robot, world=world)
        self.limits = Limits(robot)
        self.state = RobotState.zeros(robot)

    def run(self, law, seconds, *, blocked=False):
        """Gives the shoulder's position, speed and torque at each servo tick."""
        plant = self.plant
        state = self.state
        rows = []
        for _ in range(round(50 * seconds)):
            plant.read(state)
            wanted = law.step(state, NO_COMMAND)
            for _ in range(round(0.02 / plant.period)):
                applied = self.limits.apply(wanted, state)
                plant.tick(applied)
                if blocked:
                    plant.batch.bind("qpos")[0, 0] = plant.batch.bind("qvel")[0, 0] = 0.0
                    plant.refresh()
                plant.read(state)
                rows.append(
                    [state.joint_pos[0], state.joint_vel[0], applied.total_torque(state)[0]]
                )
        return np.array(rows).T


def test_a_floating_robot_is_refused_with_the_reason(walker, tmp_path):
    with pytest.raises(InputError, match=r"needs a fixed base.*not see the robot fall"):
        Follower(Policy.load(write_bundle(tmp_path / "b", walker), walker))


def test_a_joint_without_stiffness_follows_with_the_safe_gains_or_is_refused(arm, tmp_path):
    joints = [{"name": name, "kp": 0, "kd": 0} for name in arm.joint_names]
    folder = write_bundle(
        tmp_path / "b", arm, joints=joints, action={"groups": [{"type": "torque"}]}
    )
    with pytest.raises(InputError, match=r"stiffness for shoulder, elbow.*safe_kp"):
        Follower(Policy.load(folder, arm))
    safe = {".*": {"safe_kp": 20, "safe_kd": 1}}
    robot = robots.write_robot(tmp_path / "safe", robots.ARM, joints=safe)
    follower = Follower(Policy.load(folder, robot))
    real = Arm(robot, loaded(0.3))
    real.run(follower, 0.3)
    assert follower.state.joint_pos[0] > 0.5  # it swings freely
    assert not real.limits.clamps.any()  # later, it is braked ahead of its end stop
    assert np.abs(follower.gap).max() < 0.03
    assert "shoulder, elbow: without kp in the policy, but stiff" in follower.assumptions[-1]


def test_a_compliant_policy_is_not_followed_with_its_standing_gains(arm, aiming):
    joints = [{"name": name, "kp": 20, "kd": 1, "stand_kp": 200} for name in arm.joint_names]
    motors = Follower(aiming(0.0, 0.0, joints=joints)).step(RobotState.zeros(arm), NO_COMMAND)
    assert_array_equal(motors.kp, 20)


def test_the_policy_observes_the_twin_which_begins_at_the_robot(arm, aiming):
    policy = aiming(0.3, 0.3)
    state = RobotState.zeros(arm)
    follower = Follower(policy)
    for start in (0.25, -0.4):
        follower.reset()
        state.joint_pos = start
        follower.step(state, NO_COMMAND)
        assert_allclose(policy.observation, [start, start])
        state.joint_pos = start - 0.05
        follower.step(state, NO_COMMAND)
        assert_allclose(policy.observation, follower.state.joint_pos, atol=1e-6)
        assert (policy.observation > start - 0.01).all()


def test_a_robot_that_is_as_its_twin_moves_as_it_does_without_one(arm, aiming):
    policy = aiming(0.3, -0.2)
    world = loaded(0.5)
    plain = Arm(arm, world).run(policy, 0.5)[0]
    assert_allclose(Arm(arm, world).run(Follower(policy, world), 0.5)[0], plain, atol=1e-9)


def test_a_load_that_the_twin_lacks_does_not_make_the_robot_sag(arm, aiming):
    policy = aiming(0.0, 0.0)
    meant = Arm(arm).run(policy, 1.5)[0, -1]
    assert Arm(arm, loaded(0.4)).run(policy, 1.5)[0, -1] - meant > 0.07
    assert Arm(arm, loaded(0.4)).run(Follower(policy), 2.5)[0, -1] == pytest.approx(meant, abs=5e-3)


@pytest.mark.slow
def test_the_twin_waits_for_a_blocked_joint_which_then_catches_up_gently(arm, aiming):
    policy = aiming(-1.2, 0.0)
    plain = Arm(arm)
    real = Arm(arm)
    follower = Follower(policy)
    assert plain.run(policy, 0.5, blocked=True)[2, -1] < -9.7  # all that the motor has
    assert plain.run(policy, 0.3)[1].min() < -6
    torque = real.run(follower, 1.0, blocked=True)[2, -1]
    assert (follower.held, follower.lacking) == (["shoulder"], "")
    assert abs(follower.gap[0]) <= LEASH + 1e-12
    assert torque > -(20 * LEASH + 2.0 + 0.5)  # the leash's spring, and the arm's weight
    position, speed, _ = real.run(follower, 2.5)
    assert speed.min() > -3
    assert speed[300:600].mean() == pytest.approx(-RECOVERY, rel=0.2)
    assert position[-1] == pytest.approx(plain.run(policy, 1.0)[0, -1], abs=0.02)
    assert not follower.held


@pytest.mark.parametrize("motor", [{"servo_kp": 20, "servo_kd": 1}, {"kp_scale": 1.3}])
def test_it_catches_up_as_gently_with_the_motors_of_an_identified_world(arm, aiming, motor):
    world = parse(World, {"joints": {".*": motor}})
    real = Arm(arm, world)
    follower = Follower(aiming(-1.2, 0.0), world)
    real.run(follower, 0.6, blocked=True)
    assert real.run(follower, 0.7)[0, -1] > -(LEASH + 0.7 * RECOVERY + 0.1)


def test_a_light_touch_is_not_trimmed_into_a_hard_push_and_is_told(arm, aiming):
    policy = aiming(-0.12, 0.0)
    plain = Arm(arm).run(policy, 0.1, blocked=True)[2, -1]
    follower = Follower(policy)
    followed = Arm(arm).run(follower, 2.5, blocked=True)[2, -1]
    assert plain - followed == pytest.approx(20 * FUTILE * LEASH, abs=0.01)
    assert follower.held == ["shoulder"]


def test_a_twin_that_cannot_bear_its_load_does_not_throw_the_robot_up(arm, aiming):
    policy = aiming(0.0, 0.0)
    follower = Follower(policy, loaded(3.0))
    plain, followed = (Arm(arm).run(law, 1.0)[0, -1] for law in (policy, follower))
    assert followed == pytest.approx(plain, abs=0.01)
    assert (follower.held, follower.lacking) == (["shoulder"], "")


def test_a_twin_that_cannot_bear_its_load_does_not_drag_a_weak_arm_down(tmp_path):
    robot = Robot.load("so101")  # its whole torque is a lead of less than the leash
    joints = [{"name": name, "kp": 17.8, "kd": 0} for name in robot.joint_names]
    policy = Policy.load(write_bundle(tmp_path / "b", robot, joints=joints), robot)
    follower = Follower(policy, parse(World, {"bodies": {"hand": {"added_mass": 3.0}}}))
    real = Arm(robot)
    real.run(follower, 1.5)
    assert np.abs(real.state.joint_pos).max() < 0.1
    assert "shoulder_lift" in follower.held


@pytest.mark.parametrize(
    "world",
    [
        {"battery": {"charge": 0.1, "capacity": 1e-6}},
        {"joints": {".*": {"copper_loss": 1, "temperature": 81, "shutdown_temperature": 80}}},
    ],
)
def test_the_twin_does_not_go_limp_by_a_heat_or_charge_of_its_own(arm, aiming, world):
    follower = Follower(aiming(0.0, 0.0), parse(World, world))
    Arm(arm).run(follower, 1.0)
    assert np.abs(follower.gap).max() < 0.01
    assert "never cut out" in follower.assumptions[0]


def test_a_load_beyond_the_leash_is_held_as_firmly_as_without_a_twin(arm, aiming):
    policy = aiming(0.0, 0.0)
    follower = Follower(policy, leash=0.1)
    plain, followed = (Arm(arm, loaded(0.6)).run(law, 1.5)[0, -1] for law in (policy, follower))
    assert (follower.held, follower.lacking) == (["shoulder"], "")
    assert followed < plain + 0.02


def test_a_robot_that_is_pulled_from_its_twin_stops_until_a_reset(arm, aiming):
    follower = Follower(aiming(0.0, 0.0))
    state = RobotState.zeros(arm)
    follower.step(state, NO_COMMAND)
    state.joint_pos = [0.0, 0.6]
    assert_array_equal(follower.step(state, NO_COMMAND).target_pos, [0.0, 0.6])
    assert "within 0.5 rad of its twin; elbow is 0." in follower.lacking
    state.joint_pos = 0.0
    follower.step(state, NO_COMMAND)
    assert follower.lacking
    follower.reset()
    follower.step(state, NO_COMMAND)
    assert not follower.lacking


def test_a_command_that_is_not_finite_reaches_the_guard(arm, aiming):
    motors = Follower(aiming(np.nan, 0.0)).step(RobotState.zeros(arm), NO_COMMAND)
    assert np.isnan(motors.target_pos[0])


def test_a_twin_that_blows_up_does_not_move_the_robot(arm, aiming):
    follower = Follower(aiming(0.5, 0.5))
    state = RobotState.zeros(arm)
    state.joint_vel = 1e12
    assert not follower.step(state, NO_COMMAND).data[:3].any()
    assert "a healthy twin" in follower.lacking
