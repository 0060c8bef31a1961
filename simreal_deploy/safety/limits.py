"""Torque, position and speed limits. They bound the torque, and leave the targets alone."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats, every, some
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.command import KP, TORQUE, MotorCommand
from simreal_deploy.robot.inertia import JointInertia
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.transients import Transients

KINDS = ("torque", "position", "speed")
POSITION = KINDS.index("position")

# Torque fades out over a band inside a limit: a switch at the limit itself would chatter.
POSITION_BAND = 0.02  # rad or m, and at most this fraction of the joint's range
SPEED_BAND = 0.05  # fraction of the speed limit
# Motors work in single precision, so large values that cancel leave this fraction of their size.
ROUNDING = 1e-6
ABSURD = 1e18  # the product of two such values is near the largest number in single precision
NO_LIMIT = 1e6  # N m; stands for an unset limit, so that it too can fade to zero

LINK_DELAY = 0.006  # s from a measurement to the motor's receipt of the command made from it
PEAK = 1.2  # of the torque limit: what a motor may deliver before a newer command comes
# A loop closed through the link oscillates from a gain of pi / 2 times inertia over its delay.
STABLE_DAMPING = 0.5  # of inertia over horizon; stable with three times LINK_DELAY
TOUCH_SPEEDS = (0.7, 0.15)  # rad/s and m/s at which a joint may meet its end stop
LEAD = 3.0  # horizons by which braking begins early: for the link, and for the brake's own lag
BRAKING = 0.3  # of the torque limit; the rest is left for gravity and for a payload
LOAD_TIME = 4.0  # horizons for which a torque must have lasted, to count as carrying a load
FASTEST = 5000.0  # rad/s^2 at the torque limit; a model that allows more lacks its rotors' inertia


def check_first_run(first_run: float) -> float:
    if not 0 < first_run <= 1:
        raise InputError(f"is {first_run:g}; give a fraction above 0, up to 1", field="first_run")
    return first_run


class Limits:
    """Bounds the total torque `tau = kp (q* - q) + kd (dq* - dq) + torque` of each joint.

    A command acts until the horizon `H = LINK_DELAY + period` after its state was measured. For
    each direction `s` of +1 and -1, with `d` the distance left to the end stop's band, and with
    `max_torque` and `max_speed` scaled by `first_run`:

        a = BRAKING max_torque / most inertia
        v = min(max_speed, touch_speed + u),  where  LEAD H u + u^2 / (2 a) = d
        room = clip(min(s (end - q) / position_band, (v - s dq) / (SPEED_BAND v)), 0, 1)
        s tau <= (1 - torque_margin) max_torque room        up to the speed v
        s tau <= -(least inertia / H) (s dq - v)            above it, within the torque limit
        s tau <= load + (least inertia / H) (touch_speed + d / (LEAD H) - s dq)

    The last line, with `load = max(low_pass(s tau), 0)`, keeps a light joint that has been braked
    from being thrown at its stop again before the next state can show it.

    The motor's own loop adds to `tau` as the joint moves on, so with the `Transients`' change:

        |tau| + (kd + kp H) max(change, |dq|) <= PEAK max_torque

    It works on one robot or, with `batch`, on many.
    """

    def __init__(
        self, robot: Robot, batch: tuple[int, ...] = (), period: float | None = None
    ) -> None:
        """`period` is s between calls of `apply`; unset, the robot file's."""
        period = period or 1.0 / robot.file.servo_rate
        shape = (*batch, len(robot.joint_names))
        full = np.ones((2, *shape))  # NumPy is slow to broadcast short rows over a batch
        self._robot = robot
        self._batch = batch
        self._horizon = LINK_DELAY + period
        self._lead = LEAD * self._horizon
        self._inertia = JointInertia.of(robot)
        self._transients = Transients(shape, period, self._horizon, floating=robot.floating)
        self._brake_gain = full[0] * self._inertia.least / self._horizon
        rotors = np.nan_to_num(robot.max_torque, posinf=0.0) / FASTEST
        self._step_gain = full[0] * np.maximum(self._inertia.least, rotors) / self._horizon
        self._load = np.zeros(shape)
        self._unknown = 1.0  # of the torque limit: what the load may be, before the filter knows
        self._load_smoothing = 1.0 - math.exp(-period / (LOAD_TIME * self._horizon))
        low, high = robot.joint_range.T
        # The leading axis is the direction: positive, then negative.
        self._signs = full * np.array([1.0, -1.0]).reshape(2, *[1] * len(shape))
        ends = np.minimum([high, -low], ABSURD)
        self._ends = full * ends.reshape(2, *[1] * len(batch), -1)
        self._position_band = full * POSITION_BAND * np.clip(high - low, 1e-6, 1.0)
        self._middle = (ends[0] - ends[1]) / 2
        self._half_range = (self._ends - self._position_band).mean(axis=0)
        self._touch_speed = full * np.take(TOUCH_SPEEDS, robot.slides.astype(int))
        self.clamps = np.zeros((len(KINDS), *shape), dtype=np.int64)
        """(kind, *batch, joints): the ticks at which each limit has changed a command's torque."""
        self._scale_to(1.0)

    def _scale_to(self, first_run: float) -> None:
        robot = self._robot
        full = np.ones_like(self._load)
        limit = first_run * np.minimum(robot.max_torque, NO_LIMIT) * full
        self._first_run = first_run
        self._max_torque = (1.0 - robot.file.guard.torque_margin) * limit
        self._peak = PEAK * limit
        self._max_speed = first_run * robot.max_speed * full
        self._braking = full * self._inertia.most / (2.0 * BRAKING * limit)  # 1 / (2 a)

    def apply(
        self,
        command: MotorCommand,
        state: RobotState,
        first_run: float = 1.0,
        *,
        torque_only: bool = False,
        at_rest: bool = False,
    ) -> MotorCommand:
        """The command, changed where needed until its total torque at this state fits.

        Scaling kp, kd and the feed-forward torque by one factor scales their sum, and also
        what the motion between two ticks adds to it. Command and state must be finite.
        With `torque_only`, `room` is 1, and the call leaves no trace. `at_rest` says that the
        command is the safe state: it gets no feed-forward torque, and a hold keeps its gains.
        """
        if first_run != self._first_run:
            self._scale_to(first_run)
        with np.errstate(all="ignore"):  # an overflow gives inf or NaN, which does not fit
            wanted = command.total_torque(state)
            if torque_only:
                scale = self._scale(wanted, _rounding(command, state), self._max_torque)
                return _scaled(command, state, scale)
            vel = state.joint_vel
            kd = command.kd
            change = self._transients.speed_change(vel, (wanted + kd * vel) / self._max_torque)
            if not at_rest:  # an obstacle may stop the joint, which to mere damping is no harm
                change = np.maximum(change, abs(vel))
            spread = (kd + self._horizon * command.kp) * change
            if self._batch or not self._clearly_fits(command, state, wanted, spread):
                command = self._limited(command, state, wanted, spread, at_rest=at_rest)
                wanted = command.total_torque(state)
            self._load += self._load_smoothing * (wanted - self._load)
            self._unknown *= 1.0 - self._load_smoothing
        return command

    def _limited(
        self,
        command: MotorCommand,
        state: RobotState,
        wanted: Floats,
        spread: Floats,
        *,
        at_rest: bool,
    ) -> MotorCommand:
        by_position = (self._ends - self._signs * state.joint_pos.copy()) / self._position_band
        left = np.maximum(by_position - 1.0, 0.0) * self._position_band
        lead = self._lead
        stoppable = 2.0 * left / (lead + np.sqrt(lead**2 + 4.0 * self._braking * left))
        speed = np.minimum(self._touch_speed + stoppable, self._max_speed)
        onward = self._signs * state.joint_vel.copy()
        excess = onward - speed
        by_speed = excess / (-SPEED_BAND * speed)
        room = np.minimum(np.maximum(np.minimum(by_position, by_speed), 0.0), 1.0)
        allowed = room * self._max_torque
        spare = np.maximum(self._touch_speed + left / lead - onward, 0.0)
        load = self._signs * self._load + self._unknown * self._max_torque
        step = np.maximum(load, 0.0) + self._step_gain * spare
        sudden = (step < allowed) & (not at_rest)
        allowed = np.where(sudden, step, allowed)
        rounding = _rounding(command, state)
        over = ~(self._signs * wanted + rounding <= allowed)
        scale = self._scale(wanted, rounding, allowed) if some(over) else np.ones_like(wanted)
        torque = np.where(scale > 0, scale * wanted, 0.0)
        added = np.zeros_like(torque)
        if not at_rest and some(excess > 0):
            brake = np.minimum(self._brake_gain * excess, (1.0 - ROUNDING) * allowed[::-1])
            limp = ~command.data[TORQUE:].any(axis=0)
            braked = (excess > 0) & (self._signs * torque > -brake) & ~limp
            over |= braked
            added = np.where(braked, -self._signs * brake, 0.0).sum(axis=0)
            scale = np.where(braked.any(axis=0), 0.0, scale)
        if some(over):
            cut = over & (sudden | (room < 1.0))
            too_fast = cut & (by_speed < 1.0) & (speed >= self._max_speed)
            self.clamps += np.array([over & ~cut, cut & ~too_fast, too_fast]).any(axis=1)
        if some(steep := abs(torque) + scale * spread > self._peak):
            weaker = self._peak / (abs(wanted) + spread)
            if at_rest:
                scale = np.where(steep & (command.kp == 0), weaker, scale)
            else:
                gain = (self._peak - abs(torque)) / spread
                # Where the torque is mostly damping, more of the gains can stay.
                static = np.minimum(abs(wanted + command.kd * state.joint_vel), self._max_torque)
                gain = np.maximum(gain, np.minimum(weaker, (self._peak - static) / spread))
                # Feed-forward torque makes up for the lower gains, unless its damping would
                # oscillate through the link; as much again as the motor's own is stable at any
                # delay. A stiffer joint is only weakened, which no delay can make unstable.
                stable = (1.0 - 2.0 * gain) * command.kd <= STABLE_DAMPING * self._brake_gain
                most = allowed - gain * rounding - ROUNDING * self._peak
                most = np.minimum(most, self._peak - gain * spread)
                kept = np.minimum(np.maximum(wanted, -most[1]), most[0])
                added = np.where(steep & stable, kept - gain * wanted, added)
                scale = np.where(steep, np.where(stable, gain, weaker), scale)
        elif not some(over):
            return command
        limited = _scaled(command, state, scale)
        limited.torque += added
        return limited

    def _scale(self, wanted: Floats, rounding: Floats, allowed: Floats) -> Floats:
        """The largest factor, up to 1, with which the torque fits in both directions."""
        push = self._signs * wanted + rounding
        scales = np.where(push <= allowed, 1.0, np.fmax(allowed / push, 0.0))
        return np.asarray(np.minimum(scales[0], scales[1]))

    def _clearly_fits(
        self, command: MotorCommand, state: RobotState, wanted: Floats, spread: Floats
    ) -> bool:
        """A fast test for one robot. It may say no wrongly, but never yes."""
        size = abs(wanted)
        motion = state.data[: 2 * size.size]
        targets = command.data[:KP]
        gains = command.data[KP:]
        sizes = math.sqrt(np.vdot(targets, targets)) + math.sqrt(np.vdot(motion, motion))
        rounding = ROUNDING * (1.0 + math.sqrt(np.vdot(gains, gains))) * (1.0 + sizes)
        speed = abs(state.joint_vel) / (1.0 - SPEED_BAND)
        step = (abs(wanted - self._load) + rounding) / self._step_gain
        reach = self._lead * (speed + step) + self._braking * speed * speed
        return (
            every(size + rounding < self._max_torque)
            and every(size + spread < self._peak)
            and every(speed < self._max_speed)
            and every(abs(state.joint_pos - self._middle) + reach < self._half_range)
        )


def _rounding(command: MotorCommand, state: RobotState) -> Floats:
    """N m by which a motor's sum may differ from ours; infinite where it could overflow."""
    sizes = np.abs(command.data)
    target_pos, target_vel, torque, kp, kd = sizes
    spring = kp * (target_pos + np.abs(state.joint_pos))
    damper = kd * (target_vel + np.abs(state.joint_vel))
    rounding: Floats = ROUNDING * (spring + damper + torque)
    if sizes.max() < ABSURD:
        return rounding
    return np.where(sizes.max(axis=0) < ABSURD, rounding, np.inf)


def _scaled(command: MotorCommand, state: RobotState, scale: Floats) -> MotorCommand:
    limited = command.copy()
    limited.data[TORQUE:] *= scale
    if not np.abs(command.data[:TORQUE]).max() < ABSURD:  # zero gains times that are still NaN
        absurd = ~(np.abs(command.data[:TORQUE]).max(axis=0) < ABSURD)
        limited.target_pos = np.where(absurd, state.joint_pos, limited.target_pos)
        limited.target_vel = np.where(absurd, 0.0, limited.target_vel)
    return limited
