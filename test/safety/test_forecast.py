import numpy as np
import pytest
from support import robots
from support.guards import motor_command

from simreal_deploy import RobotState
from simreal_deploy.safety.forecast import HOTTEST, PERIOD, Forecast

# At 2 N m and 20 C, 0.5 K/s.
MODEL = {"copper_loss": 12.5, "heat_capacity": 100, "cooling_time": 400}


class Bench:
    def __init__(self, robot):
        self.robot = robot
        self.forecast = Forecast(robot)
        self.state = RobotState.zeros(robot)
        self.now = 0.0
        self.command = motor_command(robot)

    def run(self, seconds, reading=None):
        """`reading` is the shoulder's, or a function of the time. Gives each time to the limit."""
        times = []
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            if reading is not None:
                self.state.joint_temperature[0] = (
                    reading(self.now) if callable(reading) else reading
                )
            self.forecast.update(self.now, self.state, self.command)
            times.append(self.forecast.time_to_limit()[0])
        return np.array(times)

    @property
    def degrees(self):
        return self.forecast.temperature[0]


@pytest.fixture
def bench(arm):
    return Bench(arm)


def modelled(folder, **more):
    heat = {"ambient_temperature": 20, "joints": {"shoulder": MODEL | more}}
    bench = Bench(robots.write_robot(folder, robots.ARM, heat=heat))
    bench.state.joint_torque[0] = 2.0
    return bench


def exactly(time):
    """MODEL at 2 N m: the rise grows at 0.5 (1 + 0.00393 rise) - rise / 400."""
    decay = 1 / 400 - 0.5 * 0.00393
    return 20 + 0.5 / decay * (1 - np.exp(-decay * time))


@pytest.mark.parametrize("slope", [0.05, 0.3, 1.5])
def test_a_steady_rise_in_whole_degrees_gives_its_time(bench, slope):
    times = bench.run(20 / slope, lambda now: round(30 + slope * now))
    assert times[-1] == pytest.approx(30 / slope, rel=0.15)
    assert bench.degrees == pytest.approx(50, abs=0.7)


def test_without_readings_or_a_model_nothing_is_known(tmp_path):
    bench = Bench(robots.write_robot(tmp_path, robots.ARM, joints={".*": {"max_temperature": 20}}))
    assert np.isinf(bench.run(5)).all()
    assert not bench.forecast.known.any()


def test_one_step_of_a_degree_is_no_rise(bench):
    bench.run(20, 78)
    assert np.isinf(bench.run(20, 79)).all()


def test_noise_is_no_rise(bench):
    random = np.random.default_rng(0)
    assert np.isinf(bench.run(200, lambda _: round(random.normal(77, 0.7)))).all()


@pytest.mark.parametrize("wild", [255, 79, 74, 1, 0, np.nan])
def test_a_wild_reading_that_is_held_for_two_seconds_is_no_rise(bench, wild):
    bench.run(20, 70)
    assert np.isinf([*bench.run(2, wild), *bench.run(20, 70)]).all()
    assert bench.degrees == pytest.approx(70, abs=0.01)


def test_a_wild_first_reading_does_not_count(bench):
    assert np.isinf([*bench.run(0.75, 99), *bench.run(2, 40)]).all()
    assert bench.degrees == 40


def test_a_jump_that_lasts_moves_the_level_and_leaves_no_slope(bench):
    bench.run(5, 40)
    assert np.isinf(bench.run(4, 70)).all()
    assert bench.degrees == pytest.approx(70)


def test_a_rise_is_followed_for_ten_seconds_without_readings(bench):
    bench.run(40, lambda now: 30 + 0.5 * now)
    bench.run(8, 0)
    assert bench.degrees == pytest.approx(54, abs=0.2)
    bench.run(200, 0)
    assert bench.degrees == pytest.approx(54, abs=0.5)


def test_a_motor_that_cools_has_for_ever_and_one_past_its_limit_no_time(bench):
    times = bench.run(60, lambda now: 90 - 0.3 * now)
    assert (times[20], times[-1]) == (0, np.inf)


def test_a_model_alone_gives_the_exact_time_from_the_first_moment(tmp_path):
    bench = modelled(tmp_path)
    assert exactly(PERIOD + bench.run(PERIOD)[0]) == pytest.approx(80, abs=0.02)
    bench.run(100 - PERIOD)
    assert bench.degrees == pytest.approx(exactly(100), abs=0.05)
    assert bench.forecast.known.tolist() == [True, False]


def test_a_load_that_settles_under_the_limit_has_for_ever(tmp_path):
    bench = modelled(tmp_path)
    bench.state.joint_torque[0] = 0.9  # 40 K, and 48 with the copper's rise
    assert np.isinf(bench.run(20)).all()


def test_a_model_sees_a_change_of_load_before_the_readings_do(tmp_path):
    bench = modelled(tmp_path)
    bench.state.joint_torque[0] = 0.0
    assert np.isinf(bench.run(10, 20)[-1])
    bench.state.joint_torque[0] = 4.0
    assert bench.run(2, 20)[-1] < 70


@pytest.mark.parametrize("loss", [8, 18])
def test_readings_correct_a_wrong_model(tmp_path, loss):
    bench = modelled(tmp_path, copper_loss=loss)
    time = bench.run(90, lambda now: round(exactly(now)))[-1]
    assert bench.degrees == pytest.approx(exactly(90), abs=1)
    assert exactly(90 + time) == pytest.approx(80, abs=3)


def test_a_motor_that_begins_warm_cools_by_the_model_when_its_sensor_is_lost(tmp_path):
    bench = modelled(tmp_path)
    bench.state.joint_torque[0] = 0.0
    bench.run(2, 70)
    bench.run(100, 0)
    assert bench.degrees == pytest.approx(20 + 50 * np.exp(-0.25), abs=0.3)


def test_a_sensor_that_the_robot_file_disowns_is_ignored(tmp_path):
    bench = modelled(tmp_path, sensor=False)
    bench.run(10, 60)
    assert bench.degrees == pytest.approx(exactly(10), abs=0.05)


def test_without_a_torque_reading_the_command_stands_in(tmp_path):
    bench = modelled(tmp_path)
    bench.forecast = Forecast(bench.robot, measured_torque=False)
    bench.state.joint_torque = 0.0
    bench.command.kp = 20.0
    bench.command.target_pos = 0.1
    bench.run(10)
    assert bench.degrees == pytest.approx(exactly(10), abs=0.05)


def test_the_load_between_forecasts_counts(tmp_path):
    bench = modelled(tmp_path)
    news = 0
    for tick in range(1280):
        bench.state.joint_torque[0] = 8**0.5 * (tick % 2)
        news += bench.forecast.update(tick / 128, bench.state, bench.command)
    assert news == 40
    assert bench.degrees == pytest.approx(exactly(9.75), abs=0.05)


def test_a_wild_torque_or_a_long_gap_does_not_ruin_the_model(tmp_path):
    bench = modelled(tmp_path)
    bench.state.joint_torque[0] = 1e30
    bench.run(PERIOD)
    assert bench.degrees == pytest.approx(20 + 12.5, abs=0.1)  # as at twice the limit
    bench.state.joint_torque[0] = 2.0
    bench.now = 1000.0
    bench.run(PERIOD)
    assert bench.degrees < 34
    bench.state.joint_torque[0] = 20.0
    bench.run(20)
    assert bench.degrees == HOTTEST


@pytest.mark.parametrize(("level", "noise"), [(75, 1.0), (70, 2.0)])
def test_a_noisy_sensor_never_leaves_only_ten_seconds(arm, level, noise):
    random = np.random.default_rng(1)
    forecast = Forecast(arm, (20,))
    state = RobotState.zeros(arm, (20,))
    soonest = np.inf
    for step in range(1200):
        if step % 4 == 0:
            state.joint_temperature = np.rint(random.normal(level, noise, (20, 2)))
        forecast.update(step * PERIOD, state, motor_command(arm))
        soonest = min(soonest, forecast.time_to_limit().min() if step > 80 else np.inf)
    assert soonest > 10


def test_a_rise_shows_through_noise(bench):
    random = np.random.default_rng(0)
    times = bench.run(100, lambda now: round(random.normal(40 + 0.3 * now, 2)))
    assert times[-1] == pytest.approx(33, rel=0.3)


def test_a_stalled_motor_that_outruns_the_smoothing_keeps_its_slope(bench):
    bench.run(5, 30)
    assert bench.run(4, lambda now: round(30 + 6 * (now - 5)))[-1] < 8


def test_a_long_gap_counts_for_a_second(tmp_path):
    bench = modelled(tmp_path)
    bench.run(PERIOD)
    bench.now = 1000.0
    bench.run(PERIOD)
    assert bench.degrees == pytest.approx(exactly(PERIOD + 1), abs=0.01)


def test_what_the_model_does_not_explain_does_not_cool_by_it(tmp_path):
    bench = modelled(tmp_path)
    bench.state.joint_torque[0] = 0.0
    bench.run(2, 20)
    bench.run(4, 60)
    bench.run(50, 0)
    assert bench.degrees == pytest.approx(60, abs=0.1)


def test_a_motor_without_a_model_goes_by_its_readings_beside_one_that_has(tmp_path):
    bench = modelled(tmp_path)
    bench.state.joint_temperature[1] = 70
    bench.run(3)
    assert bench.forecast.temperature[1] == pytest.approx(70)


def test_a_first_reading_must_last_even_if_it_is_near_the_ambient(bench):
    bench.run(0.75, 27)
    assert not bench.forecast.known.any()


def test_wild_readings_that_differ_never_count(bench):
    bench.run(5, 40)
    bench.run(8, lambda now: 70 + 20 * (round(now / PERIOD) % 2))
    assert bench.degrees == 40


def test_a_slope_is_measured_over_three_seconds_at_least(bench):
    bench.run(5, 30)
    assert bench.run(8, lambda now: 30 + 3 * (now - 5))[-1] == pytest.approx(26 / 3, rel=0.15)


def test_a_model_goes_on_from_where_it_is_started(tmp_path):
    bench = modelled(tmp_path)
    bench.forecast.start_at(np.array([exactly(50), 20.0]))
    assert bench.degrees == exactly(50)
    bench.run(10)
    assert bench.degrees == pytest.approx(exactly(60), abs=0.05)
    assert bench.forecast.load == pytest.approx([2, 0])
