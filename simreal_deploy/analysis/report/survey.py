"""One pass over a log, which keeps all that the report shows."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.analysis.diagnosis.sampler import WindowSampler
from simreal_deploy.analysis.log_units import require_radians
from simreal_deploy.analysis.report.motion import MotionSummary
from simreal_deploy.analysis.report.run_events import RunEvents
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.progress import Progress
from simreal_deploy.pages.chart import Interval, Span
from simreal_deploy.pages.curves import Curves
from simreal_deploy.recording.provenance import ROBOT_FOLDER
from simreal_deploy.recording.reading.bag import Bag, Batch, Names
from simreal_deploy.recording.reading.bag_files import METADATA
from simreal_deploy.recording.reading.bag_log import NoStatesError, stream_bag
from simreal_deploy.recording.reading.log import LogOptions, is_bag, stream_log
from simreal_deploy.recording.reading.roles import is_ours
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import World

_PAUSE = 10  # usual steps
_JUST_BEFORE = 50_000_000  # ns by which another recorder may log a cause before its mode


class FaultEvent(NamedTuple):
    time: float
    cause: str


@dataclass
class Survey:
    path: Path
    robot: Robot | None = None
    bag: Bag | None = None
    motion: MotionSummary | None = None
    """None if not one state was recorded."""
    events: RunEvents | None = None
    """None unless the log is a recording of `simreal run`."""
    sampler: WindowSampler | None = None
    """Windows at full rate, for the diagnosis."""
    world: World | None = None
    """What the user knows of the robot; never the world that a simulator left in the bag."""
    notes: list[str] = field(default_factory=list)
    """What was assumed or left out."""

    @property
    def extent(self) -> Interval:
        time = self.motion.time if self.motion else np.zeros(1)
        return float(time[0]), float(max(time[-1], time[0] + 1e-3))

    @property
    def curves(self) -> dict[str, Curves]:
        return self.motion.curves if self.motion else {}

    @functools.cached_property
    def modes(self) -> list[Span]:
        if self.events:
            return self._spans(self._on_time_axis(self.events.modes))
        return self._spans(self.motion.modes if self.motion else [])

    @functools.cached_property
    def in_control(self) -> list[Span]:
        return self._spans(self._on_time_axis(self.events.in_control)) if self.events else []

    @functools.cached_property
    def faults(self) -> list[FaultEvent]:
        unknown = "its cause was not recorded"
        if not self.events:
            return [FaultEvent(span.start, unknown) for span in self.modes if span.name == "fault"]
        modes = sorted(self.events.modes)
        faults = []
        for (start, mode), (end, _) in zip(modes, [*modes[1:], (2**63, "")], strict=False):
            if mode == "fault":
                causes = [(t < start, t, text) for t, text in self.events.causes]
                near = [each for each in causes if start - _JUST_BEFORE <= each[1] <= end]
                time = float(self.events.clock.at_wall(start))
                faults.append(FaultEvent(time, min(near)[2] if near else unknown))
        return faults

    def thinned(self, time: Floats, values: NDArray[Any], *, broken: bool = False) -> Curves:
        """For a chart, at full rate around the faults. If `broken`, a pause ends the line."""
        if broken and len(time) > 2:
            steps = np.diff(time)
            pauses = np.flatnonzero(steps > _PAUSE * np.median(steps))
            time = np.insert(time, pauses + 1, time[pauses] + steps[pauses] / 2)
            values = np.insert(values, pauses + 1, np.nan, axis=0)
        return Curves.of(time, values, [fault.time for fault in self.faults])

    def _on_time_axis(self, changes: list[tuple[int, str]]) -> list[tuple[float, str]]:
        assert self.events is not None
        return [(float(self.events.clock.at_wall(time)), name) for time, name in sorted(changes)]

    def _spans(self, changes: list[tuple[float, str]]) -> list[Span]:
        ends = [*(time for time, _ in changes[1:]), self.extent[1]]
        pairs = zip(changes, ends, strict=False)
        return [Span(name, start, max(start, end)) for (start, name), end in pairs if name]


class _WatchedBag(Bag):
    """Shows each batch to `events` on its way to the table, so that the bag is read once."""

    events: RunEvents | None = None

    def batches(self, progress: Progress | None = None, images: Names = ()) -> Iterator[Batch]:
        for batch in super().batches(progress, images):
            if self.events:
                self.events.take(batch)
            yield batch


def survey_log(
    path: Path,
    options: LogOptions,
    progress: Progress | None = None,
    plugins: Sequence[str] = (),
    *,
    truth: bool = True,
) -> Survey:
    """Without `truth`, nothing under sim/ is decoded."""
    path = path.parent if path.name == METADATA else path
    survey = Survey(path, options.robot)
    # A log may hold any number at all, and is shown as it is.
    with located(path), np.errstate(all="ignore"):
        if is_bag(path):
            survey.bag = bag = _WatchedBag.open(path, options.namespace)
            assert isinstance(bag, _WatchedBag)
            survey.robot = survey.robot or _recorded_robot(bag.folder, survey.notes)
            if is_ours(bag):
                survey.events = bag.events = RunEvents(bag, survey.robot, plugins, truth=truth)
            pieces = stream_bag(bag, replace(options, robot=survey.robot), progress)
        else:
            pieces = stream_log(path, options, progress)
        events = survey.events
        log = None
        try:
            for log in pieces:
                if survey.robot and not events:  # our own recordings are in SI units
                    require_radians(survey.robot, log)
                survey.motion = motion = survey.motion or MotionSummary(log, survey.robot)
                survey.sampler = survey.sampler or WindowSampler(
                    motion.max_torque, motion.max_temperature
                )
                torque_fraction = events.first_run if events else 1.0
                survey.sampler.add(log, motion.add(log, torque_fraction), torque_fraction)
            if survey.sampler:
                survey.sampler.finish()
        except NoStatesError:
            # A run that never received a state is itself worth a report.
            if log or not events:
                raise
    if isinstance(survey.bag, _WatchedBag):
        survey.bag.events = None  # a section may read it again
    if log and survey.motion:
        survey.motion.finish()
        survey.notes += log.assumptions
        if events:
            events.clock.finish(log.origin, by_arrival=options.clock == "log")
        if survey.robot and (others := survey.motion.unknown_joints()):
            survey.notes.append(f"the robot has no {listed(others)}, so their limits are not known")
        if survey.motion.restarts:
            survey.notes.append("segments whose time starts again are shown one after another")
    if not survey.robot:
        survey.notes.append(
            "limits are not known, and the IMU is taken as level; --robot gives both"
        )
    return survey


def _recorded_robot(folder: Path, notes: list[str]) -> Robot | None:
    if (file := folder / ROBOT_FOLDER / "robot.yaml").is_file():
        try:
            return Robot.load(file)
        except InputError as error:
            notes.append(f"the recording's robot does not load ({error})")
    return None
