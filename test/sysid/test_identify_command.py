import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from support import hidden_logs, needs

from simreal_deploy.cli.main import main
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.checkpoints import Checkpoints

FIT = "identify log.npz --robot arm --fit joints.friction --fit command_delay"
HIDDEN = {"command_delay": 0.02, "joints": {".*": {"friction": 0.2, "position_noise": 0.001}}}


@pytest.fixture
def simreal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    hidden_logs.save(hidden_logs.record(hidden_logs.coarse(tmp_path / "arm"), HIDDEN), "log.npz")

    def run(words):
        here = "identify" in words and "--workers" not in words and "--scheduler" not in words
        monkeypatch.setattr(sys, "argv", ["simreal", *words.split(), *["--workers", "1"] * here])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_a_fitted_world_predicts_the_log_and_has_a_page(simreal):
    status, out, _ = simreal(f"{FIT} -o w.yaml --report w.html")
    assert status == 0
    assert "the method is least-squares, as the base is fixed" in out
    assert World.load("w.yaml").joints["elbow"].friction.normal[0] == pytest.approx(0.2, abs=0.02)
    assert Path("w.html").read_text().count("<img") == 6
    assert not Path("w.yaml.partial").exists()
    status, out, _ = simreal("predict log.npz --robot arm --world w.yaml -o out.npz")
    error = np.load("out.npz")["joint_pos"] - np.load("log.npz")["joint_pos"]
    assert status == 0
    assert (rmse := 1e3 * np.sqrt(np.mean(error**2))) < 3.0
    assert f"all joints  RMSE {rmse:7.2f}" in out


def test_a_fit_that_does_not_help_is_written_only_on_request(simreal):
    words = "identify log.npz --robot arm --fit joints.damping=5:6 --plain -o w.yaml"
    status, _, err = simreal(words)
    assert status == 1
    assert "does not beat the nominal model" in err
    assert not Path("w.yaml").exists()
    status, out, _ = simreal(f"{words} --keep-worse")
    assert (status, "resuming" in out, Path("w.yaml.partial").exists()) == (0, True, False)
    assert World.load("w.yaml").joints["elbow"].damping == 5.0


def test_an_interrupted_fit_goes_on_to_the_same_world(simreal, monkeypatch):
    simreal(f"{FIT} -o whole.yaml")
    keep = Checkpoints.keep
    kept = []

    def keep_until_stopped(checkpoints, arrays):
        keep(checkpoints, arrays)
        kept.append(len(checkpoints))
        if len(kept) == 7:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Checkpoints, "keep", keep_until_stopped)
    status, _, err = simreal(f"{FIT} -o w.yaml")
    assert (status, Path("w.yaml").exists()) == (1, False)
    assert "goes on from w.yaml.partial" in err
    assert "not of a fit with these logs and options" in simreal(f"{FIT} -o w.yaml --seed 1")[2]
    Path("w.yaml.partial/000006.npz").write_bytes(b"cut short")
    assert "resuming: 7 steps" in simreal(f"{FIT} -o w.yaml")[1]
    assert kept[6:9] == [7, 7, 8]
    assert Path("w.yaml").read_text() == Path("whole.yaml").read_text()


@pytest.mark.slow
def test_processes_and_dask_give_the_same_world(simreal):
    needs.module("distributed")
    from distributed import LocalCluster

    simreal(f"{FIT} -o alone.yaml")
    simreal(f"{FIT} -o pool.yaml --workers 2")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **local, **quiet) as dask:
        simreal(f"{FIT} -o dask.yaml --scheduler {dask.scheduler_address}")
    assert len({Path(f"{name}.yaml").read_text() for name in ("alone", "pool", "dask")}) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"{FIT} -o log.npz", "exists already"),
        (f"{FIT} -o w --report w", "both -o and --report"),
        (f"{FIT} ./log.npz -o w", "is given twice"),
        (f"{FIT} -o w --method newton", "unknown method 'newton'"),
        (f"{FIT} -o w --set steps=3", "has no settings"),
        (f"{FIT} -o w --fit joints.stall_torque", "has no effect without"),
        ("identify log.npz -o w", "--robot: is missing"),
        ("predict log.npz --robot arm -o log.npz", "exists already"),
        ("predict log.npz --robot arm -o out.csv", "end its name with .npz"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(simreal, words, message):
    status, _, err = simreal(words)
    assert status == 2
    assert message in err
    assert sorted(path.name for path in Path().iterdir()) == ["arm", "log.npz"]
