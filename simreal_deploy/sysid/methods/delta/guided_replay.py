"""Replays clips with each joint tracking its logged path. The feedback is the missing torque."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices, Singles
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.delta import DeltaInputs, is_driven
from simreal_deploy.sim.delta_file import DeltaNet
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayer import Replayer, simulation_batches

# Rad of the tracking loop's oscillation in a tick; it is explicit, so more would ring.
MAX_PHASE_STEP = 0.2
# Rad/s: stiffer tracking follows the encoders' noise, and the model learns that.
MAX_BANDWIDTH = 50.0
FILTER_RATIO = 3.0  # the corner of the low-pass filter on the error's speed, over the bandwidth
SETTLING = 0.15  # s in which the feedback corrects a wrong initial state, and not the world


class Samples(NamedTuple):
    """Regression data, with one sample for each tick of each clip."""

    inputs: Singles
    """(inputs, joints, samples)."""
    correction: Floats
    """(joints, samples) N m that the model gave."""
    feedback: Floats
    """(joints, samples) N m that were needed on top."""
    valid: Flags
    """(joints, samples) where the joint was driven and logged, and the replay had settled."""


class Guide:
    """A `Correction` that adds the model so far, if any, and a critically damped PD controller.

    With e the logged minus the simulated position, m the joint's effective inertia and w the
    bandwidth, the controller gives m (w^2 e + 2 w de/dt). Only the error is filtered, never the
    log, so a simulator that is right gets only noise.
    """

    parts = 1

    def __init__(
        self,
        plant: Plant,
        inputs: DeltaInputs,
        net: DeltaNet | None,
        reference: Floats,
        stride: int,
    ) -> None:
        """`reference` is (simulations, samples, all joints), a sample every `stride` ticks."""
        self.assumptions: list[str] = []
        self._plant = plant
        self._inputs = inputs
        self._net = net
        self._stride = stride
        self._reference = (reference - plant.draw["joints.encoder_offset"][:, None]).T[
            inputs.joints
        ]
        model = plant.batch.get_model(0)
        dofs = [model.joint(plant.robot.joint_names[at]).dofadr[0] for at in inputs.joints]
        self._inertia = 1.0 / model.dof_invweight0[dofs, None]
        self._bandwidth = min(MAX_PHASE_STEP / plant.period, MAX_BANDWIDTH)
        self._error = np.zeros((len(dofs), len(reference)))
        self._speed = np.zeros_like(self._error)
        self._rows: list[Samples] = []

    def reset(self, ids: Indices) -> None:
        self._inputs.reset(ids)

    def extra(self, command: MotorCommand, state: RobotState) -> Floats:
        joints = self._inputs.joints
        period = self._plant.period
        bandwidth = self._bandwidth
        sample, ticks = divmod(len(self._rows), self._stride)
        old, new = self._reference[:, sample], self._reference[:, sample + 1]
        error = old + (new - old) * (ticks / self._stride) - state.joint_pos.T[joints]
        driven = is_driven(command).T[joints]
        logged = np.isfinite(error)
        error = np.where(logged, error, 0.0)
        smoothing = 1.0 - math.exp(-FILTER_RATIO * bandwidth * period)
        self._speed += smoothing * ((error - self._error) / period - self._speed)
        self._error = error
        feedback = logged * self._inertia * bandwidth * (bandwidth * error + 2.0 * self._speed)
        inputs = self._inputs.update(command, state, period)
        correction = driven * (self._net.correction(inputs)[0] if self._net else 0.0)
        settled = len(self._rows) * period >= SETTLING
        valid = logged & (driven > 0) & settled
        # The motor's own PD law also corrects the error, with a torque that the robot did not need.
        motor_feedback = command.kp.T[joints] * error + command.kd.T[joints] * self._speed
        self._rows.append(
            Samples(inputs.astype(np.float32), correction, feedback + motor_feedback, valid)
        )
        found = np.zeros(state.joint_pos.shape)
        found[:, joints] = (correction + feedback).T
        return found

    def samples(self) -> Samples:
        """Call this after the replay. The samples of a replay that diverged are not valid."""
        found = _joined(self._rows)
        return found._replace(valid=found.valid & np.tile(~self._plant.diverged(), len(self._rows)))


def _joined(parts: Sequence[Samples]) -> Samples:
    return Samples(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


class _Replay(NamedTuple):
    """A job: one batch of clips."""

    world: World
    clips: SegmentBatch
    joints: list[str]
    neighbours: list[tuple[str, str]]
    model: bytes


def guided_replay(
    work: FitContext,
    world: World,
    clips: SegmentBatch,
    joints: list[str],
    neighbours: list[tuple[str, str]],
    model: bytes,
) -> Samples:
    """Replay with these joints guided. `model` is the delta's ONNX file so far, or empty.

    The jobs do not depend on the number of workers, as the order of the samples affects training.
    """
    jobs = [
        _Replay(world, clips.take(rows), joints, neighbours, model)
        for rows in simulation_batches(len(clips))
    ]
    return _joined(work.map(_replay, jobs))


def _replay(robot: Robot, job: _Replay) -> Samples:
    replayer = _GuidedReplayer(robot, job)
    replayer.play(np.zeros((1, 0)), job.clips, ())
    assert replayer.guide
    return replayer.guide.samples()


class _GuidedReplayer(Replayer):
    """Puts a `Guide` in the place of the plant's delta model."""

    def __init__(self, robot: Robot, job: _Replay) -> None:
        super().__init__(robot, Space([], job.world))
        self._job = job
        self.guide: Guide | None = None

    def _begin(self, values: Floats, which: Indices, clips: SegmentBatch) -> Plant:
        job = self._job
        plant = super()._begin(values, which, clips)
        inputs = DeltaInputs(self.robot, job.joints, job.neighbours, len(which))
        net = DeltaNet(job.model, Path("delta")) if job.model else None
        self.guide = Guide(plant, inputs, net, clips.measured["joint_pos"][which], clips.stride)
        plant.motors.delta = self.guide
        return plant
