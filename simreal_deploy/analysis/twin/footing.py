"""Takes out of a correction whatever the ground could have done."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.robot.feet import Foot
from simreal_deploy.sim.plant import Plant

FLAT_FOOT = 5  # joints in a leg, from which its foot is taken to bear moments too
SHORTEST_LEVER = 0.03  # of the base's height: a straight knee tells nothing of the load along it
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


def moving(model: mujoco.MjModel, body: int) -> Flags:
    """The degrees of freedom that move a body."""
    own = np.asarray(model.dof_bodyid == body)
    return own | moving(model, int(model.body_parentid[body])) if body else own


class ContactProjection:
    """No sensor tells how hard the robot's feet press, so the twin's never press quite alike.

    That difference is a force at each foot, and the leg's corrections measure it. Without those
    forces, what is left does not depend on where the ground is, or on which feet touch it.
    """

    def __init__(self, plant: Plant, feet: list[Foot], dofs: Indices) -> None:
        """The plant stands at rest. `dofs` are those of the robot's joints."""
        model = plant.model
        batch = plant.batch
        root = plant.robot.root_body
        self._axes = batch.bind("cdof")
        self._centre = batch.bind("subtree_com")[:, root]
        self._places = batch.bind("xpos")
        self._turns = batch.bind("xmat")
        batch.forward()
        self._bodies = np.array([foot.body for foot in feet])
        self._dofs = dofs
        self._middles = np.array([foot.outline[:, :3].mean(axis=0) for foot in feet])
        self._soles = np.zeros((len(feet), 3))
        moved = np.column_stack([moving(model, foot.body) for foot in feet])
        for at, foot in enumerate(feet):
            heights = (foot.outline[:, :3] - self._middles[at]) @ self._turns[0, foot.body, 6:]
            self._soles[at, 2] = (heights - foot.outline[:, 3]).min()
        height = float(self._places[0, root, 2] - self._points()[0, :, 2].min())
        flat = [at for at, foot in enumerate(feet) if len(foot.dofs) >= FLAT_FOOT]
        self._moved = np.repeat(np.hstack([moved, moved[:, flat]]), 3, axis=1)
        self._wrenches = np.zeros((batch.nsim, 6, len(feet) + len(flat), 3))
        self._wrenches[:, 3:, : len(feet)] = np.eye(3)[:, None]
        self._wrenches[:, :3, len(feet) :] = height * np.eye(3)[:, None]
        self._slack = (SHORTEST_LEVER * height) ** 2 * np.eye(self._moved.shape[1])

    def _points(self) -> Floats:
        """(count, feet, 3) m, under the middle of each foot."""
        turns = self._turns[:, self._bodies].reshape(len(self._turns), -1, 3, 3)
        middles = (turns @ self._middles[..., None])[..., 0]
        return np.asarray(self._places[:, self._bodies] + middles + self._soles)

    def unexplained(self, force: Floats) -> Floats:
        """Both are (count, degrees of freedom)."""
        count = len(force)
        feet = len(self._bodies)
        arms = (self._points() - self._centre[:, None]) @ _CROSS
        self._wrenches[:, :3, :feet] = arms.reshape(count, feet, 3, 3).swapaxes(1, 2)
        levers = (self._axes @ self._wrenches.reshape(count, 6, -1)) * self._moved
        legs = levers[:, self._dofs].swapaxes(1, 2)
        normal = legs @ legs.swapaxes(1, 2) + self._slack
        pressed = np.linalg.solve(normal, legs @ force[:, self._dofs, None])
        return np.asarray(force - (levers @ pressed)[..., 0])
