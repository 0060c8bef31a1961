"""The feet's contact points, Jacobians and velocities, as the encoders and the IMU give them."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import CannotCheck
from simreal_deploy.analysis.diagnosis.inverse_dynamics import InverseDynamics, LinkStates
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.estimation.leg_odometry import CONTACT_BAND
from simreal_deploy.robot.feet import Foot, find_feet

MAX_FEET = 8
MIN_SOLE = 0.01  # m, the RMS extent of a sole along which it can lie flat


class FootKinematics(NamedTuple):
    """Vectors are along the world's axes."""

    jacobians: Floats
    """(T, rows, 6 * feet) J', which maps each foot's force and moment to generalized forces."""
    positions: Floats
    """(T, feet, 3) m, of the contact points from the root."""
    velocities: Floats
    """(T, feet, 3) m/s, of the contact points relative to the IMU."""
    sole_axes: Floats
    """(T, feet, 2, 3) unit vectors along each sole; zero where the foot is round."""


class FootContacts:
    """A contact point is the softmin, by height, over the spheres that outline the foot.

    The points are chosen once, so that they do not jump under a finite difference.
    """

    def __init__(self, inverse: InverseDynamics, states: LinkStates, rotations: Floats) -> None:
        try:
            self.feet = find_feet(inverse.robot)
        except InputError as error:
            raise CannotCheck(error.problem) from None
        if len(self.feet) > MAX_FEET:
            raise CannotCheck(f"{len(self.feet)} links look like feet; list them in `odom.feet`")
        self._inverse = inverse
        self._points = []
        self._radii = []
        data = mujoco.MjData(inverse.model)
        soles = []
        sizes = []
        mujoco.mj_kinematics(inverse.model, data)
        for foot in self.feet:
            ups = np.einsum("ta,tab->tb", rotations[:, 2], states.xmat[:, foot.body])
            levels = ups @ foot.outline[:, :3].T - foot.outline[:, 3]
            weights = np.exp((levels.min(axis=1, keepdims=True) - levels) / CONTACT_BAND)
            contact = weights @ foot.outline / weights.sum(axis=1, keepdims=True)
            self._points.append(contact[:, :3])
            self._radii.append(contact[:, 3:])
            # In the model's reference pose, a foot that has a sole lies flat.
            rest = foot.outline[:, :3] @ data.xmat[foot.body, 6:] - foot.outline[:, 3]
            sole = rest < rest.min() + CONTACT_BAND / 3
            soles.append(_flat_axes(inverse.model, foot, foot.outline[sole, :3]))
            used = (weights.mean(axis=0) > 0.02) | (sole & soles[-1].any())
            sizes.append(np.ptp(foot.outline[used | (not used.any()), :3], axis=0).max())
        self._sole_axes = np.array(soles)
        self.sole_sizes = np.array(sizes)
        """(feet,) m. A sole's size bounds the moment that it can bear."""

    def kinematics(self, states: LinkStates, rotations: Floats) -> FootKinematics:
        """`rotations` are (T, 3, 3), from the root's frame to the world's."""
        inverse = self._inverse
        imu_position = states.position(inverse.imu_body, inverse.imu_position)
        imu_velocity = states.velocity(inverse.imu_body, imu_position)
        up = rotations[:, 2]
        to_world = rotations.swapaxes(1, 2)  # for row vectors
        jacobians = []
        vectors = []
        for at, foot in enumerate(self.feet):
            position = states.position(foot.body, self._points[at]) - self._radii[at] * up
            velocity = states.velocity(foot.body, position) - imu_velocity
            sole = self._sole_axes[at] @ states.xmat[:, foot.body].swapaxes(1, 2)
            in_root = np.concatenate([position[:, None], velocity[:, None], sole], axis=1)
            vectors.append(in_root @ to_world)
            jacobian = inverse.jacobian(states, foot.body, position)
            rotated = jacobian.reshape(len(to_world), -1, 3) @ to_world
            jacobians.append(rotated.reshape(jacobian.shape))
        stacked = np.stack(vectors, axis=1)
        return FootKinematics(
            np.concatenate(jacobians, axis=-1),
            stacked[:, :, 0],
            stacked[:, :, 1],
            stacked[:, :, 2:],
        )


def _flat_axes(model: mujoco.MjModel, foot: Foot, sole: Floats) -> Floats:
    """(2, 3) the sole's principal axes in the foot's frame; zero where it has no extent."""
    points = sole - sole.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    wheel = not model.jnt_limited[model.dof_jntid[foot.dofs[-1]]]
    flat = (variances[1:] > MIN_SOLE**2) & (not wheel)
    return np.asarray(axes.T[1:] * flat[:, None])
