import numpy as np
import pytest

from simreal_deploy.common.schema import parse
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.methods.spi.footing import SENSED
from simreal_deploy.sysid.methods.spi.walks import record_walks

HIDDEN = {
    "command_delay": 0.012,
    "bodies": {"base": {"added_mass": 2.5}},
    "joints": {".*": {"strength": 0.85, "position_noise": 0.001, "velocity_noise": 0.1}},
    "imu": {"orientation_noise": 0.002, "gyro_noise": 0.02, "accel_noise": 0.2},
}


@pytest.fixture(scope="session")
def walker():
    return PolicyUnderTest(Sources("go2_walk", "go2"))


@pytest.fixture(scope="session")
def walk(walker):
    """4 s in a hidden world, with the true base_lin_vel and base_pos as a simulator's bag has."""
    rollout = BatchRollout(walker, parse(World, HIDDEN), [0])
    commands = np.array([[[0.6, 0.0, 0.5], [-0.3, 0.3, -0.6]]])
    return record_walks(rollout, commands, 4.0, (*SENSED, "base_lin_vel", "base_pos"))[0]
