"""Which of a model's bodies and geoms are the robot's, and what stands in for shapes it lacks."""

from collections.abc import Iterator

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.shapes import SHOWN_GROUPS


class Parts:
    def __init__(self, robot: Robot, model: mujoco.MjModel) -> None:
        names = np.array(robot.joint_names)[~robot.tendon_motors]
        roots = model.body_rootid[[robot.root_body, *(model.joint(n).bodyid[0] for n in names)]]
        self.bodies = np.flatnonzero(np.isin(model.body_rootid, roots))
        """Of each tree that has a motor."""
        self.geoms = np.flatnonzero(np.isin(model.geom_bodyid, self.bodies))
        shown = self.geoms[model.geom_group[self.geoms] < SHOWN_GROUPS]
        self.collision_only = not len(shown)
        """All its geoms are in groups that a viewer hides."""
        shaped = model.body_weldid[model.geom_bodyid[self.geoms if self.collision_only else shown]]
        bare = self.bodies[~np.isin(model.body_weldid[self.bodies], shaped)]
        self._children = {
            int(body): np.flatnonzero(model.body_parentid == body).tolist() for body in bare
        }

    def bones(self, data: mujoco.MjData) -> Iterator[tuple[Floats, Floats]]:
        """The ends of sticks for the rigid parts without a shape: to each child, or else a tip.

        A tip is as far beyond the centre of mass as the body's origin is before it.
        """
        for body, children in self._children.items():
            start = data.xpos[body]
            for end in data.xpos[children] if children else [2 * data.xipos[body] - start]:
                yield start, end
