"""SPI's global search: CMA-ES needs no gradient, so it finds the basin from far away."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sim.draw import SHAPE
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective
from simreal_deploy.sysid.methods.spi.starts import START_SIGMAS
from simreal_deploy.sysid.optimisers.cma_es import minimize

POPULATION = 16
MAX_DEPTH = 0.02  # m by which the lowest foot may have sunk in
INITIAL_SIGMA = 0.12  # of each range, at first
INERTIA_SIGMA = 0.03  # a few clips say little of an inertia, and it would wander off


def search(objective: WalkingObjective, generations: int, seed: int) -> tuple[Floats, Floats]:
    """The values, (parameters,), and the shift, (6,), that all initial states share.

    That shift is the depth to which the feet sink in, which is the search's last coordinate.
    """
    space = objective.space
    work = objective.work
    axes = _axes(space)
    nominal = space.to_unit(space.nominal)
    shapes = np.array([each.entry.key in SHAPE for each in space.parameters])
    start = np.append(nominal @ axes / axes.sum(axis=0), 0.1)

    def decode(points: Floats) -> tuple[Floats, Floats]:
        point = np.clip(nominal + (points - start)[:, :-1] @ axes.T, 0.0, 1.0)
        shifts = np.zeros((len(points), len(START_SIGMAS)))
        shifts[:, 0] = -MAX_DEPTH * points[:, -1] / START_SIGMAS[0]
        return space.from_unit(point), shifts

    def costs(points: Floats) -> Floats:
        values, shifts = decode(points)
        errors = objective.errors(values[:, None], shifts[:, None])
        # The mean log of the mean squared error: a Gaussian likelihood with the variance of each
        # clip and channel profiled out, which leaves no weights to choose.
        costs = np.log(np.square(errors).mean(axis=2) + np.square(objective.floors))
        return np.asarray(np.nan_to_num(costs, nan=np.log(1e6)).mean(axis=(1, 2)))

    last = minimize(
        lambda points: work.remember(lambda: {"costs": costs(points)})["costs"],
        start,
        np.append(np.where(shapes @ axes, INERTIA_SIGMA, INITIAL_SIGMA), INITIAL_SIGMA),
        count=generations,
        population=POPULATION,
        seed=seed,
    )
    values, shifts = decode(last.mean[None])
    return values[0], shifts[0]


def _axes(space: Space) -> Floats:
    """(parameters, axes). Here all joints move as one; the refinement tells them apart."""
    names = [
        entry.key if entry.group == "joints" or entry.key in SHAPE else entry.label
        for entry, _, _ in space.parameters
    ]
    return np.array([[name == axis for axis in dict.fromkeys(names)] for name in names], float)
