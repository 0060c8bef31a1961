"""Puts the sections of a report together."""

from collections.abc import Callable, Sequence

import numpy as np

from simreal_deploy.analysis.report import (
    body_sections,
    camera_section,
    policy_section,
    timing_sections,
)
from simreal_deploy.analysis.report.format import counted
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.common.finding import Finding
from simreal_deploy.pages.chart import Span, Timeline, Tone
from simreal_deploy.pages.chart_page import ChartPage

Section = Callable[[Survey, ChartPage], None]
"""Writes its heading and content, or nothing. What it gives to `page.finding` leads the page."""

SECTIONS: tuple[Section, ...] = (
    body_sections.diagnosis,
    body_sections.faults,
    camera_section.cameras,
    body_sections.base,
    policy_section.observations,
    body_sections.clamps,
    timing_sections.timing,
    body_sections.temperatures,
    timing_sections.recording,
    timing_sections.alerts,
    body_sections.joints,
)
_TONES: dict[str, Tone] = {"stand": "warning", "run": "good", "stopping": "warning", "fault": "bad"}


def build_report(survey: Survey, sections: Sequence[Section] = SECTIONS) -> ChartPage:
    page = ChartPage(f"Report on {survey.path.absolute().name}", _facts(survey), _timeline(survey))
    if survey.modes and not survey.faults:
        page.finding(Finding("ok", "fault", "No fault was recorded."))
    with np.errstate(all="ignore"):
        for section in sections:
            section(survey, page)
    return page


def _facts(survey: Survey) -> str:
    facts = []
    if motion := survey.motion:
        facts += [f"{motion.time[-1] - motion.time[0]:,.1f} s", counted(motion.rows, "sample")]
        facts.append(counted(len(motion.joint_names), "joint"))
    if info := survey.events and survey.events.info:
        kinds = [kind for kind in ("simulated", "emulated", "lockstep") if info.get(kind)]
        facts.append(", ".join([f"driver {info.get('driver', 'unknown')}", *kinds]))
    if running := sum(span.end - span.start for span in survey.modes if span.name == "run"):
        names = ", ".join(dict.fromkeys(span.name for span in survey.in_control))
        facts.append(f"{running:,.1f} s of {names or 'policy'}")
    return " · ".join(facts)


def _timeline(survey: Survey) -> Timeline:
    gaps = survey.motion.gaps if survey.motion else []
    rows = {
        "mode": [span._replace(tone=_TONES.get(span.name, "muted")) for span in survey.modes],
        "policy": survey.in_control,
        "gaps": [Span("gap", start, end, "muted") for start, end in gaps],
    }
    shown = {name: spans for name, spans in rows.items() if spans}
    return Timeline(survey.extent, shown, [fault.time for fault in survey.faults], gaps)
