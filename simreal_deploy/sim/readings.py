"""What the simulated encoders and IMU report, given the truth."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot import rotations
from simreal_deploy.robot.state import RobotState, state_layout
from simreal_deploy.sim.draw import Draw, Seed, Stream

NOISES = {
    "joint_pos": "joints.position_noise",
    "joint_vel": "joints.velocity_noise",
    "joint_torque": "joints.torque_noise",
    "base_ang_vel": "imu.gyro_noise",
    "base_lin_acc": "imu.accel_noise",
    "base_lin_vel": "imu.velocity_noise",
}
_BIASES = {
    "joint_pos": "joints.encoder_offset",
    "base_ang_vel": "imu.gyro_bias",
    "base_lin_acc": "imu.accel_bias",
}


class Readings:
    def __init__(self, draw: Draw, exact: RobotState) -> None:
        self._draw = draw
        self._exact = exact
        self._state = exact.copy()
        count, joints = exact.joint_pos.shape
        layout = state_layout(joints)
        self._biases = [
            (layout[name], draw[key]) for name, key in _BIASES.items() if draw.states(key)
        ]
        self._noises = [
            (layout[name], draw[key]) for name, key in NOISES.items() if draw.states(key)
        ]
        self._wobbles = draw.states("imu.orientation_noise")
        width = sum(sizes.shape[1] for _, sizes in self._noises) + 3 * self._wobbles
        self._stream = Stream("readings", count, width, normal=True) if width else None
        self._askew = draw.states("imu.rotation_error")
        self._drifts = draw.states("imu.drift")
        self._coarse = draw.states("joints.encoder_resolution")
        self._mount = np.zeros((4, count))
        self._turn = np.zeros((count, 3, 3))
        self._vectors = slice(layout["base_ang_vel"].start, layout["base_lin_vel"].stop)

    def reset(self, ids: Indices, seeds: Sequence[Seed]) -> None:
        if self._stream:
            self._stream.seed(ids, seeds)
        self._mount[:, ids] = mount = rotations.from_euler(self._draw["imu.rotation_error"][ids].T)
        for axis, unit in enumerate(np.eye(3)):
            self._turn[ids, :, axis] = np.transpose(rotations.rotate(mount, unit[:, None]))

    def measure(self, torque: Floats, age: Floats) -> Floats:
        """As `RobotState.data`. `torque` is what the motors believe; `age` is s since the start."""
        state = self._state
        draw = self._draw
        data = state.data
        data[...] = self._exact.data
        state.joint_torque = torque
        noise = self._stream.next() if self._stream else data[:, :0]
        if self._askew or self._drifts or self._wobbles:
            quat: Sequence[Floats] = list(state.base_quat.T)
            if self._askew:
                quat = rotations.multiply(quat, self._mount)
                turned = data[:, self._vectors].reshape(-1, 3, 3) @ self._turn
                data[:, self._vectors] = turned.reshape(-1, 9)
            if self._drifts or self._wobbles:
                error = draw["imu.drift"] * age[:, None]
                if self._wobbles:
                    error += draw["imu.orientation_noise"] * noise[:, -3:]
                quat = rotations.multiply(rotations.from_vector(error.T), quat)
            state.base_quat = np.transpose(quat)
        for part, bias in self._biases:
            data[:, part] += bias
        start = 0
        for part, sizes in self._noises:
            data[:, part] += sizes * noise[:, start : start + sizes.shape[1]]
            start += sizes.shape[1]
        if self._coarse:
            step = np.maximum(draw["joints.encoder_resolution"], 1e-12)
            state.joint_pos = np.rint(state.joint_pos / step) * step
        return data
