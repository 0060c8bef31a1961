"""Explains why a trace cannot determine the conventions, in errors for the user."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import MAX_NAMED, InputError, listed
from simreal_deploy.importers.inference.candidates import OUTPUT_TERMS, Candidates
from simreal_deploy.importers.inference.matching import ColumnMatch, Matches
from simreal_deploy.importers.inference.regression import LinearFit
from simreal_deploy.importers.inference.wave import find_wave
from simreal_deploy.traces.trace import Trace


def spans(columns: Iterable[int]) -> str:
    """Such as `columns 3, 45-231`."""
    ordered = sorted(set(columns))
    parts = []
    for _, pairs in itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        first, *residual = (column for _, column in pairs)
        parts.append(f"{first}-{residual[-1]}" if residual else str(first))
    return f"{'columns' if len(ordered) > 1 else 'column'} {listed(parts, 4 * MAX_NAMED)}"


def not_from_reset(trace: Trace, field: str, evidence: str) -> InputError:
    problem = (
        f"the trace does not begin at a reset: {evidence}; reset the environment and the policy, "
        "and log from the very first observation, each with the state from before its step"
    )
    return InputError(problem, file=trace.path, field=field)


def require_reset(trace: Trace, matches: Matches) -> None:
    late = [column for column, fits in enumerate(matches.fits) if _shows_earlier_ticks(fits)]
    if late:
        raise not_from_reset(trace, "observation", f"earlier ticks show in {spans(late)}")


def _shows_earlier_ticks(fits: list[ColumnMatch]) -> bool:
    if not any(fit.from_reset for fit in fits):
        return bool(fits)
    # A last target may start anywhere, and must not excuse a last action that starts off zero.
    actions = [fit for fit in fits if fit.signal.kind.term == "last_action"]
    return any(fit.line.is_identity for fit in actions) and not any(f.from_reset for f in actions)


def require_no_noise(trace: Trace, candidates: Candidates, matches: Matches) -> None:
    unmatched = [column for column in matches.nearest if not matches.fits[column]]
    noisy = {}
    for column, residual in _residuals(trace, candidates, matches, unmatched, 0.5).items():
        # Noise is white (lag-1 autocorrelation under 0.25) and has no heavy tails, whereas the
        # residual of a wrong model is smooth, or has rare jumps.
        white = abs(residual[1:] @ residual[:-1]) < 0.25 * (residual @ residual)
        if white and np.median(np.abs(residual)) > 0.5 * residual.std():
            noisy[column] = residual.std()
    if (
        noisy
        and len(noisy) >= len(unmatched) / 4
        and not find_wave(trace.observation[:, min(noisy)])
    ):
        first = min(noisy)
        problem = (
            f"is noisy, at least in {spans(noisy)} ({first} is {matches.nearest[first][0]} with "
            f"noise of {noisy[first]:.2g}); turn off training's observation noise, such as "
            "`enable_corruption` or `add_noise`, and log again"
        )
        raise InputError(problem, file=trace.path, field="observation")


def _residuals(
    trace: Trace, candidates: Candidates, matches: Matches, columns: Sequence[int], fraction: float
) -> dict[int, Floats]:
    """Each column's residual on its nearest signal, if under this fraction of its variance."""
    residuals = {}
    for column in sorted(set(columns) & set(matches.nearest)):
        signal, age = matches.nearest[column]
        y, x = trace.observation[age:, column], candidates.values[signal][: trace.ticks - age]
        if (line := LinearFit.through(x, y)) and (
            residual := y - line.at(x)
        ).var() < fraction * y.var():
            residuals[column] = residual
    return residuals


def unexplained(
    trace: Trace, candidates: Candidates, matches: Matches, columns: Sequence[int]
) -> InputError:
    if tick := _second_reset(trace, matches, columns):
        problem = f"starts afresh at tick {tick}, as after a fall or a time-out; log one episode"
        return InputError(problem, file=trace.path, field="observation")
    near = _residuals(trace, candidates, matches, columns, 0.05)
    hints = [f"{column} is near {matches.nearest[column][0]}" for column in near]
    usual = ("base_quat", "base_ang_vel", "base_lin_vel", "base_lin_acc")
    absent = [key for key in usual if key not in trace.signals]
    absent += ["command"] if not trace.command.size else []
    problem = (
        f"no logged signal, clock or constant explains {spans(columns)}"
        + (f" ({listed(hints, 3)})" if hints else "")
        + (f"; the trace has no {', '.join(absent)}" if absent else "")
        + "; log the state that the observation was made from, with base_quat as w x y z and "
        "velocities in the IMU's frame, and anything else that it shows under `inputs`"
    )
    return InputError(problem, file=trace.path, field="observation")


def _second_reset(trace: Trace, matches: Matches, columns: Sequence[int]) -> int | None:
    """A later tick at which the last action reads as it did at tick 0."""
    nearest = matches.nearest
    outputs = [c for c in columns if c in nearest and nearest[c][0].kind.term in OUTPUT_TERMS]
    newest = trace.observation[:, [column for column in outputs if not nearest[column][1]]]
    again = np.flatnonzero((newest == newest[0]).all(axis=1))[1:]
    return int(again[0]) if newest.shape[1] > 1 and 0 < len(again) < trace.ticks / 10 else None
