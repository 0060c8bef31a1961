import importlib.util
import sys
from pathlib import Path

import pytest
import yaml
from support import needs

from simreal_deploy import Robot
from simreal_deploy.cli.main import main
from simreal_deploy.sysid.in_context import episodes, features
from simreal_deploy.sysid.in_context.online import Online

TRAIN = "estimator --robot two_link_arm --policy two_link_wave"


@pytest.fixture
def simreal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(words):
        monkeypatch.setattr(sys, "argv", ["simreal", *words.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.slow
def test_it_learns_to_weigh_an_arms_load(simreal, monkeypatch):
    needs.module("torch")
    for module in (episodes, features):  # a fifth of the time to simulate
        monkeypatch.setattr(module, "STEP", 0.1)
    status, out = simreal(f"{TRAIN} --fit bodies[forearm].added_mass=0:1 --episodes 36 -o own")
    assert status == 0, out
    found = yaml.safe_load(Path("own/estimator.yaml").read_text())["parameters"]
    (label, fitted), *_ = found.items()
    assert fitted["range"] == [0, 1]
    assert fitted["error"] < 0.5 * fitted["nominal_error"]
    assert Online.load("own", Robot.load("two_link_arm")).estimate == {label: 0.0}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--fit command_delay -o .", "exists already"),
        ("--fit weight -o own", "unknown parameter 'weight'"),
        ("--fit command_jitter=0:1 -o own", "command_jitter cannot be fitted"),
        ("--fit imu.orientation_noise=0:0.1 -o own", "which is random"),
        ("--fit command_delay -o own", "pip install torch"),
    ],
)
def test_bad_input_is_refused_before_any_work(simreal, monkeypatch, words, message):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name == "torch" else find(name, *rest),
    )
    status, out = simreal(f"{TRAIN} {words}")
    assert status == 2
    assert message in out
    assert not Path("own").exists()
