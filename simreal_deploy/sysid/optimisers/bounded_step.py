"""The box-constrained Gauss-Newton step that least squares, SPI and DROPO share."""

import numpy as np
from scipy.optimize import lsq_linear

from simreal_deploy.common.arrays import Floats


def bounded_step(hessian: Floats, gradient: Floats, low: Floats, high: Floats) -> Floats:
    """The x, (n,), that minimises x'Hx / 2 + g'x subject to low <= x <= high.

    H, (n, n), must be positive definite. With H = LL', this is the bounded-variable least-squares
    problem of minimising |L'x + inv(L) g|^2.
    """
    root = np.linalg.cholesky(hessian)
    return np.asarray(lsq_linear(root.T, -np.linalg.solve(root, gradient), (low, high), "bvls").x)
