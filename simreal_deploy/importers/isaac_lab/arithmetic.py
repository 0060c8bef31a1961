"""Folds a term's modifiers, clip and scale into the one offset, clip and scale of ours."""

from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import Number, parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.draft import Entry, compact, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import Overloads, is_stock, short_name
from simreal_deploy.policy.columns import UNBOUNDED

_MODIFIERS = ("scale", "bias", "clip")


class _Scale(ExportSection):
    scale: list[Number]


def fold(config: Overloads, terms: list[Entry]) -> list[Entry]:
    given = 1.0 if config.scale is None else config.scale
    scale = parse(_Scale, {"scale": given if isinstance(given, list) else [given]}).scale
    parts = blocks.split(terms, scale)
    try:
        return [
            _fold(config, term, 1.0 if part is None else part)
            for term, part in zip(terms, parts, strict=True)
        ]
    except ValueError:
        raise InputError("needs one value, or one for each column", field="scale") from None


def _fold(config: Overloads, term: Entry, last: Any) -> Entry:
    """Each step keeps the form `gain * clip(signal + offset, low, high)`."""
    gain, offset = (np.atleast_1d(term.get(*each)) for each in (("scale", 1.0), ("offset", 0.0)))
    low, high = (np.full(1, bound) for bound in UNBOUNDED)
    steps: list[tuple[str, Any]] = []
    for modifier in config.modifiers or ():
        name = short_name(modifier.func)
        params = modifier.params
        with located(field="modifiers"):
            if name not in _MODIFIERS or not is_stock(modifier.func) or not params.multiplier:
                raise InputError(f"{unknown('modifier', name, _MODIFIERS)}; or import with --trace")
        bounds = [
            free if at is None else at for at, free in zip(params.bounds, UNBOUNDED, strict=True)
        ]
        steps.append(
            (name, {"scale": params.multiplier, "bias": params.value, "clip": bounds}[name])
        )
    for name, value in [*steps, ("clip", config.clip or UNBOUNDED), ("scale", last)]:
        if name == "scale":
            gain = gain * value
        elif name == "bias":
            offset, low, high = (each + value / gain for each in (offset, low, high))
        else:
            ends = np.sort(np.divide.outer(value, gain), axis=0)
            low, high = np.clip(low, *ends), np.clip(high, *ends)
    rest = {key: value for key, value in term.items() if key not in ("scale", "offset")}
    return rest | pruned(
        offset=compact(offset.tolist(), 0.0),
        clip=compact(np.column_stack([low, high]).tolist(), list(UNBOUNDED)),
        scale=compact(gain.tolist(), 1.0),
        lag=config.delay_min_lag or None,
    )
