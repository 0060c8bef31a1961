"""Keeps a second node of one kind out of a namespace on this host."""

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


def claim(node: str, namespace: str) -> socket.socket:
    """Holds until the socket closes, which the kernel sees to however the process ends."""
    name = hashlib.sha256(f"{domain()}/{namespace.strip('/')}/{node}".encode()).hexdigest()
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0simreal/{name}")
    except OSError:
        lock.close()
        raise taken(node, namespace) from None
    return lock
