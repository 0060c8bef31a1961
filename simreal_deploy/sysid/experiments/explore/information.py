"""The Fisher information in logs, from the residuals by which `identify` would fit them.

For residuals with covariance S and Jacobian J with respect to the parameters, F = J^T S^-1 J.
It is (parameters, parameters), over fractions of the search ranges, at the nominal values.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.recording.segment_batch import VALIDATION_ONE_IN, SegmentBatch, bin_centres
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.core.replayer import DELAYS, max_delay
from simreal_deploy.sysid.methods.least_squares import objective as least_squares
from simreal_deploy.sysid.methods.least_squares.clip_sampler import SAMPLE_PERIOD
from simreal_deploy.sysid.methods.least_squares.fit import EXACT, SPAN
from simreal_deploy.sysid.methods.least_squares.limbs import Limbs
from simreal_deploy.sysid.methods.spi import fit as spi
from simreal_deploy.sysid.methods.spi.footing import walking_segments
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective, Weights
from simreal_deploy.sysid.methods.spi.refinement import settle_starts
from simreal_deploy.sysid.methods.spi.sensitivity import (
    Jacobians,
    eliminate_starts,
    error_jacobians,
    robust_hessian,
)
from simreal_deploy.sysid.methods.spi.starts import START_SIGMAS, cut_clips

MOVE_CLIPS = 4  # that a move is measured on
MAX_SPANS = 24
MODEL_ERROR = 1e-3  # rad or m: no replay of a real joint comes closer, whatever its encoder


def central_world(world: World, robot: Robot) -> World:
    """Each value at its centre, but with the noise, losses and pushes of the whole world."""
    tick = Plant.tick_of(robot)[1]
    entries = [  # a plant rounds its delays to ticks, and a replay does not
        e._replace(value=tick * round(e.value / tick))
        if e.key in DELAYS and isinstance(e.value, float)
        else e
        for e in deterministic(world).entries()
    ]
    random = [entry for entry in world.entries() if entry.quantity.random]
    return world.with_entries([*entries, *random])


class WalkingInformation:
    """The information for the method `spi`: short clips with contact, from uncertain states.

    Each clip's initial state x is a nuisance parameter. The Schur complement removes it:

        F = F_pp - F_px F_xx^-1 F_xp

    Logs must come from the space's nominal world. F is scaled to a log of `duration` s.
    """

    def __init__(self, robot: Robot, work: FitContext, space: Space, duration: float) -> None:
        self._robot = robot
        self._work = work
        self._space = space
        self._clip = spi.SpiSettings().clip
        # A clip waits for a calm moment to start at, and one in several is held back.
        count = (1 - 1 / VALIDATION_ONE_IN) * duration / (1.25 * self._clip)
        self._fitted_clips = min(spi.MAX_CLIPS, max(round(count), 1))
        self._shift = np.zeros(len(START_SIGMAS))
        self._weights: Weights | None = None

    @staticmethod
    def usual_words(robot: Robot) -> Sequence[str]:
        return spi.default_words(robot)

    def of_moves(self, logs: Sequence[Log]) -> list[Floats | None]:
        """F for each log. All calls use the first call's weights, so that moves compare fairly."""
        clips, owners = self._cut(logs, MOVE_CLIPS)
        if clips is None:
            return [None] * len(logs)
        found = self._jacobians(clips)
        self._weights = self._weights or Weights.learn(found.errors, self._objective(clips).floors)
        each = self._fitted_clips * eliminate_starts(found, self._weights).linearization.information
        return [each[owners == at].mean(0) if at in owners else None for at in range(len(logs))]

    def of_whole(self, logs: Sequence[Log]) -> Floats:
        """The logs' mean F, with weights estimated from these logs, as a fit's would be."""
        clips = self._cut(logs, max(spi.MAX_CLIPS // len(logs), 1))[0]
        if clips is None or len(clips) < spi.MIN_CLIPS:
            raise SimrealError(
                "the robot is too little on its feet to be fitted; explore for longer"
            )
        found = self._jacobians(clips)
        weights = Weights.crossed(found.errors, self._objective(clips).floors)
        hessians = robust_hessian(found, weights, eliminate_starts(found, weights))
        return np.asarray(self._fitted_clips * hessians.mean(axis=0))

    def _cut(self, logs: Sequence[Log], most: int) -> tuple[SegmentBatch | None, Indices]:
        """At most `most` clips of each log, and the index of each clip's log."""
        if not logs:
            return None, np.zeros(0, np.intp)
        runs = walking_segments(self._robot, _runs(self._robot, logs), lambda _: None)
        clips = cut_clips(self._robot, runs, self._clip, max_delay(self._space))
        if clips is None:
            return None, np.zeros(0, np.intp)
        paths = [log.path for log in logs]
        owners = np.array([paths.index(runs[int(at)].path) for at in clips.origins[:, 0]])
        own = (np.flatnonzero(owners == at) for at in np.unique(owners))
        kept = np.concatenate([rows[bin_centres(len(rows), most)] for rows in own])
        return clips.take(kept), owners[kept]

    def _objective(self, clips: SegmentBatch) -> WalkingObjective:
        return WalkingObjective(self._robot, self._work, self._space, clips)

    def _jacobians(self, clips: SegmentBatch) -> Jacobians:
        objective = self._objective(clips)
        values = self._space.nominal
        rounds = 2 if self._shift.any() else 4
        shifts = settle_starts(objective, values, np.tile(self._shift, (len(clips), 1)), rounds)
        self._shift[0] = np.median(shifts[:, 0])
        return error_jacobians(objective, values, shifts)


class JointInformation:
    """The information for the method `least-squares`: open-loop replays with the base held.

    The residuals are joint positions, with white noise of variance
    sigma^2 = position_noise^2 + MODEL_ERROR^2. So F = J^T J / sigma^2, scaled to `duration` s.
    """

    def __init__(self, robot: Robot, work: FitContext, space: Space, duration: float) -> None:
        self._robot = robot
        self._work = work
        self._space = space
        self._duration = duration
        draw = Draw(space.base, robot, 1)
        self._noise = float(np.hypot(draw.highest("joints.position_noise"), MODEL_ERROR))
        self._limbs: list[Limbs | None] = []

    @staticmethod
    def usual_words(_: Robot) -> Sequence[str]:
        return ("joints.armature", "joints.damping", "joints.friction", "command_delay")

    def of_moves(self, logs: Sequence[Log]) -> list[Floats | None]:
        if not logs:
            return []
        runs = [_runs(self._robot, [log])[0] for log in logs]
        return list(self._information(self._cut(runs, [(at, 0.0) for at in range(len(runs))])))

    def of_whole(self, logs: Sequence[Log]) -> Floats:
        runs = _runs(self._robot, logs)
        starts = [
            (at, float(time))
            for at, run in enumerate(runs)
            for time in SPAN * np.arange(max(round(run.duration / SPAN), 1))
        ]
        starts = [starts[at] for at in bin_centres(len(starts), MAX_SPANS)]
        return np.asarray(self._information(self._cut(runs, starts)).mean(axis=0))

    def _cut(self, runs: Sequence[Segment], starts: Sequence[tuple[int, float]]) -> SegmentBatch:
        tick = Plant.tick_of(self._robot)[1]
        stride = max(1, round(SAMPLE_PERIOD / tick))
        return SegmentBatch.cut(runs, starts, SPAN, tick, max_delay(self._space), stride)

    def _information(self, clips: SegmentBatch) -> Floats:
        """F of each clip. The data are the nominal replay plus noise, the only residual."""
        space = self._space
        fractions = self._space.to_unit(self._space.nominal)
        simulated = self._work.play(space, space.nominal[None], clips, ["joint_pos"])["joint_pos"][
            0
        ]
        simulated[:, 1:] += np.random.default_rng(0).normal(
            0.0, self._noise, simulated[:, 1:].shape
        )
        simulated[:, 0] = clips.measured["joint_pos"][:, 0]
        clips = replace(clips, measured={**clips.measured, "joint_pos": simulated})
        if not self._limbs:
            probe = least_squares.JointObjective(self._work, space, clips.take(slice(2)))
            self._limbs = [least_squares.decoupled(probe, Limbs(self._robot), EXACT)]
        local = least_squares.JointObjective(
            self._work, space, clips, limbs=self._limbs[0]
        ).linearize(fractions)[0]
        # The objective's squared residuals sum to one, whereas whitened ones average one.
        return np.asarray(
            local.information * simulated.size / local.cost.sum() * self._duration / SPAN
        )


def _runs(robot: Robot, logs: Sequence[Log]) -> list[Segment]:
    return [run for log in logs for run in replayable_segments(log, robot)[0]]
