"""A simulation that stays in step with a running robot, and the gap between the two."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.twin.alarm import GapAlarm
from simreal_deploy.analysis.twin.nominal import nominal_world
from simreal_deploy.analysis.twin.tracker import Tracker
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.estimation.estimator import ABSURD
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState, state_layout
from simreal_deploy.sim.world import World

READ = ("joint_pos", "joint_vel", "base_quat", "base_ang_vel", "base_lin_vel")
"""All that a twin reads of a state."""
CORRECTION_PERIOD = 0.008  # s: states that come sooner advance the twin under the same correction
MAX_SILENCE = 0.1  # s, after which the twin jumps to the robot
NEW_CLOCK = 1.0  # s: a state that is older than this is not late, but from a clock that was reset


class Gap(NamedTuple):
    """What acts on the robot and not on its model, smoothed. A batch adds a leading axis."""

    joint_torque: Floats
    """(joints,) N m or N."""
    base_force: Floats
    """(3,) N in the IMU's world, whose z is up: a payload points down. Zero for a fixed base."""
    base_torque: Floats
    """(3,) N m, in the root body's frame and about its origin."""
    warning: str = ""
    """Empty while the gap is as usual. Of a batch, the first robot's."""


class Twin:
    """`count` simulations, each tracking its own robot. With one, nothing has a batch axis."""

    def __init__(
        self,
        robot: Robot,
        world: World | None = None,
        count: int = 1,
        *,
        signals: Collection[str] = READ,
    ) -> None:
        """`world` is what is known of the robot, and `signals` are those that it reports."""
        self.robot = robot
        self.count = count
        self.world, self.assumptions = nominal_world(world or World())
        useful = READ if robot.floating else ("joint_pos", "joint_vel")
        self.signals = [name for name in useful if name in signals]
        self.tracker = self.untuned = Tracker(robot, self.world, count, self.signals)
        self.assumptions += self.tracker.assumptions
        if robot.floating:
            self.assumptions.append("the twin's height and place follow from its own contacts")
        if missing := [name for name in useful if name not in signals]:
            self.assumptions.append(
                f"the twin does without {listed(missing)}, so its gap is rougher"
            )
        self.alarm = GapAlarm(robot, count)
        self.measured = RobotState.zeros(robot, (count,))
        """The signals that were read from the last valid state."""
        self.state = RobotState.zeros(robot, (count,) if count > 1 else ())
        """What the twin's own sensors report."""
        self.corrections = 0
        self.skipped = 0
        """The number of states that were late, repeated or invalid."""
        self.silences = 0
        """The number of pauses in the states, after which the twin jumped to the robot."""
        layout = state_layout(len(robot.joint_names))
        columns = np.arange(self.state.data.shape[-1])
        self._columns = np.concatenate([columns[layout[name]] for name in self.signals])
        self._command = MotorCommand.zeros(count, len(robot.joint_names))
        self._stamp = self._clock = self._corrected = math.nan
        self._gap = self._current_gap()

    @property
    def base_pose(self) -> Floats | None:
        """(7,) the root's position and quaternion, w first; None for a fixed base."""
        return self._unbatched(self.tracker.plant.truth[:, :7]) if self.robot.floating else None

    @property
    def _trackers(self) -> list[Tracker]:
        return list(dict.fromkeys([self.tracker, self.untuned]))

    def reset(self, state: RobotState) -> None:
        """Jump to a measured state, and forget the gap."""
        for tracker in self._trackers:
            tracker.clear_gap()
        self.alarm = GapAlarm(self.robot, self.count)
        self._gap = self._current_gap()
        self._stamp = math.nan
        if self._accept(state).any():
            self._jump(state.time)

    def update(self, state: RobotState, applied: MotorCommand) -> Gap:
        """Step up to `state.time`. `applied` is the command that went to the motors then.

        A state that is late, repeated or invalid is skipped, and the last gap stands.
        """
        now = state.time
        period = self.tracker.plant.period
        if -NEW_CLOCK < now - self._stamp <= 0 or not (valid := self._accept(state)).any():
            self.skipped += 1
            return self._gap
        before = self._command
        rows = applied.data.reshape(self._command.data.shape)
        usable = (np.abs(rows) < ABSURD).all(axis=(0, 2), keepdims=True)
        self._command = MotorCommand(np.where(usable, rows, before.data))
        if not 0 < now - self._stamp <= max(MAX_SILENCE, 2.5 * period):
            self.silences += not math.isnan(self._stamp)
            self._jump(now)
            return self._gap
        ticks = max(round((now - self._clock) / period), 0)
        self._stamp = now
        self._clock += ticks * period
        with np.errstate(all="ignore"):  # `correct` puts back a twin that diverges
            # The command changed at one of the ticks that were not seen; halfway is the best guess.
            late = max(ticks - 1, 0) // 2
            for tracker in self._trackers:
                tracker.advance(before, ticks - late)
                tracker.advance(self._command, late)
            elapsed = self._clock - self._corrected
            if elapsed > CORRECTION_PERIOD - period / 2 and ticks:
                self._correct(valid, elapsed)
        self._publish_state()
        return self._gap

    def allow(self, world: World, *, alone: bool = False) -> None:
        """From now on simulates this world, whose distributions `retune` pins.

        Unless the new simulation is `alone`, the first one runs on beside it as `untuned`, so that
        no estimate can hide a change from the alarm.
        """
        self.tracker = Tracker(self.robot, world, self.count, self.signals)
        self.tracker.jump(self.measured, np.arange(self.count))
        self.untuned = self.tracker if alone else self.untuned

    def retune(self, values: Mapping[str, Floats]) -> None:
        """Pins the distributions of the world given to `allow`: (count,) values for each label."""
        self.tracker.plant.draw.pinned = dict(values)
        self.tracker.retune()

    def _accept(self, state: RobotState) -> Flags:
        """Copies the valid rows of a state into `measured`. Returns (count,), where they are."""
        rows = state.data.reshape(self.count, -1)[:, self._columns]
        valid = (np.abs(rows) < ABSURD).all(axis=1) & math.isfinite(state.time)  # false for NaN
        if "base_quat" in self.signals:
            valid &= np.abs(np.square(state.base_quat).sum(axis=-1) - 1.0) < 0.1
        kept = self.measured.data[:, self._columns]
        self.measured.data[:, self._columns] = np.where(valid.reshape(-1, 1), rows, kept)
        return np.asarray(valid)

    def _jump(self, now: float) -> None:
        for tracker in self._trackers:
            tracker.jump(self.measured, np.arange(self.count))
        self._stamp = self._clock = self._corrected = now
        self._publish_state()

    def _correct(self, valid: Flags, elapsed: float) -> None:
        self._corrected = self._clock
        self.corrections += 1
        jumps = self.untuned.jumps.copy()
        for tracker in self._trackers:
            tracker.correct(self.measured, valid)
        self.alarm.mark_lost(self.untuned.jumps > jumps)
        self.alarm.update(self.tracker.smoothed, self.untuned.smoothed, self.measured, elapsed)
        self._gap = self._current_gap()

    def _publish_state(self) -> None:
        rows = self.tracker.state.data
        if np.isfinite(rows).all():
            self.state.data = rows if self.count > 1 else rows[0]
        self.state.time = self._stamp

    def _current_gap(self) -> Gap:
        gap = self._unbatched(self.tracker.smoothed)
        return Gap(gap[..., :-6], gap[..., -6:-3], gap[..., -3:], self.alarm.warnings[0])

    def _unbatched(self, rows: Floats) -> Floats:
        return np.array(rows if self.count > 1 else rows[0])
