"""Excitations as an experiment space: each move is a chirp, a multisine or steps in some band."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.replayer import HANGING_HEIGHT
from simreal_deploy.sysid.experiments.excite.clearance import Clearance
from simreal_deploy.sysid.experiments.excite.excitation import Excitation, ExcitationPart
from simreal_deploy.sysid.experiments.excite.format import summary
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
from simreal_deploy.sysid.experiments.excite.stance import OperatingPoint
from simreal_deploy.sysid.experiments.excite.trial import FittedExcitation, Unplayable, fit
from simreal_deploy.sysid.experiments.explore.space import MOVE_TIME, Mishap, record, watch

SMALLEST = 0.3  # of the size that `simreal excite` would give a signal
PHASINGS = 8  # seeds that a move can have


class _Hanging(BatchRollout):
    """Its commands are the joints' targets, so each robot can play a motion of its own."""

    def __init__(
        self,
        subject: PolicyUnderTest,
        stance: OperatingPoint,
        world: World,
        seeds: Sequence[Seed],
        traits: DriverTraits | None,
    ) -> None:
        endless = subject.profile.model_copy(update={"duration": None})
        super().__init__(subject, world, seeds, traits=traits, profile=endless)
        self._stance = stance
        if self.robot.floating:
            base = self.plant.truth[:, :7].copy()
            base[:, 2] = HANGING_HEIGHT
            self.plant.hold(base, jump=True)

    def _step_policy(self, commands: Floats) -> MotorCommand:
        answers = MotorCommand.zeros(*commands.shape)
        answers.target_pos = commands
        answers.kp = self._stance.kp
        answers.kd = self._stance.kd
        return answers


class Excited:
    size = 5
    """The signal, the two ends of its band, its size and its phases."""
    usual_name = "default"

    def __init__(
        self,
        robot: Robot,
        world: World,
        central: World,
        settings: ExcitationSettings,
        traits: DriverTraits | None,
    ) -> None:
        self._robot = robot
        self._world = world
        self._central = central
        self._settings = settings
        self._traits = traits
        self._blank = Excitation.design(robot, settings)
        self._clearance = Clearance(robot)
        self.notes = self._blank.stance.assumptions + self._clearance.assumptions
        self._folder = tempfile.TemporaryDirectory(prefix="simreal-")
        self._blank.write(Path(self._folder.name))
        self._subject = PolicyUnderTest(Sources(self._folder.name, robot.path))
        self._rehearsed: dict[bytes, FittedExcitation | Unplayable] = {}

    def _fitted(self, motion: Floats) -> FittedExcitation:
        """Shrunk to fit the model, as by `simreal excite`: each move, and then all together."""
        if (key := motion.tobytes()) not in self._rehearsed:
            if len(motion) == 1:
                parts = [self._part(motion[0])]
            else:
                parts = [self._fitted(point[None]).excitation.parts[0] for point in motion]
            try:
                wanted = replace(self._blank, parts=tuple(parts))
                self._rehearsed[key] = fit(wanted, self._traits)
            except Unplayable as error:
                self._rehearsed[key] = error
        if isinstance(found := self._rehearsed[key], Unplayable):
            raise found
        return found

    def _part(self, point: Floats) -> ExcitationPart:
        signals = self._settings.signals
        low, high = self._settings.frequencies
        chosen = {
            "signals": [signals[min(int(point[0] * len(signals)), len(signals) - 1)]],
            "frequencies": tuple(sorted((low * (high / low) ** point[1:3]).tolist())),
            "duration": MOVE_TIME,
            "seed": int(point[4] * PHASINGS),
        }
        name, offsets = Excitation.design(
            self._robot, self._settings.model_copy(update=chosen)
        ).parts[0]
        return ExcitationPart(name, offsets * min(SMALLEST + 2 * (1 - SMALLEST) * point[3], 1.0))

    def _rollout(self, world: World, seeds: Sequence[Seed]) -> BatchRollout:
        return _Hanging(self._subject, self._blank.stance, world, seeds, self._traits)

    def _record(self, played: Sequence[Excitation], seed: int) -> list[Log | None]:
        targets = np.array([each.targets for each in played])
        return record(
            lambda seeds: self._rollout(self._central, seeds), targets, played[0].duration, seed
        )

    def logs(self, motions: Floats, seed: int) -> list[Log | None]:
        return self._record([self._fitted(motion).excitation for motion in motions], seed)

    def usual_logs(self, slots: int, seed: int) -> list[Log]:
        settings = self._settings.model_copy(update={"duration": slots * MOVE_TIME})
        with contextlib.suppress(Unplayable):
            usual = fit(Excitation.design(self._robot, settings), self._traits)
            return [log for log in self._record([usual.excitation], seed) if log is not None]
        return []

    def mishaps(self, motions: Floats, seeds: Sequence[Seed]) -> list[list[Mishap]]:
        found: list[list[Mishap]] = [[] for _ in motions]
        targets = {}
        for at, motion in enumerate(motions):
            try:
                targets[at] = self._fitted(motion).excitation.targets
            except Unplayable as error:
                found[at].append(Mishap(0, str(error)))
        if not targets:
            return found
        rollout = self._rollout(self._world, list(seeds) * len(targets))

        def touches() -> Iterator[tuple[int, str]]:
            for at in np.flatnonzero(rollout.alive).tolist():
                for touch in self._clearance.touches(rollout.plant.exact.joint_pos[at]):
                    yield at, touch.text

        played = np.array(list(targets.values()))
        seen = watch(rollout, played, 1 / self._blank.rate, motions.shape[1], touches)
        for at, own in zip(targets, seen, strict=True):
            found[at] += own
        return found

    def write(self, motion: Floats, path: Path) -> str:
        fitted = self._fitted(motion)
        fitted.excitation.write(path)
        return f"{summary(fitted)}\nwrote {path}; `simreal run --policy` plays it"
