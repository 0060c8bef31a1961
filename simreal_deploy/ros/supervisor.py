"""Starts and ends the processes, on machines without `ros2 launch`."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence

from simreal_deploy.common.errors import Exit
from simreal_deploy.common.signals import ENDING_SIGNALS, Ending
from simreal_deploy.ros.console.output import Output
from simreal_deploy.ros.stack import Process

SHUTDOWN_TIMEOUT = 10.0  # s for a node to end by itself
_PR_SET_PDEATHSIG = 1


def supervise(processes: Sequence[Process], console: str | None = None) -> int:
    """Run until a signal, or the end of the first process. Gives the run's exit status.

    `console` is the namespace to show the console for, if there is a terminal.
    """
    with contextlib.closing(Output()) as output:
        return _supervise(processes, output, console)


def _supervise(processes: Sequence[Process], output: Output, console: str | None) -> int:
    ending = Ending.on_signals()
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # were we killed, no robot walks on unattended
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)

    children = {
        name: subprocess.Popen(
            command,
            env=os.environ | extra | output.environment,
            stdin=subprocess.DEVNULL,
            stdout=output.stdout,
            stderr=output.stderr,
            preexec_fn=prepare,
        )
        for name, command, extra, _ in processes
    }
    optional = {each.name for each in processes if each.optional}
    robot, *_ = children.values()
    others = dict(list(children.items())[1:])
    refused = False
    attend: Callable[[], None] = lambda: time.sleep(0.05)  # noqa: E731
    try:
        output.open(console, processes[0].environment, ending)
        while not (ending or refused) and robot.poll() is None:
            output.attend()
            for name, child in list(others.items()):
                if child.poll() is not None and not ending:
                    del others[name]
                    refused |= child.returncode == Exit.BAD_INPUT and name not in optional
                    if not refused:
                        output.say(f"warning: {name} ended ({child.returncode})")
        attend = output.attend  # it has not failed, so the stop key works through the fade too
    finally:
        _end([robot], attend)  # first, so that the recorder sees it go
        _end(list(others.values()), attend)
    if refused:
        return Exit.BAD_INPUT
    if robot.returncode not in tuple(Exit):
        output.say(f"error: robot_node ended ({robot.returncode})")
        return Exit.FAULT
    return robot.returncode


def _end(children: Sequence["subprocess.Popen[bytes]"], attend: Callable[[], None]) -> None:
    for child in children:
        child.send_signal(signal.SIGTERM)
        child.send_signal(signal.SIGCONT)
    for child in children:
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT
        while child.poll() is None and time.monotonic() < deadline:
            attend()
        child.kill()
        child.wait()
