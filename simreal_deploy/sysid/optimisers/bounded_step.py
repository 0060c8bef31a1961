"""The Gauss-Newton step that every method takes."""

import numpy as np
from scipy.optimize import lsq_linear

from simreal_deploy.common.arrays import Floats


def bounded_step(curvature: Floats, slope: Floats, low: Floats, high: Floats) -> Floats:
    """The `x` from `low` to `high` with the least `x' curvature x / 2 + slope' x`."""
    root = np.linalg.cholesky(curvature)
    return np.asarray(lsq_linear(root.T, -np.linalg.solve(root, slope), (low, high), "bvls").x)
