"""Where the feet are and how they move, if encoders and IMU are to be believed."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis.body import Body, Posture
from simreal_deploy.analysis.diagnosis.trouble import CannotCheck
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.estimation.legs import FLUSH
from simreal_deploy.robot.feet import Foot, find_feet

MOST_FEET = 8
LEAST_SOLE = 0.01  # m, RMS, along which a foot lies flat


class FootKinematics(NamedTuple):
    levers: Floats
    """(T, rows, 6 a foot), for forces and moments in the world's axes."""
    places: Floats
    """(T, feet, 3) m from the root, in the world's axes."""
    speeds: Floats
    """(T, feet, 3) m/s, less the IMU's."""
    soles: Floats
    """(T, feet, 2, 3) unit vectors along each sole; zero where it has none."""


class Feet:
    def __init__(self, body: Body, posture: Posture, frames: Floats) -> None:
        """The points that touch are chosen once, so that a nudge to a joint does not move them."""
        try:
            self.feet = find_feet(body.robot)
        except InputError as error:
            raise CannotCheck(error.problem) from None
        if len(self.feet) > MOST_FEET:
            raise CannotCheck(f"{len(self.feet)} links look like feet; list them in `odom.feet`")
        self._body = body
        self._points = []
        self._radii = []
        data = mujoco.MjData(body.model)
        soles = []
        sizes = []
        mujoco.mj_kinematics(body.model, data)
        for foot in self.feet:
            ups = np.einsum("ta,tab->tb", frames[:, 2], posture.xmat[:, foot.body])
            levels = ups @ foot.outline[:, :3].T - foot.outline[:, 3]
            weights = np.exp((levels.min(axis=1, keepdims=True) - levels) / FLUSH)
            middle = weights @ foot.outline / weights.sum(axis=1, keepdims=True)
            self._points.append(middle[:, :3])
            self._radii.append(middle[:, 3:])
            # A model's own pose has flat feet, if its feet can be flat.
            rest = foot.outline[:, :3] @ data.xmat[foot.body, 6:] - foot.outline[:, 3]
            sole = rest < rest.min() + FLUSH / 3
            soles.append(_flat_axes(body.model, foot, foot.outline[sole, :3]))
            used = (weights.mean(axis=0) > 0.02) | (sole & soles[-1].any())
            sizes.append(np.ptp(foot.outline[used | (not used.any()), :3], axis=0).max())
        self._soles, self.sizes = np.array(soles), np.array(sizes)
        """The second is m, which bounds the moment that each can bear."""

    def under(self, posture: Posture, frames: Floats) -> FootKinematics:
        body = self._body
        parts = []
        carrier = posture.velocity(body.carrier, posture.place(body.carrier, body.imu_place))
        back = frames.swapaxes(1, 2)
        for at, foot in enumerate(self.feet):
            place = posture.place(foot.body, self._points[at]) - self._radii[at] * frames[:, 2]
            levers = body.levers(posture, foot.body, place)
            speed = posture.velocity(foot.body, place) - carrier
            sole = self._soles[at] @ posture.xmat[:, foot.body].swapaxes(1, 2)
            vectors = np.concatenate([place[:, None], speed[:, None], sole], axis=1) @ back
            parts.append(((levers.reshape(len(back), -1, 3) @ back).reshape(levers.shape), vectors))
        vectors = np.stack([each for _, each in parts], axis=1)
        levers = np.concatenate([each for each, _ in parts], axis=-1)
        return FootKinematics(levers, vectors[:, :, 0], vectors[:, :, 1], vectors[:, :, 2:])


def _flat_axes(model: mujoco.MjModel, foot: Foot, sole: Floats) -> Floats:
    """(2, 3) in the foot's frame; zeros where the sole's points do not spread."""
    points = sole - sole.mean(axis=0)
    spreads, axes = np.linalg.eigh(points.T @ points / len(points))
    wheel = not model.jnt_limited[model.dof_jntid[foot.dofs[-1]]]
    flat = (spreads[1:] > LEAST_SOLE**2) & (not wheel)
    return np.asarray(axes.T[1:] * flat[:, None])
