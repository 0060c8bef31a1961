"""Logs of a tiny robot in a hidden world, recorded on the plant as a driver would."""

from pathlib import Path

import numpy as np

from simreal_deploy import RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import KD, KP, TARGET_POS, MotorCommand
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from support import robots

SIGNALS = ("joint_pos", "joint_vel", "joint_torque")


def coarse(folder, model=robots.ARM):
    """With steps of 10 ms, which are quick to replay."""
    return robots.write_robot(folder, model.replace('timestep="0.002"', 'timestep="0.01"'))


def record(robot, world=None, seconds=4.0, size=0.15, signals=SIGNALS, *, hung=False):
    plant = Plant(robot, world=parse(World, world or {}))
    time = np.arange(0.0, seconds, plant.period)
    joints = len(robot.joint_names)
    hertz = np.array([0.4, 1.1, 2.3])[:, None, None] * (1.0 + 0.2 * np.arange(joints))
    commands = np.zeros((len(time), 5, joints))
    commands[:, TARGET_POS] = size * np.sin(2 * np.pi * hertz * time[:, None]).sum(axis=0)
    commands[:, KP] = 10.0
    commands[:, KD] = 0.3
    if hung:
        plant.hold(np.array([0.0, 0.0, 2.0, 1.0, 0.0, 0.0, 0.0]), jump=True)
    state = RobotState.zeros(robot)
    rows = {name: [] for name in signals}
    for command in commands:
        plant.read(state)
        for name, values in rows.items():
            values.append(getattr(state, name).copy())
        plant.tick(MotorCommand(command))
    columns = {name: np.array(values) for name, values in rows.items()}
    columns |= {"target_pos": commands[:, TARGET_POS], "kp": commands[:, KP], "kd": commands[:, KD]}
    return Log(path=Path("hidden.npz"), time=time, joint_names=robot.joint_names, columns=columns)


def save(log, path):
    np.savez(path, time=log.time, joint_names=log.joint_names, **log.columns)
    return path
