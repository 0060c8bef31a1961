"""CMA-ES (the covariance matrix adaptation evolution strategy) in the unit box."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from cmaes import CMA

from simreal_deploy.common.arrays import Floats

Costs = Callable[[Floats], Floats]
"""(points, size) to (points,). A cost that is not finite ranks last."""


class Generation(NamedTuple):
    number: int
    """From 1."""
    best: Floats
    """The point with the lowest cost so far."""
    cost: float
    mean: Floats
    """Where the search is centred: on a rough or noisy cost, a better guess than `best`."""
    spread: Floats
    """The standard deviation of this generation's points, on each axis."""


def generations(
    costs: Costs,
    start: Floats,
    step: float | Floats = 0.2,
    *,
    population: int | None = None,
    seed: int = 0,
) -> Iterator[Generation]:
    """Yield generations until the search converges; the caller may stop sooner.

    `step` is the initial standard deviation, one for each axis, or a covariance matrix.
    The points depend only on the seed and the costs. To resume a search, start it again and
    answer with the saved costs.
    """
    size = len(start)
    step = np.asarray(step, dtype=float)
    covariance = step if step.ndim == 2 else np.diag(np.broadcast_to(step, size) ** 2)
    scale = float(np.sqrt(np.trace(covariance) / size))
    search = CMA(
        np.array(start, dtype=float),
        scale,
        seed=seed,
        population_size=population,
        cov=covariance / scale**2,
    )
    best = _reflected(np.array(start, dtype=float))
    lowest = np.inf
    while not search.should_stop():
        asked = np.array([search.ask() for _ in range(search.population_size)])
        points = _reflected(asked)
        found = np.asarray(costs(points), dtype=float)
        found = np.where(np.isfinite(found), found, np.inf)
        if found.min() < lowest:
            best = points[found.argmin()]
            lowest = float(found.min())
        # Finite, as the library subtracts one cost from another.
        search.tell(list(zip(asked, np.minimum(found, 1e300).tolist(), strict=True)))
        yield Generation(
            search.generation, best, lowest, _reflected(search.mean), points.std(axis=0)
        )


def minimize(
    costs: Costs,
    start: Floats,
    step: float | Floats = 0.2,
    *,
    count: int,
    tolerance: float = 1e-4,
    population: int | None = None,
    seed: int = 0,
    on_generation: Callable[[Generation], None] = lambda _: None,
) -> Generation:
    """Run at most `count` generations, or until every axis's spread is below `tolerance`."""
    last = Generation(0, start, np.inf, start, np.zeros(len(start)))
    for last in generations(costs, start, step, population=population, seed=seed):
        on_generation(last)
        if last.number >= count or last.spread.max() < tolerance:
            break
    return last


def _reflected(points: Floats) -> Floats:
    """The points mirrored into the box. Resampling instead would keep a search off its bounds."""
    return np.asarray(1.0 - np.abs(np.mod(points, 2.0) - 1.0))
