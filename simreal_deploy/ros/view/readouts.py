"""The panel's readings, as HTML. Every text passes through `_tag`, which escapes it."""

import html
import math
from collections.abc import Mapping

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.monitors import NEARLY_HOT
from simreal_deploy.servo.messages import ERROR, WARN, Report

NEAR_LIMIT, AT_LIMIT = 0.7, 0.95  # shares of a torque limit
TWINS = ("twin", "follow")
STYLE = """<style>
.sr{padding:0 .75em .5em;font-size:12.5px;overflow-wrap:anywhere}
.sr table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}
.sr td,.sr th{padding:0 0 0 .5em;text-align:right;white-space:nowrap;line-height:1.45}
.sr th{font-weight:400;color:#666}
.sr td:first-child,.sr th:first-child{padding:0;text-align:left;white-space:normal}
.sr .bar{width:56px;height:8px;background:#e9ecef;margin-left:auto}
.sr .bar div{height:100%;background:#339af0}
.sr .bar .warn{background:#f59f00}.sr .bar .bad{background:#e03131}
.sr .warn{color:#b35c00}.sr .bad{color:#c92a2a}.sr .quiet{color:#666}
</style>"""
AXES = ("Forward, m/s", "Left, m/s", "Turn, rad/s")
_TIMING = (
    ("servo", "rate_hz", "Servo rate", "Hz"),
    ("servo", "real_time_factor", "Speed", "x real time"),
    ("servo", "missed_deadlines", "Missed deadlines", ""),
    ("servo", "worst_lateness_ms", "Worst lateness", "ms"),
    ("servo", "worst_command_latency_ms", "Worst command latency", "ms"),
    ("policy", "slowest_tick_ms", "Slowest policy tick", "ms"),
    ("twin", "rate_hz", "Twin's rate", "Hz"),
    ("hardware", "battery_percent", "Battery", "%"),
)


def _tag(name: str, text: str, style: str = "") -> str:
    return f'<{name} class="{style}">{html.escape(text)}</{name}>'


def _block(*parts: str) -> str:
    return f'<div class="sr">{"".join(parts)}</div>'


def _table(rows: list[str]) -> str:
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def banner(mode: str, policy: str, silence: float) -> tuple[str, str]:
    """The stop bar's plain text, and its style."""
    if silence:
        return f"Robot silent for {silence:.0f} s", "silent"
    text = f"{mode or 'waiting'} · {policy}" if policy else mode or "waiting"
    return text, mode if mode in ("stand", "run", "stopping", "fault") else ""


def about(text: str) -> str:
    return _block(_tag("div", text, "quiet"))


def errors(reports: Mapping[str, Report]) -> str:
    """Such as a fault's cause."""
    return _block(*(_tag("div", one.text, "bad") for one in reports.values() if one.level >= ERROR))


def command() -> str:
    """The sliders, which the script in controls.html fills in and listens to."""
    rows = [
        f'<form class="sr-axis" data-axis="{axis}">{_tag("span", label)}'
        f'<input type="range" aria-label="{label}" disabled>'
        f'<input type="number" aria-label="{label}" step="any" enterkeyhint="send" required '
        "disabled></form>"
        for axis, label in enumerate(AXES)
    ]
    hint = _tag("div", "A typed value is sent by Enter.", "quiet")
    return _block(*rows, hint, '<button class="sr-zero" data-action="zero">Zero</button>')


def joints(
    robot: Robot, torque: Floats, limits: Floats, motors: Report | None, gap: Floats | None = None
) -> str:
    heading = [
        "",
        "Peak / limit",
        "N m or N" if robot.slides.any() else "N m",
        *(["Gap"] if gap is not None else []),
        *(["°C"] if motors else []),
    ]
    rows = ["".join(_tag("th", text) for text in heading)]
    for at, name in enumerate(robot.joint_names):
        used = float(torque[at])
        limit = float(limits[at])
        load = min(used / limit, 1.0) if math.isfinite(used) and limit > 0 else 0.0
        style = "bad" if load >= AT_LIMIT else "warn" if load >= NEAR_LIMIT else ""
        fill = f'<div class="{style}" style="width:{load:.0%}"></div>'
        bar = f'<td><div class="bar">{fill}</div></td>'
        text = "-" if math.isnan(used) else f"{used:.1f}"
        if math.isfinite(limit):
            text += f" / {limit:.3g}"
        rows.append(_tag("td", name) + bar + _tag("td", text, style))
        if gap is not None:
            rows[-1] += _tag("td", f"{gap[at]:+.2f}")
        if motors:
            rows[-1] += _temperature(motors.values.get(name, ""), robot.max_temperature[at])
    note = "" if motors else _tag("div", "No temperatures are reported.", "quiet")
    return _block(_table(rows), note)


def _temperature(text: str, limit: float) -> str:
    try:
        degrees = float(text)
    except ValueError:
        return _tag("td", "-")
    style = "bad" if degrees > limit else "warn" if degrees > limit - NEARLY_HOT else ""
    return _tag("td", f"{degrees:.0f}", style)


def twin(reports: Mapping[str, Report]) -> str:
    """What each twin says, the force on the base, and the online estimate."""
    found = [reports[name] for name in TWINS if name in reports]
    values = {key: value for each in found for key, value in each.values.items()}
    figures = {"Upward force on the base, N": values.get("base_force_z")} | {
        key.removeprefix("estimate/"): value
        for key, value in values.items()
        if key.startswith("estimate/")
    }
    rows = [_tag("td", label) + _tag("td", value) for label, value in figures.items() if value]
    lines = [_tag("div", each.text, "warn" if each.level >= WARN else "quiet") for each in found]
    return _block(*lines, _table(rows))


def timing(reports: Mapping[str, Report]) -> str:
    rows = [
        _tag("td", label) + _tag("td", f"{reports[name].values[key]} {unit}")
        for name, key, label, unit in _TIMING
        if name in reports and key in reports[name].values
    ]
    # Warnings come and go by the second, so they are here, where they push no control about.
    warnings = [
        _tag("div", f"{name}: {each.text}", "warn")
        for name, each in reports.items()
        if each.level == WARN and name not in TWINS
    ]
    return _block(_table(rows) if rows else _tag("div", "Nothing is reported.", "quiet"), *warnings)
