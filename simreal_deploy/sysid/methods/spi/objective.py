"""How far clips' replays are from what the robot measured, and what each error should count."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, turn_vector
from simreal_deploy.sim.plant import BLEW_UP
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.methods.spi.footing import SENSED
from simreal_deploy.sysid.methods.spi.starts import shifted, true_bases

BLOCK = 0.01  # s over which errors are averaged: an impact's own tick cannot be replayed
AT_ONCE = 64  # simulations for a worker; plants of one size are built once
FLOORS = {
    "joint_pos": 1e-4,
    "joint_vel": 5e-3,
    "joint_torque": 1e-2,
    "base_quat": 1e-4,
    "base_ang_vel": 1e-3,
    "base_lin_acc": 1e-2,
}
"""No sensor is taken to be better than this over a block, though a simulated one may be."""
FOLDS = 6
TAILS = 4.0  # degrees of freedom of Student's t: a touchdown that is a tick off is an outlier


class WalkingObjective:
    """Errors are (..., blocks, channels): replayed less measured, with each signal's columns."""

    def __init__(
        self,
        robot: Robot,
        work: FitContext,
        space: Space,
        clips: Clips,
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        """`advance` is called after each batch of replays."""
        self.robot = robot
        self.work = work
        self.space = space
        self.clips = clips
        self._advance = advance
        self.signals = [name for name in SENSED if name in clips.measured]
        widths = [3 if n == "base_quat" else clips.measured[n].shape[2] for n in self.signals]
        self.channels = np.repeat(self.signals, widths)
        """The signal of each."""
        self.floors: Floats = np.repeat([FLOORS[name] for name in self.signals], widths)
        self._block = max(1, round(BLOCK / (clips.period * clips.stride)))

    def of(self, which: Indices | slice) -> "WalkingObjective":
        return WalkingObjective(
            self.robot, self.work, self.space, self.clips.take(which), self._advance
        )

    def errors(self, values: Floats, shifts: Floats) -> Floats:
        """(sets, clips, blocks, channels), NaN where a replay blew up.

        `values` is (sets, clips, parameters) and `shifts`, of the starts, is (sets, clips, 6);
        either may have axes of length one, or leave leading ones out.
        """
        count = len(self.clips)
        shape = np.broadcast_shapes(values.shape[:-1], shifts.shape[:-1], (1, count))
        values, shifts = (
            np.broadcast_to(rows, (*shape, rows.shape[-1])).reshape(shape[0] * count, -1)
            for rows in (values, shifts)
        )
        which = np.arange(len(values)) % count
        size = AT_ONCE * self.work.workers
        parts = [slice(at, at + size) for at in range(0, len(which), size)]
        found = np.concatenate([self._errors(values[at], shifts[at], which[at]) for at in parts])
        return found.reshape(*shape, *found.shape[1:])

    def replay(self, values: Floats, shifts: Floats, which: Indices) -> dict[str, Floats]:
        """Each signal, (rows, samples, size), for a row each of all three."""
        clips = self.clips.take(which)
        clips = replace(
            clips, base=shifted(true_bases(self.robot, self.space, values, clips), shifts)
        )
        return self.work.play_pairs(self.space, values, np.arange(len(which)), clips, self.signals)

    def _errors(self, values: Floats, shifts: Floats, which: Indices) -> Floats:
        found = self.replay(values, shifts, which)
        parts = []
        self._advance()
        for name in self.signals:
            ours = found[name][:, 1:]
            theirs = self.clips.measured[name][which, 1:]
            if name == "base_quat":
                turn = multiply(inverse(np.moveaxis(theirs, 2, 0)), np.moveaxis(ours, 2, 0))
                parts.append(turn_vector(turn))
            else:
                parts.append(ours - theirs)
        errors = np.concatenate(parts, axis=2)
        blocks = errors.shape[1] // self._block
        errors = errors[:, : blocks * self._block].reshape(len(which), blocks, self._block, -1)
        return np.asarray(errors.mean(axis=2))


@dataclass(frozen=True)
class Weights:
    """Turns errors into residuals that are about independent, and of size one.

    What a wrong start or touchdown leaves behind lasts, and shows in many channels at once. So
    each block counts only for what the one before it does not foretell, as in a Kalman filter.
    """

    carry: Floats
    """(channels, channels) a block's errors, as foretold by those before."""
    whiten: Floats
    """(channels, channels)."""

    @classmethod
    def plain(cls, errors: Floats, floors: Floats) -> "Weights":
        """Each channel by its own typical size."""
        sizes = np.median(np.abs(_sound(errors)), axis=(0, 1)) / 0.675
        return cls(np.zeros((len(floors),) * 2), np.diag(1.0 / np.hypot(sizes, floors)))

    @classmethod
    def learn(cls, errors: Floats, floors: Floats) -> "Weights":
        """From (clips, blocks, channels), by regression that is reweighted against outliers."""
        errors = _sound(errors)
        weights = cls.plain(errors, floors)
        size = len(floors)
        scale = np.diagonal(weights.whiten)
        old, new = ((part * scale).reshape(-1, size) for part in (errors[:, :-1], errors[:, 1:]))
        for _ in range(3):
            trust = weights.trust(errors)[:, 1:].reshape(-1, 1)
            a = old * trust
            b = new * trust
            # Both estimates are drawn toward the plain ones, by a made-up block a channel.
            carry = np.linalg.solve(a.T @ a + size * np.eye(size), a.T @ b)
            left = b - a @ carry
            spread = left.T @ left
            spread = (spread + size * np.diag(spread.diagonal()) / max(len(left), 1)) / (
                len(left) + size
            )
            root = np.linalg.cholesky(spread + np.diag(np.square(floors * scale)))
            weights = cls(scale[:, None] * carry / scale, scale[:, None] * np.linalg.inv(root).T)
        return weights

    @classmethod
    def crossed(cls, errors: Floats, floors: Floats) -> "Weights":
        """A pair of matrices for each clip, learned from other clips.

        Weights that were learned on a clip hide a part of its error, and its slopes with it, so
        that the fit drifts and its intervals shrink.
        """
        folds = np.arange(len(errors)) % FOLDS
        each = [cls.learn(errors[folds != fold], floors) for fold in range(FOLDS)]
        return cls(
            np.array([w.carry for w in each])[folds], np.array([w.whiten for w in each])[folds]
        )

    def residuals(self, errors: Floats) -> Floats:
        """This is linear, so it serves for slopes too."""
        fresh = errors.copy()
        fresh[..., 1:, :] -= errors[..., :-1, :] @ self.carry
        return fresh @ self.whiten

    def trust(self, errors: Floats) -> Floats:
        """(..., blocks) the factor on each block's residuals that makes their squares robust."""
        squares = np.square(self.residuals(errors)).sum(axis=-1)
        return np.asarray(np.nan_to_num(np.sqrt((TAILS + errors.shape[-1]) / (TAILS + squares))))

    def cost(self, errors: Floats) -> Floats:
        """(...,) of each clip: twice the negative log likelihood. Infinite where it blew up."""
        squares = np.square(self.residuals(errors)).sum(axis=-1)
        costs = (TAILS + errors.shape[-1]) * np.log1p(squares / TAILS).sum(axis=-1)
        return np.where(np.isnan(costs), np.inf, costs)


def _sound(errors: Floats) -> Floats:
    """Of the clips whose replays did not blow up."""
    errors = errors[np.isfinite(errors).all(axis=(1, 2))]
    if not len(errors):
        raise SimrealError(f"in the clips' replays, {BLEW_UP}")
    return errors
