"""The method `heat`: how fast each motor warms under load, and how slowly it cools."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import matching, repeated
from simreal_deploy.common.schema import Number, Section, parse
from simreal_deploy.pages.output import require_new
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.robot_file import Heat
from simreal_deploy.robot.robot_text import edited_copy
from simreal_deploy.robot.thermal import CONSTANTS, ThermalModel
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import Entry, JointWorld, World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Comparison, Fit, Problem, Score
from simreal_deploy.sysid.core.parameters import Parameter, Space
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Uncertainty
from simreal_deploy.sysid.methods.heat.constants import (
    QUICKEST,
    SLOWEST,
    Constants,
    fit_constants,
    replay,
)
from simreal_deploy.sysid.methods.heat.spells import Spell, hold_back, spells_of

FITTED = ("copper_loss", "cooling_time")
SUFFIX = ".robot.yaml"
FIRST_READINGS = 4  # of a held-out span, which give its replay a start

Kinds = Mapping[str, list[int]]
"""By name or pattern, the joints that share one pair of constants."""


class HeatSettings(Section):
    alike: str = ""
    """Patterns, parted by commas, of joints with the same motor and gear. Unset: each its own."""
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
    spells = spells_of(problem.logs, robot, problem.say)
    heard = np.isfinite(np.concatenate([spell.degrees for spell in spells])).any(axis=0)
    if not heard.any():
        lack = "has no reading but zeros, or of motors with `sensor: false`; check the sensors"
        raise InputError(lack, file=problem.logs[0].path, field="joint_temperature")
    kinds = _kinds(robot, settings.alike, heard)
    base = _with_ambient(problem, settings.ambient)
    nominal = _model_of(base, robot)
    early, late = hold_back(spells)
    trial = _model(nominal, kinds, _constants(early, kinds, nominal))
    found = _constants(spells, kinds, nominal)
    if not any(each.warmed for each in found.values()):
        problem_text = "shows no motor warming under its load; record some minutes of harder work"
        raise InputError(problem_text, file=problem.logs[0].path, field="joint_temperature")
    space = Space(_parameters(kinds, nominal), _without_fitted(base, robot, kinds))
    values = np.concatenate([each.values for each in found.values()])
    score, comparisons = _check(robot, late, nominal, trial)
    text = edited_copy(robot, copy, {"heat": _section(robot, kinds, found, nominal)})
    return Fit(
        space=space,
        values=values,
        uncertainty=_uncertainty(list(found.values())),
        scores=[score],
        notes=list(_notes(spells, found, copy)),
        comparisons=comparisons,
        files={copy: text.encode()},
    )


def _kinds(robot: Robot, alike: str, heard: Flags) -> Kinds:
    names = robot.joint_names
    patterns = filter(None, map(str.strip, alike.split(",")))
    with located(field="--set.alike"):
        kinds = {pattern: matching(pattern, names) for pattern in patterns}
        shared = [names[joint] for joints in kinds.values() for joint in joints]
        if twice := repeated(shared):
            raise InputError(f"has {twice} in two patterns; keep it in one")
    return kinds | {n: [at] for at, n in enumerate(names) if heard[at] and n not in shared}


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
    spells: Sequence[Spell], kinds: Kinds, nominal: ThermalModel
) -> dict[str, Constants]:
    return {
        name: fit_constants(
            [spell.of_joints(joints) for spell in spells],
            nominal._replace(capacity=nominal.capacity[joints], cooling=nominal.cooling[joints]),
        )
        for name, joints in kinds.items()
    }


def _model(nominal: ThermalModel, kinds: Kinds, found: Mapping[str, Constants]) -> ThermalModel:
    loss = nominal.loss.copy()
    cooling = nominal.cooling.copy()
    for name, joints in kinds.items():
        loss[joints], cooling[joints] = found[name].values
    return nominal._replace(loss=loss, cooling=cooling)


def _parameters(kinds: Kinds, nominal: ThermalModel) -> Iterator[Parameter]:
    for pattern, joints in kinds.items():
        ranges = (0.0, np.inf), (QUICKEST, SLOWEST)
        for name, usual, ends in zip(FITTED, (nominal.loss, nominal.cooling), ranges, strict=True):
            value = float(usual[joints].mean())
            quantity = JointWorld.quantities()[name]
            yield Parameter(Entry("joints", pattern, name, None, value, quantity), *ends)


def _without_fitted(base: World, robot: Robot, kinds: Kinds) -> World:
    """A joint's name in the base world would override a fitted pattern."""
    fitted = {joint for joints in kinds.values() for joint in joints}
    kept = (
        entry
        for entry in base.entries()
        if entry.name not in FITTED
        or set(matching(entry.pattern or "", robot.joint_names)) - fitted
    )
    return base.with_entries(kept)


def _uncertainty(found: Sequence[Constants]) -> Uncertainty:
    low, high = np.concatenate([c.low for c in found]), np.concatenate([c.high for c in found])
    untold = ~np.ravel([(each.warmed, each.cooled) for each in found])
    deviation = np.where(untold, 0.0, high - low) / (2 * DEVIATIONS)
    return Uncertainty(deviation, low, high, np.zeros(len(low), bool), untold)


def _check(
    robot: Robot, spells: Sequence[Spell], nominal: ThermalModel, fitted: ThermalModel
) -> tuple[Score, list[Comparison]]:
    """Without a copper loss, a world's motors keep the temperature that they have."""
    unheated = nominal._replace(cooling=np.where(nominal.stated, nominal.cooling, 1e12))
    measured = np.concatenate([spell.degrees for spell in spells])
    before, after = (
        np.concatenate([replay(spell, model, FIRST_READINGS) for spell in spells])
        for model in (unheated, fitted)
    )
    read = np.isfinite(measured)
    if not read.any():
        problem = "has no reading in the last quarter, to check the fit on; cut the log's end off"
        raise InputError(problem, field="joint_temperature")

    def error(replayed: Floats) -> float:
        return float(np.sqrt(np.square(replayed - measured)[read].mean()))

    time = np.cumsum([spell.step for spell in spells for _ in spell.torque])
    comparisons = [
        Comparison(name, "C", time, measured[:, joint], before[:, joint], after[:, joint])
        for joint, name in enumerate(robot.joint_names)
        if read[:, joint].any()
    ]
    return Score("motor temperature", "K", error(before), error(after)), comparisons


def _section(
    robot: Robot, kinds: Kinds, found: Mapping[str, Constants], nominal: ThermalModel
) -> dict[str, object]:
    """The robot file's `heat`, with what the logs tell put in by name, which beats any pattern."""
    joints = robot.file.heat.model_dump(exclude_none=True)["joints"]
    for name, members in kinds.items():
        for joint in members if found[name].warmed else ():
            values = found[name].values[0], nominal.capacity[joint], found[name].values[1]
            rounded = (float(f"{value:.4g}") for value in values)
            own = joints.setdefault(robot.joint_names[joint], {})
            own.update(zip(CONSTANTS, rounded, strict=True))
    heat = Heat(ambient_temperature=nominal.ambient, joints=joints)
    return heat.model_dump(exclude_none=True)


def _notes(spells: Sequence[Spell], found: Mapping[str, Constants], copy: Path) -> Iterator[str]:
    yield (
        "Temperatures tell only copper_loss over heat_capacity, so the capacity is the base "
        "world's, or 400 J/K. If that is wrong, so is the simulated battery's drain, but no "
        "temperature."
    )
    yield "The held-out error is of the last quarter, fitted on the rest; the values use all."
    longest = max(spell.duration for spell in spells)
    if short := [name for name, each in found.items() if each.warmed and not each.cooled]:
        ends = [(found[name].low[1], found[name].high[1]) for name in short]
        yield (
            f"{longest:.0f} s is too short to tell the cooling time of {listed(short)}: anything "
            f"from {np.min(ends):.0f} to {np.max(ends):.0f} s may fit, and the nearest to the "
            "nominal one is taken. Do not rely on this model without a sensor; record for longer, "
            "with a rest after the load."
        )
    if cold := [name for name, each in found.items() if not each.warmed]:
        yield (
            f"Too little warming to tell the loss of {listed(cold)}, so the robot file gets no "
            "model of them; `--set alike=PATTERN` shares one between like motors."
        )
    yield f"The guard uses the model with --robot {copy}, a copy of the robot's file with `heat`."
