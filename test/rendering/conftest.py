import sys

import numpy as np
import pytest
from support import needs

from simreal_deploy.cli.main import main


@pytest.fixture
def simreal(tmp_path, monkeypatch, capsys):
    """Runs a command that makes a tiny video, and gives the exit status and all that it printed."""
    needs.video()
    monkeypatch.chdir(tmp_path)

    def simreal(line):
        command, *words = line.split()
        monkeypatch.setattr(sys, "argv", ["simreal", command, "--size=160x120", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0, "".join(capsys.readouterr())

    return simreal


@pytest.fixture
def decode():
    """Gives (frames, height, width, 3)."""

    def decode(path):
        import av

        with av.open(str(path)) as file:
            return np.array([each.to_ndarray(format="rgb24") for each in file.decode()], int)

    return decode


@pytest.fixture
def write_log(tmp_path):
    """At 100 Hz, with the joints at zero and told to stay there, unless `columns` say otherwise."""

    def write_log(robot, rows=21, **columns):
        zeros = np.zeros((rows, len(robot.joint_names)))
        usual = {"time": np.arange(rows) / 100, "joint_pos": zeros, "joint_vel": zeros}
        usual |= {"target_pos": zeros, "kp": 20.0, "kd": 1.0}
        np.savez(tmp_path / "log.npz", joint_names=robot.joint_names, **usual | columns)
        return tmp_path / "log.npz"

    return write_log
