"""The wording of what a trace cannot settle."""

import itertools
from collections.abc import Iterable

from simreal_deploy.common.errors import MAX_NAMED, InputError, listed
from simreal_deploy.traces.trace import Trace


def spans(columns: Iterable[int]) -> str:
    """Such as `columns 3, 45-231`."""
    ordered = sorted(set(columns))
    parts = []
    for _, pairs in itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        first, *rest = (column for _, column in pairs)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return f"column{'s' * (len(ordered) > 1)} {listed(parts, 4 * MAX_NAMED)}"


def not_from_reset(trace: Trace, field: str, evidence: str) -> InputError:
    problem = (
        f"the trace does not begin at a reset: {evidence}; reset the environment and the policy, "
        "and log from the very first observation, each with the state from before its step"
    )
    return InputError(problem, file=trace.path, field=field)
