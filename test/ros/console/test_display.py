import re

import pytest
from rich.cells import cell_len

from simreal_deploy.ros.console.display import ConsoleState, Display
from simreal_deploy.ros.console.robot_status import RobotStatus
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report

ODD = "[red]膝[/x]\x1b]0;t\x07\n"


def plain(line):
    return re.sub(r"\x1b\[[\d;]*m", "", line)


def status(now=0.0, columns=100, rows=30):
    robot = RobotStatus("here", mode="fault")
    margin = {"torque_margin_percent": "7", "torque_margin_joint": "knee", "last_refusal": "a: no"}
    for report in (
        Report("guard", ERROR, f"overheat: {ODD}", margin),
        Report("motors", OK, "", {"hip": "9.0", "knee": "61.2"}),
        Report("hardware", WARN, "the battery is at 12%", {"battery_percent": "12"}),
        Report("twin", WARN, "the gap has changed", {}),
    ):
        robot.take_report(0.0, "unitree/go2", report)
    return [plain(line) for line in Display().status(now, robot, ConsoleState(), columns, rows)]


def test_the_status_names_the_fault_the_margin_and_the_hottest_motor():
    text = "\n".join(status())
    for words in (
        "FAULT",
        "overheat",
        "7% margin at knee",
        "knee at 61 C",
        "battery  12%",
        "twin     the gap has changed",
        "a: no",
    ):
        assert words in text


@pytest.mark.parametrize("mode", ["run", "stopping"])
@pytest.mark.parametrize("gantry", [False, True])
def test_release_and_the_gantry_are_offered_where_they_apply(mode, gantry):
    robot = RobotStatus("here", mode=mode, gantry=gantry)
    robot.take_report(0.0, "unitree/g1", Report("guard", OK, "", {}))
    text = "\n".join(map(plain, Display().status(0.0, robot, ConsoleState(), 100, 30)))
    assert mode.upper() in text
    assert ("z release" in text, "h hoist" in text) == (mode == "stopping", gantry)


def test_old_news_is_not_shown_as_the_state():
    text = "\n".join(status(now=5.0))
    assert "silent for 5 s" in text
    assert "FAULT" not in text
    assert "margin" not in text


def test_text_from_elsewhere_stays_text():
    shown = r"[red]膝[/x]\x1b]0;t\x07\n"
    assert any(shown in line for line in status())
    assert plain(Display().log_line(f"[WARN] [1.5] [a.robot_node]: {ODD}")).endswith(shown)


@pytest.mark.parametrize(("columns", "rows"), [(80, 24), (30, 8), (12, 3), (2, 2)])
def test_the_status_fits_any_window(columns, rows):
    lines = status(columns=columns, rows=rows)
    assert 0 < len(lines) < rows
    assert max(map(cell_len, lines)) < columns
    assert columns < 12 or "FAULT" in "".join(lines)
