"""Carries out a plan, and gathers all that is known of it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simreal_deploy.analysis.evaluation.axes import Axis
from simreal_deploy.analysis.evaluation.envelope import TRIALS, Envelope, find_envelope
from simreal_deploy.analysis.evaluation.gate import (
    ThresholdResult,
    check_thresholds,
    judge,
    with_survival,
)
from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.analysis.evaluation.ranking import Influence, rank
from simreal_deploy.analysis.evaluation.search import Search, search
from simreal_deploy.analysis.evaluation.summary import Summary
from simreal_deploy.common.progress import Progress, no_progress, part_of
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.executor import Executor


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    bundle: str
    robot: str
    world: str | None
    seed: int
    duration: float
    """s of an episode."""
    command_names: list[str]
    assumed: list[str]
    passed: bool
    """Every threshold is met."""
    summary: Summary
    thresholds: list[ThresholdResult]
    ranking: list[Influence]
    search: Search | None = None
    """The further episodes that were ranked, where the plan's own told nothing."""
    envelope: Envelope | None
    axes: list[Axis]
    """Those of the envelope's limits."""
    episodes: list[Episode]

    @property
    def unexplained(self) -> bool:
        """Some episodes failed, and none of the drawn parameters stands out."""
        mixed = 0 < self.summary.survived < self.summary.episodes
        return mixed and not self.ranking and bool(self.episodes[0].parameters)

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in dataclasses.asdict(self).items() if key != "axes"}


def evaluate(
    plan: EvaluationPlan,
    thresholds: Mapping[str, float] | None = None,
    axes: list[Axis] | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """With `axes`, the envelope along them too."""
    subject = plan.subject
    thresholds = thresholds or {}
    check_thresholds(thresholds, plan)
    executor = executor or Executor()
    baseline = 1 / (1 + TRIALS * len(axes or ()))  # of all the episodes that may be run
    parts = executor.map(
        roll_out, subject, plan.jobs(executor.workers), part_of(progress, 0.0, baseline)
    )
    episodes = [episode for part in parts for episode in part]
    summary = Summary.of(episodes, subject.robot)
    results = judge(with_survival(thresholds), summary)
    envelope = None
    if axes:
        rest = part_of(progress, baseline, 1.0)
        envelope = find_envelope(plan, axes, summary, thresholds, executor, rest)
    return Evaluation(
        bundle=subject.policy.bundle.folder.absolute().name,
        robot=str(subject.sources.robot),
        world=plan.world.path.stem if plan.world.path else None,
        seed=plan.seed,
        duration=plan.duration,
        command_names=plan.commands.names,
        assumed=list(plan.notes),
        passed=all(result.passed for result in results),
        summary=summary,
        thresholds=results,
        ranking=rank(episodes, plan.commands.names),
        envelope=envelope,
        axes=axes or [],
        episodes=episodes,
    )


def with_search(
    result: Evaluation, plan: EvaluationPlan, executor: Executor, progress: Progress = no_progress
) -> Evaluation:
    """The same result, with the ranking of a search in place of its own."""
    ranking, found = search(plan, result.episodes, executor, progress)
    return dataclasses.replace(result, ranking=ranking, search=found)
