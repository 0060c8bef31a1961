"""Whether an operator is at a control that can stop the robot."""

PRESENCE_PERIOD = 0.1  # s between a control's messages on operator/present
PRESENCE_TIMEOUT = 1.0  # s without one; a busy computer may hold up a few
# s for which a key shows that somebody is at the console. A terminal's own answers do not: tmux,
# screen and mosh give them in the user's place, long after the link has died.
KEY_TIMEOUT = 3.0
HOW_TO_ATTEND = (
    "switch on the robot's remote or a gamepad, "
    f"or press a key in the console every {KEY_TIMEOUT:g} s"
)


class Presence:
    def __init__(self) -> None:
        self._heard: dict[str, float] = {}

    def hear(self, now: float, control: str) -> None:
        self._heard = {name: self._heard[name] for name in self.controls(now)} | {control: now}

    def controls(self, now: float) -> list[str]:
        """The names of those that are attended."""
        heard = self._heard
        return sorted(name for name in heard if now - heard[name] < PRESENCE_TIMEOUT)
