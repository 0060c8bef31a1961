"""What an operator without a screen is told, by a robot's light and voice or a pad's rumble."""

from enum import Enum
from typing import NamedTuple


class Alert(Enum):
    """In order of priority."""

    FAULT = "fault"
    HEAT = "heat"
    BATTERY = "battery"
    REFUSAL = "refusal"


class Pulse(NamedTuple):
    """An edge of an alert's rhythm: the light or the rumble goes on, or off."""

    alert: Alert
    on: bool
    words: str = ""
    """For a robot that speaks. Only an alert's first pulse has any."""
