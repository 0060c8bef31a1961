"""Widens one parameter at a time until the policy fails, and finds where that begins.

As in automatic domain randomization, a trial pins one parameter to its bound, draws the rest
from the world, and moves the bound by how the episodes went. With a policy that no longer
learns, bisection reaches the same bound in a few trials.
"""

import collections
import math
from collections.abc import Mapping
from dataclasses import dataclass

from simreal_deploy.analysis.evaluation.axes import Axis
from simreal_deploy.analysis.evaluation.gate import RULES, judge
from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.analysis.evaluation.plan import JOB_SIZE, EvaluationPlan
from simreal_deploy.analysis.evaluation.summary import Summary
from simreal_deploy.common.progress import Progress, part_of
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.executor import Executor

TRIALS = 7  # for each axis, at most
FIRST = 0.25  # of the way; most limits lie near it, and a policy may fail and recover further out
MIN_SURVIVAL = 0.9
# A policy can stay up and be of no use: by how much its errors may grow, unless thresholds say.
SLACK = {"max_velocity_error": 0.2, "max_turn_error": 0.3, "max_goal_error": 0.02}
_VERBS = {
    "fall": "falls",
    "collapse": "falls",
    "overheat": "overheats",
    "camera": "halts for its camera",
    "refused": "may not start",
    "diverged": "blows the simulation up",
    "unstable": "makes the simulation unstable",
    "max_velocity_error": "loses its speed",
    "max_turn_error": "loses its heading",
    "max_goal_error": "misses its goal",
}


@dataclass(frozen=True)
class EnvelopeTrial:
    value: float
    failure: str | None
    """The commonest cause, or the threshold that was missed."""
    survival: float | None
    """None where it was cut short, with too many down already."""


@dataclass(frozen=True, kw_only=True)
class Limit:
    parameter: str
    holds: float | None
    """The furthest value that passed, in the world's unit."""
    fails: float | None
    """The nearest that did not."""
    failure: str | None
    text: str
    trials: list[EnvelopeTrial]


@dataclass(frozen=True)
class Envelope:
    criteria: dict[str, float]
    """The thresholds that a trial has to meet."""
    limits: list[Limit]
    """One for each axis. Empty if the policy fails with nothing widened."""
    text: str


class _LimitSearch:
    def __init__(self, axis: Axis) -> None:
        self.axis = axis
        self.trials = list[EnvelopeTrial]()
        self._good: float | None = None
        self._bad: float | None = None
        self.fraction: float | None = FIRST
        """Of the way, for the next trial."""

    def note(self, trial: EnvelopeTrial) -> None:
        self.trials.append(trial)
        if trial.failure:
            self._bad = self.fraction
        else:
            self._good = self.fraction
        good = self._good or 0.0
        left = TRIALS - len(self.trials)
        fraction = min(2 * good, 1.0) if self._bad is None else (good + self._bad) / 2
        seen = [each.value for each in self.trials]
        if self._good is None and (left == 1 or self.axis.value(fraction) in seen):
            fraction = 0.0  # nothing has passed, so see whether the start does
        self.fraction = fraction if left and self.axis.value(fraction) not in seen else None

    def limit(self) -> Limit:
        axis = self.axis
        holds = next((t.value for t in reversed(self.trials) if not t.failure), None)
        bad = next((trial for trial in reversed(self.trials) if trial.failure), None)
        rising = (axis.end - axis.start) * axis.scale > 0
        if bad is None or bad.failure is None:
            reach, end = ("up", "most") if rising else ("down", "least")
            text = f"holds {reach} to {axis.words(self.trials[-1].value)}, the {end} tried"
        elif holds is None:
            text = f"{_verb(bad.failure)} even with {axis.words(bad.value)}"
        else:
            text = f"{_verb(bad.failure)} {'above' if rising else 'below'} {axis.words(holds)}"
        return Limit(
            parameter=axis.key,
            holds=holds,
            fails=bad.value if bad else None,
            failure=bad.failure if bad else None,
            text=text,
            trials=self.trials,
        )


def _verb(failure: str) -> str:
    other = f"misses its {RULES[failure].measure.title} threshold" if failure in RULES else None
    return _VERBS.get(failure) or other or f"trips the guard ({failure})"


def _criteria(thresholds: Mapping[str, float], baseline: Summary) -> dict[str, float]:
    criteria = {"min_survival": MIN_SURVIVAL}
    for name, slack in SLACK.items():
        if spread := baseline.measures.get(RULES[name].keys[0]):
            criteria[name] = round(spread.mean + slack, 3)
    return {**criteria, **thresholds}


def find_envelope(
    plan: EvaluationPlan,
    axes: list[Axis],
    baseline: Summary,
    thresholds: Mapping[str, float],
    executor: Executor,
    progress: Progress,
) -> Envelope:
    """Every trial runs the plan's own episodes, so that only the one parameter differs."""
    criteria = _criteria(thresholds, baseline)
    count = plan.episodes
    if missed := [result.text for result in judge(criteria, baseline) if not result.passed]:
        progress(1.0)
        remedy = "choose a milder world or command, or other thresholds"
        return Envelope(criteria, [], f"none, as with nothing widened {missed[0]}; {remedy}")
    too_many = count - math.ceil(criteria["min_survival"] * count - 1e-9) + 1
    parts = [range(at, min(at + JOB_SIZE, count)) for at in range(0, count, JOB_SIZE)]

    def trial(value: float, episodes: list[Episode]) -> EnvelopeTrial:
        causes = collections.Counter(episode.cause for episode in episodes if episode.cause)
        if causes.total() >= too_many:
            survival = 1 - causes.total() / count if len(episodes) == count else None
            return EnvelopeTrial(value, causes.most_common(1)[0][0], survival)
        summary = Summary.of(episodes, plan.subject.robot)
        missed = (result.name for result in judge(criteria, summary) if not result.passed)
        return EnvelopeTrial(value, next(missed, None), summary.survival)

    searches = [_LimitSearch(axis) for axis in axes]
    while due := [(s, s.axis.value(s.fraction)) for s in searches if s.fraction is not None]:
        worlds = [search.axis.world(plan.world, value) for search, value in due]
        jobs = [plan.job(part, world, too_many) for world in worlds for part in parts]
        most = TRIALS * len(axes)
        done = most - sum(TRIALS - len(search.trials) for search, _ in due)
        this_round = part_of(progress, done / most, (done + len(due)) / most)
        results = iter(executor.map(roll_out, plan.subject, jobs, this_round))
        for search, value in due:
            search.note(trial(value, [episode for _ in parts for episode in next(results)]))
    progress(1.0)
    wanted = ", ".join(
        f"{RULES[name].measure.title} {'under' if name.startswith('min_') else 'over'} "
        f"{RULES[name].measure.number(threshold)}"
        for name, threshold in criteria.items()
    )
    text = f"a trial of {count} episodes fails with any of: {wanted}"
    return Envelope(criteria, [search.limit() for search in searches], text)
