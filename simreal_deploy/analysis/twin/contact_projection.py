"""Removes from a corrective force the part that contact forces at the feet could supply."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.robot.feet import Foot
from simreal_deploy.sim.plant import Plant

FLAT_FOOT = 5  # joints in a leg, from which its foot is taken to bear moments too
MIN_LEVER = 0.03  # of the base's height: a straight knee says nothing about the load along it
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


def moving_dofs(model: mujoco.MjModel, body: int) -> Flags:
    """The degrees of freedom that move a body."""
    own = np.asarray(model.dof_bodyid == body)
    return own | moving_dofs(model, int(model.body_parentid[body])) if body else own


class ContactProjection:
    """Makes the base's gap independent of where the ground is, and of which feet touch it.

    No sensor measures the robot's contact forces, so the twin's always differ from them by some f.
    The corrections at the joints measure that difference, by damped least squares:

        f = (Jq Jq' + d^2 I)^-1 Jq u_joints,    u <- u - J' f.

    u is the generalized corrective force, J is the feet's Jacobian, and Jq has J's columns for the
    joints. The damping d is `MIN_LEVER` times the base's height.
    """

    def __init__(self, plant: Plant, feet: list[Foot], dofs: Indices) -> None:
        """The plant must stand at rest. `dofs` are those of the robot's joints."""
        model = plant.model
        batch = plant.batch
        root = plant.robot.root_body
        self._axes = batch.bind("cdof")
        self._centre = batch.bind("subtree_com")[:, root]
        self._positions = batch.bind("xpos")
        self._rotations = batch.bind("xmat")
        batch.forward()
        self._bodies = np.array([foot.body for foot in feet])
        self._dofs = dofs
        self._foot_centres = np.array([foot.outline[:, :3].mean(axis=0) for foot in feet])
        self._soles = np.zeros((len(feet), 3))
        moved = np.column_stack([moving_dofs(model, foot.body) for foot in feet])
        for at, foot in enumerate(feet):
            heights = (foot.outline[:, :3] - self._foot_centres[at]) @ self._rotations[
                0, foot.body, 6:
            ]
            self._soles[at, 2] = (heights - foot.outline[:, 3]).min()
        height = float(self._positions[0, root, 2] - self._points()[0, :, 2].min())
        flat = [at for at, foot in enumerate(feet) if len(foot.dofs) >= FLAT_FOOT]
        self._moved = np.repeat(np.hstack([moved, moved[:, flat]]), 3, axis=1)
        self._wrenches = np.zeros((batch.nsim, 6, len(feet) + len(flat), 3))
        self._wrenches[:, 3:, : len(feet)] = np.eye(3)[:, None]
        self._wrenches[:, :3, len(feet) :] = height * np.eye(3)[:, None]
        self._regularizer = (MIN_LEVER * height) ** 2 * np.eye(self._moved.shape[1])

    def _points(self) -> Floats:
        """(count, feet, 3) m, under the middle of each foot."""
        rotations = self._rotations[:, self._bodies].reshape(len(self._rotations), -1, 3, 3)
        centres = (rotations @ self._foot_centres[..., None])[..., 0]
        return np.asarray(self._positions[:, self._bodies] + centres + self._soles)

    def project(self, force: Floats) -> Floats:
        """`force` is u, (count, degrees of freedom), in N and N m. So is the result."""
        count = len(force)
        feet = len(self._bodies)
        arms = (self._points() - self._centre[:, None]) @ _CROSS
        self._wrenches[:, :3, :feet] = arms.reshape(count, feet, 3, 3).swapaxes(1, 2)
        jacobians = (self._axes @ self._wrenches.reshape(count, 6, -1)) * self._moved
        legs = jacobians[:, self._dofs].swapaxes(1, 2)
        normal = legs @ legs.swapaxes(1, 2) + self._regularizer
        contact_forces = np.linalg.solve(normal, legs @ force[:, self._dofs, None])
        return np.asarray(force - (jacobians @ contact_forces)[..., 0])
