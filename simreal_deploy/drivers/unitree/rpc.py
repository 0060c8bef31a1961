"""Calls to the robot's services."""

import time
from collections.abc import Callable

from simreal_deploy.drivers.unitree import idl
from simreal_deploy.drivers.unitree.bus import POLL, DdsBus, rpc_topics

SWITCHER = "motion_switcher"
SPORT = "sport"
CHECK_MODE = 1001
SELECT_MODE = 1002
RELEASE_MODE = 1003
STAND_DOWN = 1005
OK = 0
BUSY = 7002
REPLY_TIMEOUT = 10.0  # s for an answer; Unitree's examples wait 5 to 10
RETRY_INTERVAL = 0.2  # s; either way may lose a packet, and each of our calls can be repeated
BACKLOG = 32  # the answers to other clients come on the same topic


class Client:
    def __init__(self, bus: DdsBus, service: str) -> None:
        requests, responses = rpc_topics(service)
        self._reader = bus.reader(responses, BACKLOG)
        self._writer = bus.writer(requests)

    def call(self, api: int, pause: Callable[[float], None] = time.sleep) -> tuple[int, str] | None:
        """The answer's status and text, or None if there is none. A busy service is asked again.

        `pause` passes the time between two looks.
        """
        request = idl.request(time.monotonic_ns(), api, "{}")
        deadline = time.monotonic() + REPLY_TIMEOUT
        due = 0.0
        outcome = None
        while (now := time.monotonic()) < deadline:
            if now >= due:
                self._writer.write(request)
                due = now + RETRY_INTERVAL
            pause(POLL)
            for answer in self._reader.take():
                if answer.header.identity == request.header.identity:
                    outcome = answer.header.status.code, answer.data
                    if outcome[0] != BUSY:
                        return outcome
                    request = idl.request(time.monotonic_ns(), api, "{}")
        return outcome
