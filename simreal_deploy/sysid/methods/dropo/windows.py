"""Short spans of the logs, each replayed from its logged start and compared at its end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.passive import PASSIVE, passive_joints
from simreal_deploy.sysid.core.replayer import tick_period
from simreal_deploy.sysid.core.runs import Run
from simreal_deploy.sysid.methods.spi.footing import FOOTED, walking_runs
from simreal_deploy.sysid.methods.spi.starts import cut_clips

HORIZON = 0.1  # s: over a single sample of a fast log, noise hides what the parameters do
MIN_WINDOWS = 4
NUDGE = 0.02  # rad/s or m/s: about the noise of a joint's speed


@dataclass(frozen=True)
class Windows:
    clips: Clips
    signals: tuple[str, ...]
    """Those that are compared."""

    def ends(self, signals: dict[str, Floats]) -> Floats:
        """(..., windows, outputs), of a replay's signals or the clips' own."""
        return np.concatenate([signals[name][..., -1, :] for name in self.signals], axis=-1)

    @property
    def logged(self) -> Floats:
        return self.ends(self.clips.measured)

    @property
    def changes(self) -> Floats:
        """(windows, outputs) from start to end."""
        return self.logged - self.ends({n: v[:, :1] for n, v in self.clips.measured.items()})

    def nudged(self) -> Clips:
        """The clips once for each joint, with its speed at the start a little higher."""
        count, _, joints = self.clips.measured["joint_vel"].shape
        clips = self.clips.take(np.tile(np.arange(count), joints))
        clips.measured["joint_vel"][:, 0] += NUDGE * np.eye(joints).repeat(count, axis=0)
        return clips

    def columns(self, signal: str) -> Indices:
        """Where a signal is among the outputs."""
        sizes = [self.clips.measured[name].shape[2] for name in self.signals]
        return np.flatnonzero(np.repeat(self.signals, sizes) == signal)


def usable_runs(
    robot: Robot, runs: Sequence[Run], base: World, say: Callable[[str], None]
) -> list[Run]:
    """Of a robot on the ground, only the spans in which its feet bear it."""
    if (names := passive_joints(robot)) and not all("passive_pos" in r.measured for r in runs):
        say(f"joints without a motor start at rest, as a log lacks them: {', '.join(names)}")
    if robot.floating:
        in_the_air, why = hangs(robot, runs, base)
        say(why)
        if not in_the_air:
            say("each window starts from an estimated base, which can bias masses; spi corrects it")
            return walking_runs(robot, runs, lambda note: say(note.partition("; --set")[0]))
    return list(runs)


def usual_horizon(runs: Sequence[Run]) -> float:
    """s: a whole number of samples, which most runs have room for."""
    period = float(np.median([run.period for run in runs]))
    usual = float(np.median([run.duration for run in runs]))
    return period * max(1, round(min(HORIZON, usual) / period))


def compared_signals(runs: Sequence[Run]) -> tuple[str, ...]:
    wanted = ["joint_pos", "joint_vel", *PASSIVE]
    wanted += ["base_ang_vel"] if FOOTED in runs[0].measured else []
    return tuple(name for name in wanted if all(name in run.measured for run in runs))


def cut_windows(
    robot: Robot,
    runs: Sequence[Run],
    signals: tuple[str, ...],
    *,
    horizon: float,
    max_delay: float,
    most: int,
    seed: int,
) -> Windows:
    """None overlaps another or passes a run's end. Of more than `most`, so many are drawn."""

    def drawn(count: int) -> Indices:
        if count < MIN_WINDOWS:
            problem = f"has too few unbroken spans of {horizon:g} s to fit and to check"
            remedy = "record for longer, or lower it with --set horizon=S"
            raise InputError(f"{problem}; {remedy}", file=runs[0].path)
        return np.sort(np.random.default_rng(seed).permutation(count)[:most])

    if FOOTED in runs[0].measured:
        clips = cut_clips(robot, runs, horizon, max_delay)
        which = drawn(len(clips) if clips else 0)
        assert clips
        return Windows(clips.take(which), signals)
    period = tick_period(robot)
    ticks = max(1, int(horizon / period + 1e-3))
    starts = []
    for place, run in enumerate(runs):
        times = run.time[:: max(1, round(horizon / run.period))]
        times = times[times >= run.time[0] + max_delay]  # earlier ones answer unlogged commands
        starts += [(place, float(t)) for t in times if t + ticks * period <= run.time[-1] + 1e-6]
    starts = [starts[at] for at in drawn(len(starts))]
    return Windows(Clips.cut(runs, starts, ticks * period, period, max_delay, ticks), signals)
