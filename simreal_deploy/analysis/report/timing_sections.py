"""The sections on time: latency, jitter, and what the recording lacks."""

import numpy as np

from simreal_deploy.analysis.report.format import counted, figure, warning
from simreal_deploy.analysis.report.motion import MotionSummary
from simreal_deploy.analysis.report.run_events import RunEvents
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.finding import failure
from simreal_deploy.pages.chart import Chart, Line
from simreal_deploy.pages.chart_page import ChartPage

PERCENTILES = (0, 50, 95, 99, 99.9, 100)
LONGEST_LATENCY = 1.0  # s; the guard takes no answer as old, so a later match is by chance
MOST_GAPS = 20
_Samples = tuple[Floats, Floats]  # when, and how many s
_WITHOUT_SECTION = ("hardware", "gamepad", "remote", "twin", "follow", "heat")
_COUNTERS = {
    "missed_deadlines": "The servo loop began {} more than a period late.",
    "refused_commands": "The robot refused {} as too old.",
}


def latencies(events: RunEvents, motion: MotionSummary) -> _Samples:
    """From a state to the first tick that applied exactly the targets that answer it."""
    if not (events.policy_commands and motion.changes):
        return np.zeros(0), np.zeros(0)
    stamps, prints = np.vstack(events.policy_commands).T
    fresh = np.flatnonzero(np.diff(prints)) + 1
    asked = events.clock.at_stamp(stamps[fresh])
    prints = prints[fresh]
    times, applied = (np.concatenate(each) for each in zip(*motion.changes, strict=True))
    delays = np.full(len(asked), np.inf)
    rows = np.searchsorted(times, asked)
    waiting = np.arange(len(asked))
    while len(waiting := waiting[rows[waiting] < len(times)]):
        waits = times[rows[waiting]] - asked[waiting]
        matches = applied[rows[waiting]] == prints[waiting]
        delays[waiting[matches]] = waits[matches]
        waiting = waiting[~matches & (waits < LONGEST_LATENCY)]
        rows[waiting] += 1
    found = (delays >= 0) & (delays < LONGEST_LATENCY)
    return asked[found], delays[found]


def _measures(survey: Survey, motion: MotionSummary) -> dict[str, dict[str, _Samples]]:
    """By chart, then by line."""
    unbroken = ~np.isin(motion.time[1:], [end for _, end in motion.gaps])
    steps = {"by the log's clock": (motion.time[1:][unbroken], np.diff(motion.time)[unbroken])}
    if not (events := survey.events):
        return {"Sample period": steps}
    real_time = not events.info.get("lockstep")
    clock = events.clock
    if real_time:
        steps = {"as published": (clock.time[1:], np.diff(clock.published) / 1e9)} | steps
    measures = {"Latency": {"state to applied command": latencies(events, motion)}}
    measures["Servo period"] = steps
    for run in (run for run in events.policies.values() if run.ticks):
        ticks = np.vstack(run.ticks)
        stamp, wall, episode, tick = np.diff(ticks, axis=0).T
        next_one = (episode == 0) & (tick == 1)
        time = clock.at_stamp(ticks[1:, 0][next_one])
        lines = measures.setdefault(f"Period of {run.name}", {})
        if real_time:
            lines["as published"] = time, wall[next_one] / 1e9
        lines["by the log's clock"] = time, stamp[next_one] / 1e9
    return measures


def timing(survey: Survey, page: ChartPage) -> None:
    if not (motion := survey.motion) or motion.rows < 2:
        return
    page.heading("Latency and jitter")
    rows = []
    charts = []
    measures = _measures(survey, motion)
    for title, samples in measures.items():
        lines = []
        for name, (time, seconds) in samples.items():
            if len(time):
                values = np.round(1e3 * seconds, 4)
                levels = [*np.percentile(values, PERCENTILES), values.std()]
                cells = [f"{level:.2f}" for level in levels]
                rows.append([f"{title}, {name}", f"{len(values):,}", *cells])
                lines.append(Line(name, survey.thinned(time, values, broken=True)))
        charts += [Chart(title, "ms", lines)] if lines else []
    if events := survey.events:
        charts += _own_timing(survey, events, measures["Latency"], page)
    heading = ["ms", "Samples", "Least", "Median", "95%", "99%", "99.9%", "Most", "Deviation"]
    page.table(heading, rows)
    page.charts(charts)


def _own_timing(
    survey: Survey, events: RunEvents, latency: dict[str, _Samples], page: ChartPage
) -> list[Chart]:
    ((time, delays),) = latency.values()
    if events.info.get("lockstep"):
        page.text("In lockstep, time is simulated: these figures say nothing about the computer.")
    elif events.info.get("simulated"):
        page.text("A simulator's clock counts its ticks; the computer's jitter is `as published`.")
    page.text(
        "Latency runs from a state to the servo tick that applied its answer. Answers that "
        "repeat the last one, or whose targets were blended or limited, are not counted."
    )
    periods = [run.profile.period for run in events.policies.values() if run.ticks]
    if periods and (late := delays > max(periods)).any():
        text = f"{counted(late.sum(), 'command')} took longer than the policy's period: up to"
        worst = f"{1e3 * delays.max():.1f} ms, at {time[delays.argmax()]:.2f} s"
        page.finding(warning("latency", f"{text} {worst}."))
    for (key, text), thing in zip(_COUNTERS.items(), ("tick", "command"), strict=True):
        if (count := events.maximum("servo", key)) and not events.info.get("lockstep"):
            page.finding(warning("timing", text.format(counted(count, thing))))
    sources = {"servo's lateness": ("servo", "worst_lateness_ms")}
    sources["latency"] = "servo", "worst_command_latency_ms"
    for run in events.policies.values():
        sources[f"tick of {run.name}"] = f"policy {run.name}", "slowest_tick_ms"
    found = {name: key for name, key in sources.items() if key in events.readings}
    lines = [Line(name, survey.thinned(*events.series(*key))) for name, key in found.items()]
    return [Chart("Worst of each second, as the nodes report it", "ms", lines)] if lines else []


def recording(survey: Survey, page: ChartPage) -> None:
    page.heading("Recording")
    bag = survey.bag
    events = survey.events
    problems = [f"Damage: {text}." for text in bag.damage] if bag else []
    if not survey.motion:
        page.finding(failure("empty", "The recording holds no state of the robot."))
    gaps = survey.motion.gaps if survey.motion else []
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[:MOST_GAPS]
    if gaps:
        start, end = longest[0]
        total = sum(end - start for start, end in gaps)
        text = f"{counted(len(gaps), 'gap')} in the states, {figure(total)} s in all; the longest"
        problems.append(f"{text} lasts {figure(end - start)} s, from {start:.2f} s.")
    if events:
        dropped = max((bag.dropped or 0) if bag else 0, events.maximum("recorder", "dropped"))
        if lost := max(dropped, events.clock.lost):
            least = "" if bag and bag.dropped == lost else "at least "
            problems.append(f"The recording lacks {least}{counted(lost, 'message')}.")
        if unsent := events.maximum("servo", "dropped_messages"):
            problems.append(f"robot_node fell behind, and lost {counted(unsent, 'message')}.")
    for text in problems:
        page.finding(warning("recording", text))
    page.items(
        problems or (["No gap, dropped message or damage was found."] if survey.motion else [])
    )
    if gaps:
        rows = [[f"{start:.3f}", f"{end - start:.3f}"] for start, end in sorted(longest)]
        page.table(["Longest gaps: from, s", "For, s"], rows)
    if notes := [note for note in survey.notes if not (bag and note in bag.damage)]:
        page.subheading("Assumed or left out")
        page.items(notes)
    if step := max((curves.step for curves in survey.curves.values()), default=0.0):
        page.text(
            f"Away from faults and the end, a point of a plot is the lowest and the highest value "
            f"of {figure(1e3 * step)} ms. The tables count every sample."
        )


def alerts(survey: Survey, page: ChartPage) -> None:
    if not (events := survey.events) or not events.alerts:
        return
    page.heading("Warnings of the nodes")
    rows = [
        [f"{events.clock.at_wall(times[0]):.2f}", part, text, f"{len(times):,}"]
        for (part, text), times in events.alerts.items()
    ]
    page.table(["First, s", "From", "Warning", "Times"], rows[:100])
    latest = dict(list(events.alerts))
    for part in _WITHOUT_SECTION:
        if part in latest:
            page.finding(warning(part, f"{part.capitalize()}: {latest[part]}."))
