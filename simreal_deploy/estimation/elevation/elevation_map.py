"""The ground's height in square cells of the odometry frame, in a window around the robot."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices, Singles

TOP_LAYER = 0.04  # m below a cell's highest point; lower points are on a riser or a wall
# A drift is believed if so many cells overlap, and half of them agree on it to within so many m.
DRIFT_CELLS = 30
DRIFT_AGREEMENT = 0.02
MAX_DRIFT = 0.1  # m between two clouds; more is something that has moved into view


class Patch(NamedTuple):
    """The map at one time, with a height in every cell."""

    corner: tuple[int, int]
    """The first cell. Cell (i, j) covers x from i to i + 1 cells, and y from j to j + 1."""
    cell: float
    heights: Singles

    def at(self, x: Floats, y: Floats) -> Singles:
        """Outside of the window, the nearest cell's."""
        last = len(self.heights) - 1
        rows = (x / self.cell - self.corner[0]).clip(0, last).astype(np.intp)
        columns = (y / self.cell - self.corner[1]).clip(0, last).astype(np.intp)
        return self.heights[rows, columns]


class ElevationMap:
    """A cell keeps the last height that was measured in it, until it leaves the window."""

    def __init__(self, cell: float, side: int) -> None:
        """The window has `side` cells each way."""
        self.cell = cell
        self._side = side
        self._corner = np.zeros(2, np.intp)
        self._heights = np.full((side, side), np.nan)
        self._times = np.zeros((side, side))

    def centre_on(self, x: float, y: float) -> None:
        corner = np.floor(np.array([x, y]) / self.cell).astype(np.intp) - self._side // 2
        for axis, shift in enumerate((corner - self._corner).tolist()):
            self._heights = np.roll(self._heights, -shift, axis)
            self._times = np.roll(self._times, -shift, axis)
            entering = slice(-shift, None) if shift > 0 else slice(-shift)
            self._heights.swapaxes(0, axis)[entering] = np.nan
        self._corner = corner

    def within(self, points: Floats) -> Floats:
        """Those of (3, points) that are in the window."""
        places = points[:2] / self.cell - self._corner[:, None]
        return points[:, ((places >= 0) & (places < self._side)).all(axis=0)]

    def _cells(self, points: Floats) -> Indices:
        rows, columns = (points[:2] / self.cell - self._corner[:, None]).astype(np.intp)
        return np.asarray(rows * self._side + columns)

    def insert(self, points: Floats, time: float) -> None:
        """A cell's height is the mean of its top layer of points, as a ray from above meets it.

        Odometry drifts most in height. So the remembered cells first move by the median of
        (new - remembered) over the cells that have both.
        """
        cells, heights = self._tops(self.within(points))
        changes = heights - self._heights.flat[cells]
        changes = changes[np.isfinite(changes)]
        if len(changes) >= DRIFT_CELLS:
            drift = np.median(changes)
            if abs(drift) <= MAX_DRIFT and np.median(np.abs(changes - drift)) <= DRIFT_AGREEMENT:
                self._heights += drift
        self._heights.flat[cells] = heights
        self._times.flat[cells] = time

    def mark(self, points: Floats, time: float) -> None:
        """Take these few points for the ground."""
        points = self.within(points)
        self._heights.flat[self._cells(points)] = points[2]
        self._times.flat[self._cells(points)] = time

    def _tops(self, points: Floats) -> tuple[Indices, Floats]:
        cells, group = np.unique(self._cells(points), return_inverse=True)
        highest = np.full(len(cells), -np.inf)
        np.maximum.at(highest, group, points[2])
        top = points[2] >= highest[group] - TOP_LAYER
        return cells, np.bincount(group[top], points[2, top]) / np.bincount(group[top])

    def forget_before(self, time: float) -> None:
        self._heights[self._times < time] = np.nan

    def filled(self, hints: Floats) -> Patch:
        """An empty cell takes the height of the nearest one that is known, or has a (3, n) hint."""
        from scipy.ndimage import distance_transform_edt

        hints = self.within(hints)
        guessed = np.full_like(self._heights, np.nan)
        guessed.flat[self._cells(hints)] = hints[2]
        known = np.where(np.isnan(self._heights), guessed, self._heights)
        nearest = distance_transform_edt(
            np.isnan(known), return_distances=False, return_indices=True
        )
        row, column = self._corner.tolist()
        return Patch((row, column), self.cell, known[tuple(nearest)].astype(np.float32))
