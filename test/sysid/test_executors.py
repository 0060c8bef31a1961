"""Every method writes the same files in one process, in several, and on a Dask cluster."""

from dataclasses import replace

import numpy as np
import pytest
from support import hidden_logs, needs
from typer.testing import CliRunner

from simreal_deploy.cli.main import app
from simreal_deploy.common.schema import parse
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.cluster import Cluster
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.method import METHODS
from simreal_deploy.sysid.methods.spi.walks import record_walks

pytestmark = pytest.mark.slow

HEATED = {"copper_loss": 30.0, "heat_capacity": 10.0, "friction": 0.2}
OPTIONS = {
    "least-squares": "--robot arm --fit joints.friction --effort 0.1",
    "spi": "--robot go2 --fit bodies.added_mass --effort 0.05 --set clip=0.1",
    "dropo": "--robot arm --fit joints.friction --effort 0.05",
    "actuator_net": "--effort 0.1",
    "delta": "--robot arm --set clip=0.4 --effort 0.1",
    "heat": "--robot arm",
}


@pytest.fixture(scope="module")
def scheduler():
    needs.module("distributed")
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **local, **quiet) as dask:
        yield dask.scheduler_address


def log_for(method, folder):
    if method == "spi":
        world = parse(World, {"bodies": {"base": {"added_mass": 2.0}}})
        rollout = BatchRollout(PolicyUnderTest(Sources("go2_walk", "go2")), world, [0])
        (walk,) = record_walks(rollout, np.array([[[0.5, 0.0, 0.0]]]), 3.0)
        return replace(walk, columns={n: v for n, v in walk.columns.items() if n != "mode"})
    signals = (*hidden_logs.SIGNALS, "joint_temperature")
    arm = hidden_logs.coarse(folder / "arm")
    return hidden_logs.record(arm, {"joints": {".*": HEATED}}, 8.0, signals=signals)


def written(method, folder, *where):
    """The files of a fit, by name."""
    words = f"identify log.npz --method {method} {OPTIONS[method]} --keep-worse"
    folder.mkdir()
    words = [*words.split(), "-o", str(folder / "w.yaml"), *where]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("method", METHODS)
def test_dask_does_the_work_and_gives_the_same_files(method, scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hidden_logs.save(log_for(method, tmp_path), "log.npz")
    sent = []
    run = Cluster.run

    def counted(cluster, work, packed, jobs, progress):
        sent.append(len(jobs))
        return run(cluster, work, packed, jobs, progress)

    monkeypatch.setattr(Cluster, "run", counted)
    alone = written(method, tmp_path / "alone", "--workers", "1")
    assert "w.yaml" in alone
    assert written(method, tmp_path / "dask", "--scheduler", scheduler) == alone
    assert sent


def test_processes_train_the_same_network_without_a_robot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hidden_logs.save(log_for("actuator_net", tmp_path), "log.npz")
    alone = written("actuator_net", tmp_path / "alone", "--workers", "1")
    assert written("actuator_net", tmp_path / "pool", "--workers", "2") == alone
