"""Turns estimates into the numbers that a person would have typed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

FLOAT32_EPS = 1.2e-7  # the relative spacing of float32, which most traces have passed through


def shortest_decimal(value: float, tolerance: float | None = None) -> float:
    """The shortest decimal within the tolerance, which by default is that of float32."""
    value = float(value)
    tolerance = FLOAT32_EPS * abs(value) if tolerance is None else tolerance
    if not np.isfinite(value):
        return value
    if abs(value) <= tolerance:
        return 0.0
    rounded = (float(f"{value:.{count}g}") for count in range(1, 13))
    return next((each for each in rounded if abs(each - value) <= tolerance), value)


def digits(value: float) -> int:
    """How many significant digits it has; none for zero."""
    return len(f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0"))


def shortest_decimals(values: Sequence[float], tolerances: Sequence[float]) -> list[float]:
    """Like `shortest_decimal`, but estimates that agree come out as one number."""
    chosen = list(map(float, values))
    known: list[float] = []
    for place in np.argsort(tolerances).tolist():
        value = chosen[place]
        tolerance = tolerances[place]
        alike = [each for each in known if abs(each - value) <= tolerance]
        chosen[place] = min(
            [*alike, shortest_decimal(value, tolerance)], key=lambda n: min(digits(n), 5)
        )
        if chosen[place] not in known:
            known.append(chosen[place])
    return chosen


def table(values: Sequence[Any], default: Any, names: Sequence[str]) -> Any:
    """A per-column setting in its shortest form: none, one value, the exceptions, or a list."""

    def plain(value: Any) -> Any:
        return list(value) if isinstance(value, tuple) else value

    usual, count = Counter(values).most_common(1)[0]
    if count == len(values):
        return None if usual == default else plain(usual)
    if len(set(names)) < len(values):
        return list(map(plain, values))
    if default not in values and count <= len(values) / 2:
        return dict(zip(names, map(plain, values), strict=True))
    usual = usual if count > len(values) / 2 else default
    others = {n: plain(value) for n, value in zip(names, values, strict=True) if value != usual}
    return others if usual == default else {".*": plain(usual), **others}
