"""Explains every column of the observation: as a signal, a clock or a constant."""

from dataclasses import dataclass, field

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.draft import Entry
from simreal_deploy.importers.inference.candidates import Signal, TermKind
from simreal_deploy.importers.inference.clocks import ClockFinder
from simreal_deploy.importers.inference.layout import ColumnBlock, find_blocks
from simreal_deploy.importers.inference.matching import ColumnMatch, fit_column
from simreal_deploy.importers.inference.regression import is_constant
from simreal_deploy.importers.inference.wave import WAVE_TOLERANCE


@dataclass
class InputColumns:
    """The columns of all the network's inputs, end to end."""

    observation: Floats
    fits: list[ColumnMatch | None]
    """None for a constant."""
    names: dict[TermKind, list[str]]
    """Each kind's columns, in the order in which its term gives them."""
    clocks: dict[TermKind, Entry] = field(default_factory=dict)
    unexplained: list[int] = field(default_factory=list)
    """The columns that nothing explains."""

    def arrange(self, where: slice, finder: ClockFinder) -> list[ColumnBlock]:
        """Find one input's history and then its clocks, whose lags only the history tells."""
        blocks = find_blocks(self.observation, self.fits, where)
        for block in blocks:
            newest = block.slot(0)
            left = [
                c for c in newest if not self.fits[c] and not is_constant(self.observation[:, c])
            ]
            while left:
                run = [column for at, column in enumerate(left) if column == left[0] + at]
                left = left[self._add_clock(block, run, finder) :]
        return blocks

    def _add_clock(self, block: ColumnBlock, run: list[int], finder: ClockFinder) -> int:
        """How many of these columns were dealt with."""
        shifts = {age: block.slot(age).start - block.slot(0).start for age in block.ages}
        found = finder.find(self.observation[:, run])
        if found is None:
            self.unexplained += [run[0] + shift for shift in shifts.values()]
            return 1
        kind = TermKind("clock", str(len(self.clocks)))
        self.clocks[kind] = found.entry
        self.names[kind] = found.names
        for column, name, values in zip(run, found.names, found.values.T, strict=False):
            for age, shift in shifts.items():
                y = self.observation[:, column + shift]
                signal = Signal(kind, name)
                fit = fit_column(y, values, signal, age + found.lag, WAVE_TOLERANCE)
                self.fits[column + shift] = fit
                self.unexplained += [] if fit else [column + shift]
        return len(found.names)

    @property
    def allowances(self) -> tuple[Floats, Floats]:
        """For each column, the error that rounding explains, and the jump of a sawtooth."""
        tolerance = np.array([fit.tolerance if fit else 0.0 for fit in self.fits])
        jump = np.zeros_like(tolerance)
        for column, fit in enumerate(self.fits):
            if fit and fit.signal.kind in self.clocks and fit.signal.column.startswith("phase"):
                jump[column] = abs(fit.line.slope)
        return tolerance, jump
