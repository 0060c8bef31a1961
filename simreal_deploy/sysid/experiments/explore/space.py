"""What can be explored: a kind of motion, made of moves of one length."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.rollout import OFTEN
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sysid.methods.spi.walks import record_walks

MOVE_TIME = 2.0  # s
STOPPING = 1.5  # s after a sequence in which nothing may go wrong either
LOOK_PERIOD = 0.05  # s


class Mishap(NamedTuple):
    slot: int
    """The move in which it came."""
    text: str


class ExperimentSpace(Protocol):
    """Motions are given as (motions, slots, size): a point of the unit box for each move."""

    size: int
    notes: list[str]
    """What was assumed."""
    usual_name: str
    """What `usual_logs` are of."""

    def logs(self, motions: Floats, seed: int) -> list[Log | None]:
        """In the central world. None for a motion that went wrong there."""

    def usual_logs(self, slots: int, seed: int) -> list[Log]:
        """Of what a user would record without exploring."""

    def mishaps(self, motions: Floats, seeds: Sequence[Seed]) -> list[list[Mishap]]:
        """For each motion, what went wrong in these draws of the world."""

    def write(self, motion: Floats, path: Path) -> str:
        """Gives what an operator should know of it."""


def record(
    rollout_of: Callable[[Sequence[Seed]], BatchRollout],
    commands: Floats,
    duration: float,
    seed: int,
) -> list[Log | None]:
    """A log for each of (motions, ticks, columns), or None where it ended early."""
    rollout = rollout_of([(seed, 1 + at) for at in range(len(commands))])
    logs = record_walks(rollout, commands, duration)
    return [log if alive else None for log, alive in zip(logs, rollout.alive, strict=True)]


def watch(
    rollout: BatchRollout,
    commands: Floats,
    period: float,
    slots: int,
    look: Callable[[], Iterable[tuple[int, str]]],
    last: Floats | None = None,
) -> list[list[Mishap]]:
    """Plays (motions, ticks, columns), each on an equal part of the batch, a row every `period` s.

    `last` is each motion's command from its end on. `look` gives any other trouble, by robot.
    """
    draws = len(rollout.alive) // len(commands)
    ticks = commands.shape[1]
    last = commands[:, -1] if last is None else last
    rows = np.concatenate([commands, last[:, None]], axis=1).repeat(draws, axis=0)
    found: list[dict[Mishap, None]] = [{} for _ in commands]
    troubled: dict[int, int] = {}  # each robot's first bad move; what follows is its doing too
    length = ticks * period / slots
    glance = max(1, round(LOOK_PERIOD / rollout.plant.period))
    for slot in range(slots):
        rollout.guard.limits.clamps[...] = 0
        end = (slot + 1) * length + STOPPING * (slot == slots - 1 > 0)
        troubles = []
        while rollout.time < end - 1e-9 and rollout.alive.any():
            tick = min(int(rollout.time / period + 1e-6), ticks)
            ended = rollout.tick(rows[:, tick], ramped=tick == ticks)
            troubles += [(at, str(rollout.terminations[at])) for at in ended]
            if rollout.ticks % glance == 0:
                troubles += look()
        often = rollout.guard.limits.clamps > OFTEN * length / rollout.plant.period
        for kind, at, joint in np.argwhere(often & rollout.alive[:, None]).tolist():
            name = rollout.robot.joint_names[joint]
            text = f"the {KINDS[kind]} limit held back {name} over {OFTEN:.0%} of the time"
            troubles.append((at, text))
        for at, text in troubles:
            found[at // draws][Mishap(troubled.setdefault(at, slot), text)] = None
    return [list(own) for own in found]
