import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.guards import motor_command
from support.robots import ARM, write_robot

from simreal_deploy import InputError, MotorCommand, RobotState
from simreal_deploy.safety.limits import KINDS, Limits, check_first_run

SIGNS = pytest.mark.parametrize("sign", [1, -1])
ALLOWED = np.array([9.8, 4.9])  # the model's 10 and 5 N m, less the margin

# Powers of ten are drawn for themselves, or nearly every value would be astronomical.
SIZES = (
    st.floats(0, allow_infinity=False)
    | st.floats(0, 100)
    | st.floats(-20, 20).map(lambda power: 10.0**power)
    | st.just(0.0)
)
VALUES = SIZES | SIZES.map(lambda size: -size)
POSITIONS = st.floats(-2.5, 2.5)
SPEEDS = st.floats(-8, 8)


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """Range 2 rad each way, and 4 rad/s."""
    return write_robot(tmp_path_factory.mktemp("arm"), ARM, joints={".*": {"max_speed": 4}})


def at(robot, position=0.0, speed=0.0):
    state = RobotState.zeros(robot)
    state.joint_pos = position
    state.joint_vel = speed
    return state


def torque_let_through(robot, state, **rows):
    """The shoulder's, and the limits that counted a clamp there."""
    limits = Limits(robot)
    torque = limits.apply(motor_command(robot, **rows), state).total_torque(state)[0]
    return torque, [kind for kind, counts in zip(KINDS, limits.clamps, strict=True) if counts[0]]


def check_bounded(robot, position, speed, values):
    command = MotorCommand(np.transpose([values, values]).astype(float))
    limited = Limits(robot).apply(command, at(robot, position, speed))
    for precision in (np.float64, np.float32):
        target_pos, target_vel, forward, kp, kd = limited.data.astype(precision)
        q = precision(position)
        dq = precision(speed)
        torque = kp * (target_pos - q) + kd * (target_vel - dq) + forward
        assert (np.abs(torque) <= ALLOWED).all()
        for sign in (1, -1):
            if sign * position >= 2 or sign * speed >= 4:
                assert (sign * torque <= 1e-20).all()


@settings(max_examples=400)
@given(POSITIONS, SPEEDS, st.tuples(VALUES, VALUES, VALUES, SIZES, SIZES))
@example(0, 0, (1e300, 0, 0, 0, 0))
@example(0, 0, (0, 0, 0, 1e300, 0))
@example(0, 0, (1e300, 0, 0, 1e-300, 0))
@example(0, 0, (1e308, -1e308, 0, 1e308, 1e308))
def test_no_command_gets_past_the_limits(robot, position, speed, values):
    check_bounded(robot, position, speed, values)


@settings(max_examples=200)
@given(POSITIONS, SPEEDS, st.floats(-10, 10), st.floats(0, 15), st.floats(-9, 9))
def test_parts_that_cancel_do_not_get_past(robot, position, speed, target, power, rest):
    gain = 10**power
    forward = rest - gain * (target - position) - gain * (target - speed)
    check_bounded(robot, position, speed, (target, target, forward, gain, gain))


@settings(max_examples=200)
@given(POSITIONS, SPEEDS, st.floats(4, 15), st.floats(-4, 4))
@example(1 + 2**-24, 0, 9, 1)  # the position rounds down, and the target up
def test_a_huge_gain_on_a_tiny_error_does_not_get_past(robot, position, speed, power, torque):
    gain = 10.0**power
    check_bounded(robot, position, speed, (position + torque / gain, 0, 0, gain, 0))
    check_bounded(robot, position, speed, (0, speed + torque / gain, 0, 0, gain))


@SIGNS
@pytest.mark.parametrize("wanted", [0, 1, 9.7, 9.9, 20, 1e4])
@pytest.mark.parametrize("part", ["torque", "target_pos", "target_vel"])
def test_sweep_of_the_torque_limit(robot, sign, wanted, part):
    torque, kinds = torque_let_through(robot, at(robot), kp=1, kd=1, **{part: sign * wanted})
    assert torque == pytest.approx(sign * min(wanted, 9.8), rel=1e-5)
    assert kinds == (["torque"] if wanted > 9.8 else [])


@SIGNS
@pytest.mark.parametrize(
    ("position", "outward"), [(0, 9), (1.97, 9), (1.99, 4.9), (2, 0), (2.01, 0), (5, 0)]
)
def test_sweep_of_the_position_limit(robot, sign, position, outward):
    state = at(robot, position=sign * position)
    torque, kinds = torque_let_through(robot, state, torque=sign * 9)
    assert torque == pytest.approx(sign * outward, rel=1e-5)
    assert kinds == (["position"] if outward < 9 else [])
    assert torque_let_through(robot, state, torque=-sign * 9) == (-sign * 9, [])


@SIGNS
@pytest.mark.parametrize(("speed", "onward"), [(0, 9), (3.7, 9), (3.9, 4.9), (4, 0)])
def test_sweep_up_to_the_speed_limit(robot, sign, speed, onward):
    state = at(robot, speed=sign * speed)
    torque, kinds = torque_let_through(robot, state, torque=sign * 9)
    assert torque == pytest.approx(sign * onward, rel=1e-5)
    assert kinds == (["speed"] if onward < 9 else [])
    assert torque_let_through(robot, state, torque=-sign * 9) == (-sign * 9, [])


@SIGNS
def test_limits_that_are_not_set_take_nothing_away(tmp_path, sign):
    model = ARM.replace('range="-2 2"', "").replace('ctrlrange="-10 10"', "")
    robot = write_robot(tmp_path, model)
    state = at(robot, sign * 100, sign * 100)
    assert torque_let_through(robot, state, torque=sign * 1000) == (sign * 1000, [])


def test_a_target_far_past_the_range_is_left_alone(robot):
    command = motor_command(robot, target_pos=[7, 0.1], kp=14, kd=1)
    limited = Limits(robot).apply(command, at(robot))
    assert limited.target_pos.tolist() == [7, 0.1]
    assert limited.kp == pytest.approx([1.4, 14], rel=1e-5)
    assert limited.kd == pytest.approx([0.1, 1], rel=1e-5)
    assert command.kp.tolist() == [14, 14]


@pytest.mark.parametrize("speed", [0, 0.5, -0.5])
def test_damping_past_the_range_is_only_removed_where_it_pushes_further(robot, speed):
    limited = Limits(robot).apply(motor_command(robot, kd=1), at(robot, 2.1, speed))
    assert limited.kd[0] == (speed >= 0)


def test_clamps_are_counted_by_tick_and_joint(robot):
    limits = Limits(robot)
    for _ in range(3):
        limits.apply(motor_command(robot, torque=7), at(robot))
    assert limits.clamps.tolist() == [[0, 3], [0, 0], [0, 0]]


@pytest.mark.parametrize("count", [1, 2, 50])
def test_a_batch_equals_one_by_one(robot, count):
    random = np.random.default_rng(0)
    states = RobotState.zeros(robot, (count,))
    commands = MotorCommand.zeros(count, 2)
    states.joint_pos = random.uniform(-2.5, 2.5, (count, 2))
    states.joint_vel = random.uniform(-5, 5, (count, 2))
    commands.data[:] = random.uniform(0, 3, commands.data.shape)
    commands.target_pos[0, 1] = 1e300
    together = Limits(robot, (count,))
    limited = together.apply(commands, states)
    for index in range(count):
        alone = Limits(robot)
        state = at(robot, states.joint_pos[index], states.joint_vel[index])
        expected = alone.apply(MotorCommand(commands.data[:, index]), state)
        assert np.array_equal(limited.data[:, index], expected.data)
        assert np.array_equal(together.clamps[:, index], alone.clamps)


def test_a_first_run_has_some_torque_and_no_more_than_all():
    assert [check_first_run(share) for share in (0.01, 1)] == [0.01, 1]
    for share in (0, -1, 1.01, np.nan):
        with pytest.raises(InputError, match="give a fraction above 0, up to 1"):
            check_first_run(share)


def test_a_joint_near_a_limit_is_not_counted_for_anothers_clamp(robot):
    for state in (at(robot, position=[1.99, 0]), at(robot, speed=[3.9, 0])):
        assert torque_let_through(robot, state, torque=[1, 9]) == (1, [])


def test_a_command_that_is_only_kept_ready_has_no_limit_but_the_torques(robot):
    limits = Limits(robot)
    state = at(robot, 2.1, 5)
    limited = limits.apply(motor_command(robot, torque=20), state, torque_only=True)
    assert limited.torque == pytest.approx(ALLOWED, rel=1e-5)
    assert not limits.clamps.any()


def test_an_overflow_prints_no_warning_in_the_servo_loop(robot):
    with np.errstate(over="raise"):
        assert torque_let_through(robot, at(robot), target_pos=1e300, kp=1e300) == (0, ["torque"])


def test_too_much_torque_short_of_the_position_band_counts_as_torque(robot):
    assert torque_let_through(robot, at(robot, 1.9), torque=20)[1] == ["torque"]
