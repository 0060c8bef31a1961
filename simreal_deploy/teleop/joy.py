"""Reads a gamepad from Joy messages: recognises its layout, and detects its loss."""

from collections.abc import Callable, Sequence

from simreal_deploy.teleop.layouts import LAYOUTS, STOP_INDEX, choose
from simreal_deploy.teleop.pad import Pad
from simreal_deploy.teleop.velocity import STILL, Deflection

LOST_AFTER = 0.5  # s: ten of the repeats that ROS's nodes send by default


class Joy:
    def __init__(self, choice: str, log: Callable[[str], None]) -> None:
        self._choice = choice
        self._log = log
        self._shape: tuple[int, int] | None = None
        self._pad: Pad | None = None
        self._last_message = 0.0
        self._layout = ""
        self.deflection: Deflection = STILL

    @property
    def problem(self) -> str:
        """Why a pad that has sent messages does not steer."""
        if self._shape is None:
            return ""
        if not self._layout:
            return "unknown layout"
        if self._pad is None:
            return "lost"
        return "" if self._pad.centred else "centre the sticks"

    @property
    def connected(self) -> bool:
        return self._pad is not None

    @property
    def state(self) -> str:
        """Empty until the first message."""
        return self.problem or self._layout

    def take(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> str:
        """Returns the request that this message makes, if any."""
        self._last_message = now
        if (shape := (len(axes), len(buttons))) != self._shape:
            self._shape = shape
            self._pad = None
            self.deflection = STILL
            self._layout, text = choose(self._choice, *shape)
            self._log(text)
        if not self._layout:
            return "estop" if len(buttons) > STOP_INDEX and buttons[STOP_INDEX] else ""
        self._pad = self._pad or Pad()
        request, self.deflection = self._pad.read(now, LAYOUTS[self._layout].read(axes, buttons))
        return request

    def goes_missing(self, now: float) -> bool:
        """True once for each loss."""
        if self._pad is None or now - self._last_message < LOST_AFTER:
            return False
        self._pad = None
        self.deflection = STILL
        return True
