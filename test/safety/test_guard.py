import numpy as np
import pytest
from support.guards import PERIOD, Bench, motor_command, pitched, profile
from support.robots import ARM, write_robot

from simreal_deploy import InputError, RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal

ESTOP = Fault(Cause.ESTOP, "pressed")


@pytest.mark.parametrize(
    ("mode", "service", "after"),
    [
        ("passive", "stand", "stand"),
        ("passive", "stop", "passive"),
        ("passive", "reset", "passive"),
        ("stand", "start", "run"),
        ("stand", "stop", "passive"),
        ("run", "stop", "passive"),
        ("fault", "stop", "fault"),
        ("fault", "reset", "passive"),
    ],
)
def test_a_request_changes_the_mode(arm, mode, service, after):
    guard = Bench(arm).enter(mode).guard
    getattr(guard, service)()
    assert guard.mode.value == after


@pytest.mark.parametrize(
    ("mode", "service", "reason"),
    [
        ("passive", "start", "start needs mode stand, but the mode is passive"),
        ("stand", "stand", "stand needs mode passive"),
        ("stand", "reset", "there is no fault"),
        ("run", "stand", "stand needs mode passive"),
        ("run", "start", "start needs mode stand"),
        ("run", "reset", "there is no fault"),
        ("fault", "stand", "motor_fault.*call reset first"),
        ("fault", "start", "motor_fault.*call reset first"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(arm, mode, service, reason):
    guard = Bench(arm).enter(mode).guard
    with pytest.raises(Refusal, match=reason):
        getattr(guard, service)()
    assert guard.mode.value == mode


@pytest.mark.parametrize("mode", ["passive", "stand", "fault"])
def test_commands_reach_the_motors_only_in_run(arm, mode):
    bench = Bench(arm).enter(mode)
    bench.answer = motor_command(arm, torque=1)
    assert not bench.tick().torque.any()


def test_in_run_a_command_passes_unchanged_or_limited(arm):
    bench = Bench(arm).enter("run")
    bench.answer = motor_command(arm, torque=7)
    assert bench.tick().torque == pytest.approx([7, 4.9], rel=1e-5)
    assert bench.guard.limits.clamps[0].tolist() == [0, 1]


def test_a_command_cannot_be_changed_once_it_is_checked(arm):
    guard = Bench(arm).enter("run").guard
    command = motor_command(arm, torque=1)
    guard.submit(command)
    command.torque = np.nan
    assert guard.step().torque.tolist() == [1, 1]


def test_stand_needs_a_policy(arm):
    with pytest.raises(Refusal, match="no policy has introduced itself"):
        Guard(arm, DriverTraits(PERIOD)).stand()


def test_a_link_that_is_not_up_yet_refuses_stand_but_is_no_fault(arm):
    guard = Guard(arm, DriverTraits(PERIOD))
    state = RobotState.zeros(arm)
    state.time = -np.inf
    guard.adopt(profile(arm))
    guard.sense(10.0, state)
    with pytest.raises(Refusal, match="no state from the robot; check its link"):
        guard.stand()
    assert guard.mode is Mode.PASSIVE
    assert not guard.step().kp.any()


def test_a_robot_on_its_side_refuses_stand_but_is_no_fault(walker):
    bench = Bench(walker)
    bench.state.base_quat = pitched(1.5)
    bench.tick()
    with pytest.raises(Refusal, match=r"tilted 1\.50 rad"):
        bench.guard.stand()
    assert bench.guard.mode is Mode.PASSIVE


def test_a_hot_motor_refuses_stand_at_once(arm):
    bench = Bench(arm)
    bench.state.joint_temperature[1] = 90
    bench.tick()
    with pytest.raises(Refusal, match="elbow is at 90 C"):
        bench.guard.stand()


def test_start_waits_for_the_ramp(arm):
    bench = Bench(arm)
    bench.guard.stand()
    bench.wait(2.1)
    with pytest.raises(Refusal, match=r"try again in 0\.2 s"):
        bench.guard.start()


def test_start_needs_a_policy_that_answers(arm):
    bench = Bench(arm).enter("stand")
    bench.answer = None
    bench.wait(0.11)
    with pytest.raises(Refusal, match="does not answer"):
        bench.guard.start()


def test_start_waits_for_what_the_policy_waits_for(arm):
    guard = Bench(arm, waiting_for="goal_pose").enter("stand").guard
    with pytest.raises(Refusal, match="waiting for goal_pose"):
        guard.start()
    guard.adopt(profile(arm))
    guard.start()
    assert guard.mode is Mode.RUN


def test_the_pose_is_held_until_the_first_command_after_start(arm):
    bench = Bench(arm, pose=0.1).enter("stand")
    bench.guard.submit(motor_command(arm, target_pos=0.2, kp=1))
    bench.guard.start()
    assert bench.guard.step().target_pos.tolist() == [0.1, 0.1]


def test_another_policy_cannot_take_over(walker):
    guard = Bench(walker).enter("run").guard
    with pytest.raises(Refusal, match="another policy is in control"):
        guard.adopt(profile(walker, max_tilt=3))
    assert guard.monitors.max_tilt == 1


def test_a_policy_for_another_robot_is_refused(arm, walker):
    with pytest.raises(InputError, match="disagree on elbow, left"):
        Guard(arm, DriverTraits(PERIOD)).adopt(profile(walker))


def test_the_ramp_leads_from_the_measured_pose_to_the_policys(arm):
    bench = Bench(arm, pose=0.2)
    bench.state.joint_pos = [1, -1]
    bench.tick()
    bench.follows = True
    bench.guard.stand()
    assert bench.guard.step().target_pos.tolist() == [1, -1]
    assert bench.wait(1).target_pos == pytest.approx([0.6, -0.4])
    assert bench.wait(1).target_pos == pytest.approx([0.2, 0.2])


def test_the_ramp_keeps_to_half_the_speed_limit(tmp_path):
    bench = Bench(write_robot(tmp_path, ARM, joints={"elbow": {"max_speed": 1}}), pose=1)
    bench.follows = True
    bench.guard.stand()
    targets = [bench.tick().target_pos[1] for _ in range(310)]
    assert np.diff(targets).max() / PERIOD == pytest.approx(0.5, rel=1e-3)
    assert targets[-1] == 1


def test_the_ramp_of_a_held_arm_starts_from_its_target_not_its_sag(arm):
    bench = Bench(arm).enter("run")
    bench.guard.stop()
    bench.state.joint_pos = 0.05
    bench.wait(1.1)
    bench.guard.stand()
    assert bench.guard.step().target_pos.tolist() == [0, 0]


def test_the_stop_of_a_hanging_robot_fades_to_the_safe_state(walker):
    bench = Bench(walker, hanging=True).enter("run")
    bench.guard.stop()
    assert bench.guard.step().kp[0] == 20
    assert bench.wait(0.5).kp[0] == pytest.approx(10)
    assert not bench.guard.at_rest
    assert bench.wait(0.51).data[:, 0].tolist() == [0, 0, 0, 0, 1]
    assert bench.guard.at_rest


@pytest.mark.parametrize("fading", [False, True])
@pytest.mark.parametrize("mode", ["passive", "stand", "run"])
def test_estop_is_immediate(walker, mode, fading):
    bench = Bench(walker).enter(mode)
    if fading:
        bench.guard.stop()
    bench.guard.trip(ESTOP)
    assert not bench.guard.step().kp.any()
    assert (bench.guard.mode, bench.guard.at_rest) == (Mode.FAULT, True)


def test_the_first_cause_is_kept(arm):
    guard = Bench(arm).enter("fault").guard
    guard.trip(ESTOP)
    assert guard.fault.cause is Cause.MOTOR_FAULT


def test_a_robot_can_run_again_after_a_reset(arm):
    bench = Bench(arm).enter("run").enter("fault")
    bench.guard.reset()
    bench.enter("run").answer = motor_command(arm, torque=1)
    assert (bench.tick().torque.tolist(), bench.guard.fault) == ([1, 1], None)


def test_a_policy_that_comes_to_lack_an_input_is_a_fault(arm):
    bench = Bench(arm).enter("run")
    bench.guard.adopt(bench.guard.profile.model_copy(update={"waiting_for": "a scan"}))
    bench.tick()
    assert str(bench.guard.fault) == "policy_waiting: it lacks a scan"


def test_a_policy_with_a_duration_is_stopped_at_its_end(arm):
    bench = Bench(arm, duration=0.1).enter("run")
    bench.wait(0.11)
    assert (bench.guard.mode, bench.guard.finished) == (Mode.PASSIVE, True)


def test_one_that_is_stopped_before_its_end_has_not_finished(arm):
    bench = Bench(arm, duration=0.1).enter("run")
    bench.guard.stop()
    bench.wait(0.11)
    assert not bench.guard.finished


def test_a_bad_command_that_comes_after_stop_is_no_fault(arm):
    guard = Bench(arm).guard
    guard.submit(motor_command(arm, kp=-1))
    assert guard.mode is Mode.PASSIVE


def test_reset_without_a_fault_does_not_mind_a_link_that_is_not_up(arm):
    guard = Guard(arm, DriverTraits(PERIOD))
    guard.reset()
    assert guard.mode is Mode.PASSIVE


def test_the_ramp_of_an_arm_that_is_still_stopping_starts_from_its_pose(arm):
    bench = Bench(arm).enter("run")
    bench.guard.stop()
    bench.state.joint_pos = 0.05
    bench.tick()
    bench.guard.stand()
    assert bench.guard.step().target_pos.tolist() == [0.05, 0.05]


@pytest.mark.parametrize(("mode", "moved"), [("run", 0.1), ("stand", 0.0), ("passive", 0.0)])
def test_targets_move_between_answers_only_under_a_running_policy(arm, mode, moved):
    bench = Bench(arm).enter(mode)
    bench.guard.retarget(np.array([0.1, np.nan]))
    assert list(bench.guard.step().target_pos) == [moved, 0.0]
    assert not bench.guard.safe_command.target_pos.any()
