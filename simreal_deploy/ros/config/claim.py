"""Locks on this host, which hold at once where DDS may take seconds to tell of a rival."""

import hashlib
import os
import socket

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.link import hold

DISCOVERY_TIMEOUT = 5.0  # s before a node says which other is missing
START_TIMEOUT = 30.0  # s in its place, while that one is starting on this host


def domain() -> str:
    return os.environ.get("ROS_DOMAIN_ID") or "0"


def place(namespace: str) -> str:
    return f"namespace /{namespace.strip('/')} of ROS_DOMAIN_ID {domain()}"


def taken(node: str, namespace: str) -> InputError:
    return InputError(
        f"a {node} is already running in namespace /{namespace.strip('/')} of domain {domain()}; "
        "end it, or choose another namespace or ROS_DOMAIN_ID"
    )


def _address(name: str, domain_id: str) -> str:
    return f"\0simreal/{hashlib.sha256(f'{domain_id}/{name}'.encode()).hexdigest()}"


def lock(name: str) -> socket.socket | None:
    """None if it is held in this domain. It holds until the socket closes, as a kill does too."""
    return hold(_address(name, domain()))


def address_of(node: str, namespace: str, domain_id: str = "") -> str:
    return _address(f"{namespace.strip('/')}/{node}", domain_id or domain())


def servo_address(namespace: str) -> str:
    """Where the servo process listens."""
    return address_of("servo", namespace)


def policy_address(token: int, namespace: str) -> str:
    """Where a policy's process listens."""
    return address_of(f"policy {token}", namespace)


def claim(node: str, namespace: str) -> socket.socket:
    if (held := hold(address_of(node, namespace))) is None:
        raise taken(node, namespace)
    return held


def is_claimed(node: str, namespace: str, domain_id: str = "") -> bool:
    """It looks without taking the lock, and so is in nobody's way."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(address_of(node, namespace, domain_id)) == 0


def is_overdue(node: str, namespace: str, waited: float) -> bool:
    """Whether a node that has not appeared within `waited` s is worth a warning."""
    if waited < DISCOVERY_TIMEOUT:
        return False
    return waited > START_TIMEOUT or not is_claimed(node, namespace)
