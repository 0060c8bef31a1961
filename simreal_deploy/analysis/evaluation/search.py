"""Looks for the causes of failures that are too few to rank, by running more episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.analysis.evaluation.ranking import Influence, rank
from simreal_deploy.common.distribution import Distribution
from simreal_deploy.common.progress import Progress, part_of
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.executor import Executor
from simreal_deploy.sim.world import World

ENOUGH = 40  # failures, and as many survivors: they tell an effect of 0.4 from chance
RARE = 0.15  # of the episodes; where fewer fail, the search draws only the ends of the ranges
ROUNDS = 4
ROUND_SIZE = 100  # episodes at most
GROWTH = 4  # a round has at most so many times the episodes that were asked for
WHOLE_GROWTH = 0.5  # the same, for whole runs


@dataclass(frozen=True)
class Search:
    episodes: int
    failures: int
    at_ends: bool
    """Each parameter was drawn from the two ends of its range."""


def at_ends(world: World) -> World:
    """A two-level screening design, which makes failures common without leaving the ranges."""
    for entry in list(world.entries()):
        if isinstance(entry.value, Distribution):
            bounds = entry.quantity
            ends = [min(max(end, bounds.low), bounds.high) for end in entry.value.span]
            world = world.replaced(entry, Distribution(choice=ends))
    return world


def search(
    plan: EvaluationPlan, seen: Sequence[Episode], executor: Executor, progress: Progress
) -> tuple[list[Influence], Search]:
    """Only new episodes are ranked. They stop by their failures' number, which biases no test."""
    failures = [episode for episode in seen if episode.fell]
    rare = len(failures) < RARE * len(seen)
    world = at_ends(plan.world) if rare else plan.world
    # Batches are many times faster than whole runs, but neither stand up nor stop.
    whole = all(episode.fell_in != "run" for episode in failures)
    size = min(ROUND_SIZE, math.ceil((WHOLE_GROWTH if whole else GROWTH) * plan.episodes))
    episodes: list[Episode] = []
    for number in range(ROUNDS):
        first = plan.episodes + number * size
        jobs = plan.jobs(executor.workers, range(first, first + size), world, whole=whole)
        report = part_of(progress, number / ROUNDS, (number + 1) / ROUNDS)
        for part in executor.map(roll_out, plan.subject, jobs, report):
            episodes += part
        fell = sum(episode.fell for episode in episodes)
        if min(fell, len(episodes) - fell) >= ENOUGH:
            break
    progress(1.0)
    return rank(episodes, plan.commands.names), Search(len(episodes), fell, rare)
