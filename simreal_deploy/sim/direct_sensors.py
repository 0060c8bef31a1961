"""The sensors of positions and speeds, read straight from the state after a step.

MuJoCo leaves its own one step behind. Renewing them takes collision detection too, and either
that is done twice or each simulation keeps an MjData, and a hundred of those miss the cache.
"""

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.state import state_layout


class DirectSensors:
    """For a scene of `build_scene`, whose IMU is fixed to the root.

    With the root's pose (p, R), its velocity v in the world and w in its own frame, an IMU that is
    mounted at (r, M) has

        position = p + R r,   orientation = R M,   gyro = M^T w,   velocity = M^T (R^T v + w x r)
    """

    @staticmethod
    def fit(robot: Robot, scene: mujoco.MjModel) -> bool:
        """Sleep and plugins keep a state of their own in MjData."""
        root = robot.root_body
        sleeps = scene.opt.enableflags & int(getattr(mujoco.mjtEnableBit, "mjENBL_SLEEP", 0))
        rigid = scene.body_weldid[scene.site_bodyid[_imu_site(scene)]] == scene.body_weldid[root]
        plain = scene.body_jntnum[root] == 1 if robot.floating else not scene.body_weldid[root]
        return bool(rigid and plain and not (sleeps or scene.nplugin or scene.nflex))

    def __init__(self, robot: Robot, batch: Batch) -> None:
        scene = batch.model
        self._sensed = batch.bind("sensordata")
        self._state = batch.bind("qpos"), batch.bind("qvel")
        self.values: Floats = self._sensed.copy()
        """(simulations, values), in the order of MuJoCo's `sensordata`."""
        joints = [scene.joint(name).id for name in robot.joint_names]
        root = robot.root_body
        self._joints = np.array([scene.jnt_qposadr[joints], scene.jnt_dofadr[joints]], np.intp)
        free = scene.body_jntadr[root]
        self._base = (-1, -1)
        if robot.floating:
            self._base = int(scene.jnt_qposadr[free]), int(scene.jnt_dofadr[free])
        data = mujoco.MjData(scene)
        mujoco.mj_kinematics(scene, data)
        site = _imu_site(scene)
        to_root = inverse(data.xquat[root])
        quat = multiply(data.xquat[scene.site_bodyid[site]], scene.site_quat[site])
        offset = data.site_xpos[site] - data.xpos[root]
        self._mount = np.array([*rotate(to_root, offset), *multiply(to_root, quat)])
        self._imu = state_layout(len(joints))["base_quat"].start
        arrays = Array(2), Array(2), Array(2, np.intp), int, int, Array(1), int
        self._renew = compiled(_renew, Array(2, written=True), *arrays)

    def renew(self) -> None:
        """Torques and the accelerometer are MuJoCo's, of the last step."""
        self.values[...] = self._sensed
        self._renew(self.values, *self._state, self._joints, *self._base, self._mount, self._imu)


def _imu_site(scene: mujoco.MjModel) -> int:
    (site,) = scene.sensor_objid[scene.sensor_type == int(mujoco.mjtSensor.mjSENS_ACCELEROMETER)]
    return int(site)


def _renew(
    sensors: Floats,
    qpos: Floats,
    qvel: Floats,
    joints: Indices,
    pose: int,
    twist: int,
    mount: Floats,
    imu: int,
) -> None:
    count = joints.shape[1]
    r = mount[0], mount[1], mount[2]
    turn = mount[3], mount[4], mount[5], mount[6]
    for row in range(len(sensors)):
        out = sensors[row]
        q = qpos[row]
        dq = qvel[row]
        for joint in range(count):
            out[joint] = q[joints[0, joint]]
            out[count + joint] = dq[joints[1, joint]]
        if pose < 0:  # a fixed base reads the same at every step
            continue
        p = q[pose], q[pose + 1], q[pose + 2]
        norm = np.sqrt(q[pose + 3] ** 2 + q[pose + 4] ** 2 + q[pose + 5] ** 2 + q[pose + 6] ** 2)
        quat = q[pose + 3] / norm, q[pose + 4] / norm, q[pose + 5] / norm, q[pose + 6] / norm
        v = rotate(inverse(quat), (dq[twist], dq[twist + 1], dq[twist + 2]))
        w = dq[twist + 3], dq[twist + 4], dq[twist + 5]
        arm = rotate(quat, r)
        at_imu = (
            v[0] + w[1] * r[2] - w[2] * r[1],
            v[1] + w[2] * r[0] - w[0] * r[2],
            v[2] + w[0] * r[1] - w[1] * r[0],
        )
        for at, value in enumerate(multiply(quat, turn) + rotate(inverse(turn), w)):
            out[imu + at] = value
        position = p[0] + arm[0], p[1] + arm[1], p[2] + arm[2]
        # After the accelerometer come the IMU's velocity and position, and then the root's truth.
        for at, value in enumerate(rotate(inverse(turn), at_imu) + position + p + quat + v + w):
            out[imu + 10 + at] = value
