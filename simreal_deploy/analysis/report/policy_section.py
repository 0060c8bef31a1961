"""The section on observations and commands that left what training covered."""

from collections.abc import Collection

import numpy as np

from simreal_deploy.analysis.report.format import counted, figure, warning
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.analysis.report.time_axis import TimeAxis
from simreal_deploy.analysis.report.training import FAR, TrainingDistribution
from simreal_deploy.pages.chart import Chart, Line
from simreal_deploy.pages.chart_page import ChartPage

MOST_ROWS = 20


def distance_charts(survey: Survey, names: Collection[str]) -> list[Chart]:
    runs = survey.events.policies.values() if survey.events else []
    known = [(run.name, run.training) for run in runs if run.name in names and run.training]
    return [_chart(survey, name, training) for name, training in known if training.distances]


def _chart(survey: Survey, name: str, training: TrainingDistribution) -> Chart:
    assert survey.events is not None
    if training.curves is None:
        time = survey.events.clock.at_stamp(np.concatenate(training.stamps))
        training.curves = survey.thinned(time, np.vstack(training.distances), broken=True)
    lines = [Line(term, training.curves, place) for place, term in enumerate(training.terms)]
    return Chart(f"{name}: distance from training", "standard deviations", lines, [FAR])


def observations(survey: Survey, page: ChartPage) -> None:
    page.heading("Training distribution")
    if not (events := survey.events):
        page.text("Not known: only a recording of `simreal run` has observations and their bundle.")
        return
    if events.unknown_ticks:
        ticks = counted(events.unknown_ticks, "tick")
        page.text(f"Not known for {ticks} of a policy whose profile is not in the recording.")
    elif not any(run.ticks for run in events.policies.values()):
        page.text("The recording has no tick of a policy.")
    for run in (run for run in events.policies.values() if run.ticks):
        page.subheading(run.name)
        if count := events.maximum(f"policy {run.name}", "command_clamps"):
            text = f"Commands for {run.name} were cut back to its training ranges"
            page.finding(warning("command", f"{text}, {counted(count, 'time')}."))
            page.text(f"{text}.")
        if run.training is None:
            page.text(f"Not known: {run.why_unknown}.")
            continue
        _values(run.name, run.training, events.clock, page)
        _commands(run.name, run.training, events.clock, page)
        if run.training.distances:
            page.charts([_chart(survey, run.name, run.training)])


def _values(name: str, training: TrainingDistribution, clock: TimeAxis, page: ChartPage) -> None:
    far = training.far
    clipped = training.clipped
    lines = list(training.sources)
    if not training.knows_std:
        lines.append("So the bundle does not know how far an observation is from training.")
    elif not far.count.any():
        lines.append(f"No value was more than {FAR:g} standard deviations from its mean.")
    if not training.knows_clips:
        lines.append("The bundle clips no observation.")
    elif not clipped.count.any():
        lines.append("No value reached its clip.")
    page.text(" ".join(lines))
    labels = [(training.terms[term], column) for term, column in training.columns]
    for tally, what in ((far, f"beyond {FAR:g} standard deviations"), (clipped, "at their clip")):
        if not len(flagged := np.flatnonzero(tally.count)):
            continue
        flagged = flagged[np.argsort(tally.first[flagged], kind="stable")]
        times = clock.at_stamp(tally.first)
        most = int(np.argmax(tally.count))
        percentages = 100 * tally.count / training.ticks
        text = (
            f"{name} saw {counted(len(flagged), 'value')} {what}: first "
            f"{' '.join(labels[flagged[0]])} at {times[flagged[0]]:.2f} s; most often "
            f"{' '.join(labels[most])}, in {figure(percentages[most], '%')} of ticks."
        )
        page.finding(warning("observation", text))
        worst = training.worst if training.knows_std else np.full(len(labels), np.nan)
        often = np.argsort(-tally.count, kind="stable")[: MOST_ROWS // 2]
        shown = [at for n, at in enumerate(flagged) if n < MOST_ROWS // 2 or at in often]
        shown = shown if len(flagged) > MOST_ROWS else list(flagged)
        page.table(
            ["Term", "Joint or axis", "First, s", f"Ticks {what}", "Farthest, in deviations"],
            [
                [*labels[at], f"{times[at]:.2f}", figure(percentages[at], "%"), figure(worst[at])]
                for at in shown
            ],
        )
        if len(shown) < len(flagged):
            page.text(f"These are the earliest and the most frequent of {len(flagged)}.")


def _commands(name: str, training: TrainingDistribution, clock: TimeAxis, page: ChartPage) -> None:
    spec = training.policy.contract.command
    tally = training.commands
    if spec.names and not spec.ranges:
        page.text("The bundle does not know the commands of training: it has no `command.ranges`.")
    for column in np.flatnonzero(tally.count):
        low, high = spec.ranges[spec.names[column]]
        first = clock.at_stamp(tally.first[column])
        text = (
            f"{name}'s command {spec.names[column]} was outside {low:g} to {high:g} in "
            f"{counted(tally.count[column], 'tick')}, from {first:.2f} s."
        )
        page.finding(warning("command", text))
        page.text(text)
