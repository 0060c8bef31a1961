"""The ways out of a run, on a bench. test/rollout/test_manoeuvres.py has them on the plant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.guards import BENT, PERIOD, TWIST, Bench, pitched, profile, standing

from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.monitors import unwatched_fall


def lowering(guard):
    return guard.lowering


def at_rest(guard):
    return guard.at_rest


def test_a_quadruped_slows_stands_lies_down_and_only_then_is_passive(go2):
    bench = standing(go2)
    guard = bench.guard
    guard.stop()
    bench.wait(0.75)
    assert (guard.mode, guard.pace) == (Mode.STOPPING, pytest.approx(0.5))
    assert not guard.awaits_hoist
    assert bench.until(lowering) == pytest.approx(1.5, abs=0.02)
    assert (guard.mode, guard.asks_policy) == (Mode.STOPPING, False)
    bench.answer = None
    bench.follows = True
    down = bench.until(lambda guard: guard.mode is Mode.PASSIVE)
    assert down == pytest.approx(0.5 + 1.5 * 0.21 / 0.25 + 0.8, abs=0.1)
    assert_allclose(bench.state.joint_pos, guard.manoeuvres.lying_pose(), atol=1e-3)
    assert bench.until(at_rest) == pytest.approx(1, abs=0.02)
    assert guard.fault is None


def test_repeated_stops_shorten_nothing(go2):
    times = []
    for repeated in (False, True):
        bench = standing(go2)
        bench.guard.stop()
        times.append(bench.until(lambda guard, r=repeated: (r and guard.stop()) or guard.at_rest))
    assert times[0] == times[1] > 5


def test_nor_does_one_that_comes_when_the_belly_has_taken_the_weight(go2):
    bench = standing(go2, mode="stand")
    bench.guard.stop()
    bench.load = 0.0
    bench.wait(1)
    bench.guard.stop()
    assert bench.guard.lowering


def test_the_legs_take_over_the_torque_in_force(go2):
    bench = standing(go2)
    bench.answer.torque = 2.0
    bench.guard.stop()
    bench.until(lowering)
    assert_allclose(bench.guard.step().total_torque(bench.state), 2.0)


@pytest.mark.parametrize("wait", [0.1, 2.5, 4.0])
@pytest.mark.parametrize("cause", [Cause.ESTOP, Cause.DRIVER, Cause.MOTOR_FAULT, Cause.FALL])
def test_some_faults_cut_a_stop_short(go2, wait, cause):
    bench = standing(go2)
    bench.guard.stop()
    bench.wait(wait)
    bench.guard.trip(Fault(cause, ""))
    assert not bench.tick().kp.any()
    assert bench.guard.fault.cause is cause


@pytest.mark.parametrize("twist", [TWIST, None])
def test_a_quadruped_without_its_policy_crouches_at_once_in_a_latched_fault(go2, twist):
    bench = standing(go2, twist_range=twist)
    bench.answer = None
    assert bench.until(lambda guard: guard.mode is Mode.FAULT) <= 0.11
    command = bench.tick()
    lying = bench.guard.manoeuvres.lying_pose()
    assert_allclose(command.target_pos, (lying + go2.resting_pose()) / 2, atol=0.01)
    assert_allclose(command.kd / command.kp, 0.24)
    with pytest.raises(Refusal, match="still being lowered"):
        bench.guard.reset()
    end = bench.guard.ramp.end
    bench.guard.trip(Fault(Cause.NODE_SILENT, ""))
    assert bench.guard.ramp.end == end
    bench.until(at_rest)
    assert bench.guard.fault.cause is Cause.POLICY_SILENT


def test_a_gentle_fault_does_not_cut_the_last_fade_short(go2):
    bench = standing(go2)
    bench.guard.stop()
    bench.until(lambda guard: guard.mode is Mode.PASSIVE)
    bench.guard.trip(Fault(Cause.NODE_SILENT, ""))
    assert bench.tick().kd.min() > 3.2
    assert not bench.guard.lowering


def test_without_a_trusted_state_it_is_only_damped(go2):
    bench = standing(go2)
    bench.guard._trusted = False
    bench.guard.trip(Fault(Cause.POLICY_SILENT, ""))
    assert not bench.guard.step().kp.any()


def test_a_quadruped_that_stands_without_a_policy_lies_down_at_once_and_calmly(go2):
    bench = standing(go2, mode="stand")
    bench.guard.stop()
    assert bench.guard.lowering
    assert_allclose(bench.wait(0.5).target_pos, go2.resting_pose(), atol=0.01)


@pytest.mark.parametrize(("speed", "wait"), [(0.0, 0.0), (5.0, 3.0)])
def test_a_quadrupeds_motion_is_left_at_a_calm_moment_or_after_a_time(go2, speed, wait):
    bench = standing(go2, twist_range=None)
    bench.wait(1)
    bench.state.joint_vel[0] = speed
    bench.guard.stop()
    assert bench.until(lowering) == pytest.approx(wait, abs=0.03)


def test_a_walker_that_marks_time_is_not_waited_for(go2):
    bench = standing(go2)
    bench.state.joint_vel[0] = 5.0
    bench.guard.stop()
    assert bench.until(lowering) == pytest.approx(2.25, abs=0.03)


def test_legs_that_cannot_fold_give_way(walker):
    bench = standing(walker)
    bench.guard.stop()
    bench.until(lowering)
    assert bench.guard.ramp is None
    assert bench.until(lambda guard: guard.mode is Mode.PASSIVE) == pytest.approx(3, abs=0.02)


def test_folded_legs_lose_their_stiffness_before_their_damping(go2):
    bench = standing(go2, mode="stand")
    bench.guard.stop()
    command = bench.wait(bench.guard.ramp.duration - 0.2)
    assert not command.kp.any()
    assert command.kd.min() > 3.2


@pytest.mark.parametrize(("mode", "counted"), [("stand", False), ("run", True)])
def test_an_end_stop_counts_as_a_clamp_only_under_the_policy(go2, mode, counted):
    bench = standing(go2, mode=mode)
    bench.state.joint_pos[2] = go2.joint_range[2, 1]
    bench.state.joint_vel[2] = -40.0
    bench.tick()
    assert bench.guard.limits.clamps[1, 2] == counted


def test_an_arms_counts_in_any_mode(arm):
    bench = Bench(arm).enter("stand")
    bench.state.joint_pos[1] = 2.0
    bench.state.joint_vel[1] = -50.0
    bench.tick()
    assert bench.guard.limits.clamps[1, 1] == 1


def halted(biped, **settings):
    bench = standing(biped, BENT, **settings)
    bench.guard.stop()
    bench.wait(5)
    return bench


def test_a_stopped_biped_balances_on(biped):
    bench = halted(biped)
    bench.guard.stop()
    assert_allclose(bench.wait(5).kp, 20)
    assert (bench.guard.mode, bench.guard.pace) == (Mode.STOPPING, 0)
    assert bench.guard.awaits_hoist


def test_it_goes_passive_once_it_is_hoisted(biped):
    bench = halted(biped)
    bench.load = 0.0
    assert 1.25 < bench.until(lambda guard: guard.mode is Mode.PASSIVE) < 1.6
    assert bench.until(at_rest) == pytest.approx(1, abs=0.02)


def test_torque_readings_that_never_showed_its_weight_do_not_drop_it(biped):
    bench = standing(biped, BENT, "stand")
    bench.load = 0.0
    bench.wait(2)
    bench.guard.start()
    bench.guard.stop()
    bench.wait(3)
    assert bench.guard.awaits_hoist


def test_a_release_lets_it_sink_while_the_policy_balances(biped):
    bench = halted(biped)
    bench.guard.release()
    bench.answer.target_pos[0] += 0.1
    command = bench.wait(1.5)
    assert_allclose(command.kp, 10, atol=0.1)
    assert command.target_pos[0] == pytest.approx(-0.3)
    bench.state.joint_pos = [-1.3, 2.6, -1.3, 2.6, 0]  # so low is no collapse now
    bench.guard.release()
    assert bench.until(lambda guard: guard.mode is Mode.PASSIVE) == pytest.approx(1.5, abs=0.02)


def test_a_released_biped_that_tips_over_has_no_fault(biped):
    bench = halted(biped)
    bench.guard.release()
    bench.state.base_quat = pitched(1.3)
    assert not bench.wait(0.02).kp.any()
    assert bench.guard.mode is Mode.PASSIVE


def test_but_an_estop_is_one(biped):
    bench = halted(biped)
    bench.guard.release()
    bench.guard.trip(Fault(Cause.ESTOP, ""))
    assert bench.guard.mode is Mode.FAULT


def test_a_fall_counts_behind_a_milder_cause(go2):
    bench = standing(go2)
    bench.state.joint_temperature[0] = 200.0
    bench.until(lowering)
    bench.state.base_quat = pitched(1.2)
    assert not bench.tick().kp.any()


@pytest.mark.parametrize("mode", ["stand", "run"])
def test_a_release_needs_a_stop_first(biped, mode):
    with pytest.raises(Refusal, match="release needs mode stopping"):
        standing(biped, BENT, mode).guard.release()


def test_a_release_does_not_shorten_a_quadrupeds_stop(go2):
    bench = standing(go2)
    bench.guard.stop()
    bench.guard.release()
    assert_allclose(bench.wait(1).kp, 20)


def test_start_lets_a_halted_biped_walk_on_without_a_step_in_its_command(biped):
    bench = halted(biped)
    bench.guard.start()
    bench.wait(0.75)
    assert (bench.guard.mode, bench.guard.pace) == (Mode.RUN, pytest.approx(0.5))
    assert not bench.guard.awaits_hoist


def test_a_refused_start_says_what_a_fault_leaves_to_do(biped, go2):
    fault = Fault(Cause.CAMERA, "it is frozen")
    bench = halted(biped)
    bench.guard.stop(fault)
    with pytest.raises(Refusal, match="hoist or release it, then reset"):
        bench.guard.start()
    bench = standing(go2)
    bench.guard.stop(fault)
    with pytest.raises(Refusal, match="let it come to rest, then reset"):
        bench.guard.start()
    bench.until(at_rest)
    with pytest.raises(Refusal, match=r"^(?!it is stopping)"):
        bench.guard.start()


def test_but_not_one_that_halted_for_a_fault(biped):
    bench = halted(biped)
    bench.guard.stop(Fault(Cause.DRIVER, "the takeover process has died"))
    bench.guard.stop(Fault(Cause.BATTERY, ""))
    with pytest.raises(Refusal, match=r"stopping for a fault \(driver: the takeover"):
        bench.guard.start()
    bench.load = 0.0
    bench.until(at_rest)
    assert bench.guard.fault.cause is Cause.DRIVER


def test_a_fault_in_a_stop_that_had_a_cause_keeps_that_one(biped):
    bench = standing(biped, BENT)
    bench.guard.stop(Fault(Cause.BATTERY, ""))
    bench.guard.trip(Fault(Cause.ESTOP, ""))
    assert bench.guard.fault.cause is Cause.BATTERY


def test_a_biped_that_hangs_in_its_gantry_just_fades(biped):
    bench = standing(biped, BENT, "stand")
    bench.load = 0.0
    bench.wait(1)
    bench.guard.stop()
    assert bench.guard.mode is Mode.PASSIVE


def test_one_that_has_been_lowered_holds_its_pose_until_it_is_hoisted(biped):
    bench = standing(biped, BENT, "stand")
    bench.guard.stop()
    bench.answer = None
    assert_allclose(bench.wait(3).kp, 20)
    with pytest.raises(Refusal, match="the mode is stopping"):
        bench.guard.start()
    with pytest.raises(Refusal, match="the mode is stopping"):
        bench.guard.hand_over(profile(biped, BENT, name="walk", twist_range=TWIST))
    bench.load = 0.0
    bench.until(at_rest)
    assert bench.guard.fault is None


def test_a_hoist_is_noticed_across_a_hand_over_which_keeps_the_run_finished(biped):
    bench = standing(biped, BENT, twist_range=None, duration=0.5)
    bench.wait(1)
    bench.load = 0.0
    bench.wait(0.5)
    bench.guard.hand_over(profile(biped, BENT, name="walk", twist_range=TWIST))
    assert bench.until(lambda guard: guard.mode is Mode.PASSIVE) < 1
    assert bench.guard.finished


def test_thrashing_is_a_fault_where_the_readings_never_showed_the_weight(biped):
    bench = standing(biped, BENT, "stand")
    bench.load = 0.6
    bench.wait(2)
    bench.guard.start()
    bench.guard.stop()
    bench.guard.trip(Fault(Cause.THRASHING, ""))
    assert bench.guard.mode is Mode.FAULT


def test_a_stop_early_in_the_rise_pushes_a_caught_leg_no_harder(go2):
    bench = standing(go2, mode="passive")
    bench.state.joint_pos = bench.guard.manoeuvres.lying_pose()
    bench.state.joint_pos[1] += 1.2
    bench.tick()
    bench.guard.stand()
    bench.wait(0.05)
    bench.guard.stop()
    assert max(abs(bench.tick().total_torque(bench.state)[1]) for _ in range(200)) < 1


def test_a_biped_without_its_policy_is_damped(biped):
    bench = halted(biped)
    bench.answer = None
    assert not bench.wait(0.12).kp.any()
    assert bench.guard.fault.cause is Cause.POLICY_SILENT


@pytest.mark.parametrize(
    ("stopped", "load", "cause", "mode"),
    [
        (True, 0.3, Cause.THRASHING, Mode.PASSIVE),
        (True, 1.0, Cause.THRASHING, Mode.FAULT),
        (False, 0.3, Cause.THRASHING, Mode.FAULT),
        (True, 0.3, Cause.ESTOP, Mode.FAULT),
    ],
)
def test_flailing_while_it_is_hoisted_is_no_fault(biped, stopped, load, cause, mode):
    bench = halted(biped) if stopped else standing(biped, BENT)
    bench.load = load
    bench.wait(0.5)
    bench.guard.trip(Fault(cause, ""))
    assert bench.guard.mode is mode


@pytest.mark.parametrize(("joint", "stiff"), [(4, [20, 20, 20, 20, 0]), (1, [0] * 5)])
def test_a_failed_wrist_halts_a_biped_and_a_failed_knee_damps_it(biped, joint, stiff):
    bench = standing(biped, BENT)
    bench.state.joint_fault[joint] = 1
    assert bench.wait(3).kp.tolist() == stiff
    assert (bench.guard.fault or bench.guard.stopping_for).cause is Cause.MOTOR_FAULT


def test_a_failed_wrist_is_a_fault_at_rest(biped):
    bench = standing(biped, BENT, "passive")
    bench.state.joint_fault[4] = 1
    bench.tick()
    assert bench.guard.mode is Mode.FAULT


def test_a_motion_that_ends_a_bipeds_run_keeps_it_balancing(biped):
    bench = standing(biped, BENT, twist_range=None, duration=0.5)
    bench.wait(3)
    assert bench.guard.finished
    assert bench.guard.awaits_hoist


def test_a_walker_may_take_over_a_stopped_biped_and_a_motion_may_not(biped):
    guard = halted(biped, twist_range=None).guard
    with pytest.raises(Refusal, match="switch needs mode run"):
        guard.hand_over(profile(biped, BENT, name="dance"))
    guard.hand_over(profile(biped, BENT, name="walk", twist_range=TWIST))
    assert (guard.mode, guard.pace, guard.steered) == (Mode.STOPPING, 0, True)


def test_a_low_battery_refuses_start(arm):
    guard = Bench(arm).enter("stand").guard
    guard.note_battery(19)
    with pytest.raises(Refusal, match="the battery is at 19%"):
        guard.start()
    guard.note_battery(20)
    guard.start()


@pytest.mark.parametrize(("readings", "stops"), [([9] * 4, True), ([9, 9, 10, 9, 9], False)])
def test_a_flat_battery_stops_the_run_and_a_dip_does_not(go2, readings, stops):
    bench = standing(go2)
    for percent in readings:
        bench.guard.note_battery(percent)
        bench.wait(1.01)
    assert (bench.guard.mode is Mode.STOPPING) == stops
    if stops:
        bench.until(lowering)
        assert str(bench.guard.fault) == "battery: it is at 9%; charge it"


@pytest.mark.parametrize(
    ("guard", "hanging", "refused"),
    [
        ({}, False, True),
        ({"max_tilt": 2}, False, True),
        ({"max_tilt": 3.14}, False, False),
        ({}, True, False),
    ],
)
def test_legs_without_an_imu_need_the_robot_files_word(tmp_path, guard, hanging, refused):
    bench = Bench(robots.write_robot(tmp_path, robots.WALKER, guard=guard))
    bench.guard = Guard(bench.robot, DriverTraits(PERIOD, signals=frozenset({"joint_pos"})))
    bench.guard.adopt(profile(bench.robot, max_tilt=3.14, hanging=hanging))
    bench.tick()
    if refused:
        with pytest.raises(Refusal, match="without an IMU no fall is noticed"):
            bench.guard.stand()
    else:
        bench.guard.stand()


def test_an_arm_needs_no_imu(arm):
    assert not unwatched_fall(arm, {"joint_pos"})
    bench = Bench(arm)
    bench.guard = Guard(arm, DriverTraits(PERIOD, signals=frozenset({"joint_pos"})))
    bench.guard.adopt(profile(arm))
    bench.tick()
    assert bench.enter("run").guard.mode is Mode.RUN


@pytest.mark.parametrize("sign", [1, -1])
def test_stand_refuses_a_pose_far_outside_the_range(arm, sign):
    bench = Bench(arm)
    bench.state.joint_pos[1] = sign * 2.26
    bench.tick()
    with pytest.raises(Refusal, match=r"elbow reads -?2\.26, outside \[-2\.00, 2\.00\]"):
        bench.guard.stand()
    bench.state.joint_pos[1] = sign * 2.24
    bench.tick()
    bench.guard.stand()
    assert np.isfinite(bench.tick().data).all()
