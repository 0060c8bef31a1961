import math

import numpy as np
import pytest
from support import needs
from support.lerobot import JOINTS, calibration_file, data_set

from simreal_deploy import InputError, Robot
from simreal_deploy.common import unpack_limit
from simreal_deploy.drivers.serial_bus.settings import CALIBRATION_VARIABLE
from simreal_deploy.recording.reading.log import LogOptions, read_log

needs.module("pyarrow")

COUNT = math.tau / 4096


@pytest.fixture(autouse=True)
def uncalibrated(monkeypatch):
    monkeypatch.delenv(CALIBRATION_VARIABLE, raising=False)


@pytest.fixture
def arm(tmp_path, monkeypatch):
    monkeypatch.setenv(CALIBRATION_VARIABLE, str(calibration_file(tmp_path)))
    return Robot.load("so101")


@pytest.mark.parametrize("version", [2, 3])
def test_episodes_are_segments_and_can_be_chosen(tmp_path, version):
    data_set(tmp_path, [180, 90, 0, 0, 0, 30], version=version)
    log = read_log(tmp_path)
    assert log.joint_names == JOINTS[:5]
    assert log.columns["joint_pos"][0, :2] == pytest.approx([math.pi, math.pi / 2])
    assert log.columns["target_pos"][0, 0] == pytest.approx(math.pi / 2)
    assert log.columns["segment"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert log.time[3:6] == pytest.approx([0.15, 1.15, 1.2])
    assert "gripper: left out" in " ".join(log.assumptions)
    last = read_log(tmp_path / "meta/info.json", LogOptions(lerobot_episodes=[range(2, 3)]))
    assert (last.columns["segment"].tolist(), last.time[0]) == ([2] * 4, 0)
    assert len(read_log(next(tmp_path.rglob("*.parquet")))) == (4 if version == 2 else 12)
    with pytest.raises(InputError, match="no episode 3; choose from 0 to 2"):
        read_log(tmp_path, LogOptions(lerobot_episodes=[range(9)]))


def test_the_calibration_gives_the_drivers_angles(tmp_path, arm):
    folder = data_set(tmp_path / "set", [50, 50, 0, 0, 0, 10])
    closed = arm.joint_range[5, 0]
    log = read_log(folder, LogOptions(lerobot_units="percent", robot=arm))
    expected = [500 * COUNT, 500 * COUNT, 0, 0, 0, closed + 200 * COUNT]
    assert log.columns["joint_pos"][0] == pytest.approx(expected, abs=1e-3)
    log = read_log(folder, LogOptions(lerobot_units="deg", robot=arm))
    expected[:2] = math.radians(50), -math.radians(50)
    assert log.columns["joint_pos"][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("first", "units", "problem"),
    [
        (50, None, "could be degrees or percent"),
        (100, None, "percent of each servo's range; give --robot"),
        (2048, None, "no angles in any unit"),
        (120, "percent", "shoulder_pan reaches 120"),
    ],
)
def test_a_unit_is_not_guessed(tmp_path, first, units, problem):
    with pytest.raises(InputError, match=problem):
        read_log(data_set(tmp_path, [first, 0, 0, 0, 0, 0]), LogOptions(lerobot_units=units))


def test_names_in_every_form_and_actions_by_name(tmp_path):
    for n, names in enumerate([["a", "b"], {"motors": ["a", "b"]}, {"b": 1, "a": 0}, None]):
        folder = data_set(tmp_path / str(n), [1, 2], names=names, actions=["b", "dx"])
        log = read_log(folder, LogOptions(joint_order=() if names else ["a", "b"]))
        assert (log.joint_names, log.columns["joint_pos"][0].tolist()) == (["a", "b"], [1, 2])
        np.testing.assert_equal(log.columns["target_pos"][0], [np.nan, 0.5])
    wheeled = ["a.pos", "x.vel"]
    folder = data_set(tmp_path / "wheeled", [1, 2], names=wheeled, actions=wheeled)
    assert read_log(folder).joint_names == ["a"]


def test_a_file_that_is_no_parquet_or_expands_is_named(tmp_path, monkeypatch):
    data_set(tmp_path, [0] * 6)
    monkeypatch.setattr(unpack_limit, "ALWAYS_ALLOWED", 1000)
    monkeypatch.setattr(unpack_limit, "MAX_RATIO", 0)
    with pytest.raises(InputError, match="expands to over"):
        read_log(tmp_path)
    next(tmp_path.rglob("*.parquet")).write_text("version 1 of a pointer to a large file\n")
    with pytest.raises(InputError, match=r"file-000\.parquet: is no whole Parquet file"):
        read_log(tmp_path)
