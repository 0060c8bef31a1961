"""The DDS settings that our nodes run with. ROS reads them from the environment when it starts."""

import contextlib
import re
from collections.abc import Iterator, Mapping, MutableMapping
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
STARTED_FAST_DDS = "rmw_fastrtps, started"
"""Stands for the middleware of a process that has had a node. Fast DDS reads no further profile."""
_PROFILE, _OLD_PROFILE = PROFILE_VARIABLES
_CYCLONE_URI = "CYCLONEDDS_URI"
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_OLD_RANGE = "ROS_LOCALHOST_ONLY"
# Each can name another host, whatever the range or the profile says.
_PEER_VARIABLES = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
)
# Fast DDS would read these from the working directory, after our profile.
_FOLDER_PROFILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
_ADD_LAN = f"add --lan (lan:=true, or {LAN_VARIABLE}=1), which leaves the network to your settings"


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


def obstacle(environment: Mapping[str, str], middleware: str) -> InputError | None:
    """What keeps us from confining this middleware to the host, if anything does."""
    if "cyclonedds" in middleware:
        return None
    if "fastrtps" not in middleware:
        problem = f"{middleware} cannot be kept on this host; use Fast DDS or Cyclone DDS, or "
        return InputError(problem + _ADD_LAN, field="RMW_IMPLEMENTATION")
    for name in _users_profiles(environment):
        problem = (
            f"{environment[name]} would replace the profile that keeps ROS on this host; "
            f"unset this variable, or {_ADD_LAN}"
        )
        return InputError(problem, field=name)
    return None


def describe_reach(environment: Mapping[str, str], lan_reason: str, *, hardware: bool) -> list[str]:
    """What to tell the user before a run. Raises if the run cannot stay on the host, but has to.

    `lan_reason` is empty for a run that stays. The middleware is taken from the environment, which
    saves loading it; each node checks again with the one that it has loaded.
    """
    if lan_reason:
        return [
            f"ROS is open to the network, since {lan_reason}: whoever your ROS settings let into "
            f"domain {domain()} can start the robot"
        ]
    middleware = environment.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if refusal := obstacle(environment, middleware):
        raise refusal
    unused = [name for name in _PEER_VARIABLES if environment.get(name)]
    if "cyclonedds" not in middleware:
        unused += [name for name in _FOLDER_PROFILES if Path(name).is_file()]
    elif environment.get(_CYCLONE_URI):
        unused.append(_CYCLONE_URI)
    if not (hardware or unused):
        return []
    without = f", so our nodes do without your {' and '.join(unused)}" if unused else ""
    return [f"ROS stays on this host{without}; --lan (lan:=true) lets other hosts in"]


def configure(environment: MutableMapping[str, str], middleware: str, release: Release) -> None:
    """Stay on this host unless SIMREAL_LAN=1, and do without Fast DDS's shared memory."""
    for name in set(PROFILE_VARIABLES) - set(_users_profiles(environment)):
        environment.pop(name, None)  # a parent process of ours chose it
    if environment.get(LAN_VARIABLE) != "1":
        if refusal := obstacle(environment, middleware):
            raise refusal
        _confine(environment, middleware, release)
        return
    takes_profile = "fastrtps" in middleware and middleware != STARTED_FAST_DDS
    if not takes_profile or _users_profiles(environment) or environment.get(_RANGE) == "OFF":
        return
    if environment.get(_RANGE) != "LOCALHOST" and environment.get(_OLD_RANGE) != "1":
        _use_profile(environment, "fastdds_lan.xml", release)
    elif not environment.get("ROS_STATIC_PEERS"):  # neither of our profiles expresses peers
        _confine(environment, middleware, release)


@contextlib.contextmanager
def configured(
    environment: MutableMapping[str, str], middleware: str, release: Release
) -> Iterator[None]:
    """Make the process's first node inside, since only then does rmw_cyclonedds read its URI.

    The user's URI comes back afterwards: a driver may reach its robot by it.
    """
    users = environment.get(_CYCLONE_URI)
    configure(environment, middleware, release)
    try:
        yield
    finally:
        environment.pop(_CYCLONE_URI, None)
        if users is not None:
            environment[_CYCLONE_URI] = users


def _confine(environment: MutableMapping[str, str], middleware: str, release: Release) -> None:
    environment[LAN_VARIABLE] = "0"  # for child processes, which no longer see the user's range
    for name in _PEER_VARIABLES:
        environment.pop(name, None)
    if middleware == STARTED_FAST_DDS:
        environment.update(
            {_OLD_RANGE: "1"} if release is Release.HUMBLE else {_RANGE: "LOCALHOST"}
        )
        return
    # ROS's own ways to stay local give Fast DDS its shared memory back. To Cyclone they give a
    # configuration ahead of ours, and with the loopback named twice, it does not start.
    environment.pop(_OLD_RANGE, None)
    environment[_RANGE] = "SYSTEM_DEFAULT"
    if "cyclonedds" in middleware:
        # Cyclone adds up the interfaces and peers of all its sources, so the user's has to go.
        environment[_CYCLONE_URI] = f"file://{_shipped('cyclonedds_host.xml')}"
    else:
        environment["SKIP_DEFAULT_XML_FILE"] = "1"
        _use_profile(environment, "fastdds_host.xml", release)


def _users_profiles(environment: Mapping[str, str]) -> list[str]:
    """The variables that name a Fast DDS profile other than ours."""
    ours = (share_folder() / "config/dds").resolve()
    given = [name for name in PROFILE_VARIABLES if environment.get(name)]
    return [name for name in given if Path(environment[name]).parent.resolve() != ours]


def _use_profile(environment: MutableMapping[str, str], name: str, release: Release) -> None:
    environment[_PROFILE] = str(_shipped(name))
    if release is not Release.KILTED:  # which warns of this name
        environment[_OLD_PROFILE] = environment[_PROFILE]


def _shipped(name: str) -> Path:
    path = share_folder() / "config/dds" / name
    if not path.is_file():  # Fast DDS would go on without it, on every interface
        raise SimrealError(f"{path} is missing; install the package again")
    return path
