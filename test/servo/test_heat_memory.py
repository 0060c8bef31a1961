import contextlib
import json
import math

import numpy as np
import pytest
from support import needs
from support.hardware.can import SETTINGS, write_robot
from support.servo_process import ServoProcess, emulated, wait

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.safety.forecast import Forecast
from simreal_deploy.servo import heat_memory
from simreal_deploy.servo.heat_memory import HeatMemory, Moment, state_folder

needs.module("can")

MODEL = {"copper_loss": 2.0, "heat_capacity": 100, "cooling_time": 400}


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    moment = Moment(wall=1e9, boot="first", uptime=1000.0)
    monkeypatch.setattr(Moment, "now", moment.model_copy)
    return moment


class Run:
    def __init__(self, folder, driver="can", emulate=False, readings=0.0, **keys):
        robot = write_robot(folder, **{"heat": {"joints": {".*": MODEL}}} | keys)
        interface = RobotInterface(DriverConfig(str(robot.path), driver, emulate=emulate))
        interface.raw.joint_temperature[:] = readings
        self.robot = robot
        self.notes = []
        self.forecast = Forecast(robot)
        self.memory = HeatMemory(interface, self.notes.append)
        self.memory.recall()
        self.memory.keep(self.forecast)
        self.start = self.forecast.temperature.tolist()

    def work(self, degrees, torque=0.0):
        state = RobotState.zeros(self.robot)
        state.joint_torque[:] = torque
        self.forecast.update(0.0, state, MotorCommand.zeros(2))
        self.forecast.start_at(np.array(degrees, float))
        return self

    def end(self):
        self.memory.close()
        return self


def test_the_next_run_starts_as_warm_as_the_time_since_allows(tmp_path, clock):
    first = Run(tmp_path).work([75, 45]).end()
    assert first.start == [25, 25]
    assert "no earlier run" in first.notes[0]
    clock.uptime += 400
    second = Run(tmp_path / "a_copy_of_the_file").end()
    assert second.start == pytest.approx([25 + 50 / math.e, 25 + 20 / math.e])
    assert "shoulder is nearest its limit, at 43 C" in second.notes[0]
    assert "ended 400 s ago" in second.notes[0]


@pytest.mark.parametrize(
    ("boot", "wall", "uptime", "elapsed"),
    [
        ("first", -5000, 1030, 30),
        ("first", 86400, 1030, 30),
        ("second", 500, 60, 500),
        ("second", -5000, 60, 60),
        ("", -5000, 60, 0),
        ("", 500, 60, 500),
    ],
)
def test_a_clock_that_was_set_cools_and_heats_nothing(clock, boot, wall, uptime, elapsed):
    assert Moment(wall=1e9 + wall, boot=boot, uptime=uptime).since(clock) == elapsed


def test_an_arm_that_is_left_holding_goes_on_warming(tmp_path, clock):
    Run(tmp_path).work([25, 25], torque=[2.0, 9.0]).end()
    clock.uptime += 1e6
    # 8 W times 1.1965 at 4 K/W; and the elbow was parked, to settle 10 K under its limit.
    assert Run(tmp_path).end().start == pytest.approx([25 + 32 * 1.1965, 70])


def test_an_arm_that_is_let_go_cools_whatever_its_last_load(tmp_path, clock):
    Run(tmp_path, on_close="time_out").work([60, 60], torque=2.0).end()
    clock.uptime += 1e6
    assert Run(tmp_path).end().start == pytest.approx([25, 25])


def test_a_run_that_is_killed_has_saved_the_heat_until_its_next_save(tmp_path, monkeypatch):
    run = Run(tmp_path).work([20, 25], torque=[8.0, 0.0])
    run.memory._save(ahead=heat_memory.SAVE_PERIOD)
    with contextlib.closing(run.memory):
        # 128 W into 100 J/K for 2 s.
        assert Run(tmp_path).end().start == pytest.approx([22.58, 25], abs=0.01)


def test_a_reading_is_trusted_over_the_memory(tmp_path):
    Run(tmp_path).work([75, 75]).end()
    assert Run(tmp_path, readings=[30, 0]).end().start == [25, 75]
    assert Run(tmp_path, readings=30).end().notes == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-9],
        lambda text: "\0" * 99,
        lambda text: text.replace("40.0", "NaN"),
        lambda text: text.replace("40.0", "-1e300"),
        lambda text: text.replace("elbow", "knee"),
    ],
)
def test_a_damaged_file_gives_a_message_and_a_warm_start(tmp_path, damage):
    path = Run(tmp_path).work([40, 40]).end().memory.path
    path.write_text(damage(path.read_text()))
    run = Run(tmp_path).end()
    assert run.start == [70, 70]
    assert f"{path} is damaged" in run.notes[0]


def test_a_folder_that_cannot_be_written_is_reported_once(tmp_path):
    (tmp_path / "state").write_text("a file")
    assert ["cannot be saved" in note for note in Run(tmp_path).end().notes] == [False, True]


def test_each_robot_has_its_own_heat(tmp_path):
    Run(tmp_path).work([75, 75]).end()
    buses = {name: bus | {"channel": f"absent_{name}_2"} for name, bus in SETTINGS["buses"].items()}
    assert Run(tmp_path, drivers={"can": SETTINGS | {"buses": buses}}).end().start == [25, 25]


@pytest.mark.parametrize("keys", [{"driver": "mujoco"}, {"emulate": True}, {"heat": {}}])
def test_only_a_real_robot_with_a_model_reads_or_writes(tmp_path, keys):
    path = Run(tmp_path).work([75, 75]).end().memory.path
    saved = path.read_text()
    run = Run(tmp_path, **keys).work([30, 30]).end()
    assert (run.start, run.notes) == ([25, 25], [])
    assert [each.read_text() for each in path.parent.iterdir()] == [saved]


def test_the_folder_is_in_the_home_unless_an_absolute_one_is_stated(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", "relative")
    assert state_folder() == tmp_path / ".local/state/simreal"


@pytest.mark.slow
@pytest.mark.realtime
def test_heat_outlives_a_killed_servo_process(tmp_path):
    heat = {"joints": {".*": MODEL | {"copper_loss": 100.0, "sensor": False}}}
    guard = {"stand_time": 0.2, "state_timeout": 0.4, "servo_timeout": 0.4}
    robot = write_robot(tmp_path, "time_out", heat=heat, guard=guard)
    with emulated(robot, "can") as (_, config):
        with contextlib.closing(ServoProcess(config, robot, [0, 0], 20, 0.5)) as servo:
            wait(lambda: list(state_folder().glob("heat/*.json")), "for the file")
            servo.process.kill()
        (path,) = state_folder().glob("heat/*.json")
        saved = json.loads(path.read_text())["temperature"]["shoulder"]
        with contextlib.closing(ServoProcess(config, robot, [0, 0], 20, 0.5)) as servo:
            (note,) = (note for note in servo.notes if "nearest its limit" in note)
        assert saved > 35
        assert float(note.split(" at ")[1].split()[0]) == pytest.approx(saved, abs=1.5)
        assert json.loads(path.read_text())["temperature"]["shoulder"] > saved - 1.5
