"""Workers that die, on this machine and under Dask."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import needs
from support.bundles import write_bundle

from simreal_deploy import Robot

PATIENCE = 60  # s

# The first process with STALL set to get ten ticks into an episode leaves its id there, and waits.
PLUGIN = """
import os, time
from simreal_deploy import CustomTerm

class Ticks(CustomTerm):
    name, size = "ticks", 3

    def reset(self):
        self.count = 0

    def __call__(self, state, command, last_action):
        self.count += 1
        if self.count == 10 and "STALL" in os.environ:
            try:
                os.symlink(str(os.getpid()), os.environ["STALL"])
                time.sleep(120)
            except FileExistsError:
                pass
        return state.joint_pos
"""
FLAGS = "--plugin ticks.py --world shoves.yaml --episodes 16 --duration 0.6 --json"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def stalled(marker, run):
    eventually(lambda: marker.is_symlink() or run.poll() is not None)
    assert run.poll() is None, run.communicate()[1]
    return int(str(marker.readlink()))


@pytest.fixture
def start(simreal):
    """Starts a Python module, which is ended with the test."""
    Path("ticks.py").write_text(PLUGIN)
    write_bundle(Path("ticking"), Robot.load("walker"), [{"term": "custom", "name": "ticks"}])
    with contextlib.ExitStack() as stack:

        def start(words, folder=".", output=subprocess.DEVNULL, **environment):
            line = [sys.executable, "-m", *words.split()]
            settings = os.environ | environment
            process = subprocess.Popen(
                line, cwd=folder, env=settings, stdout=output, stderr=output, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def evaluation(start, flags, **environment):
    words = f"simreal_deploy.cli.main evaluate ticking --robot walker {FLAGS} {flags}"
    return start(words, output=subprocess.PIPE, **environment)


@pytest.mark.slow
def test_a_local_worker_that_dies_is_reported(start, tmp_path):
    run = evaluation(start, "--workers 2", STALL=str(tmp_path / "stalled"))
    victim = psutil.Process(stalled(tmp_path / "stalled", run))
    assert victim.ppid() == run.pid
    victim.kill()
    _, err = run.communicate(timeout=PATIENCE)
    assert run.returncode == 1
    assert "error: a worker process died" in err
    assert "Traceback" not in err


@pytest.mark.slow
def test_dask_gives_the_same_results_though_a_worker_is_killed(start, simreal, tmp_path):
    needs.module("distributed")
    status, alone, problem = simreal(f"{FLAGS} --workers 1", "ticking", held=False)
    assert status == 0, problem
    away = tmp_path / "away"
    marker = tmp_path / "stalled"
    away.mkdir()
    local = (
        "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file s.json"
    )
    scheduler = start(f"distributed.cli.dask_scheduler {local} --port 0", away)
    eventually(lambda: (away / "s.json").exists() and (away / "s.json").read_text().endswith("}"))
    address = json.loads((away / "s.json").read_text())["address"]
    words = f"distributed.cli.dask_worker {local} --no-nanny --nthreads 1 --local-directory ."
    workers = [start(words, away, STALL=str(marker), TMPDIR=str(away)) for _ in range(2)]
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, PATIENCE)
    links = [c for p in (scheduler, *workers) for c in psutil.Process(p.pid).net_connections()]
    assert {link.laddr.ip for link in links} == {"127.0.0.1"}

    run = evaluation(start, f"--scheduler {address}")
    victim = {worker.pid: worker for worker in workers}[stalled(marker, run)]
    for folder in ("ticking", "walker"):  # the workers have their own copies
        shutil.rmtree(folder)
    victim.kill()
    out, err = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, err
    assert out == alone


@pytest.mark.parametrize(
    "address", ["foo://127.0.0.1:1", "127.0.0.1:abc", "127.0.0.1", "127.0.0.1:99999"]
)
def test_a_malformed_address_is_refused(simreal, address):
    needs.module("distributed")
    status, _, err = simreal(f"--scheduler {address}")
    assert status == 2
    assert "give the address that `dask scheduler` prints" in err


def test_a_scheduler_that_is_not_there_is_reported(simreal, monkeypatch):
    needs.module("distributed")
    monkeypatch.setattr("simreal_deploy.rollout.cluster.CONNECT_TIME", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        status, _, err = simreal(f"--scheduler 127.0.0.1:{silent.getsockname()[1]}")
    assert status == 2
    assert "--scheduler: no scheduler answers at 127.0.0.1" in err
