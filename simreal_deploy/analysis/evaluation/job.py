"""The unit of work: some episodes, run in one process."""

import collections
import ctypes
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.meters import MeteredRollout, Meters
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.rollout.rollout import Rollout
from simreal_deploy.rollout.schedule import Schedule
from simreal_deploy.rollout.switch import SwitchRollout, switch_window
from simreal_deploy.rollout.whole_run import WholeRun
from simreal_deploy.sim.world import World

REPORT_EVERY = 100  # ticks

Watcher = Callable[[Rollout], None]
"""It is shown the rollout after each tick."""


@dataclass(frozen=True, kw_only=True)
class Job:
    world: World
    seed: int
    episodes: range
    schedules: list[Schedule]
    """One for each episode."""
    duration: float
    """s for which the policy is to run."""
    whole: bool = False
    """Each robot stands up first, and is stopped at the end. Such episodes run one at a time."""
    ramped: bool = True
    end_effector: str | None = None
    traits: DriverTraits | None = None
    """Of the driver to rehearse for."""
    first_run: float = 1.0
    give_up: int | None = None
    """Stop once this many have fallen, and give only those."""

    def only(self, index: int) -> "Job":
        """The job of one of its episodes."""
        schedule = self.schedules[self.episodes.index(index)]
        return replace(self, episodes=range(index, index + 1), schedules=[schedule])


def _return_freed_memory() -> None:
    """MuJoCo touches little of its large arenas, at other places each time; glibc keeps it all."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _unwatched(_: Rollout) -> None:
    pass


def roll_out(
    subject: PolicyUnderTest,
    job: Job,
    progress: Progress = no_progress,
    watch: Watcher = _unwatched,
) -> list[Episode]:
    """An episode depends on the seed and its own number, and not on the others of its job."""
    _return_freed_memory()
    with np.errstate(all="ignore"):  # those that have blown up stay in the arrays
        if not (subject.incoming or job.whole):
            seeds = [(job.seed, index) for index in job.episodes]
            batch = BatchRollout(
                subject, job.world, seeds, traits=job.traits, first_run=job.first_run
            )
            return _follow_schedules(batch, job, watch, progress)
        episodes = []
        for index in job.episodes:
            run = _switch if subject.incoming else _whole_run
            episodes.append(run(subject, job.only(index), watch))
            progress(len(episodes) / len(job.episodes))
        return episodes


def _follow_schedules(
    rollout: MeteredRollout, job: Job, watch: Watcher, progress: Progress = no_progress
) -> list[Episode]:
    """Run the policy for the job's duration, on a rollout with a robot for each episode."""
    period = rollout.plant.period
    ticks = max(1, round(job.duration / period))
    count = len(job.episodes)
    lengths = [schedule.lengths(ticks, period) for schedule in job.schedules]
    changes = collections.defaultdict(list)
    for at, own in enumerate(lengths):
        for stretch in range(1, len(own)):
            changes[sum(own[:stretch])].append((at, stretch))
    commands = np.array([schedule.commands[0] for schedule in job.schedules])
    meters = Meters(rollout, [own[0] for own in lengths], job.end_effector)
    advance = rollout.tick if isinstance(rollout, BatchRollout) else rollout.advance
    done: dict[int, Episode] = {}
    for tick in range(1, ticks + 1):
        ended = advance(commands, ramped=job.ramped)
        meters.take()
        watch(rollout)
        for at in ended if tick < ticks else (at for at in range(count) if at not in done):
            done[at] = meters.episode(at, job.episodes[at], commands[at])
        if len(done) >= min(job.give_up or count, count):
            break
        for at, stretch in changes.get(tick, ()):
            meters.next_stretch(at, commands[at], lengths[at][stretch])
            commands[at] = job.schedules[at].commands[stretch]
        if tick % REPORT_EVERY == 0:
            progress(tick / ticks)
    progress(1.0)
    return [done[at] for at in sorted(done)]


def _whole_run(subject: PolicyUnderTest, job: Job, watch: Watcher) -> Episode:
    (index,) = job.episodes
    first = job.schedules[0].commands[0]
    rollout = WholeRun(
        subject.policy, job.world, (job.seed, index), traits=job.traits, first_run=job.first_run
    )
    for _ in rollout.stand_up(first):
        watch(rollout)
    if rollout.terminations:
        unmeasured = Meters(rollout, 0, job.end_effector).episode(0, index, first)
        return replace(unmeasured, fell_in="stand")
    (episode,) = _follow_schedules(rollout, job, watch)
    if episode.fell:
        return episode
    for _ in rollout.finish(np.array(episode.command)):
        watch(rollout)
    if end := rollout.terminations.get(0):
        return replace(episode, fell=True, cause=end.cause, detail=end.detail, fell_in="stop")
    return episode


def _switch(subject: PolicyUnderTest, job: Job, watch: Watcher) -> Episode:
    """Each robot meets the entry conditions at a tick of its own."""
    assert subject.incoming is not None
    seed = (job.seed, job.episodes[0])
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
    (episode,) = _follow_schedules(rollout, job, watch)
    return replace(episode, switch_time=rollout.switch_time, switch_refusal=rollout.refusal or None)
