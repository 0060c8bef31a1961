"""The method `heat`: how fast each motor warms under load, and how slowly it cools."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import matching, repeated
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.schema import Number, Section, parse
from simreal_deploy.pages.output import require_new
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.robot_file import Heat
from simreal_deploy.robot.robot_text import edited_copy
from simreal_deploy.robot.thermal import CONSTANTS, ThermalModel
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.keys.joints import JointWorld
from simreal_deploy.sim.world import Entry, World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Comparison, Fit, Problem, Score
from simreal_deploy.sysid.core.parameters import Parameter, Space
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Uncertainty
from simreal_deploy.sysid.methods.heat.bins import (
    bin_width,
    binned_segments,
    forecast_dataset,
    of_joints,
    temperatures,
)
from simreal_deploy.sysid.methods.heat.constants import (
    MAX_COOLING_TIME,
    MIN_COOLING_TIME,
    Constants,
    fit_constants,
    replay,
)

FITTED = ("copper_loss", "cooling_time")
SUFFIX = ".robot.yaml"
FIRST_READINGS = 4  # of a validation segment, which give its initial temperature

Groups = Mapping[str, list[int]]
"""By name or pattern, the joints that share one pair of constants."""


class HeatSettings(Section):
    alike: str = ""
    """Comma-separated patterns of joints with the same motor and gear. Unset: each its own."""
    ambient: Number | None = None
    """Degrees Celsius around the robot in the logs. Unset: the base world's, or the robot's."""


def fit(problem: Problem, work: FitContext) -> Fit:
    robot = problem.robot
    settings = problem.settings(HeatSettings)
    if problem.words:
        remedy = "leave it out; `--set alike=PATTERN` shares them between joints"
        raise InputError(f"heat always fits {listed(FITTED)}; {remedy}", field="--fit")
    copy = problem.output.with_name(problem.output.stem + SUFFIX)
    require_new(copy)
    segments = binned_segments(problem.logs, robot, problem.say)
    has_reading = np.asarray(np.isfinite(temperatures(segments)).any(axis=0))
    if not has_reading.any():
        lack = "has no reading but zeros, or of motors with `sensor: false`; check the sensors"
        raise InputError(lack, file=problem.logs[0].path, field="joint_temperature")
    groups = _groups(robot, settings.alike, has_reading)
    base = _with_ambient(problem, settings.ambient)
    nominal = _model_of(base, robot)
    dataset = forecast_dataset(segments)
    work.progress(0.0, "fitting")
    trained = _model(nominal, groups, _constants(work, dataset.training, groups, nominal))
    work.progress(0.5, "fitting all of the logs")
    found = _constants(work, segments, groups, nominal)
    if not any(each.loss_identified for each in found.values()):
        problem_text = "shows no motor warming under its load; record some minutes of harder work"
        raise InputError(problem_text, file=problem.logs[0].path, field="joint_temperature")
    space = Space(_parameters(groups, nominal), _without_fitted(base, robot, groups))
    values = np.concatenate([each.values for each in found.values()])
    score, comparisons = _validate(robot, dataset.validation, nominal, trained)
    text = edited_copy(robot, copy, {"heat": _section(robot, groups, found, nominal)})
    return Fit(
        space=space,
        values=values,
        uncertainty=_uncertainty(list(found.values())),
        scores=[score],
        notes=list(_notes(segments, found, copy)),
        comparisons=comparisons,
        files={copy: text.encode()},
    )


def _groups(robot: Robot, alike: str, has_reading: Flags) -> Groups:
    names = robot.joint_names
    patterns = filter(None, map(str.strip, alike.split(",")))
    with located(field="--set.alike"):
        groups = {pattern: matching(pattern, names) for pattern in patterns}
        shared = [names[joint] for joints in groups.values() for joint in joints]
        if twice := repeated(shared):
            raise InputError(f"has {twice} in two patterns; keep it in one")
    return groups | {n: [at] for at, n in enumerate(names) if has_reading[at] and n not in shared}


def _with_ambient(problem: Problem, given: float | None) -> World:
    if given is None and problem.base.ambient_temperature is not None:
        return problem.base
    if given is None:
        given = problem.robot.thermal.ambient
        problem.say(f"the air was at {given:g} C; `--set ambient=C` sets another")
    with located(field="--set"):
        [entry] = parse(World, {"ambient_temperature": given}).entries()
    return problem.base.model_copy(update={entry.name: entry.value})


def _model_of(world: World, robot: Robot) -> ThermalModel:
    draw = Draw(deterministic(world), robot, 1)
    draw.redraw(np.zeros(1, np.intp), [0])
    loss, capacity, cooling = (draw[f"joints.{name}"][0] for name in CONSTANTS)
    ambient = float(draw["ambient_temperature"][0])
    return ThermalModel(loss, capacity, cooling, ambient, robot.thermal.sensor)


def _constants(
    work: FitContext, segments: Sequence[Segment], groups: Groups, nominal: ThermalModel
) -> dict[str, Constants]:
    """The groups are independent, so each is a job of its own."""
    jobs = [
        (
            [of_joints(segment, joints) for segment in segments],
            nominal._replace(capacity=nominal.capacity[joints], cooling=nominal.cooling[joints]),
        )
        for joints in groups.values()
    ]
    return dict(zip(groups, work.map_without_robot(_fit_group, jobs), strict=True))


def _fit_group(job: tuple[list[Segment], ThermalModel], _: Progress) -> Constants:
    return fit_constants(*job)


def _model(nominal: ThermalModel, groups: Groups, found: Mapping[str, Constants]) -> ThermalModel:
    loss = nominal.loss.copy()
    cooling = nominal.cooling.copy()
    for name, joints in groups.items():
        loss[joints], cooling[joints] = found[name].values
    return nominal._replace(loss=loss, cooling=cooling)


def _parameters(groups: Groups, nominal: ThermalModel) -> Iterator[Parameter]:
    for pattern, joints in groups.items():
        ranges = (0.0, np.inf), (MIN_COOLING_TIME, MAX_COOLING_TIME)
        for name, usual, ends in zip(FITTED, (nominal.loss, nominal.cooling), ranges, strict=True):
            value = float(usual[joints].mean())
            quantity = JointWorld.quantities()[name]
            yield Parameter(Entry("joints", pattern, name, None, value, quantity), *ends)


def _without_fitted(base: World, robot: Robot, groups: Groups) -> World:
    """A joint's name in the base world would override a fitted pattern."""
    fitted = {joint for joints in groups.values() for joint in joints}
    kept = (
        entry
        for entry in base.entries()
        if entry.name not in FITTED
        or set(matching(entry.pattern or "", robot.joint_names)) - fitted
    )
    return base.with_entries(kept)


def _uncertainty(found: Sequence[Constants]) -> Uncertainty:
    low, high = np.concatenate([c.low for c in found]), np.concatenate([c.high for c in found])
    unidentified = ~np.ravel([(each.loss_identified, each.cooling_identified) for each in found])
    deviation = np.where(unidentified, 0.0, high - low) / (2 * DEVIATIONS)
    return Uncertainty(deviation, low, high, np.zeros(len(low), bool), unidentified)


def _validate(
    robot: Robot, segments: Sequence[Segment], nominal: ThermalModel, fitted: ThermalModel
) -> tuple[Score, list[Comparison]]:
    """Without a copper loss, a world's motors keep the temperature that they have."""
    unheated = nominal._replace(cooling=np.where(nominal.stated, nominal.cooling, 1e12))
    measured = temperatures(segments)
    before, after = (
        np.concatenate([replay(segment, model, FIRST_READINGS) for segment in segments])
        for model in (unheated, fitted)
    )
    has_reading = np.isfinite(measured)
    if not has_reading.any():
        problem = "has no reading in the last quarter, to check the fit on; cut the log's end off"
        raise InputError(problem, field="joint_temperature")

    def error(replayed: Floats) -> float:
        return float(np.sqrt(np.square(replayed - measured)[has_reading].mean()))

    time = np.cumsum([bin_width(segment) for segment in segments for _ in segment.time])
    comparisons = [
        Comparison(name, "C", time, measured[:, joint], before[:, joint], after[:, joint])
        for joint, name in enumerate(robot.joint_names)
        if has_reading[:, joint].any()
    ]
    return Score("motor temperature", "K", error(before), error(after)), comparisons


def _section(
    robot: Robot, groups: Groups, found: Mapping[str, Constants], nominal: ThermalModel
) -> dict[str, object]:
    """The robot file's `heat`, with the identified joints by name, which overrides a pattern."""
    joints = robot.file.heat.model_dump(exclude_none=True)["joints"]
    for name, members in groups.items():
        for joint in members if found[name].loss_identified else ():
            values = found[name].values[0], nominal.capacity[joint], found[name].values[1]
            rounded = (float(f"{value:.4g}") for value in values)
            own = joints.setdefault(robot.joint_names[joint], {})
            own.update(zip(CONSTANTS, rounded, strict=True))
    heat = Heat(ambient_temperature=nominal.ambient, joints=joints)
    return heat.model_dump(exclude_none=True)


def _notes(
    segments: Sequence[Segment], found: Mapping[str, Constants], copy: Path
) -> Iterator[str]:
    yield (
        "Temperatures identify only copper_loss over heat_capacity, so the capacity is the base "
        "world's, or 400 J/K. If that is wrong, so is the simulated battery's drain, but no "
        "temperature."
    )
    yield "The held-out error is of the last quarter, fitted on the rest; the values use all."
    longest = max(bin_width(segment) * len(segment) for segment in segments)
    if short := [
        name for name, each in found.items() if each.loss_identified and not each.cooling_identified
    ]:
        ends = [(found[name].low[1], found[name].high[1]) for name in short]
        yield (
            f"{longest:.0f} s is too short to identify the cooling time of {listed(short)}: "
            f"anything from {np.min(ends):.0f} to {np.max(ends):.0f} s may fit, and the nearest "
            "to the nominal one is taken. Do not rely on this model without a sensor; record for "
            "longer, with a rest after the load."
        )
    if cold := [name for name, each in found.items() if not each.loss_identified]:
        yield (
            f"Too little warming to identify the loss of {listed(cold)}, so the robot file gets no "
            "model of them; `--set alike=PATTERN` shares one between like motors."
        )
    yield f"The guard uses the model with --robot {copy}, a copy of the robot's file with `heat`."
