import numpy as np
import pytest
from support.guards import PERIOD, Bench, motor_command, pitched
from support.robots import WALKER, write_robot

from simreal_deploy import RobotState
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import SIGNALS
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.monitors import Monitors


def reading(signal, value):
    return lambda bench: setattr(bench.state, signal, value)


def answer(**rows):
    return lambda bench: setattr(bench, "answer", motor_command(bench.robot, **rows))


def freeze(bench):
    bench.noisy = False
    bench.state.joint_vel = 1


def estop(bench):
    bench.guard.trip(Fault(Cause.ESTOP, "pressed"))


# What goes wrong, the seconds that it may go on, and the fault.
FAULTS = [
    (
        answer(target_pos=[0, np.nan, 0]),
        0,
        "bad_command: a non-finite value or negative gain for r",
    ),
    (answer(torque=np.inf), 0, "bad_command"),
    (answer(kp=-1), 0, "bad_command"),
    (answer(kd=-1), 0, "bad_command"),
    (lambda bench: setattr(bench, "answer", None), 0.09, "policy_silent: no command for 1"),
    (reading("joint_vel", [0, 0, np.inf]), 0, "bad_state: joint_vel of tail is not finite"),
    (reading("base_quat", 0), 0, "bad_state: base_quat is not a unit quaternion"),
    (lambda bench: setattr(bench, "fresh", False), 0.04, "stale_state: the driver has had no"),
    (freeze, 0.25, "frozen_state"),
    (reading("base_quat", pitched(1.1)), 0, "fall: tilted 1.10 rad, over 1"),
    (reading("joint_temperature", [20, 81, 20]), 0.5, "overheat: right is at 81 C, over 80"),
    (reading("joint_fault", [0, 0, 16]), 0, "motor_fault: tail reports 0x10"),
    (estop, 0, "estop"),
]


@pytest.mark.parametrize(("spoil", "patience", "fault"), FAULTS, ids=[f[2][:12] for f in FAULTS])
def test_a_fault_comes_in_time_and_holds_until_reset(walker, spoil, patience, fault):
    bench = Bench(walker, hanging=True).enter("run")  # so there is nothing to lower
    guard = bench.guard
    healthy = bench.state.data.copy()
    good_answer = bench.answer
    spoil(bench)
    if patience:
        assert bench.wait(patience).kp.tolist() == [20] * 3
    command = bench.wait(2 * PERIOD) if patience else bench.tick()
    assert str(guard.fault).startswith(fault)
    assert command.data[1:].tolist() == [[0] * 3, [0] * 3, [0] * 3, [1] * 3]

    bench.state.data = healthy
    bench.answer = good_answer
    bench.fresh = True
    bench.noisy = True
    assert not bench.wait(1).kp.any()
    assert guard.mode is Mode.FAULT
    guard.reset()
    assert not bench.tick().kp.any()
    assert (guard.mode, guard.fault) == (Mode.PASSIVE, None)


@pytest.mark.parametrize("signal", SIGNALS)
def test_every_signal_must_be_finite(walker, signal):
    bench = Bench(walker).enter("stand")
    bench.noisy = False
    getattr(bench.state, signal)[-1] = np.nan
    assert np.isfinite(bench.tick().data).all()
    assert str(bench.guard.fault).startswith(f"bad_state: {signal}")


def test_reset_is_refused_while_the_cause_lasts(arm):
    bench = Bench(arm)
    bench.state.joint_fault[1] = 2
    bench.tick()
    with pytest.raises(Refusal, match="still motor_fault: elbow"):
        bench.guard.reset()


def test_a_fallen_robot_can_be_reset_where_it_lies(walker):
    bench = Bench(walker).enter("run")
    bench.state.base_quat = pitched(2)
    bench.tick()
    bench.guard.reset()
    bench.tick()
    assert bench.guard.mode is Mode.PASSIVE


def test_a_policy_that_misses_four_periods_goes_on(arm):
    bench = Bench(arm).enter("run")
    for _ in range(3):
        bench.answer = None
        bench.wait(0.08)
        bench.answer = motor_command(arm, torque=1)
        assert bench.tick().torque.tolist() == [1, 1]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("robots", "bundles", "motions", "limit"),
    [
        (None, None, 0, 1),
        (None, 3.14, 0, 1),
        (None, 3.14, 1.4, 1.4),
        (None, 1.2, 1.4, 1.2),
        (None, None, 1.4, 1),
        (None, 0.5, 0, 0.5),
        (1.5, None, 0, 1.5),
        (1.5, 3, 2, 1.5),
        (3.14, 2, 0, 2),
    ],
)
def test_a_bundle_widens_the_tilt_limit_only_for_its_motion_and_never_past_the_robots(
    tmp_path, sign, robots, bundles, motions, limit
):
    robot = write_robot(tmp_path, WALKER, guard={"max_tilt": robots, "stand_time": 0.1})
    bench = Bench(robot, max_tilt=bundles, motion_tilt=motions).enter("run")
    for angle, mode in ((limit - 0.01, Mode.RUN), (limit + 0.01, Mode.FAULT)):
        bench.state.base_quat = pitched(sign * angle)
        bench.tick()
        assert bench.guard.mode is mode


def test_tilt_is_the_robots_however_its_imu_is_mounted(tmp_path):
    model = WALKER.replace("0 0 1.5707963267948966", "0 2 0")
    robot = write_robot(tmp_path, model, imu={"site": "imu"})
    state = RobotState.zeros(robot)
    state.base_quat = pitched(2.3)
    assert Monitors(robot, PERIOD).tilt(state) == pytest.approx(0.3)


def test_a_fixed_base_cannot_fall(arm):
    bench = Bench(arm).enter("run")
    bench.state.base_quat = pitched(3)
    bench.tick()
    assert bench.guard.fault is None


def test_brief_hot_readings_do_not_add_up(arm):
    bench = Bench(arm).enter("run")
    for degrees in (150, 30, 150, 30):
        bench.state.joint_temperature = degrees
        bench.wait(0.4)
    assert bench.guard.fault is None


def test_a_slow_servo_loop_has_three_periods_before_its_state_is_stale(arm):
    monitors = Monitors(arm, 0.1)
    state = RobotState.zeros(arm)
    found = [monitors.update(now, state, motor_command(arm), True) for now in (0.29, 0.31)]
    assert [causes[Cause.STALE_STATE] for causes in found] == [False, True]


@pytest.mark.parametrize("mode", ["passive", "stand", "run"])
def test_quantised_readings_at_rest_are_not_frozen(walker, mode):
    bench = Bench(walker)
    bench.noisy = False
    bench.state.joint_vel = 0.05
    bench.enter(mode)
    for index in range(100):
        bench.answer.target_pos = 0.01 * (-1) ** index
        bench.tick()
    assert bench.guard.fault is None


@pytest.mark.parametrize("change", [{"target_pos": 0.1}, {"target_vel": 1}, {"torque": 2}])
def test_readings_that_ignore_a_new_command_are_frozen(arm, change):
    bench = Bench(arm).enter("run")
    bench.noisy = False
    bench.answer = motor_command(arm, kp=20, kd=1, **change)
    bench.wait(0.3)
    assert bench.guard.fault.cause is Cause.FROZEN_STATE


@pytest.mark.parametrize(
    ("position", "rows"),
    [(0, {"target_pos": 1, "kd": 1}), (2, {"target_pos": 3, "kp": 20}), (2, {"torque": 3})],
    ids=["no-gain", "aims-past-its-end", "pushes-past-its-end"],
)
def test_a_command_that_gives_no_torque_need_not_move_anything(arm, position, rows):
    bench = Bench(arm).enter("run")
    bench.state.joint_pos = position
    bench.noisy = False
    bench.answer = motor_command(arm, **rows)
    bench.wait(1)
    assert bench.guard.fault is None


@pytest.mark.parametrize("has_imu", [True, False])
def test_an_imu_that_repeats_while_the_joints_move_is_frozen(walker, has_imu):
    bench = Bench(walker).enter("run")
    bench.guard.monitors.watch_imu = has_imu
    bench.noisy = False
    bench.state.joint_vel = 0.5
    for _ in range(30):
        bench.state.joint_pos += 0.5 * PERIOD
        bench.tick()
    assert str(bench.guard.fault).startswith("frozen_state" if has_imu else "None")


def test_each_robot_of_a_batch_has_its_own_causes(walker):
    monitors = Monitors(walker, PERIOD, (6,))
    states = RobotState.zeros(walker, (6,))
    states.joint_pos[1, 0] = np.nan
    states.joint_vel[2, 0] = 1
    states.joint_fault[3, 0] = 1
    states.joint_temperature[4, 0] = 99
    states.base_quat[5] = pitched(2)
    for states.time in (0.0, 0.5, 1.0):
        causes = monitors.update(states.time, states, MotorCommand.zeros(6, 3), True)
    assert {cause.value: np.flatnonzero(holds).tolist() for cause, holds in causes.items()} == {
        "overspeed": [],
        "bad_state": [1],
        "stale_state": [],
        "frozen_state": [2],
        "motor_fault": [3],
        "overheat": [4],
        "fall": [5],
    }


def frozen(robot, change, *, active=True, nudge=0.0):
    """Whether readings are frozen, of which `change` makes the only ones that differ."""
    monitors = Monitors(robot, PERIOD)
    state = RobotState.zeros(robot)
    command = motor_command(robot)
    for tick in range(40):
        state.time = tick * PERIOD
        command.torque = nudge * (tick > 2)
        change(state, tick)
        causes = monitors.update(state.time, state, command, active)
    return bool(causes[Cause.FROZEN_STATE])


@pytest.mark.parametrize("signal", ["joint_pos", "joint_vel", "joint_torque"])
def test_a_joint_is_not_frozen_while_any_of_its_readings_changes(arm, signal):
    def change(state, tick):
        state.joint_vel = 1.0
        setattr(state, signal, 1 + 1e-3 * tick)

    assert not frozen(arm, change)
    bench = Bench(arm)
    bench.noisy = False
    for tick in range(40):
        change(bench.state, tick)
        bench.tick()
    assert bench.guard.fault is None


@pytest.mark.parametrize("active", [True, False])
def test_a_new_command_must_move_only_a_robot_that_is_active(arm, active):
    assert frozen(arm, lambda *_: None, active=active, nudge=2.0) == active


def test_an_imu_may_repeat_while_the_joints_only_tremble(walker):
    assert not frozen(walker, lambda state, tick: setattr(state, "joint_pos", 1e-3 * tick))


def test_a_state_that_is_not_renewed_is_stale_and_not_frozen(arm):
    monitors = Monitors(arm, PERIOD)
    state = RobotState.zeros(arm)
    state.joint_vel = 1.0
    found = [monitors.causes(tick * PERIOD, state, motor_command(arm), True) for tick in range(40)]
    assert list(found[-1]) == [Cause.STALE_STATE]


@pytest.mark.parametrize(
    "signal", ["joint_pos", "joint_vel", "joint_torque", "base_lin_acc", "base_ang_vel"]
)
def test_one_reading_that_changes_does_not_hide_those_that_are_frozen(walker, signal):
    monitors = Monitors(walker, PERIOD)
    state = RobotState.zeros(walker)
    state.joint_vel = 1.0
    for tick in range(40):
        state.time = tick * PERIOD
        getattr(state, signal)[0] = 1 + 1e-3 * tick
        causes = monitors.causes(state.time, state, motor_command(walker), True)
    assert list(causes) == [Cause.FROZEN_STATE]


def test_a_nudge_that_the_joints_answered_is_forgotten(walker):
    def tremble(state, tick):
        state.joint_pos = 1e-3 * min(tick, 5)

    assert not frozen(walker, tremble, nudge=2.0)


def test_an_arm_of_a_batch_neither_falls_nor_freezes_for_anothers_rest(arm):
    monitors = Monitors(arm, PERIOD, (2,))
    states = RobotState.zeros(arm, (2,))
    states.base_quat = pitched(3)
    states.joint_vel[1] = 1.0
    command = MotorCommand.zeros(2, 2)
    for tick in range(40):
        states.time = states.joint_pos[1] = tick * PERIOD
        command.torque[1] = 2.0 * tick
        causes = monitors.update(states.time, states, command, True)
    assert not any(holds.any() for holds in causes.values())
