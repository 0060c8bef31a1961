"""What the sticks and buttons of a gamepad or a remote ask for."""

import math
from typing import NamedTuple

from simreal_deploy.common.chords import POLICY_CHORDS, SHIFTS
from simreal_deploy.drivers.driver import Remote
from simreal_deploy.teleop.velocity import STILL, Deflection

STOP_BUTTON = "b"
SHIFT = "l1"
CHORDS = {"y": "stand", "x": "start", "a": "stop", "down": "reset"}
"""Each is pressed while SHIFT is held."""
RELEASE = frozenset({SHIFT, "r1", "up"})
"""Held. It shares no button but SHIFT with `stop`, which a frightened operator keeps pressed."""
PRESSED = "pressed/"
HELD = "held/"
"""With a policy's chord, a request that the servo process turns into a switch."""
HOLD_TIME = 1.0  # s, to confirm a motion
RELEASE_TIME = 2.0  # s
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
        self._stuck: frozenset[str] = frozenset()
        self._holding: tuple[float, str] | None = None
        """When the buttons that are down will have been held for long enough, and for what."""
        self.centred = False
        """The sticks have been seen at rest, so none is stuck, or a trigger taken for a stick."""

    def read(self, now: float, reading: Remote) -> PadInput:
        down = reading.buttons
        before = down if self._down is None else self._down
        self._stuck = down if self._down is None else self._stuck & down
        self._down = down
        if down != before:
            self._holding = None
        if STOP_BUTTON in down:  # for as long as it is held, so that no reset outlasts it
            self.centred = False
            return PadInput("estop")
        request = self._chord(now, down - self._stuck, down - before)
        return PadInput(request or self._held(now), self._deflection(reading.sticks))

    def _chord(self, now: float, down: frozenset[str], pressed: frozenset[str]) -> str:
        if SHIFT in down and "a" in pressed:
            return "stop"
        if pressed and down == RELEASE:
            self._holding = now + RELEASE_TIME, "release"
        # A palm on the buttons, or a diagonal on the D-pad, asks for nothing.
        shifts = down & {SHIFT, *SHIFTS}
        buttons = down - shifts
        if len(shifts) != 1 or len(buttons) != 1 or not buttons <= pressed:
            return ""
        shift, button = *shifts, *buttons
        if shift == SHIFT:
            return CHORDS.get(button, "")
        if (chord := f"{shift}+{button}") not in POLICY_CHORDS:
            return ""
        self._holding = now + HOLD_TIME, HELD + chord
        return PRESSED + chord

    def _held(self, now: float) -> str:
        if self._holding is None or now < self._holding[0]:
            return ""
        _, request = self._holding
        self._holding = None
        return request

    def _deflection(self, sticks: tuple[float, float, float, float]) -> Deflection:
        if not all(map(math.isfinite, sticks)):
            self.centred = False
            return STILL
        left_x, left_y, right_x, _ = sticks
        deflection = _past_dead_zone(left_y), _past_dead_zone(-left_x), _past_dead_zone(-right_x)
        self.centred |= deflection == STILL
        return deflection if self.centred else STILL
