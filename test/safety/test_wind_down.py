import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.guards import BENT, PERIOD, TWIST, Bench, motor_command, pitched, profile, standing

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.policy.steering import slowed
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.wind_down import WindDown
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World


def halting(folder, **more):
    return robots.write_robot(folder, robots.WALKER, guard={"wind_down": "halt", **more})


def running(robot, **settings):
    bench = Bench(robot, **settings)
    bench.state.joint_temperature = 60.0
    return bench.enter("run")


def heat(bench, slope=1.0, until=lambda guard: guard.wind_down.called, top=79.0):
    """Warm the first joint. Gives the last command."""
    for _ in range(3000):
        bench.state.joint_temperature[0] = min(
            bench.state.joint_temperature[0] + slope * PERIOD, top
        )
        command = bench.tick()
        if until(bench.guard):
            return command
    raise AssertionError("it never came to that")


@pytest.fixture
def lowering(walker):
    bench = running(walker)
    bench.state.joint_pos = [0.2, 0.1, 0.0]
    heat(bench)
    assert bench.guard.lowering
    return bench


def test_only_velocities_are_slowed():
    assert slowed(np.array([1.0, -0.4, 0.2, 0.3]), 0.5).tolist() == [0.5, -0.2, 0.1, 0.3]


def test_a_walker_is_slowed_then_stands_then_is_lowered_then_damped(walker):
    bench = running(walker, twist_range=TWIST)
    guard = bench.guard
    heat(bench)
    assert bench.state.joint_temperature[0] == pytest.approx(71.4, abs=0.5)  # 9 s at 1 K/s
    bench.wait(0.75)
    assert guard.pace == pytest.approx(0.5)
    bench.wait(1.4)
    assert (guard.mode, guard.pace) == (Mode.RUN, 0)
    assert_allclose(bench.wait(0.2).kp, 20)
    assert (guard.mode, guard.at_rest) == (Mode.FAULT, False)
    assert "overheat: wound down, as left was 9 s from its limit of 80 C" in str(guard.fault)
    assert_allclose(bench.wait(3.4).kp, 10, atol=1)
    assert_allclose(bench.wait(0.6).kp, 0)
    assert guard.at_rest


def test_lowering_takes_over_the_torque_and_legs_give_way_together(lowering):
    assert_allclose(lowering.tick().total_torque(lowering.state), [-4, -2, 0], atol=0.11)
    assert_allclose(lowering.wait(0.19).target_pos, [0.1, 0.05, 0], atol=1e-6)  # 0.5 rad/s


def test_an_estop_cuts_the_lowering_short(lowering):
    lowering.guard.trip(Fault(Cause.ESTOP, ""))
    assert_allclose(lowering.tick().kp, 0)


@pytest.mark.parametrize(("signal", "value"), [("base_quat", pitched(1.2)), ("joint_pos", np.nan)])
def test_so_does_a_fall_or_a_bad_state(lowering, signal, value):
    setattr(lowering.state, signal, value)
    assert_allclose(lowering.tick().kp, 0)


def test_passing_the_limit_does_not(lowering):
    lowering.state.joint_temperature = 85.0
    assert_allclose(lowering.wait(1).kp, 20)


def test_nor_does_stop(lowering):
    lowering.guard.stop()
    assert_allclose(lowering.wait(2.9).kp, 20)
    assert lowering.guard.mode is Mode.FAULT


@pytest.mark.parametrize(("signal", "value"), [("joint_pos", np.nan), ("joint_fault", 1)])
def test_a_fault_cuts_the_last_fade_short_too(lowering, signal, value):
    lowering.wait(3.1)
    setattr(lowering.state, signal, value)
    assert_allclose(lowering.tick().kp, 0)
    assert lowering.guard.fault.cause is Cause.OVERHEAT


def test_nothing_begins_until_the_motor_has_cooled(lowering):
    guard = lowering.guard
    lowering.state.joint_temperature[0] = 72
    lowering.wait(35)
    for request in (guard.reset, guard.stand, guard.start):
        with pytest.raises(Refusal, match="still overheat: left is at 72 C; let it cool to 70"):
            request()
    lowering.state.joint_temperature[0] = 69
    lowering.wait(5)
    guard.reset()
    assert lowering.enter("run").guard.pace == 1


def test_a_steep_rise_is_stopped_early_and_must_rest(walker):
    bench = running(walker)
    heat(bench, slope=2.0)
    bench.state.joint_temperature[0] = 64
    bench.wait(20)
    with pytest.raises(Refusal, match="left was heating fast; let it rest for 9 s more"):
        bench.guard.reset()
    bench.wait(11)
    bench.guard.reset()


def test_a_policy_that_settles_three_degrees_under_the_limit_runs_on(walker):
    bench = running(walker)
    random = np.random.default_rng(0)
    for second in range(70):
        settling = 77 - 17 * np.exp(-second / 15)
        bench.state.joint_temperature = np.rint(random.normal(settling, 0.3, 3))
        bench.wait(1)
    assert bench.guard.mode is Mode.RUN


def test_a_creep_too_slow_for_a_forecast_is_stopped_at_the_limit(walker):
    bench = Bench(walker)
    bench.state.joint_temperature = 79.0
    bench.enter("run").wait(5)
    assert bench.guard.mode is Mode.RUN
    bench.state.joint_temperature[2] = 80.0
    bench.wait(3)
    assert "tail was at its limit of 80 C" in str(bench.guard.fault)


def test_a_forecast_must_persist(walker, monkeypatch):
    bench = running(walker)
    for left in (1.0, 99.0, 1.0, 99.0):
        times = np.full(3, left)
        monkeypatch.setattr(bench.guard.wind_down.forecast, "time_to_limit", lambda *_, t=times: t)
        bench.wait(0.75)
    assert bench.guard.mode is Mode.RUN


def test_warn_leaves_the_robot_running(tmp_path):
    bench = running(robots.write_robot(tmp_path, robots.WALKER, guard={"wind_down": "warn"}))
    heat(bench, until=lambda _: bench.state.joint_temperature[0] == 79)
    assert (bench.guard.mode, bench.guard.pace) == (Mode.RUN, 1)


def test_halt_keeps_the_policy_balancing_until_the_limit_itself(tmp_path):
    bench = running(halting(tmp_path), twist_range=TWIST)
    heat(bench)
    bench.state.joint_temperature[0] = 66
    bench.wait(32)
    assert (bench.guard.mode, bench.guard.pace) == (Mode.RUN, 0)  # cool, yet it stays put
    heat(bench, until=lambda guard: guard.lowering, top=80)


def test_halt_does_not_lower_a_robot_whose_policy_takes_no_velocities(tmp_path):
    bench = running(halting(tmp_path))
    heat(bench)
    bench.wait(4)
    assert bench.guard.mode is Mode.RUN
    bench.guard.stop()
    bench.until(lambda guard: guard.at_rest)
    assert bench.guard.fault.cause is Cause.OVERHEAT


def warm(bench, joint, until, top=79.0):
    bench.state.joint_temperature = np.maximum(bench.state.joint_temperature, 60.0)
    for _ in range(3000):
        degrees = bench.state.joint_temperature
        degrees[joint] = min(degrees[joint] + PERIOD, top)
        command = bench.tick()
        if until(bench.guard):
            return command
    raise AssertionError("it never came to that")


def test_a_hot_biped_halts_by_its_shape_and_sinks_only_at_the_limit(biped):
    bench = standing(biped, BENT)
    warm(bench, 1, lambda guard: guard.wind_down.called)
    assert_allclose(bench.wait(6).kp, 20)
    assert bench.guard.awaits_hoist
    warm(bench, 1, lambda guard: not guard.awaits_hoist, top=80)
    assert bench.guard.policy_in_control
    assert bench.until(lambda guard: guard.mode is Mode.FAULT) == pytest.approx(3, abs=0.02)
    assert bench.guard.fault.cause is Cause.OVERHEAT


def test_a_biped_whose_file_says_lower_sinks_once_it_has_halted(tmp_path):
    bench = standing(robots.write_robot(tmp_path, robots.BIPED, guard={"wind_down": "lower"}), BENT)
    warm(bench, 1, lambda guard: guard.wind_down.called)
    assert bench.until(lambda guard: guard.mode is Mode.STOPPING) == pytest.approx(2.25, abs=0.02)
    assert bench.until(lambda guard: guard.mode is Mode.FAULT) == pytest.approx(3, abs=0.02)


def test_a_biped_that_had_stopped_for_another_cause_keeps_that(biped):
    bench = standing(biped, BENT)
    bench.guard.stop(Fault(Cause.BATTERY, ""))
    bench.state.joint_temperature = 79.0
    warm(bench, 1, lambda guard: guard.fault, top=80)
    assert bench.guard.fault.cause is Cause.BATTERY


def test_heat_does_not_begin_a_lowering_anew_that_a_stop_has_begun(walker):
    bench = standing(walker, mode="stand")
    bench.state.joint_temperature = 80.0
    bench.guard.stop()
    assert bench.until(lambda guard: guard.fault) == pytest.approx(3, abs=0.02)
    assert (bench.guard.fault.cause, bench.guard.lowering) == (Cause.OVERHEAT, False)


def test_a_hot_wrist_goes_limp_and_the_biped_stays_up(biped):
    bench = standing(biped, BENT)
    warm(bench, 4, lambda guard: guard.wind_down.called)
    assert bench.tick().kp.tolist() == [20, 20, 20, 20, 0]
    warm(bench, 4, lambda _: bench.state.joint_temperature[4] >= 82, top=82)
    assert bench.wait(4).kp.tolist() == [20, 20, 20, 20, 0]
    assert bench.guard.awaits_hoist


def test_a_hot_biped_in_its_gantry_stands_until_the_limit_and_then_gives_way(biped):
    bench = standing(biped, BENT, "stand")
    warm(bench, 1, lambda guard: guard.wind_down.called)
    bench.wait(3)
    assert bench.guard.mode is Mode.STAND
    warm(bench, 1, lambda guard: guard.lowering, top=80)


def test_a_fixed_base_has_no_balance_to_halt_for(tmp_path):
    bench = running(robots.write_robot(tmp_path, robots.ARM, guard={"wind_down": "halt"}))
    heat(bench)
    assert bench.guard.lowering


def test_only_a_policy_that_can_be_brought_to_a_stand_may_be_switched_to(tmp_path):
    bench = running(halting(tmp_path))
    heat(bench)
    with pytest.raises(Refusal, match="still overheat"):
        bench.guard.hand_over(profile(bench.robot, name="dance"))
    bench.guard.hand_over(profile(bench.robot, name="walk", twist_range=TWIST))
    bench.wait(2.1)
    assert (bench.guard.mode, bench.guard.profile.name, bench.guard.pace) == (Mode.RUN, "walk", 0)


def test_a_lowering_comes_to_its_end_though_the_motor_cools_meanwhile(tmp_path):
    bench = running(halting(tmp_path, lower_speed=0.1), twist_range=TWIST)
    heat(bench)
    bench.wait(42)
    heat(bench, until=lambda guard: guard.lowering, top=80)
    bench.state.joint_temperature[0] = 50
    bench.wait(14)
    with pytest.raises(Refusal, match="still overheat"):
        bench.guard.reset()
    assert_allclose(bench.wait(2.1).kp, 0)
    assert bench.guard.at_rest


def test_position_servos_keep_their_targets_whatever_the_policys_gains(tmp_path):
    joints = {".*": {"max_torque": 3, "max_speed": 4, "safe_kp": 18, "safe_kd": 0}}
    bench = Bench(robots.write_robot(tmp_path, robots.ARM, joints=joints))
    bench.guard = Guard(bench.robot, DriverTraits(PERIOD, position_only=True))
    bench.guard.adopt(profile(bench.robot))
    bench.state.joint_temperature = 60.0
    bench.state.joint_pos = 0.03
    bench.answer.kp = 1000.0
    bench.tick()
    heat(bench.enter("run"))
    assert_allclose(bench.wait(1).target_pos, [0.03, 0], atol=1e-3)


@pytest.mark.parametrize(("torque", "kept"), [(4.5, 1), (0.5, 0.5), (-4.5, 0)])
def test_an_arm_in_a_quick_move_keeps_only_the_torque_that_has_lasted(arm, torque, kept):
    bench = running(arm)
    bench.answer = motor_command(arm, torque=-3)
    bench.wait(1)
    bench.answer.torque = 1.0
    heat(bench, until=lambda guard: guard.wind_down.forecast.time_to_limit(0.5)[0] <= 13)
    bench.wait(0.98)
    bench.answer.torque = torque
    assert heat(bench).total_torque(bench.state)[1] == pytest.approx(kept, abs=0.2)


def test_a_walker_that_only_stands_is_lowered_without_slowing(walker):
    bench = Bench(walker, twist_range=TWIST)
    bench.state.joint_temperature = 80.0
    bench.guard.stand()
    heat(bench, top=80)
    assert bench.guard.lowering
    assert bench.guard.driving


def test_lowering_takes_the_policys_gains_only_where_the_safe_state_has_no_stiffness(tmp_path):
    joints = {".*": {"safe_kp": 50, "safe_kd": 3}, "elbow": {"safe_kp": 0}}
    bench = Bench(robots.write_robot(tmp_path, robots.ARM, joints=joints))
    stand = {"shoulder": (0, 20, 1), "elbow": (0, 0, 0)}
    bench.guard.adopt(bench.guard.profile.model_copy(update={"stand": stand}))
    bench.state.joint_temperature = 80.0
    bench.guard.stand()
    assert heat(bench, top=80).data[3:].tolist() == [[50, 0], [3, 3]]


def test_each_robot_of_a_batch_is_wound_down_for_its_own_motor_as_it_was_then(walker):
    wind_down = WindDown(walker, (2,))
    state = RobotState.zeros(walker, (2,))
    for step in range(40):
        state.joint_temperature = [[40, 40, 40], [40, 80 + 0.1 * max(step - 20, 0), 40]]
        wind_down.update(step / 4, state, MotorCommand.zeros(2, 3), True)
    assert wind_down.pace(10.0).tolist() == [1, 0]
    assert wind_down.fault((1,)).detail.endswith("right was at its limit of 80 C (at 80 C)")


def test_an_earlier_fault_keeps_its_cause(walker):
    bench = running(walker)
    bench.guard.trip(Fault(Cause.ESTOP, ""))
    heat(bench)
    assert bench.guard.fault.cause is Cause.ESTOP


def test_an_arm_gives_way_at_its_hot_joint_alone_and_does_not_swing_on(arm):
    bench = running(arm)
    bench.answer.target_pos = 0.0
    bench.state.joint_pos = 0.2
    heat(bench)
    assert_allclose(bench.wait(0.4).target_pos, [0.1, 0], atol=1e-6)  # 0.25 rad/s


def test_an_arm_whose_safe_state_is_damping_gives_way_everywhere(tmp_path):
    bench = running(robots.write_robot(tmp_path, robots.ARM, safe_state="damping"))
    bench.state.joint_pos = 0.2
    heat(bench)
    assert_allclose(bench.wait(0.4).target_pos, 0.1, atol=1e-6)


@pytest.mark.parametrize("wind_down", ["lower", "warn"])
def test_a_held_arm_sinks_slowly_where_the_firmware_would_drop_it(tmp_path, wind_down):
    model = robots.ARM.replace('timestep="0.002"', 'timestep="0.01"')
    joints = {".*": {"safe_kp": 20, "safe_kd": 1}}
    arm = robots.write_robot(tmp_path, model, joints=joints, guard={"wind_down": wind_down})
    motor = {"copper_loss": 50, "temperature": 66, "shutdown_temperature": 80}
    plant = Plant(arm, world=parse(World, {"joints": {"shoulder": motor}}))
    guard = Guard(arm, DriverTraits(plant.period))
    state = RobotState.zeros(arm)
    fastest = 0.0
    guard.adopt(profile(arm))
    for tick in range(3500):
        plant.read(state)
        state.time = tick * plant.period
        guard.sense(state.time, state)
        plant.tick(guard.step())
        fastest = max(fastest, abs(state.joint_vel[0]) * (tick > 300))
    assert state.joint_fault.any() == (fastest > 0.4) == (wind_down == "warn")
    if wind_down == "lower":
        assert guard.fault.cause is Cause.OVERHEAT
        assert abs(state.joint_torque[0]) < 0.05  # it hangs


def test_a_wait_for_a_motor_whose_sensor_is_lost_says_so_unless_it_has_a_model(tmp_path):
    motor = {"copper_loss": 1e-6, "heat_capacity": 400, "cooling_time": 800}
    arm = robots.write_robot(tmp_path, robots.ARM, heat={"joints": {"elbow": motor}})
    for hot, words in (([80, 0], "no reading since"), ([0, 81], "let it cool")):
        wind_down = WindDown(arm)
        state = RobotState.zeros(arm)
        for step in range(64):
            state.joint_temperature = hot if step < 16 else 0.0
            wind_down.update(step / 4, state, motor_command(arm), False)
        assert words in wind_down.wait(16.0)


def test_the_torque_of_a_call_that_did_not_persist_is_forgotten(arm, monkeypatch):
    wind_down = WindDown(arm)
    state = RobotState.zeros(arm)
    state.joint_temperature = 60.0
    for step, left in enumerate([1, 1, 1, 99, 1, 1, 1, 1, 1]):
        monkeypatch.setattr(wind_down.forecast, "time_to_limit", lambda *_, t=left: np.full(2, t))
        wind_down.update(step / 4, state, motor_command(arm, torque=1 if step > 3 else -9), True)
    assert wind_down.lasting(np.array([4.0, -4.0])).tolist() == [1, 0]


def test_under_halt_another_motor_that_touches_its_limit_for_a_moment_lowers_nothing(
    tmp_path, monkeypatch
):
    biped = halting(tmp_path)
    wind_down = WindDown(biped)
    state = RobotState.zeros(biped)
    state.joint_temperature = 60.0
    for step, left in enumerate([99] * 6 + [0]):
        times = np.array([5, left, 99])
        monkeypatch.setattr(wind_down.forecast, "time_to_limit", lambda *_, t=times: t)
        wind_down.update(step / 4, state, motor_command(biped), True)
    assert wind_down.called
    assert not wind_down.must_lower(9.0, steered=False)


def test_legs_give_way_together_even_where_the_safe_state_holds(tmp_path):
    walker = robots.write_robot(tmp_path, robots.WALKER, safe_state="hold")
    state = RobotState.zeros(walker)
    state.joint_pos = 0.2
    sunk = WindDown(walker).sunk(motor_command(walker, kp=20), state, PERIOD)
    assert_allclose(sunk.target_pos, 0.5 * PERIOD)
