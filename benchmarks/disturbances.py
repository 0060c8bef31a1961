"""What a step of the wall clock, Ctrl-Z and blocked output do to a run.

The clock is stepped for the run's processes alone, by libfaketime (apt install libfaketime).
Name cases as arguments to run only those.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

import psutil
from std_srvs.srv import Trigger
from support import robots
from support.bundles import write_bundle
from support.hardware import unitree
from support.stack import SIMREAL, Operator, new_domain, read_bag

from simreal_deploy.common.errors import SimrealError
from simreal_deploy.recording.reading.log import read_log

RATE = 10  # Hz of the arm's policy
STEPS = 20
# libfaketime 0.9.10 fails the absolute clock_nanosleep by which Python sleeps.
SLEEP = "import select, time; time.sleep = lambda s: select.select([], [], [], s)[0] or None"


class FakeClock:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "faketime"
        self._offset = 0
        self.step(0)
        (folder / "sitecustomize.py").write_text(SLEEP)
        paths = filter(None, (str(folder), os.environ.get("PYTHONPATH")))
        self.environment = {
            "PYTHONPATH": os.pathsep.join(paths),
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def step(self, seconds: int) -> None:
        self._offset += seconds
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self._offset:+d}")
        draft.replace(self._file)


@contextlib.contextmanager
def running(*words, environment=None, output=None) -> Iterator[tuple[subprocess.Popen, Operator]]:
    domain = new_domain()
    process = subprocess.Popen(
        [*SIMREAL, "run", *map(str, words)],
        env=os.environ | {"ROS_DOMAIN_ID": str(domain)} | (environment or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=output,
        preexec_fn=os.setpgrp,  # as a shell does
    )
    try:
        with contextlib.closing(Operator(domain)) as operator:
            operator.reach("passive")
            yield process, operator
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()


def arm(folder: Path) -> tuple[object, ...]:
    robot = robots.write_robot(
        folder / "arm", robots.ARM, servo_rate=100, guard={"stand_time": 0.2}
    )
    return "--robot", robot.path, "--policy", write_bundle(folder / "bundle", robot, rate=RATE)


def start(operator: Operator) -> None:
    operator.call_when_ready("stand")
    operator.pause(0.6)
    operator.call_when_ready("start")


def labels(folder: Path) -> str:
    """The clock steps in stand. Is all of the policy's time still labelled `run`?"""
    figures = []
    for step in (10, -10):
        clock = FakeClock(folder)
        bag = folder / f"bag{step}"
        words = (*arm(folder), "--record", bag, "--duration", 3)
        with running(*words, environment=clock.environment) as (process, operator):
            ready = operator.listen("RECORDER_READY")
            operator.wait(ready.__len__)
            operator.call_when_ready("stand")
            operator.pause(2.0)
            clock.step(step)
            operator.pause(0.5)
            if operator.mode == "fault":
                figures.append(f"{step:+d} s: a fault")
                continue
            operator.call_when_ready("start")
            status = process.wait(60)
        ticks = len(read_bag(bag, "/policy/action"))
        try:
            log = read_log(bag)
            period = (log.time[-1] - log.time[0]) / (len(log) - 1)
            found = f"{(log.columns['mode'] == 'run').sum() * period:.2f} s are labelled run"
        except SimrealError as error:
            found = str(error)
        figures.append(f"{step:+d} s: exit {status}, {ticks / RATE:.1f} s of policy, {found}")
    return "; ".join(figures)


def imu_topic(folder: Path) -> str:
    """An emulated Go2, at rest, whose IMU is on a topic."""
    imu = {"site": "imu", "topic": "/imu", "max_age": 0.4}
    guard = {"state_timeout": 0.4, "servo_timeout": 0.4}
    robot = unitree.write_robot(folder / "go2", imu=imu, servo_rate=250, guard=guard)
    clock = FakeClock(folder)
    words = ("--robot", robot.path, "--policy", "go2_walk", "--driver", "unitree", "--emulate")
    faults = 0
    with running(*words, environment=clock.environment) as (_, operator):
        for _ in range(STEPS):
            clock.step(10)
            operator.pause(0.5)
            if operator.mode == "fault":
                faults += 1
                operator.call("reset")
                operator.reach("passive")
    return f"{faults} faults in {STEPS} steps of +10 s"


def ctrl_z(folder: Path) -> str:
    with running(*arm(folder)) as (process, operator):
        start(operator)
        for number in (signal.SIGTSTP, signal.SIGCONT):
            os.killpg(process.pid, number)
            operator.pause(1.0)
        return f"in {operator.mode}"


def blocked_output(folder: Path) -> str:
    """The log goes to a pipe that fills up while the robot stands."""
    ours, theirs = os.pipe()
    with open(ours), open(theirs), running(*arm(folder), output=theirs) as (_, operator):  # noqa: PTH123
        operator.call_when_ready("stand")
        operator.pause(1.0)
        filler = os.open(f"/proc/self/fd/{theirs}", os.O_WRONLY | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(filler, b"x")
        os.close(filler)
        states = operator.listen("JOINT_STATES")
        client = operator.node.create_client(Trigger, "start")
        operator.pause(1.0)
        client.call_async(Trigger.Request())  # its change of mode is logged
        operator.pause(1.0)
        states.clear()
        operator.pause(1.0)
        return f"{len(states)} joint states in the next second, in {operator.mode}"


def main() -> None:
    for case in (labels, imu_topic, ctrl_z, blocked_output):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{case.__name__}: {case(Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
