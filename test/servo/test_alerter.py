"""The alerts' rhythms and pace, in simulated time."""

import numpy as np
import pytest

from simreal_deploy.drivers.alerts import Alert, Pulse
from simreal_deploy.robot.robot_file import GuardSettings
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.servo.alerter import Alerter
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report

FALL = Fault(Cause.POLICY_SILENT, "for 100 ms")
LOW = Report("hardware", WARN, "", {"battery_percent": "15"})
WARM = Report("heat", WARN, "", {"time_to_limit": "40"})


@pytest.fixture
def alerter():
    return Alerter(GuardSettings())


def play(alerter, start, end):
    return [(now, pulse) for now in np.arange(start, end, 0.01) if (pulse := alerter.pulse(now))]


def spoken(edges):
    return [(round(now), pulse.words) for now, pulse in edges if pulse.words]


@pytest.mark.parametrize(
    ("method", "cause", "words", "rhythm"),
    [
        ("note_refusal", "FL_calf is hot; wait", "Refused: FL calf is hot.", [0.3, 0.3]),
        ("note_reports", [LOW], "Battery low: 15 percent.", [0.9, 0.3]),
        ("note_reports", [WARM], "A motor is getting hot.", [0.3] * 4),
        ("note_fault", FALL, "Fault: policy silent.", [0.9] * 3),
    ],
)
def test_each_alert_has_a_rhythm_of_its_own(alerter, method, cause, words, rhythm):
    getattr(alerter, method)(cause)
    edges = play(alerter, 0, 10)
    assert [pulse.on for _, pulse in edges] == [True, False] * len(rhythm)
    assert np.diff([now for now, _ in edges])[::2] == pytest.approx(rhythm, abs=0.011)
    assert spoken(edges) == [(0, words)]


def test_a_healthy_robot_is_silent_even_near_a_limit_that_it_will_not_reach(alerter):
    charged = Report("hardware", OK, "", {"battery_percent": "20", "battery_alarm": "0"})
    steady = Report("heat", OK, "", {"time_to_limit": "inf"})
    alerter.note_reports([charged, steady, Report("motors", WARN, "calf at 78 C", {})])
    assert not play(alerter, 0, 5)


def test_a_condition_repeats_at_its_pace_however_its_reading_wavers(alerter):
    edges = []
    for second in range(35):
        alerter.note_reports([] if second == 10 else [LOW, WARM])
        edges += play(alerter, second, second + 1)
    starts = [(round(now), pulse.alert.value) for now, pulse in edges if pulse.words]
    assert starts == [(0, "heat"), (3, "battery"), (15, "heat"), (30, "heat"), (33, "battery")]
    play(alerter, 35, 40)
    alerter.note_reports([])
    assert not play(alerter, 40, 80)


def test_a_fault_cuts_in_and_repeats_until_it_is_reset(alerter):
    alerter.note_reports([Report("motors", ERROR, "", {})])
    assert alerter.pulse(0.0) == Pulse(Alert.HEAT, True, "A motor is too hot.")
    alerter.note_reports([])
    alerter.note_fault(FALL)
    edges = play(alerter, 0.01, 40)
    assert [pulse[:2] for _, pulse in edges[:2]] == [(Alert.HEAT, False), (Alert.FAULT, True)]
    assert [words for _, words in spoken(edges)] == ["Fault: policy silent."] * 2
    alerter.note_fault(None)
    assert not play(alerter, 40, 100)


def test_an_emergency_stop_is_told_once(alerter):
    edges = []
    for start in (0, 35):
        alerter.note_fault(Fault(Cause.ESTOP, "an operator called estop"))
        edges += play(alerter, start, start + 35)
    assert spoken(edges) == [(0, "Emergency stop.")]


def test_a_pulse_waits_briefly_for_a_tick_with_time_to_spare(alerter):
    alerter.note_refusal("not now")
    assert alerter.pulse(0.0).on
    assert alerter.pulse(0.31, slack=0.0002) is None
    assert not alerter.pulse(0.32, slack=0.0015).on
    assert alerter.pulse(0.68, slack=0.0).on


def test_neither_mashed_buttons_nor_a_stall_crowd_the_g1s_light(alerter):
    times = []
    for now in (*np.arange(0, 0.4, 0.01), *np.arange(2, 9, 0.01)):
        alerter.note_refusal("not now")
        if alerter.pulse(now):
            times.append(now)
    assert len(times) > 8
    assert np.diff(times).min() > 0.2  # the vendor's least
