from dataclasses import replace

import numpy as np
import pytest
from support.long_recording import write_long_recording
from typer.testing import CliRunner

from simreal_deploy import InputError
from simreal_deploy.cli.main import app
from simreal_deploy.recording.export import export_log
from simreal_deploy.recording.reading.log import Log, read_log


def convert(*arguments):
    return CliRunner().invoke(app, ["convert", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def bag(tmp_path):
    return write_long_recording(tmp_path / "bag", 0.2, 3)


@pytest.mark.parametrize("name", ["out.csv", "new/out.npz"])
def test_an_export_reads_back_equal_and_is_never_overwritten(bag, tmp_path, name):
    result = convert(bag, "-o", tmp_path / name)
    assert "100 samples of 3 joints" in result.output
    log = read_log(bag)
    back = read_log(tmp_path / name)
    np.testing.assert_equal((back.time, back.columns), (log.time, log.columns))
    assert (back.joint_names, back.assumptions) == (log.joint_names, [])
    with pytest.raises(InputError, match="exists already"):
        convert(bag, "-o", tmp_path / name)


def test_numpy_reads_the_npz_file(bag, tmp_path):
    convert(bag, "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as arrays:
        assert (arrays["joint_pos"].shape, arrays["mode"][-1]) == ((100, 3), "run")


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_columns_that_begin_late_and_odd_names_survive(tmp_path, name):
    columns = {"joint_pos": np.ones((1, 2)), "torque_enable": np.array([[True, False]])}
    first = Log(path=tmp_path, time=np.zeros(1), joint_names=['a,"1".x', "Knie ü"], columns=columns)
    late = {"command": np.array([[1e-17, 2.0]]), "mode": np.array(["passive"])}
    pieces = [first, replace(first, time=np.array([0.1]), columns=columns | late)]
    export_log(lambda _: iter(pieces), tmp_path / name, lambda _: None)
    back = read_log(tmp_path / name)
    assert back.joint_names == first.joint_names
    np.testing.assert_equal(back.columns, Log.join(pieces).columns)
    np.testing.assert_equal(back.columns["command"], [[np.nan, np.nan], [1e-17, 2]])


@pytest.mark.parametrize(
    ("name", "arguments", "problem"),
    [
        ("out.xlsx", [], "must end in .csv or .npz"),
        ("out.csv", ["--topic", "/states"], "write it as joint_states=/states"),
        ("out.csv", ["--clock", "wall"], "use one of: header, log"),
        ("out.csv", ["--joint-order", "a,a"], "has 'a' twice"),
        ("out.csv", ["--robot", "two_link_arm"], "unknown joint 'limb_0_joint'"),
    ],
)
def test_bad_input_leaves_no_file(bag, tmp_path, name, arguments, problem):
    with pytest.raises(InputError, match=problem):
        convert(bag, "-o", tmp_path / name, *arguments)
    assert list(tmp_path.iterdir()) == [bag]


def test_a_tilde_is_the_home_folder_and_a_model_needs_its_robot(bag, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    convert("~/bag", "--output=~/out.csv")
    assert (tmp_path / "out.csv").is_file()
    with pytest.raises(InputError, match="--model: needs --robot"):
        convert(bag, "-o", tmp_path / "other.csv", "--model", "arm.xml")


def test_a_mode_is_never_written_as_a_formula(tmp_path):
    modes = ["run", "=SUM(1+1)"]
    arrays = {"time": [0, 0.1], "joint_names": ["a"], "joint_pos": [[-1], [-1]], "mode": modes}
    np.savez(tmp_path / "log.npz", **arrays)
    convert(tmp_path / "log.npz", "-o", tmp_path / "log.csv")
    rows = (tmp_path / "log.csv").read_text().splitlines()
    assert rows[1:] == ["0.0,-1.0,run", "0.1,-1.0,'=SUM(1+1)"]
