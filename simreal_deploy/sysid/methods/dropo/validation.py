"""How well the distributions explain windows that the fit did not see."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.method import Score
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import CONFIDENCE, DEVIATIONS
from simreal_deploy.sysid.methods.dropo.likelihood import Belief, Response
from simreal_deploy.sysid.methods.dropo.windows import Windows

if TYPE_CHECKING:
    from simreal_deploy.pages.plot import Plot

_SCORED = {"joint_pos": ("joint position", "mrad"), "joint_vel": ("joint speed", "mrad/s")}
NOTABLE = 0.005  # of a range: a deviation that is worth a word


@dataclass(frozen=True)
class Validation:
    space: Space
    held: Windows
    before: tuple[Belief, Response]
    """The base world, in which epsilon has to explain every error."""
    after: tuple[Belief, Response]

    def scores(self) -> list[Score]:
        """The likelihood decides, as a wider distribution can be better with the same mean."""
        old, new = (response.robust_cost(belief) for belief, response in (self.before, self.after))
        ratio = 0.0 if math.isinf(old) else math.exp(min(new - old, 50.0))
        scores = [Score("error by likelihood", "% of the base world's", 100.0, 100.0 * ratio)]
        for signal, (name, unit) in _SCORED.items():
            if (at := self.held.columns(signal)).size:
                misses = (r.misses[:, at][r.known[:, at]] for _, r in (self.before, self.after))
                sizes = [1e3 * math.sqrt(np.mean(m**2)) if m.size else math.inf for m in misses]
                scores.append(Score(f"{name} at a window's end", unit, *sizes))
        return scores

    def notes(self, belief: Belief, *, given: bool) -> list[str]:
        """`belief` is the last, from all spans. `given`: the user chose epsilon."""
        seen = np.asarray(self.after[1].known.any(axis=0))
        parts = [
            f"{signal} {np.median(own):.2g}"
            for signal in self.held.signals
            if (own := belief.epsilon[at := self.held.columns(signal)][seen[at]]).size
        ]
        how = "as given" if given else "chosen for each signal by likelihood; the medians are"
        inside = np.mean(np.abs(self._standard_errors()) < DEVIATIONS)
        sigmas = belief.sigma * (self.space.high - self.space.low)
        varying = [
            f"{each.label} {sigma:.3g} {each.entry.quantity.unit}".strip()
            for each, sigma, share in zip(self.space.parameters, sigmas, belief.sigma, strict=True)
            if share > NOTABLE
        ]
        return [
            f"Epsilon is {how}: {', '.join(parts)}.",
            f"{inside:.0%} of the held-back values lie in their {CONFIDENCE:.0%} intervals.",
            f"Deviations from window to window: {', '.join(varying)}."
            if varying
            else f"No parameter varies by {NOTABLE:.1%} of its range.",
            "Each deviation in the world also covers the doubt about its mean.",
        ]

    def plots(self, belief: Belief) -> list["Plot"]:
        from simreal_deploy.pages.plot import GOOD, MUTED, Plot  # Matplotlib is slow to load

        fit = Plot("Held-back errors, against what the distributions expect", "deviations")
        grid = np.linspace(-4.0, 4.0, 33)
        fit.axes.hist(self._standard_errors().clip(-4, 4), grid.tolist(), density=True, color=GOOD)
        fit.axes.plot(grid, np.exp(-(grid**2) / 2) / math.sqrt(math.tau), color=MUTED)
        count = len(self.space)
        spread = Plot("Deviation from window to window", "% of the range", width=2, rows=count)
        spread.bars(self.space.labels, (100 * belief.sigma).tolist(), [GOOD] * count)
        return [fit, spread]

    def _standard_errors(self) -> Floats:
        belief, response = self.after
        sizes = np.sqrt(np.diagonal(response.covariance(belief), axis1=1, axis2=2))
        return np.asarray((response.errors(belief) / sizes)[response.known])
