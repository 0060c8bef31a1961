"""Tells what a fit can be expected to find, with the motion and without it."""

import numpy as np

from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import DELAYS
from simreal_deploy.sysid.core.uncertainty import CONFIDENCE, DEVIATIONS, PRIOR
from simreal_deploy.sysid.experiments.explore.design import Aim
from simreal_deploy.sysid.experiments.explore.explore import Explored

UNSEEN = 0.8  # of the variance that a range alone leaves


def summary(found: Explored, space: Space, aim: Aim, usual_name: str, tick: float) -> str:
    """No delay is told more closely than the `tick`, in s, at which commands are taken."""
    arms = {usual_name: found.usual, "explored": found.variances}
    known = {name: own for name, own in arms.items() if own is not None}
    reaches = DEVIATIONS * np.sqrt(list(known.values())) * (space.high - space.low)
    reaches = np.hypot(reaches, DEVIATIONS * tick / 12**0.5 * np.isin(space.labels, DELAYS))
    width = max(map(len, space.labels))
    lines = [
        f"half of each {CONFIDENCE:.0%} interval, at best; a fit's is wider, and may not gain",
        " " * width + "".join(f"{name:>11}" for name in known),
    ]
    for at, label in enumerate(space.labels):
        remark = "  not aimed at" if not aim.chosen[at] else ""
        remark += "  hardly shows" if found.variances[at] > UNSEEN / PRIOR else ""
        lines.append(label.ljust(width) + "".join(f"{x:11.2g}" for x in reaches[:, at]) + remark)
    if found.usual is None:
        lines.append(f"no {usual_name} motion got through, so there is none to compare with")
    else:
        ratio = np.sqrt(found.variances[aim.chosen].sum() / found.usual[aim.chosen].sum())
        change = f"{abs(1 - ratio):.0%} {'less' if ratio < 1 else 'more'}"
        lines.append(
            f"least possible error, over the ranges: {change} than with {usual_name} motion"
        )
    return "\n".join([*lines, *found.notes])
