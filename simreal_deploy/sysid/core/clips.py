"""Spans of runs, of one length, on the simulator's grid of ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.command import KP
from simreal_deploy.sysid.core.runs import Run

HOLD_BACK = 5  # one clip in so many


@dataclass(frozen=True)
class Clips:
    """Each array has a row for each clip. Sample 0 is the state from which a clip starts."""

    period: float
    """s of a tick."""
    stride: int
    """Ticks between samples."""
    lead: int
    """Ticks of commands from before the start, for a delay to reach back to."""
    commands: Floats
    """(clips, lead + ticks, 5, joints): the mean over each tick."""
    measured: dict[str, Floats]
    """(clips, samples, size) by signal. NaN where a log lacks it, or has ended."""
    origins: Floats
    """(clips, 2): which run, and when."""
    base: Floats | None = None
    """(clips, 13) a floating base at the start: its qpos, then its qvel. Unset: it hangs."""
    gainless: bool = False
    """The runs command torque alone."""

    @classmethod
    def cut(
        cls,
        runs: Sequence[Run],
        starts: Sequence[tuple[int, float]],
        duration: float,
        period: float,
        max_delay: float = 0.0,
        stride: int | None = None,
    ) -> "Clips":
        """`starts` are (run, time). Unset, `stride` comes nearest to the logs' own period."""
        stride = stride or max(1, round(min(run.period for run in runs) / period))
        samples = math.ceil(duration / (stride * period) - 1e-6)
        lead = int(max_delay / period) + 2
        edges = period * np.arange(-lead, samples * stride + 1)
        times = stride * period * np.arange(samples + 1)
        signals = set.intersection(*(set(runs[run].measured) for run, _ in starts))
        commands = [_means(runs[run], start + edges) for run, start in starts]
        measured = {
            name: np.array([_sampled(runs[run], name, start + times) for run, start in starts])
            for name in sorted(signals)
        }
        if "joint_vel" not in measured:
            measured["joint_vel"] = np.full_like(measured["joint_pos"], np.nan)
        first = measured["joint_vel"][:, 0]
        for row, (run, start) in zip(first, starts, strict=True):
            np.copyto(row, _slope(runs[run], start), where=np.isnan(row))
        origins = np.array(starts, float)
        gainless = not any(r.commands[:, KP:].any() for r in runs)
        return cls(period, stride, lead, np.array(commands), measured, origins, None, gainless)

    def __len__(self) -> int:
        return len(self.commands)

    @property
    def ticks(self) -> int:
        return int(self.commands.shape[1]) - self.lead

    def take(self, which: Indices | slice) -> "Clips":
        return replace(
            self,
            commands=self.commands[which],
            measured={name: values[which] for name, values in self.measured.items()},
            origins=self.origins[which],
            base=None if self.base is None else self.base[which],
        )


def tiling(runs: Sequence[Run], duration: float) -> list[tuple[int, float]]:
    """Starts, each at a sample, of clips that cover the runs and hardly overlap."""
    starts = []
    for place, run in enumerate(runs):
        count = max(1, round(run.duration / duration))
        wanted = run.time[0] + np.linspace(0.0, max(run.duration - duration, 0.0), count)
        starts += [(place, float(run.time[at])) for at in np.searchsorted(run.time, wanted - 1e-9)]
    return starts


def evenly(count: int, most: int) -> Indices:
    """At most so many of `count` clips, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def midway(count: int, most: int) -> Indices:
    """Likewise, but each from the middle of its share of them."""
    kept = min(count, most)
    return ((np.arange(kept) + 0.5) * count / kept).astype(np.intp)


def parted(count: int, seed: int) -> tuple[Indices, Indices]:
    """The clips to fit, and those to hold back: one from each stretch of `HOLD_BACK`."""
    random = np.random.default_rng(seed)
    groups = count // HOLD_BACK
    held = np.array([random.choice(group) for group in np.array_split(np.arange(count), groups)])
    return np.setdiff1d(np.arange(count), held), held


def _means(run: Run, edges: Floats) -> Floats:
    """The command's mean between each two edges. It is held before and after the run."""
    first, last = np.searchsorted(run.time, edges[[0, -1]], "right")
    rows = slice(max(first - 1, 0), max(last, 1))
    time = run.time[rows]
    held = run.commands[rows]
    area = np.zeros_like(held)
    np.cumsum(held[:-1] * np.diff(time)[:, None, None], axis=0, out=area[1:])
    at = np.maximum(np.searchsorted(time, edges, "right") - 1, 0)
    total = area[at] + held[at] * (edges - time[at])[:, None, None]
    return np.asarray(np.diff(total, axis=0) / np.diff(edges)[:, None, None])


def _sampled(run: Run, signal: str, times: Floats) -> Floats:
    values = run.measured[signal]
    after = np.clip(np.searchsorted(run.time, times), 1, max(len(run.time) - 1, 1))
    after = np.minimum(after, len(run.time) - 1)
    before = np.maximum(after - 1, 0)
    span = np.maximum(run.time[after] - run.time[before], 1e-12)
    share = np.clip((times - run.time[before]) / span, 0.0, 1.0)[:, None]
    old, new = values[before], values[after]
    if signal == "base_quat":
        new = new * np.sign((old * new).sum(axis=1, keepdims=True))
    rows = old + share * (new - old)
    rows[times > run.time[-1] + 1e-6] = np.nan
    return np.asarray(rows)


def _slope(run: Run, time: float) -> Floats:
    """Joint speeds, from the positions on either side."""
    at = int(np.searchsorted(run.time, time))
    first, last = max(at - 1, 0), min(at + 1, len(run.time) - 1)
    pos = run.measured["joint_pos"]
    return np.asarray((pos[last] - pos[first]) / max(run.time[last] - run.time[first], 1e-9))
