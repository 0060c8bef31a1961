"""Locks on this host, which hold at once where DDS may take seconds to tell of a rival."""

import hashlib
import os
import socket

from simreal_deploy.common.errors import InputError


def domain() -> str:
    return os.environ.get("ROS_DOMAIN_ID") or "0"


def taken(node: str, namespace: str) -> InputError:
    return InputError(
        f"a {node} is already running in namespace /{namespace.strip('/')} of domain {domain()}; "
        "end it, or choose another namespace or ROS_DOMAIN_ID"
    )


def _address(name: str, domain_id: str) -> str:
    return f"\0simreal/{hashlib.sha256(f'{domain_id}/{name}'.encode()).hexdigest()}"


def lock(name: str) -> socket.socket | None:
    """None if it is held in this domain. It holds until the socket closes, as a kill does too."""
    held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        held.bind(_address(name, domain()))
    except OSError:
        held.close()
        return None
    return held


def claim(node: str, namespace: str) -> socket.socket:
    if (held := lock(f"{namespace.strip('/')}/{node}")) is None:
        raise taken(node, namespace)
    return held


def is_claimed(node: str, namespace: str, domain_id: str) -> bool:
    """It looks without taking the lock, and so is in nobody's way."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_address(f"{namespace.strip('/')}/{node}", domain_id)) == 0
