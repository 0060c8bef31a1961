"""An evaluation as one HTML page. Each plot is one column wide, to stay legible on a phone."""

import re
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from simreal_deploy.analysis.evaluation.evaluate import Evaluation
from simreal_deploy.analysis.evaluation.format import RANKED, sections, setting
from simreal_deploy.analysis.evaluation.summary import MEASURES, measured
from simreal_deploy.pages.page import Page
from simreal_deploy.pages.plot import BAD, GOOD, MUTED, Plot

MAX_POINTS = 500  # of a scatter plot, each of which is an element of the page
MAX_FAILURES = 10  # that are listed
_TWIST = (("vx", "m/s"), ("vy", "m/s"), ("wz", "rad/s"))


def as_page(result: Evaluation) -> str:
    page = Page(f"Evaluation of {result.bundle}")
    page.text(setting(result))
    plots = {"survival": _survival, "measures": _measures, "ranking": _ranking, "envelope": _limits}
    for section in sorted(sections(result), key=lambda section: section.key != "thresholds"):
        page.heading(section.title)
        if section.rows:
            page.table(section.rows[0], section.rows[1:])
        missed = [line for line in section.lines if line.startswith("FAILED")]
        for line in missed:
            page.alert(_unbroken(line))
        page.items([_unbroken(line) for line in section.lines if line not in missed])
        if section.key == "survival":
            _list_failures(page, result)
        if section.key in plots:
            page.plots(plots[section.key](result))
    if result.assumed:
        page.heading("Assumed")
        page.items(result.assumed)
    return page.html()


def _unbroken(line: str) -> str:
    """With no break between a number and its unit."""
    return re.sub(r"(?<=\d) (?=(m?s|m?m|rad|kg|W)\b)", "\N{NO-BREAK SPACE}", line)


def _list_failures(page: Page, result: Evaluation) -> None:
    if failed := [episode for episode in result.episodes if episode.fell]:
        rows = [
            [str(each.index), str(each.fell_in), f"{each.duration:.2f} s", str(each.cause)]
            for each in failed[:MAX_FAILURES]
        ]
        page.table(["episode", "failed in", "policy ran", "cause"], rows)
        if len(rows) < len(failed):
            page.text(f"These are the first {len(rows)} of {len(failed)}.")
        page.text(f"--video FILE.mp4 --video-episode {failed[0].index} films such an episode.")


def _survival(result: Evaluation) -> Iterator[Plot]:
    ends = sorted(episode.duration for episode in result.episodes if episode.fell)
    left = 1 - np.arange(len(ends) + 1) / len(result.episodes)
    low, high = result.summary.survival_interval
    plot = Plot("Episodes still running", "s")
    plot.axes.step([0, *ends, result.duration], [*left, left[-1]], where="post", color=GOOD)
    plot.axes.errorbar(result.duration, (low + high) / 2, (high - low) / 2, color=MUTED, capsize=4)
    plot.axes.set_ylim(0, 1.05)
    plot.axes.yaxis.set_major_formatter(PercentFormatter(1))
    yield plot


def _measures(result: Evaluation) -> Iterator[Plot]:
    survivors = [episode for episode in result.episodes if not episode.fell]
    if "velocity_error" in result.summary.measures:
        shown = [stretch for episode in survivors for stretch in episode.stretches][:MAX_POINTS]
        for column, (name, unit) in enumerate(_TWIST):
            asked = [stretch.command[column] for stretch in shown]
            got = [stretch.mean_velocity[column] for stretch in shown]
            plot = Plot(f"Tracking of {name}", f"commanded, {unit}", f"achieved, {unit}")
            plot.axes.axline((asked[0],) * 2, slope=1, color=MUTED, linewidth=1)
            plot.axes.plot(asked, got, ".", color=GOOD)
            yield plot
    for name in ("goal_error", "tracking_error", "torque_margin", "mean_power", "peak_temperature"):
        episodes = result.episodes if "temperature" in name else survivors
        measure = MEASURES[name]
        if values := measured(episodes, name):
            plot = Plot(measure.title.capitalize(), measure.unit, "episodes")
            shown_values = np.multiply(values, 100 if measure.unit == "%" else 1)
            plot.axes.hist(shown_values.round(6), bins=20, color=GOOD)
            plot.axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            yield plot
    if joints := [joint for joint in result.summary.joints if joint.max_torque]:
        fractions = [joint.peak_torque / (joint.max_torque or 1) for joint in joints]
        plot = Plot("Peak torque", "of the limit", rows=len(joints))
        plot.bars(
            [j.name for j in joints], fractions, [BAD if s > 0.95 else GOOD for s in fractions]
        )
        plot.axes.axvline(1, color=MUTED, linewidth=1)
        plot.axes.xaxis.set_major_formatter(PercentFormatter(1))
        yield plot


def _ranking(result: Evaluation) -> Iterator[Plot]:
    for each in result.ranking[:RANKED]:
        view = "distance from the middle" if each.view == "distance" else each.view
        plot = Plot(each.parameter, view, "failures")
        plot.axes.plot(each.levels, each.failure_rates, "o-", color=BAD)
        plot.axes.set_ylim(-0.05, 1.05)
        plot.axes.yaxis.set_major_formatter(PercentFormatter(1))
        yield plot


def _limits(result: Evaluation) -> Iterator[Plot]:
    limits = result.envelope.limits if result.envelope else []
    for axis, limit in zip(result.axes, limits, strict=False):
        plot = Plot(limit.text, f"{axis.key}, {axis.unit}".rstrip(", "), rows=1)
        if limit.holds is not None:
            plot.axes.axvspan(
                axis.start * axis.scale, limit.holds * axis.scale, color=GOOD, alpha=0.2
            )
        for trial in limit.trials:
            marker, colour = ("x", BAD) if trial.failure else ("o", GOOD)
            plot.axes.plot(trial.value * axis.scale, 0, marker, color=colour)
        plot.axes.set_yticks([])
        yield plot
