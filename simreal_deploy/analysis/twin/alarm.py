"""Says when a twin's gap is large, or has changed."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction
from simreal_deploy.robot.state import RobotState

# Shares of a joint's torque limit, of the robot's weight, and of the weight at the robot's radius.
LARGE = 0.25  # twice what motors that are a tenth off give
# Each is at least half as much again as new commands and shoves bring about in a sound robot.
JOINT_CHANGE = 0.12
LEVEL_CHANGE = 0.1
WEIGHT_CHANGE = 0.06
MOMENT_CHANGE = 0.06
CLEARED = 0.7  # of a threshold, below which its warning ends
PERSISTENCE = 0.4  # s beyond a threshold: longer than a stumble or a shove shows
SETTLING = 1.5  # s for the smoothed gap to form
LEARNING = 1.0  # s after that, from which the usual gap is known
MEMORY = 10.0  # s, after which a changed gap has become the usual one
HELD = 0.5  # of the weight, borne by something other than the feet
FALLEN = 1.0  # rad of tilt
UNLIMITED = 300.0  # rad/s^2: a joint without a torque limit is sized by what gives it this


class GapAlarm:
    """Gaps are (count, joints + 6), as a `Tracker` has them."""

    def __init__(self, robot: Robot, count: int) -> None:
        model = robot.source.model
        self._robot = robot
        inertia = model.dof_M0[model.jnt_dofadr[robot.joint_ids]]
        limits = np.where(np.isfinite(robot.max_torque), robot.max_torque, UNLIMITED * inertia)
        mass = float(model.body_subtreemass[robot.root_body])
        self.weight = mass * GRAVITY
        radius = 1.0
        if robot.floating:
            first = model.body_dofadr[robot.root_body]
            radius = float(np.sqrt(model.dof_M0[first + 3 : first + 6].sum() / mass))
        self.scale: Floats = np.concatenate([limits, np.repeat([1.0, radius], 3) * self.weight])
        of_base = [LEVEL_CHANGE, LEVEL_CHANGE, WEIGHT_CHANGE, *[MOMENT_CHANGE] * 3]
        changes = np.array([JOINT_CHANGE] * len(limits) + of_base)
        self._thresholds = np.array([changes * self.scale, LARGE * self.scale])
        self.usual: Floats = np.zeros((count, len(self.scale)))
        self._age = np.zeros(count)
        self._beyond = np.zeros((2, count))
        self._lost = np.zeros(count)
        self.warnings = [""] * count
        self.upright: Flags = np.ones(count, bool)
        """Where the robot is neither held nor fallen."""

    @property
    def telling(self) -> Flags:
        """Where the gap tells of the robot's dynamics."""
        return self.upright & (self._lost <= 0)

    def lose(self, where: Flags) -> None:
        """These twins have blown up or lost their robots, and begin again."""
        self._lost[where] = SETTLING
        self._relearn(where)

    def _relearn(self, where: Flags) -> None:
        self._age[where] = self._beyond[:, where] = 0.0

    def update(self, gap: Floats, untuned: Floats, measured: RobotState, elapsed: float) -> None:
        """Changes are sought in `untuned`, the gap of a twin that no estimate has moved."""
        held = fallen = np.zeros(len(gap), bool)
        if self._robot.floating:
            held = untuned[:, -4] > HELD * self.weight * np.where(self.upright, 1.0, CLEARED)
            up = -self._robot.imu_up @ np.array(gravity_direction(measured.base_quat.T))
            fallen = up < np.cos(FALLEN)
        self.upright = ~(held | fallen)
        self._age += elapsed
        self._lost -= elapsed
        self._relearn(~self.upright)
        known = np.clip(self._age - SETTLING, elapsed, MEMORY)
        self.usual += (elapsed / known)[:, None] * (untuned - self.usual)
        change = (untuned - self.usual) * (self._age > SETTLING + LEARNING)[:, None]
        both = np.array([change, gap * (self._age > SETTLING)[:, None]])
        worst = np.abs(both / self._thresholds[:, None]).max(axis=2)
        beyond = worst > np.where(self._beyond > PERSISTENCE, CLEARED, 1.0)
        self._beyond = (self._beyond + elapsed) * beyond
        changed, large = self._beyond > PERSISTENCE
        self.warnings = [""] * len(gap)
        for at in np.flatnonzero(changed | large | ~self.upright | (self._lost > 0)).tolist():
            if fallen[at]:
                text = "the robot has fallen or is on its side, so the gap says little"
            elif self._lost[at] > 0:
                text = "the twin lost the robot and was put back; check the model and the gains"
            elif held[at]:
                share = min(untuned[at, -4] / self.weight, 1.0)
                text = f"the robot is held or lifted: {share:.0%} of its weight is off its feet"
            elif changed[at]:
                text = (
                    f"the gap has changed: {self._words(change[at], self._thresholds[0], 'before')}"
                )
            else:
                text = f"the gap is large: {self._words(gap[at], self._thresholds[1], 'its model')}"
            self.warnings[at] = text

    def _words(self, gap: Floats, thresholds: Floats, than: str) -> str:
        """A load on the base shows in the legs too, so the base is named first."""
        shares = np.abs(gap / thresholds)
        names = self._robot.joint_names
        x, y, z, *torque = gap[-6:].tolist()
        if shares[-4] > CLEARED:
            way = "heavier" if z < 0 else "lighter"
            return (
                f"the robot acts {abs(z) / GRAVITY:.1f} kg {way} than {than}; "
                "look for a payload or a tether, or for weak motors"
            )
        if shares[-6:-4].max() > CLEARED:
            return f"{np.hypot(x, y):.0f} N push or drag the base; look for a tether or an obstacle"
        if (at := int(shares.argmax())) >= len(names):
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
