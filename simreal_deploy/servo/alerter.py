"""Decides which alert is due, and beats out its rhythm."""

import math
import re
import textwrap
from collections.abc import Iterable

from simreal_deploy.drivers.alerts import Alert, Pulse
from simreal_deploy.robot.robot_file import GuardSettings
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.servo.messages import ERROR, Report

SHORT = 0.3  # s; a G1's light needs over 0.2 s between changes
LONG = 0.9  # s; ROS's joy nodes end a rumble after 1 s
GAP = 0.3  # s between pulses
PAUSE = 1.2  # s between alerts, so that two do not read as one
RHYTHMS = {
    Alert.FAULT: (LONG, LONG, LONG),
    Alert.HEAT: (SHORT, SHORT, SHORT, SHORT),
    Alert.BATTERY: (LONG, SHORT),
    Alert.REFUSAL: (SHORT, SHORT),
}
"""They differ without colour, which a pad and a Go2's lamp lack."""
REPEAT = {Alert.FAULT: 30.0, Alert.HEAT: 15.0, Alert.BATTERY: 30.0, Alert.REFUSAL: 0.0}
"""s from one start to the next, at least. A reading that wavers at its limit is held to it too."""
PULSE_COST = 0.0006  # s that a driver may take for a pulse; Unitree's takes half of it
MAX_DEFERRAL = 0.05  # s for which a pulse waits for a tick with that much to spare
MAX_SPOKEN = 60  # characters of a refusal's reason


class Alerter:
    """It only keeps time, and never waits."""

    def __init__(self, settings: GuardSettings) -> None:
        self._settings = settings
        self._wanted: dict[Alert, str] = {}
        """The words of each alert that holds."""
        self._due = dict.fromkeys(Alert, -math.inf)
        self._fault: Fault | None = None
        self._edges: list[tuple[Pulse, float]] = []
        """The rest of the alert that is playing, each with the s until the next."""
        self._next = -math.inf

    def note_refusal(self, reason: str) -> None:
        """Several in quick succession give one alert, for the last."""
        clause = re.split(r"[;(]", reason)[0].replace("_", " ")
        self._wanted[Alert.REFUSAL] = (
            f"Refused: {textwrap.shorten(clause, MAX_SPOKEN, placeholder='')}."
        )

    def note_fault(self, fault: Fault | None) -> None:
        """The one that is latched, or that the robot is stopping for."""
        if fault == self._fault:
            return
        self._fault = fault
        if fault is None:
            self._wanted.pop(Alert.FAULT, None)
            return
        estop = fault.cause is Cause.ESTOP
        cause = fault.cause.value.replace("_", " ")
        self._wanted[Alert.FAULT] = "Emergency stop." if estop else f"Fault: {cause}."
        self._due[Alert.FAULT] = -math.inf
        # What is playing ends with the pulse that it is in.
        self._edges = [(pulse, PAUSE) for pulse, _ in self._edges[:1] if not pulse.on]

    def note_reports(self, reports: Iterable[Report]) -> None:
        self._wanted.pop(Alert.HEAT, None)
        self._wanted.pop(Alert.BATTERY, None)
        for name, level, _, values in reports:
            if name == "hardware" and float(values.get("battery_alarm", 0)):
                self._wanted[Alert.BATTERY] = "Battery alarm."
            elif name == "hardware" and "battery_percent" in values:
                if (percent := float(values["battery_percent"])) < self._settings.min_battery:
                    self._wanted[Alert.BATTERY] = f"Battery low: {percent:.0f} percent."
            elif name in ("heat", "motors") and level >= ERROR:
                self._wanted[Alert.HEAT] = "A motor is too hot."
            # By the forecast: a healthy Go2's calves stay within a few degrees of their limit.
            elif name == "heat" and float(values["time_to_limit"]) <= self._settings.heat_warning:
                self._wanted.setdefault(Alert.HEAT, "A motor is getting hot.")

    def pulse(self, now: float, slack: float = math.inf) -> Pulse | None:
        """The edge that is due, if any. After a late call, the rest is late too, not crowded.

        `slack` is the s until the next tick.
        """
        if now < self._next + (MAX_DEFERRAL if slack < PULSE_COST else 0.0):
            return None
        if self._wanted and not self._edges:
            self._begin(now)
        if not self._edges:
            return None
        pulse, length = self._edges.pop(0)
        self._next = now + length
        return pulse

    def _begin(self, now: float) -> None:
        due = (each for each in Alert if each in self._wanted and now >= self._due[each])
        if (alert := next(due, None)) is None:
            self._next = now + GAP / 3  # spares most ticks the search
            return
        words = self._wanted[alert]
        self._due[alert] = now + REPEAT[alert]
        pressed = alert is Alert.FAULT and self._fault and self._fault.cause is Cause.ESTOP
        if alert is Alert.REFUSAL or pressed:  # the operator's own doing is told once
            del self._wanted[alert]
        for length in RHYTHMS[alert]:
            self._edges += [(Pulse(alert, True, words), length), (Pulse(alert, False), GAP)]
            words = ""
        self._edges[-1] = Pulse(alert, False), PAUSE
