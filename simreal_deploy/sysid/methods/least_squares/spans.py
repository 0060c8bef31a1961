"""The logs in spans of one length, some of them held back."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.clips import Clips, midway
from simreal_deploy.sysid.core.replayer import tick_period
from simreal_deploy.sysid.core.runs import Run, hold_back

COUNT = 24  # to aim for: an interval rests on how the spans disagree
SHORTEST = 0.4  # s: the state at a start has to be forgotten well within a span
SAMPLE_PERIOD = 0.01  # s: closer samples say the same again


class Spans:
    """Each method gives at most so many, spread evenly over the motion."""

    def __init__(
        self, robot: Robot, runs: Sequence[Run], max_delay: float, seed: int, longest: float
    ) -> None:
        self._runs = runs
        self._max_delay = max_delay
        self._period = tick_period(robot)
        self._total = sum(run.duration for run in runs)
        wanted = np.clip(self._total / COUNT, SHORTEST, longest)
        self._fitted, self._held = hold_back(runs, float(wanted), seed=seed)
        lengths = np.array([span.duration for span in (*self._fitted, *self._held)])
        self._length = float(np.median(np.repeat(lengths, np.ceil(lengths / SHORTEST).astype(int))))
        coarsest = max(SAMPLE_PERIOD, min(run.period for run in runs))
        self._stride = max(1, round(coarsest / self._period))

    def __len__(self) -> int:
        return len(self._fitted) + len(self._held)

    def fitted(self, most: int) -> Clips:
        return self._cut(self._fitted, most)

    def held(self, most: int) -> Clips:
        return self._cut(self._held, most)

    def all(self, most: int) -> Clips:
        return self._cut([*self._fitted, *self._held], most)

    def seconds(self, clips: Clips) -> float:
        logged = np.isfinite(clips.measured["joint_pos"][:, 1:]).any(axis=2)
        return float(logged.sum() * clips.stride * clips.period)

    def wording(self, fitted: Clips, held: Clips) -> str:
        return (
            f"of {self._total:.3g} s of logs, {self.seconds(fitted):.3g} s were fitted and "
            f"{self.seconds(held):.3g} s held out, in spans of {self._length:.2g} s"
        )

    def _cut(self, spans: Sequence[Run], most: int) -> Clips:
        if len(spans) > most:  # by rank, so that both rest and the briskest motion are there
            travel = [np.nansum(np.abs(np.diff(s.measured["joint_pos"], axis=0))) for s in spans]
            ranks = midway(len(spans), most)
            spans = [spans[at] for at in np.sort(np.argsort(travel, kind="stable")[ranks])]
        # From the whole runs, which have the commands that were under way at a span's start.
        starts = [(self._run_of(span), float(span.time[0])) for span in spans]
        timing = self._length, self._period, self._max_delay, self._stride
        clips = Clips.cut(self._runs, starts, *timing)
        times = self._period * self._stride * np.arange(clips.ticks // self._stride + 1)
        beyond = times > np.array([[span.duration + 1e-6] for span in spans])
        for values in clips.measured.values():
            values[beyond] = np.nan
        return clips

    def _run_of(self, span: Run) -> int:
        return next(
            at
            for at, run in enumerate(self._runs)
            if np.may_share_memory(run.commands, span.commands)
        )
