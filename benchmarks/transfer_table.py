"""The transfer benchmark's results, with 95% intervals."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from simreal_deploy.analysis.evaluation.summary import CONFIDENCE, wilson_interval
from simreal_deploy.common.arrays import Floats

ZERO_SHOT, CALIBRATED, FINE_TUNED = LEVELS = ("zero-shot", "calibrated", "fine-tuned with delta")
RESAMPLES = 10_000

Results = Mapping[int, Mapping[str, Mapping[str, Any]]]
"""By world, level and measure: a value for each walk or episode; NaN for an episode that fell."""


class Measure(NamedTuple):
    title: str
    digits: int
    finish: Callable[[Floats], Floats] = np.asarray
    """Of the mean over a world's walks or episodes."""


MEASURES = {
    "joints": Measure("Prediction: joint RMSE, mrad", 1, lambda mean: 1e3 * np.sqrt(mean)),
    "base": Measure("Prediction: base position, mm", 1, lambda mean: 1e3 * np.sqrt(mean)),
    "velocity": Measure("Policy: velocity error, m/s", 3),
    "turn": Measure("Policy: turn rate error, rad/s", 3),
}


def tables(results: Results) -> str:
    for number, world in results.items():
        for level in LEVELS:
            if not np.isfinite(world[level].get("joints", 0.0)).all():
                sys.exit(f"world {number}, {level}: a prediction blew up, so it has no mean error")
    names = [name for name in MEASURES if name in next(iter(results.values()))[ZERO_SHOT]]
    lines = [_row("Mean over the worlds", *LEVELS), *(_pooled(results, name) for name in names)]
    if "velocity" in names:
        lines.append(_row("Policy: survived", *(_survival(results, level) for level in LEVELS)))
    lines += ["", _row("Less error with the delta", "in these worlds", "in worlds like them")]
    lines += [_gain(results, name) for name in names]
    return "\n".join([*lines, *_by_world(results, names)])


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _values(world: Mapping[str, Mapping[str, Any]], name: str) -> Floats:
    """(levels, walks or episodes). A fall at one level takes its episode from all of them.

    Otherwise a policy would gain by falling at the hardest commands.
    """
    values = np.array([world[level][name] for level in LEVELS], dtype=float)
    return np.where(np.isnan(values).any(axis=0), np.nan, values)


def _figures(results: Results, name: str) -> Floats:
    """(worlds, levels)."""
    means = [np.nanmean(_values(world, name), axis=1) for world in results.values()]
    return MEASURES[name].finish(np.array(means))


def _resampled(results: Results, name: str) -> Floats:
    """(levels, resamples) of the mean over the worlds. All levels get the same draws."""
    random = np.random.default_rng(0)
    means = []
    for values in (_values(world, name) for world in results.values()):
        picks = random.integers(values.shape[1], size=(RESAMPLES, values.shape[1]))
        means.append(np.nanmean(values[:, picks], axis=2))
    return np.asarray(MEASURES[name].finish(np.array(means)).mean(axis=0))


def _ends(samples: Floats) -> Floats:
    return np.nanquantile(samples, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=-1)


def _pooled(results: Results, name: str) -> str:
    title, digits, _ = MEASURES[name]
    cells = zip(
        _figures(results, name).mean(axis=0), *_ends(_resampled(results, name)), strict=True
    )
    return _row(title, *(f"{m:.{digits}f} ({a:.{digits}f} to {b:.{digits}f})" for m, a, b in cells))


def _survival(results: Results, level: str) -> str:
    errors = np.concatenate([world[level]["velocity"] for world in results.values()])
    survived = int(np.isfinite(errors).sum())
    low, high = wilson_interval(survived, len(errors))
    return f"{survived} of {len(errors)} ({low:.1%} to {high:.1%})"


def _gain(results: Results, name: str) -> str:
    """Of the last level over the one before. The second interval is Student's, over the worlds."""
    figures = _figures(results, name)
    again = _resampled(results, name)
    gain = 1 - figures[:, 2].mean() / figures[:, 1].mean()
    low, high = _ends(1 - again[2] / again[1])
    ratios = np.log(figures[:, 2] / figures[:, 1])
    across = "needs two worlds"
    if len(ratios) > 1:
        ends = stats.t.interval(CONFIDENCE, len(ratios) - 1, ratios.mean(), stats.sem(ratios))
        most, least = 1 - np.exp(ends)
        across = f"{1 - np.exp(ratios.mean()):.0%} ({least:.0%} to {most:.0%})"
    return _row(MEASURES[name].title, f"{gain:.0%} ({low:.0%} to {high:.0%})", across)


def _by_world(results: Results, names: list[str]) -> Iterator[str]:
    yield ""
    yield _row("World", *(MEASURES[name].title for name in names))
    figures = {name: _figures(results, name) for name in names}
    for at, number in enumerate(results):
        cells = (", ".join(f"{v:.{MEASURES[n].digits}f}" for v in figures[n][at]) for n in names)
        yield _row(str(number), *cells)
