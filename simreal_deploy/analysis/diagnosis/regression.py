"""Weighs the suspects against one another, on a balance's equations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from simreal_deploy.analysis.diagnosis.balance import FOOT_FLOORS, Balance
from simreal_deploy.analysis.diagnosis.hypotheses import Hypothesis
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.rotations import GRAVITY

INDEPENDENT = 50  # instants' worth of evidence at most: a gait repeats its errors at each stride
ROUNDS = 4
OUTLIER = 2.5  # standard deviations at which an instant's weight is halved
# Noise on the speeds makes accelerations jitter, and a fit would shrink masses and motors alike to
# be rid of that. With the ground's forces gone, neighbouring instants can be averaged instead.
_BLEND = np.hanning(7)[1:-1]


class HypothesisTest(NamedTuple):
    suspect: Hypothesis
    odds: float
    """Twice the logarithm of how much likelier the data are if it is at fault."""
    values: Floats
    errors: Floats
    """Standard deviations of the values."""


def _blend(values: Floats) -> Floats:
    return np.asarray(convolve1d(values, _BLEND / _BLEND.sum(), axis=0, mode="reflect"))


class FaultRegression:
    """Learns how noisy each equation is, with the likeliest suspect at fault."""

    def __init__(self, balance: Balance, about: HypothesisTest | None = None) -> None:
        """`about` is a verdict by which the balance's motion has been corrected."""
        self.balance = balance
        self.suspects = balance.suspects
        ends = np.cumsum([len(each.usual) for each in self.suspects]).tolist()
        self._parts = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]
        self._usual = np.concatenate([each.usual for each in self.suspects])
        # The last column is what is left with nothing at fault.
        forces = np.dstack([*(each.forces for each in self.suspects), balance.gaps])
        geometry = np.zeros((*balance.slips.shape, forces.shape[-1]))
        geometry[..., -1] = balance.slips
        for each, part in zip(self.suspects, self._parts, strict=True):
            if each.geometry is not None:
                geometry[..., part] = each.geometry
            if about and about.suspect[:2] == each[:2]:
                for table in (forces, geometry):
                    table[..., -1] -= table[..., part] @ about.values
        count = len(forces)
        self._geometry = geometry.reshape(count, -1, 6, forces.shape[-1])
        self._forces = forces
        self._noise = 3 * balance.floors
        self._friction = np.zeros(1)
        pace = np.sqrt(GRAVITY * balance.size)
        self._foot_floors = FOOT_FLOORS * np.r_[[pace / 2] * 3, balance.size, 1, 1]
        self._foot_noise = 3 * self._foot_floors
        self._trust = np.ones(count)
        self._foot_trust = np.ones(self._geometry.shape[:3])
        dry = [
            p.start for p, s in zip(self._parts, self.suspects, strict=True) if s.kind == "friction"
        ]
        self._values = np.zeros(forces.shape[-1])
        for _ in range(ROUNDS):
            self._weigh()
            likeliest = [each.suspect for each in self.verdicts()[:1] if each.odds > 0]
            self._values = values = np.append(self._solve(self._spreads(likeliest))[0], 1.0)
            self._friction = np.maximum(values[dry], 0.0)
            self._learn(values)
        self._weigh()

    def _weigh(self) -> None:
        balance = self.balance
        geometry = self._geometry
        self._doubts = balance.doubts(self._noise, self._friction)
        self._kept = balance.unexplained(self._doubts)
        self._left = self._kept @ (self._forces / self._doubts[..., None])
        planted = balance.planted()
        self._rows = np.repeat(planted[..., None], 6, axis=-1)
        # Heights count from the mean of the planted feet, so it takes two.
        number = planted.sum(axis=1)[:, None]
        self._rows[..., 3] &= number > 1
        heights = geometry[:, :, 3]
        heights -= (heights * planted[..., None]).sum(axis=1, keepdims=True) / np.maximum(
            number, 1
        )[..., None]
        self._rows[..., 4:] &= geometry[:, :, 4:].any(axis=(0, -1))
        weights = np.sqrt(self._foot_trust) / self._foot_noise
        self._blended = _blend(self._left * self._trust[:, None, None])
        left = self._blended.reshape(-1, geometry.shape[-1])
        feet = geometry[self._rows] * weights[self._rows][:, None]
        worth = min(INDEPENDENT / len(geometry), 0.5)
        self._normal = (left.T @ left + feet.T @ feet) * worth
        # A limb that is lighter, with a motor that is weaker, fits better only as its errors shrink
        # too. This takes that gain back. Legs need none of it, as they bear the whole weight.
        unloaded = np.einsum("trr->r", self._kept) > 0.99 * len(geometry)
        misfits = worth * np.square(self._blended @ self._values).sum(axis=0) * unloaded
        for each, part in zip(self.suspects, self._parts, strict=True):
            if each.kind == "weak_motor":
                self._normal[part, -1] += min(misfits[each.place], worth * len(geometry))

    def _learn(self, values: Floats) -> None:
        errors = self._left @ values
        freedom = np.einsum("trr->tr", self._kept).clip(0)
        squares = np.square(errors)
        sizes = squares.sum(axis=1) / (freedom.sum(axis=1) + 1e-9)
        self._trust = 1 / (1 + sizes / (OUTLIER**2 * np.median(sizes) + 1e-12))
        # Where a joint sticks or meets its stop, the doubt is not its noise.
        plain = np.square(self._noise / self._doubts)
        squares = np.square(self._blended @ values)
        freedom = freedom * self._trust[:, None] ** 2
        ratios = ((plain * squares).sum(axis=0) + 1) / ((plain * freedom).sum(axis=0) + 1)
        self._noise = np.maximum(self._noise * np.sqrt(ratios), self.balance.floors)
        self.pushes = errors * self._doubts
        """(T, rows) N m and N that nothing explains."""
        self.slips = slips = self._geometry @ values
        """(T, feet, 6) likewise, of the feet."""
        for row in np.flatnonzero(self._rows.any(axis=(0, 1))):
            usual = 1.5 * np.median(np.abs(slips[..., row][self._rows[..., row]]))
            self._foot_noise[row] = max(1.5 * usual, self._foot_floors[row])
        self._foot_trust = 1 / (1 + np.square(slips / (OUTLIER * self._foot_noise)))
        self.balance.find_loads(self._forces @ values, self._doubts, slips[..., 3])

    def _solve(self, spreads: Floats) -> tuple[Floats, Floats]:
        """The likeliest values, and their covariance."""
        normal = self._normal[:-1, :-1] * np.outer(spreads, spreads) + np.eye(len(spreads))
        right = -self._normal[:-1, -1] * spreads
        inverse = np.linalg.inv(normal)
        return inverse @ right * spreads, inverse * np.outer(spreads, spreads)

    def unexplained(self) -> Floats:
        """(joints,) N m RMS, but for the largest tenth, which impacts account for."""
        joints = len(self.balance.body.dofs)
        torques = _blend(self.pushes[:, :joints] * ~self.balance.stopped)
        squares = np.sort(np.square(torques), axis=0)
        return np.asarray(np.sqrt(squares[: round(0.9 * len(squares))].mean(axis=0)))

    def _spreads(self, convicted: Sequence[Hypothesis]) -> Floats:
        freed = [any(each is other for other in convicted) for each in self.suspects]
        pairs = zip(self.suspects, freed, strict=True)
        return np.concatenate([each.faulty if free else each.usual for each, free in pairs])

    def verdicts(self, convicted: Sequence[Hypothesis] = ()) -> list[HypothesisTest]:
        """Of each other suspect, if it alone is at fault besides these. The likeliest first."""
        values, covariance = self._solve(self._spreads(convicted))
        found = []
        for each, part in zip(self.suspects, self._parts, strict=True):
            if not each.kind or any(each is other for other in convicted):
                continue
            # Widening one prior is a small update of the solution that is at hand.
            narrow = np.linalg.inv(covariance[part, part])
            wide = narrow - np.diag(each.usual**-2.0 - each.faulty**-2.0)
            pull = narrow @ values[part]
            freed = np.linalg.solve(wide, pull)
            room = np.linalg.slogdet(wide)[1] - np.linalg.slogdet(narrow)[1]
            odds = pull @ (freed - values[part]) - room - 2 * np.log(each.faulty / each.usual).sum()
            found.append(
                HypothesisTest(each, float(odds), freed, np.sqrt(np.diag(np.linalg.inv(wide))))
            )
        return sorted(found, key=lambda verdict: -verdict.odds)
