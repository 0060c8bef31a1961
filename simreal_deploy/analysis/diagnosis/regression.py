"""Bayesian linear regression of the dynamics' residuals on every fault hypothesis at once.

Model. `LinearizedDynamics` gives, at each of T instants, the residuals r of the equations of
motion and of the stance feet's constraints, and a design matrix A with a block of columns for
each hypothesis. Each row is divided by its noise's standard deviation, and the unmeasured contact
forces are projected out. For the K parameters theta, in SI units, that leaves

    r + A theta = e,    e ~ N(0, I / w).

The factor w <= 1/2 tempers the likelihood, because the instants are not independent.

Prior. theta ~ N(0, S), with S diagonal. Each hypothesis has two sets of standard deviations: s0,
narrow, for a healthy robot, and s1, wide, for a robot with that fault.

Posterior and marginal likelihood. With c the same for every prior,

    C = (w A'A + S^-1)^-1,    m = -w C A'r,    2 ln p(r | S) = m' C^-1 m + ln |C| - ln |S| + c.

A hypothesis's Bayes factor B is the ratio of p(r | S) with its wide prior to that with its narrow
one. `mechanics.py` selects hypotheses by B.

Noise. The standard deviations, the contact states and robust (Cauchy) weights are not known in
advance. They are estimated in turn with theta, as in iteratively reweighted least squares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from simreal_deploy.analysis.diagnosis.hypotheses import Hypothesis
from simreal_deploy.analysis.diagnosis.linearized_dynamics import (
    HEIGHT,
    MIN_FOOT_NOISE,
    TILTS,
    LinearizedDynamics,
)
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.rotations import GRAVITY

EFFECTIVE_SAMPLES = 50  # independent instants at most, as a gait repeats its errors at each stride
ITERATIONS = 4
CAUCHY_SCALE = 2.5  # standard deviations at which a residual's weight is halved
# Velocity noise makes the accelerations jitter, and a fit would shrink masses and motors alike to
# reduce that. Once the contact forces are projected out, neighbouring instants can be averaged.
_HANN_WINDOW = np.hanning(7)[1:-1]


class HypothesisTest(NamedTuple):
    """The evidence for one hypothesis, and its parameters' posterior under the wide prior."""

    hypothesis: Hypothesis
    log_bayes_factor: float
    """2 ln B, the scale on which Bayes factors are usually read."""
    mean: Floats
    """(columns,) in the hypothesis's units."""
    std: Floats
    """(columns,) in the same units."""


class FaultRegression:
    """Estimates the noise of each equation, with the most probable hypothesis accepted.

    The tables hold the augmented matrix [A r], of K + 1 columns, so that multiplying one by
    [theta 1] gives its residuals.
    """

    force_residuals: Floats
    """(T, rows) N m and N that neither the fit nor the contact forces explain."""
    foot_residuals: Floats
    """(T, feet, 6) what the fit leaves of the feet's constraints, in m/s, m and rad."""

    def __init__(self, dynamics: LinearizedDynamics, about: HypothesisTest | None = None) -> None:
        """If the motion was corrected by an earlier estimate, `about` is that estimate.

        The residuals are then shifted back, so that theta still counts from the nominal robot.
        """
        self.dynamics = dynamics
        self.hypotheses = dynamics.hypotheses
        ends = np.cumsum([len(each.healthy_std) for each in self.hypotheses]).tolist()
        columns = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._blocks = list(zip(self.hypotheses, columns, strict=True))
        self._force_table, self._foot_table = self._tables(about)
        self._force_noise = 3 * dynamics.min_noise
        self._added_friction = np.zeros(1)
        speed = np.sqrt(GRAVITY * dynamics.size)
        self._min_foot_noise = MIN_FOOT_NOISE * np.r_[[speed / 2] * 3, dynamics.size, 1, 1]
        self._foot_noise = 3 * self._min_foot_noise
        self._force_weights = np.ones(len(self._force_table))
        self._foot_weights = np.ones(self._foot_table.shape[:3])
        self._estimate = np.zeros(self._force_table.shape[-1])
        dry_friction = [block.start for each, block in self._blocks if each.kind == "friction"]
        for _ in range(ITERATIONS):
            self._build_normal_equations()
            best = [each.hypothesis for each in self.tests()[:1] if each.log_bayes_factor > 0]
            mean, _covariance = self._posterior(best)
            self._estimate = np.append(mean, 1.0)
            self._added_friction = np.maximum(self._estimate[dry_friction], 0.0)
            self._update_force_noise()
            self._update_foot_noise()
            dynamics.estimate_contact_forces(
                self._force_table @ self._estimate, self._std, self.foot_residuals[..., HEIGHT]
            )
        self._build_normal_equations()

    def tests(self, accepted: Sequence[Hypothesis] = ()) -> list[HypothesisTest]:
        """Tests each other hypothesis as one more fault besides these. The most probable is first.

        Widening one block's prior changes only that block's marginal posterior, N(m0, P0^-1):

            P1 = P0 - diag(s0^-2 - s1^-2),    m1 = P1^-1 P0 m0,
            2 ln B = m0' P0 (m1 - m0) - ln(|P1| / |P0|) - 2 sum(ln(s1 / s0)).
        """
        mean, covariance = self._posterior(accepted)
        tests = []
        for each, block in self._blocks:
            if not each.kind or _among(each, accepted):
                continue
            precision = np.linalg.inv(covariance[block, block])
            wide_precision = precision - np.diag(each.healthy_std**-2.0 - each.faulty_std**-2.0)
            information = precision @ mean[block]
            wide_mean = np.linalg.solve(wide_precision, information)
            better_fit = information @ (wide_mean - mean[block])
            log_ratio = np.linalg.slogdet(wide_precision)[1] - np.linalg.slogdet(precision)[1]
            prior_penalty = 2 * np.log(each.faulty_std / each.healthy_std).sum()
            wide_std = np.sqrt(np.diag(np.linalg.inv(wide_precision)))
            log_bayes_factor = float(better_fit - log_ratio - prior_penalty)
            tests.append(HypothesisTest(each, log_bayes_factor, wide_mean, wide_std))
        return sorted(tests, key=lambda test: -test.log_bayes_factor)

    def residual_torque(self) -> Floats:
        """(joints,) N m RMS, without the largest tenth of the instants, which holds the impacts."""
        joints = len(self.dynamics.inverse.dofs)
        torques = _smooth(self.force_residuals[:, :joints] * ~self.dynamics.constrained)
        squares = np.sort(np.square(torques), axis=0)
        return np.asarray(np.sqrt(squares[: round(0.9 * len(squares))].mean(axis=0)))

    def _tables(self, about: HypothesisTest | None) -> tuple[Floats, Floats]:
        """[A r] of the forces, (T, rows, K + 1), and of the feet, (T, feet, 6, K + 1)."""
        dynamics = self.dynamics
        designs = [each.force_design for each in self.hypotheses]
        forces = np.dstack([*designs, dynamics.force_residuals])
        feet = np.zeros((*dynamics.foot_residuals.shape, forces.shape[-1]))
        feet[..., -1] = dynamics.foot_residuals
        for each, block in self._blocks:
            if each.foot_design is not None:
                feet[..., block] = each.foot_design
            if about and (about.hypothesis.kind, about.hypothesis.part) == (each.kind, each.part):
                for table in (forces, feet):
                    table[..., -1] -= table[..., block] @ about.mean
        return forces, feet.reshape(len(forces), -1, 6, forces.shape[-1])

    def _posterior(self, accepted: Sequence[Hypothesis]) -> tuple[Floats, Floats]:
        """m, (K,), and C, (K, K). They are solved in units of the prior, for conditioning."""
        prior_std = np.concatenate(
            [h.faulty_std if _among(h, accepted) else h.healthy_std for h in self.hypotheses]
        )
        scales = np.outer(prior_std, prior_std)
        covariance = np.linalg.inv(self._normal[:-1, :-1] * scales + np.eye(len(prior_std)))
        information = -self._normal[:-1, -1] * prior_std
        return covariance @ information * prior_std, covariance * scales

    def _build_normal_equations(self) -> None:
        """Forms w [A r]' [A r], (K + 1, K + 1), from the whitened and weighted rows."""
        instants, _, width = self._force_table.shape
        self._std = self.dynamics.residual_std(self._force_noise, self._added_friction)
        self._projector = self.dynamics.contact_projector(self._std)
        self._whitened = self._projector @ (self._force_table / self._std[..., None])
        self._smoothed = _smooth(self._whitened * self._force_weights[:, None, None])
        forces = self._smoothed.reshape(-1, width)
        feet = self._stance_rows()
        tempering = min(EFFECTIVE_SAMPLES / instants, 0.5)
        self._normal = (forces.T @ forces + feet.T @ feet) * tempering
        # A lighter limb with a weaker motor scales the residuals down too, which is no better fit.
        # Adding their sum of squares to the gradient cancels that gain. Legs do not need this
        # term, as the robot's weight fixes their scale.
        contact_free = np.einsum("trr->r", self._projector) > 0.99 * instants
        squares = tempering * np.square(self._smoothed @ self._estimate).sum(axis=0) * contact_free
        for each, block in self._blocks:
            if each.kind == "weak_motor":
                self._normal[block, -1] += min(squares[each.part], tempering * instants)

    def _stance_rows(self) -> Floats:
        """(n, K + 1) the whitened and weighted constraints of the feet that are in stance."""
        table = self._foot_table
        stance = self.dynamics.in_stance()
        used = self._used_foot_rows = np.repeat(stance[..., None], 6, axis=-1)
        # The ground's height is unknown, so heights count from the mean of two or more feet.
        count = stance.sum(axis=1)[:, None]
        used[..., HEIGHT] &= count > 1
        heights = table[:, :, HEIGHT]
        total = (heights * stance[..., None]).sum(axis=1, keepdims=True)
        heights -= total / np.maximum(count, 1)[..., None]
        used[..., TILTS] &= table[:, :, TILTS].any(axis=(0, -1))  # a ball has no sole to tilt
        scales = np.sqrt(self._foot_weights) / self._foot_noise
        return np.asarray(table[used] * scales[used][:, None])

    def _update_force_noise(self) -> None:
        """Renews each instant's Cauchy weight, and each equation's noise, from the residuals."""
        residuals = self._whitened @ self._estimate
        self.force_residuals = residuals * self._std
        # The projector's diagonal gives the degrees of freedom that the contact forces leave.
        freedom = np.einsum("trr->tr", self._projector).clip(0)
        variances = np.square(residuals).sum(axis=1) / (freedom.sum(axis=1) + 1e-9)
        self._force_weights = 1 / (1 + variances / (CAUCHY_SCALE**2 * np.median(variances) + 1e-12))
        # Where a joint sticks or meets its stop, its residual says little about its noise.
        relevance = np.square(self._force_noise / self._std)
        squares = np.square(self._smoothed @ self._estimate)
        freedom = freedom * self._force_weights[:, None] ** 2
        ratios = ((relevance * squares).sum(axis=0) + 1) / ((relevance * freedom).sum(axis=0) + 1)
        self._force_noise = np.maximum(self._force_noise * np.sqrt(ratios), self.dynamics.min_noise)

    def _update_foot_noise(self) -> None:
        """Takes the noise as 1.5 robust deviations, each 1.5 times the median absolute residual."""
        residuals = self.foot_residuals = self._foot_table @ self._estimate
        used = self._used_foot_rows
        for row in np.flatnonzero(used.any(axis=(0, 1))):
            robust_std = 1.5 * np.median(np.abs(residuals[..., row][used[..., row]]))
            self._foot_noise[row] = max(1.5 * robust_std, self._min_foot_noise[row])
        self._foot_weights = 1 / (1 + np.square(residuals / (CAUCHY_SCALE * self._foot_noise)))


def _among(hypothesis: Hypothesis, others: Sequence[Hypothesis]) -> bool:
    return any(hypothesis is other for other in others)


def _smooth(values: Floats) -> Floats:
    """A weighted moving average over five instants."""
    kernel = _HANN_WINDOW / _HANN_WINDOW.sum()
    return np.asarray(convolve1d(values, kernel, axis=0, mode="reflect"))
