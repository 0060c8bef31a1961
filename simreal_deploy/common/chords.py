"""The chord of a gamepad or remote that switches to a policy, such as r1+up."""

from simreal_deploy.common.errors import InputError, listed

SHIFTS = ("r1", "r2", "l2")
"""L1 is for the modes."""
BUTTONS = ("up", "right", "down", "left", "y", "a", "x")
"""B is the stop button."""
WALK = "r1+x"
"""Back to walking, as in Unitree's own controllers."""
POLICY_CHORDS = tuple(f"{shift}+{button}" for shift in SHIFTS for button in BUTTONS)
_XBOX_NAMES = {"rb": "r1", "rt": "r2", "lt": "l2"}


def parse_chord(text: str) -> str:
    """One of POLICY_CHORDS, from a text such as "LT + Down"."""
    shift, _, button = "".join(text.lower().split()).partition("+")
    if (chord := f"{_XBOX_NAMES.get(shift, shift)}+{button}") not in POLICY_CHORDS:
        raise InputError(
            f"{text!r} is no chord for a policy; join one of {listed(SHIFTS)} "
            f"to one of {listed(BUTTONS)}, as in r1+up"
        )
    return chord
