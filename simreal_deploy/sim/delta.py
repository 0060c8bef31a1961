"""Runs a delta action model in the simulated motors."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import listed, located
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.delta_file import INPUTS, DeltaNet

MEMORY = 0.02  # s: a change is a signal minus its own low-pass, with this time constant
PLAY = 0.01  # rad or m of travel, over which the direction turns from -1 to 1


class DeltaInputs:
    """The model's inputs. Their filters run on time and travel, so they suit any period.

    A change is a high-pass filter of a signal x, and the direction a play operator on position q:

        change    <- a change + (1 - a) MEMORY dx / dt,    a = exp(-dt / MEMORY)
        direction <- clip(direction + 2 dq / PLAY, -1, 1)
    """

    def __init__(
        self, robot: Robot, joints: Sequence[str], neighbours: Sequence[Sequence[str]], count: int
    ) -> None:
        self.joints = np.array([robot.index(name) for name in joints])
        self._places = np.c_[self.joints, [[robot.index(n) for n in two] for two in neighbours]].T
        self.values: Floats = np.zeros((len(INPUTS), len(joints), count))
        """(inputs, joints, count), in the order of `INPUTS`."""
        self._fresh = np.ones(count, bool)

    def reset(self, ids: Indices) -> None:
        """The next sample stands for all of the past."""
        self._fresh[ids] = True

    def update(self, command: MotorCommand, state: RobotState, elapsed: float) -> Floats:
        """`elapsed` is s since the last call."""
        values = self.values
        before = self.values[:3].copy()
        values[0] = command.total_torque(state).T[self.joints]
        values[1] = state.joint_vel.T[self.joints]
        values[2:5] = state.joint_pos.T[self._places]
        moves = values[:3] - before
        kept = math.exp(-elapsed / MEMORY)
        # As if each had moved at an even pace since the last call.
        values[5:7] = kept * values[5:7] + (1.0 - kept) * MEMORY / elapsed * moves[:2]
        values[7] = np.minimum(np.maximum(values[7] + moves[2] * (2.0 / PLAY), -1.0), 1.0)
        if (fresh := self._fresh).any():
            values[5:7, :, fresh] = 0.0
            values[7][:, fresh] = np.clip(values[1][:, fresh] * (2.0 * MEMORY / PLAY), -1.0, 1.0)
            fresh[:] = False
        return values


class Correction(Protocol):
    """Gives the torque for the motors to add to their commands, `parts` times a servo period."""

    parts: int
    assumptions: list[str]

    def reset(self, ids: Indices) -> None: ...

    def extra(self, command: MotorCommand, state: RobotState) -> Floats:
        """(count, the robot's joints) N m."""


class DeltaMotors:
    """The `Correction` of a world's model."""

    def __init__(self, net: DeltaNet, robot: Robot, count: int, period: float) -> None:
        """`period` is the servo's. If it is longer than the model's, it has several `parts`."""
        self._net = net
        layout = net.layout
        with located(field="delta"):
            self.inputs = DeltaInputs(robot, layout.joints, layout.neighbours, count)
        steps = round(period / float(robot.source.model.opt.timestep))
        even = (parts for parts in range(1, steps) if steps % parts == 0)
        self.parts = next((n for n in even if period / n < 1.5 * layout.period), steps)
        """A correction that is held for longer than it was learnt lags, and may shake a joint."""
        self._held = period / self.parts
        self.share: Floats = np.ones((len(layout.joints), count))
        """(joints, count) the last fade factor: 1 within the training data, and 0 far outside."""
        others = [name for name in robot.joint_names if name not in layout.joints]
        note = f"{listed(others)}: not in the delta model, so not corrected"
        self.assumptions = [note] if others else []

    def reset(self, ids: Indices) -> None:
        self.inputs.reset(ids)

    def extra(self, command: MotorCommand, state: RobotState) -> Floats:
        """A motor that is limp, or only damps, gets none."""
        torque, self.share = self._net.correction(self.inputs.update(command, state, self._held))
        found = np.zeros(state.joint_pos.shape)
        found[:, self.inputs.joints] = torque.T
        return found * is_driven(command)


def is_driven(command: MotorCommand) -> Floats:
    """1 for each motor that has a target or a torque, and otherwise 0."""
    return np.asarray((command.kp > 0) | (command.torque != 0), dtype=float)
