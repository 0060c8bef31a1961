"""Runs twins beside simulated robots whose parameters are known, to learn from."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.twin.twin import Twin
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.draw import generator
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.in_context.context import Context
from simreal_deploy.sysid.in_context.outing import Outing
from simreal_deploy.sysid.in_context.steps import STEP, Steps
from simreal_deploy.sysid.in_context.truths import Truths

STEPS = 16  # of an episode
BATCH = 32  # episodes that run side by side
RATES = (None, None, 125.0, None, 62.5, None, 250.0)  # Hz, of each batch in turn; None is all
ODOMETRY = 4  # one batch in so many has it, as it costs as much as all the rest
USUAL = 0.6  # the chance of a value from the world's own range, where that has one
CHANGING = 0.3  # the chance of each parameter to change, once an episode
WANDERING = 0.3  # the chance of a new guess at each step, while there is no network
JITTER = 0.02  # of the ranges, on a network's guesses, so that it sees what they do


class Episodes(NamedTuple):
    """Each is (episodes, steps, ...). Guesses and truths are shares of their ranges."""

    guesses: Floats
    steps: Floats
    truths: Floats
    """At each step's end."""
    sound: Flags
    """Until the robot falls."""
    proposed: Floats

    @classmethod
    def joined(cls, parts: list["Episodes"]) -> "Episodes":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))


class Practice:
    def __init__(self, subject: PolicyUnderTest, ranges: World, space: Space, seed: int) -> None:
        self._subject = subject
        self._space = space
        self._seed = seed
        self._truths = Truths(subject.robot, ranges, space)
        self._batches = 0
        self.mean_kp = 0.0
        """Of the policy's commands."""

    def run(self, count: int, context: Context | None, *, trial: bool = False) -> Episodes:
        """So many new episodes, in which the guesses are a network's, or random without one.

        They never depend on the truth in another way: a network would learn to trust them.
        A `trial` is as in use: it starts from the nominal guess, and its guesses are left alone.
        """
        batch = self._batches
        space = self._space
        self._batches += 1
        random = generator((self._seed, batch), "practice")
        shape = (count, len(space))
        outing = Outing(
            self._subject,
            self._truths.world,
            self._seed,
            range(batch * BATCH, batch * BATCH + count),
            rate=RATES[batch % len(RATES)],
            odometry=batch % ODOMETRY == 0,
        )
        truth, later = random.random((2, *shape))
        usual = space.to_unit(self._truths.usual(outing.seeds))
        truth = np.where(np.isfinite(usual) & (random.random(shape) < USUAL), usual, truth)
        later = np.where(random.random(shape) < CHANGING, later, truth)
        # In a trial, the estimate has half of the episode to follow a change.
        change = random.uniform(STEP, STEP * STEPS / (2 if trial else 1), (count, 1))
        guess = np.broadcast_to(space.to_unit(space.nominal), shape)
        if not trial:
            guess = np.where(random.random((count, 1)) < 0.5, guess, random.random(shape))
        twin = Twin(self._subject.robot, None, count)
        twin.allow(space.widest(), alone=True)
        steps = Steps(twin)
        rows = []
        sound = np.ones(count, bool)
        if context:
            context.clear(count)
        for _ in range(STEPS):
            twin.retune(dict(zip(space.labels, space.from_unit(guess).T, strict=True)))
            step, now = self._step(outing, twin, steps, (truth, later, change))
            sound = (
                sound & outing.rollout.alive & twin.alarm.telling & np.isfinite(step).all(axis=1)
            )
            step = np.where(sound[:, None], step, 0.0)
            if context:
                proposed = context.propose(guess, step, sound)
            else:
                moves = random.random((count, 1)) < WANDERING
                proposed = np.where(moves, random.random(shape), guess)
            rows.append((guess, step, now, sound, proposed))
            guess = (proposed + (not trial) * random.normal(0.0, JITTER, shape)).clip(0.0, 1.0)
        if outing.rollout.alive.any():
            self.mean_kp = float(
                np.median(outing.rollout.applied.kp[outing.rollout.alive].mean(axis=1))
            )
        return Episodes(*(np.stack(each, axis=1) for each in zip(*rows, strict=True)))

    def _step(
        self, outing: Outing, twin: Twin, steps: Steps, course: tuple[Floats, Floats, Floats]
    ) -> tuple[Floats, Floats]:
        """One step, and the truth at its end. That changes at the start of a step, or halfway."""
        truth, later, change = course
        rollout = outing.rollout
        due = [rollout.time, rollout.time + STEP / 2]
        step = None
        now = truth
        while step is None:
            if due and rollout.time >= due[0]:
                now = np.where(due.pop(0) < change, truth, later)
                self._truths.give(rollout.plant, outing.seeds, self._space.from_unit(now))
            seen = twin.corrections
            with np.errstate(all="ignore"):
                if outing.tick():
                    twin.update(outing.state, rollout.applied)
                step = steps.take(rollout.applied) if twin.corrections > seen else None
            if not rollout.alive.any():
                step = np.full((twin.count, steps.size), np.nan)
        return step, now
