"""Ranks the drawn parameters by how well each tells the failed episodes from the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.rollout.episode import Episode

SIGNIFICANCE = 0.05
BINS = 4


@dataclass(frozen=True, kw_only=True)
class Influence:
    parameter: str
    view: str
    """What was compared: `value`; over joints or bodies the `mean`, `lowest` or `highest`; or
    the `distance` from the middle of what was drawn, for a parameter that harms both ways."""
    fails_when: str
    """`high` or `low`."""
    effect: float
    """The rank-biserial correlation with failure: 0 for none, 1 if a threshold parts them."""
    p_value: float
    """Of a Mann-Whitney test, times the number of tests made."""
    levels: list[float]
    """The median of each quarter of the episodes, sorted by this view; or each of a few values."""
    failure_rates: list[float]
    """At each of those levels."""

    @property
    def condition(self) -> str:
        if self.view == "distance":
            return "far from the middle" if self.fails_when == "high" else "near the middle"
        return self.fails_when if self.view == "value" else f"{self.fails_when} ({self.view})"


def _views(values: Floats) -> Iterator[tuple[str, Floats]]:
    """`values` is (episodes, joints or bodies)."""
    if values.shape[1] == 1:
        yield "value", values[:, 0]
    else:
        yield "mean", values.mean(axis=1)
        yield "lowest", values.min(axis=1)
        yield "highest", values.max(axis=1)
    if len(np.unique(values)) > 2:
        yield "distance", np.abs(values - np.median(values)).mean(axis=1)


def _bins(values: Floats) -> list[Indices]:
    """The episodes at each value, if there are few, or else in each quarter."""
    levels = np.unique(values)
    if len(levels) <= BINS:
        return [np.flatnonzero(values == level) for level in levels]
    return np.array_split(np.argsort(values, kind="stable"), BINS)


def rank(episodes: Sequence[Episode], command_names: Sequence[str]) -> list[Influence]:
    """Those that stand out from chance, the strongest first. Commands count where they held."""
    failed = np.array([episode.fell for episode in episodes])
    if failed.all() or not failed.any():
        return []
    from scipy.stats import mannwhitneyu  # slow to load, and a healthy policy never needs it

    drawn = {
        label: np.array([episode.parameters[label] for episode in episodes])
        for label in episodes[0].parameters
    }
    if all(len(episode.stretches) <= 1 for episode in episodes):
        commands = np.array([episode.command for episode in episodes])
        drawn |= {f"command.{name}": commands[:, [at]] for at, name in enumerate(command_names)}
    tests = [
        (label, view, values)
        for label, table in drawn.items()
        for view, values in _views(table)
        if np.ptp(values) > 1e-9 * np.abs(values).max()
    ]
    best: dict[str, Influence] = {}
    for label, view, values in tests:
        test = mannwhitneyu(values[failed], values[~failed])
        signed = float(2 * test.statistic / (failed.sum() * (~failed).sum()) - 1)
        if label in best and abs(signed) <= best[label].effect:
            continue
        p_value = min(1.0, float(test.pvalue) * len(tests))
        if p_value >= SIGNIFICANCE:
            continue
        parts = _bins(values)
        best[label] = Influence(
            parameter=label,
            view=view,
            fails_when="high" if signed > 0 else "low",
            effect=abs(signed),
            p_value=p_value,
            levels=[float(np.median(values[part])) for part in parts],
            failure_rates=[float(failed[part].mean()) for part in parts],
        )
    return sorted(best.values(), key=lambda influence: -influence.effect)
