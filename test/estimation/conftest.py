import numpy as np
import pytest

from simreal_deploy import Robot, RobotState
from simreal_deploy.estimation.estimator import NEEDS, estimator_for
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.sim.plant import Plant


@pytest.fixture(scope="session")
def go2():
    return Robot.load("go2")


@pytest.fixture(scope="session")
def standing(go2):
    """What a Go2 reports once it has settled on its feet."""
    plant = Plant(go2)
    state = RobotState.zeros(go2)
    command = MotorCommand(np.zeros((5, 12)))
    command.target_pos[:] = plant.resting_pose()
    command.kp[:] = 80.0
    command.kd[:] = 2.0
    for _ in range(1500):
        plant.tick(command)
    plant.read(state)
    return state


class Feed:
    """Gives an estimator one state over and over."""

    def __init__(self, robot, state, torques=True):
        signals = {*NEEDS, "joint_torque"} if torques else NEEDS
        self.estimator = estimator_for(robot, signals, 0.002)
        self.state = state.copy()
        self.now = 0.0

    def run(self, seconds, dt=0.002, **changes):
        state = self.state.copy()
        for name, value in changes.items():
            setattr(state, name, value)
        for _ in range(round(seconds / dt)):
            self.now += dt
            # it must not read them
            state.base_lin_vel = np.nan
            state.base_pos = np.nan
            self.estimator.update(state, self.now)
        return state


@pytest.fixture
def feed_of():
    return Feed


@pytest.fixture
def feed(go2, standing):
    feed = Feed(go2, standing)
    feed.run(0.5)
    return feed
