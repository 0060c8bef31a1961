"""SPI's objective: the errors of the clips' replays, their whitening, and a Student's t cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, turn_vector
from simreal_deploy.sim.plant import BLEW_UP
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.methods.spi.footing import SENSED
from simreal_deploy.sysid.methods.spi.starts import shifted, true_bases

BLOCK = 0.01  # s over which errors are averaged: an impact's own tick cannot be replayed
BATCH_SIZE = 64  # simulations for a worker; plants of one size are built once
FLOORS = {
    "joint_pos": 1e-4,
    "joint_vel": 5e-3,
    "joint_torque": 1e-2,
    "base_quat": 1e-4,
    "base_ang_vel": 1e-3,
    "base_lin_acc": 1e-2,
}
"""The least noise assumed over a block, in each signal's unit; a simulated sensor may have none."""
FOLDS = 6  # of the cross-fitting of the weights
STUDENT_DOF = 4.0  # degrees of freedom: a touchdown that is a tick off is an outlier


class WalkingObjective:
    """Errors are (..., blocks, channels): replayed minus measured, averaged over each block.

    The channels are the columns of all sensed signals, each in its own unit; an orientation's error
    is a rotation vector, in rad.
    """

    def __init__(
        self,
        robot: Robot,
        work: FitContext,
        space: Space,
        clips: SegmentBatch,
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        """`after_batch` is called after each batch of replays."""
        self.robot = robot
        self.work = work
        self.space = space
        self.clips = clips
        self._after_batch = after_batch
        self.signals = [name for name in SENSED if name in clips.measured]
        widths = [3 if n == "base_quat" else clips.measured[n].shape[2] for n in self.signals]
        self.channels = np.repeat(self.signals, widths)
        """(channels,) the name of each channel's signal."""
        self.floors: Floats = np.repeat([FLOORS[name] for name in self.signals], widths)
        self._block = max(1, round(BLOCK / (clips.period * clips.stride)))

    def of(self, which: Indices | slice) -> "WalkingObjective":
        return WalkingObjective(
            self.robot, self.work, self.space, self.clips.take(which), self._after_batch
        )

    def errors(self, values: Floats, shifts: Floats) -> Floats:
        """(sets, clips, blocks, channels), NaN where a replay diverged.

        `values` is (sets, clips, parameters), and `shifts` of the initial states is (sets, clips,
        6). Both are broadcast to those shapes.
        """
        count = len(self.clips)
        shape = np.broadcast_shapes(values.shape[:-1], shifts.shape[:-1], (1, count))
        values, shifts = (
            np.broadcast_to(rows, (*shape, rows.shape[-1])).reshape(shape[0] * count, -1)
            for rows in (values, shifts)
        )
        which = np.arange(len(values)) % count
        size = BATCH_SIZE * self.work.workers
        parts = [slice(at, at + size) for at in range(0, len(which), size)]
        found = np.concatenate([self._errors(values[at], shifts[at], which[at]) for at in parts])
        return found.reshape(*shape, *found.shape[1:])

    def replay(self, values: Floats, shifts: Floats, which: Indices) -> dict[str, Floats]:
        """Clip `which[i]` with `values[i]` and `shifts[i]`. Signals are (rows, samples, size)."""
        clips = self.clips.take(which)
        clips = replace(
            clips, base=shifted(true_bases(self.robot, self.space, values, clips), shifts)
        )
        return self.work.play_pairs(self.space, values, np.arange(len(which)), clips, self.signals)

    def _errors(self, values: Floats, shifts: Floats, which: Indices) -> Floats:
        found = self.replay(values, shifts, which)
        parts = []
        self._after_batch()
        for name in self.signals:
            replayed = found[name][:, 1:]
            measured = self.clips.measured[name][which, 1:]
            if name == "base_quat":
                turn = multiply(inverse(np.moveaxis(measured, 2, 0)), np.moveaxis(replayed, 2, 0))
                parts.append(turn_vector(turn))
            else:
                parts.append(replayed - measured)
        errors = np.concatenate(parts, axis=2)
        blocks = errors.shape[1] // self._block
        errors = errors[:, : blocks * self._block].reshape(len(which), blocks, self._block, -1)
        return np.asarray(errors.mean(axis=2))


@dataclass(frozen=True)
class Weights:
    """A whitening filter, which turns errors e into residuals r of about unit covariance.

    The error from a wrong initial state or touchdown lasts, and shows in many channels at once.
    So it is modelled as a first-order vector autoregression over the blocks k:

        r[k] = (e[k] - e[k - 1] transition) whiten
    """

    transition: Floats
    """(channels, channels) predicts a block's errors from those of the block before."""
    whiten: Floats
    """(channels, channels) the inverse Cholesky factor of the innovations' covariance."""

    @classmethod
    def diagonal(cls, errors: Floats, floors: Floats) -> "Weights":
        """No autoregression: each channel is divided by its median absolute error, as a sigma."""
        sizes = np.median(np.abs(_finite(errors)), axis=(0, 1)) / 0.675
        return cls(np.zeros((len(floors),) * 2), np.diag(1.0 / np.hypot(sizes, floors)))

    @classmethod
    def learn(cls, errors: Floats, floors: Floats) -> "Weights":
        """Fit to (clips, blocks, channels) by iteratively reweighted ridge regression."""
        errors = _finite(errors)
        weights = cls.diagonal(errors, floors)
        size = len(floors)
        scale = np.diagonal(weights.whiten)
        old, new = ((part * scale).reshape(-1, size) for part in (errors[:, :-1], errors[:, 1:]))
        for _ in range(3):
            factors = weights.robust_factors(errors)[:, 1:].reshape(-1, 1)
            a = old * factors
            b = new * factors
            # Both estimates shrink toward the diagonal ones, by one pseudo-observation a channel.
            transition = np.linalg.solve(a.T @ a + size * np.eye(size), a.T @ b)
            innovations = b - a @ transition
            covariance = innovations.T @ innovations
            covariance = (
                covariance + size * np.diag(covariance.diagonal()) / max(len(innovations), 1)
            ) / (len(innovations) + size)
            root = np.linalg.cholesky(covariance + np.diag(np.square(floors * scale)))
            weights = cls(
                scale[:, None] * transition / scale, scale[:, None] * np.linalg.inv(root).T
            )
        return weights

    @classmethod
    def crossed(cls, errors: Floats, floors: Floats) -> "Weights":
        """Cross-fitted weights: a pair of matrices for each clip, fitted to the other folds.

        Weights fitted to a clip itself would absorb part of its error and of its Jacobian, which
        biases the fit and shrinks its intervals.
        """
        folds = np.arange(len(errors)) % FOLDS
        each = [cls.learn(errors[folds != fold], floors) for fold in range(FOLDS)]
        return cls(
            np.array([w.transition for w in each])[folds], np.array([w.whiten for w in each])[folds]
        )

    def residuals(self, errors: Floats) -> Floats:
        """r, in the shape of the errors. The filter is linear, so it whitens Jacobians too."""
        innovations = errors.copy()
        innovations[..., 1:, :] -= errors[..., :-1, :] @ self.transition
        return innovations @ self.whiten

    def robust_factors(self, errors: Floats) -> Floats:
        """(..., blocks) sqrt((dof + channels) / (dof + |r|^2)): Student's t as a weight on r."""
        squares = np.square(self.residuals(errors)).sum(axis=-1)
        return np.asarray(
            np.nan_to_num(np.sqrt((STUDENT_DOF + errors.shape[-1]) / (STUDENT_DOF + squares)))
        )

    def cost(self, errors: Floats) -> Floats:
        """(...,) twice each clip's negative log-likelihood, or infinity where it diverged.

        That is (dof + channels) sum_blocks log(1 + |r|^2 / dof), less a constant.
        """
        squares = np.square(self.residuals(errors)).sum(axis=-1)
        costs = (STUDENT_DOF + errors.shape[-1]) * np.log1p(squares / STUDENT_DOF).sum(axis=-1)
        return np.where(np.isnan(costs), np.inf, costs)


def _finite(errors: Floats) -> Floats:
    """The errors of the clips whose replays did not diverge."""
    errors = errors[np.isfinite(errors).all(axis=(1, 2))]
    if not len(errors):
        raise SimrealError(f"in the clips' replays, {BLEW_UP}")
    return errors
