"""The least-squares objective on open-loop replays, and its finite-difference Jacobian."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import Linearization
from simreal_deploy.sysid.methods.least_squares.limbs import ALL, Limbs
from simreal_deploy.sysid.methods.least_squares.measures import POSITION, Measure

STEP = 1e-3  # of a range, for finite differences: wide enough to see past a joint's stiction
TRIAL_STEPS = 4  # the dampings that one iteration tries, each with a replay
SMOOTHING = 0.1  # of the mean squared error: clips with less error than this weigh about the same
MIN_STABLE = 0.6  # the fraction of clips that must not diverge, for the others to be dropped
FLOOR = 1e-6  # of a measure's `max_error`: a closer fit than this is no better


class JointObjective:
    """A robust output-error objective of the normalised parameters u, each from 0 to 1.

    With s[m, c] the mean squared error of measure m (such as joint position) on clip c:

        e[m, c] = sqrt(s[m, c] + SMOOTHING mean_c s[m, c])
        f(u) = sum_m 2 log(mean_c e[m, c])

    The logarithm removes each measure's unit, so no measure needs a weight. The mean of roots
    keeps a few clips that no world explains, as where an arm hit the table, from deciding the fit.
    """

    def __init__(
        self,
        work: FitContext,
        space: Space,
        clips: SegmentBatch,
        measures: Sequence[Measure] = (POSITION,),
        limbs: Limbs | None = None,
    ) -> None:
        self.work = work
        self.space = space
        self.clips = clips
        self.measures = measures
        self._limbs = limbs if all(m.signal.startswith("joint") for m in measures) else None
        self._owners = self._limbs.owners(space) if self._limbs else np.full(len(space), ALL)
        self._measured = [measure.transform(clips.measured[measure.signal]) for measure in measures]
        self._counts = np.array([max(np.isfinite(each).sum(), 1) for each in self._measured])
        self._floors = np.square([FLOOR * measure.max_error for measure in measures])

    @property
    def replays(self) -> int:
        """How often one iteration of the optimiser replays each clip."""
        return int(self._replay_of(np.arange(len(self.space))).max(initial=0)) + 1 + TRIAL_STEPS

    def with_space(self, space: Space) -> "JointObjective":
        """The same objective, for other parameters."""
        return JointObjective(self.work, space, self.clips, self.measures, self._limbs)

    def with_clips(self, clips: SegmentBatch) -> "JointObjective":
        return JointObjective(self.work, self.space, clips, self.measures, self._limbs)

    def without_diverging(self, point: Floats) -> "JointObjective":
        """Drop the clips that diverge at this point, if they are few: they would dominate."""

        def check() -> dict[str, object]:
            errors = np.abs(self.errors(point[None])[0][0])
            return {"stable": (errors < self.measures[0].max_error).all(axis=(1, 2))}

        stable = self.work.remember(check)["stable"]
        if stable.mean() <= MIN_STABLE:
            return self
        return self.with_clips(self.clips.take(np.flatnonzero(stable)))

    def errors(self, points: Floats) -> list[Floats]:
        """Replayed minus measured, for points of shape (sets, parameters).

        Each measure has an array (sets, clips, samples, size) in its signal's unit, which is zero
        where the log has no value.
        """
        signals = sorted({measure.signal for measure in self.measures})
        found = self.work.play(self.space, self.space.from_unit(points), self.clips, signals)
        errors = []
        for measure, measured in zip(self.measures, self._measured, strict=True):
            error = measure.transform(found[measure.signal]) - measured
            np.clip(error, -measure.max_error, measure.max_error, out=error)
            np.copyto(error, measure.max_error, where=np.isnan(error))
            np.copyto(error, 0.0, where=~np.isfinite(measured))
            errors.append(error)
        return errors

    def score(self, point: Floats) -> tuple[Floats, Floats]:
        """At one point: e, (measures, clips), and each measure's RMSE, (measures,)."""
        squares = self._mean_squares(self.errors(point[None]))[0]
        return _clip_errors(squares), np.sqrt(squares.mean(axis=1))

    def __call__(self, points: Floats) -> Floats:
        """f, (sets,), for points of shape (sets, parameters)."""
        return _objective_value(_clip_errors(self._mean_squares(self.errors(points))))

    def linearize(self, point: Floats, free: Indices | None = None) -> tuple[Linearization, float]:
        """The normal equations of each clip by forward differences, and f at this point.

        This is iteratively reweighted least squares: a clip's weight goes as 1 / e, scaled so
        that 2 J'r is the gradient of f, and each measure's r'r comes to about 1.
        """
        size = len(self.space)
        count = len(self.clips)
        free = np.arange(size) if free is None else free
        rows = self._replay_of(free)
        steps = np.where(point[free] > 1.0 - STEP, -STEP, STEP)
        points = np.tile(point, (rows.max(initial=0) + 1, 1))
        points[rows, free] += steps
        errors = self.errors(points)
        here = [error[:1] for error in errors]
        clip_errors = _clip_errors(self._mean_squares(here))[0]
        influence = 1.0 / clip_errors + SMOOTHING * (1.0 / clip_errors).mean(axis=1, keepdims=True)
        weights = np.sqrt(influence / (clip_errors.mean(axis=1) * self._counts)[:, None])
        total = Linearization(
            np.zeros((count, size, size)), np.zeros((count, size)), np.zeros(count)
        )
        for measure, error, weight in zip(self.measures, errors, weights, strict=True):
            diverged = np.abs(error).max(axis=(2, 3)) >= measure.max_error  # these have no gradient
            scales = (weight / steps[:, None] * ~(diverged[rows] | diverged[0]))[..., None]
            reached = np.ones((len(free), error.shape[3]), bool)
            reached = self._limbs.reached(self._owners[free]) if self._limbs else reached
            for column, own in enumerate(reached.T):
                found = error[..., column]
                indices = free[own]
                jacobian = (found[rows[own]] - found[0]) * scales[own]
                part = Linearization.of(jacobian.swapaxes(0, 1), weight[:, None] * found[0])
                total.information[:, indices[:, None], indices] += part.information
                total.gradient[:, indices] += part.gradient
                total.cost[:] += part.cost
        return total, float(_objective_value(clip_errors))

    def _replay_of(self, free: Indices) -> Indices:
        """(free,) the replay in which each parameter is perturbed; replay 0 is unperturbed.

        Parameters of different limbs share a replay, which compresses the Jacobian's columns.
        """
        owners = self._owners[free]
        rows = np.zeros(len(free), np.intp)
        common = int((owners == ALL).sum())
        for owner in np.unique(owners):
            own = owners == owner
            rows[own] = 1 + np.arange(own.sum()) + common * (owner != ALL)
        return rows

    def _mean_squares(self, errors: Sequence[Floats]) -> Floats:
        """s, (sets, measures, clips), whose mean over the clips is the mean squared error."""
        sums = np.stack([np.einsum("scti,scti->sc", error, error) for error in errors], axis=1)
        return np.asarray(sums * (len(self.clips) / self._counts)[:, None] + self._floors[:, None])


def _objective_value(clip_errors: Floats) -> Floats:
    return np.asarray(2.0 * np.log(clip_errors.mean(axis=-1)).sum(axis=-1))


def _clip_errors(squares: Floats) -> Floats:
    return np.asarray(np.sqrt(squares + SMOOTHING * squares.mean(axis=-1, keepdims=True)))


def decoupled(objective: JointObjective, limbs: Limbs, max_coupling: float) -> Limbs | None:
    """`limbs`, if perturbing one moves the others by under `max_coupling` of its own motion.

    The kinematic tree cannot tell this, as contacts, tendons and a battery couple limbs too.
    """
    owners = limbs.owners(objective.space)
    point = objective.space.to_unit(objective.space.nominal)
    used = np.unique(owners[owners != ALL])
    if len(used) < 2:
        return None

    def probe() -> dict[str, Floats]:
        perturbations = np.where(point > 0.5, -0.01, 0.01) * (owners == used[:, None])
        errors = objective.errors(np.vstack([point, point + perturbations]))[0]
        return {"changes": np.square(errors[1:] - errors[0]).sum(axis=(1, 2))}

    changes = objective.work.remember(probe)["changes"]
    own = limbs.reached(used)
    return limbs if (changes * ~own).sum() < max_coupling**2 * (changes * own).sum() else None
