"""Estimates a running robot's parameters, and keeps its twin tuned to them."""

from pathlib import Path

import numpy as np

from simreal_deploy.analysis.twin.nominal import without
from simreal_deploy.analysis.twin.twin import READ, Gap, Twin
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.in_context.context import ContextWindow
from simreal_deploy.sysid.in_context.estimator_file import (
    NETWORK,
    SETTINGS,
    EstimatorFile,
    model_mass,
    read_estimator,
)
from simreal_deploy.sysid.in_context.features import StepFeatures
from simreal_deploy.sysid.in_context.ground_truth import places_of

OTHER_GAINS = 0.25  # of training's mean kp, from which the policy is not the one in control
OTHER_MASS = 0.02  # of the model's


class Online:
    """Call `observe` after each of the twin's updates. No weight of the network ever changes."""

    def __init__(self, robot: Robot, file: EstimatorFile, context: ContextWindow) -> None:
        self._robot = robot
        self._file = file
        self._context = context
        self._space = select(robot, file.words())
        self._twin: Twin | None = None
        self.values: Floats = self._space.nominal[None].copy()
        """(count, parameters) what the twin now simulates."""
        self.paused = ""
        """Why the last step made no estimate, of the first robot; or empty."""
        self.assumptions = [
            f"the estimator explains the gap by {listed(self._space.labels)}; "
            "what differs from its training in other ways biases these"
        ]
        if file.source:
            self.assumptions.append(
                f"the estimator suits this run; it was trained with {file.source}"
            )
        if abs(model_mass(robot) / file.mass - 1) > OTHER_MASS:
            self.assumptions.append(
                f"the estimator, which was trained on a model of {file.mass:.3g} kg, "
                f"also suits this one of {model_mass(robot):.3g} kg"
            )

    @classmethod
    def load(cls, given: str | Path, robot: Robot) -> "Online":
        """From a folder, or the name of an estimator that ships."""
        folder, file = read_estimator(given, robot)
        context = ContextWindow(folder / NETWORK, len(file.joints), len(file.parameters))
        try:
            return cls(robot, file, context)
        except InputError as error:
            raise InputError(error.problem, file=folder / SETTINGS, field="parameters") from None

    @property
    def estimate(self) -> dict[str, float]:
        """By label, in SI units; of a batch, the first robot's."""
        return dict(zip(self._space.labels, self.values[0].tolist(), strict=True))

    def suits(self, command: MotorCommand) -> Flags:
        """(count,) whether the gains are like those that the estimator was trained under."""
        usual = self._file.mean_kp
        return np.asarray(np.abs(command.kp.mean(axis=-1) - usual) <= OTHER_GAINS * usual)

    def attach(self, twin: Twin) -> None:
        """Start from the twin's world. This builds a simulation, so call it before the run."""
        space = select(self._robot, self._file.words(), twin.world)
        draw = twin.tracker.plant.draw
        fitted = [(p.entry.key, p.entry.axis, *places_of(p.entry, draw)) for p in space.parameters]
        base = twin.world
        replaced = []
        for entry in twin.world.entries():  # a joint's own value would overrule a shared one
            for key, axis, *places in fitted:
                alike = (key, axis) == (entry.key, entry.axis)
                if alike and set(places_of(entry, draw)) <= set(places):
                    base = without(base, entry)
                    replaced.append(entry.label)
        if replaced:
            self.assumptions.append(f"estimates take the place of the world's {listed(replaced)}")
        base, start = self._start(space, base, draw)
        read = READ[: None if self._robot.floating else 2]
        if lacking := [name for name in read if name not in twin.signals]:
            self.assumptions.append(
                f"the estimator was trained with {listed(lacking)}, and may be far off without"
            )
        self._twin = twin
        self._space = Space(space.parameters, base)
        twin.allow(self._space.widest())
        self._context.clear(twin.count)
        self._features = StepFeatures(twin)
        self._seen = twin.corrections
        # Whether each robot has been tracked, and driven by the policy, throughout this step.
        self._tracked = np.ones(twin.count, bool)
        self._driven = np.ones(twin.count, bool)
        self._tune(twin, np.tile(start, (twin.count, 1)))

    def _start(self, space: Space, base: World, draw: Draw) -> tuple[World, Floats]:
        """An added mass is all beyond the model's, so it takes in its body's `mass_scale`."""
        masses = self._robot.source.model.body_mass[draw.body_ids]
        beyond = masses * (draw["bodies.mass_scale"][0] - 1.0)
        entries = list(base.entries())
        stated = np.array([each.entry.value for each in space.parameters], dtype=float)
        for at, (entry, low, high) in enumerate(space.parameters):
            if entry.key == "bodies.added_mass" and beyond[places := places_of(entry, draw)].any():
                stated[at] += beyond[places].mean()
                entries.append(entry._replace(name="mass_scale", value=1.0))
            if not low <= stated[at] <= high:
                self.assumptions.append(
                    f"{entry.label} is from {low:g} to {high:g}, as the estimator knows no more, "
                    f"though the twin was given {stated[at]:g}"
                )
        return base.with_entries(entries), stated.clip(space.low, space.high)

    def observe(self, twin: Twin, state: RobotState, applied: MotorCommand, gap: Gap) -> bool:
        """True when it has made a new estimate, and put it into the twin.

        It reads the state and the gap from the twin, which holds the filtered state and the
        unsmoothed gap.
        """
        if twin is not self._twin:
            self.attach(twin)
        if twin.corrections == self._seen:
            return False
        self._seen = twin.corrections
        powered = applied.data[2:].any(axis=(0, -1))
        self._tracked &= twin.alarm.telling
        self._driven &= powered & self.suits(applied)
        with np.errstate(all="ignore"):
            step = self._features.take(applied)
        if step is None:
            return False
        self._tracked &= np.isfinite(step).all(axis=1)
        kept = self._tracked & self._driven
        if not self._tracked[0]:
            self.paused = "the robot is held, has fallen or was lost"
        elif not self._driven[0]:
            self.paused = "the gains are not those of the estimator's policy"
        else:
            self.paused = ""
        self._tracked[...] = True
        self._driven[...] = True
        if not kept.any():
            return False
        estimates = self._context.propose(self._space.to_unit(self.values), step, kept)
        self._tune(twin, self._space.from_unit(estimates))
        return True

    def _tune(self, twin: Twin, values: Floats) -> None:
        self.values = values
        twin.retune(dict(zip(self._space.labels, values.T, strict=True)))
