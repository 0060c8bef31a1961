"""Selects one match for each column, or says why the trace is ambiguous."""

import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.inference.candidates import OUTPUT_TERMS, Candidates, TermKind
from simreal_deploy.importers.inference.matching import MAX_FITS, ColumnMatch, Matches
from simreal_deploy.importers.inference.refusals import spans
from simreal_deploy.importers.inference.regression import is_constant
from simreal_deploy.traces.trace import Trace

_REMEDIES = {
    "command": "vary each command by itself, through several values",
    "input": "log a run in which each value of the input varies by itself, as on rough ground",
    "joint": "log a run in which each joint moves by itself",
    "base": "log a run in which the base moves and turns",
}


def select_matches(
    trace: Trace, candidates: Candidates, matches: Matches, draft: Draft
) -> list[ColumnMatch | None]:
    """None stands for a column that shows no signal: a constant, a clock or neither."""
    options = []
    alternatives = {}
    unscaled = {}
    for column, found in enumerate(matches.fits):
        fits = [fit for fit in found if fit.from_reset]
        if not _shows_output(fits):
            fits = [fit for fit in fits if not fit.clipped] or fits
        if any(fit.signal.kind.term == "base_euler" for fit in fits):
            # A small angle is nearly its sine, which gravity and the quaternion have.
            fits = [min(fits, key=lambda fit: fit.line.noise)]
        if len(fits) > 1 and not _shows_output(fits):
            plain = [fit for fit in fits if fit.line.is_identity]
            if len(plain) == 1 and len(found) < MAX_FITS:
                fits = plain
                unscaled[column] = str(plain[0].signal)
            else:
                alternatives[column] = [fit.signal for fit in fits]
        options.append(fits)
    constant = (
        np.flatnonzero(is_constant(trace.observation)).tolist() if candidates.constant else []
    )
    if alternatives or constant:
        alike = [signal for signals in alternatives.values() for signal in signals]
        parts = []
        if alternatives:
            names = ", ".join(list(dict.fromkeys(map(str, alike)))[:4])
            more = " and more" if len(set(alike)) > 4 else ""
            parts.append(f"{spans(alternatives)} could show any of {names}{more}")
        if constant:
            names = listed(list(map(str, candidates.constant)))
            parts.append(f"{spans(constant)} never changed, and neither did {names}")
        terms = [signal.kind.term for signal in alike + (candidates.constant if constant else [])]
        remedies = [_REMEDIES.get(term.partition("_")[0], _REMEDIES["base"]) for term in terms]
        remedies = [r for r, term in zip(remedies, terms, strict=True) if term not in OUTPUT_TERMS]
        remedy = ", and ".join(dict.fromkeys(remedies)) or _REMEDIES["joint"]
        problem = f"is ambiguous: {'; '.join(parts)}; {remedy}, or leave out what is not observed"
        raise InputError(problem, file=trace.path, field="observation")
    if unscaled:
        draft.assume(
            f"observation {spans(unscaled)}: {listed(list(unscaled.values()))}, which they equal; "
            "other signals moved in step, and would fit with another scale",
            "log a trace in which each varies by itself",
        )
    return _resolve_outputs(options)


def _shows_output(fits: list[ColumnMatch]) -> bool:
    """Whether all the matches are the policy's own output for one joint."""
    own = all(fit.signal.kind.term in OUTPUT_TERMS for fit in fits)
    return own and len({fit.signal.column for fit in fits}) == 1


def _resolve_outputs(options: list[list[ColumnMatch]]) -> list[ColumnMatch | None]:
    """A joint that no limit touches cannot tell action from target, but its neighbours can."""
    chosen = [fits[0] if fits else None for fits in options]
    runs: list[dict[str, int]] = [{}]
    for column, fits in enumerate(options):
        if fits and _shows_output(fits):
            joint = fits[0].signal.column
            others = list(runs[-1].values())
            if others and (joint in runs[-1] or options[others[0]][0].age != fits[0].age):
                runs.append({})
            runs[-1][joint] = column
        elif fits:
            runs.append({})
    for run in runs:
        costs: dict[TermKind, float] = {}
        for fits in (options[column] for column in run.values()):
            for fit in fits:  # a kind that fits more of the run wins outright
                costs[fit.signal.kind] = costs.get(fit.signal.kind, 0.0) + _cost(fit, fits) - 100
        for column in run.values():
            chosen[column] = min(options[column], key=lambda fit: costs[fit.signal.kind])
    # Slots of a history in which nothing was clipped follow those in which something was.
    raw = TermKind("last_action", "unclipped")
    clipped = TermKind("last_action")
    kinds = [{fit.signal.kind for fit in fits if not fit.clipped} for fits in options]
    if not any(clipped in own and raw not in own for own in kinds):
        for column, picked in enumerate(chosen):
            if picked and picked.signal.kind == clipped:
                chosen[column] = next((f for f in options[column] if f.signal.kind == raw), picked)
    return chosen


def _cost(fit: ColumnMatch, alternatives: list[ColumnMatch]) -> float:
    term, variant = fit.signal.kind
    shifted = fit.line.solve(0.0) != 0 and any(each.line.solve(0.0) == 0 for each in alternatives)
    rank = 0.2 if term == "last_target" else (0.1 if variant else 0.0)
    return 20.0 * fit.clipped + (fit.line.scale != 1) + 0.5 * shifted + rank
