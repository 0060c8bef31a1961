"""Estimates the base's velocity and position by fusing the IMU with leg odometry."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.estimation.contact import MAX_STANCE, MIN_STANCE, StancePhase, SupportDetector
from simreal_deploy.estimation.leg_odometry import LegOdometry
from simreal_deploy.estimation.signal_source import SignalSource
from simreal_deploy.estimation.uncertainty import Drift, Uncertainty
from simreal_deploy.estimation.velocity_filter import Vector, VelocityFilter
from simreal_deploy.robot.feet import Foot, find_feet
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction, inverse, rotate
from simreal_deploy.robot.state import RobotState, state_layout

ESTIMATED = frozenset({"base_lin_vel", "base_pos"})
NEEDS = ("joint_pos", "joint_vel", "base_quat", "base_ang_vel", "base_lin_acc")
LEG_PERIOD = 0.008  # s: a dozen measurements within the shortest stance
MAX_GAP = 0.05  # s over which one reading of the accelerometer may be held
ABSURD = 1e5  # the length of all readings together, in SI units
MAX_ACCEL = 500.0  # m/s^2, beyond any IMU's range

MAX_REBOUND = 0.2  # m/s
CAUCHY_SCALE = 2.0  # standard deviations of innovation at which a foot's variance is doubled
GATE = 5.0  # standard deviations of innovation from which a foot is rejected as slipping
MAX_SLIP_TIME = 0.3  # s for which all loaded feet may be rejected before the filter is reset

SUSPENDED_NOISE = 0.3  # m/s, of the zero-velocity update of a robot that is off its feet
STILL = 0.02  # m/s: a gyro's bias, times a leg's length, stays below it
SETTLING = 0.2  # s


def estimator_for(robot: Robot, signals: Collection[str], period: float) -> SignalSource | None:
    """The estimator, if it is wanted and can work. `signals` are those that other sources supply.

    It is an error if the robot file asks for an estimator that cannot work.
    """
    odom = robot.file.odom
    if not robot.floating or odom.estimate is False:
        return None
    wanted = odom.estimate or "base_lin_vel" not in signals
    if not wanted and odom.feet is None:
        return None
    try:
        with located(robot.path, "odom.feet"):
            feet = find_feet(robot)
        if not wanted:  # `feet` is checked all the same, so that a mistake shows in simulation
            return None
        if missing := [name for name in NEEDS if name not in signals]:
            remedy = "an imu.topic" if missing[0].startswith("base_") else "an odom.topic"
            problem = (
                f"the estimate needs {', '.join(missing)}, which this driver lacks; "
                f"name {remedy}, or set `estimate: false`"
            )
            raise InputError(problem, file=robot.path, field="odom")
    except InputError:
        if odom.estimate or odom.feet is not None:
            raise
        return None
    return Estimator(robot, feet, period, torques="joint_torque" in signals)


class Estimator(SignalSource):
    """Predicts from the accelerometer at each tick, and corrects by the feet in contact.

    The position is the velocity's integral (dead reckoning).
    """

    signals = ESTIMATED

    def __init__(self, robot: Robot, feet: Sequence[Foot], period: float, *, torques: bool) -> None:
        names = listed(foot.name for foot in feet)
        note = f"base velocity is estimated from the IMU and the feet {names}"
        if robot.file.odom.feet is None:
            note += "; `odom.feet` sets others"
        self.assumptions = [note]
        if not torques:
            self.assumptions.append(
                "the driver reports no torques, so the lowest feet are taken to be on the ground"
            )
        self.filter = VelocityFilter()
        self._legs = LegOdometry(robot, feet)
        self._torques = torques
        self._leg_period = LEG_PERIOD - period / 2
        self._max_gap = max(MAX_GAP, 2.5 * period)
        self._inputs = slice(state_layout(len(robot.joint_names))["base_lin_acc"].stop)
        self._time = self._leg_time = -math.inf
        self._stances = [StancePhase() for _ in feet]
        self._support = SupportDetector()
        self._slip_time = self._mean_speed = self._rebound = 0.0
        self._velocity: Vector = (0.0, 0.0, 0.0)
        self._position: list[float] = []
        self._drift = Drift()

    def open(self) -> None:
        self._legs.steps  # noqa: B018 - loaded now, and not at a tick

    @property
    def uncertainty(self) -> Uncertainty:
        return self._drift.uncertainty(self.filter.variance)

    @property
    def held(self) -> bool:
        """Whether the robot hangs, lies or is carried."""
        return self._support.suspended

    @property
    def footed(self) -> bool:
        """Whether any foot has been in contact for longer than `MIN_STANCE`."""
        return any(stance.duration > MIN_STANCE for stance in self._stances)

    def update(self, state: RobotState, now: float) -> None:
        """Fills in `base_lin_vel` and `base_pos`. An invalid reading leaves the last estimate."""
        w, x, y, z = state.base_quat.tolist()
        norm = math.hypot(w, x, y, z)
        accel = state.base_lin_acc.tolist()
        # Each comparison is false for NaN.
        valid = 0.5 < norm < 2 and math.hypot(*accel) < MAX_ACCEL and math.isfinite(now)
        inputs = state.data[self._inputs]
        if valid and np.vdot(inputs, inputs) < ABSURD * ABSURD:
            self._advance(state, (w / norm, x / norm, y / norm, z / norm), accel, now)
        state.base_lin_vel[:] = self._velocity
        state.base_pos[:] = self._position or 0.0

    def _advance(self, state: RobotState, quat: Vector, accel: Vector, now: float) -> None:
        dt = now - self._time
        self._time = now
        if 0 <= dt <= self._max_gap:
            self.filter.predict(quat, accel, dt)
        else:
            self.filter.reset_variance()
            dt = 0.0
            self._leg_time = -math.inf
        if (elapsed := now - self._leg_time) >= max(self._leg_period, 1e-4):
            self._leg_time = now
            self._correct(state, quat, elapsed)
        velocity = self.filter.velocity
        position = self._position
        self._velocity = rotate(inverse(quat), velocity)
        smoothing = min(dt / SETTLING, 1.0)
        self._mean_speed += smoothing * (math.hypot(*velocity) - self._mean_speed)
        suspended = self._support.suspended
        speed = self._mean_speed if self._mean_speed > STILL and not suspended else 0.0
        self._drift.advance(self.filter.variance, speed, dt)
        if suspended:  # so that it is at its height when it is set down
            position[2] += smoothing * (self._legs.height - position[2])
        elif speed:
            for axis in range(3):
                position[axis] += velocity[axis] * dt

    def _correct(self, state: RobotState, quat: Vector, elapsed: float) -> None:
        # Some drivers fill in zeros for torques that their motors do not report.
        torques = self._torques and bool(np.count_nonzero(state.joint_torque))
        up = np.negative(gravity_direction(quat))
        support = self._support
        feet = self._legs.measure(state, up, elapsed, support.fraction if torques else None)
        self._position = self._position or [0.0, 0.0, self._legs.height]
        elapsed = elapsed if math.isfinite(elapsed) else LEG_PERIOD
        loaded = []
        for stance, foot in zip(self._stances, feet, strict=True):
            u, v, w = rotate(quat, foot.velocity)
            foot_speed = self.filter.velocity[2] - w
            rebound = self._rebound + stance.update(foot.load, foot_speed, elapsed)
            self._rebound = max(-MAX_REBOUND, min(MAX_REBOUND, rebound))
            if stance.duration:
                if stance.duration < MAX_STANCE:
                    w += self._rebound
                loaded.append(((u, v, w), stance.variance(foot)))
        was_suspended = support.suspended
        total_force = float(up.dot(state.base_lin_acc)) / GRAVITY
        on_feet = sum(foot.load for foot in feet) / len(feet) if torques else total_force
        support.update(on_feet, total_force, elapsed, touching=self.footed)
        if support.suspended != was_suspended:
            self.filter.reset_variance()
        if support.suspended:
            self._rebound = 0.0
            self.filter.correct(quat, (0.0, 0.0, 0.0), SUSPENDED_NOISE**2)
        elif loaded:
            self._slip_time = 0.0 if self._fuse_feet(loaded, quat) else self._slip_time + elapsed
            if self._slip_time > MAX_SLIP_TIME:
                self.filter.reset_variance()

    def _fuse_feet(self, loaded: Sequence[tuple[Vector, float]], quat: Vector) -> bool:
        """Corrects by the inverse-variance mean of the feet's (velocity, variance) pairs.

        At a Mahalanobis distance d, a foot's variance grows by the factor 1 + (d / CAUCHY_SCALE)^2.
        The foot is rejected from d = GATE. Returns False if every foot is rejected.
        """
        x = y = z = total = 0.0
        for (u, v, w), variance in loaded:
            error = math.dist((u, v, w), self.filter.velocity)
            mahalanobis = error / math.sqrt(variance + self.filter.variance)
            if mahalanobis < GATE:
                weight = 1 / (variance * (1 + (mahalanobis / CAUCHY_SCALE) ** 2))
                x += weight * u
                y += weight * v
                z += weight * w
                total += weight
        if total:
            self.filter.correct(quat, (x / total, y / total, z / total), 1 / total)
        return total > 0
