"""Finds the constants of an observation, which may be a command, and their copies in a history."""

import itertools
from collections import defaultdict

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.copies import Sources, origin, varying_sources
from simreal_deploy.importers.inference.regression import is_constant


def constant_groups(observation: Floats) -> dict[int, list[tuple[int, int]]]:
    """For each constant of the newest frame, its own column and its copies, each with its age.

    Constants all look alike, so they are taken to be laid out as the columns beside them are.
    """
    constant = is_constant(observation[len(observation) * 3 // 4 :])
    sources = {c: s for c, s in varying_sources(observation).items() if not constant[c]}
    last = observation[-1]
    width = len(last)
    runs = [list(run) for key, run in itertools.groupby(range(width), lambda c: constant[c]) if key]
    found: Sources = {}
    for run in runs:
        for column, beside in itertools.product(run, (run[0] - 1, run[-1] + 1)):
            if beside in sources and column not in found:
                shift = sources[beside][0] - beside
                span = (
                    np.arange(run[0], column + 1) if beside < column else np.arange(column, beside)
                )
                is_inside = span[0] + shift >= 0 and span[-1] + shift < width
                if (
                    is_inside
                    and (constant[span + shift] & (last[span + shift] == last[span])).all()
                ):
                    found[column] = column + shift, sources[beside][1]
    depth = max((origin(sources, column)[1] for column in sources), default=0) + 1
    if depth > 1 and not found:  # each term has its own history
        oldest_first = np.median([newer - column for column, (newer, _) in sources.items()]) > 0
        for run in (run for run in runs if len(run) % depth == 0):
            size = len(run) // depth
            size = size if (last[run[size:]] == last[run[:-size]]).all() else 3
            for start in range(0, len(run) - size * depth + 1, size * depth):
                block = run[start : start + size * depth][:: 1 if oldest_first else -1]
                found |= {old: (new, 1) for old, new in zip(block, block[size:], strict=False)}
    groups = defaultdict(list)
    for column in np.flatnonzero(constant).tolist():
        newest, age = origin(found, column)
        groups[newest].append((column, age))
    return dict(sorted(groups.items()))
