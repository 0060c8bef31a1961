"""policy_node: runs a policy in this process, and its ROS node in a child."""

import functools
import math
import multiprocessing
import signal
import socket
import sys
import time
from typing import Any

from simreal_deploy.common.errors import Exit, SimrealError
from simreal_deploy.common.link import Link
from simreal_deploy.common.real_time import defer_garbage, yield_if_runaway
from simreal_deploy.common.signals import Ending, end_with_parent
from simreal_deploy.common.streams import unblocked_output
from simreal_deploy.ros import shutdown
from simreal_deploy.ros.nodes import runner
from simreal_deploy.ros.nodes.policy_bridge import PolicyBridge
from simreal_deploy.ros.policy import messages
from simreal_deploy.ros.policy.loop import PolicyLoop

BRIDGE_TIMEOUT = 5.0  # s for the bridge to publish what is left, and end


def _connected_bridge(loop: Link, node: Any, ending: Ending) -> PolicyBridge:
    bridge = PolicyBridge(node, ending, loop)
    while not isinstance(first := loop.receive(1.0), messages.Description):
        if loop.closed or isinstance(first, messages.End):  # the loop has said why
            raise SystemExit
    bridge.connect(first)
    return bridge


def _run_bridge(ours: socket.socket, theirs: socket.socket) -> None:
    ours.close()
    end_with_parent(signal.SIGKILL)
    kind = functools.partial(_connected_bridge, Link(theirs))
    sys.exit(runner.run("policy_node", kind, alone=False))


def _run_loop(bridge: Link, ending: Ending) -> None:
    try:
        given = bridge.expect(messages.Options, math.inf, "the bridge")
    except SimrealError:  # it has said why
        return
    loop = PolicyLoop(bridge, given)
    defer_garbage()
    while not (loop.robot or ending or bridge.closed):
        loop.attend()
    if loop.robot:
        loop.notes += given.options.real_time.resolved(simulated=loop.robot.simulated).for_policy()
        yield_if_runaway(loop.notes.append, time.thread_time)
    while not (ending or bridge.closed):
        loop.attend()
    if ending:
        shutdown.outlive_robot(given.namespace, loop.attend)
    loop.see_robot_out()
    loop.outlets.drain(BRIDGE_TIMEOUT)


@unblocked_output()
def main() -> int:
    ending = runner.take_signals()
    ours, theirs = Link.ends()
    # A fork, before any thread has started, spares the bridge its imports and shares their memory.
    child = multiprocessing.get_context("fork").Process(target=_run_bridge, args=(ours, theirs))
    child.start()
    theirs.close()
    bridge = Link(ours)
    try:
        _run_loop(bridge, ending)
    except SimrealError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status
    finally:
        bridge.send(messages.End())
        bridge.drain(BRIDGE_TIMEOUT)
        child.join(BRIDGE_TIMEOUT)
        child.kill()
        child.join()
    return Exit(child.exitcode) if child.exitcode in tuple(Exit) else Exit.FAULT


if __name__ == "__main__":
    sys.exit(main())
