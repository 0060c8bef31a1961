"""The base's velocity and position, from the IMU and the legs."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.estimation.legs import Legs
from simreal_deploy.estimation.signal_source import SignalSource
from simreal_deploy.estimation.stance import BRUSH, STEP, Stance
from simreal_deploy.estimation.support import Support
from simreal_deploy.estimation.velocity_filter import Vector, VelocityFilter
from simreal_deploy.robot.feet import Foot, find_feet
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction, inverse, rotate
from simreal_deploy.robot.state import RobotState, state_layout

NEEDS = ("joint_pos", "joint_vel", "base_quat", "base_ang_vel", "base_lin_acc")
LEG_PERIOD = 0.008  # s: a dozen looks at the shortest stance
MAX_GAP = 0.05  # s over which one reading of the accelerometer may be held
ABSURD = 1e5  # the length of all readings together, in SI units
MAX_ACCEL = 500.0  # m/s^2, beyond any IMU's range

MAX_REBOUND = 0.2  # m/s
SLIP = 2.0  # standard deviations of disagreement at which a foot's variance is doubled
GATE = 5.0  # standard deviations from which a foot counts as sliding
MAX_SLIDE = 0.3  # s for which all loaded feet may disagree before the filter takes the blame

HELD_NOISE = 0.3  # m/s, of taking a robot that is off its feet to be at rest
STILL = 0.02  # m/s: a gyro's bias, times a leg's length, stays below it
SETTLING = 0.2  # s


def estimator_for(robot: Robot, signals: Collection[str], period: float) -> SignalSource | None:
    """The estimator, if it is wanted and can work. `signals` are those that others supply.

    Where the robot file asks for one that cannot work, that is an error.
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
        if not wanted:  # a mistake in `feet` has shown, in simulation already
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
    """Follows the accelerometer at each tick, and corrects by the feet that bear weight."""

    signals = frozenset({"base_lin_vel", "base_pos"})

    def __init__(self, robot: Robot, feet: Sequence[Foot], period: float, *, torques: bool) -> None:
        note = (
            f"base velocity is estimated from the IMU and the feet {listed(f.name for f in feet)}"
        )
        self.assumptions = [
            note + ("; `odom.feet` sets others" if robot.file.odom.feet is None else "")
        ]
        if not torques:
            self.assumptions.append(
                "the driver reports no torques, so the lowest feet are taken to be on the ground"
            )
        self.filter = VelocityFilter()
        self._legs = Legs(robot, feet)
        self._torques = torques
        self._due = LEG_PERIOD - period / 2
        self._max_gap = max(MAX_GAP, 2.5 * period)
        self._inputs = slice(state_layout(len(robot.joint_names))["base_lin_acc"].stop)
        self._time = self._looked = -math.inf
        self._stances = [Stance() for _ in feet]
        self._support = Support()
        self._slide = self._pace = self._rebound = 0.0
        self._velocity: Vector = (0.0, 0.0, 0.0)
        self._position: list[float] = []

    @property
    def held(self) -> bool:
        """The robot hangs, lies or is carried."""
        return self._support.held

    @property
    def footed(self) -> bool:
        """Some foot has been on the ground for longer than a brush."""
        return any(stance.age > BRUSH for stance in self._stances)

    def update(self, state: RobotState, now: float) -> None:
        """A reading that makes no sense is passed over, and the last estimate stands."""
        w, x, y, z = state.base_quat.tolist()
        norm = math.hypot(w, x, y, z)
        accel = state.base_lin_acc.tolist()
        # Each comparison is false for NaN.
        sound = 0.5 < norm < 2 and math.hypot(*accel) < MAX_ACCEL and math.isfinite(now)
        if sound and math.hypot(*state.data[self._inputs].tolist()) < ABSURD:
            self._advance(state, (w / norm, x / norm, y / norm, z / norm), accel, now)
        state.base_lin_vel[:] = self._velocity
        state.base_pos[:] = self._position or 0.0

    def _advance(self, state: RobotState, quat: Vector, accel: Vector, now: float) -> None:
        dt = now - self._time
        self._time = now
        if 0 <= dt <= self._max_gap:
            self.filter.predict(quat, accel, dt)
        else:
            self.filter.forget()
            dt = 0.0
            self._looked = -math.inf
        if (elapsed := now - self._looked) >= max(self._due, 1e-4):
            self._looked = now
            self._look(state, quat, elapsed)
        velocity = self.filter.velocity
        position = self._position
        self._velocity = rotate(inverse(quat), velocity)
        fading = min(dt / SETTLING, 1.0)
        self._pace += fading * (math.hypot(*velocity) - self._pace)
        if self._support.held:  # so that it is at its height when it is set down
            position[2] += fading * (self._legs.height - position[2])
        elif self._pace > STILL:
            for axis in range(3):
                position[axis] += velocity[axis] * dt

    def _look(self, state: RobotState, quat: Vector, elapsed: float) -> None:
        # Some drivers fill in zeros for torques that their motors do not report.
        torques = self._torques and bool(np.count_nonzero(state.joint_torque))
        up = np.negative(gravity_direction(quat))
        support = self._support
        footings = self._legs.read(state, up, elapsed, support.share if torques else None)
        self._position = self._position or [0.0, 0.0, self._legs.height]
        elapsed = elapsed if math.isfinite(elapsed) else LEG_PERIOD
        loaded = []
        for stance, footing in zip(self._stances, footings, strict=True):
            u, v, w = rotate(quat, footing.velocity)
            rebound = self._rebound + stance.follow(
                footing.load, self.filter.velocity[2] - w, elapsed
            )
            self._rebound = max(-MAX_REBOUND, min(MAX_REBOUND, rebound))
            if stance.age:
                w += self._rebound * (stance.age < STEP)
                loaded.append(((u, v, w), stance.variance(footing)))
        was_held = support.held
        felt = float(up.dot(state.base_lin_acc)) / GRAVITY
        on_feet = sum(footing.load for footing in footings) / len(footings) if torques else felt
        support.follow(on_feet, felt, elapsed, touching=self.footed)
        if support.held != was_held:
            self.filter.forget()
        if support.held:
            self._rebound = 0.0
            self.filter.correct(quat, (0.0, 0.0, 0.0), HELD_NOISE**2)
        elif loaded:
            self._slide = 0.0 if self._stand_on(loaded, quat) else self._slide + elapsed
            if self._slide > MAX_SLIDE:
                self.filter.forget()

    def _stand_on(self, loaded: Sequence[tuple[Vector, float]], quat: Vector) -> bool:
        """Correct by the weighted mean of these velocities. False if all the feet seem to slide."""
        x = y = z = total = 0.0
        for (u, v, w), variance in loaded:
            error = math.dist((u, v, w), self.filter.velocity)
            surprise = error / math.sqrt(variance + self.filter.variance)
            if surprise < GATE:
                weight = 1 / (variance * (1 + (surprise / SLIP) ** 2))
                x = x + weight * u
                y = y + weight * v
                z = z + weight * w
                total = total + weight
        if total:
            self.filter.correct(quat, (x / total, y / total, z / total), 1 / total)
        return total > 0
