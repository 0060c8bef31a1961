"""A policy's commands as an experiment space: in each move they alternate between two."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.pages.output import write_new
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.draw import Seed, generator
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.experiments.explore.space import MOVE_TIME, Mishap, record, watch

OVERREACH = 2.0  # so that half of all draws are at a range's ends, where most is learned
USUAL_LOGS = 4
STUMBLE = 0.3  # of the tilt limit. Falls are too rare for a few draws to show, but not stumbles
_ROTATION = ("qw", "qx", "qy", "qz")


class Steered:
    usual_name = "random"

    def __init__(self, subject: PolicyUnderTest, world: World, central: World, hold: float) -> None:
        """`hold` is the fewest s for which a command stays."""
        self._subject = subject
        self._world = world
        policy = subject.policy
        self._central = central
        spec = policy.contract.command
        if not spec.names:
            problem = "takes no command to explore with; leave out --policy, for an excitation"
            raise InputError(problem, file=policy.bundle.path, field="command")
        self._low, self._high = policy.command_range
        self._free = np.isfinite(self._high - self._low) & (self._high > self._low)
        self._free &= ~np.isin(spec.names, _ROTATION * (spec.kind == "pose"))
        unknown = [
            name for name in spec.names[:3] if spec.kind == "pose" and name not in spec.ranges
        ]
        if unknown or not self._free.any():
            problem = f"has none for {listed(unknown or spec.names)}; add those that training drew"
            raise InputError(problem, file=policy.bundle.path, field="command.ranges")
        unturned = np.array([name == "qw" and spec.kind == "pose" for name in spec.names], float)
        self._rest = np.clip(unturned, self._low, self._high)
        self.notes = [
            f"{name} is not explored, and stays at {value:g}"
            for name, value, free in zip(spec.names, self._rest, self._free, strict=True)
            if not free
        ]
        self.size = 2 * int(self._free.sum()) + 1
        self._ticks = max(1, round(MOVE_TIME / policy.period))
        self._shortest = min(int(np.ceil(hold / policy.period - 1e-6)), self._ticks)
        self._move_time = self._ticks * policy.period
        self._reach = 0.0

    def commands(self, motions: Floats) -> Floats:
        """(motions, ticks, columns)."""
        fractions = 0.5 + OVERREACH * (motions[..., 1:] - 0.5)
        levels = self._within(fractions.reshape(*motions.shape[:2], 2, -1))
        holds = self._shortest * (self._ticks / self._shortest) ** motions[..., :1]
        turns = np.minimum(np.round(self._ticks / holds), self._ticks // self._shortest)
        second = np.arange(self._ticks) * turns // self._ticks % 2 > 0
        rows = np.where(second[..., None], levels[:, :, 1:], levels[:, :, :1])
        return rows.reshape(len(motions), -1, len(self._rest))

    def _within(self, fractions: Floats) -> Floats:
        rows = np.tile(self._rest, (*fractions.shape[:-1], 1))
        low = self._low[self._free]
        rows[..., self._free] = np.round(low + fractions * (self._high[self._free] - low), 3)
        return np.asarray(np.clip(rows, self._low, self._high))

    def logs(self, motions: Floats, seed: int) -> list[Log | None]:
        return self._record(self.commands(motions), motions.shape[1], seed)

    def usual_logs(self, slots: int, seed: int) -> list[Log]:
        fractions = generator(seed, "usual").random((USUAL_LOGS, slots, int(self._free.sum())))
        return [
            log for log in self._record(self._within(fractions), slots, seed) if log is not None
        ]

    def _record(self, commands: Floats, slots: int, seed: int) -> list[Log | None]:
        rollout_of = functools.partial(BatchRollout, self._subject, self._central)
        return record(rollout_of, commands, slots * self._move_time, seed)

    def mishaps(self, motions: Floats, seeds: Sequence[Seed]) -> list[list[Mishap]]:
        policy = self._subject.policy
        commands = self.commands(motions)
        ends = np.array([CommandSequence.of(policy, rows).rows[-1] for rows in commands])
        rollout = BatchRollout(self._subject, self._world, list(seeds) * len(motions))
        origin = rollout.plant.truth[:, :2].copy()
        self._reach = 0.0
        monitors = rollout.guard.monitors
        most = STUMBLE * monitors.max_tilt
        walks = rollout.robot.floating

        def look() -> list[tuple[int, str]]:
            ways = np.linalg.norm(rollout.plant.truth[:, :2] - origin, axis=1)
            self._reach = float(ways[rollout.alive].max(initial=self._reach))
            stumbling = np.flatnonzero(
                rollout.alive & walks & (monitors.tilt(rollout.state) > most)
            )
            return [(at, f"it tilted by over {most:g} rad") for at in stumbling.tolist()]

        return watch(rollout, commands, policy.period, motions.shape[1], look, ends)

    def write(self, motion: Floats, path: Path) -> str:
        sequence = CommandSequence.of(self._subject.policy, self.commands(motion[None])[0])
        write_new(path, sequence.text())
        room = ""
        if self._subject.robot.floating:
            room = f"the robot went up to {self._reach:.1f} m from where it began\n"
        return f"{room}wrote {path}; `simreal run --commands` plays its {sequence.duration:g} s"
