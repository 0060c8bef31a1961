"""A simulation that stays in step with a running robot, and the gap between the two."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from simreal_deploy.analysis.twin.alarm import GapAlarm
from simreal_deploy.analysis.twin.gap import Gap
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
PERIOD = 0.008  # s: states that come sooner move the twin on, under the same correction
LONGEST_SILENCE = 0.1  # s, after which the twin jumps to the robot
NEW_CLOCK = 1.0  # s: a state that is older than this is not late, but of a clock that was reset


class Twin:
    """`count` simulations, each after a robot of its own. With one, nothing has a batch axis."""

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
        self.signals = [name for name in READ[: None if robot.floating else 2] if name in signals]
        self.tracker = self.untuned = Tracker(robot, self.world, count, self.signals)
        self.assumptions += self.tracker.assumptions
        if robot.floating:
            self.assumptions.append("the twin's height and place follow from its own contacts")
        if lacking := [n for n in READ[: None if robot.floating else 2] if n not in signals]:
            self.assumptions.append(
                f"the twin does without {listed(lacking)}, so its gap is rougher"
            )
        self.alarm = GapAlarm(robot, count)
        self.measured = RobotState.zeros(robot, (count,))
        """The signals that were read of the last sound state."""
        self.state = RobotState.zeros(robot, (count,) if count > 1 else ())
        """What the twin's own sensors report."""
        self.corrections = self.skipped = self.silences = 0
        """Counts: of corrections; of states that were late, repeated or senseless; of gaps."""
        layout = state_layout(len(robot.joint_names))
        columns = np.arange(self.state.data.shape[-1])
        self._columns = np.concatenate([columns[layout[name]] for name in self.signals])
        self._command = MotorCommand.zeros(count, len(robot.joint_names))
        self._stamp = self._clock = self._corrected = math.nan
        self._gap = self._report()

    @property
    def base_pose(self) -> Floats | None:
        """(7,) the root's position and quaternion, w first; None for a fixed base."""
        return self._plain(self.tracker.plant.truth[:, :7]) if self.robot.floating else None

    @property
    def _trackers(self) -> list[Tracker]:
        return list(dict.fromkeys([self.tracker, self.untuned]))

    def reset(self, state: RobotState) -> None:
        """Jump to a measured state, and forget the gap."""
        for tracker in self._trackers:
            tracker.forget()
        self.alarm = GapAlarm(self.robot, self.count)
        self._gap = self._report()
        self._stamp = math.nan
        if self._take(state).any():
            self._jump(state.time)

    def update(self, state: RobotState, applied: MotorCommand) -> Gap:
        """Step up to `state.time`. `applied` is the command that went to the motors then.

        A state that is late, repeated or senseless is passed over, and the last gap stands.
        """
        now = state.time
        period = self.tracker.plant.period
        if -NEW_CLOCK < now - self._stamp <= 0 or not (sound := self._take(state)).any():
            self.skipped += 1
            return self._gap
        before = self._command
        rows = applied.data.reshape(self._command.data.shape)
        usable = (np.abs(rows) < ABSURD).all(axis=(0, 2), keepdims=True)
        self._command = MotorCommand(np.where(usable, rows, before.data))
        if not 0 < now - self._stamp <= max(LONGEST_SILENCE, 2.5 * period):
            self.silences += not math.isnan(self._stamp)
            self._jump(now)
            return self._gap
        ticks = max(round((now - self._clock) / period), 0)
        self._stamp = now
        self._clock = self._clock + ticks * period
        with np.errstate(all="ignore"):  # a twin that blows up is put back, in `correct`
            # The command changed at one of the ticks that were not seen; halfway is the best guess.
            late = max(ticks - 1, 0) // 2
            for tracker in self._trackers:
                tracker.advance(before, ticks - late)
                tracker.advance(self._command, late)
            elapsed = self._clock - self._corrected
            if elapsed > PERIOD - period / 2 and ticks:
                self._correct(sound, elapsed)
        self._show()
        return self._gap

    def allow(self, world: World, *, alone: bool = False) -> None:
        """From now on simulate this world, whose distributions `retune` pins.

        Unless it is `alone`, the first simulation runs on beside it, so that no estimate hides
        a change from the alarm.
        """
        self.tracker = Tracker(self.robot, world, self.count, self.signals)
        self.tracker.jump(self.measured, np.arange(self.count))
        self.untuned = self.tracker if alone else self.untuned

    def retune(self, values: Mapping[str, Floats]) -> None:
        """By label, (count,) values for the distributions of the world given to `allow`."""
        self.tracker.plant.draw.pinned = dict(values)
        self.tracker.retune()

    def _take(self, state: RobotState) -> Flags:
        """Copy what makes sense, and tell where that is."""
        rows = state.data.reshape(self.count, -1)[:, self._columns]
        sound = (np.abs(rows) < ABSURD).all(axis=1) & math.isfinite(state.time)  # false for NaN
        if "base_quat" in self.signals:
            sound &= np.abs(np.square(state.base_quat).sum(axis=-1) - 1.0) < 0.1
        kept = self.measured.data[:, self._columns]
        self.measured.data[:, self._columns] = np.where(sound.reshape(-1, 1), rows, kept)
        return np.asarray(sound)

    def _jump(self, now: float) -> None:
        for tracker in self._trackers:
            tracker.jump(self.measured, np.arange(self.count))
        self._stamp = self._clock = self._corrected = now
        self._show()

    def _correct(self, sound: Flags, elapsed: float) -> None:
        self._corrected = self._clock
        self.corrections = self.corrections + 1
        jumps = self.untuned.jumps.copy()
        for tracker in self._trackers:
            tracker.correct(self.measured, sound)
        self.alarm.lose(self.untuned.jumps > jumps)
        self.alarm.update(self.tracker.smoothed, self.untuned.smoothed, self.measured, elapsed)
        self._gap = self._report()

    def _show(self) -> None:
        rows = self.tracker.state.data
        if np.isfinite(rows).all():
            self.state.data = rows if self.count > 1 else rows[0]
        self.state.time = self._stamp

    def _report(self) -> Gap:
        gap = self._plain(self.tracker.smoothed)
        return Gap(gap[..., :-6], gap[..., -6:-3], gap[..., -3:], self.alarm.warnings[0])

    def _plain(self, rows: Floats) -> Floats:
        return np.array(rows if self.count > 1 else rows[0])
