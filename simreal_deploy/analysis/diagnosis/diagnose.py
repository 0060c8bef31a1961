"""Runs every check that a log allows, and puts causes before their effects."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simreal_deploy.analysis.diagnosis import latency, recording_checks, sensors
from simreal_deploy.analysis.diagnosis.anomalies import KINDS, Anomaly, CannotCheck, Rank
from simreal_deploy.analysis.diagnosis.mechanics import check_mechanics
from simreal_deploy.analysis.diagnosis.motion import MIN_DURATION
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.analysis.diagnosis.own_swing import judge_swings
from simreal_deploy.analysis.diagnosis.sampler import WindowSampler
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.analysis.log_units import may_be_degrees
from simreal_deploy.analysis.report.format import counted
from simreal_deploy.analysis.report.saturation import commanded_torque
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.sim.world import World

WindowCheck = Callable[[Window, NominalRobot], Iterator[Anomaly]]
_WINDOW_CHECKS: dict[str, WindowCheck] = {
    "noise": sensors.check_noise,
    "the IMU's conventions": sensors.check_imu_conventions,
    "IMU drift": sensors.check_imu_drift,
    "lost states": latency.check_state_stream,
    "delay, loss and jitter": latency.check_round_trip,
    "payload, friction, weak motors, encoder offsets and IMU mounting": check_mechanics,
}
_RECORDING_CHECKS: dict[str, Callable[[Survey], Iterator[Anomaly]]] = {
    "the policy's commands": recording_checks.check_commands,
    "the policy's inputs": recording_checks.check_inputs,
    "the policy's latency": recording_checks.check_policy_latency,
    "heat": recording_checks.check_temperatures,
    "faults": recording_checks.check_faults,
}
MAX_PER_KIND = 4
THRASHING = 0.3  # rad RMS of oscillation
HEAD_START = 0.5  # s by which a policy's inputs count as earlier, since its outputs follow them
_BREAKS = {"frozen": "a sensor freezes too early", "unresponsive": "the joints stop too early"}
_ORDER = list(KINDS)


@dataclass
class Diagnosis:
    findings: list[Anomaly] = field(default_factory=list)
    """The root cause first."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Why each of these checks could not be made."""
    assumed: list[str] = field(default_factory=list)
    seconds: float = 0.0
    """How long a policy runs in the log."""
    examined: float = 0.0
    """How many of those seconds the slower checks looked at."""

    def content(self) -> dict[str, Any]:
        """As plain data."""
        findings = [
            {"layer": each.layer, **each._asdict(), "advice": each.advice}
            | {"consequence": self.is_consequence(each)}
            for each in self.findings
        ]
        unchecked = [{"check": check, "reason": why} for check, why in self.unchecked.items()]
        lengths = {"seconds": self.seconds, "examined_seconds": self.examined}
        return {"findings": findings, "unchecked": unchecked, "assumed": self.assumed} | lengths

    def is_consequence(self, finding: Anomaly) -> bool:
        """Whether an earlier finding may have caused this one."""
        return finding is not self.findings[0] and KINDS[finding.kind].rank >= Rank.SYMPTOM

    def headline(self, finding: Anomaly) -> str:
        where = f", {finding.joint}" if finding.joint else ""
        effect = " (may follow from the above)" if self.is_consequence(finding) else ""
        return f"{finding.layer}: {finding.kind}{where}, from {finding.time:.2f} s{effect}"

    def coverage(self) -> str:
        """Says how much was checked, so that a log with few checks does not seem healthy."""
        text = f"{self.seconds:,.1f} s of running"
        if self.examined < 0.99 * self.seconds:
            text += f", of which the slower checks looked at {self.examined:,.0f} s"
        if self.unchecked:
            text += f", with {counted(len(self.unchecked), 'check')} not made"
        return text


def diagnose(survey: Survey, world: World | None = None) -> Diagnosis:
    """`world` is what is known of the robot. Only departures from its centre are reported."""
    runs = survey.events.policies.values() if survey.events else []
    period = max((run.profile.period for run in runs if run.ticks), default=None)
    nominal = NominalRobot(survey.robot, world, period)
    result = Diagnosis(assumed=[*survey.notes, *nominal.notes])
    found: list[Anomaly] = []
    # A log may hold any number at all.
    with np.errstate(all="ignore"):
        windows = survey.sampler.windows if survey.sampler else []
        if not survey.robot and any(may_be_degrees(each["joint_pos"]) for each in windows):
            result.unchecked["the motion"] = (
                "half of the joints pass a full turn, so the log may be in degrees; "
                "convert it to rad, or give --robot"
            )
        elif survey.sampler and windows:
            if period is None:
                result.assumed.append(f"the policy acts every {1e3 * nominal.period:g} ms")
            found += _check_windows(survey, survey.sampler, nominal, result)
        else:
            result.unchecked["the motion"] = "the log has no stretch in which a policy runs"
        for name, check in _RECORDING_CHECKS.items():
            try:
                found.extend(check(survey))
            except CannotCheck as reason:
                result.unchecked[name] = str(reason)
    result.findings = _ranked(found)
    return result


def _check_windows(
    survey: Survey, sampler: WindowSampler, nominal: NominalRobot, result: Diagnosis
) -> list[Anomaly]:
    windows = sampler.windows
    found = [_with_fraction(survey, each) for each in sampler.anomalies.values()]
    found += judge_swings(survey, sampler.swings.values(), result.assumed)
    result.seconds = sampler.seconds
    result.examined = sum(each.duration for each in windows)
    result.unchecked |= _skipped_signal_checks(survey, windows[0])
    # Nothing that is computed from a frozen sensor or from limp motors can be trusted.
    broken = [each for each in found if each.kind in _BREAKS]
    first_break = min(broken, key=lambda each: each.time, default=None)
    frozen = first_break.time if first_break else math.inf
    unfrozen = [each.until(frozen) for each in windows if each.start < frozen]
    # A robot that thrashes meets its stops, its own limbs and the ground.
    thrashing = [swing.start for swing in sampler.swings.values() if swing.size > THRASHING]
    calm = [
        window.until(min((time for time in thrashing if time >= window.start), default=math.inf))
        for window in unfrozen
    ]
    for name, check in _WINDOW_CHECKS.items():
        if check in (sensors.check_imu_conventions, sensors.check_imu_drift) and nominal.fixed:
            continue
        kinds = {each.kind for each in found}
        if check in (sensors.check_imu_drift, check_mechanics) and "imu_convention" in kinds:
            result.unchecked[name] = "the IMU contradicts itself"
            continue
        if check is check_mechanics and "noise" in kinds:
            result.unchecked[name] = "a sensor is too noisy"
            continue
        by_kind: dict[tuple[str, str | None], list[tuple[Anomaly, bool]]] = defaultdict(list)
        made = 0
        why = _BREAKS[first_break.kind] if first_break else ""
        for window in calm if check is check_mechanics else unfrozen:
            try:
                anomalies = list(check(window, nominal))
            except CannotCheck as reason:
                cut_short = (
                    check is check_mechanics and window.duration < MIN_DURATION and thrashing
                )
                why = "the robot thrashes" if cut_short else str(reason)
            except np.linalg.LinAlgError:
                why = "the log has values that no robot can have"
            else:
                made += 1
                for each in anomalies:
                    by_kind[each.kind, each.joint].append((each, window.last))
        if not made:
            result.unchecked[name] = why
        for (kind, _), sightings in by_kind.items():
            first, in_last_window = sightings[0]
            if len(sightings) > 1 or made <= 2 or in_last_window or not KINDS[kind].persistent:
                found.append(first)
    # To an orientation that has drifted, a level floor slopes.
    drifted = any(each.kind == "imu_drift" for each in found)
    return [each for each in found if not (drifted and each.kind == "slope")]


def _with_fraction(survey: Survey, anomaly: Anomaly) -> Anomaly:
    """A window finds saturation, but its fraction is of the whole log, as in the report's table."""
    if anomaly.kind != "saturation" or not (motion := survey.motion):
        return anomaly
    joint = motion.joint_names.index(anomaly.joint or "")
    text = f"{anomaly.evidence} for {motion.saturation(joint)} of the log."
    return anomaly._replace(evidence=text, size=float(motion.at_limit[joint] / motion.rows))


def _skipped_signal_checks(survey: Survey, window: Window) -> dict[str, str]:
    """Which of the sampler's checks could not be made, and why."""
    unchecked = {}
    if not window.has("target_pos"):
        unchecked["oscillation"] = "the log has no target_pos"
    if not (survey.motion and np.isfinite(survey.motion.max_torque).any()):
        unchecked["saturation"] = "no torque limit is known; --robot gives them"
    elif not window.has("joint_torque") and commanded_torque(window.log) is None:
        unchecked["saturation"] = "the log has no joint_torque, nor all of joint_vel, kp and kd"
    return unchecked


def _ranked(found: list[Anomaly]) -> list[Anomaly]:
    def order(anomaly: Anomaly) -> tuple[int, float]:
        rank = KINDS[anomaly.kind].rank
        if rank is Rank.INFERRED:  # they come in the order of their evidence
            return rank, 0.0
        if rank is Rank.MEASURED:
            return rank, _ORDER.index(anomaly.kind)
        return rank, anomaly.time - (HEAD_START if anomaly.kind == "inputs" else 0.0)

    kept: dict[tuple[str, str | None], Anomaly] = {}
    for anomaly in sorted(filter(_finite, found), key=order):
        if sum(kind == anomaly.kind for kind, _ in kept) < MAX_PER_KIND:
            kept.setdefault((anomaly.kind, anomaly.joint), anomaly)
    return list(kept.values())


def _finite(anomaly: Anomaly) -> bool:
    return anomaly.size is None or math.isfinite(anomaly.size)
