"""The commands of a capture's runs."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats

SPEEDS = np.array([0.5, 0.3, 0.5])  # m/s and rad/s, within nearly every training's ranges
LARGEST = 3.0  # reached for a moment, to show a clamp
LEAD = 3.0  # s at the script's own command, in which it may still be standing up
HOLD = 2.0  # s at one command
SETTLED = 0.4  # of that time has passed before the velocity is measured
RAMP = 0.1  # s
_SMALL = np.geomspace(0.004, 0.35, 40)  # steps of 12% tell a round threshold from the next


class Schedule(NamedTuple):
    values: Floats
    """(ticks, levers)."""
    steady: Flags
    """The ticks at which the robot has had time to follow."""


def steps(start: Floats, levels: list[Floats], period: float, haste: float = 1.0) -> Schedule:
    """From `start`, each level in turn. `haste` shortens the times."""
    hold = max(round(HOLD / period / haste), 4)
    rows = [np.tile(start, (max(round(LEAD / period / haste), 6), 1))]
    steady = [np.zeros(len(rows[0]), bool)]
    ramp = np.minimum(np.arange(1, hold + 1) / max(RAMP / period / haste, 3), 1.0)[:, None]
    for level in levels:
        rows.append(rows[-1][-1] * (1 - ramp) + level * ramp)
        steady.append(np.arange(hold) >= SETTLED * hold)
    return Schedule(np.vstack(rows), np.concatenate(steady))


def tour(start: Floats, period: float, haste: float, through_script: list[bool]) -> Schedule:
    """Each axis forth and back, so that the robot stays near where it began.

    The script's own code may treat small and large commands apart. To show that, each axis and
    then all together creep up from a standstill, and last, as the robot may fall, rise steeply.
    """
    axes = np.diag(SPEEDS)
    # An axis that the script does not see may need another to keep its gait going.
    bases = [axes[0] * 0.6 * (through_script[0] and not seen) for seen in through_script]
    levels = [
        base + sign * axis for base, axis in zip(bases, axes, strict=True) for sign in (1, -1)
    ]
    values, steady = steps(start, levels, period, haste)
    if not any(through_script):
        return Schedule(values, steady)
    directions = [*np.eye(3), np.array([-0.6, -0.48, -0.64])]
    stride = int(np.ceil(haste))
    rows = [values]
    for count, direction in enumerate(directions):
        rows += [
            np.zeros(((13 + 4 * count) // stride + 2, 3)),
            np.outer(_SMALL[::stride], direction),
        ]
    steep = np.linspace(0.6, LARGEST, max(9 // stride, 2))
    rows += [np.outer(sign * steep, axis) for axis in np.eye(3) for sign in (1, -1)]
    rows += [np.outer(steep, directions[-1]), np.zeros((3, 3))]
    values = np.vstack(rows)
    return Schedule(values, np.pad(steady, (0, len(values) - len(steady))))
