"""Fault injection: the failures of link, motors and battery that `--mishap` can cause."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import matching
from simreal_deploy.common.schema import NotNegative, Section, parse

Fraction = Annotated[NotNegative, Field(le=1)]


class Mishaps(Section):
    drop: Fraction = 0.0
    """Fraction of the packets that are lost, in either direction."""
    corrupt: Fraction = 0.0
    """Fraction of the packets that are damaged, in either direction."""
    delay: Annotated[NotNegative, Field(le=10)] = 0.0
    """s that each packet takes, in either direction."""
    lose: Annotated[int, Field(ge=0)] = 0
    """The robot's next packets, this many, are lost."""
    silent: bool = False
    """The cable is out."""
    overheat: str = ""
    """Joints, as a pattern, whose motors read too hot."""
    mute: str = ""
    """Joints whose motors have dropped off the bus."""
    fail: str = ""
    """Joints whose motors report an error and give no torque."""
    switch_off: str = ""
    """Joints whose motors give no torque, and report no error."""
    board: Literal["", "motor_timeout", "mcu_timeout", "current"] = ""
    """What the main board of a Go2 or H1 reports."""
    battery_alarm: bool = False
    """The battery of a Go2 or H1 reports an alarm."""
    torso_imu: Literal["", "silent", "frozen"] = ""
    """What has become of a G1's second IMU."""
    freeze: str = ""
    """With ros2_control, joints whose motors take no command, and whose readings repeat."""
    inactive: bool = False
    """With ros2_control, the controller is deactivated."""
    battery: Annotated[NotNegative, Field(le=100)] | None = None
    """Percent to which the battery's charge jumps."""
    drain: NotNegative = 0.0
    """Percent of a full battery that is used up each second."""
    camera: Literal["", "frozen", "blank", "silent", "millimetres"] = ""
    """Simulated cameras repeat their pixels, send zeros, send nothing, or send depth in mm."""


class Change(NamedTuple):
    after: float | None
    """s after the policy starts; None for from the outset."""
    values: dict[str, object]


def check(values: dict[str, object], joint_names: Sequence[str]) -> None:
    mishaps = parse(Mishaps, values)
    for key in ("overheat", "mute", "fail", "switch_off", "freeze"):
        if pattern := getattr(mishaps, key):
            with located(field=key):
                matching(pattern, joint_names)


def parse_changes(text: str, joint_names: Sequence[str]) -> list[Change]:
    """From words such as `drop=0.05 overheat=knee@3 silent@8`."""
    changes = []
    for word in text.split():
        setting, timed, when = word.partition("@")
        key, valued, value = setting.partition("=")
        try:
            after = float(when) if timed else None
        except ValueError:
            after = math.nan
        with located(field="mishap"):
            if after is not None and not 0 <= after < math.inf:
                raise InputError(f"{word!r} needs seconds after its @, as in silent@8")
            changes.append(Change(after, {key: value if valued else True}))
            check(changes[-1].values, joint_names)
    return changes
