"""The heat forecast, as an entry of /diagnostics."""

import math
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.errors import listed
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.trend import COAST
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report

CLEAR = 1.5  # times the warning's time, at which it ends; a forecast wavers
ROUND_TO = 10.0  # s in the text, which a report on the recording lists each wording of


class HeatReport:
    def __init__(self, guard: Guard, warn: Callable[[str], object]) -> None:
        """`warn` is called as any warning or a wind-down begins."""
        self._guard = guard
        self._warn = warn
        self._warned = self._winding = False
        self._lost: list[str] = []

    def report(self, now: float) -> Report | None:
        """None while no motor has a reading or a model."""
        forecast = self._guard.wind_down.forecast
        names = self._guard.robot.joint_names
        if not (known := np.flatnonzero(forecast.known)).size:
            return None
        times = forecast.time_to_limit()
        room = self._guard.robot.max_temperature - forecast.temperature
        worst = min(known, key=lambda joint: (times[joint], room[joint]))
        values = {"time_to_limit": f"{times[worst]:.0f}", "joint": names[worst]}
        for joint in known:
            values[f"time_to_limit/{names[joint]}"] = f"{times[joint]:.0f}"
            values[f"temperature/{names[joint]}"] = f"{forecast.temperature[joint]:.1f}"
        return Report("heat", *self._level_and_text(now, int(worst), float(times[worst])), values)

    def _level_and_text(self, now: float, joint: int, time: float) -> tuple[int, str]:
        guard = self._guard
        robot = self._guard.robot
        wind_down = self._guard.wind_down
        warned = self._warned
        winding = self._winding
        self._warned = time <= robot.file.guard.heat_warning * (CLEAR if warned else 1.0)
        self._winding = wind_down.called
        if wind_down.called:
            text = f"winding down for the heat of {listed(self._names(wind_down.spent))}"
            text += (
                "; support the robot, and call stop"
                if wind_down.halts and guard.mode.active
                else ""
            )
            if not winding:  # at rest too, where a hold gives way
                self._warn(text)
            return ERROR, text if guard.driving else wind_down.wait(now)
        if self._warned:
            limit = f"its limit of {robot.max_temperature[joint]:g} C"
            within = ROUND_TO * math.ceil(time / ROUND_TO)
            when = f"will reach {limit} within {within:g} s" if time else f"is at {limit}"
            text = f"{robot.joint_names[joint]} {when}; ease its load"
            if not warned:
                self._warn(text)
            return WARN, text
        trend = wind_down.forecast.trend
        told = self._lost
        self._lost = self._names(trend.heard & (trend.silence > COAST))
        if self._lost:
            text = f"no believable temperature from {listed(self._lost)}; check the sensor"
            if set(self._lost) - set(told):
                self._warn(text)
            return WARN, text
        return OK, "no motor is about to reach its limit"

    def _names(self, chosen: Flags) -> list[str]:
        return [self._guard.robot.joint_names[joint] for joint in np.flatnonzero(chosen)]
