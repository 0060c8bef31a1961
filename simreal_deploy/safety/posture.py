"""Watches how a legged robot stands: on its feet, lifted off them, or collapsed."""

import math

import numpy as np

from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.legs import Legs
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.safety.profile import Profile

PERIOD = 0.05  # s between estimates, each on the mean torque since the last
SUPPORT_TIME = 0.4  # s of the low-pass filter: over a step, any gait carries the whole weight
# Fractions of the weight. They are far from 1, since motors misjudge their torque.
CARRIED = 0.7
UNLOADED = 0.35
LIFTED_TIME = 1.0  # s; no jump lasts that long
COLLAPSED_TIME = 1.0  # s


class PostureMonitor:
    """For one robot. Without `legs`, it takes the robot to be standing at all times."""

    def __init__(self, robot: Robot, traits: DriverTraits, legs: Legs | None) -> None:
        self._settings = robot.file.guard
        self._legs = legs
        self._measured_torque = "joint_torque" in traits.signals
        self.senses_load = not traits.position_only
        """A position servo's torque is known too roughly."""
        self._torque = np.zeros(len(robot.joint_names))
        self._speed = np.zeros_like(self._torque)
        self._ticks = 0
        self._last = -math.inf
        self.support = self.mean_support = 1.0
        """The fraction of the weight on the feet: the newest, and through the filter."""
        self._height = self._standing = self._least = 0.0
        self._has_carried = False
        self._loaded = self._upright = 0.0  # when it last was

    def begin(self, now: float, profile: Profile, stand: MotorCommand) -> None:
        """A policy takes over."""
        self._standing = self._legs.height(stand.target_pos) if self._legs else 0.0
        self._least = self._settings.min_height * profile.motion_height * self._standing
        self._upright = now

    def forget(self, now: float) -> None:
        """A run begins, perhaps in a gantry."""
        self._loaded = now
        self._has_carried = False

    def update(self, now: float, state: RobotState, command: MotorCommand) -> None:
        """Call it at each tick with a trusted state. `command` is the one in force."""
        self._torque += state.joint_torque if self._measured_torque else command.total_torque(state)
        self._speed += state.joint_vel
        self._ticks += 1
        if now - self._last < PERIOD:
            return
        self._last = now
        if self._legs:
            means = self._speed / self._ticks, self._torque / self._ticks
            self._height, support = self._legs.posture(state.joint_pos, *means, state.base_quat)
            self.support = support if self.senses_load else 1.0
        self._torque[:] = self._speed[:] = 0.0
        self._ticks = 0
        self.mean_support += (self.support - self.mean_support) * PERIOD / SUPPORT_TIME
        self._has_carried |= self.mean_support > CARRIED
        if self.mean_support >= UNLOADED:
            self._loaded = now
        if self._height >= self._least or not self._least:
            self._upright = now

    @property
    def unloading(self) -> bool:
        """Its feet have carried the robot, and something else is taking the weight."""
        return self._has_carried and self.mean_support < CARRIED

    def hoisted(self, now: float) -> bool:
        """Its feet have carried the robot, and now something else does.

        Readings that never showed its weight may be wrong, or it is still in its gantry.
        """
        return self._has_carried and now - self._loaded > LIFTED_TIME

    def fault(self, now: float) -> Fault | None:
        if now - self._upright > COLLAPSED_TIME:
            heights = f"{self._height:.2f} m above its feet, and stands at {self._standing:.2f} m"
            return Fault(Cause.COLLAPSE, f"the base is {heights}")
        if self.hoisted(now) and self._settings.watch_lifting:
            load = max(self.mean_support, 0.0)
            return Fault(Cause.LIFTED, f"its feet carry {load:.0%} of its weight")
        return None
