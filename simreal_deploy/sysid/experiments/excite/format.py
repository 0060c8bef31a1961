"""Tells an operator what is about to be played."""

import numpy as np

from simreal_deploy.sysid.experiments.excite.trial import FittedExcitation

_COLUMNS = ("centre", "amplitude", "kp", "kd", "speed", "torque")


def summary(fitted: FittedExcitation) -> str:
    """One row for each joint, with the rehearsal's peak speed and torque against their limits."""
    excitation = fitted.excitation
    outcome = fitted.outcome
    stance = excitation.stance
    robot = excitation.stance.robot
    amplitude = np.abs(excitation.targets - stance.centre).max(axis=0)
    rows = [["joint", *_COLUMNS]]
    for at, name in enumerate(robot.joint_names):
        rows.append(
            [
                name,
                f"{stance.centre[at]:.3f}",
                f"{amplitude[at]:.3f}" if stance.moving[at] else "held",
                f"{stance.kp[at]:g}",
                f"{stance.kd[at]:g}",
                _peak(outcome.speed[at], robot.max_speed[at]),
                _peak(outcome.torque[at], robot.max_torque[at]),
            ]
        )
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"shrunk: {change}" for change in fitted.changes]
    for name, *cells in rows:
        lines.append("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]))
    played = ", ".join(part.name for part in excitation.parts)
    if robot.floating:
        played += ", hanging"
    return "\n".join([*lines, f"rehearsed with no contact, clamp or fault: {played}"])


def _peak(value: float, limit: float) -> str:
    return f"{value:.2f}" + (f" ({value / limit:.0%})" if np.isfinite(limit) else "")
