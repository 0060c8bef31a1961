"""Differential inverse kinematics: one solver step from the measured joints towards a goal."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, every
from simreal_deploy.common.errors import InputError, listed, unknown
from simreal_deploy.robot.ik_spec import IkSpec
from simreal_deploy.robot.objects import POSE_COLUMNS
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_vector, inverse, multiply, rotate
from simreal_deploy.robot.tool_frame import ToolFrame

GOAL_SIZE = 7  # a position and a quaternion
# A two-link arm of length L, bent by an angle a, has a singular value of at most a L / 4. With
# this, a goal out of reach asks for at most 4 a: it straightens the arm, and does not shake it.
SINGULAR_GAIN = 16.0
MIN_REACH = 0.1  # m, for a wrist, whose axes meet


def _rotation_vector(quat: Sequence[float]) -> list[float]:
    """rad along the axis, the shorter way round, times the quaternion's length."""
    w, *axis = quat
    sine = math.hypot(*axis)
    scale = 2.0 * math.atan2(sine, abs(w)) * math.hypot(sine, w) / sine if sine else 0.0
    return [part * (-scale if w < 0 else scale) for part in axis]


class DifferentialIk:
    """With the frame's Jacobian J, and the error e of its position and rotation vector:

        A = [W J; w_posture I; w_limit beyond],   b = [W e; w_posture (posture - q); w_limit back]
        A = U S V^T,   dq = V clip(gain f(s) U^T b, +-SINGULAR_GAIN s / reach)

        f = s / (s^2 + damping^2)   dls,        1 / s   pinv,        s   transpose

    W holds the weights. `beyond` picks the joints that are past a limit, and `back` is their way
    back. The target is q + clip(dq + limit avoidance, +-max_step).

    The inner clip is ours. Without it, an arm that is stretched towards a goal out of reach gets
    steps of e / (2 damping), whose sign changes each time that the elbow passes straight.
    """

    def __init__(self, robot: Robot, spec: IkSpec, joints: Sequence[str], pose: Floats) -> None:
        """`pose` is the default of all the robot's joints."""
        self._spec = spec
        self._frame = frame = ToolFrame(robot, spec)
        self.joints = np.array([robot.index(name) for name in joints], np.intp)
        """Those that it moves, in the robot's order of joints."""
        ids = robot.joint_ids[self.joints]
        self._dofs = robot.source.model.jnt_dofadr[ids]
        frame.move(pose)
        moves = [column.any() for column in frame.jacobian(self._dofs).T]
        if idle := [name for name, does in zip(joints, moves, strict=True) if not does]:
            name = spec.body or spec.site
            raise InputError(f"{listed(idle)} cannot move {name}; list only the joints that do")
        self._singular_gain = SINGULAR_GAIN / max(frame.reach(ids), MIN_REACH)
        turns = spec.orientation_weight if spec.goal == "pose" else ()
        self._weights = np.array([*[spec.position_weight] * 3, *turns])
        self._posture = pose[self.joints]
        self._limits = robot.joint_range[self.joints]
        for key, values in (("posture", self._posture), ("limits", self._limits)):
            for name, value in getattr(spec, key).items():
                if name not in joints:
                    raise InputError(unknown("joint", name, joints), field=key)
                values[joints.index(name)] = value

    def still(self, joint_pos: Floats) -> Floats:
        """The action whose goal is where the frame is."""
        here = dict(zip(POSE_COLUMNS, self._frame.move(joint_pos), strict=True))
        return np.array([0.0 if self._spec.relative else here[c] for c in self._spec.columns])

    def goal(self, action: Floats, joint_pos: Floats) -> Floats:
        """(7,) in the root's frame, from the outputs after their scale, offset and clip."""
        spec = self._spec
        here = self._frame.move(joint_pos)
        pos = action[:3] + here[:3] if spec.relative else action[:3]
        quat: Sequence[float] | Floats = here[3:]
        if spec.goal == "pose" and spec.relative:
            quat = multiply(map(float, from_vector(action[3:])), here[3:])
        elif spec.goal == "pose":
            quat = action[3:] if spec.quaternion == "wxyz" else np.roll(action[3:], 1)
            if spec.normalise:
                length = math.hypot(*quat)
                quat = quat / length if length else here[3:]
        return np.array([*pos, *quat])

    def targets(self, goal: Floats, joint_pos: Floats) -> Floats:
        """For `joints`, from all the robot's. NaN unless goal and positions are finite."""
        spec = self._spec
        q = joint_pos[self.joints]
        here = self._frame.move(joint_pos)
        turn = _rotation_vector(multiply(goal[3:].tolist(), inverse(here[3:])))
        rows = len(self._weights)
        error = self._weights * np.array([*goal[:3] - here[:3], *turn])[:rows]
        jacobian = self._weights[:, None] * self._jacobian()[:rows]
        if not (every(np.isfinite(error)) and every(np.isfinite(jacobian))):
            return np.full(q.size, np.nan)
        step = self._solve(*self._stacked(jacobian, error, q))
        if spec.limit_avoidance:
            step += self._away_from_limits(jacobian[:3], q, *spec.limit_avoidance)
        return np.asarray(q + np.minimum(np.maximum(step, -spec.max_step), spec.max_step))

    def _jacobian(self) -> Floats:
        spec = self._spec
        jacobian = self._frame.jacobian(self._dofs, of_body=spec.unrotated_offset)
        if spec.unrotated_offset:
            x, y, z, *quat = spec.offset
            jacobian[:3] += np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ jacobian[3:]
            jacobian[3:] = np.array(rotate(np.array(quat)[:, None], jacobian[3:]))
        return jacobian

    def _stacked(self, jacobian: Floats, error: Floats, q: Floats) -> tuple[Floats, Floats]:
        spec = self._spec
        if not (spec.posture_weight or spec.limit_weight):
            return jacobian, error
        back = np.clip(q, *self._limits.T) - q
        rows = spec.posture_weight * np.eye(q.size), spec.limit_weight * np.diag(back != 0)
        errors = spec.posture_weight * (self._posture - q), spec.limit_weight * back
        return np.vstack([jacobian, *rows]), np.concatenate([error, *errors])

    def _solve(self, matrix: Floats, error: Floats) -> Floats:
        spec = self._spec
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        factors = values
        if spec.method == "pinv":
            factors = 1.0 / np.where(values > spec.cutoff, values, np.inf)
        elif spec.method == "dls":
            squared = spec.damping**2
            if spec.singular_damping:  # Maciejewski and Klein's law
                most, under = spec.singular_damping
                squared += max(1.0 - (values[-1] / under) ** 2, 0.0) * (most**2 - squared)
            factors = values / np.maximum(values**2 + squared, 1e-300)
        bound = self._singular_gain * values
        along = spec.gain * factors * (error @ left)
        return np.asarray(np.minimum(np.maximum(along, -bound), bound) @ right)

    def _away_from_limits(self, linear: Floats, q: Floats, gain: float, margin: float) -> Floats:
        """(I - J^+ J) gain nearness (middle - q), where J is the position's Jacobian."""
        low, high = np.nan_to_num(self._limits.T, posinf=1e9, neginf=-1e9)
        nearness = 1.0 - np.clip(np.minimum(q - low, high - q) / margin, 0.0, 1.0)
        wanted = gain * nearness * ((low + high) / 2 - q)
        return np.asarray(wanted - np.linalg.pinv(linear) @ linear @ wanted)
