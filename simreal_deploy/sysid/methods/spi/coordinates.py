"""Coordinates for the refinement, in which the dynamics are nearly linear in the base's inertia."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.mechanics import SHEARED, warp_of
from simreal_deploy.sysid.core.parameters import Space

MIN_SECOND_MOMENT = 0.02  # of the model's second moment, in any direction
_ROWS, _COLUMNS = [0, 1, 2, *SHEARED[0]], [0, 1, 2, *SHEARED[1]]


def second_moment(moments: Floats, quat: Floats) -> Floats:
    """(3, 3) kg m^2: the integral of r r' dm about a body's centre of mass.

    It is R diag(trace(I) / 2 - I) R', for the principal moments I and their axes R.
    """
    axes = np.zeros((3, 3))
    mujoco.mju_quat2Mat(axes.ravel(), quat)
    return np.asarray(axes @ np.diag(moments.sum() / 2 - moments) @ axes.T)


def shape_of(second: Floats, own: Floats) -> Floats:
    """(..., 6) the stretch and the shear that make this second moment out of `own`."""
    warp = _upper_root(second) @ np.linalg.inv(_upper_root(own))
    stretch = np.diagonal(warp, axis1=-2, axis2=-1)
    return np.concatenate(
        [stretch, (warp / stretch[..., None, :])[..., SHEARED[0], SHEARED[1]]], axis=-1
    )


def _upper_root(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.cholesky(matrix[..., ::-1, ::-1])[..., ::-1, ::-1])


class InertialCoordinates:
    """Normalised parameters as in `Space`, with the second moment in place of stretch and shear.

    Stretch and shear keep an inertia physical, but they bend the narrow valley of good fits, so
    that a straight step leaves the valley. Arrays are (..., parameters).
    """

    def __init__(self, robot: Robot, space: Space) -> None:
        model = robot.source.model
        root = robot.root_body
        self._space = space
        body = model.body(root).name or "base"
        self._own = second_moment(model.body_inertia[root], model.body_iquat[root])
        labels = [f"bodies[{body}].inertia_{k}.{a}" for k in ("stretch", "shear") for a in "xyz"]
        self._indices = []
        if set(labels) <= set(space.labels) and np.linalg.eigvalsh(self._own)[0] > 0:
            self._indices = [space.labels.index(label) for label in labels]
            self._sizes = np.sqrt(np.outer(*[np.diagonal(self._own)] * 2))
            max_stretch = space.high[self._indices[:3]]
            self._low = np.append(np.zeros(3), np.full(3, -max_stretch.max()))
            self._width = np.append(max_stretch**2, np.full(3, 2 * max_stretch.max()))

    def to_unit(self, values: Floats) -> Floats:
        point = self._space.to_unit(values)
        if self._indices:
            warp = warp_of(values[..., self._indices[:3]], values[..., self._indices[3:]])
            second = warp @ self._own @ warp.swapaxes(-1, -2) / self._sizes
            point[..., self._indices] = (second[..., _ROWS, _COLUMNS] - self._low) / self._width
        return point

    def from_unit(self, point: Floats) -> Floats:
        """The nearest values that are physical and within their ranges."""
        values = self._space.from_unit(point)
        if self._indices:
            second = np.zeros((*point.shape[:-1], 3, 3))
            entries = self._low + point[..., self._indices] * self._width
            second[..., _ROWS, _COLUMNS] = second[..., _COLUMNS, _ROWS] = entries
            eigenvalues, axes = np.linalg.eigh(second)
            second = (
                axes * eigenvalues.clip(min=MIN_SECOND_MOMENT)[..., None, :] @ axes.swapaxes(-1, -2)
            )
            values[..., self._indices] = shape_of(second * self._sizes, self._own)
        return np.asarray(np.clip(values, self._space.low, self._space.high))

    def jacobian(self, values: Floats) -> Floats:
        """(parameters, parameters) row i is their derivative by the `Space`'s coordinate i."""
        moves = 1e-6 * np.diag(self._space.high - self._space.low)
        return (self.to_unit(values + moves) - self.to_unit(values - moves)) / 2e-6
