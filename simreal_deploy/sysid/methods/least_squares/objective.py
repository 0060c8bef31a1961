"""How far replays are from the log, and how that changes with each parameter."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import Linearization
from simreal_deploy.sysid.methods.least_squares.limbs import ALL, Limbs
from simreal_deploy.sysid.methods.least_squares.measures import POSITION, Measure

STEP = 1e-3  # of a range, for differences: wide enough to see past a joint's sticking
TRIALS = 4  # replays in which a step of descent tries its sizes
EVEN = 0.1  # of the mean squared error: clips that are closer than this weigh about the same
MOSTLY = 0.6  # of the clips
FLOOR = 1e-6  # of a measure's worst error: a closer fit than this is no better


class JointObjective:
    """Parameters are given as shares of their ranges, (sets, parameters).

    A measure's misfit is the logarithm of its squared error, so that none needs a weight. That
    error is the mean of the clips' root mean squares, so that a few clips which no world
    explains, as where an arm hit the table, cannot decide the fit.
    """

    def __init__(
        self,
        work: FitContext,
        space: Space,
        clips: Clips,
        measures: Sequence[Measure] = (POSITION,),
        limbs: Limbs | None = None,
    ) -> None:
        self.work = work
        self.space = space
        self.clips = clips
        self.measures = measures
        self._limbs = limbs if all(m.signal.startswith("joint") for m in measures) else None
        self._owners = self._limbs.owners(space) if self._limbs else np.full(len(space), ALL)
        self._wanted = [measure.view(clips.measured[measure.signal]) for measure in measures]
        self._counts = np.array([max(np.isfinite(each).sum(), 1) for each in self._wanted])
        self._floors = np.square([FLOOR * measure.worst for measure in measures])

    @property
    def replays(self) -> int:
        """Of each clip, for one step of descent."""
        return int(self._rows(np.arange(len(self.space))).max(initial=0)) + 1 + TRIALS

    def on(self, space: Space) -> "JointObjective":
        """The same, for other parameters."""
        return JointObjective(self.work, space, self.clips, self.measures, self._limbs)

    def tamed(self, shares: Floats) -> "JointObjective":
        """Without the clips that blow up here, if they are few: they would drown the rest."""

        def check() -> dict[str, object]:
            errors = np.abs(self.errors(shares[None])[0][0])
            return {"tame": (errors < self.measures[0].worst).all(axis=(1, 2))}

        tame = self.work.remember(check)["tame"]
        clips = self.clips.take(np.flatnonzero(tame)) if tame.mean() > MOSTLY else self.clips
        return JointObjective(self.work, self.space, clips, self.measures, self._limbs)

    def errors(self, shares: Floats) -> list[Floats]:
        """For each measure, (sets, clips, samples, size); zero where the log has nothing."""
        signals = sorted({measure.signal for measure in self.measures})
        found = self.work.play(self.space, self.space.from_unit(shares), self.clips, signals)
        errors = []
        for measure, wanted in zip(self.measures, self._wanted, strict=True):
            error = measure.view(found[measure.signal]) - wanted
            np.clip(error, -measure.worst, measure.worst, out=error)
            np.copyto(error, measure.worst, where=np.isnan(error))
            np.copyto(error, 0.0, where=~np.isfinite(wanted))
            errors.append(error)
        return errors

    def judge(self, shares: Floats) -> tuple[Floats, Floats]:
        """Of one set: the error in each clip, (measures, clips), and the root mean squares."""
        squares = self._squares(self.errors(shares[None]))[0]
        return _sizes(squares), np.sqrt(squares.mean(axis=1))

    def __call__(self, shares: Floats) -> Floats:
        """(sets,)."""
        return _misfit(_sizes(self._squares(self.errors(shares))))

    def linearize(self, shares: Floats, free: Indices | None = None) -> tuple[Linearization, float]:
        """By forward differences, with the misfit there. Each measure's r'r comes to 1."""
        size = len(self.space)
        count = len(self.clips)
        free = np.arange(size) if free is None else free
        rows = self._rows(free)
        steps = np.where(shares[free] > 1.0 - STEP, -STEP, STEP)
        sets = np.tile(shares, (rows.max(initial=0) + 1, 1))
        sets[rows, free] += steps
        errors = self.errors(sets)
        here = [error[:1] for error in errors]
        sizes = _sizes(self._squares(here))[0]
        pulls = 1.0 / sizes + EVEN * (1.0 / sizes).mean(axis=1, keepdims=True)
        weights = np.sqrt(pulls / (sizes.mean(axis=1) * self._counts)[:, None])
        whole = Linearization(
            np.zeros((count, size, size)), np.zeros((count, size)), np.zeros(count)
        )
        for measure, error, weight in zip(self.measures, errors, weights, strict=True):
            wild = np.abs(error).max(axis=(2, 3)) >= measure.worst  # these have no slope
            scales = (weight / steps[:, None] * ~(wild[rows] | wild[0]))[..., None]
            reached = np.ones((len(free), error.shape[3]), bool)
            reached = self._limbs.reached(self._owners[free]) if self._limbs else reached
            for column, own in enumerate(reached.T):
                found = error[..., column]
                places = free[own]
                slopes = (found[rows[own]] - found[0]) * scales[own]
                part = Linearization.of(slopes.swapaxes(0, 1), weight[:, None] * found[0])
                whole.information[:, places[:, None], places] += part.information
                whole.gradient[:, places] += part.gradient
                whole.cost[:] += part.cost
        return whole, float(_misfit(sizes))

    def _rows(self, free: Indices) -> Indices:
        """The replay in which each is changed. Parameters of different limbs share one."""
        owners = self._owners[free]
        rows = np.zeros(len(free), np.intp)
        common = int((owners == ALL).sum())
        for owner in np.unique(owners):
            own = owners == owner
            rows[own] = 1 + np.arange(own.sum()) + common * (owner != ALL)
        return rows

    def _squares(self, errors: Sequence[Floats]) -> Floats:
        """(sets, measures, clips), whose mean over the clips is the mean squared error."""
        sums = np.stack([np.einsum("scti,scti->sc", error, error) for error in errors], axis=1)
        return np.asarray(sums * (len(self.clips) / self._counts)[:, None] + self._floors[:, None])


def _misfit(sizes: Floats) -> Floats:
    return np.asarray(2.0 * np.log(sizes.mean(axis=-1)).sum(axis=-1))


def _sizes(squares: Floats) -> Floats:
    return np.asarray(np.sqrt(squares + EVEN * squares.mean(axis=-1, keepdims=True)))


def apart(misfit: JointObjective, limbs: Limbs, leak: float) -> Limbs | None:
    """These limbs, if a change to one moves the others by less than this share of its own.

    The tree does not tell: contacts, tendons and a battery tie limbs together too.
    """
    owners = limbs.owners(misfit.space)
    shares = misfit.space.to_unit(misfit.space.nominal)
    used = np.unique(owners[owners != ALL])
    if len(used) < 2:
        return None

    def probe() -> dict[str, Floats]:
        nudges = np.where(shares > 0.5, -0.01, 0.01) * (owners == used[:, None])
        errors = misfit.errors(np.vstack([shares, shares + nudges]))[0]
        return {"changes": np.square(errors[1:] - errors[0]).sum(axis=(1, 2))}

    changes = misfit.work.remember(probe)["changes"]
    own = limbs.reached(used)
    return limbs if (changes * ~own).sum() < leak**2 * (changes * own).sum() else None
