"""What our own recordings tell besides the motion: the policy's ticks, and the guard's faults."""

from collections.abc import Callable, Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.trouble import CannotCheck, Trouble
from simreal_deploy.analysis.diagnosis.watch import hot_motor
from simreal_deploy.analysis.report.format import counted
from simreal_deploy.analysis.report.journal import RunEvents
from simreal_deploy.analysis.report.policies import PolicyRun
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.analysis.report.timing_sections import latencies
from simreal_deploy.analysis.report.training import FAR
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.monitors import DEFAULT_MAX_TILT

OFTEN = 0.2  # of the ticks; the impacts of a healthy gait pass 5 deviations in far fewer
LATE = 0.05  # of the answers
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
    if not (journal := survey.journal):
        raise CannotCheck("only a recording of `simreal run` has the policy's ticks")
    if not (runs := [run for run in journal.policies.values() if run.ticks]):
        raise CannotCheck("the recording has no tick of a policy")
    return journal, runs


def _of_each(
    survey: Survey, check: Callable[[RunEvents, PolicyRun], Iterator[Trouble]]
) -> Iterator[Trouble]:
    """A policy that cannot be checked does not hide the others."""
    journal, runs = _runs(survey)
    reasons = []
    for run in runs:
        try:
            yield from check(journal, run)
        except CannotCheck as reason:
            reasons.append(str(reason))
    if reasons:
        raise CannotCheck("; ".join(dict.fromkeys(reasons)))


def commands(survey: Survey) -> Iterator[Trouble]:
    return _of_each(survey, _commands)


def inputs(survey: Survey) -> Iterator[Trouble]:
    return _of_each(survey, _inputs)


def _commands(journal: RunEvents, run: PolicyRun) -> Iterator[Trouble]:
    time, clamps = journal.series(f"policy {run.name}", "command_clamps")
    if clamps.any():
        text = f"The node cut {counted(clamps.max(), 'command')} for {run.name} back to its"
        start = float(time[np.argmax(clamps > 0)])
        yield Trouble("command_clamped", f"{text} ranges.", start, None, float(clamps.max()))
    if not (training := run.training):
        raise CannotCheck(run.obstacle)
    spec = training.policy.contract.command
    tally = training.commands
    if spec.names and not spec.ranges:
        raise CannotCheck(f"{run.name} has no `command.ranges`")
    if tally.count.any():
        name = spec.names[column := int(tally.count.argmax())]
        share = tally.count[column] / sum(map(len, run.ticks))
        low, high = spec.ranges[name]
        text = f"{run.name}'s command {name} is outside training's {low:g} to {high:g}"
        start = float(journal.clock.at_stamp(tally.first[column]))
        yield Trouble("command", f"{text} in {share:.0%} of ticks.", start, None, float(share))


def _inputs(journal: RunEvents, run: PolicyRun) -> Iterator[Trouble]:
    if not (training := run.training):
        raise CannotCheck(run.obstacle)
    if not (training.knows_spread or training.knows_clips):
        raise CannotCheck(f"{run.name} has no statistics of training, and no clips")
    flags = {
        f"beyond {FAR:g} standard deviations": training.far,
        "at its clip": training.clipped,
    }
    what, tally = max(flags.items(), key=lambda pair: pair[1].count.max())
    column = int(tally.count.argmax())
    if (share := float(tally.count[column] / max(training.ticks, 1))) > OFTEN:
        term, part = training.columns[column]
        text = f"{run.name} sees {training.terms[term]} {part} {what} in {share:.0%} of ticks."
        joint = part if part in training.policy.robot.joint_names else None
        start = float(journal.clock.at_stamp(tally.first[column]))
        yield Trouble("inputs", text, start, joint, share)


def answers(survey: Survey) -> Iterator[Trouble]:
    journal, runs = _runs(survey)
    if journal.info.get("lockstep") or not survey.motion:
        return
    time, delays = latencies(journal, survey.motion)
    if not len(delays):
        raise CannotCheck("no answer of the policy was applied unchanged")
    late = delays > max(run.profile.period for run in runs)
    if (share := float(late.mean())) > LATE:
        text = f"{share:.0%} of the policy's answers reach the guard more than a period late"
        text += f", the worst after {1e3 * delays.max():.0f} ms."
        yield Trouble("late_policy", text, float(time[late.argmax()]), None, share)


def temperatures(survey: Survey) -> Iterator[Trouble]:
    """Those of /diagnostics, which go on while no policy runs."""
    journal = survey.journal
    motion = survey.motion
    known = False
    for place, name in enumerate(motion.joint_names if motion else []):
        if journal and motion and ("motors", name) in journal.readings:
            known = True
            yield from hot_motor(
                name, *journal.series("motors", name), motion.max_temperature[place]
            )
    if not known and "joint_temperature" not in survey.curves:
        raise CannotCheck("the log has no joint_temperature")


def endings(survey: Survey) -> Iterator[Trouble]:
    """An emergency stop is the operator's doing, and no finding."""
    names = survey.motion.joint_names if survey.motion else []
    untold = []
    for time, text in survey.faults:
        kind = next((kind for cause, kind in _KINDS.items() if text.startswith(cause.value)), None)
        if kind:
            words = text.replace(",", " ").replace(":", " ").split()
            joint = next((word for word in words if word in names), None)
            yield Trouble(kind, f"The guard stopped the robot: {text}.", time, joint)
        elif not text.startswith(Cause.ESTOP.value):
            untold.append(f"the guard stopped the robot at {time:.2f} s, and {text}")
    if not survey.motion and not survey.faults:
        yield Trouble("silence", "The recording holds no state of the robot.", 0.0)
    tilt = survey.curves.get("tilt")
    if not survey.journal and tilt and survey.robot and survey.robot.floating:
        most = survey.robot.file.guard.max_tilt or DEFAULT_MAX_TILT
        if (down := tilt.high[:, 0] > most).any() and not down[0]:
            text = f"The robot tilted past {most:g} rad."
            yield Trouble("fall", text, float(tilt.time[down.argmax()]))
    if untold:
        raise CannotCheck(untold[0])
