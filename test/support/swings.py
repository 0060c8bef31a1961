"""Logs of a simulated arm that follows random sums of sines, behind the guard's limits."""

from pathlib import Path

import numpy as np

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import Plant

POLICY_PERIOD = 0.02
SIGNALS = ("joint_pos", "joint_vel", "joint_torque")
COMMANDS = ("target_pos", "target_vel", "torque", "kp", "kd")


def swing(robot, world, runs, seconds, seed=0, kp=20.0, kd=0.8, reach=0.25):
    """A log a run, and the world's draw, which has a row for each."""
    plant = Plant(robot, runs, world=world)
    random = np.random.default_rng(seed)
    rest = robot.resting_pose()
    joints = len(robot.joint_names)
    plant.begin(rest, [(seed, run) for run in range(runs)])
    rates = 2 * np.pi * random.uniform(0.2, 2.5, (4, runs, joints))
    sizes = reach * random.uniform(-1.0, 1.0, rates.shape)
    state = RobotState.zeros(robot, (runs,))
    wanted = MotorCommand.zeros(runs, joints)
    wanted.kp, wanted.kd = kp, kd
    limits = Limits(robot, (runs,))
    rows = []
    times = plant.period * np.arange(round(seconds / plant.period))
    for held in POLICY_PERIOD * np.floor(times / POLICY_PERIOD + 1e-9):
        plant.read(state)
        wanted.target_pos = rest + (sizes * np.sin(rates * held)).sum(axis=0)
        applied = limits.apply(wanted, state)
        rows.append(np.array([*(getattr(state, name) for name in SIGNALS), *applied.data]))
        plant.tick(applied)
    logs = [
        Log(
            path=Path(f"run{at}.npz"),
            time=times,
            joint_names=list(robot.joint_names),
            columns=dict(zip((*SIGNALS, *COMMANDS), columns, strict=True)),
        )
        for at, columns in enumerate(np.array(rows).transpose(2, 1, 0, 3))
    ]
    return logs, plant.draw


def save(log, folder):
    path = folder / log.path.name
    np.savez(path, time=log.time, joint_names=log.joint_names, **log.columns)
    return path
