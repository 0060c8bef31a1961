"""Carries out a plan, and gathers all that is known of it."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simreal_deploy.analysis.evaluation.axes import Axis
from simreal_deploy.analysis.evaluation.envelope import TRIALS, Envelope, find_envelope
from simreal_deploy.analysis.evaluation.gate import ThresholdResult, check_thresholds, judge
from simreal_deploy.analysis.evaluation.job import Advance
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.analysis.evaluation.ranking import Influence, rank
from simreal_deploy.analysis.evaluation.summary import Summary
from simreal_deploy.analysis.evaluation.workers import LocalWorkers, Workers
from simreal_deploy.rollout.episode import Episode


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
    envelope: Envelope | None
    axes: list[Axis]
    """Those of the envelope's limits."""
    episodes: list[Episode]

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in dataclasses.asdict(self).items() if key != "axes"}


def _counting(plan: EvaluationPlan, axes: list[Axis], show: Callable[[float], None]) -> Advance:
    done = 0.0
    episodes = plan.episodes * (1 + TRIALS * len(axes))

    def advance(more: float) -> None:
        nonlocal done
        done += more
        show(done / episodes)

    return advance


def evaluate(
    plan: EvaluationPlan,
    thresholds: Mapping[str, float] | None = None,
    axes: list[Axis] | None = None,
    workers: Workers | None = None,
    show: Callable[[float], None] = lambda _: None,
) -> Evaluation:
    """With `axes`, the envelope along them too. `show` is told the share that is done."""
    subject = plan.subject
    thresholds = thresholds or {}
    advance = _counting(plan, axes or [], show)
    check_thresholds(thresholds, plan)
    workers = workers or LocalWorkers(subject)
    episodes = [each for part in workers.run(plan.jobs(workers.count), advance) for each in part]
    summary = Summary.of(episodes, subject.robot)
    verdicts = judge(thresholds, summary)
    return Evaluation(
        bundle=subject.policy.bundle.folder.absolute().name,
        robot=str(subject.sources.robot),
        world=plan.world.path.stem if plan.world.path else None,
        seed=plan.seed,
        duration=plan.duration,
        command_names=plan.commands.names,
        assumed=list(plan.notes),
        passed=all(verdict.passed for verdict in verdicts),
        summary=summary,
        thresholds=verdicts,
        ranking=rank(episodes, plan.commands.names),
        envelope=find_envelope(plan, axes, summary, thresholds, workers, advance) if axes else None,
        axes=axes or [],
        episodes=episodes,
    )
