"""How the status and the log lines look. Text from elsewhere is never read as markup."""

import io
import math
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from simreal_deploy.ros.console.robot_status import RobotStatus
from simreal_deploy.ros.console.writer import printable
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report
from simreal_deploy.teleop.velocity import STILL, Velocity

LOW_MARGIN = 10.0  # percent of a torque limit
LABEL = 9  # columns
_LEVELS = {OK: "", WARN: "yellow", ERROR: "bold red"}
_MODES = {"run": "green", "stand": "yellow", "stopping": "yellow", "fault": "red"}
_SEVERITIES = {"WARN": "yellow", "ERROR": "red", "FATAL": "red"}
_LOG_LINE = re.compile(r"\[([A-Z]+)\] \[(\d{1,10})\.\d+\] \[(?:[\w.]+\.)?(\w+)\]: (.*)")
_HAS_A_ROW = ("guard", "motors", "gamepad", "remote", "twin", "follow")


class ConsoleState(NamedTuple):
    """The console's own state."""

    velocity: Velocity = STILL
    prompt: str = ""
    stopping: bool = False
    leaving: str = "end"
    """What Ctrl-C does."""


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _velocity(values: list[float]) -> str:
    return "vx {:+.2f}  vy {:+.2f} m/s  wz {:+.2f} rad/s".format(*values)


class Display:
    def __init__(self) -> None:
        self._rich = Console(file=io.StringIO(), force_terminal=True, color_system="standard")

    def _ansi(self, text: Text) -> str:
        with self._rich.capture() as capture:
            self._rich.print(text, end="", soft_wrap=True)
        return capture.get()

    def log_line(self, line: str) -> str:
        if not (parts := _LOG_LINE.fullmatch(line := printable(line))):
            return line
        severity, seconds, node, words = parts.groups()
        when = time.strftime("%H:%M:%S", time.localtime(int(seconds)))
        said = (words, _SEVERITIES.get(severity, ""))
        return self._ansi(Text.assemble((f"{when} {node}: ", "dim"), said))

    def status(
        self, now: float, robot: RobotStatus, controls: ConsoleState, columns: int, rows: int
    ) -> list[str]:
        """The most urgent comes first, since a small window loses the end."""
        width = max(columns - 1, LABEL + 1)  # a terminal may wrap on its last column
        lines = [Text("─" * width, "dim"), _headline(now, robot, width)]
        for label, text in _rows(now, robot, controls):
            parts = text.wrap(self._rich, width - LABEL)
            for place, part in enumerate(list(parts)[:3]):
                lines.append(Text.assemble((f"{label * (not place):<{LABEL}}", "dim"), part))
        lines += _keys(robot, controls, width)
        if len(lines) >= rows:
            lines = lines[1 : max(rows, 2)]
        for line in lines:
            line.truncate(max(columns - 1, 1), overflow="ellipsis")
        return [self._ansi(line) for line in lines]


def _headline(now: float, robot: RobotStatus, width: int) -> Text:
    mode = robot.mode if robot.is_connected(now) and robot.mode else "no robot"
    line = Text.assemble(_text(f" {mode.upper()} ", f"bold reverse {_MODES.get(mode, '')}"))
    line.pad_right(max(LABEL - len(line), 1))
    if robot.is_connected(now):
        if robot.active:
            line += _text(robot.active, "bold") + " "
        line += _text(f"on {robot.hardware}", "dim")
    hint = Text(" SPACE stops ", "bold reverse red")
    line.truncate(max(width - len(hint) - 1, LABEL), overflow="ellipsis", pad=True)
    return Text.assemble(line, " ", hint)


def _rows(now: float, robot: RobotStatus, controls: ConsoleState) -> Iterator[tuple[str, Text]]:
    if controls.stopping:
        yield "estop", Text("not confirmed yet; asking until it is", "bold red")
    if controls.prompt:
        yield "", _text(controls.prompt, "bold cyan")
    guard = robot.report(now, "guard")
    if guard is None:
        silent = f"robot_node has been silent for {now - robot.heard:.0f} s"
        waiting = f"waiting for a robot_node in {robot.where}"
        yield "", _text(waiting) if math.isinf(robot.heard) else Text(silent, "bold red")
    elif robot.mode == "fault" and guard.level == ERROR:
        yield "fault", _text(guard.text, "bold red")
    elif robot.mode == "stopping":
        yield "stop", _text("under way; a biped balances until it is hoisted or released", "yellow")
    if robot.refusal:
        service, _, reason = robot.refusal.partition(": ")
        yield "refused", _text(reason if reason.startswith(service) else robot.refusal, "yellow")
    if guard is not None:
        yield "command", _command(now, robot)
        if controls.velocity != STILL:
            yield (
                "keys",
                Text(_velocity([robot.first_run * x for x in controls.velocity]), "cyan"),
            )
        yield from _health(now, robot, guard)


def _command(now: float, robot: RobotStatus) -> Text:
    policy = robot.report(now, "policy")
    if robot.mode != "run" or not (policy and policy.values.get("command")):
        return Text("none", "dim")
    values = [_number(word) for word in policy.values["command"].split(",")]
    words = []
    if robot.ranges and len(values) >= 3:
        words = [_velocity(values[:3])]
        values = values[3:]
    return Text("  ".join(words + [f"{value:+.2f}" for value in values]))


def _health(now: float, robot: RobotStatus, guard: Report) -> Iterator[tuple[str, Text]]:
    if servo := robot.report(now, "servo"):
        names = ("measured_rate_hz", "rate_hz", "command_rate_hz", "missed_deadlines")
        figures = (servo.values.get(name, "?") for name in names)
        yield "rates", _text("servo {}/{} Hz  policy {} Hz  {} late".format(*figures))
    if margin := guard.values.get("torque_margin_percent"):
        words = f"{margin}% margin at {guard.values.get('torque_margin_joint')}"
        words += ", limiting commands" if guard.level == WARN else ""
        low = _number(margin) < LOW_MARGIN or guard.level == WARN
        yield "torque", _text(words, "yellow" if low else "")
    if (motors := robot.report(now, "motors")) and motors.values:
        name, degrees = max(motors.values.items(), key=lambda each: _number(each[1]))
        words = f"{name} at {_number(degrees):.0f} C" if motors.level == OK else motors.text
        yield "hottest", _text(words, _LEVELS.get(motors.level, ""))
    if (hardware := robot.report(now, "hardware")) and "battery_percent" in hardware.values:
        percent = hardware.values["battery_percent"]
        yield "battery", _text(f"{percent}%", _LEVELS.get(hardware.level, ""))
    for name in ("gamepad", "remote", "twin", "follow"):
        if part := robot.report(now, name):
            yield name, _text(part.text, _LEVELS.get(part.level, ""))
    for report in robot.reports(now):
        if report.level != OK and report.name not in _HAS_A_ROW:
            yield "warning", _text(report.text, _LEVELS.get(report.level, ""))


def _keys(robot: RobotStatus, controls: ConsoleState, width: int) -> list[Text]:
    modes = [("1", "stand"), ("2", "start"), ("0", "stop"), ("r", "reset")]
    if robot.mode == "stopping":
        modes.append(("z", "release"))
    if len(robot.policies) > 1:
        modes.append(("n/p", "policy"))
    groups = [[*modes, ("Ctrl-C", controls.leaving)]]
    if robot.gantry:
        groups.append([("l", "lower gantry"), ("k", "slacken"), ("h", "hoist")])
    if any(robot.policies.values()):
        groups.append(
            [("w/s", "forward/back"), ("a/d", "left/right"), ("q/e", "turn"), ("x", "zero")]
        )
    lines = []
    for group in groups:
        lines.append(Text())
        for key, meaning in group:
            entry = Text.assemble((key, "bold"), (f" {meaning}", "dim"))
            if lines[-1] and len(lines[-1]) + 2 + len(entry) > width:
                lines.append(Text())
            lines[-1] += Text("  " if lines[-1] else "") + entry
    return lines
