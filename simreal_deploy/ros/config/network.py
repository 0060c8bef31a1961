"""The DDS settings that our nodes run with. ROS reads them from the environment when it starts."""

import re
from collections.abc import MutableMapping
from enum import Enum, auto
from pathlib import Path

from simreal_deploy.common.errors import InputError, SimrealError
from simreal_deploy.common.share import share_folder
from simreal_deploy.ros.config.claim import domain

MAX_DOMAIN = 232  # the last whose DDS ports are below 65536
LAN_VARIABLE = "SIMREAL_LAN"
NAMESPACE_VARIABLE = "SIMREAL_NAMESPACE"
"""robot_node's, for those of its child processes that speak ROS."""
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_PROFILE, _OLD_PROFILE = PROFILE_VARIABLES
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_OLD_RANGE = "ROS_LOCALHOST_ONLY"
_HOST_FILE = "fastdds_host.xml"
_LAN_FILE = "fastdds_lan.xml"


class Release(Enum):
    HUMBLE = auto()
    JAZZY = auto()
    KILTED = auto()
    """Or later."""


def check_names(namespace: str) -> None:
    if not (domain().isdecimal() and int(domain()) <= MAX_DOMAIN):
        raise InputError(f"is {domain()!r}; use 0 to {MAX_DOMAIN}", field="ROS_DOMAIN_ID")
    if not re.fullmatch(r"/?|(/?[A-Za-z_]\w*)(/[A-Za-z_]\w*)*/?", namespace, re.ASCII):
        problem = f"{namespace!r} is no ROS name; use letters, digits, _ and /"
        raise InputError(problem, field="namespace")


def _disinherit(environment: MutableMapping[str, str]) -> set[str]:
    """Remove the profiles that a parent process of ours chose, and give their file names."""
    profiles = {name: Path(environment.get(name, "")) for name in PROFILE_VARIABLES}
    ours = [name for name, path in profiles.items() if path.parent == share_folder() / "config/dds"]
    return {Path(environment.pop(name)).name for name in ours}


def configure(environment: MutableMapping[str, str], middleware: str, release: Release) -> None:
    """Stay on this host unless SIMREAL_LAN=1, and do without Fast DDS's shared memory."""
    # The host's profile has taken the place of the user's own setting to stay local, if any.
    lan = _HOST_FILE not in _disinherit(environment) and environment.get(LAN_VARIABLE) == "1"
    if not lan:
        for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
            environment.pop(name, None)
    if "fastrtps" not in middleware or environment.get(_PROFILE) or environment.get(_OLD_PROFILE):
        if not lan:
            environment.update(
                {_OLD_RANGE: "1"} if release is Release.HUMBLE else {_RANGE: "LOCALHOST"}
            )
        return
    local = environment.get(_RANGE) == "LOCALHOST" or environment.get(_OLD_RANGE) == "1"
    if environment.get(_RANGE) == "OFF" or (local and environment.get("ROS_STATIC_PEERS")):
        return  # a set-up that neither of our profiles expresses
    local |= not lan
    profile = share_folder() / "config/dds" / (_HOST_FILE if local else _LAN_FILE)
    if not profile.is_file():  # Fast DDS would go on without it, on every interface
        raise SimrealError(f"{profile} is missing; install the package again")
    environment[_PROFILE] = str(profile)
    if release is not Release.KILTED:  # which warns of this name
        environment[_OLD_PROFILE] = str(profile)
    if local:  # ROS's own way to stay local would add shared memory back
        environment.pop(_OLD_RANGE, None)
        environment[_RANGE] = "SYSTEM_DEFAULT"
