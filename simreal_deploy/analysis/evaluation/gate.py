"""Thresholds that an evaluation has to meet, and their verdicts as JUnit XML."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree

from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.analysis.evaluation.summary import MEASURES, Metric, Summary
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.pages.text import printable


class _Rule(NamedTuple):
    measure: Metric
    keys: tuple[str, ...]
    statistic: str = "mean"


RULES = {
    "min_survival": _Rule(Metric("survival", "%"), ()),
    "max_velocity_error": _Rule(MEASURES["velocity_error"], ("velocity_error",)),
    "max_turn_error": _Rule(MEASURES["turn_error"], ("turn_error",)),
    "max_goal_error": _Rule(MEASURES["goal_error"], ("goal_error",)),
    "max_tracking_error": _Rule(MEASURES["tracking_error"], ("tracking_error",)),
    "min_torque_margin": _Rule(MEASURES["torque_margin"], ("torque_margin",), "worst"),
    "max_clamps": _Rule(
        Metric("ticks clamped", "%"), ("torque_clamps", "position_clamps", "speed_clamps")
    ),
    "max_power": _Rule(MEASURES["mean_power"], ("mean_power",)),
    "max_temperature": _Rule(MEASURES["peak_temperature"], ("peak_temperature",), "worst"),
}


@dataclass(frozen=True)
class ThresholdResult:
    name: str
    threshold: float
    value: float | None
    passed: bool
    text: str


def check_thresholds(thresholds: Mapping[str, float], plan: EvaluationPlan) -> None:
    """Refuse those that could never be judged, before the time is spent."""
    robot = plan.subject.robot
    walks = robot.floating and plan.subject.policy.contract.command.kind == "twist"
    contract = plan.subject.policy.contract
    no_twist = "" if walks else "needs a floating base and a twist command; leave it out"
    obstacles = {
        "max_velocity_error": no_twist,
        "max_turn_error": no_twist,
        "max_goal_error": (
            "needs a pose command and --end-effector, or a `goal` in the bundle; or leave it out"
            if not (plan.end_effector or contract.goal or contract.command.object)
            else ""
        ),
        "max_tracking_error": (
            "" if plan.subject.policy.motion else "needs a policy with a motion; leave it out"
        ),
        "min_torque_margin": (
            f"needs torque limits; add joints.max_torque to {robot.path}"
            if all(map(math.isinf, robot.max_torque))
            else ""
        ),
        "max_temperature": (
            "needs motors that heat; add joints.copper_loss to the world" if not plan.heated else ""
        ),
    }
    for name, threshold in thresholds.items():
        if name not in RULES:
            raise InputError(unknown("threshold", name, RULES))
        option = "--" + name.replace("_", "-")
        if RULES[name].measure.unit == "%" and not 0 <= threshold <= 1:
            raise InputError(f"is {threshold:g}; give a fraction from 0 to 1", field=option)
        if not 0 <= threshold < math.inf:
            raise InputError(f"is {threshold:g}; give a number from 0 up", field=option)
        if obstacles.get(name):
            raise InputError(obstacles[name], field=option)


def with_survival(thresholds: Mapping[str, float]) -> dict[str, float]:
    """The other measures are of the survivors, so any gate allows no fall unless it says so."""
    return {"min_survival": 1.0, **thresholds} if thresholds else {}


def judge(thresholds: Mapping[str, float], summary: Summary) -> list[ThresholdResult]:
    verdicts = []
    for name, threshold in thresholds.items():
        measure, keys, statistic = RULES[name]
        values = [getattr(summary.measures[k], statistic) for k in keys if k in summary.measures]
        value = max(values, default=None) if keys else summary.survival
        least = name.startswith("min_")
        wanted = f"at {'least' if least else 'most'} {measure.number(threshold)}"
        if value is None:
            passed = False
            text = f"{measure.title} is unknown, as no episode survived"
        else:
            passed = value >= threshold if least else value <= threshold
            text = f"{measure.title} is {measure.number(value)}"
        verdicts.append(
            ThresholdResult(name, threshold, value, passed, f"{text}; it must be {wanted}")
        )
    return verdicts


def junit(verdicts: Sequence[ThresholdResult], suite_name: str, output: str) -> str:
    """One test case a threshold. `output` is shown with the suite."""

    def legal(text: str) -> str:
        """XML has no way to write most control characters."""
        return "\n".join(map(printable, text.split("\n")))

    failures = sum(not verdict.passed for verdict in verdicts)
    counts = {"tests": str(len(verdicts)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=legal(suite_name))
    for verdict in verdicts:
        names = {"classname": legal(suite_name), "name": verdict.name}
        case = ElementTree.SubElement(suite, "testcase", names)
        if not verdict.passed:
            ElementTree.SubElement(case, "failure", message=verdict.text).text = verdict.text
    ElementTree.SubElement(suite, "system-out").text = legal(output)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
