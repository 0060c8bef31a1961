"""Fits hidden worlds that each have an effect outside the fit, and counts how often the 90%
intervals hold the truth.

A small arm and a hanging Go2 are fitted by least squares, and a walking Go2 by SPI. World k has
effect k of its list, in turn. On the first two, a slowly wandering torque that is in no log also
pushes each joint. That makes a replay's errors strongly autocorrelated, as on a real robot.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path
from typing import Any

import hidden_worlds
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
from simreal_deploy.sysid.core.replayer import HANGING_HEIGHT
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
DURATION = 12.0  # s
GAINS = 20.0, 0.5  # kp and kd
WANDER = 0.05  # N m
WANDER_TIME = 0.2  # s


def between(low: float, high: float) -> dict[str, list[float]]:
    return {"uniform": [low, high]}


def joints(**keys: object) -> dict[str, Any]:
    return {"joints": {".*": keys}}


HIDDEN = {"command_delay": {"choice": [0.01, 0.02]}} | joints(
    armature=between(0.005, 0.04),
    damping=between(0.05, 0.4),
    friction=between(0.05, 0.4),
    position_noise=0.001,
    velocity_noise=0.02,
)
KEYS = ("joints.armature", "joints.damping", "joints.friction", "command_delay")
LINKS = ".*_(hip|thigh|calf)|upper|lower"
# The sizes are about those of the world `harsh`, and owe nothing to the keys' tolerances.
EFFECTS = {
    "tilted IMU": {"imu": {"rotation_error": between(-0.08, 0.08)}},
    "gains": joints(kp_scale=between(0.85, 1.15), kd_scale=between(0.7, 1.3)),
    "link masses": {"bodies": {LINKS: {"mass_scale": between(0.85, 1.15)}}},
    "friction under load": joints(load_friction=between(0.0, 0.15)),
    "weak motors": joints(strength=between(0.75, 1.05)),
    "static friction": joints(static_friction=between(0.0, 0.2)),
    "encoder offsets": joints(encoder_offset=between(-0.03, 0.03)),
    # No fit's consider analysis has any of the rest.
    "backlash": joints(backlash=between(0.0, 0.01)),
    "torque-speed line": joints(no_load_speed=between(15.0, 30.0)),
    "uneven friction": joints(friction=between(0.05, 0.5), damping=between(0.02, 0.2)),
    "slope": {"ground_slope": between(-0.05, 0.05)},
    "pushes and loss": {"push_speed": 0.3, "command_loss": 0.05, "state_loss": 0.05},
}
_MECHANICAL = ("gains", "link masses", "friction under load", "backlash")
_IN_THE_AIR = ("weak motors", "static friction", "torque-speed line")
_ON_THE_GROUND = ("encoder offsets", "uneven friction", "slope", "pushes and loss")
CASES = {
    "arm": (*_MECHANICAL, *_IN_THE_AIR, "encoder offsets"),
    "hanging": ("tilted IMU", *_MECHANICAL, "tilted IMU", *_IN_THE_AIR),
    "walking": ("tilted IMU", *_MECHANICAL, *_ON_THE_GROUND),
}


@functools.cache
def small_arm() -> Robot:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "arm.xml").write_text(ARM)
        return Robot.load(path)


def record(plant: Plant, seed: int) -> Log:
    """Each joint follows four sines, while the base is fixed or hangs."""
    random = np.random.default_rng(seed)
    robot = plant.robot
    size = len(robot.joint_names)
    times = np.arange(0.0, DURATION, plant.period)
    waves = random.uniform(0.2, 3.0, (4, 1, size)) * times[:, None] + random.random((4, 1, size))
    commands = np.zeros((len(times), 5, size))
    commands[:, TARGET_POS] = robot.resting_pose() + 0.08 * np.sin(2 * np.pi * waves).sum(axis=0)
    commands[:, KP], commands[:, KD] = GAINS
    memory = np.exp(-plant.period / WANDER_TIME)
    kicks = random.normal(0.0, WANDER * np.sqrt(1.0 - memory**2), (len(times), size))
    commands[:, TORQUE] = lfilter([1.0], [1.0, -memory], kicks, axis=0)
    signals = ["joint_pos", "joint_vel"]
    if robot.floating:
        signals.append("base_quat")
        base = np.array([[0.0, 0.0, HANGING_HEIGHT, 1.0, *np.zeros(9)]])
        plant.begin(commands[0, TARGET_POS], [seed], base=base)
        plant.hold(base[:, :7])
    else:
        plant.begin(commands[0, TARGET_POS], [seed])
    state = RobotState.zeros(robot)
    rows = []
    for command in commands:
        plant.read(state)
        rows.append([getattr(state, name).copy() for name in signals])
        plant.tick(MotorCommand(command))
    columns = dict(zip(signals, map(np.array, zip(*rows, strict=True)), strict=True))
    columns |= {"target_pos": commands[:, TARGET_POS], "kp": commands[:, KP], "kd": commands[:, KD]}
    return Log(
        path=Path(f"world {seed}"), time=times, joint_names=robot.joint_names, columns=columns
    )


def trial(case: str, seed: int) -> dict[str, Any]:
    """As `hidden_worlds.trial`, with the name of the effect that the fit lacks."""
    effect = CASES[case][seed % len(CASES[case])]
    known = parse(World, hidden_worlds.HIDDEN if case == "walking" else HIDDEN)
    world = World.of([*known.entries(), *parse(World, EFFECTS[effect]).entries()])
    if case == "walking":
        (log,) = hidden_worlds.make_logs([seed], duration=DURATION, worlds=world)
        return hidden_worlds.trial(seed, log, worlds=world) | {"effect": effect}
    robot = small_arm() if case == "arm" else hidden_worlds.subject().robot
    words = KEYS if case == "arm" else (*KEYS, "joints.encoder_offset")
    plant = Plant(robot, world=world)
    problem = Problem(logs=[record(plant, seed)], given_robot=robot, words=words, effort=0.1)
    began = time.process_time()
    fit = identify(problem, FitContext(robot), "least-squares")[1]
    cpu = time.process_time() - began
    truth = np.concatenate([plant.draw[key].ravel() for key in words])
    return hidden_worlds.beside_truth(fit, truth) | {"cpu": cpu, "effect": effect}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--worlds", type=int, default=20)
    parser.add_argument(
        "--first-seed", type=int, default=500, help="lower ones served in development"
    )
    given = parser.parse_args()
    trials = []
    for seed in range(given.first_seed, given.first_seed + given.worlds):
        trials.append(trial(given.case, seed))
        held = hidden_worlds.held(trials[-1:]).mean()
        print(f"world {seed}, with {trials[-1]['effect']}: {held:.0%} held", flush=True)
    print(hidden_worlds.summary(trials))


if __name__ == "__main__":
    main()
