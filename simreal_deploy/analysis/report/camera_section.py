"""The section on what each policy saw."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from simreal_deploy.analysis.report.format import counted, figure, warning
from simreal_deploy.analysis.report.policies import PolicyRun
from simreal_deploy.analysis.report.survey import FaultEvent, Survey
from simreal_deploy.analysis.report.time_axis import TimeAxis
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, one_line
from simreal_deploy.common.finding import failure
from simreal_deploy.pages.chart import Chart, Line
from simreal_deploy.pages.chart_page import ChartPage
from simreal_deploy.pages.sighting import Sight, Sighting
from simreal_deploy.policy.images.record import ImageChannel
from simreal_deploy.recording.reading.frames import read_frames
from simreal_deploy.robot.camera import Pixels
from simreal_deploy.safety.modes import Cause

EVEN_SAMPLES = 4  # frames of an image, spread over the ticks of its policy
MOST_EVENTS = 4  # halts and faults before which a frame is shown
PROMPT = 0.5  # s between a policy's word and the stop that it causes
MANY_HOLES = 20.0  # % in a frame; a walking policy that bore 10 fell half the time at 30


def cameras(survey: Survey, page: ChartPage) -> None:
    runs = survey.events.policies.values() if survey.events else []
    if not (seeing := [run for run in runs if run.frame_ages or run.camera_problems]):
        return
    page.heading("Cameras")
    for run in seeing:
        halts = _problems(survey, run, page)
        faults = [fault for fault in survey.faults if not _is_halt(fault)]
        moments = [(time, "halt") for time in halts] + [(each.time, "fault") for each in faults]
        if run.frame_ages and not run.images:
            page.text(f"What {run.name} saw is not known: {run.why_unknown}.")
        for channel in (each for each in run.images if each.name in run.frame_ages):
            page.subheading(f"{run.name}: {channel.name}")
            try:
                _image(survey, run, channel, sorted(moments)[:MOST_EVENTS], page)
            except InputError as error:
                page.text(f"Not known: {one_line(error)}.")


def _is_halt(fault: FaultEvent) -> bool:
    return fault.cause.startswith(f"{Cause.CAMERA.value}:")


def _halts(survey: Survey, run: PolicyRun, problems: list[FaultEvent]) -> Iterator[FaultEvent]:
    """The cause is the policy's own word or, in a black box, that of the fault after the stop."""
    running = [span for span in survey.modes if span.name == "run"]
    resumptions = [*(span.start for span in running[1:]), math.inf]
    for span, resumed in zip(running, resumptions, strict=False):
        drivers = [each.name for each in survey.in_control if each.start < span.end <= each.end]
        causes = [text for time, text in problems if abs(time - span.end) < PROMPT] + [
            fault.cause.partition(":")[2].strip()
            for fault in filter(_is_halt, survey.faults)
            if span.end <= fault.time < resumed
        ]
        if causes and drivers in ([], [run.name]):
            yield FaultEvent(span.end, causes[0])


def _problems(survey: Survey, run: PolicyRun, page: ChartPage) -> list[float]:
    """Tells why the policy could not trust its images, and gives the times of its halts."""
    assert survey.events is not None
    clock = survey.events.clock
    problems = [FaultEvent(float(clock.at_wall(at)), text) for at, text in run.camera_problems]
    halts = list(_halts(survey, run, problems))
    for time, cause in halts[:MOST_EVENTS]:
        text = f"{run.name} was halted at {time:.2f} s, for its {cause}."
        if all(abs(fault.time - time) >= PROMPT for fault in survey.faults):  # or it is said twice
            page.finding(failure("camera", text))
        page.alert(text)
    others = [p for p in problems if all(abs(p.time - halt.time) >= PROMPT for halt in halts)]
    page.items(
        [
            f"At {time:.2f} s, {run.name} could not start on its {text}."
            for time, text in others[-MOST_EVENTS:]
        ]
    )
    return [halt.time for halt in halts]


def _image(
    survey: Survey,
    run: PolicyRun,
    channel: ImageChannel,
    moments: Sequence[tuple[float, str]],
    page: ChartPage,
) -> None:
    assert survey.events is not None
    clock = survey.events.clock
    sight = Sight(channel.spec)
    stamps, ages = np.vstack(run.frame_ages[channel.name]).T
    ticks = clock.at_stamp(stamps)
    even = ticks[np.linspace(0, len(ticks) - 1, EVEN_SAMPLES).astype(int)]
    wanted = [*moments, *((float(time), "") for time in even)]
    times, quality, latest = _scan(survey, channel, sight, clock, [time for time, _ in wanted])
    camera = channel.spec.camera
    page.text(
        f"{counted(len(times), 'frame')} of {camera.width} x {camera.height} {camera.kind}. At a "
        f"tick, the newest was {figure(1e3 * np.median(ages))} ms old in the median, and "
        f"{figure(1e3 * ages.max())} ms at most. {sight.key}"
    )
    shown: dict[float, tuple[str, Sighting]] = {}
    for (_, event), found in zip(wanted, latest, strict=True):
        if found and found[0] not in shown:
            caption = f"{found[0]:.2f} s" + (f", at the {event}" if event else "")
            shown[found[0]] = caption, sight.of(found[1])
    if shown:
        scales = sight.scales([sighting for _, sighting in shown.values()])
        pairs = (sight.pictures(shown[time][1], scales, shown[time][0]) for time in sorted(shown))
        page.pictures([picture for pair in pairs for picture in pair], columns=4)
    line = Line("newest frame", survey.thinned(ticks, 1e3 * ages, broken=True))
    charts = [Chart(f"{channel.name}: age", "ms", [line], [1e3 * channel.spec.max_age])]
    if len(times):
        line = Line(sight.quality_name, survey.thinned(times, quality, broken=True))
        charts.append(Chart(f"{channel.name}: {sight.quality_name}", "%", [line]))
    page.charts(charts)
    if sight.is_depth and (bad := quality > MANY_HOLES).any():
        text = (
            f"{counted(bad.sum(), 'frame')} of {run.name}'s image {channel.name} had over "
            f"{MANY_HOLES:g}% holes: first at {times[bad][0]:.2f} s, at most {quality.max():.0f}%."
        )
        page.finding(warning("camera", text))


def _scan(
    survey: Survey, channel: ImageChannel, sight: Sight, clock: TimeAxis, wanted: Sequence[float]
) -> tuple[Floats, Floats, list[tuple[float, Pixels] | None]]:
    """Each frame's time and quality, in order; and the last frame up to each wanted time."""
    assert survey.bag is not None
    rows = []
    latest: list[tuple[float, Pixels] | None] = [None] * len(wanted)
    for stamp, pixels in read_frames(survey.bag, channel):
        time = float(clock.at_stamp(stamp))
        rows.append((time, sight.quality(pixels)))
        for place, (limit, found) in enumerate(zip(wanted, latest, strict=True)):
            if time <= limit and (found is None or time >= found[0]):
                latest[place] = time, pixels
    times, quality = np.reshape(sorted(rows), (-1, 2)).T
    return times, quality, latest
