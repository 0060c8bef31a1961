"""Quantiles of a run's latencies, in memory that does not grow."""

import math

import numpy as np

SHORTEST, GROWTH, BINS = 1e-5, 1.02, 700  # s; each bin is 2% wider, up to 10 s


class Latencies:
    def __init__(self) -> None:
        self._counts = np.zeros(BINS, np.int64)

    def add(self, seconds: float) -> None:
        place = math.ceil(math.log(max(seconds / SHORTEST, 1.0), GROWTH))
        self._counts[min(place, BINS - 1)] += 1

    def quantiles(self) -> dict[str, float]:
        """s, each at most 2% too high. Empty before the first."""
        below = self._counts.cumsum()
        fractions = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}
        return {
            name: SHORTEST * GROWTH ** int(below.searchsorted(fraction * below[-1]))
            for name, fraction in fractions.items()
            if below[-1]
        }
