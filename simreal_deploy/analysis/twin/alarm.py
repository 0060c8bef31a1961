"""Change detection on a twin's gap: warns when the gap is large, or has left its baseline."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction
from simreal_deploy.robot.state import RobotState

# Thresholds are fractions of a joint's torque limit, of the robot's weight (forces), and of the
# weight times the robot's radius of gyration (moments).
LARGE_GAP = 0.25  # twice what motors that are a tenth off give
# Each is at least 1.5 times what new commands and shoves cause in a healthy robot.
JOINT_CHANGE = 0.12
LEVEL_CHANGE = 0.1
WEIGHT_CHANGE = 0.06
MOMENT_CHANGE = 0.06
HYSTERESIS = 0.7  # of a threshold, below which its warning ends
PERSISTENCE = 0.4  # s beyond a threshold: longer than a stumble or a shove shows
VERTICAL = -4  # the place of the base's vertical force in a gap
SETTLING = 1.5  # s for the smoothed gap to form
LEARNING = 1.0  # s after that, from which the baseline is known
MEMORY = 10.0  # s, after which a changed gap has become the baseline
SUSPENDED = 0.5  # of the weight, borne by something other than the feet
FALLEN = 1.0  # rad of tilt
NOMINAL_ACCELERATION = 300.0  # rad/s^2: times its inertia, the scale of a joint with no limit


class GapAlarm:
    """A threshold detector with persistence and hysteresis. Gaps are (count, joints + 6).

    The baseline b is the running mean of the gap g, which after `MEMORY` becomes exponential:

        b <- b + (dt / min(age, MEMORY)) (g - b).

    A warning begins once a component of |g - b| (a change) or of |g| (a large gap) has exceeded its
    threshold for `PERSISTENCE`. It ends when all are below `HYSTERESIS` times their thresholds.
    """

    def __init__(self, robot: Robot, count: int) -> None:
        model = robot.source.model
        self._robot = robot
        inertia = model.dof_M0[model.jnt_dofadr[robot.joint_ids]]
        limits = np.where(
            np.isfinite(robot.max_torque), robot.max_torque, NOMINAL_ACCELERATION * inertia
        )
        mass = float(model.body_subtreemass[robot.root_body])
        self.weight = mass * GRAVITY
        radius = 1.0
        if robot.floating:
            first = model.body_dofadr[robot.root_body]
            radius = float(np.sqrt(model.dof_M0[first + 3 : first + 6].sum() / mass))
        self.scale: Floats = np.concatenate([limits, np.repeat([1.0, radius], 3) * self.weight])
        of_base = [LEVEL_CHANGE, LEVEL_CHANGE, WEIGHT_CHANGE, *[MOMENT_CHANGE] * 3]
        changes = np.array([JOINT_CHANGE] * len(limits) + of_base)
        self._thresholds = np.array([changes * self.scale, LARGE_GAP * self.scale])
        self.baseline: Floats = np.zeros((count, len(self.scale)))
        self._age = np.zeros(count)
        self._time_beyond = np.zeros((2, count))
        self._lost_time = np.zeros(count)
        self.warnings = [""] * count
        self.upright: Flags = np.ones(count, bool)
        """Where the robot is neither held nor fallen."""

    @property
    def telling(self) -> Flags:
        """(count,) where the gap reflects the robot's dynamics."""
        return self.upright & (self._lost_time <= 0)

    def mark_lost(self, where: Flags) -> None:
        """Restarts the detection for twins that have diverged or lost their robots."""
        self._lost_time[where] = SETTLING
        self._restart(where)

    def _restart(self, where: Flags) -> None:
        self._age[where] = 0.0
        self._time_beyond[:, where] = 0.0

    def update(self, gap: Floats, untuned: Floats, measured: RobotState, elapsed: float) -> None:
        """Changes are sought in `untuned`, the gap of a twin that no estimate has moved."""
        held = fallen = np.zeros(len(gap), bool)
        if self._robot.floating:
            held = untuned[:, VERTICAL] > SUSPENDED * self.weight * np.where(
                self.upright, 1.0, HYSTERESIS
            )
            up = -self._robot.imu_up @ np.array(gravity_direction(measured.base_quat.T))
            fallen = up < np.cos(FALLEN)
        self.upright = ~(held | fallen)
        self._age += elapsed
        self._lost_time -= elapsed
        self._restart(~self.upright)
        averaging_time = np.clip(self._age - SETTLING, elapsed, MEMORY)
        self.baseline += (elapsed / averaging_time)[:, None] * (untuned - self.baseline)
        change = (untuned - self.baseline) * (self._age > SETTLING + LEARNING)[:, None]
        both = np.array([change, gap * (self._age > SETTLING)[:, None]])
        worst = np.abs(both / self._thresholds[:, None]).max(axis=2)
        beyond = worst > np.where(self._time_beyond > PERSISTENCE, HYSTERESIS, 1.0)
        self._time_beyond = (self._time_beyond + elapsed) * beyond
        changed, large = self._time_beyond > PERSISTENCE
        self.warnings = [""] * len(gap)
        for at in np.flatnonzero(changed | large | ~self.upright | (self._lost_time > 0)).tolist():
            if fallen[at]:
                text = "the robot has fallen or is on its side, so the gap says little"
            elif self._lost_time[at] > 0:
                text = "the twin lost the robot and was put back; check the model and the gains"
            elif held[at]:
                fraction = min(untuned[at, VERTICAL] / self.weight, 1.0)
                text = f"the robot is held or lifted: {fraction:.0%} of its weight is off its feet"
            elif changed[at]:
                cause = self._describe(change[at], self._thresholds[0], "before")
                text = f"the gap has changed: {cause}"
            else:
                cause = self._describe(gap[at], self._thresholds[1], "its model")
                text = f"the gap is large: {cause}"
            self.warnings[at] = text

    def _describe(self, gap: Floats, thresholds: Floats, than: str) -> str:
        """A load on the base shows in the legs too, so the base is named first."""
        fractions = np.abs(gap / thresholds)
        names = self._robot.joint_names
        x, y, z, *torque = gap[-6:].tolist()
        if fractions[VERTICAL] > HYSTERESIS:
            way = "heavier" if z < 0 else "lighter"
            return (
                f"the robot acts {abs(z) / GRAVITY:.1f} kg {way} than {than}; "
                "look for a payload or a tether, or for weak motors"
            )
        if fractions[-6:VERTICAL].max() > HYSTERESIS:
            return f"{np.hypot(x, y):.0f} N push or drag the base; look for a tether or an obstacle"
        if (at := int(fractions.argmax())) >= len(names):
            axis = at - len(names) - 3
            return (
                f"{torque[axis]:+.2g} N m turn the base about its {'xyz'[axis]} axis; "
                "look for a shifted load or a weak leg"
            )
        unit = "N" if self._robot.slides[at] else "N m"
        return (
            f"{gap[at]:+.2g} {unit} act on {names[at]}; "
            "look for a load, a contact, friction or a weak motor"
        )
