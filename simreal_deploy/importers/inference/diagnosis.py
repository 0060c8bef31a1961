"""Says what is wrong with a trace whose columns do not fit."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.inference.bank import ECHOES, Bank
from simreal_deploy.importers.inference.matching import ColumnMatch, Matches
from simreal_deploy.importers.inference.refusals import not_from_reset, spans
from simreal_deploy.importers.inference.regression import LinearFit
from simreal_deploy.importers.inference.wave import find_wave
from simreal_deploy.traces.trace import Trace


def require_reset(trace: Trace, matches: Matches) -> None:
    late = [column for column, fits in enumerate(matches.fits) if _has_a_past(fits)]
    if late:
        raise not_from_reset(trace, "observation", f"earlier ticks show in {spans(late)}")


def _has_a_past(fits: list[ColumnMatch]) -> bool:
    if not any(fit.from_reset for fit in fits):
        return bool(fits)
    # A last target may start anywhere, and must not excuse a last action that starts off zero.
    actions = [fit for fit in fits if fit.signal.kind.term == "last_action"]
    return any(fit.line.is_identity for fit in actions) and not any(f.from_reset for f in actions)


def require_no_noise(trace: Trace, bank: Bank, matches: Matches) -> None:
    loose = [column for column in matches.nearest if not matches.fits[column]]
    noisy = {}
    for column, rest in _remainders(trace, bank, matches, loose, 0.5).items():
        # Noise is new at each tick, and of one size; a wrong model errs smoothly, or in jumps.
        white = abs(rest[1:] @ rest[:-1]) < 0.25 * (rest @ rest)
        if white and np.median(np.abs(rest)) > 0.5 * rest.std():
            noisy[column] = rest.std()
    if noisy and len(noisy) >= len(loose) / 4 and not find_wave(trace.observation[:, min(noisy)]):
        first = min(noisy)
        problem = (
            f"is noisy, at least in {spans(noisy)} ({first} is {matches.nearest[first][0]} with "
            f"noise of {noisy[first]:.2g}); turn off training's observation noise, such as "
            "`enable_corruption` or `add_noise`, and log again"
        )
        raise InputError(problem, file=trace.path, field="observation")


def _remainders(
    trace: Trace, bank: Bank, matches: Matches, columns: Sequence[int], share: float
) -> dict[int, Floats]:
    """What its nearest signal leaves of each column, if less than this share of the variance."""
    remainders = {}
    for column in sorted(set(columns) & set(matches.nearest)):
        signal, age = matches.nearest[column]
        y, x = trace.observation[age:, column], bank.values[signal][: trace.ticks - age]
        if (line := LinearFit.through(x, y)) and (rest := y - line.at(x)).var() < share * y.var():
            remainders[column] = rest
    return remainders


def unexplained(trace: Trace, bank: Bank, matches: Matches, columns: Sequence[int]) -> InputError:
    if tick := _second_reset(trace, matches, columns):
        problem = f"starts afresh at tick {tick}, as after a fall or a time-out; log one episode"
        return InputError(problem, file=trace.path, field="observation")
    near = _remainders(trace, bank, matches, columns, 0.05)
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
    echoes = [c for c in columns if c in nearest and nearest[c][0].kind.term in ECHOES]
    newest = trace.observation[:, [column for column in echoes if not nearest[column][1]]]
    again = np.flatnonzero((newest == newest[0]).all(axis=1))[1:]
    return int(again[0]) if newest.shape[1] > 1 and 0 < len(again) < trace.ticks / 10 else None
