import math

import pytest
from support import robots
from support.dummy import dummy_rig

from simreal_deploy import DriverError
from simreal_deploy.common.finding import failure
from simreal_deploy.drivers import preflight as checks


@pytest.fixture
def interface(monkeypatch, tmp_path):
    monkeypatch.setattr(checks, "FIRST_STATE_TIMEOUT", 0.1)
    monkeypatch.setattr(checks, "WATCH_TIME", 0.05)
    return dummy_rig(monkeypatch, tmp_path, robots.WALKER)


def failures(interface):
    found = {each.kind: each.text for each in checks.preflight(interface) if each.level != "ok"}
    assert not interface.driver.written
    return found


@pytest.mark.realtime
def test_a_sound_robot_passes_even_on_its_side_against_an_end_stop(interface):
    motors = interface.driver.motors
    motors.base_quat = [0.5**0.5, 0.5**0.5, 0, 0]
    motors.base_lin_acc = [0, 9.7, 0.3]
    motors.joint_pos[0] = 1.53
    assert failures(interface) == {}


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("signal", "value", "kind", "words"),
    [
        ("joint_pos", [0, -1.8, 0], "pose", "right reads -1.80, outside [-1.50, 1.50]"),
        ("joint_pos", [0, 0, math.nan], "readings", "joint_pos of tail is not finite"),
        ("base_quat", [0, 0, 0, 0], "readings", "not a unit quaternion"),
        ("base_quat", [0, 1, 0, 0], "gravity", "180.0 degrees apart"),
        ("base_quat", [0, 0, 0, 1], "gravity", "in the order x y z w"),
        ("base_quat", [0.01, -0.01, 0.07, 0.997], "gravity", "in the order x y z w"),
        ("base_lin_acc", [3, 0, 9.3], "gravity", "17.9 degrees apart"),
        ("base_lin_acc", [0, 0, 1], "gravity", "reads 1.00, not 9.81"),
        ("joint_temperature", [30, 80, 30], "temperature", "right is at 80 C; let it cool to 70"),
        ("joint_fault", [0, 0, 8], "motors", "tail reports 0x8"),
    ],
)
def test_each_defect_is_named(interface, signal, value, kind, words):
    setattr(interface.driver.motors, signal, value)
    found = failures(interface)
    assert list(found) == [kind]
    assert words in found[kind]


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("reading", "level"), [(1.6, "warning"), (-1.74, "warning"), (1.76, "failure")]
)
def test_an_end_stop_may_lie_somewhat_beyond_the_range(interface, reading, level):
    interface.driver.motors.joint_pos[0] = reading
    assert {each.kind: each.level for each in checks.preflight(interface)}["pose"] == level


@pytest.mark.realtime
@pytest.mark.parametrize("degrees", [30, 90, 150, -170])
def test_a_level_robots_heading_is_not_taken_for_a_quaternions_order(interface, degrees):
    half = math.radians(degrees) / 2
    interface.driver.motors.base_quat = [math.cos(half), 0, 0, math.sin(half)]
    assert failures(interface) == {}


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("model", "guard", "level"),
    [
        (robots.WALKER, {}, "warning"),
        (robots.WALKER, {"wind_down": "warn"}, "failure"),
        (robots.ARM, {}, "failure"),
    ],
    ids=["lies down", "only warns", "arm"],
)
def test_only_a_robot_that_lies_down_may_begin_nearly_hot(
    monkeypatch, tmp_path, model, guard, level
):
    monkeypatch.setattr(checks, "WATCH_TIME", 0.05)
    interface = dummy_rig(monkeypatch, tmp_path, model, guard=guard)
    interface.driver.motors.joint_temperature[:] = 78
    assert {each.kind: each.level for each in checks.preflight(interface)}["temperature"] == level


@pytest.mark.realtime
def test_a_silent_robot_fails(interface):
    interface.driver.speaks = False
    assert "no state in 0.1 s" in failures(interface)["link"]


@pytest.mark.realtime
def test_a_link_that_stops_fails(monkeypatch, tmp_path):
    interface = dummy_rig(monkeypatch, tmp_path, guard={"state_timeout": 0.05})
    answers = iter([True])
    interface.driver.read = lambda state: next(answers, False)
    interface.raw.data = interface.driver.motors.data
    assert "where 50 ms is a fault" in failures(interface)["link"]


@pytest.mark.realtime
def test_the_drivers_own_words_are_passed_on(interface):
    def read(state):
        raise DriverError("tail is silent")

    interface.driver.read = read
    interface.driver.inspect = lambda: [failure("variant", "it has 23 joints")]
    assert failures(interface) == {"link": "tail is silent", "variant": "it has 23 joints"}
