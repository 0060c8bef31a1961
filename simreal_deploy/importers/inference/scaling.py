"""Divides the arithmetic of one input between its terms, its fill, normaliser and clip."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.draft import Entry
from simreal_deploy.importers.inference.candidates import Signal
from simreal_deploy.importers.inference.columns import InputColumns
from simreal_deploy.importers.inference.layout import ColumnBlock
from simreal_deploy.importers.inference.matching import ColumnMatch
from simreal_deploy.importers.inference.refusals import not_from_reset, spans
from simreal_deploy.importers.inference.regression import is_constant
from simreal_deploy.importers.inference.rounding import digits, shortest_decimal
from simreal_deploy.traces.trace import Trace

POSITIONS = ("joint_pos", "last_target")
"""The terms that may be relative to the default pose."""


class Scaling:
    def __init__(self, trace: Trace, columns: InputColumns, blocks: list[ColumnBlock]) -> None:
        self.blocks = blocks
        self._y = columns.observation
        self.where = range(blocks[0].start, blocks[-1].stop)
        self.fits = {column: fit for column in self.where if (fit := columns.fits[column])}
        self.normalised = self._is_normalised()
        """The columns' scales and offsets amount to a mean and a standard deviation."""
        self.fill, self.fill_is_known = self._fill(trace)
        self.origins = self._origins()
        """The value of a signal at which its term reads zero, where the trace shows it."""
        self.clip = self._shared_clip()

    def _is_normalised(self) -> bool:
        for block in self.blocks:  # a term has one scale and offset for all its history
            for column in range(block.start, block.stop - block.width):
                fit = self.fits.get(column)
                other = self.fits.get(column + block.width)
                if fit and other:
                    ends = fit.line.x_mean + fit.line.span * np.array([-0.5, 0.5])
                    if np.abs(other.line.at(ends) - fit.line.at(ends)).max() > 4 * fit.tolerance:
                        return True
        fits = self.fits.values()
        rates = [fit for fit in fits if fit.signal.kind.term not in (*POSITIONS, "clock")]
        shifted = sum(fit.line.solve(0.0) != 0 and digits(fit.line.scale) > 3 for fit in rates)
        odd = {f"{fit.line.scale:.4g}" for fit in fits if digits(fit.line.scale) > 3}
        return shifted > len(rates) / 2 or len(odd) > max(len({f.signal for f in fits}) / 2, 2)

    def _fill(self, trace: Trace) -> tuple[str, bool]:
        y = self._y
        aged = {column: fit for column, fit in self.fits.items() if fit.age}
        not_first = [c for c, fit in aged.items() if abs(y[0, c] - y[fit.age, c]) > fit.tolerance]
        not_first += [c for c in self.where if c not in self.fits and not is_constant(y[:, c])]
        not_zero = [column for column, fit in aged.items() if abs(y[0, column]) > fit.tolerance]
        if not_first and not_zero and not self.normalised:
            evidence = f"{spans(not_first)} start neither as zeros nor as their first value"
            raise not_from_reset(trace, "observation", evidence)
        matters = any(fit.signal.kind.term != "last_action" for fit in aged.values())
        return "zeros" if not_first else "first", bool(not_first or not_zero or not matters)

    def _origins(self) -> dict[Signal, float]:
        if not self.normalised:
            return {fit.signal: fit.line.solve(0.0) for fit in self.fits.values()}
        filled = {c: fit for c, fit in self.fits.items() if fit.age and self.fill == "zeros"}
        return {fit.signal: fit.line.solve(self._y[0, column]) for column, fit in filled.items()}

    def _shared_clip(self) -> float | None:
        """A bound on the whole input, which several terms reach or a normaliser suggests."""
        reach = float(np.abs(self._y[:, self.where]).max())
        kinds = {
            fit.signal.kind
            for fit in self.fits.values()
            for bound in (fit.low, fit.high)
            if abs(abs(bound) - reach) <= fit.tolerance
        }
        return shortest_decimal(reach) if len(kinds) > (0 if self.normalised else 1) else None

    def bounds(self, fit: ColumnMatch) -> tuple[float, float]:
        """What clips a column, apart from the shared clip, as the network sees it."""
        shared = np.inf if self.clip is None else self.clip - fit.tolerance
        return fit.low if fit.low > -shared else -np.inf, fit.high if fit.high < shared else np.inf

    def origin(self, signal: Signal, default: dict[str, float]) -> float:
        usual = default[signal.column] if signal.kind.term in POSITIONS else 0.0
        return self.origins.get(signal, usual)

    def normaliser(self, default: dict[str, float]) -> Entry:
        if not self.normalised:
            return {}
        mean = []
        std = []
        for column in self.where:
            if fit := self.fits.get(column):
                line = fit.line
                origin = self.origin(fit.signal, default)
                spread = shortest_decimal(
                    1 / abs(line.slope), line.slope_tolerance / line.slope**2 / 4
                )
                centre = np.sign(line.slope) * (line.x_mean - origin) - line.y_mean * spread
                mean.append(shortest_decimal(centre, line.noise * spread / 2))
                std.append(spread)
            else:
                mean.append(shortest_decimal(-self._y[-1, column]))
                std.append(1.0)
        return {"mean": mean if any(mean) else None, "std": std}

    def values(self, column: int) -> Floats:
        return self._y[:, column]
