"""The order in which a run's processes end: the robot comes to rest first, however long it takes.

From an ending signal until the servo process has ended, robot_node holds a lock on this host; if
robot_node dies, the servo process does. The other nodes stay while it is held, and whoever started
them counts no time against them.
"""

import socket
import time
from collections.abc import Callable

from simreal_deploy.ros.config.claim import address_of, claim, domain, is_claimed

SHUTDOWN_TIMEOUT = 10.0  # s for a node to end by itself, once the robot is at rest
SIGNAL_DELAY = 1.0  # s by which robot_node may act on a signal later than another node
PARENT_VARIABLE = "SIMREAL_PARENT"
"""The id of the process whose death is to end a node."""
_STOP = "stop"


def announce_stop(namespace: str) -> socket.socket:
    """It lasts until the socket is closed."""
    return claim(_STOP, namespace)


def stop_lock(namespace: str) -> str:
    return address_of(_STOP, namespace)


def outlive_robot(namespace: str, attend: Callable[[], None] = lambda: time.sleep(0.02)) -> None:
    """After a signal, wait for the end of a robot_node on this host that has had one too."""
    deadline = time.monotonic() + SIGNAL_DELAY
    while is_claimed(_STOP, namespace, domain()) or (
        time.monotonic() < deadline and is_claimed("robot_node", namespace, domain())
    ):
        attend()


class ShutdownDeadline:
    """Tells when nodes that were asked to end have hung. Time runs from the first question."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._domain = domain()  # by the end, a launch file's scope may have changed it
        self._since: float | None = None

    def restart(self) -> None:
        self._since = None

    def has_passed(self) -> bool:
        if self._since is None or is_claimed(_STOP, self._namespace, self._domain):
            self._since = time.monotonic()
        return time.monotonic() - self._since > SHUTDOWN_TIMEOUT
