"""Fits a small arm in hidden worlds, and counts how often the 90% intervals hold the truth.

Besides white noise on the encoders, a slowly wandering torque that is in no log pushes each
joint. That makes the errors of a replay strongly autocorrelated, as they are on a real robot.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.command import KD, KP, TARGET_POS, TORQUE, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.identify import identify

ARM = """
<mujoco>
  <option timestep="0.005"/>
  <default><joint axis="0 1 0" armature="0.02"/><geom type="capsule" size="0.02"/></default>
  <worldbody><body name="upper" pos="0 0 1">
    <joint name="shoulder"/><geom fromto="0 0 0 0.3 0 0" mass="0.5"/>
    <body name="lower" pos="0.3 0 0">
      <joint name="elbow"/><geom fromto="0 0 0 0.2 0 0" mass="0.3"/>
    </body>
  </body></worldbody>
  <actuator>
    <motor joint="shoulder" ctrlrange="-10 10"/><motor joint="elbow" ctrlrange="-5 5"/>
  </actuator>
</mujoco>
"""
JOINT = {
    "armature": {"uniform": [0.005, 0.04]},
    "damping": {"uniform": [0.05, 0.4]},
    "friction": {"uniform": [0.05, 0.4]},
    "position_noise": 0.001,
    "velocity_noise": 0.02,
}
HIDDEN = {"command_delay": {"choice": [0.005, 0.01, 0.015, 0.02]}, "joints": {".*": JOINT}}
KEYS = ("joints.armature", "joints.damping", "joints.friction", "command_delay")
DURATION, GAINS = 12.0, (15.0, 0.5)  # s; kp and kd
WANDER, WANDER_TIME = 0.05, 0.2  # N m; s


def record(plant: Plant, seed: int) -> Log:
    random = np.random.default_rng(seed)
    robot = plant.robot
    times = np.arange(0.0, DURATION, plant.period)
    waves = random.uniform(0.2, 3.0, (4, 1, 2)) * times[:, None] + random.random((4, 1, 2))
    commands = np.zeros((len(times), 5, 2))
    commands[:, TARGET_POS] = 0.1 * np.sin(2 * np.pi * waves).sum(axis=0)
    commands[:, KP], commands[:, KD] = GAINS
    memory = np.exp(-plant.period / WANDER_TIME)
    kicks = random.normal(0.0, WANDER * np.sqrt(1.0 - memory**2), (len(times), 2))
    commands[:, TORQUE] = lfilter([1.0], [1.0, -memory], kicks, axis=0)
    plant.begin(commands[0, TARGET_POS], [seed])
    state = RobotState.zeros(robot)
    rows = []
    for command in commands:
        plant.read(state)
        rows.append([state.joint_pos.copy(), state.joint_vel.copy()])
        plant.tick(MotorCommand(command))
    columns = dict(zip(("joint_pos", "joint_vel"), np.swapaxes(rows, 0, 1), strict=True))
    columns |= {"target_pos": commands[:, TARGET_POS], "kp": commands[:, KP], "kd": commands[:, KD]}
    return Log(
        path=Path(f"world {seed}"), time=times, joint_names=robot.joint_names, columns=columns
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    given = parser.parse_args()
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "arm.xml").write_text(ARM)
        robot = Robot.load(path)
    plant = Plant(robot, world=parse(World, HIDDEN))
    rows = []
    for seed in range(given.first_seed, given.first_seed + given.worlds):
        problem = Problem(logs=[record(plant, seed)], given_robot=robot, words=KEYS)
        fit = identify(problem, FitContext(robot))[1]
        truth = np.concatenate([plant.draw[key].ravel() for key in KEYS])
        low, high = fit.uncertainty.low, fit.uncertainty.high
        held = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
        rows.append([held, np.square(fit.values - truth), (high - low) / 2])
    shares, squares, reaches = np.mean(rows, axis=0)
    for label, share, square, reach in zip(fit.space.labels, shares, squares, reaches, strict=True):
        print(f"{label:<28} held {share:4.0%}  RMS error {square**0.5:.2g}  half width {reach:.2g}")
    print(f"all: {shares.mean():.0%}, in {time.process_time() - start:.0f} s of CPU")


if __name__ == "__main__":
    main()
