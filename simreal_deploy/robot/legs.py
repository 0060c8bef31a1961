"""The statics of a robot's legs: how high they hold it, what they carry, and how they fold."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.linear import dot, solve_in_place
from simreal_deploy.robot.feet import chain, find_feet, hull_spheres, padded_outlines
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY
from simreal_deploy.robot.statics import UP, Statics

SOLE = 0.005  # m: the scale over which a foot's low points count as its sole
# Standard deviations of the prior on each foot's wrench, and of a joint's torque, in units of
# the robot's weight and its legs' length.
VERTICAL_FORCE = 1.0
LATERAL_FORCE = 0.1
TORQUE_ERROR = 0.005
FOLD_STEP = 0.015  # of the legs' length: the steps of the fold, and the error that ends it
GROUND_CLEARANCE = 0.03  # of the legs' length, left under the belly
RANGE_MARGIN = 0.04  # rad that a fold stays short of a joint's limit


class Posture(NamedTuple):
    height: float
    """m from the lowest sole up to the robot's `trunk_point`, along gravity."""
    support: float
    """The fraction of the robot's weight that its feet carry."""


class Legs(Statics):
    """Raises an InputError if the robot has no feet, or its motors do not tell where they are."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        model = self._model
        self._feet = find_feet(robot)
        self._in_legs = np.isin(self._dofs, [dof for foot in self._feet for dof in foot.dofs])
        self._weight = GRAVITY * float(model.body_subtreemass[robot.root_body])
        self._jacobian = np.zeros((len(self._feet), 2, 3, model.nv))
        self._leg_dofs = self._dofs[self._in_legs].astype(np.intp)
        self._bodies = np.array([foot.body for foot in self._feet], np.intp)
        self._outlines = padded_outlines(self._feet)
        one, indices = Array(1), Array(1, np.intp)
        self._find_soles = compiled(
            _find_soles, Array(2), Array(2), indices, Array(3), one, Array(2, written=True)
        )
        self._support = compiled(_support, Array(4), indices, one, one, one, one)
        self._length = self.height(robot.resting_pose())
        self._damping = model.dof_damping[self._dofs] * (not robot.file.damping_is_motor_kd)
        friction = model.dof_frictionloss[self._dofs][self._in_legs] / self._weight
        self._torque_variance = (TORQUE_ERROR * self._length) ** 2 + friction**2
        self._sole_sizes = np.array([self._sole_size(index) for index in range(len(self._feet))])

    def height(self, pose: Floats) -> float:
        """m of the `trunk_point` above the lowest sole, while the robot is upright."""
        self._move(pose)
        return self._height(self._soles(UP), UP)

    def posture(self, pose: Floats, speed: Floats, torque: Floats, base_quat: Floats) -> Posture:
        """From the joints' positions, speeds and torques, and the IMU's orientation.

        Without inertia, `torque = g(q) + damping speed - A w`, where `w` stacks the wrenches on the
        feet and `A` their transposed Jacobians. The estimate is the posterior mean under a Gaussian
        prior `w0, P` and torque errors of covariance `R`, which include dry friction:

            w = w0 + P A' (A P A' + R)^-1 (g(q) + damping speed - torque - A w0)

        The prior has the robot standing. So straight legs, whose torques tell nothing of their
        load, are never taken for hanging ones.
        """
        self._move(pose)
        up = self._up(base_quat)
        soles = self._soles(up)
        self._find_jacobians(soles)
        external = (self._gravity(up) + self._damping * speed - torque) / self._weight
        support = self._support(
            *(self._jacobian, self._leg_dofs, up, self._sole_sizes),
            *(self._torque_variance, external[self._in_legs]),
        )
        return Posture(self._height(soles, up), support)

    def standing_torque(self, pose: Floats) -> Floats:
        """(joints,) N m that hold the robot upright in this pose, with equal loads on its feet."""
        self._move(pose)
        vertical = self._jacobians(self._soles(UP))[:, 0, 2]
        return np.asarray(self._gravity(UP) - self._weight * vertical.mean(axis=0))

    def fold(self, pose: Floats, movable: Flags) -> Iterator[Floats]:
        """Poses that lower the robot ever further from this one, with its feet where they are.

        It follows inverse kinematics by damped least squares, until a joint nears its limit, two
        links touch, or the body nears the ground.
        """
        low, high = self._robot.joint_range.T
        low = np.minimum(low + RANGE_MARGIN, pose)
        high = np.maximum(high - RANGE_MARGIN, pose)
        step = FOLD_STEP * self._length
        self._move(pose)
        wanted = self._soles(UP)
        touching = self._self_contacts()
        for _ in range(round(1 / FOLD_STEP)):
            wanted[:, 2] += step
            trial = pose
            self._move(trial)
            for _ in range(2):
                soles = self._soles(UP)
                jacobian = self._jacobians(soles)[:, 0].reshape(soles.size, -1) * movable
                damped = jacobian @ jacobian.T + step**2 * np.eye(len(jacobian))
                change = jacobian.T @ np.linalg.solve(damped, (wanted - soles).ravel())
                trial = np.clip(trial + change, low, high)
                self._move(trial)
            soles = self._soles(UP)
            reached = np.abs(wanted - soles).max() < step
            clear = self._lowest_link() - soles[:, 2].min() > GROUND_CLEARANCE * self._length
            if not (reached and clear) or self._self_contacts() > touching:
                break
            pose = trial
            yield pose

    def _outline(self, index: int, up: Floats) -> Floats:
        """(points, 3) the underside of a foot's hull."""
        foot = self._feet[index]
        turned = foot.outline[:, :3] @ self._data.xmat[foot.body].reshape(3, 3).T
        return np.asarray(self._data.xpos[foot.body] + turned - foot.outline[:, 3:] * up)

    def _soles(self, up: Floats) -> Floats:
        """(feet, 3) the middle of each foot's lowest points."""
        soles = np.empty((len(self._feet), 3))
        self._find_soles(self._data.xpos, self._data.xmat, self._bodies, self._outlines, up, soles)
        return soles

    def _sole_size(self, index: int) -> float:
        """m by which the centre of pressure may be off the sole's middle."""
        points = self._outline(index, UP)
        sole = points[points[:, 2] < points[:, 2].min() + SOLE]
        return float(np.ptp(sole, axis=0).max() / 4)

    def _height(self, soles: Floats, up: Floats) -> float:
        return float(((self._robot.trunk_position(self._data) - soles) @ up).max())

    def _jacobians(self, soles: Floats) -> Floats:
        """(feet, 2, 3, joints) of each sole's translation, then rotation."""
        self._find_jacobians(soles)
        return self._jacobian[..., self._dofs]

    def _find_jacobians(self, soles: Floats) -> None:
        for at, foot in enumerate(self._feet):
            jacobian = self._jacobian[at]
            mujoco.mj_jac(self._model, self._data, jacobian[0], jacobian[1], soles[at], foot.body)

    def _lowest_link(self) -> float:
        """The height of the lowest point of the trunk, and of the legs' first links."""
        tops = [chain(self._model, foot.body)[-2] for foot in self._feet]
        bodies = {self._robot.root_body, *tops} - {foot.body for foot in self._feet}
        spheres = np.vstack([hull_spheres(self._model, self._data, body) for body in bodies])
        return float((spheres[:, 2] - spheres[:, 3]).min())

    def _self_contacts(self) -> int:
        model = self._model
        mujoco.mj_collision(model, self._data)
        contact = self._data.contact
        roots = model.body_rootid[model.geom_bodyid[contact.geom[contact.dist < 0]]]
        return int((roots == self._robot.root_body).all(axis=1).sum())


def _find_soles(
    positions: Floats, frames: Floats, bodies: Indices, outlines: Floats, up: Floats, soles: Floats
) -> None:
    """Compiled: the softmin, by height, of the underside of each foot's hull."""
    points = np.empty((outlines.shape[1], 3))
    for foot in range(len(bodies)):
        frame = frames[bodies[foot]]
        lowest = math.inf
        for at in range(len(points)):
            ball = outlines[foot, at]
            for axis in range(3):
                turned = dot(frame[3 * axis : 3 * axis + 3], ball)
                points[at, axis] = positions[bodies[foot], axis] + turned - ball[3] * up[axis]
            lowest = min(lowest, dot(up, points[at]))
        total = x = y = z = 0.0
        for point in points:
            weight = math.exp((lowest - dot(up, point)) / SOLE)
            total += weight
            x += weight * point[0]
            y += weight * point[1]
            z += weight * point[2]
        soles[foot, 0], soles[foot, 1], soles[foot, 2] = x / total, y / total, z / total


def _support(
    jacobians: Floats, dofs: Indices, up: Floats, sizes: Floats, variance: Floats, external: Floats
) -> float:
    """Compiled: the upward sum of the wrenches in `Legs.posture`, as a fraction of the weight."""
    count = len(dofs)
    covariance = np.zeros((count, count))
    total = np.zeros(count)
    for foot in range(len(jacobians)):
        for row in range(count):
            force, moment = jacobians[foot, 0, :, dofs[row]], jacobians[foot, 1, :, dofs[row]]
            total[row] += dot(up, force)
            for column in range(count):
                other = jacobians[foot, :, :, dofs[column]]
                covariance[row, column] += (
                    VERTICAL_FORCE**2 * dot(up, force) * dot(up, other[0])
                    + LATERAL_FORCE**2 * dot(force, other[0])
                    + sizes[foot] ** 2 * dot(moment, other[1])
                )
    innovation = np.empty(count)
    for row in range(count):
        covariance[row, row] += variance[row]
        innovation[row] = external[row] - total[row] / len(jacobians)
    solve_in_place(covariance, innovation)
    return 1.0 + (VERTICAL_FORCE**2 + LATERAL_FORCE**2) * dot(total, innovation)


def legs_of(robot: Robot) -> Legs | None:
    """None for a fixed base, and where the motors do not tell where the feet are."""
    try:
        return Legs(robot) if robot.floating else None
    except InputError:
        return None
