"""What the sticks and buttons of a gamepad or a remote ask for."""

import math
from typing import NamedTuple

from simreal_deploy.drivers.driver import Remote
from simreal_deploy.teleop.velocity import STILL, Deflection

STOP_BUTTON = "b"
SHIFT = "l1"
CHORDS = {
    "y": "stand",
    "x": "start",
    "a": "stop",
    "down": "reset",
    "right": "next",
    "left": "previous",
}
"""Each is pressed while SHIFT is held."""
DEAD_ZONE = 0.1  # of a stick's travel; a worn stick does not come back to zero


class PadInput(NamedTuple):
    request: str = ""
    deflection: Deflection = STILL


def _past_dead_zone(value: float) -> float:
    travel = (min(abs(value), 1.0) - DEAD_ZONE) / (1.0 - DEAD_ZONE)
    return math.copysign(travel, value) if travel > 0 else 0.0


class Pad:
    """One connection to a pad. Make a new `Pad` when a lost one reconnects.

    Apart from the stop button, nothing counts that was already held or pushed at the first reading.
    """

    def __init__(self) -> None:
        self._down: frozenset[str] | None = None
        self._shift_released = False
        self.centred = False
        """The sticks have been seen at rest, so none is stuck, or a trigger taken for a stick."""

    def read(self, reading: Remote) -> PadInput:
        down = reading.buttons
        pressed = frozenset() if self._down is None else down - self._down
        self._down = down
        self._shift_released |= SHIFT not in down
        if STOP_BUTTON in down:  # for as long as it is held, so that no reset outlasts it
            self.centred = False
            return PadInput("estop")
        return PadInput(self._chord(down, pressed), self._deflection(reading.sticks))

    def _chord(self, down: frozenset[str], pressed: frozenset[str]) -> str:
        if not (SHIFT in down and self._shift_released):
            return ""
        requests = [CHORDS[button] for button in pressed if button in CHORDS]
        if "stop" in requests:
            return "stop"
        # A palm on the buttons, or a diagonal on the D-pad, asks for nothing.
        return requests[0] if requests and len(down & CHORDS.keys()) == 1 else ""

    def _deflection(self, sticks: tuple[float, float, float, float]) -> Deflection:
        if not all(map(math.isfinite, sticks)):
            self.centred = False
            return STILL
        left_x, left_y, right_x, _ = sticks
        deflection = _past_dead_zone(left_y), _past_dead_zone(-left_x), _past_dead_zone(-right_x)
        self.centred |= deflection == STILL
        return deflection if self.centred else STILL
