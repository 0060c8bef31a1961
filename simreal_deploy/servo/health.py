"""The servo process's part of /diagnostics."""

import time

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.robot.command import motor_torque
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.safety.monitors import NEARLY_HOT
from simreal_deploy.servo.heat_report import HeatReport
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.messages import ERROR, OK, WARN, Note, Report, ServoStatus
from simreal_deploy.servo.pacer import Pacer
from simreal_deploy.servo.routes import Routes

REPORT_PERIOD = 1.0  # s
SLOW = 0.9  # of real time


def _hardware(telemetry: dict[str, float], min_battery: float) -> Report:
    values = {name: f"{value:g}" for name, value in telemetry.items()}
    if telemetry.get("battery_alarm"):
        return Report("hardware", ERROR, "the battery reports an alarm", values)
    if telemetry.get("battery_percent", 100.0) < min_battery:
        return Report("hardware", WARN, f"the battery is at {values['battery_percent']}%", values)
    return Report("hardware", OK, "connected", values)


def _note_peaks(
    command: Floats, state: Floats, limits: Floats, scale: float, peaks: Floats
) -> None:
    """Compiled. A bad state gives NaN, which is no peak."""
    for at in range(len(peaks)):
        torque = motor_torque(command, at, state[at], state[len(peaks) + at])
        used = abs(torque) / (scale * limits[at])
        if used > peaks[at]:
            peaks[at] = used


class Health:
    """Counts are totals. Levels and worst times speak of the span since the last status."""

    def __init__(
        self, loop: ControlLoop, pacer: Pacer, routes: Routes, *, lockstep: bool = False
    ) -> None:
        self._loop = loop
        self._pacer = pacer
        self._link = link = routes.node
        self._routes = routes
        self._lockstep = lockstep
        self.reported = time.monotonic()
        self._now = 0.0
        self._clamps = 0
        self._dropped = 0
        self._ticks = self._answers = 0
        self._peak = np.zeros(len(loop.guard.robot.joint_names))
        """Of each joint's torque, as a fraction of the limit then in force."""
        self._note_peaks = compiled(
            _note_peaks, Array(2), Array(1), Array(1), float, Array(1, written=True)
        )
        self._heat = HeatReport(loop.guard, lambda text: link.send(Note(text)))
        self.refusal = ""
        """The last request and why it was refused, if it was."""

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self.reported >= REPORT_PERIOD

    def note_torque(self) -> None:
        """Call it at each tick: a report's own instant would miss the peaks."""
        guard = self._loop.guard
        scale = 1.0 if guard.at_rest else guard.first_run
        loop = self._loop
        self._note_peaks(
            loop.command.data, loop.state.data, guard.robot.max_torque, scale, self._peak
        )

    def _torque_margin(self) -> dict[str, str]:
        """Of the joint that came nearest to its limit. Nothing, if no joint has one."""
        robot = self._loop.guard.robot
        peak = np.where(np.isfinite(robot.max_torque), self._peak, -1.0)
        worst = int(np.argmax(peak))
        self._peak[:] = 0.0
        if peak[worst] < 0:
            return {}
        return {
            "torque_margin_percent": f"{100 * max(1 - peak[worst], 0):.0f}",
            "torque_margin_joint": robot.joint_names[worst],
        }

    def status(self) -> ServoStatus:
        reports = [self._guard(), self._timing()]
        if "joint_temperature" in self._loop.interface.signals:
            reports.append(self._temperatures())
        if heat := self._heat.report(self._pacer.now):
            reports.append(heat)
        if telemetry := self._loop.interface.driver.telemetry():
            reports.append(_hardware(telemetry, self._loop.guard.robot.file.guard.min_battery))
        return ServoStatus(reports)

    def _guard(self) -> Report:
        guard = self._loop.guard
        values = {"mode": guard.mode.value, "cause": guard.fault.cause.value if guard.fault else ""}
        values |= {"last_refusal": self.refusal, **self._torque_margin()}
        for kind, counts in zip(KINDS, guard.limits.clamps, strict=True):
            values[f"{kind}_clamps"] = str(counts.sum())
            for joint in np.flatnonzero(counts):
                values[f"{kind}_clamps/{guard.robot.joint_names[joint]}"] = str(counts[joint])
        before = self._clamps
        self._clamps = int(guard.limits.clamps.sum())
        if guard.fault:
            return Report("guard", ERROR, str(guard.fault), values)
        if self._clamps > before:
            return Report("guard", WARN, f"{guard.mode.value}, limiting commands", values)
        return Report("guard", OK, guard.mode.value, values)

    def _timing(self) -> Report:
        wall = time.monotonic()
        pacer = self._pacer
        exchange = self._loop.exchange
        span = wall - self.reported
        speed = (pacer.now - self._now) / span
        values = {
            "rate_hz": f"{1 / self._loop.interface.driver.period:g}",
            "measured_rate_hz": f"{(pacer.ticks - self._ticks) / span:.0f}",
            "command_rate_hz": f"{(exchange.answers - self._answers) / span:.0f}",
            "real_time_factor": f"{speed:.2f}",
            "ticks": str(pacer.ticks),
            "missed_deadlines": str(pacer.missed),
            "worst_lateness_ms": f"{1e3 * pacer.worst_lateness:.2f}",
            "commands": str(exchange.answers),
            "refused_commands": str(exchange.refused),
            "worst_command_latency_ms": f"{1e3 * exchange.worst_latency:.2f}",
            "dropped_messages": str(self._link.dropped),
        }
        if profile := self._loop.guard.profile:
            values["policy_link"] = "direct" if self._routes.is_direct(profile.token) else "topics"
        for name, seconds in exchange.latencies.quantiles().items():
            values[f"command_latency_{name}_ms"] = f"{1e3 * seconds:.3f}"
        level = OK
        text = "on time"
        if self._link.dropped > self._dropped:
            level = WARN
            text = "robot_node is not keeping up; messages are being dropped"
        elif speed < SLOW and span > 0.5 and not self._lockstep:
            level = WARN
            text = "the simulation is slower than real time"
        self.reported = wall
        self._now = pacer.now
        self._dropped = self._link.dropped
        self._ticks = pacer.ticks
        self._answers = exchange.answers
        pacer.worst_lateness = exchange.worst_latency = 0.0
        return Report("servo", level, text, values)

    def _temperatures(self) -> Report:
        robot = self._loop.guard.robot
        degrees = self._loop.state.joint_temperature
        excess = degrees - robot.max_temperature
        worst = int(np.argmax(excess))
        level = ERROR if excess[worst] > 0 else WARN if excess[worst] > -NEARLY_HOT else OK
        values = {
            name: f"{value:.1f}" for name, value in zip(robot.joint_names, degrees, strict=True)
        }
        return Report(
            "motors", level, f"{robot.joint_names[worst]} at {degrees[worst]:.0f} C", values
        )
