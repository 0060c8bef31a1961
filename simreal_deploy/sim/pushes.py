"""Pushes a floating robot at intervals."""

import math
from collections.abc import Sequence

import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw, Seed, generator

DURATION = 0.1  # s


class Pushes:
    """Each push is a horizontal force on the root body: F = mass * push_speed / DURATION.

    The first one comes after the robot has stood free for half an interval.
    """

    def __init__(self, robot: Robot, batch: Batch, draw: Draw, period: float) -> None:
        self._batch = batch
        self._draw = draw
        self._period = period
        self._force = batch.bind("xfrc_applied")[:, robot.root_body, :2]
        self._held = batch.bind("eq_active")[:, -1]
        self._length = max(1, round(DURATION / period))
        self._wait = np.zeros(batch.nsim, int)  # ticks until the next push
        self._interval = np.zeros(batch.nsim, int)  # ticks between pushes
        self._size: Floats = np.zeros(batch.nsim)
        self._generators = [np.random.default_rng(0)] * batch.nsim

    def reset(self, ids: Indices, seeds: Sequence[Seed]) -> None:
        draw = self._draw
        batch = self._batch
        masses = (
            batch.expand("body_mass")[ids]
            if draw.states("bodies.")
            else batch.model.body_mass[None]
        )
        impulse = masses[:, draw.body_ids].sum(axis=1) * draw["push_speed"][ids]
        self._size[ids] = impulse / (self._length * self._period)
        self._interval[ids] = np.rint(draw["push_interval"][ids] / self._period)
        self._wait[ids] = self._interval[ids] // 2 + 1
        for index, seed in zip(ids, seeds, strict=True):
            self._generators[index] = generator(seed, "pushes")

    def tick(self) -> None:
        self._wait -= self._held == 0
        for index in np.flatnonzero(self._wait <= 0):
            angle = self._generators[index].uniform(0.0, math.tau)
            self._force[index] = self._size[index] * np.array([math.cos(angle), math.sin(angle)])
            self._wait[index] = self._interval[index]
        self._force[(self._wait <= self._interval - self._length) | (self._held != 0)] = 0.0
