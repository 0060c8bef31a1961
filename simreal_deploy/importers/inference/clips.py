"""Writes the clips that columns reached: as clamps of the command, or in their terms."""

import numpy as np

from simreal_deploy.common.errors import listed
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.inference.matching import ColumnMatch
from simreal_deploy.importers.inference.rounding import digits, shortest_decimal, table
from simreal_deploy.importers.inference.scaling import Scaling
from simreal_deploy.policy.columns import UNBOUNDED, Pair


def _signal_bounds(scaling: Scaling, fit: ColumnMatch) -> Pair:
    """A column's clip, in its signal's units."""
    sign = np.sign(fit.line.slope)
    ends = [fit.line.solve(y) if np.isfinite(y) else float(sign * y) for y in scaling.bounds(fit)]
    return min(ends), max(ends)


def clamp_commands(draft: Draft, inputs: list[Scaling]) -> None:
    """Take each command's clamp from its newest column, which covers every tick."""
    newest: dict[str, tuple[int, Pair]] = {}
    for scaling in inputs:
        for fit in scaling.fits.values():
            name = fit.signal.column
            if fit.signal.kind.term == "command" and fit.age < newest.get(name, (np.inf,))[0]:
                newest[name] = fit.age, _signal_bounds(scaling, fit)
    ranges = {name: list(pair) for name, (_, pair) in newest.items() if pair != UNBOUNDED}
    if ranges:
        draft.command |= {"ranges": ranges, "clamp": True}


def term_clip(
    draft: Draft,
    scaling: Scaling,
    columns: list[int],
    names: list[str],
    origins: dict[int, float],
    scales: list[float],
) -> Entry:
    """`origins` is by place in the term, and leaves out the zeroed columns."""
    fits = {at: scaling.fits[columns[at]] for at in origins}
    term = next(iter(fits.values())).signal.kind.term
    before = [UNBOUNDED] * len(columns)
    seen = np.zeros((len(columns), 2))
    for at, fit in fits.items():
        uncertainty = 2 * fit.line.noise / abs(fit.line.slope)
        low, high = (
            shortest_decimal(end - origins[at], uncertainty) for end in _signal_bounds(scaling, fit)
        )
        before[at] = low, high
        x = fit.line.x_mean + (scaling.values(columns[at])[fit.age :] - fit.line.y_mean) / (
            fit.line.slope
        )
        seen[at] = x.min() - origins[at], x.max() - origins[at]
    if term == "command" or np.isinf(before).all():
        return {}
    options: list[tuple[int, Pair, bool]] = []
    for after in (False, True):
        factor = np.array([[scale if after and scale else 1.0] for scale in scales])
        bounds = np.sort(before * factor)
        reached = np.sort(seen * factor)[list(fits)]
        low, high = (
            shortest_decimal(end, 2e-6 * abs(end))
            for end in (bounds[:, 0].max(), bounds[:, 1].min())
        )
        for pair in ((max(low, -high), min(high, -low)), (low, high)):
            margin = 1e-5 * max(np.abs(reached).max(), 1.0)
            agree = (np.isinf(bounds) | (np.abs(bounds - np.nan_to_num(pair)) <= margin)).all()
            if agree and pair[0] - margin <= reached.min() and reached.max() <= pair[1] + margin:
                options.append((max(digits(end) for end in pair if np.isfinite(end)), pair, after))
                break
    if not options:
        return {"clip": table(before, UNBOUNDED, names)}
    _, pair, after = min(options, key=lambda option: option[0])
    if unseen := [names[at] for at in fits if np.isinf(before[at]).any()]:
        draft.assume(
            f"the clip {list(pair)} of {term} also holds where the trace does not reach it: "
            f"for {listed(unseen, 3)}",
            "edit the term in policy.yaml",
        )
    return {"clip": list(pair), "clip_after_scale": after or None}
