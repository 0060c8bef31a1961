"""Starts and ends the processes, on machines without `ros2 launch`."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Collection

from simreal_deploy.common.errors import Exit
from simreal_deploy.common.signals import ENDING_SIGNALS, Ending, end_with_parent, refuse_suspension
from simreal_deploy.common.streams import unblocked_output
from simreal_deploy.ros.console.output import Output
from simreal_deploy.ros.shutdown import ShutdownDeadline
from simreal_deploy.ros.stack import LaunchPlan

_PR_SET_CHILD_SUBREAPER = 36


def supervise(plan: LaunchPlan, *, console: bool = False) -> int:
    """Run until a signal, or the end of the first process. Gives the run's exit status.

    With `console`, the console is shown if there is a terminal.
    """
    with contextlib.closing(Output()) as output, unblocked_output():
        return _supervise(plan, output, console=console)


def _supervise(plan: LaunchPlan, output: Output, *, console: bool) -> int:
    processes = plan.processes
    ending = Ending.on_signals()
    refuse_suspension()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # an orphaned servo process becomes ours

    def prepare() -> None:
        end_with_parent()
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
        output.open(plan.namespace if console else None, processes[0].environment, ending)
        while not (ending or refused) and robot.poll() is None:
            output.attend()
            for name, child in list(others.items()):
                if child.poll() is not None and not ending:
                    del others[name]
                    refused |= child.returncode == Exit.BAD_INPUT and name not in optional
                    if not refused:
                        output.say(f"warning: {name} ended ({child.returncode})")
        attend = output.attend  # it has not failed, so the keys work through the stop too
    finally:
        _end([robot], ending, plan.namespace, attend)  # first: its stop needs the policy
        _end(others.values(), ending, plan.namespace, attend)
        if robot.returncode < 0:
            _await_orphans(plan.namespace, attend)
    if refused:
        return Exit.BAD_INPUT
    if robot.returncode not in tuple(Exit):
        output.say(f"error: robot_node ended ({robot.returncode})")
        return Exit.FAULT
    recorder = children.get("recorder_node")
    if recorder and recorder.returncode and not robot.returncode:
        output.say(
            f"error: the recording is not whole; recorder_node ended ({recorder.returncode})"
        )
        return Exit.FAULT
    return robot.returncode


def _end(
    children: Collection["subprocess.Popen[bytes]"],
    ending: Ending,
    namespace: str,
    attend: Callable[[], None],
) -> None:
    deadline = ShutdownDeadline(namespace)
    forwarded = None
    while any(child.poll() is None for child in children) and not deadline.has_passed():
        if forwarded != (number := ending.signal_to_forward):
            forwarded = number
            for child in children:
                child.send_signal(number)
                child.send_signal(signal.SIGCONT)
        attend()
    for child in children:
        child.kill()
        child.wait()


def _await_orphans(namespace: str, attend: Callable[[], None]) -> None:
    """Without robot_node, the servo process lowers the robot by itself. It is never killed."""
    deadline = ShutdownDeadline(namespace)
    with contextlib.suppress(ChildProcessError):
        while not deadline.has_passed():
            os.waitpid(-1, os.WNOHANG)
            attend()
