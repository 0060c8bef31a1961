"""What the console's keys ask for."""

from collections.abc import Sequence

from simreal_deploy.teleop.keystrokes import FADE_KEY, PASTED, STOP_KEY, ZERO_KEY
from simreal_deploy.teleop.velocity import Deflection

STEPS = 10  # from rest to the end of the policy's range
CONFIRM_WITHIN = 3.0  # s
SUSPEND_KEY = "\x1a"
_STEERING = {"w": (0, 1), "s": (0, -1), "a": (1, 1), "d": (1, -1), "q": (2, 1), "e": (2, -1)}
_AT_ONCE = {STOP_KEY: "estop", FADE_KEY: "stop", "r": "reset", ZERO_KEY: "halt"}
_CONFIRMED = {
    "1": "stand",
    "2": "start",
    "z": "release",
    "l": "gantry/lower",
    "k": "gantry/slacken",
    "h": "gantry/hoist",
}
_MEANINGS = {
    "release": "release the robot; it sinks unless something holds it",
    "gantry/lower": "lower the gantry",
    "gantry/slacken": "slacken the gantry",
    "gantry/hoist": "hoist the robot",
}
_CHOOSING = {"n": 1, "p": -1}
_NOTICES = {
    PASTED: "pasted text is ignored; press one key at a time",
    SUSPEND_KEY: "Ctrl-Z would take the stop key away; Ctrl-C leaves",
}


class Keyboard:
    """Whatever sets a robot in motion waits for Enter, which stray typing is unlikely to give."""

    def __init__(self) -> None:
        self._steps = [0, 0, 0]
        self._pending = ""
        self._choice = ""
        self._notice = ""
        self._pressed = 0.0
        self._policies: Sequence[str] = ()
        self._active = ""
        self._steerable = False

    def follow(self, policies: Sequence[str], active: str, *, steerable: bool) -> None:
        """A velocity never outlives the policy, or the period of running, that it was set for."""
        if active != self._active or not steerable:
            self.zero()
        self._policies = policies
        self._active = active
        self._steerable = steerable

    @property
    def deflection(self) -> Deflection:
        forward, left, turn = (steps / STEPS for steps in self._steps)
        return forward, left, turn

    def zero(self) -> None:
        self._steps = [0, 0, 0]

    def prompt(self, now: float) -> str:
        return self._notice if now - self._pressed < CONFIRM_WITHIN else ""

    def press(self, now: float, key: str) -> str:
        """Returns a service, "switch", "halt" for a zero velocity, or nothing."""
        key = key.lower()
        pending = self._pending if self.prompt(now) else ""
        self._pending = ""
        self._notice = _NOTICES.get(key, "")
        self._pressed = now
        if key in ("\r", "\n"):
            return pending
        if key in _AT_ONCE:
            self.zero()
            return _AT_ONCE[key]
        if key in _CONFIRMED:
            self._pending = _CONFIRMED[key]
            self._notice = f"press Enter to {_MEANINGS.get(self._pending, self._pending)}"
        elif key in _CHOOSING:
            self._choose(self._choice if pending == "switch" else self._active, _CHOOSING[key])
        elif key in _STEERING and self._steerable:
            axis, step = _STEERING[key]
            self._steps[axis] = min(max(self._steps[axis] + step, -STEPS), STEPS)
        elif key in _STEERING:
            self._notice = "steering needs a running policy that takes a velocity"
        return ""

    @property
    def choice(self) -> str:
        """The policy that "switch" is for."""
        return self._choice

    def _choose(self, after: str, step: int) -> None:
        if others := [
            name for name in rotation(self._policies, after, step) if name != self._active
        ]:
            self._pending = "switch"
            self._choice = others[0]
            self._notice = f"press Enter to switch to {self._choice}"
        else:
            self._notice = "there is no other policy"


def rotation(names: Sequence[str], after: str, step: int) -> list[str]:
    """All the names in alphabetical order, or with a step of -1 against it, ending on `after`."""
    ordered = sorted(names, reverse=step < 0)
    place = ordered.index(after) + 1 if after in ordered else 0
    return ordered[place:] + ordered[:place]
