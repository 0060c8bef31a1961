"""The emulator's light and voice: it answers their service, and prints what a bystander notices."""

import json
import math
import sys
from typing import Any

from simreal_deploy.drivers.unitree import idl, indicators, rpc
from simreal_deploy.drivers.unitree.emulated_controller import BAD_PARAMETER, NOT_IMPLEMENTED

STEADY = 1.1  # s without a change, after which the flashes so far are told
LONG_FLASH = 0.6  # s


class EmulatedIndicator:
    """It serves whether or not the vendor's controller is released."""

    def __init__(self) -> None:
        self.light: tuple[int, ...] = (0,)
        """A Go2's brightness, or a G1's red, green and blue."""
        self._changed = -math.inf
        self._flashes: list[tuple[str, float]] = []
        """What the light showed since it last was steady, and for how many s."""
        self._look = ""

    def answer(self, service: str, request: Any, now: float) -> Any:
        call = service, request.header.identity.api_id
        try:
            given = json.loads(request.parameter)
            if call == (indicators.VUI, indicators.GET_BRIGHTNESS):
                return idl.response(request, rpc.OK, json.dumps({"brightness": self.light[0]}))
            if call == (indicators.VUI, indicators.SET_BRIGHTNESS):
                level = _whole(given["brightness"], indicators.BRIGHTEST)
                self._change((level,), f"the head lamp flashes at level {level}", now)
            elif call == (indicators.VOICE, indicators.SET_COLOUR):
                colour = tuple(_whole(given[part], 255) for part in "RGB")
                self._change(colour, f"the light strip flashes #{bytes(colour).hex()}", now)
            elif call == (indicators.VOICE, indicators.SPEAK):
                _whole(given["speaker_id"], indicators.ENGLISH)
                _tell(f"the robot says {given['text']!r}")
            else:
                return idl.response(request, NOT_IMPLEMENTED)
        except (ValueError, KeyError, TypeError):
            return idl.response(request, BAD_PARAMETER)
        return idl.response(request, rpc.OK)

    def tick(self, now: float) -> None:
        if self._flashes and now - self._changed > STEADY:
            pulses = self._flashes[::2]
            rhythm = ", ".join("long" if time > LONG_FLASH else "short" for _, time in pulses)
            _tell(f"{pulses[0][0]}: {rhythm}")
            self._flashes = []

    def _change(self, light: tuple[int, ...], look: str, now: float) -> None:
        self.tick(now)
        if now - self._changed <= STEADY:
            self._flashes.append((self._look, now - self._changed))
        self.light = light
        self._look = look
        self._changed = now


def _whole(value: object, most: int) -> int:
    if not (isinstance(value, int) and 0 <= value <= most):
        raise ValueError(value)
    return value


def _tell(text: str) -> None:
    print(f"emulator: {text}", file=sys.stderr)
