"""An evaluation in words and tables, the same for the terminal and for the page."""

from collections.abc import Iterator
from typing import NamedTuple

from simreal_deploy.analysis.evaluation.evaluate import Evaluation
from simreal_deploy.analysis.evaluation.summary import CONFIDENCE, MEASURES
from simreal_deploy.pages.text import aligned
from simreal_deploy.rollout.episode import Episode

RANKED = 5  # parameters shown


class TextSection(NamedTuple):
    key: str
    title: str
    lines: list[str]
    rows: list[list[str]]
    """A table, with its heading first; or none."""


def setting(result: Evaluation) -> str:
    world = f"the world {result.world}" if result.world else "the model as it is"
    runs = f"{result.summary.episodes} episodes of {result.duration:g} s, seed {result.seed}"
    return f"{result.bundle} on {result.robot}, in {world}: {runs}"


def sections(result: Evaluation) -> Iterator[TextSection]:
    summary = result.summary
    low, high = summary.survival_interval
    lines = [
        f"{summary.survived} of {summary.episodes} survived: {summary.survival:.1%} "
        f"({CONFIDENCE:.0%} confidence: {low:.1%} to {high:.1%})"
    ]
    # An episode that fails while standing up has no measures to tell it by.
    marks = {str(e.parameters if e.fell_in == "stand" else e.peak_torque) for e in result.episodes}
    if summary.episodes > 1 and len(marks) == 1:
        lines.append("the episodes are all alike, so they count as one; give a --world that draws")
    for cause, count in summary.causes.items():
        first = next(episode for episode in result.episodes if episode.cause == cause)
        example = f"episode {first.index} {_when(first)}: {first.detail}"
        lines.append(f"{count} ended by {cause}, such as {example}")
    switched = sum(each.switch_time is not None for each in result.episodes)
    refusals = [each.switch_refusal for each in result.episodes if each.switch_refusal]
    if switched or refusals:
        refused = f"; {len(refusals)} were refused, such as for: {refusals[0]}" if refusals else ""
        lines.append(f"{switched} made the switch{refused}")
    yield TextSection("survival", "Survival", lines, [])
    if summary.measures:
        yield _measures(result)
    if 0 < summary.survived < summary.episodes:
        yield _ranking(result)
    if result.envelope:
        lines = [limit.text for limit in result.envelope.limits]
        yield TextSection("envelope", "Envelope", [*lines, f"({result.envelope.text})"], [])
    if result.thresholds:
        lines = [f"{'ok' if v.passed else 'FAILED'}: {v.text}" for v in result.thresholds]
        yield TextSection("thresholds", "Thresholds", lines, [])


def _measures(result: Evaluation) -> TextSection:
    summary = result.summary
    rows = [["", "mean", "95% within", "worst"]]
    lines = []
    for name, spread in summary.measures.items():
        measure = MEASURES[name]
        rows.append([measure.title, *map(measure.number, (spread.mean, spread.p95, spread.worst))])
    loads = [(j.peak_torque / j.max_torque, j.name) for j in summary.joints if j.max_torque]
    if loads:
        lines.append(f"{max(loads)[1]} came nearest to its torque limit: {max(loads)[0]:.0%}")
    if "peak_temperature" not in summary.measures:
        lines.append("no temperature, nor heat in the power: the world has no joints.copper_loss")
    return TextSection("measures", "The survivors", lines, rows)


def _ranking(result: Evaluation) -> TextSection:
    rows = [["parameter", "fails when", "effect", "failures, low to high", "p"]]
    for each in result.ranking[:RANKED]:
        rates = " ".join(f"{rate:.0%}" for rate in each.failure_rates)
        effect = f"{each.effect:.2f}"
        rows.append([each.parameter, each.condition, effect, rates, f"{each.p_value:.1g}"])
    lines = []
    if search := result.search:
        where = ", with each parameter at an end of its range" if search.at_ends else ""
        lines.append(f"from {search.episodes} more episodes{where}: {search.failures} failed")
    if not result.ranking:
        lines.append("no drawn parameter stands out from chance")
    return TextSection("ranking", "What drives the failures", lines, rows if result.ranking else [])


def _when(episode: Episode) -> str:
    if episode.fell_in != "run":
        return "while standing up" if episode.fell_in == "stand" else "in the final stop"
    text = f"after {episode.duration:.2f} s"
    if len(episode.stretches) > 1:
        before, after = episode.stretches[-2:]
        commands = [",".join(f"{x:.2g}" for x in each.command) for each in (before, after)]
        since = episode.duration - after.start
        text += f", {since:.1f} s after a change from {commands[0]} to {commands[1]}"
    return text


def as_text(result: Evaluation) -> str:
    parts = [setting(result)]
    for section in sections(result):
        lines = [*aligned(section.rows), *section.lines]
        parts.append("\n".join([section.title, *(f"  {line}".rstrip() for line in lines)]))
    return "\n\n".join(parts)
