"""Coordinates for the polish, in which the dynamics are about linear in the base's inertia."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.mechanics import SHEARED, warp_of
from simreal_deploy.sysid.core.parameters import Space

THINNEST = 0.02  # of the model's second moment, in any direction
_ROWS, _COLUMNS = [0, 1, 2, *SHEARED[0]], [0, 1, 2, *SHEARED[1]]


def second_moment(moments: Floats, quat: Floats) -> Floats:
    """(3, 3) of a body's mass about its centre, from its principal moments and axes."""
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
    """Shares of each range, as in `Space`, but with the second moment for stretch and shear.

    Those two keep an inertia physical, but bend the narrow valley of the best fits, so that a
    straight step along it runs into its side. Rows may have leading axes.
    """

    def __init__(self, robot: Robot, space: Space) -> None:
        model = robot.source.model
        root = robot.root_body
        self._space = space
        body = model.body(root).name or "base"
        self._own = second_moment(model.body_inertia[root], model.body_iquat[root])
        labels = [f"bodies[{body}].inertia_{k}.{a}" for k in ("stretch", "shear") for a in "xyz"]
        self._places = []
        if set(labels) <= set(space.labels) and np.linalg.eigvalsh(self._own)[0] > 0:
            self._places = [space.labels.index(label) for label in labels]
            self._sizes = np.sqrt(np.outer(*[np.diagonal(self._own)] * 2))
            most = space.high[self._places[:3]]
            self._low = np.append(np.zeros(3), np.full(3, -most.max()))
            self._width = np.append(most**2, np.full(3, 2 * most.max()))

    def to_unit(self, values: Floats) -> Floats:
        shares = self._space.to_unit(values)
        if self._places:
            warp = warp_of(values[..., self._places[:3]], values[..., self._places[3:]])
            second = warp @ self._own @ warp.swapaxes(-1, -2) / self._sizes
            shares[..., self._places] = (second[..., _ROWS, _COLUMNS] - self._low) / self._width
        return shares

    def from_unit(self, shares: Floats) -> Floats:
        """The nearest values that are physical and within their ranges."""
        values = self._space.from_unit(shares)
        if self._places:
            second = np.zeros((*shares.shape[:-1], 3, 3))
            entries = self._low + shares[..., self._places] * self._width
            second[..., _ROWS, _COLUMNS] = second[..., _COLUMNS, _ROWS] = entries
            spread, axes = np.linalg.eigh(second)
            second = axes * spread.clip(min=THINNEST)[..., None, :] @ axes.swapaxes(-1, -2)
            values[..., self._places] = shape_of(second * self._sizes, self._own)
        return np.asarray(np.clip(values, self._space.low, self._space.high))

    def tangent(self, values: Floats) -> Floats:
        """(parameters, parameters) a row for each share of a range: how it moves these."""
        moves = 1e-6 * np.diag(self._space.high - self._space.low)
        return (self.to_unit(values + moves) - self.to_unit(values - moves)) / 2e-6
