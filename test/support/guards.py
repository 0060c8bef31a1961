"""A guard on a bench: the test sets the state, and time passes only in `tick`."""

import numpy as np

from simreal_deploy import MotorCommand, RobotState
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
    return Profile(period=0.02, stand=dict.fromkeys(robot.joint_names, (pose, 20, 1)), **settings)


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
        self.guard.adopt(profile(robot, pose, **settings))
        self.tick()

    def tick(self):
        self.now += PERIOD
        if self.fresh:
            self.state.time = self.now
        if self.noisy:
            self.state.joint_torque = self.state.base_lin_acc = np.sin(self.now)
        self.guard.sense(self.now, self.state)
        if self.answer is not None:
            self.guard.submit(self.answer)
        return self.guard.step()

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
