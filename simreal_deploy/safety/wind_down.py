"""When a robot must stop for its motors' heat, and how: slow down, sink, and rest until cool."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.thermal import COOLED
from simreal_deploy.safety.forecast import Forecast
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.safety.trend import COAST

MARGIN = 0.5  # K under the limit: what a reading in whole degrees can hide
PERSISTENCE = 1.0  # s for which the forecast must call for it
RESERVE = 3.0  # s for that, and for the forecast's error
STANDSTILL = 1.0  # s at a command of zero, for the last step to end
REST = 20.0  # s after the lowering; one stopped early by a steep rise has not cooled by then
# By `floating`: the usual rad/s of a joint that gives way, and the rad that it may have to go.
SPEEDS = {True: 0.5, False: 0.25}
TRAVELS = {True: 1.5, False: 2.5}
SLIDE_ARM = 0.2  # m; makes those speeds a slide's
YIELD_TIME = 0.1  # s; a lightly loaded joint gives way as a damper of kp times this would


class WindDown:
    """Works on one robot or, with `batch`, on many."""

    def __init__(
        self, robot: Robot, batch: tuple[int, ...] = (), *, measured_torque: bool = True
    ) -> None:
        settings = robot.file.guard
        shape = (*batch, len(robot.joint_names))
        self._robot = robot
        self.forecast = Forecast(robot, batch, measured_torque=measured_torque)
        speed = settings.lower_speed or SPEEDS[robot.floating]
        self._speeds = speed * np.where(robot.slides, SLIDE_ARM, 1.0)
        self.slowing_time = settings.slow_time + STANDSTILL
        self.lowering_time = TRAVELS[robot.floating] / speed
        legs = robot.floating * (self.slowing_time + settings.stop_time)
        self.lead = legs + self.lowering_time + RESERVE
        """s before the limit at which it begins."""
        self.halts = robot.floating and settings.wind_down == "halt"
        self.spent: Flags = np.zeros(shape, bool)
        """The motors that have called for it, and have not cooled since."""
        self.called = False
        """Whether there is any."""
        self._reached: Flags = np.zeros(batch, bool)
        self._began: Floats = np.full(batch, np.inf)
        self._due_since: Floats = np.full(shape, np.inf)
        self._rested: Floats = np.zeros(shape)
        self._found = np.zeros((2, *shape))  # each one's temperature and time left, at its call
        self._due = False
        self._torques = np.zeros(shape)
        self._ticks = 0

    def update(self, now: float, state: RobotState, command: MotorCommand, active: bool) -> None:
        """Call it at each tick with a trusted state. `command` is the one in force.

        While the robot is `active`, no motor counts as cooled: it must not walk off by itself.
        """
        forecast = self.forecast
        robot = self._robot
        if self._due:
            self._torques += command.total_torque(state)
            self._ticks += 1
        if not (forecast.update(now, state, command) and robot.file.guard.wind_down != "warn"):
            return
        left = forecast.time_to_limit(MARGIN)
        self._due_since = np.where(left <= self.lead, np.minimum(self._due_since, now), np.inf)
        self._due = bool(np.isfinite(self._due_since).any())
        if not (self._due or self.called):
            self._torques[...] = 0.0
            self._ticks = 0
            return
        calls = now - self._due_since >= PERSISTENCE
        unspent = ~self.spent
        np.copyto(self._found, [forecast.temperature, forecast.time_to_limit()], where=unspent)
        self._rested = np.where(unspent, now + self.lead + REST, self._rested)
        warm = forecast.temperature > robot.max_temperature - COOLED
        self.spent = calls | (self.spent & (warm | (now < self._rested) | active))
        self._reached = np.asarray((calls & (left == 0)).any(axis=-1))
        self._began = np.where(self.spent.any(axis=-1), np.minimum(self._began, now), np.inf)
        self.called = bool(self.spent.any())

    def pace(self, now: float) -> Floats:
        """The fraction of its velocity command that a policy is to be given."""
        return np.clip(1.0 - (now - self._began) / self._robot.file.guard.slow_time, 0.0, 1.0)

    def has_stopped(self, now: float, *, steered: bool) -> Flags:
        """A `steered` robot, whose policy follows velocities, is first brought to a stand."""
        return np.asarray(now >= self._began + steered * self.slowing_time)

    def must_lower(self, now: float, *, steered: bool) -> Flags:
        """Under `halt`, a policy keeps its balance for as long as the motors allow."""
        return (self._reached | (not self.halts)) & self.has_stopped(now, steered=steered)

    def lasting(self, torque: Floats) -> Floats:
        """As much of a torque as there has been on average since the forecast began to call."""
        mean = self._torques / self._ticks
        return np.clip(torque, np.minimum(mean, 0.0), np.maximum(mean, 0.0))

    def sunk(self, hold: MotorCommand, state: RobotState, period: float) -> MotorCommand:
        """A tick later. Targets follow their joints, which so give way to their load, slowly.

        Gains stay, so it works on position servos too. An arm that may hold gives way only at
        its hot joints; legs go together, each in proportion to its load, or the robot would tip.
        """
        every = self._robot.floating or self._robot.safe_state == "damping"
        gap = (state.joint_pos - hold.target_pos) * (self.spent | every) * (hold.kp > 0)
        sunk = hold.copy()
        sunk.target_pos += gap * period / max(YIELD_TIME, period, np.abs(gap / self._speeds).max())
        return sunk

    def fault(self, at: tuple[int, ...] = ()) -> Fault:
        """Why one robot is wound down."""
        degrees = self._found[0][at]
        left = self._found[1][at]
        joint = int(np.argmin(np.where(self.spent[at], np.minimum(left, 1e9), np.inf)))
        name = self._robot.joint_names[joint]
        limit = self._robot.max_temperature[joint]
        soon = f"{left[joint]:.0f} s from" if 0.5 < left[joint] < np.inf else "at"
        detail = f"wound down, as {name} was {soon} its limit of {limit:g} C"
        return Fault(Cause.OVERHEAT, f"{detail} (at {degrees[joint]:.0f} C)")

    def wait(self, now: float) -> str:
        """What one robot's spent motors still need."""
        cool = self._robot.max_temperature - COOLED
        excess = np.where(self.spent, self.forecast.temperature - cool, -np.inf)
        joint = int(np.argmax(excess))
        name = self._robot.joint_names[joint]
        degrees = self.forecast.temperature[joint]
        if excess[joint] > 0:
            model = self._robot.thermal
            silence = self.forecast.trend.silence
            if silence[joint] > COAST and not model.stated[joint]:
                return f"{name} was at {degrees:.0f} C, and has no reading since; check its sensor"
            return f"{name} is at {degrees:.0f} C; let it cool to {cool[joint]:g}"
        left = max(self._rested[self.spent].max() - now, 1.0)
        return f"{name} was heating fast; let it rest for {left:.0f} s more"
