"""A fit as the text of a world file, with comments on where each value came from."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from simreal_deploy.common.distribution import SIGMAS, Distribution, Scalar
from simreal_deploy.common.yaml_file import inline_yaml
from simreal_deploy.pages.text import printable
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.method import Fit
from simreal_deploy.sysid.export.format import caveats, interval, remark, score_line

_PLAIN_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def fitted_world(fit: Fit, *, plain: bool = False) -> World:
    """Each value is a normal distribution about the estimate; with `plain`, the estimate."""
    spread = fit.spread
    if spread is None:
        # A gain or a mass has to stay well above zero in every draw, however little is known.
        widest = np.where(fit.space.low > 0, fit.values / (SIGMAS + 1.0), np.inf)
        spread = (
            np.minimum(fit.uncertainty.conditional_deviation(), widest) * ~fit.uncertainty.unexcited
        )
    values: list[Scalar] = []
    for parameter, exact, deviation in zip(fit.space.parameters, fit.values, spread, strict=True):
        quantity = parameter.entry.quantity
        value = float(np.clip(float(f"{exact:.6g}"), quantity.low, quantity.high))
        as_number = plain or not deviation > 1e-6 * abs(value)
        values.append(
            value if as_number else Distribution(normal=(value, float(f"{deviation:.3g}")))
        )
    return fit.space.world(values)


def world_text(fit: Fit, origin: Sequence[str], *, plain: bool = False) -> str:
    """`origin` is the lines of the first comment."""
    comments: dict[tuple[str, ...], list[str]] = {}
    for place, (entry, _, _) in enumerate(fit.space.parameters):
        parts = [remark(fit, place)]
        if not fit.uncertainty.unexcited[place]:
            parts.insert(0, f"90%: {interval(fit, place)} {entry.quantity.unit}".strip())
        axis = "" if entry.axis is None else "xyz"[entry.axis] + " "
        path = tuple(filter(None, (entry.group, entry.pattern, entry.name)))
        comments.setdefault(path, []).append(axis + ", ".join(filter(None, parts)))
    head = [*origin, *map(score_line, fit.scores), *caveats(fit)]
    lines = [f"# {printable(line)}" for line in head]
    return "\n".join([*lines, *_lines(fitted_world(fit, plain=plain).content(), (), comments), ""])


def _lines(
    content: Mapping[str, Any], path: tuple[str, ...], comments: Mapping[tuple[str, ...], list[str]]
) -> Iterator[str]:
    for key, value in content.items():
        bare = _PLAIN_KEY.fullmatch(key) and inline_yaml(key) == key
        start = f"{'  ' * len(path)}{key if bare else json.dumps(key)}:"
        if isinstance(value, dict) and not _is_distribution(value):
            yield start
            yield from _lines(value, (*path, key), comments)
        else:
            flow = inline_yaml(value)
            comment = "; ".join(comments.get((*path, key), ()))
            yield f"{start} {flow}" + (f"  # {comment}" if comment else "")


def _is_distribution(value: Mapping[str, Any]) -> bool:
    return all(
        key in Distribution.model_fields and isinstance(part, list) for key, part in value.items()
    )
