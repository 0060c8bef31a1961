"""Prints the confidence intervals to expect of a fit, with the designed motion and without it."""

import numpy as np

from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import DELAYS
from simreal_deploy.sysid.core.uncertainty import CONFIDENCE, DEVIATIONS, PRIOR
from simreal_deploy.sysid.experiments.explore.design import Aim
from simreal_deploy.sysid.experiments.explore.explore import Explored

UNIDENTIFIED = 0.8  # of the prior's variance


def summary(found: Explored, space: Space, criterion: Aim, usual_name: str, tick: float) -> str:
    """Commands are sampled once a `tick`, in s, which adds tick^2 / 12 to a delay's variance."""
    motions = {usual_name: found.usual, "explored": found.variances}
    known = {name: variances for name, variances in motions.items() if variances is not None}
    half_widths = DEVIATIONS * np.sqrt(list(known.values())) * (space.high - space.low)
    half_widths = np.hypot(half_widths, DEVIATIONS * tick / 12**0.5 * np.isin(space.labels, DELAYS))
    width = max(map(len, space.labels))
    lines = [
        f"least half-width of each {CONFIDENCE:.0%} interval; a fit's is wider, and may not gain",
        " " * width + "".join(f"{name:>11}" for name in known),
    ]
    for at, label in enumerate(space.labels):
        remark = "  not aimed at" if not criterion.chosen[at] else ""
        remark += "  barely identifiable" if found.variances[at] > UNIDENTIFIED / PRIOR else ""
        lines.append(
            label.ljust(width) + "".join(f"{x:11.2g}" for x in half_widths[:, at]) + remark
        )
    if found.usual is None:
        lines.append(f"no {usual_name} motion got through, so there is none to compare with")
    else:
        ratio = np.sqrt(
            found.variances[criterion.chosen].sum() / found.usual[criterion.chosen].sum()
        )
        change = f"{abs(1 - ratio):.0%} {'lower' if ratio < 1 else 'higher'}"
        lines.append(
            f"least possible error, over the ranges: {change} than with {usual_name} motion"
        )
    return "\n".join([*lines, *found.notes])
