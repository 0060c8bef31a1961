"""A dead motor is told from one that stands still, is blocked or carries a load."""

import numpy as np
import pytest
from support.hardware.ros2_control import write_robot

from simreal_deploy.ros.ros2_control.response import ResponseMonitor

KP = np.array([30.0, 15.0])  # the elbow's 5 N m are reached at a third of a radian


def wave(t):
    return 0.3 * np.sin(np.pi * t)


def fall(t):
    return -min(t, 1.0)


# position, measured effort, and what is sent, each by the time
HEALTHY = {
    "still": ("position", False, lambda t: (0.2, 0.0, 0.2)),
    "within its dead band": ("position", True, lambda t: (0.0, 0.0, wave(t) / 5)),
    "blocked": ("position", False, lambda t: (0.0, 0.0, 0.33)),
    "pressed on an obstacle again and again": ("position", False, lambda t: (0, 0, abs(wave(t)))),
    "clamped": ("position", True, lambda t: (0.0, 15 * wave(t), wave(t))),
    "gripping weakly": ("position", True, lambda t: (0.0, 0.05, 0.3)),
    "lagging at its top speed": ("position", True, lambda t: (0.1 * t, 0.0, 0.1 * t + 0.3)),
    "sagging under a load": ("position", False, lambda t: (0.3 * fall(t), 0.0, 0.0)),
    "knocked aside": ("effort", False, lambda t: (-0.8 * (1 < t < 1.8), 0.0, 4.9)),
    "blocked over effort": ("effort", True, lambda t: (0.0, 4.9, 4.9)),
    "too weak to lift a load off its stop": ("effort", False, lambda t: (2.0, 0, 10 * wave(t))),
    "holding a load": ("effort", False, lambda t: (0.0, 0.0, 4.9)),
}
DEAD = {
    "frozen": ("position", False, lambda t: (0.0, 0.7, wave(t)), "both ways", 1.4),
    "frozen over effort": ("effort", False, lambda t: (0.0, 0.0, 10 * wave(t)), "both ways", 1.45),
    "off": ("position", True, lambda t: (0.0, 2.0 * (t < 1), 0.2), "next to zero", 1.55),
    "off from the start": ("effort", True, lambda t: (fall(t), 0.0, 3.0), "next to zero", 0.55),
    "fallen": ("position", False, lambda t: (fall(t), 0.0, fall(t) + 0.32), "gives way", 1.45),
    "fallen over effort": ("effort", False, lambda t: (fall(t), 0.0, 4.9), "gives way", 1.45),
}


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    return write_robot(tmp_path_factory.mktemp("robot"))


def verdict(robot, interface, measured, elbow, seconds):
    monitor = ResponseMonitor(robot, position=interface == "position", measures_effort=measured)
    for t in np.arange(0, seconds, 0.02):
        pos, effort, sent = elbow(t)
        readings = np.array([[0.0, pos], [0.0, 0.0], [0.0, effort]])
        if text := monitor.update(t, readings, np.array([0.0, sent]), KP):
            return text
    return ""


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_joint_never_trips(robot, name):
    assert not verdict(robot, *HEALTHY[name], seconds=6)


@pytest.mark.parametrize(("interface", "push"), [("effort", 3.0), ("position", 0.15)])
def test_an_arm_that_its_weight_holds_on_a_table_never_trips(robot, interface, push):
    """Level, the shoulder bears 1.9 N m, which leaves little of 3 N m, or of 30 x 0.15."""
    monitor = ResponseMonitor(robot, position=interface == "position", measures_effort=False)
    for t in np.arange(0, 6, 0.02):
        sent = np.array([push * np.sign(wave(t)), 0.0])
        assert not monitor.update(t, np.zeros((3, 2)), sent, KP)


@pytest.mark.parametrize("name", DEAD)
def test_a_dead_motor_is_named_in_time(robot, name):
    *case, words, seconds = DEAD[name]
    text = verdict(robot, *case, seconds)
    assert text.startswith("elbow")
    assert words in text
