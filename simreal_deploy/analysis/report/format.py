"""Numbers as the report writes them."""

import math

from simreal_deploy.common.finding import Finding


def figure(value: float, unit: str = "") -> str:
    """Three digits, or a dash for what is not known."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}") + unit


def counted(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'' if count == 1 else 's'}"


def warning(kind: str, text: str) -> Finding:
    return Finding("warning", kind, text)
