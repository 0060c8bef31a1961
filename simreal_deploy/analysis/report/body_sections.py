"""The sections on what the robot did: the diagnosis, faults, base, joints, clamps and heat."""

import numpy as np

from simreal_deploy.analysis.diagnosis.diagnose import diagnose
from simreal_deploy.analysis.report.format import counted, figure, warning
from simreal_deploy.analysis.report.motion import MotionSummary
from simreal_deploy.analysis.report.policy_section import distance_charts
from simreal_deploy.analysis.report.saturation import AT_LIMIT
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.finding import failure
from simreal_deploy.pages.chart import Chart, Line
from simreal_deploy.pages.chart_page import ChartPage
from simreal_deploy.pages.curves import AFTER, BEFORE, MOST_WINDOWS, Curves
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.safety.monitors import NEARLY_HOT

MOST_LINES = 6
MOST_FAULTS_ON_TOP = 5
LEAD_UP = 0.5  # s before a fault, in which a joint's effort bears on it
_TWIST = (("Forward", "m/s"), ("Sideways", "m/s"), ("Turning", "rad/s"))


def diagnosis(survey: Survey, page: ChartPage) -> None:
    result = diagnose(survey, survey.world)
    page.heading("Diagnosis")
    if not result.findings:
        page.text(f"No trouble was found in {result.coverage()}.")
    else:
        first = result.findings[0]
        page.finding(warning("diagnosis", f"Likeliest cause, in {first.layer}: {first.evidence}"))
        page.text(f"From {result.coverage()}. Causes come before what may follow from them.")
        for number, each in enumerate(result.findings, 1):
            page.subheading(f"{number}. {result.headline(each)}")
            page.text(each.evidence)
            page.text(f"Next: {each.advice}")
    remarks = [f"Assumed: {text}." for text in result.assumed if text not in survey.notes]
    remarks += [f"Not checked: {check}, as {why}." for check, why in result.unchecked.items()]
    page.items(remarks)


def faults(survey: Survey, page: ChartPage) -> None:
    if not survey.faults:
        return
    page.heading("Faults")
    count = len(survey.faults)
    half = MOST_WINDOWS // 2
    for number, (time, cause) in enumerate(survey.faults):
        driver = [span.name for span in survey.in_control if span.start < time <= span.end]
        text = f"Fault at {time:.3f} s{f', under {driver[0]}' if driver else ''}: {cause}"
        page.subheading(text)
        if number < MOST_FAULTS_ON_TOP:
            page.finding(failure("fault", text))
        if not (motion := survey.motion):
            continue
        window = max(time - BEFORE, survey.extent[0]), min(time + AFTER, survey.extent[1])
        if window[1] <= window[0]:
            continue
        if half <= number < count - half:
            page.text(f"Only the first and last {half} faults are kept at full rate.")
        else:
            page.text(f"The {time - window[0]:.1f} s before it, at full rate.")
            charts = _tilt(survey) + distance_charts(survey, driver)
            for joint in _relevant_joints(motion, cause, time):
                charts += _joint(survey, motion, joint)
            page.charts(charts, window)
        page.zoom_button("Zoom all the other plots to this fault", window)
    if count > MOST_FAULTS_ON_TOP:
        page.finding(failure("fault", f"{counted(count - MOST_FAULTS_ON_TOP, 'more fault')}."))


def _relevant_joints(motion: MotionSummary, cause: str, time: float) -> list[int]:
    """The joints that the cause names, then those that worked hardest just before the fault."""
    words = cause.replace(",", " ").replace(":", " ").split()
    named = [joint for joint, name in enumerate(motion.joint_names) if name in words]
    effort = np.zeros(len(motion.joint_names))
    if torque := motion.curves.get("torque"):
        rows = (torque.time >= time - LEAD_UP) & (torque.time <= time)
        effort = np.nansum(np.fmax(-torque.low[rows], torque.high[rows]), axis=0, dtype=float)
        if np.isfinite(motion.max_torque).any():
            effort /= np.maximum(motion.max_torque, 1e-9)
    return list(dict.fromkeys([*named, *np.argsort(-effort, kind="stable").tolist()]))[:2]


def base(survey: Survey, page: ChartPage) -> None:
    if charts := _tilt(survey) + _velocities(survey):
        page.heading("Tilt and velocity")
        page.charts(charts)


def _tilt(survey: Survey) -> list[Chart]:
    if "tilt" not in survey.curves:
        return []
    limits = set()
    if survey.events and survey.motion and (monitors := survey.motion.monitors):
        runs = [run for run in survey.events.policies.values() if run.ticks]
        limits = {monitors.tilt_limit(run.profile) for run in runs}
    return [Chart("Tilt", "rad", [Line("from upright", survey.curves["tilt"])], sorted(limits))]


def _velocities(survey: Survey) -> list[Chart]:
    curves = survey.curves
    truth = None
    command = curves.get("command")
    if events := survey.events:

        def stamped(parts: list[Floats]) -> Curves | None:
            if not parts:
                return None
            rows = np.vstack(parts)
            return survey.thinned(events.clock.at_stamp(rows[:, 0]), rows[:, 1:], broken=True)

        command = stamped([part for run in events.policies.values() for part in run.twists])
        truth = stamped(events.truth) if "tilt" in curves or command else None
    charts = []
    for axis, (title, unit) in enumerate(_TWIST):
        own, name = ("base_ang_vel", "measured") if axis == 2 else ("base_lin_vel", "estimated")
        lines = [Line("simulator's ground truth", truth, axis, "muted")] if truth else []
        lines += [Line(name, curves[own], axis, "good")] if own in curves else []
        lines += [Line("command", command, axis, "warning")] if command else []
        charts += [Chart(title, unit, lines)] if lines else []
    return charts


def joints(survey: Survey, page: ChartPage) -> None:
    if not (motion := survey.motion):
        return
    page.heading("Joints")
    names = motion.joint_names
    torque_fraction = survey.events.first_run if survey.events else 1.0
    if motion.at_limit.any():
        worst = int(np.argmax(motion.at_limit))
        reached = int((motion.at_limit > 0).sum())
        text = f"{counted(reached, 'joint')} reached {AT_LIMIT:.0%} of the torque limit"
        longest = f"{names[worst]} the longest, for {motion.saturation(worst)} of the log"
        page.finding(warning("torque", f"{text}; {longest}."))
    if torque_fraction < 1:
        page.text(
            f"This was a first run: in stand and run, the limits were at {torque_fraction:.0%}."
        )
    torque = motion.curves.get("torque")
    errors = motion.tracking_error
    if torque is None:
        page.text("The log has no torques, nor the gains to work them out.")
    peaks = torque.peak() if torque else np.full(len(names), np.nan)
    known = np.where(np.isfinite(motion.max_torque) & (torque is not None), 100.0, np.nan)
    use = known * motion.peak_use
    held = [motion.saturation(at) if each > 0 else figure(np.nan) for at, each in enumerate(known)]
    if motion.torque_is_measured and motion.at_limit.any():
        page.text(f"The time above {AT_LIMIT:.0%} counts the commanded torque too.")
    page.table(
        [
            "Joint",
            "RMS tracking error",
            "Peak torque",
            "Limit",
            "Peak of limit",
            f"Time above {AT_LIMIT:.0%}",
        ],
        [
            [
                *(name, figure(errors[at]), figure(peaks[at]), figure(motion.max_torque[at])),
                *(figure(use[at], "%"), held[at]),
            ]
            for at, name in enumerate(names)
        ],
    )
    page.charts(chart for joint in range(len(names)) for chart in _joint(survey, motion, joint))


def _joint(survey: Survey, motion: MotionSummary, joint: int) -> list[Chart]:
    curves = motion.curves
    name = motion.joint_names[joint]
    slides = motion.slides[joint]
    lines = [Line("position", curves["joint_pos"], joint, "good")] if "joint_pos" in curves else []
    if "target_pos" in curves:
        lines.insert(0, Line("target", curves["target_pos"], joint, "warning"))
    charts = [Chart(f"{name}: position", "m" if slides else "rad", lines)]
    if "torque" in curves:
        fractions = {1.0, survey.events.first_run if survey.events else 1.0}
        limits = [
            sign * torque_fraction * motion.max_torque[joint]
            for torque_fraction in fractions
            for sign in (-1, 1)
        ]
        line = Line(
            "measured" if motion.torque_is_measured else "commanded", curves["torque"], joint
        )
        charts.append(Chart(f"{name}: torque", "N" if slides else "N m", [line], limits))
    return charts


def clamps(survey: Survey, page: ChartPage) -> None:
    if not (events := survey.events) or ("guard", "torque_clamps") not in events.readings:
        return
    page.heading("Clamps")
    totals = {kind: events.maximum("guard", f"{kind}_clamps") for kind in KINDS}
    if not any(totals.values()):
        page.text("The guard never had to limit a command.")
        return
    names = dict.fromkeys(key.partition("_clamps/")[2] for _, key in events.readings)
    counts = {n: [events.maximum("guard", f"{k}_clamps/{n}") for k in KINDS] for n in names if n}
    ranked = sorted(counts, key=lambda name: -sum(counts[name]))
    kinds = ", ".join(f"{total:,.0f} for {kind}" for kind, total in totals.items() if total)
    where = f"; most on {ranked[0]}" if ranked else ""
    page.finding(warning("clamps", f"The guard limited commands: {kinds}{where}."))
    page.text(
        "One for each joint and servo tick. The guard reports them once a second of wall time."
    )
    rows = [[name, *(f"{count:,.0f}" for count in counts[name])] for name in ranked]
    page.table(["Joint", *map(str.capitalize, KINDS)], rows)
    lines = []
    for kind in KINDS:  # as steps, since a slope would date the clamps too early
        time, count = events.series("guard", f"{kind}_clamps")
        lines.append(Line(kind, survey.thinned(time.repeat(2)[1:], count.repeat(2)[:-1])))
    page.charts([Chart("Clamps reported so far", "", lines)])


def temperatures(survey: Survey, page: ChartPage) -> None:
    if not (motion := survey.motion):
        return
    page.heading("Temperatures")
    lines = {}
    events = survey.events
    for joint, name in enumerate(motion.joint_names):
        # A policy's input has them only while it runs.
        if events and ("motors", name) in events.readings:
            lines[joint] = Line(name, survey.thinned(*events.series("motors", name)))
        elif "joint_temperature" in motion.curves:
            lines[joint] = Line(name, motion.curves["joint_temperature"], joint)
    if not lines:
        page.text("The log has no motor temperatures.")
        return
    peaks = {joint: float(line.curves.peak()[line.column]) for joint, line in lines.items()}
    limits = motion.max_temperature
    ranked = sorted(lines, key=lambda joint: (limits[joint] - peaks[joint], -peaks[joint]))
    if peaks[worst := ranked[0]] > limits[worst] - NEARLY_HOT:
        text = f"{lines[worst].name} reached {peaks[worst]:.0f} °C; its limit is {limits[worst]:g}."
        page.finding(warning("temperature", text))
    groups = [ranked[start : start + MOST_LINES] for start in range(0, len(ranked), MOST_LINES)]
    page.charts(
        Chart(
            f"{'Next' if place else 'Hottest'} motors: up to {max(peaks[j] for j in group):.0f}",
            "°C",
            [lines[joint] for joint in group],
            sorted(set(limits[group])),
        )
        for place, group in enumerate(groups)
    )
