"""Replays clips with each joint pulled along its logged path. The pull is what the world lacks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices, Singles
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.delta import DeltaInputs, is_driven
from simreal_deploy.sim.delta_file import DeltaNet
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import Replayer

PACE = 0.2  # rad of the pull's own oscillation in a tick; it is explicit, so more would ring
FASTEST = 50.0  # rad/s: a stiffer pull follows the encoders' noise, and the model learns that
SMOOTHING = 3.0  # times that rate: the corner of the filter on the error's speed
SETTLING = 0.15  # s in which the pull makes up for a wrong start, and not for the world


class Samples(NamedTuple):
    """One for each tick of each clip."""

    inputs: Singles
    """(inputs, joints, samples)."""
    correction: Floats
    """(joints, samples) N m that the model gave."""
    pull: Floats
    """(joints, samples) N m that were needed on top."""
    sound: Flags
    """(joints, samples) where the joint was driven and logged."""


class Guide:
    """A `Correction`: a model's, if there is one yet, and a damped spring to the log's positions.

    Only the error is filtered, never the log, so a simulator that is right feels only noise.
    """

    parts = 1

    def __init__(
        self, plant: Plant, inputs: DeltaInputs, net: DeltaNet | None, path: Floats, stride: int
    ) -> None:
        """`path` is (simulations, samples, the robot's joints), a sample every `stride` ticks."""
        self.assumptions: list[str] = []
        self._plant = plant
        self._inputs = inputs
        self._net = net
        self._stride = stride
        self._path = (path - plant.draw["joints.encoder_offset"][:, None]).T[inputs.joints]
        model = plant.batch.get_model(0)
        dofs = [model.joint(plant.robot.joint_names[at]).dofadr[0] for at in inputs.joints]
        self._inertia = 1.0 / model.dof_invweight0[dofs, None]
        self._rate = min(PACE / plant.period, FASTEST)
        self._error, self._speed = np.zeros((2, len(dofs), len(path)))
        self._rows: list[Samples] = []

    def reset(self, ids: Indices) -> None:
        self._inputs.reset(ids)

    def extra(self, command: MotorCommand, state: RobotState) -> Floats:
        joints = self._inputs.joints
        period = self._plant.period
        rate = self._rate
        sample, ticks = divmod(len(self._rows), self._stride)
        old, new = self._path[:, sample], self._path[:, sample + 1]
        error = old + (new - old) * (ticks / self._stride) - state.joint_pos.T[joints]
        driven = is_driven(command).T[joints]
        logged = np.isfinite(error)
        error = np.where(logged, error, 0.0)
        newest = 1.0 - math.exp(-SMOOTHING * rate * period)
        self._speed += newest * ((error - self._error) / period - self._speed)
        self._error = error
        pull = logged * self._inertia * rate * (rate * error + 2.0 * self._speed)
        inputs = self._inputs.update(command, state, period)
        correction = driven * (self._net.correction(inputs)[0] if self._net else 0.0)
        settled = len(self._rows) * period >= SETTLING
        sound = logged & (driven > 0) & settled
        # The motor's own gains pull too, by what they would not give if it were on its path.
        own = command.kp.T[joints] * error + command.kd.T[joints] * self._speed
        self._rows.append(Samples(inputs.astype(np.float32), correction, pull + own, sound))
        found = np.zeros(state.joint_pos.shape)
        found[:, joints] = (correction + pull).T
        return found

    def samples(self) -> Samples:
        """Once the replay is over. None is sound where it blew up."""
        found = _joined(self._rows)
        return found._replace(sound=found.sound & np.tile(~self._plant.diverged(), len(self._rows)))


def _joined(parts: Sequence[Samples]) -> Samples:
    return Samples(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


class GuidedReplayer(Replayer):
    def __init__(
        self, robot: Robot, world: World, joints: list[str], neighbours: list[tuple[str, str]]
    ) -> None:
        super().__init__(robot, Space([], world))
        self.joints = joints
        self.neighbours = neighbours
        self._net: DeltaNet | None = None
        self._guide: Guide | None = None
        self._found: list[Samples] = []

    def follow(self, clips: Clips, net: DeltaNet | None) -> Samples:
        self._net = net
        self._found = []
        self.play(np.zeros((1, 0)), clips, ())
        return _joined(self._found)

    def _play(
        self, values: Floats, which: Indices, clips: Clips, signals: Sequence[str]
    ) -> dict[str, Floats]:
        found = super()._play(values, which, clips, signals)
        assert self._guide
        self._found.append(self._guide.samples())
        return found

    def _begin(self, values: Floats, which: Indices, clips: Clips) -> Plant:
        plant = super()._begin(values, which, clips)
        inputs = DeltaInputs(self.robot, self.joints, self.neighbours, len(which))
        path = clips.measured["joint_pos"][which]
        plant.motors.delta = self._guide = Guide(plant, inputs, self._net, path, clips.stride)
        return plant
