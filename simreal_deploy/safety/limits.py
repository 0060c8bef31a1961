"""Torque, position and speed limits. They bound the torque, and leave the targets alone."""

import math
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.compiled import Array, compiled, record, table
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.command import (
    KD,
    KP,
    TARGET_POS,
    TARGET_VEL,
    TORQUE,
    MotorCommand,
    motor_torque,
)
from simreal_deploy.robot.inertia import JointInertia
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety import transients
from simreal_deploy.safety.transients import note_transients, speed_change

KINDS = ("torque", "position", "speed")
BY_TORQUE, POSITION, BY_SPEED = range(len(KINDS))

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

_JOINT = record(
    *("low", "high", "position_band", "touch_speed", "max_speed", "max_torque", "peak"),
    "braking",  # 1 / (2 a)
    "brake_gain",  # least inertia / H
    "step_gain",  # the same, with an allowance for rotors
    "load",
    *transients.FIELDS,
)
_TICK = record(
    *("horizon", "shared", "decay", "load_smoothing", "usual_lag"),
    "lag",  # zero at the first tick
    "unknown",  # of the torque limit: what the load may be, before its filter knows
)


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

    The motor's own loop adds to `tau` as the joint moves on, so with the `transients`' change:

        |tau| + (kd + kp H) max(change, |dq|) <= PEAK max_torque

    It works on one robot or, with `batch`, on many.
    """

    def __init__(
        self, robot: Robot, batch: tuple[int, ...] = (), period: float | None = None
    ) -> None:
        """`period` is s between calls of `apply`; unset, the robot file's."""
        period = period or 1.0 / robot.file.servo_rate
        joints = len(robot.joint_names)
        horizon = LINK_DELAY + period
        self._robot = robot
        self._inertia = inertia = JointInertia.of(robot)
        low, high = robot.joint_range.T
        rotors = np.nan_to_num(robot.max_torque, posinf=0.0) / FASTEST
        self._joints = table(
            (math.prod(batch), joints),
            _JOINT,
            low=np.maximum(low, -ABSURD),
            high=np.minimum(high, ABSURD),
            position_band=POSITION_BAND * np.clip(high - low, 1e-6, 1.0),
            touch_speed=np.take(TOUCH_SPEEDS, robot.slides.astype(int)),
            brake_gain=inertia.least / horizon,
            step_gain=np.maximum(inertia.least, rotors) / horizon,
        )
        self._tick = table(
            (1,),
            _TICK,
            horizon=horizon,
            shared=transients.SHARED * robot.floating,
            decay=math.exp(-period / transients.MEMORY),
            load_smoothing=1.0 - math.exp(-period / (LOAD_TIME * horizon)),
            usual_lag=math.exp(-period / horizon),
            unknown=1.0,
        )
        self.clamps = np.zeros((len(KINDS), *batch, joints), dtype=np.int64)
        """(kind, *batch, joints): the ticks at which each limit has changed a command's torque."""
        self._clamps = self.clamps.reshape(len(KINDS), -1, joints)
        self._command_shape = (5, *self._joints.shape)
        self._limit = compiled(
            _limit_all,
            *(Array(3, written=True), Array(2), Array(2, _JOINT, True), Array(1, _TICK, True)),
            *(Array(3, np.int64, True), bool, bool),
        )
        self._scale_to(1.0)

    def _scale_to(self, first_run: float) -> None:
        robot = self._robot
        joints = self._joints
        limit = first_run * np.minimum(robot.max_torque, NO_LIMIT)
        self._first_run = first_run
        joints["max_torque"] = (1.0 - robot.file.guard.torque_margin) * limit
        joints["peak"] = PEAK * limit
        joints["max_speed"] = first_run * robot.max_speed
        joints["braking"] = self._inertia.most / (2.0 * BRAKING * limit)

    def apply(
        self,
        command: MotorCommand,
        state: RobotState,
        first_run: float = 1.0,
        *,
        torque_only: bool = False,
        at_rest: bool = False,
    ) -> MotorCommand:
        """A copy of the command, changed where needed until its total torque at this state fits.

        Scaling kp, kd and the feed-forward torque by one factor scales their sum, and also
        what the motion between two ticks adds to it. Command and state must be finite.
        With `torque_only`, `room` is 1, and the call leaves no trace. `at_rest` says that the
        command is the safe state: it gets no feed-forward torque, and a hold keeps its gains.
        """
        if first_run != self._first_run:
            self._scale_to(first_run)
        limited = command.data.copy()
        commands = limited.reshape(self._command_shape)
        self._limit(
            commands, state.rows, self._joints, self._tick, self._clamps, torque_only, at_rest
        )
        return MotorCommand(limited)


# All below is compiled. An overflow gives inf or NaN, which never fits.


def _limit_all(
    commands: Floats,
    states: Floats,
    joints: Any,
    ticks: Any,
    clamps: Any,
    torque_only: bool,
    at_rest: bool,
) -> None:
    """Changes `commands`, (5, robots, joints). A state begins with its positions and speeds."""
    tick = ticks[0]
    robots, count = joints.shape
    for robot in range(robots):
        command = commands[:, robot]
        pos = states[robot, :count]
        vel = states[robot, count:]
        if torque_only:
            for at in range(count):
                _limit_torque(command, at, pos[at], vel[at], joints[robot, at]["max_torque"])
            continue
        agitation = 0.0
        for at in range(count):
            joint = joints[robot, at]
            static = motor_torque(command, at, pos[at], vel[at]) + command[KD, at] * vel[at]
            drive = static / joint["max_torque"]
            agitation += note_transients(joint, vel[at], drive, tick["lag"], tick["decay"]) / count
        for at in range(count):
            joint = joints[robot, at]
            change = speed_change(joint, agitation, tick["shared"])
            kind = _limit_joint(command, at, pos[at], vel[at], joint, tick, change, at_rest)
            if kind >= 0:
                clamps[kind, robot, at] += 1
            given = motor_torque(command, at, pos[at], vel[at])
            joint["load"] += tick["load_smoothing"] * (given - joint["load"])
    if not torque_only:
        tick["lag"] = tick["usual_lag"]
        tick["unknown"] *= 1.0 - tick["load_smoothing"]


def _limit_torque(command: Floats, at: int, pos: float, vel: float, allowed: float) -> None:
    push = abs(motor_torque(command, at, pos, vel)) + _rounding(command, at, pos, vel)
    _weaken(command, at, pos, _fitting(push, allowed), 0.0)


def _limit_joint(
    command: Floats,
    at: int,
    pos: float,
    vel: float,
    joint: Any,
    tick: Any,
    change: float,
    at_rest: bool,
) -> int:
    """Gives the kind of limit that has changed the torque, or -1."""
    kd = command[KD, at]
    wanted = motor_torque(command, at, pos, vel)
    rounding = _rounding(command, at, pos, vel)
    up, up_excess, up_kind = _allowed(1.0, joint["high"] - pos, vel, joint, tick, at_rest)
    down, down_excess, down_kind = _allowed(-1.0, pos - joint["low"], vel, joint, tick, at_rest)
    up_scale = _fitting(rounding + wanted, up)
    down_scale = _fitting(rounding - wanted, down)
    scale = min(up_scale, down_scale)
    kind = -1
    if scale < 1.0:
        kind = up_kind if up_scale < down_scale else down_kind
    torque = scale * wanted if scale > 0.0 else 0.0
    added = 0.0
    limp = not (command[TORQUE, at] or command[KP, at] or kd)
    sign, excess, against = (1.0, up_excess, down) if vel > 0.0 else (-1.0, down_excess, up)
    brake = min(joint["brake_gain"] * excess, (1.0 - ROUNDING) * against)
    if excess > 0.0 and sign * torque > -brake and not (at_rest or limp):
        _weaken(command, at, pos, 0.0, -sign * brake)
        return up_kind if vel > 0.0 else down_kind
    if not at_rest:  # an obstacle may stop the joint, which to mere damping is no harm
        change = max(change, abs(vel))
    spread = (kd + tick["horizon"] * command[KP, at]) * change
    peak = joint["peak"]
    holds = at_rest and command[KP, at] > 0.0
    if abs(torque) + scale * spread > peak and not holds:
        scale = peak / (abs(wanted) + spread)
        # Where the torque is mostly damping, more of the gains can stay.
        static = min(abs(wanted + kd * vel), joint["max_torque"])
        gain = max((peak - abs(torque)) / spread, min(scale, (peak - static) / spread))
        # Feed-forward torque makes up for the lower gains, unless its damping would oscillate
        # through the link; as much again as the motor's own is stable at any delay. A stiffer
        # joint is only weakened, which no delay can make unstable.
        if not at_rest and (1.0 - 2.0 * gain) * kd <= STABLE_DAMPING * joint["brake_gain"]:
            margin = gain * rounding + ROUNDING * peak
            most = peak - gain * spread
            kept = min(max(wanted, -min(down - margin, most)), min(up - margin, most))
            added = kept - gain * wanted
            scale = gain
    _weaken(command, at, pos, scale, added)
    return kind


def _allowed(
    sign: float, distance: float, vel: float, joint: Any, tick: Any, at_rest: bool
) -> tuple[float, float, int]:
    """Towards one end stop: the most torque, the excess of speed, and the limit that sets them."""
    lead = LEAD * tick["horizon"]
    left = max(distance - joint["position_band"], 0.0)
    stoppable = 2.0 * left / (lead + math.sqrt(lead * lead + 4.0 * joint["braking"] * left))
    speed = min(joint["touch_speed"] + stoppable, joint["max_speed"])
    excess = sign * vel - speed
    by_speed = excess / (-SPEED_BAND * speed)
    room = min(max(min(distance / joint["position_band"], by_speed), 0.0), 1.0)
    allowed = room * joint["max_torque"]
    kind = POSITION if room < 1.0 else BY_TORQUE
    load = max(sign * joint["load"] + tick["unknown"] * joint["max_torque"], 0.0)
    step = load + joint["step_gain"] * max(joint["touch_speed"] + left / lead - sign * vel, 0.0)
    if step < allowed and not at_rest:
        allowed = step
        kind = POSITION
    if by_speed < 1.0 and speed >= joint["max_speed"]:
        kind = BY_SPEED
    return allowed, excess, kind


def _fitting(push: float, allowed: float) -> float:
    """The largest factor, up to 1, with which a torque in one direction fits."""
    if push <= allowed:
        return 1.0
    return allowed / push if push < math.inf else 0.0


def _rounding(command: Floats, at: int, pos: float, vel: float) -> float:
    """N m by which a motor's sum may differ from ours; infinite where it could overflow."""
    for row in range(len(command)):
        if abs(command[row, at]) >= ABSURD:
            return math.inf
    spring = command[KP, at] * (abs(command[TARGET_POS, at]) + abs(pos))
    damper = command[KD, at] * (abs(command[TARGET_VEL, at]) + abs(vel))
    rounding: float = ROUNDING * (spring + damper + abs(command[TORQUE, at]))
    return rounding


def _weaken(command: Floats, at: int, pos: float, scale: float, added: float) -> None:
    command[TORQUE, at] = scale * command[TORQUE, at] + added
    command[KP, at] *= scale
    command[KD, at] *= scale
    # In single precision, zero gains times such a target are still NaN.
    if max(abs(command[TARGET_POS, at]), abs(command[TARGET_VEL, at])) >= ABSURD:
        command[TARGET_POS, at] = pos
        command[TARGET_VEL, at] = 0.0
