"""Where each stick and button is in a sensor_msgs/Joy.

The places are those of SDL 2's mappings for Linux. ROS's nodes negate SDL's axes, so that left and
forward are positive, and joy_node appends the D-pad as two more axes.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.drivers.driver import Remote

AUTO = "auto"
OFF = "off"
STOP_INDEX = 1  # B or circle, in every layout here


class PadLayout(NamedTuple):
    description: str
    sticks: tuple[int, int, int, int]
    """The axes of left x, left y, right x and right y."""
    buttons: Mapping[str, int]
    triggers: tuple[int, int]
    """The axes of L2 and R2. Each is -1 when it is pulled, and 0 or 1 at rest."""
    hat: int | None
    """The first of the D-pad's two axes, unless it is among the buttons."""
    shape: tuple[int, int] | None
    """The counts of axes and buttons by which it is recognised, if no other common pad has them."""

    def fits(self, axes: int, buttons: int) -> bool:
        last_axis = max(*self.sticks, *self.triggers) if self.hat is None else self.hat + 1
        return axes > last_axis and buttons > max(self.buttons.values())

    def read(self, axes: Sequence[float], buttons: Sequence[int]) -> Remote:
        down = {name for name, index in self.buttons.items() if buttons[index]}
        triggers = zip(("l2", "r2"), self.triggers, strict=True)
        down |= {name for name, index in triggers if axes[index] < -0.5}
        if self.hat is not None:
            across = axes[self.hat]
            along = axes[self.hat + 1]
            dpad = {"left": across, "right": -across, "up": along, "down": -along}
            down |= {name for name, value in dpad.items() if 0.5 < value <= 1.0}
        left_x, left_y, right_x, right_y = (axes[index] for index in self.sticks)
        return Remote((-left_x, left_y, -right_x, right_y), frozenset(down))


_FACE = {"a": 0, "b": STOP_INDEX, "x": 2, "y": 3}
LAYOUTS = {
    "game_controller": PadLayout(
        "any pad on game_controller_node",
        sticks=(0, 1, 2, 3),
        buttons=_FACE | {"l1": 9, "r1": 10, "up": 11, "down": 12, "left": 13, "right": 14},
        triggers=(4, 5),
        hat=None,
        shape=(6, 21),
    ),
    "xbox": PadLayout(
        "an Xbox pad on joy_node, by cable",
        sticks=(0, 1, 3, 4),
        buttons=_FACE | {"l1": 4, "r1": 5},
        triggers=(2, 5),
        hat=6,
        shape=(8, 11),
    ),
    "xbox_bluetooth": PadLayout(
        "an Xbox pad on joy_node, by Bluetooth",
        sticks=(0, 1, 2, 3),
        buttons=_FACE | {"x": 3, "y": 4, "l1": 6, "r1": 7},
        triggers=(5, 4),
        hat=6,
        shape=None,
    ),
    "playstation": PadLayout(
        "a PS4 or PS5 pad on joy_node",
        sticks=(0, 1, 3, 4),
        buttons=_FACE | {"x": 3, "y": 2, "l1": 4, "r1": 5},
        triggers=(2, 5),
        hat=6,
        shape=(8, 13),
    ),
}
CHOICES = (AUTO, *LAYOUTS, OFF)


def check_choice(choice: str) -> str:
    if choice not in CHOICES:
        raise InputError(unknown("layout", choice, CHOICES), field="gamepad")
    return choice


def choose(choice: str, axes: int, buttons: int) -> tuple[str, str]:
    """The name of the layout for a message of this shape, or "" if none; and a line for the log."""
    shape = f"{axes} axes and {buttons} buttons"
    if choice == AUTO:
        for name, layout in LAYOUTS.items():
            if layout.shape == (axes, buttons):
                return name, f"assumed: joy is {layout.description}, since it has {shape}"
    elif LAYOUTS[choice].fits(axes, buttons):
        return choice, f"joy is read as {LAYOUTS[choice].description}"
    problem = "no layout is known by" if choice == AUTO else f"too few for {choice}:"
    return "", (
        f"joy is ignored, but for button {STOP_INDEX} as estop ({problem} {shape}); "
        f"use game_controller_node, or set gamepad to one of: {', '.join(LAYOUTS)}"
    )
