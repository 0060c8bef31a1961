import pytest
from numpy.testing import assert_allclose
from support.guards import Bench, motor_command, pitched, profile

from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Mode, Refusal


def test_targets_and_gains_are_blended_from_the_last_command_to_the_new_policys(arm):
    bench = Bench(arm).enter("run")
    bench.guard.hand_over(profile(arm, name="other"))
    bench.answer = None
    assert_allclose(bench.wait(0.07).data[:, 0], [0, 0, 0, 20, 1])  # it is slow to answer
    bench.answer = motor_command(arm, target_pos=0.1, kp=10, kd=2)
    assert_allclose(bench.tick().data[:, 0], [0, 0, 0, 20, 1])
    commands = [bench.tick() for _ in range(11)]
    assert_allclose(commands[0].data[:, 0], [0.0028, 0, 0, 19.72, 1.028])
    assert_allclose(commands[4].data[:, 0], [0.05, 0, 0, 15, 1.5])
    assert_allclose(commands[10].data, bench.answer.data)
    assert (bench.guard.mode, bench.guard.profile.name) == (Mode.RUN, "other")


def test_a_switch_within_a_blend_makes_no_step(arm):
    bench = Bench(arm).enter("run")
    bench.guard.hand_over(profile(arm, name="other"))
    bench.answer = motor_command(arm, target_pos=0.1, kp=20, kd=1)
    halfway = bench.wait(0.05)
    bench.guard.hand_over(profile(arm, name="third"))
    assert_allclose(bench.guard.step().data, halfway.data)


def test_a_fault_within_a_blend_is_the_safe_state_at_once(walker):
    bench = Bench(walker).enter("run")
    bench.guard.hand_over(profile(walker, name="other"))
    bench.state.joint_fault[0] = 1
    assert not bench.tick().kp.any()


def test_a_new_policy_that_never_answers_is_a_fault(arm):
    bench = Bench(arm).enter("run")
    bench.guard.hand_over(profile(arm, name="other"))
    bench.answer = None
    bench.wait(0.12)
    assert bench.guard.fault.cause is Cause.POLICY_SILENT


@pytest.mark.parametrize(
    ("mode", "settings", "words"),
    [
        ("stand", {"twist_range": [(-1, 1)] * 3}, "switch needs mode run"),
        ("fault", {}, "call reset first"),
        ("run", {"waiting_for": "a goal"}, "other is waiting for a goal"),
        ("run", {"hanging": True}, "is for hanging"),
        ("run", {"max_tilt": 0.3}, "tilted 0.50 rad, and other allows 0.3"),
    ],
)
def test_a_refused_switch_changes_nothing(walker, mode, settings, words):
    bench = Bench(walker).enter(mode)
    bench.state.base_quat = pitched(0.5)
    before = bench.tick()
    with pytest.raises(Refusal, match=words):
        bench.guard.hand_over(profile(walker, name="other", **settings))
    assert_allclose(bench.tick().data, before.data)
    assert (bench.guard.mode.value, bench.guard.profile.name) == (mode, "")


def test_a_first_run_has_a_share_of_the_torque_but_its_safe_state_has_all(arm):
    bench = Bench(arm)
    bench.guard = Guard(arm, DriverTraits(0.01), first_run=0.5)
    bench.guard.adopt(profile(arm))
    bench.tick()
    bench.enter("run").answer = motor_command(arm, target_pos=1.5, kp=100, kd=1)
    assert_allclose(bench.tick().total_torque(bench.state), [4.9, 2.45], rtol=1e-4)
    bench.enter("fault").state.joint_pos = -0.5
    assert_allclose(bench.tick().total_torque(bench.state), [9.8, 4.9], rtol=1e-4)


def test_a_fixed_base_without_an_imu_neither_hangs_nor_tilts(arm):
    bench = Bench(arm).enter("run")
    bench.state.base_quat = pitched(2)
    bench.tick()
    bench.guard.hand_over(profile(arm, name="other", hanging=True))
    assert bench.guard.profile.name == "other"
