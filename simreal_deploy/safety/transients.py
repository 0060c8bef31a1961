"""Estimates how much a joint's speed may change before a newer command reaches its motor.

With `drive` the torque that is asked for at zero speed, as a fraction of the limit:

    jump(x) = |x - low_pass(x)|, filtered over the horizon
    agitation = mean over the joints of recent_peak(max(jump(drive), |drive| - 1))
    change = OWN recent_peak(jump(dq)) + SHARED max(agitation - CALM, 0)

The functions are compiled into the limiter's.
"""

from typing import Any

MEMORY = 0.3  # s; a robot that has just been shaken or has struck something will do so again
OWN = 1.5  # the next change may be this many times the largest recent one
# Thrashing joints shake a floating base and so each other, sooner than a delayed state can show it.
# On a fixed base that term is left out: it would take a stiff arm's damping at each large move.
SHARED = 20.0  # rad/s
CALM = 0.3  # a healthy gait's agitation is about 0.1, and twice that at half the torque limits
# Clipped to these, a glitch is soon forgotten.
LARGEST_SPEED = 100.0  # rad/s
LARGEST_DRIVE = 2.0  # torque limits
FIELDS = ("mean_speed", "speed_peak", "mean_drive", "drive_peak")
"""What is remembered of each joint."""


def clipped(value: float, largest: float) -> float:
    """NaN, from an overflow, counts as the largest."""
    return max(value, -largest) if value < largest else largest


def note_transients(joint: Any, speed: float, drive: float, lag: float, decay: float) -> float:
    """Update a joint's `FIELDS` by one tick, and give its part of the agitation.

    `lag` is exp(-period / horizon), or 0 at the first tick. `decay` is exp(-period / MEMORY).
    """
    speed = clipped(speed, LARGEST_SPEED)
    jump = lag * (speed - joint["mean_speed"])
    joint["mean_speed"] = speed - jump
    joint["speed_peak"] = max(decay * joint["speed_peak"], abs(jump))
    drive = clipped(drive, LARGEST_DRIVE)
    jump = lag * (drive - joint["mean_drive"])
    joint["mean_drive"] = drive - jump
    peak: float = max(decay * joint["drive_peak"], abs(jump), abs(drive) - 1.0)
    joint["drive_peak"] = peak
    return peak


def speed_change(joint: Any, agitation: float, shared: float) -> float:
    """rad/s. `shared` is SHARED on a floating base, and else zero."""
    change: float = OWN * joint["speed_peak"] + shared * max(agitation - CALM, 0.0)
    return change
