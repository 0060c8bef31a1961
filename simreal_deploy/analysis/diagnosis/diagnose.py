"""Runs every check that a log allows, and puts causes before their effects."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simreal_deploy.analysis.diagnosis import link, records, sensors
from simreal_deploy.analysis.diagnosis.mechanics import mechanics
from simreal_deploy.analysis.diagnosis.motion import SHORTEST
from simreal_deploy.analysis.diagnosis.nominal import Nominal
from simreal_deploy.analysis.diagnosis.sample import Sample
from simreal_deploy.analysis.diagnosis.trouble import KINDS, CannotCheck, Rank, Trouble
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.analysis.report.format import counted
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.sim.world import World

WindowCheck = Callable[[Window, Nominal], Iterator[Trouble]]
_OF_WINDOWS: dict[str, WindowCheck] = {
    "noise": sensors.noise,
    "the IMU's conventions": sensors.conventions,
    "IMU drift": sensors.drift,
    "lost states": link.pace,
    "delay, loss and jitter": link.round_trip,
    "payload, friction, weak motors, encoder offsets and IMU mounting": mechanics,
}
_OF_RECORDS: dict[str, Callable[[Survey], Iterator[Trouble]]] = {
    "the policy's commands": records.commands,
    "the policy's inputs": records.inputs,
    "the policy's latency": records.answers,
    "heat": records.temperatures,
    "faults": records.endings,
}
MOST_OF_A_KIND = 4
WILD = 0.3  # rad RMS of oscillation
HEAD_START = 0.5  # s by which a policy's inputs count as earlier, since its outputs follow them
_ORDER = list(KINDS)


@dataclass
class Diagnosis:
    findings: list[Trouble] = field(default_factory=list)
    """The root cause first."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Why each of these checks could not be made."""
    assumed: list[str] = field(default_factory=list)
    seconds: float = 0.0
    """Of running that the log has."""
    examined: float = 0.0
    """Of those, that the slower checks looked at."""

    def content(self) -> dict[str, Any]:
        """As plain data."""
        findings = [
            {"layer": each.layer, **each._asdict(), "advice": each.advice}
            | {"consequence": self.follows(each)}
            for each in self.findings
        ]
        unchecked = [{"check": check, "reason": why} for check, why in self.unchecked.items()]
        lengths = {"seconds": self.seconds, "examined_seconds": self.examined}
        return {"findings": findings, "unchecked": unchecked, "assumed": self.assumed} | lengths

    def follows(self, finding: Trouble) -> bool:
        """Whether a finding before it may have brought it about."""
        return finding is not self.findings[0] and KINDS[finding.kind].rank >= Rank.SYMPTOM

    def coverage(self) -> str:
        """So that no finding, from a log that allows few checks, does not read as good health."""
        text = f"{self.seconds:,.1f} s of running"
        if self.examined < 0.99 * self.seconds:
            text += f", of which the slower checks looked at {self.examined:,.0f} s"
        if self.unchecked:
            text += f", with {counted(len(self.unchecked), 'check')} not made"
        return text


def diagnose(survey: Survey, world: World | None = None) -> Diagnosis:
    """`world` is what is known of the robot; only what departs from its centre is found."""
    runs = survey.journal.policies.values() if survey.journal else []
    period = max((run.profile.period for run in runs if run.ticks), default=None)
    known = Nominal(survey.robot, world, period)
    result = Diagnosis(assumed=[*survey.notes, *known.notes])
    found: list[Trouble] = []
    # A log may hold any number at all.
    with np.errstate(all="ignore"):
        if survey.sample and survey.sample.windows:
            if period is None:
                result.assumed.append(f"the policy acts every {1e3 * known.period:g} ms")
            found += _of_windows(survey, survey.sample, known, result)
        else:
            result.unchecked["the motion"] = "the log has no stretch in which a policy runs"
        for name, check in _OF_RECORDS.items():
            try:
                found.extend(check(survey))
            except CannotCheck as reason:
                result.unchecked[name] = str(reason)
    result.findings = _ranked(found)
    return result


def _of_windows(survey: Survey, sample: Sample, known: Nominal, result: Diagnosis) -> list[Trouble]:
    windows = sample.windows
    found = list(sample.seen.values())
    result.seconds = sample.seconds
    result.examined = sum(each.duration for each in windows)
    result.unchecked |= _unwatched(survey, windows[0])
    # Whatever is worked out from a dead sensor is wrong.
    frozen = min((each.time for each in found if each.kind == "frozen"), default=math.inf)
    alive = [each.until(frozen) for each in windows if each.start < frozen]
    # A robot that thrashes meets its stops, its own limbs and the ground.
    wild = [each.time for each in found if each.kind == "oscillation" and (each.size or 0) > WILD]
    calm = [
        window.until(min((time for time in wild if time >= window.start), default=math.inf))
        for window in alive
    ]
    for name, check in _OF_WINDOWS.items():
        if check in (sensors.conventions, sensors.drift) and known.fixed:
            continue
        kinds = {each.kind for each in found}
        if check in (sensors.drift, mechanics) and "imu_convention" in kinds:
            result.unchecked[name] = "the IMU contradicts itself"
            continue
        if check is mechanics and "noise" in kinds:
            result.unchecked[name] = "a sensor is too noisy"
            continue
        votes: dict[tuple[str, str | None], list[tuple[Trouble, bool]]] = defaultdict(list)
        made = 0
        why = "a sensor is frozen from the start"
        for window in calm if check is mechanics else alive:
            try:
                troubles = list(check(window, known))
            except CannotCheck as reason:
                cut_short = check is mechanics and window.duration < SHORTEST and wild
                why = "the robot thrashes" if cut_short else str(reason)
            except np.linalg.LinAlgError:
                why = "the log has values that no robot can have"
            else:
                made += 1
                for each in troubles:
                    votes[each.kind, each.joint].append((each, window.last))
        if not made:
            result.unchecked[name] = why
        for (kind, _), cast in votes.items():
            if len(cast) > 1 or made <= 2 or cast[0][1] or not KINDS[kind].lasting:
                found.append(cast[0][0])
    # To an orientation that has drifted, a level floor slopes.
    drifted = any(each.kind == "imu_drift" for each in found)
    return [each for each in found if not (drifted and each.kind == "slope")]


def _unwatched(survey: Survey, window: Window) -> dict[str, str]:
    """What the checks of every window passed over."""
    unchecked = {}
    if not window.has("target_pos"):
        unchecked["oscillation"] = "the log has no target_pos"
    if not (survey.motion and np.isfinite(survey.motion.max_torque).any()):
        unchecked["saturation"] = "no torque limit is known; --robot gives them"
    elif not any(map(window.has, ("joint_torque", "kp", "torque"))):
        unchecked["saturation"] = "the log has no joint_torque, and no kp"
    return unchecked


def _ranked(found: list[Trouble]) -> list[Trouble]:
    def place(trouble: Trouble) -> tuple[int, float]:
        rank = KINDS[trouble.kind].rank
        if rank is Rank.INFERRED:  # they come in the order of their evidence
            return rank, 0.0
        if rank is Rank.MEASURED:
            return rank, _ORDER.index(trouble.kind)
        return rank, trouble.time - HEAD_START * (trouble.kind == "inputs")

    kept: dict[tuple[str, str | None], Trouble] = {}
    for trouble in sorted(filter(_finite, found), key=place):
        if sum(kind == trouble.kind for kind, _ in kept) < MOST_OF_A_KIND:
            kept.setdefault((trouble.kind, trouble.joint), trouble)
    return list(kept.values())


def _finite(trouble: Trouble) -> bool:
    return trouble.size is None or math.isfinite(trouble.size)
