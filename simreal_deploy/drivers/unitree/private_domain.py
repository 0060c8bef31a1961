"""A DDS domain on loopback that nothing else on this computer uses."""

import os
import random
import socket

from simreal_deploy.common.errors import DriverError

# Their ports lie outside Linux's ephemeral range, and the low numbers are left to ROS.
CANDIDATES = (*range(70, 102), *range(215, 232))
PORT_BASE, PORTS_PER_DOMAIN, FIRST_PARTICIPANT = 7400, 250, 10  # from the RTPS standard


def claim_domain() -> tuple[int, socket.socket]:
    """It is ours until the socket is closed, or the process ends."""
    # At random, so that a new emulator seldom meets the leftovers of one that has just ended.
    for domain in random.SystemRandom().sample(CANDIDATES, len(CANDIDATES)):
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        port = PORT_BASE + PORTS_PER_DOMAIN * domain
        claim = socket.socket()
        try:
            claim.bind(("127.0.0.1", port))  # TCP, which DDS does not use
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", port + FIRST_PARTICIPANT))
        except OSError:
            claim.close()
        else:
            return domain, claim
    raise DriverError("no DDS domain is free for the emulator; end some of those that run")
