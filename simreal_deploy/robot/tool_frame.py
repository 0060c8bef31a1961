"""A frame that is fixed to one of a robot's links, such as the point between its fingertips."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.robot.couplings import Couplings
from simreal_deploy.robot.feet import chain
from simreal_deploy.robot.ik_spec import FrameSpec, Pose
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate


def compose(outer: Pose, inner: Pose) -> Pose:
    """A pose that is given in the frame `outer`, seen from where that frame is given."""
    x, y, z = rotate(outer[3:], inner[:3])
    return (outer[0] + x, outer[1] + y, outer[2] + z, *multiply(outer[3:], inner[3:]))


def inverted(pose: Pose) -> Pose:
    back = inverse(pose[3:])
    return (*rotate(back, (-pose[0], -pose[1], -pose[2])), *back)


class ToolFrame:
    """Its pose and Jacobian in the root's frame, from the joints' positions alone."""

    def __init__(self, robot: Robot, spec: FrameSpec) -> None:
        self._model = model = robot.source.model
        self._data = data = mujoco.MjData(model)
        self._joints = model.jnt_qposadr[robot.joint_ids]
        self._offset = spec.offset
        if (spec.body is None) == (spec.site is None):
            raise InputError("needs either a `body` or a `site`; give one")
        if spec.site is None:
            with located(field="body"):
                self.body = body_id(robot, str(spec.body))
        else:
            own = np.flatnonzero(model.body_rootid[model.site_bodyid] == robot.root_body)
            names = [name for at in own.tolist() if (name := model.site(at).name)]
            if spec.site not in names:
                raise InputError(unknown("site", spec.site, names), field="site")
            site = model.site(spec.site)
            self.body = int(site.bodyid[0])
            self._offset = compose((*site.pos.tolist(), *site.quat.tolist()), self._offset)
        couplings = Couplings(model, robot.joint_ids.tolist())
        carried = any(model.jnt_bodyid[at] in chain(model, self.body) for at in couplings.followers)
        self._couplings = couplings if carried else None
        root = model.body(robot.root_body)
        self._to_root = inverted((*root.pos.tolist(), *root.quat.tolist()))
        self._root_axes = np.array(rotate(np.array(self._to_root[3:])[:, None], np.eye(3)))
        self._pos, self._quat = data.xpos[self.body], data.xquat[self.body]
        self._point = np.zeros(3)
        self._jacobian = np.zeros((2, 3, model.nv))

    def move(self, joint_pos: Floats) -> Pose:
        """Its pose, with the robot's joints at these positions."""
        qpos = self._data.qpos
        qpos[self._joints] = joint_pos
        if self._couplings:
            self._couplings.follow(qpos)
        mujoco.mj_kinematics(self._model, self._data)
        in_world = compose((*self._pos.tolist(), *self._quat.tolist()), self._offset)
        self._point[:] = in_world[:3]
        return compose(self._to_root, in_world)

    def jacobian(self, dofs: Indices, *, of_body: bool = False) -> Floats:
        """(6, dofs) its linear, then its angular velocity, as of the last `move`."""
        point = self._pos if of_body else self._point
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_jac(self._model, self._data, *self._jacobian, point, self.body)
        return np.asarray(self._root_axes @ self._jacobian[..., dofs]).reshape(6, -1)

    def reach(self, joints: Indices) -> float:
        """m along a chain of the model's joints to the frame, as of the last `move`."""
        points = np.array([*self._data.xanchor[np.sort(joints)], self._point])
        return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
