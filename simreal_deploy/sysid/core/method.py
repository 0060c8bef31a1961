"""What a method of identification is given, and what it gives back.

A method is a module with `fit(problem: Problem, work: FitContext) -> Fit`, named in `METHODS`.
It draws only on `problem.seed`, and wraps each costly step in `work.remember`, so that an
interrupted fit comes to the same result. The command does the rest: gate, world file and page.
"""

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from simreal_deploy.common import schema
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.runs import Run, split_runs
from simreal_deploy.sysid.core.uncertainty import Uncertainty

if TYPE_CHECKING:
    from simreal_deploy.pages.plot import Plot

METHODS = {
    "spi": "simreal_deploy.sysid.methods.spi.fit",
    "least-squares": "simreal_deploy.sysid.methods.least_squares.fit",
    "dropo": "simreal_deploy.sysid.methods.dropo.fit",
    "actuator_net": "simreal_deploy.sysid.methods.actuator.fit",
    "delta": "simreal_deploy.sysid.methods.delta.fit",
    "heat": "simreal_deploy.sysid.methods.heat.fit",
}

Settings = TypeVar("Settings", bound=schema.Section)


@dataclass(frozen=True, kw_only=True)
class Problem:
    logs: Sequence[Log]
    given_robot: Robot | None = None
    base: World = field(default_factory=World)
    """Holds whatever is not fitted, and is where a search starts."""
    words: Sequence[str] = ()
    """For `parameters.select`. With none, the method chooses what to fit."""
    seed: int = 0
    effort: float = 1.0
    """Scales the method's budget of simulation steps."""
    options: Mapping[str, object] = field(default_factory=dict)
    """From `--set NAME=VALUE`."""
    output: Path = Path("world.yaml")
    say: Callable[[str], None] = lambda _: None
    """Prints an assumption."""

    @property
    def robot(self) -> Robot:
        if self.given_robot is None:
            raise InputError("is missing; this method needs the robot's model", field="--robot")
        return self.given_robot

    @functools.cached_property
    def runs(self) -> list[Run]:
        """Of all logs. `runs.hold_back` parts them for a fit and its check."""
        split = [split_runs(log, self.robot) for log in self.logs]
        for note in dict.fromkeys(note for _, notes in split for note in notes):
            self.say(note)
        return [run for runs, _ in split for run in runs]

    def settings(self, kind: type[Settings]) -> Settings:
        with located(field="--set"):
            return schema.parse(kind, dict(self.options))


class Score(NamedTuple):
    """An error on data that the fit did not see, in the base world and in the fitted one."""

    name: str
    unit: str
    before: float
    after: float


class Comparison(NamedTuple):
    """One signal over a held-out span, for a plot. Each array is (T,)."""

    name: str
    unit: str
    time: Floats
    measured: Floats
    before: Floats
    after: Floats


@dataclass(frozen=True, kw_only=True)
class Fit:
    space: Space
    """What was fitted; its base is the rest of the world. It may be empty."""
    values: Floats
    uncertainty: Uncertainty
    scores: Sequence[Score]
    """The first decides whether the world is written. None, where nothing was replayed."""
    spread: Floats | None = None
    """Deviations for the world file, where they are not the uncertainty's."""
    notes: Sequence[str] = ()
    """How the fit went, in sentences."""
    comparisons: Sequence[Comparison] = ()
    plots: Callable[[], Sequence["Plot"]] = tuple
    """The method's own, drawn only for a page."""
    files: Mapping[Path, bytes] = field(default_factory=dict)
    """New files that are written with the world."""

    @property
    def improves(self) -> bool:
        """Also where only the base world blows up."""
        if not self.scores:
            return True
        _, _, before, after = self.scores[0]
        return after < float("inf") and not after >= before


Method = Callable[[Problem, FitContext], Fit]


def load_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(unknown("method", name, METHODS), field="--method")
    method: Method = importlib.import_module(METHODS[name]).fit
    return method
