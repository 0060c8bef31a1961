import pytest
from support import needs
from support.hardware.can import JOINTS, RS02, SETTINGS, write_robot

from simreal_deploy import Robot
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.registry import make_driver

needs.module("can")
BOTH = {"damiao": {"shoulder": 1, "elbow": 2}}


def driver(folder, settings, **keys):
    return make_driver("can", write_robot(folder, drivers={"can": settings}, **keys))


def one_bus(**bus):
    return {"buses": {"can0": bus}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "buses: is missing"),
        (one_bus(), "buses.can0: has no motors"),
        (one_bus(damiao={"shoulder": 1}), "no motor for elbow"),
        (one_bus(damiao={"shoulder": 1, "elbow": 1}), "shoulder and elbow both have id 1"),
        (one_bus(damiao={"shoulder": 1, "elbo": 2}), "did you mean 'elbow'"),
        (one_bus(damiao={"shoulder": 1, "elbow": 16}), "give it one from 1 to 15"),
        (one_bus(**BOTH, robstride={"elbow": 3}), "already has a motor"),
        (one_bus(**BOTH, interface="socketcn"), "did you mean 'socketcan'"),
        (one_bus(**BOTH, options={"channel": "can1"}), "the driver sets channel itself"),
        (one_bus(**BOTH) | {"ranges": {"elbow": {"kd": 100}}}, "always goes up to 5"),
        (SETTINGS | {"ranges": {"elbow": {"speed": 44}}}, "state position, torque, kp, kd"),
        (SETTINGS | {"ranges": {"knee": RS02}}, "ranges: unknown joint 'knee'"),
        (SETTINGS | {"ranges": {"elbow": RS02 | {"torque": 3}}}, "max_torque of elbow is 4, above"),
        (SETTINGS | {"ranges": {"elbow": RS02 | {"speed": 9}}}, "max_speed of elbow is 10, above"),
        (
            {
                "buses": {
                    "a": {"damiao": {"elbow": 1}},
                    "b": {"channel": "a", "damiao": {"shoulder": 1}},
                }
            },
            "two buses are socketcan a",
        ),
    ],
)
def test_bad_settings_are_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=r"robot\.yaml: drivers\.can") as error:
        driver(tmp_path, settings)
    assert message in str(error.value)


def test_a_safe_state_that_the_motor_cannot_take_is_refused(tmp_path):
    joints = JOINTS | {"shoulder": JOINTS["shoulder"] | {"safe_kd": 6}}
    with pytest.raises(InputError, match="safe_kd of shoulder is 6, above"):
        driver(tmp_path, SETTINGS, joints=joints)


def test_a_joints_name_overrides_a_later_pattern(tmp_path):
    settings = SETTINGS | {"ranges": {"elbow": {"torque": 3}, "e.*": RS02}}
    with pytest.raises(InputError, match="torque range of 3"):
        driver(tmp_path, settings)


def test_the_period_is_the_robots_unless_a_bus_needs_longer(tmp_path):
    assert driver(tmp_path, one_bus(**BOTH)).period == 0.002
    slow = driver(tmp_path, one_bus(**BOTH, bitrate=125_000))  # 4 frames of 135 bits, at 80% load
    assert slow.period == pytest.approx(0.0055)
    assert "182 Hz: the busiest bus, can0, needs up to 4.32 ms" in slow.assumptions[0]


def test_an_arm_is_told_whether_it_will_hold(tmp_path):
    assert "stay in the safe state" in driver(tmp_path, SETTINGS).assumptions[1]
    assert "will not hold" in driver(tmp_path, SETTINGS | {"on_close": "time_out"}).assumptions[1]


def test_the_example_runs_at_400_hz():
    robot = Robot.load(needs.ROOT / "config/examples/go2_can.yaml")
    assert make_driver("can", robot).period == pytest.approx(0.0025)
    assert make_driver("can", robot).times_out
