"""Checks what a recording holds besides the motion: the policy's ticks and the guard's faults."""

from collections.abc import Callable, Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly, CannotCheck
from simreal_deploy.analysis.diagnosis.signal_checks import hot_motor
from simreal_deploy.analysis.report.format import counted
from simreal_deploy.analysis.report.policies import PolicyRun
from simreal_deploy.analysis.report.run_events import RunEvents
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.analysis.report.timing_sections import latencies
from simreal_deploy.analysis.report.training import FAR
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.monitors import DEFAULT_MAX_TILT

MAX_OUTLIERS = 0.2  # of the ticks; the impacts of a healthy gait pass 5 deviations in far fewer
MAX_LATE = 0.05  # of the answers
_KINDS = {
    Cause.FALL: "fall",
    Cause.BAD_COMMAND: "bad_command",
    Cause.BAD_STATE: "bad_reading",
    Cause.FROZEN_STATE: "bad_reading",
    Cause.MOTOR_FAULT: "motor_fault",
    Cause.OVERHEAT: "hot_motor",
} | dict.fromkeys((Cause.POLICY_SILENT, Cause.POLICY_WAITING, Cause.NODE_SILENT), "silence")
_KINDS |= dict.fromkeys((Cause.STALE_STATE, Cause.DRIVER), "silence")


def _runs(survey: Survey) -> tuple[RunEvents, list[PolicyRun]]:
    if not (events := survey.events):
        raise CannotCheck("only a recording of `simreal run` has the policy's ticks")
    if not (runs := [run for run in events.policies.values() if run.ticks]):
        raise CannotCheck("the recording has no tick of a policy")
    return events, runs


def _check_each_policy(
    survey: Survey, check: Callable[[RunEvents, PolicyRun], Iterator[Anomaly]]
) -> Iterator[Anomaly]:
    """A policy that cannot be checked does not hide the others."""
    events, runs = _runs(survey)
    reasons = []
    for run in runs:
        try:
            yield from check(events, run)
        except CannotCheck as reason:
            reasons.append(str(reason))
    if reasons:
        raise CannotCheck("; ".join(dict.fromkeys(reasons)))


def check_commands(survey: Survey) -> Iterator[Anomaly]:
    return _check_each_policy(survey, _commands)


def check_inputs(survey: Survey) -> Iterator[Anomaly]:
    return _check_each_policy(survey, _inputs)


def _commands(events: RunEvents, run: PolicyRun) -> Iterator[Anomaly]:
    time, clamps = events.series(f"policy {run.name}", "command_clamps")
    if clamps.any():
        text = f"The node cut {counted(clamps.max(), 'command')} for {run.name} back to its"
        start = float(time[np.argmax(clamps > 0)])
        yield Anomaly("command_clamped", f"{text} ranges.", start, None, float(clamps.max()))
    if not (training := run.training):
        raise CannotCheck(run.why_unknown)
    spec = training.policy.contract.command
    tally = training.commands
    if spec.names and not spec.ranges:
        raise CannotCheck(f"{run.name} has no `command.ranges`")
    if tally.count.any():
        name = spec.names[column := int(tally.count.argmax())]
        fraction = tally.count[column] / sum(map(len, run.ticks))
        low, high = spec.ranges[name]
        text = f"{run.name}'s command {name} is outside training's {low:g} to {high:g}"
        start = float(events.clock.at_stamp(tally.first[column]))
        yield Anomaly(
            "command", f"{text} in {fraction:.0%} of ticks.", start, None, float(fraction)
        )


def _inputs(events: RunEvents, run: PolicyRun) -> Iterator[Anomaly]:
    if not (training := run.training):
        raise CannotCheck(run.why_unknown)
    if not (training.knows_std or training.knows_clips):
        raise CannotCheck(f"{run.name} has no statistics of training, and no clips")
    flags = {
        f"beyond {FAR:g} standard deviations": training.far,
        "at its clip": training.clipped,
    }
    what, tally = max(flags.items(), key=lambda pair: pair[1].count.max())
    column = int(tally.count.argmax())
    if (fraction := float(tally.count[column] / max(training.ticks, 1))) > MAX_OUTLIERS:
        term, part = training.columns[column]
        text = f"{run.name} sees {training.terms[term]} {part} {what} in {fraction:.0%} of ticks."
        joint = part if part in training.policy.robot.joint_names else None
        start = float(events.clock.at_stamp(tally.first[column]))
        yield Anomaly("inputs", text, start, joint, fraction)


def check_policy_latency(survey: Survey) -> Iterator[Anomaly]:
    events, runs = _runs(survey)
    if events.info.get("lockstep") or not survey.motion:
        return
    time, delays = latencies(events, survey.motion)
    if not len(delays):
        raise CannotCheck("no answer of the policy was applied unchanged")
    late = delays > max(run.profile.period for run in runs)
    if (fraction := float(late.mean())) > MAX_LATE:
        text = f"{fraction:.0%} of the policy's answers reach the guard more than a period late"
        text += f", the worst after {1e3 * delays.max():.0f} ms."
        yield Anomaly("late_policy", text, float(time[late.argmax()]), None, fraction)


def check_temperatures(survey: Survey) -> Iterator[Anomaly]:
    """Judges the temperatures on /diagnostics, which are published while no policy runs too."""
    events = survey.events
    motion = survey.motion
    measured = False
    for place, name in enumerate(motion.joint_names if motion else []):
        if events and motion and ("motors", name) in events.readings:
            measured = True
            yield from hot_motor(
                name, *events.series("motors", name), motion.max_temperature[place]
            )
    if not measured and "joint_temperature" not in survey.curves:
        raise CannotCheck("the log has no joint_temperature")


def check_faults(survey: Survey) -> Iterator[Anomaly]:
    """An emergency stop is the operator's decision, and is not reported."""
    names = survey.motion.joint_names if survey.motion else []
    unclassified = []
    for time, text in survey.faults:
        kind = next((kind for cause, kind in _KINDS.items() if text.startswith(cause.value)), None)
        if kind:
            words = text.replace(",", " ").replace(":", " ").split()
            joint = next((word for word in words if word in names), None)
            yield Anomaly(kind, f"The guard stopped the robot: {text}.", time, joint)
        elif not text.startswith(Cause.ESTOP.value):
            unclassified.append(f"the guard stopped the robot at {time:.2f} s, and {text}")
    if not survey.motion and not survey.faults:
        yield Anomaly("silence", "The recording holds no state of the robot.", 0.0)
    tilt = survey.curves.get("tilt")
    if not survey.events and tilt and survey.robot and survey.robot.floating:
        most = survey.robot.file.guard.max_tilt or DEFAULT_MAX_TILT
        if (down := tilt.high[:, 0] > most).any() and not down[0]:
            text = f"The robot tilted past {most:g} rad."
            yield Anomaly("fall", text, float(tilt.time[down.argmax()]))
    if unclassified:
        raise CannotCheck(unclassified[0])
