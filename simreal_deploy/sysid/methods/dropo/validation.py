"""How well the distributions explain the validation clips."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.sysid.core.method import Score
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import CONFIDENCE, DEVIATIONS
from simreal_deploy.sysid.methods.dropo.likelihood import Estimate, Surrogate
from simreal_deploy.sysid.methods.dropo.transitions import output_columns

if TYPE_CHECKING:
    from simreal_deploy.pages.plot import Plot

_SCORED = {"joint_pos": ("joint position", "mrad"), "joint_vel": ("joint speed", "mrad/s")}
NOTABLE = 0.005  # of a range: the smallest deviation that is reported


@dataclass(frozen=True)
class Validation:
    space: Space
    clips: SegmentBatch
    signals: tuple[str, ...]
    before: tuple[Estimate, Surrogate]
    """The base world, in which epsilon has to explain every error."""
    after: tuple[Estimate, Surrogate]

    def scores(self) -> list[Score]:
        """The likelihood comes first, as a wider distribution can be better with the same mean."""
        old, new = (
            surrogate.robust_negative_log_likelihood(estimate)
            for estimate, surrogate in (self.before, self.after)
        )
        ratio = 0.0 if math.isinf(old) else math.exp(min(new - old, 50.0))
        scores = [Score("error by likelihood", "% of the base world's", 100.0, 100.0 * ratio)]
        for signal, (name, unit) in _SCORED.items():
            if (at := self._columns(signal)).size:
                errors = (r.residuals[:, at][r.known[:, at]] for _, r in (self.before, self.after))
                sizes = [1e3 * math.sqrt(np.mean(m**2)) if m.size else math.inf for m in errors]
                scores.append(Score(f"{name} at a clip's end", unit, *sizes))
        return scores

    def notes(self, estimate: Estimate, *, epsilon_given: bool) -> list[str]:
        """Sentences for the user. `estimate` is the final one, from all clips."""
        seen = np.asarray(self.after[1].known.any(axis=0))
        parts = [
            f"{signal} {np.median(own):.2g}"
            for signal in self.signals
            if (own := estimate.epsilon[at := self._columns(signal)][seen[at]]).size
        ]
        how = (
            "as given" if epsilon_given else "chosen for each signal by likelihood; the medians are"
        )
        inside = np.mean(np.abs(self._standardised_errors()) < DEVIATIONS)
        sigmas = estimate.sigma * (self.space.high - self.space.low)
        varying = [
            f"{each.label} {sigma:.3g} {each.entry.quantity.unit}".strip()
            for each, sigma, fraction in zip(
                self.space.parameters, sigmas, estimate.sigma, strict=True
            )
            if fraction > NOTABLE
        ]
        return [
            f"Epsilon is {how}: {', '.join(parts)}.",
            f"{inside:.0%} of the held-out values lie in their {CONFIDENCE:.0%} intervals.",
            f"Deviations from clip to clip: {', '.join(varying)}."
            if varying
            else f"No parameter varies by {NOTABLE:.1%} of its range.",
            "Each deviation in the world also covers the uncertainty of its mean.",
        ]

    def plots(self, estimate: Estimate) -> list["Plot"]:
        from simreal_deploy.pages.plot import GOOD, MUTED, Plot  # Matplotlib is slow to load

        fit = Plot("Held-out errors, against what the distributions expect", "deviations")
        grid = np.linspace(-4.0, 4.0, 33)
        fit.axes.hist(
            self._standardised_errors().clip(-4, 4), grid.tolist(), density=True, color=GOOD
        )
        fit.axes.plot(grid, np.exp(-(grid**2) / 2) / math.sqrt(math.tau), color=MUTED)
        count = len(self.space)
        spread = Plot("Deviation from clip to clip", "% of the range", width=2, rows=count)
        spread.bars(self.space.labels, (100 * estimate.sigma).tolist(), [GOOD] * count)
        return [fit, spread]

    def _columns(self, signal: str) -> Indices:
        return output_columns(self.clips, self.signals, signal)

    def _standardised_errors(self) -> Floats:
        estimate, surrogate = self.after
        sizes = np.sqrt(np.diagonal(surrogate.covariance(estimate), axis1=1, axis2=2))
        return np.asarray((surrogate.errors(estimate) / sizes)[surrogate.known])
