"""The ways to vary a script's command: its variables, its gamepad, or its network's input."""

import re
from dataclasses import dataclass

import numpy as np

from simreal_deploy.capture.chain import Chain
from simreal_deploy.capture.constants import constant_groups
from simreal_deploy.capture.probe.session import PULSE, STICK
from simreal_deploy.capture.recording import Recording
from simreal_deploy.capture.script import Plan
from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.copies import varying_sources
from simreal_deploy.importers.inference.regression import LinearFit, is_constant

_AXES = (r"(x|forward|fwd)(_?(vel|cmd|speed)\w*)?$", r"(y|lateral|side)(_?(vel|cmd|speed)\w*)?$")
_TURN = r"yaw|wz|ang|turn|rot|omega"


@dataclass(frozen=True)
class Lever:
    """Moves one column of the observation, in proportion."""

    column: int
    name: str = ""
    """The variable or the stick. Without one, the network's input is changed directly."""
    held: float = 0.0
    """Its value in the script."""
    copies: tuple[tuple[int, int], ...] = ()
    """The columns to change directly, each with its age."""

    @property
    def is_variable(self) -> bool:
        return bool(self.name) and not self.name.startswith(STICK)

    def __str__(self) -> str:
        return self.name.partition(":")[2] or self.name or f"column {self.column}"

    def add_to(self, plan: Plan, values: Floats, survey: Recording, chain: Chain) -> None:
        if self.name:
            plan.settings[self.name] = (values if self.is_variable else values.clip(-1, 1)).tolist()
        for column, age in self.copies:
            late = np.concatenate([np.zeros(age), values - self.held])[: len(values)]
            plan.offsets.append((*chain.address(survey, column), late.tolist()))


def script_levers(survey: Recording, chain: Chain) -> list[Lever]:
    """The variables and sticks whose pulse a constant column followed; one for each column."""
    observation = chain.observation(survey)
    copies = varying_sources(observation)
    variables = survey.named("variable")
    levers: dict[int, Lever] = {}
    for name, number in survey.pulses.items():
        tick = number - int(survey.numbers[0])
        if tick < 2 or tick + len(PULSE) >= survey.ticks:
            continue
        before = observation[tick - 2 : tick]
        during = observation[tick : tick + len(PULSE)]
        for column in np.flatnonzero(~is_constant(during) & (np.abs(before[1] - before[0]) < 1e-6)):
            line = LinearFit.through(np.array(PULSE), during[:, column])
            if column not in copies and line and line.noise < 1e-4 * abs(line.slope):
                held = float(variables[name][tick - 1]) if name in variables else 0.0
                levers.setdefault(int(column), Lever(int(column), name, held))
                break
    return [levers[column] for column in sorted(levers)]


def input_levers(plain: Recording, chain: Chain) -> list[Lever]:
    """One for each constant of the newest frame, in a run that was left alone.

    Those in short runs come first, as a long run is a height scan or the like.
    """
    observation = chain.observation(plain)
    groups = constant_groups(observation)
    levers = [
        Lever(column, held=float(observation[-1, column]), copies=tuple(copies))
        for column, copies in groups.items()
    ]
    return sorted(levers, key=lambda each: sum(abs(c - each.column) < 12 for c in groups) > 11)


def by_name(levers: list[Lever]) -> list[Lever | None] | None:
    """Those of vx, vy and wz, where the variables' names tell."""
    variables = [lever for lever in levers if lever.is_variable]
    named = {lever.name: lever for lever in variables}
    for name in named:
        if name.endswith("[0]") and f"{name[:-3]}[2]" in named:
            return [named.get(f"{name[:-3]}[{place}]") for place in range(3)]
    found: list[Lever | None] = [None] * 3
    for lever in variables:
        word = re.split(r"[.:]", lever.name.lower())[-1]
        if re.search(_TURN, word):
            found[2] = found[2] or lever
        elif word.endswith(("[0]", "[1]")):
            found[int(word[-2])] = found[int(word[-2])] or lever
        for axis, pattern in enumerate(_AXES):
            if re.search(pattern, word) and not re.search(rf"{_TURN}|^[lr][xy]$", word):
                found[axis] = found[axis] or lever
    return found if found[0] and found[2] else None
