"""Generates training data: twins that run beside simulated robots with known parameters."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.twin.twin import Twin
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.draw import generator
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.in_context.context import ContextWindow
from simreal_deploy.sysid.in_context.features import STEP, StepFeatures
from simreal_deploy.sysid.in_context.ground_truth import GroundTruth
from simreal_deploy.sysid.in_context.outing import Outing

STEPS = 16  # of an episode
BATCH = 32  # episodes that run side by side
RATES = (None, None, 125.0, None, 62.5, None, 250.0)  # Hz, of each batch in turn; None is all
ODOMETRY = 4  # one batch in so many has it, as it costs as much as all the rest
FROM_WORLD = 0.6  # the chance of a value from the world's own range, where that has one
CHANGING = 0.3  # the chance that a parameter changes, once in an episode
RESAMPLING = 0.3  # the chance of a new estimate at each step, while there is no network
JITTER = 0.02  # of the ranges, on a network's estimates, so that it sees what they do


class Episodes(NamedTuple):
    """Each is (episodes, steps, ...). Parameters are fractions of their ranges."""

    estimates: Floats
    """The parameters that the twin simulated during each step."""
    steps: Floats
    """Each step's features."""
    truths: Floats
    """The robot's parameters at each step's end."""
    valid: Flags
    """True until the robot falls."""
    proposed: Floats
    """The estimate after each step."""

    @classmethod
    def joined(cls, parts: list["Episodes"]) -> "Episodes":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))


class EpisodeGenerator:
    def __init__(self, subject: PolicyUnderTest, ranges: World, space: Space, seed: int) -> None:
        self._subject = subject
        self._space = space
        self._seed = seed
        self._ground_truth = GroundTruth(subject.robot, ranges, space)
        self._batches = 0
        self.mean_kp = 0.0
        """Of the policy's commands."""

    def run(self, count: int, context: ContextWindow | None, *, held_out: bool = False) -> Episodes:
        """Simulate `count` episodes, with a network's estimates, or random ones without a network.

        The estimates never depend on the truth in any other way, or a network would learn to trust
        them. A `held_out` run is as in use: it starts from the nominal values, and adds no jitter.
        """
        batch = self._batches
        space = self._space
        self._batches += 1
        random = generator((self._seed, batch), "practice")
        shape = (count, len(space))
        outing = Outing(
            self._subject,
            self._ground_truth.world,
            self._seed,
            range(batch * BATCH, batch * BATCH + count),
            rate=RATES[batch % len(RATES)],
            odometry=batch % ODOMETRY == 0,
        )
        truth, later = random.random((2, *shape))
        in_world = space.to_unit(self._ground_truth.world_values(outing.seeds))
        truth = np.where(
            np.isfinite(in_world) & (random.random(shape) < FROM_WORLD), in_world, truth
        )
        later = np.where(random.random(shape) < CHANGING, later, truth)
        # In a held-out run, the estimate has half of the episode to follow a change.
        change = random.uniform(STEP, STEP * STEPS / (2 if held_out else 1), (count, 1))
        estimate = np.broadcast_to(space.to_unit(space.nominal), shape)
        if not held_out:
            estimate = np.where(random.random((count, 1)) < 0.5, estimate, random.random(shape))
        twin = Twin(self._subject.robot, None, count)
        twin.allow(space.widest(), alone=True)
        steps = StepFeatures(twin)
        rows = []
        valid = np.ones(count, bool)
        if context:
            context.clear(count)
        for _ in range(STEPS):
            twin.retune(dict(zip(space.labels, space.from_unit(estimate).T, strict=True)))
            step, now = self._step(outing, twin, steps, (truth, later, change))
            valid = (
                valid & outing.rollout.alive & twin.alarm.telling & np.isfinite(step).all(axis=1)
            )
            step = np.where(valid[:, None], step, 0.0)
            if context:
                proposed = context.propose(estimate, step, valid)
            else:
                moves = random.random((count, 1)) < RESAMPLING
                proposed = np.where(moves, random.random(shape), estimate)
            rows.append((estimate, step, now, valid, proposed))
            jitter = random.normal(0.0, JITTER, shape)
            estimate = (proposed if held_out else proposed + jitter).clip(0.0, 1.0)
        if outing.rollout.alive.any():
            self.mean_kp = float(
                np.median(outing.rollout.applied.kp[outing.rollout.alive].mean(axis=1))
            )
        return Episodes(*(np.stack(each, axis=1) for each in zip(*rows, strict=True)))

    def _step(
        self,
        outing: Outing,
        twin: Twin,
        steps: StepFeatures,
        schedule: tuple[Floats, Floats, Floats],
    ) -> tuple[Floats, Floats]:
        """One step's features, and the truth at its end. The truth may change each half step."""
        truth, later, change = schedule
        rollout = outing.rollout
        due = [rollout.time, rollout.time + STEP / 2]
        step = None
        now = truth
        while step is None:
            if due and rollout.time >= due[0]:
                now = np.where(due.pop(0) < change, truth, later)
                self._ground_truth.apply(rollout.plant, outing.seeds, self._space.from_unit(now))
            seen = twin.corrections
            with np.errstate(all="ignore"):
                if outing.tick():
                    twin.update(outing.state, rollout.applied)
                step = steps.take(rollout.applied) if twin.corrections > seen else None
            if not rollout.alive.any():
                step = np.full((twin.count, steps.size), np.nan)
        return step, now
