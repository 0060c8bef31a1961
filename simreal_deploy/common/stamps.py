"""ROS time, as whole nanoseconds."""

from typing import Any

NANOSECONDS = 10**9
GAINS_PREFIX = "gains@"
"""A command's frame_id is this prefix, followed by the stamp of its gains."""
STAMP_BYTES = slice(4, 12)
"""Where CDR puts the seconds and nanoseconds of a message that starts with a header."""


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec) * NANOSECONDS + int(message.header.stamp.nanosec)
