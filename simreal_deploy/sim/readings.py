"""What the simulated encoders and IMU report, given the truth."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot import rotations
from simreal_deploy.robot.state import RobotState, state_layout
from simreal_deploy.sim.draw import Draw, Seed, Stream
from simreal_deploy.sim.world import KEYS

NOISES = {quantity.noise_on: key for key, quantity in KEYS.items() if quantity.noise_on}
"""By a signal of `RobotState`, the key of its white noise."""


class Readings:
    """The sensor model: reading = true value + bias + deviation * n, with n ~ N(0, 1) each tick.

    The IMU's vectors are first rotated by its mounting error, and positions are quantised last.
    """

    def __init__(self, draw: Draw, exact: RobotState) -> None:
        self._draw = draw
        self._exact = exact
        self._state = exact.copy()
        count, joints = exact.joint_pos.shape
        layout = state_layout(joints)
        stated = {key: quantity for key, quantity in KEYS.items() if draw.states(key)}
        self._biases = [(layout[q.bias_on], draw[key]) for key, q in stated.items() if q.bias_on]
        self._noises = [(layout[q.noise_on], draw[key]) for key, q in stated.items() if q.noise_on]
        self._noisy_orientation = draw.states("imu.orientation_noise")
        width = sum(deviations.shape[1] for _, deviations in self._noises) + (
            3 if self._noisy_orientation else 0
        )
        self._stream = Stream("readings", count, width, normal=True) if width else None
        self._misaligned = draw.states("imu.rotation_error")
        self._drifts = draw.states("imu.drift")
        self._quantised = draw.states("joints.encoder_resolution")
        self._mount = np.zeros((4, count))
        self._mount_matrix = np.zeros((count, 3, 3))
        self._vectors = slice(layout["base_ang_vel"].start, layout["base_lin_vel"].stop)

    def reset(self, ids: Indices, seeds: Sequence[Seed]) -> None:
        if self._stream:
            self._stream.seed(ids, seeds)
        self._mount[:, ids] = mount = rotations.from_euler(self._draw["imu.rotation_error"][ids].T)
        for axis, unit in enumerate(np.eye(3)):
            self._mount_matrix[ids, :, axis] = np.transpose(rotations.rotate(mount, unit[:, None]))

    def measure(self, torque: Floats, age: Floats) -> Floats:
        """As `RobotState.data`. `torque` is the motors' estimate; `age` is s since the start."""
        state = self._state
        draw = self._draw
        data = state.data
        data[...] = self._exact.data
        state.joint_torque = torque
        noise = self._stream.next() if self._stream else data[:, :0]
        if self._misaligned or self._drifts or self._noisy_orientation:
            quat: Sequence[Floats] = list(state.base_quat.T)
            if self._misaligned:
                quat = rotations.multiply(quat, self._mount)
                turned = data[:, self._vectors].reshape(-1, 3, 3) @ self._mount_matrix
                data[:, self._vectors] = turned.reshape(-1, 9)
            if self._drifts or self._noisy_orientation:
                error = draw["imu.drift"] * age[:, None]
                if self._noisy_orientation:
                    error += draw["imu.orientation_noise"] * noise[:, -3:]
                quat = rotations.multiply(rotations.from_vector(error.T), quat)
            state.base_quat = np.transpose(quat)
        for part, bias in self._biases:
            data[:, part] += bias
        start = 0
        for part, deviations in self._noises:
            data[:, part] += deviations * noise[:, start : start + deviations.shape[1]]
            start += deviations.shape[1]
        if self._quantised:
            step = np.maximum(draw["joints.encoder_resolution"], 1e-12)
            state.joint_pos = np.rint(state.joint_pos / step) * step
        return data
