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


def lock(name: str) -> socket.socket | None:
    """None if it is held in this domain. It holds until the socket closes, as a kill does too."""
    held = socket.socket(socket.AF_UNIX)
    try:
        held.bind(f"\0simreal/{hashlib.sha256(f'{domain()}/{name}'.encode()).hexdigest()}")
    except OSError:
        held.close()
        return None
    return held


def claim(node: str, namespace: str) -> socket.socket:
    if (held := lock(f"{namespace.strip('/')}/{node}")) is None:
        raise taken(node, namespace)
    return held
