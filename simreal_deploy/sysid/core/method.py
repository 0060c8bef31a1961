"""The interface of an identification method: a `Problem` goes in, and a `Fit` comes out.

A method is a module with `fit(problem: Problem, work: FitContext) -> Fit`, named in `METHODS`.
It runs its heavy work through `work.play` or the maps of `work`, so any executor can take it. It
takes all randomness from `problem.seed` and wraps each costly step in `work.remember`, so that an
interrupted fit resumes to the same result. The command checks the score and writes the files.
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
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.replayable import replayable_segments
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
    """The world that holds whatever is not fitted, and from which a search starts."""
    words: Sequence[str] = ()
    """The `--fit` words, for `parameters.select`. With none, the method chooses what to fit."""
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
    def segments(self) -> list[Segment]:
        """The segments of all logs, ready to be replayed."""
        split = [replayable_segments(log, self.robot) for log in self.logs]
        for note in dict.fromkeys(note for _, notes in split for note in notes):
            self.say(note)
        return [segment for segments, _ in split for segment in segments]

    def settings(self, kind: type[Settings]) -> Settings:
        """The `--set` options, validated against the method's own schema."""
        with located(field="--set"):
            return schema.parse(kind, dict(self.options))


class Score(NamedTuple):
    """An error on validation data, in the base world (before) and in the fitted one (after)."""

    name: str
    unit: str
    before: float
    after: float


class Comparison(NamedTuple):
    """One signal over validation data, for a plot. Each array is (T,)."""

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
    """(parameters,) in their own units."""
    uncertainty: Uncertainty
    scores: Sequence[Score]
    """The first decides whether the world is written. It is empty if nothing was replayed."""
    spread: Floats | None = None
    """(parameters,) standard deviations for the world file, if not those of `uncertainty`."""
    notes: Sequence[str] = ()
    """How the fit went, in sentences."""
    comparisons: Sequence[Comparison] = ()
    plots: Callable[[], Sequence["Plot"]] = tuple
    """Makes the method's own plots. It is called only for an HTML report."""
    files: Mapping[Path, bytes] = field(default_factory=dict)
    """New files that are written with the world."""

    @property
    def improves(self) -> bool:
        """Whether the first score fell. That includes a base world whose replay diverged."""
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
