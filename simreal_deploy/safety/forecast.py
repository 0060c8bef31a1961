"""Each motor's temperature, and the time that it has left at its present load."""

import math

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.limits import NO_LIMIT
from simreal_deploy.safety.trend import Trend

PERIOD = 0.25  # s between forecasts; heat is slow, and the servo's tick must stay cheap
LONGEST_STEP = 1.0  # s; of a longer gap in the states, the load is not known
LOAD_TIME = 3.0  # s over which the load is averaged: several strides, or a stumble
WILD_TORQUE = 2.0  # times the limit; a reading counts for no more
HOTTEST = 1000.0  # C; past this a model says nothing more, and must not overflow


class Forecast:
    """Predicts each motor's temperature `T`, and the time until it reaches its limit.

    The robot file's thermal model runs on the torques. The readings give the level and slope of
    its residual, which without a model is the whole temperature. At a constant load, the rate
    `r = dT/dt` falls by `k` with each kelvin, so a limit that is `room` kelvins away is reached in

        t = -ln(1 - k room / r) / k        which is room / r for k = 0, and never if k room >= r

    Works on one robot or, with `batch`, on many. Arrays are (*batch, joints).
    """

    def __init__(
        self, robot: Robot, batch: tuple[int, ...] = (), *, measured_torque: bool = True
    ) -> None:
        """Without `measured_torque`, the motors' law on the command takes its place."""
        shape = (*batch, len(robot.joint_names))
        self._robot = robot
        self._model = robot.thermal
        self._loaded = bool(self._model.stated.any())
        self._measured_torque = measured_torque
        self.trend = Trend(shape, PERIOD)
        self.temperature: Floats = np.full(shape, self._model.ambient)
        """C, where it is `known`."""
        self._modelled = self.temperature.copy()
        self._rate = np.zeros(shape)
        self._decay = np.zeros(shape)
        self._max_square = np.square(WILD_TORQUE * np.minimum(robot.max_torque, NO_LIMIT))
        self._squares = np.zeros(shape)
        self._load = np.zeros(shape)
        self._ticks = 0
        self._last_time = -math.inf
        self._age = 0.0

    @property
    def known(self) -> Flags:
        return self.trend.heard | self._model.stated

    @property
    def load(self) -> Floats:
        """N m, the recent root-mean-square torque."""
        return np.sqrt(self._load)

    def start_at(self, temperature: Floats) -> None:
        """Before the first `update`, for motors that are not at the ambient temperature."""
        self.temperature = temperature.copy()
        self._modelled = temperature.copy()

    def update(self, now: float, state: RobotState, command: MotorCommand) -> bool:
        """Call it at each tick with a trusted state. Tells whether there is a new forecast."""
        if self._loaded:  # at each tick, since samples could fall in with the stride
            torque = state.joint_torque if self._measured_torque else command.total_torque(state)
            self._squares += np.fmin(torque * torque, self._max_square)
            self._ticks += 1
        if now - self._last_time < PERIOD:
            return False
        elapsed = (
            min(now - self._last_time, LONGEST_STEP) if self._last_time > -math.inf else PERIOD
        )
        self._last_time = now
        # A driver leaves zero where a motor has no sensor, or has not answered.
        degrees = state.joint_temperature
        read = self._model.sensor & (degrees != 0)
        if not (self._loaded or read.any() or self.trend.heard.any()):
            return False
        if self._loaded:
            self._run_model(elapsed)
        heard = self.trend.heard
        self.trend.update(elapsed, np.where(read, degrees - self._modelled, np.nan))
        if (first := self.trend.heard & ~heard & self._model.stated).any():
            # A motor that begins warm cools by the model, which is no error of the model's.
            self._modelled += self.trend.take_level(first)
        self.temperature = self._modelled + self.trend.level
        return True

    def _run_model(self, elapsed: float) -> None:
        model = self._model
        squares = self._squares / self._ticks
        self._squares[...] = 0.0
        self._ticks = 0
        self._age += elapsed
        self._load += (squares - self._load) * elapsed / min(self._age, LOAD_TIME)
        warmer = model.after(elapsed, self._modelled, np.sqrt(squares))
        self._modelled = np.minimum(warmer, HOTTEST)
        torque = self.load
        self._rate = model.rate(self._modelled, torque)
        self._decay = self._rate - model.rate(self._modelled + 1.0, torque)

    def time_to_limit(self, margin: float = 0.0) -> Floats:
        """s until each motor is within so many K of `max_temperature`; inf for never or unknown."""
        room = self._robot.max_temperature - margin - self.temperature
        rate = self._rate + self.trend.slope
        with np.errstate(all="ignore"):
            # The rate falls by `_decay` with each kelvin, so it may be spent before the limit.
            spent = self._decay * room / rate
            stretch = np.where(np.abs(spent) < 1e-9, 1.0, -np.log1p(-spent) / spent)
            time = np.where((rate > 0) & (spent < 1), room / rate * stretch, np.inf)
        return np.where(self.known, np.where(room > 0, time, 0.0), np.inf)
