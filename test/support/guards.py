"""A guard on a bench: the test sets the state, and time passes only in `tick`."""

import numpy as np

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.robot.legs import legs_of
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.profile import Profile

PERIOD = 0.01


def motor_command(robot, **rows):
    command = MotorCommand.zeros(len(robot.joint_names))
    for name, value in rows.items():
        setattr(command, name, value)
    return command


def profile(robot, pose=0.0, **settings):
    """A policy at 50 Hz, with kp 20 and kd 1."""
    pose = np.broadcast_to(pose, len(robot.joint_names)).tolist()
    stand = {name: (at, 20, 1) for name, at in zip(robot.joint_names, pose, strict=True)}
    return Profile(period=0.02, stand=stand, **settings)


def pitched(angle):
    return [np.cos(angle / 2), 0, np.sin(angle / 2), 0]


class Bench:
    def __init__(self, robot, pose=0.0, **settings):
        self.robot = robot
        self.guard = Guard(robot, DriverTraits(PERIOD))
        self.state = RobotState.zeros(robot)
        self.now = 0.0
        self.answer = motor_command(robot, target_pos=pose, kp=20, kd=1)
        """What the policy sends at each tick; None for silence."""
        self.fresh = self.noisy = True
        self.load = 1.0
        """The fraction of a legged robot's weight that its torques show its feet to carry."""
        self.follows = False
        """The joints are wherever the last command's targets were."""
        self._legs = legs_of(robot)
        self._posed = None
        self.guard.adopt(profile(robot, pose, **settings))
        self.tick()

    def tick(self):
        self.now += PERIOD
        if self.fresh:
            self.state.time = self.now
        if self.noisy:
            self.state.base_lin_acc = np.sin(self.now)
            self.state.joint_torque = self._torque()
        self.guard.sense(self.now, self.state)
        if self.answer is not None:
            self.guard.submit(self.answer)
        command = self.guard.step()
        if self.follows:
            self.state.joint_pos = command.target_pos
        return command

    def _torque(self):
        pose = self.state.joint_pos
        if self._legs is None or not np.isfinite(pose).all():
            return np.sin(self.now)
        if not np.array_equal(pose, self._posed):
            self._posed = pose.copy()
            self._hanging = self._legs.gravity_torque(pose, np.array([1.0, 0, 0, 0]))
            self._carrying = self._legs.standing_torque(pose) - self._hanging
        return self._hanging + self.load * self._carrying + 1e-3 * np.sin(self.now)

    def until(self, holds, within=10.0):
        """Gives the s that have passed."""
        began = self.now
        while not holds(self.guard):
            assert self.now - began < within, "it never came to that"
            self.tick()
        return self.now - began

    def wait(self, duration):
        """The last command of that time."""
        return [self.tick() for _ in range(round(duration / PERIOD))][-1]

    def enter(self, mode):
        if mode == "fault":
            self.state.joint_fault[0] = 1
            self.tick()
            self.state.joint_fault[0] = 0
        if mode in ("stand", "run"):
            self.guard.stand()
            self.wait(self.guard.ramp.duration + 0.31)
        if mode == "run":
            self.guard.start()
        self.tick()
        assert self.guard.mode.value == mode
        return self


TWIST = [(-1, 1)] * 3
BENT = [-0.4, 0.8, -0.4, 0.8, 0.0]
"""The biped's standing pose."""


def standing(robot, pose=None, mode="run", **settings):
    """A legged robot in its policy's pose. The policy follows velocities, unless told not to."""
    pose = robot.resting_pose() if pose is None else np.array(pose)
    bench = Bench(robot, pose, **{"twist_range": TWIST, **settings})
    bench.state.joint_pos = pose
    bench.tick()
    return bench.enter(mode)
