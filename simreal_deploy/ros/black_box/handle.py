"""robot_node's end of the black box."""

import contextlib
import json
import pickle
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.link import Link
from simreal_deploy.common.share import state_folder, user_path
from simreal_deploy.ros.black_box.messages import Over, Watch
from simreal_deploy.ros.config.run_options import RunOptions
from simreal_deploy.safety.modes import Fault, Mode
from simreal_deploy.servo import news
from simreal_deploy.servo.frames import CAPACITY
from simreal_deploy.servo.messages import Hello, Report
from simreal_deploy.servo.payloads import RobotInfo

# s for which robot_node stays for a writer, since a container ends with its first process.
# It is under the time after which a node counts as hung. A slower writer finishes by itself.
WRITE_TIMEOUT = 7.0


class RunDescription(NamedTuple):
    options: RunOptions
    folder: Path
    """Of all faults."""
    namespace: str
    node: str
    """robot_node's full name."""
    hardware: str
    """As /diagnostics names it."""
    hello: Hello
    info: RobotInfo


def faults_folder(options: RunOptions) -> Path:
    """An emulator's faults lie apart, so that no rehearsal displaces a real robot's."""
    if options.record_faults:
        return user_path(options.record_faults).absolute()
    return state_folder() / ("emulated_faults" if options.emulate else "faults")


class BlackBox:
    def __init__(self, run: RunDescription, ring: int) -> None:
        """`ring` is the descriptor that came with the servo process's `Hello`. It stays open."""
        self._link, self._keeper = Link.spawn("simreal_deploy.ros.black_box.keeper")
        watch = Watch(run.namespace, CAPACITY * run.hello.period, pickle.dumps(run))
        self._link.send(watch, descriptor=ring)

    def tell_of_loss(self, fault: Fault, reports: list[Report]) -> None:
        """In place of a servo process that has died or frozen."""
        now = time.monotonic_ns()
        self._link.send(news.Announced(news.MODE, Mode.FAULT.value, now))
        self._link.send(news.Announced(news.STATUS, json.dumps(reports), now))
        self._link.send(news.Announced(news.FAULT, str(fault), now))

    def close(self) -> None:
        self._link.send(Over())
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._keeper.wait(WRITE_TIMEOUT)
        self._link.close()
