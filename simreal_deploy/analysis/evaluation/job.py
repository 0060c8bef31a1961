"""The unit of work: some episodes, run side by side in one process."""

import ctypes
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.meters import Meters
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.rollout.switch import SwitchRollout, switch_window
from simreal_deploy.sim.world import World

REPORT_EVERY = 100  # ticks


@dataclass(frozen=True, kw_only=True)
class Job:
    world: World
    seed: int
    episodes: range
    commands: Floats
    """(episodes, columns)."""
    duration: float
    """s."""
    end_effector: str | None = None
    traits: DriverTraits | None = None
    """Of the driver to rehearse for."""
    first_run: float = 1.0
    give_up: int | None = None
    """Stop once this many have fallen, and give only those."""


def _return_freed_memory() -> None:
    """MuJoCo touches little of its large arenas, at other places each time; glibc keeps it all."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def roll_out(subject: PolicyUnderTest, job: Job, progress: Progress = no_progress) -> list[Episode]:
    """An episode depends on the seed and its own number, and not on the others of its job."""
    _return_freed_memory()
    if subject.incoming:
        return _switch_each(subject, job, progress)
    seeds = [(job.seed, index) for index in job.episodes]
    rollout = BatchRollout(subject, job.world, seeds, traits=job.traits, first_run=job.first_run)
    ticks = max(1, round(job.duration / rollout.plant.period))
    count = len(job.episodes)
    meters = Meters(rollout, ticks, job.end_effector)
    done: dict[int, Episode] = {}
    with np.errstate(all="ignore"):  # those that have blown up stay in the arrays
        for tick in range(1, ticks + 1):
            ended = rollout.tick(job.commands)
            meters.take()
            for at in ended if tick < ticks else (at for at in range(count) if at not in done):
                done[at] = meters.episode(at, job.episodes[at], job.commands[at])
            if len(done) >= min(job.give_up or count, count):
                break
            if tick % REPORT_EVERY == 0:
                progress(tick / ticks)
    progress(1.0)
    return [done[at] for at in sorted(done)]


def _switch_each(subject: PolicyUnderTest, job: Job, progress: Progress) -> list[Episode]:
    """One episode at a time, since each robot meets the entry conditions at a tick of its own."""
    assert subject.incoming is not None
    episodes = []
    for index, command in zip(job.episodes, job.commands, strict=True):
        seed = (job.seed, index)
        moment = np.random.default_rng(seed).uniform(*switch_window(subject.policy, job.duration))
        rollout = SwitchRollout(
            subject.policy,
            subject.incoming,
            moment,
            job.world,
            seed,
            traits=job.traits,
            first_run=job.first_run,
        )
        ticks = max(1, round(job.duration / rollout.plant.period))
        meters = Meters(rollout, ticks, job.end_effector)
        for _ in range(ticks):
            ended = rollout.advance(command[None])
            meters.take()
            if ended:
                break
        episode = meters.episode(0, index, command)
        episodes.append(
            replace(
                episode, switch_time=rollout.switch_time, switch_refusal=rollout.refusal or None
            )
        )
        progress(len(episodes) / len(job.episodes))
    return episodes
