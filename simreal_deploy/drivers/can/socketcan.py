"""Compares a SocketCAN interface with the robot file. Only `ip link` can set its bitrates."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.can.settings import CanBusSettings

FD_MTU = 72  # bytes of a struct canfd_frame; an interface without `fd on` has 16
SAME_RATE = 0.02  # relative; a controller's clock may not divide into the rate that was asked for


def describe_link(channel: str) -> Mapping[str, Any]:
    """What iproute2 says of an interface. Empty if it cannot be asked."""
    command = ["ip", "-details", "-json", "link", "show", "dev", channel]
    try:
        output = subprocess.run(command, capture_output=True, check=True, timeout=2).stdout
        return dict(json.loads(output)[0])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return {}


def link_findings(channel: str, bus: CanBusSettings, link: Mapping[str, Any]) -> list[Finding]:
    if not link:
        text = f"{channel} was not checked, since `ip` does not describe it; install iproute2"
        return [Finding("warning", "interface", text)]
    found = list(_mismatches(channel, bus, link))
    return found or [Finding("ok", "interface", f"{channel} is up, and fits {bus.rates}")]


def _mismatches(channel: str, bus: CanBusSettings, link: Mapping[str, Any]) -> Iterator[Finding]:
    fd = f" dbitrate {bus.data_bitrate} fd on" if bus.data_bitrate else ""
    remedy = (
        f"correct the robot file, or run `sudo ip link set {channel} down` and "
        f"`sudo ip link set {channel} up type can bitrate {bus.bitrate}{fd}`"
    )
    if "UP" not in link["flags"]:
        yield failure("interface", f"{channel} is down; {remedy}")
        return
    if bus.data_bitrate and link["mtu"] < FD_MTU:
        yield failure("interface", f"{channel} is not set up for CAN FD; {remedy}")
    timings = link.get("linkinfo", {}).get("info_data", {})  # a virtual one has none
    for key, timing, stated in (
        ("bitrate", "bittiming", bus.bitrate),
        ("data_bitrate", "data_bittiming", bus.data_bitrate),
    ):
        actual = timings.get(timing, {}).get("bitrate") or timings.get(f"{timing}_bitrate")
        if stated and actual and abs(actual / stated - 1) > SAME_RATE:
            text = f"{channel} has a {key} of {actual}, not {stated}; {remedy}"
            # A slower bus than the period was worked out for would overflow.
            yield Finding("failure" if actual < stated else "warning", "interface", text)
    motors = len(bus.damiao) + len(bus.robstride)
    if 0 < link.get("txqlen", 0) < motors:
        text = f"{channel} queues {link['txqlen']} frames, but each tick sends {motors}"
        remedy = f"run `sudo ip link set {channel} txqueuelen 64`"
        yield Finding("warning", "interface", f"{text}; {remedy}")
