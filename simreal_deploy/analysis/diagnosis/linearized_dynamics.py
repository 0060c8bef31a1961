"""The equations that a measured motion should satisfy, linearized in every possible fault.

The equations of motion have a row for each joint and, on a floating base, six for the base:

    r = M(q) a + b(q, v) + passive(q, v, a) - torque = J(q)' f.

The wrenches f at the feet are not measured, so they are estimated and projected out. A foot in
stance adds six constraints: its velocity is zero (3), it is as high as the other stance feet (1),
and its sole lies on the ground (2).
"""

from dataclasses import replace

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis.contacts import FootContacts, FootKinematics
from simreal_deploy.analysis.diagnosis.hypotheses import (
    ACCEL_BIAS_STD,
    MOUNTING_PRIOR,
    OFFSET_PRIOR,
    SLOPE_PRIOR,
    Hypothesis,
    hypothesis,
    joint_hypotheses,
    mass_hypotheses,
    nuisance,
)
from simreal_deploy.analysis.diagnosis.inverse_dynamics import InverseDynamics
from simreal_deploy.analysis.diagnosis.motion import SmoothedMotion
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.rotations import GRAVITY

# A foot's load is its vertical force over `weight / feet`.
CONTACT_LOAD = 0.1
STANCE_LOAD = 0.5
SUSPENDED_LOAD = 0.4  # with a lower mean load, the robot hangs or is carried
SWING_HEIGHT = 0.08  # of the robot's height, above the lowest foot
KNOT_SPACING = 0.5  # s over which the error of the IMU's integrated velocity is linear
END_STOP = 0.03  # rad from the end of a range, within which the stop may push
MIN_FORCE_NOISE = 0.02  # of the typical force in an equation of motion
# A foot's constraints are its three velocities, its height, and its sole's two tilts.
HEIGHT = 3
TILTS = slice(4, 6)
MIN_FOOT_NOISE = np.array([0.01, 0.01, 0.02, 0.004, 0.01, 0.01])  # scaled by the robot's size
_DIFFERENCE_STEP = 1e-4  # rad or m/s^2


class LinearizedDynamics:
    """The residuals of one window's motion, and the hypotheses that may explain them."""

    def __init__(self, inverse: InverseDynamics, motion: SmoothedMotion, slope: float) -> None:
        """`slope` is the ground's known slope, rad."""
        self.inverse = inverse
        self.motion = motion
        self._ground_normal = np.array([-np.tan(slope), 0.0, 1.0])
        states, self.root_rotations = inverse.link_states(motion)
        self._rigid_forces = inverse.generalized_forces(states)
        self.force_residuals = self._rigid_forces.copy()
        """(T, rows) r, in N m and N."""
        joints = len(inverse.dofs)
        self.force_residuals[:, :joints] += inverse.passive_torques(motion) - motion.torque
        self.weight = inverse.mass * GRAVITY
        self.size = float(inverse.model.stat.extent)
        """m: a walker's height above its feet, or else the model's extent."""
        rms_torque = np.sqrt(np.square(motion.torque).mean(axis=0))
        self.min_noise = MIN_FORCE_NOISE * (rms_torque + rms_torque.mean() / 2 + 1e-9)
        """(rows,) the lowest standard deviation that each equation is given."""
        self.constrained = _constrained(inverse, motion)
        """(T, joints) where an end stop or a coupling to another joint may push."""
        self.foot_residuals: Floats = np.zeros((len(motion.time), 0))
        """(T, 6 * feet) of the constraints, in m/s, m and rad."""
        self.wrenches: Floats = np.zeros((len(motion.time), 0))
        """(T, 6 * feet) f, in N and N m along the world's axes."""
        self.loads: Floats = np.zeros((len(motion.time), 0))
        """(T, feet)."""
        self.suspended = False
        self.contacts: FootContacts | None = None
        self._feet: FootKinematics | None = None
        foot_bodies = []
        if inverse.robot.floating:
            self.contacts = FootContacts(inverse, states, self.root_rotations)
            foot_bodies = [foot.body for foot in self.contacts.feet]
            self._add_feet(self.contacts.kinematics(states, self.root_rotations))
        self.hypotheses: list[Hypothesis] = [
            *joint_hypotheses(inverse, motion),
            *mass_hypotheses(inverse, states, foot_bodies, self.size),
            *self._encoder_hypotheses(),
        ]
        if self._feet:
            self.hypotheses += self._imu_and_ground_hypotheses(self._feet)

    def residual_std(self, noise: Floats, added_friction: Floats | float = 0.0) -> Floats:
        """(T, rows) standard deviations of r, from each row's `noise`.

        A joint that sticks may hold any torque up to its dry friction. A row on which an unknown
        force may act is in effect switched off.
        """
        inverse = self.inverse
        joints = len(inverse.dofs)
        std = np.tile(noise, (len(self.motion.time), 1))
        friction = inverse.model.dof_frictionloss[inverse.dofs] + added_friction
        stiction = friction * (1 - self.motion.friction_sign**2)
        std[:, :joints] = np.hypot(std[:, :joints], stiction) * np.where(self.constrained, 1e3, 1)
        if self.suspended:
            std[:, joints:] *= 1e3
        return std

    def estimate_contact_forces(
        self, residuals: Floats, std: Floats, heights: Floats | None = None
    ) -> None:
        """Sets `wrenches` and `loads` by ridge regression: f = D (G'G + I)^-1 G' (r / std).

        G = J' D / std, and D is the wrenches' prior deviation. A straight leg bears weight without
        torque, so D falls with a foot's height, (T, feet) m, above the lowest foot.
        """
        if not self._feet:
            return
        if heights is None:
            heights = self._feet.positions[..., 2]
        self._lift = (heights - heights.min(axis=1, keepdims=True)) / (SWING_HEIGHT * self.size)
        design, prior_std = self._contact_design(np.exp(-self._lift) + 0.05, std)
        self.wrenches = _ridge(design, (residuals / std)[..., None])[..., 0] * prior_std
        self.loads = self.wrenches[:, 2::6] * heights.shape[1] / self.weight

    def contact_projector(self, std: Floats) -> Floats:
        """(T, rows, rows) I - G (G'G + I)^-1 G', which removes contact forces from r / std.

        D is wide for the feet that touch the ground, and nearly zero for the others.
        """
        identity = np.tile(np.eye(std.shape[1]), (len(std), 1, 1))
        if not self._feet or self.suspended:
            return identity
        touching = self.loads > np.where(self._lift > 1, STANCE_LOAD, CONTACT_LOAD)
        design, _ = self._contact_design(np.where(touching, 10.0, 0.005), std)
        return np.asarray(identity - design @ _ridge(design, identity))

    def in_stance(self) -> Flags:
        """(T, feet) where a foot bears weight from the instant before until the instant after."""
        loaded = np.pad(self.loads > STANCE_LOAD, ((1, 1), (0, 0))) & (not self.suspended)
        return np.asarray(loaded[:-2] & loaded[1:-1] & loaded[2:])

    def _add_feet(self, feet: FootKinematics) -> None:
        self._feet = feet
        self.size = float(np.abs(feet.positions[..., 2].min(axis=1)).mean()) + 0.01
        base_noise = self.weight * MIN_FORCE_NOISE * np.repeat([1, self.size / 2], 3) / 2
        self.min_noise = np.concatenate([self.min_noise, base_noise])
        self.foot_residuals = self._constraints(feet, self.motion)
        self.estimate_contact_forces(self.force_residuals, self.residual_std(3 * self.min_noise))
        if self.loads.mean() < SUSPENDED_LOAD:
            self.suspended = True
            std = self.residual_std(3 * self.min_noise)
            self.estimate_contact_forces(self.force_residuals, std)

    def _contact_design(self, force_std: Floats, std: Floats) -> tuple[Floats, Floats]:
        """G, (T, rows, 6 * feet), and D, (T, 6 * feet). `force_std` is (T, feet), in weights."""
        assert self.contacts is not None
        assert self._feet is not None
        moment_std = np.minimum(force_std, 1) * (self.contacts.sole_sizes / 2 + 1e-5)
        both = np.dstack([force_std, moment_std])
        prior_std = self.weight * np.repeat(both, 3, axis=-1).reshape(len(force_std), -1)
        return self._feet.jacobians * prior_std[:, None] / std[..., None], prior_std

    def _constraints(self, feet: FootKinematics, motion: SmoothedMotion) -> Floats:
        assert motion.imu is not None
        velocities = feet.velocities + motion.imu.velocity[:, None]
        heights = feet.positions @ self._ground_normal
        tilts = feet.sole_axes @ self._ground_normal
        rows = np.concatenate([velocities, heights[..., None], tilts], axis=-1)
        return rows.reshape(len(rows), -1)

    def _encoder_hypotheses(self) -> list[Hypothesis]:
        steps = _DIFFERENCE_STEP * np.eye(len(self.inverse.dofs))
        shifted = [self.motion.corrected(step, np.zeros(3)) for step in steps]
        return [
            hypothesis("encoder_offset", joint, OFFSET_PRIOR, *self._finite_differences([motion]))
            for joint, motion in enumerate(shifted)
        ]

    def _imu_and_ground_hypotheses(self, feet: FootKinematics) -> list[Hypothesis]:
        motion = self.motion
        imu = motion.imu
        assert imu is not None
        steps = _DIFFERENCE_STEP * np.eye(3)
        rotated = [motion.corrected(0, step) for step in steps]
        biased = [
            replace(motion, imu=replace(imu, specific_force=imu.specific_force + step))
            for step in steps
        ]
        instants, count, _ = feet.positions.shape
        slopes = np.zeros((2, instants, count, 6))  # along the world's x and y
        slopes[..., HEIGHT] = -np.moveaxis(feet.positions, -1, 0)[:2]
        slopes[..., TILTS] = -np.moveaxis(feet.sole_axes, -1, 0)[:2]
        slope_columns = list(slopes.reshape(2, instants, -1))
        # The integrated velocity drifts. A linear spline with a flat prior absorbs that error.
        phase = (motion.time - motion.time[0]) / KNOT_SPACING
        knots = np.arange(int(phase[-1]) + 2)
        basis = np.maximum(1 - np.abs(phase - knots[:, None]), 0)
        drifts = [np.outer(hat, np.tile(axis, count)) for hat in basis for axis in np.eye(6)[:3]]
        no_force = np.zeros_like(self.force_residuals)
        return [
            hypothesis("imu_misaligned", 0, MOUNTING_PRIOR, *self._finite_differences(rotated)),
            nuisance(ACCEL_BIAS_STD, *self._finite_differences(biased)),
            hypothesis("slope", 0, SLOPE_PRIOR, [no_force] * 2, slope_columns),
            nuisance(100.0, [no_force] * len(drifts), drifts),
        ]

    def _finite_differences(
        self, perturbed: list[SmoothedMotion]
    ) -> tuple[list[Floats], list[Floats]]:
        """The forces' and the feet's columns, for a sensor's error that enters every term."""
        force_columns = []
        foot_columns = []
        for motion in perturbed:
            states, rotations = self.inverse.link_states(motion)
            change = self.inverse.generalized_forces(states) - self._rigid_forces
            if self.contacts and self._feet:
                feet = self.contacts.kinematics(states, rotations)
                jacobian_change = feet.jacobians - self._feet.jacobians
                change -= (jacobian_change @ self.wrenches[..., None])[..., 0]
                foot_change = self._constraints(feet, motion) - self.foot_residuals
                foot_columns.append(foot_change / _DIFFERENCE_STEP)
            force_columns.append(change / _DIFFERENCE_STEP)
        return force_columns, foot_columns


def _constrained(inverse: InverseDynamics, motion: SmoothedMotion) -> Flags:
    model = inverse.model
    low, high = inverse.robot.joint_range.T
    at_stop = (motion.pos < low + END_STOP) | (motion.pos > high - END_STOP)
    couplings = model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    coupled = model.eq_obj1id[couplings], model.eq_obj2id[couplings]
    return np.asarray(at_stop | np.isin(inverse.robot.joint_ids, coupled))


def _ridge(design: Floats, targets: Floats) -> Floats:
    """(G'G + I)^-1 G' y at each instant."""
    transposed = design.swapaxes(1, 2)
    normal = transposed @ design + np.eye(design.shape[2])
    return np.asarray(np.linalg.solve(normal, transposed @ targets))
