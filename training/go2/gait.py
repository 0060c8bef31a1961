"""Measures a Go2 bundle's gait at fixed commands: the product's runtime and plant, and no guard."""

import argparse
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from simreal_deploy import MotorCommand, Policy, Robot, RobotState
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot import rotations
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

COMMANDS = [(0, 0, 0), (-0.5, 0, 0), (0.2, 0, 0), (0.5, 0, 0), (1, 0, 0), (0, 0.4, 0), (0, 0, 1)]
COMMANDS += [(0.8, -0.3, -0.8)]
SETTLING = 2.0  # s that are left out of the figures
ON_GROUND = 0.001  # m; a sole below this is on the ground


def walk(
    bundle: str, robot: Robot, world: World, commands: Floats, duration: float
) -> dict[str, Any]:
    """One robot for each command. Every array is (servo ticks, commands, ...)."""
    count = len(commands)
    plant = Plant(robot, count, world=world)
    policies = [Policy.load(bundle, robot) for _ in commands]
    plant.place(policies[0].stand_command.target_pos)
    states = RobotState.zeros(robot, (count,))
    state = RobotState.zeros(robot)
    motors = MotorCommand.zeros(count, len(robot.joint_names))
    feet = _feet(plant.model, robot)
    centres = plant.batch.bind("geom_xpos")
    reach = plant.model.geom_size[feet, 0] + plant.model.geom_margin[feet]  # where contact starts
    rows = []
    every = round(policies[0].period / plant.period)
    for tick in range(round(duration / plant.period)):
        if tick % every == 0:
            plant.read(states)
            for index, policy in enumerate(policies):
                state.data = states.data[index]
                motors.data[:, index] = policy.step(state, commands[index]).data
        plant.tick(motors)
        soles = centres[:, feet] - np.outer(reach, [0, 0, 1])
        row = plant.truth, soles, plant.exact.joint_pos, plant.exact.joint_vel
        rows.append([np.array(part) for part in (*row, plant.exact.joint_torque)])
    names = "truth", "soles", "joint_pos", "joint_vel", "joint_torque"
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {name: np.array(column) for name, column in columns} | {"period": plant.period}


def _feet(model: mujoco.MjModel, robot: Robot) -> list[int]:
    """The lowest shape of each calf."""
    calves = [model.joint(name).bodyid[0] for name in robot.joint_names if "calf" in name]
    heights = [np.where(model.geom_bodyid == calf, model.geom_pos[:, 2], np.inf) for calf in calves]
    return np.argmin(heights, axis=1).tolist()


def measure(
    bundle: str, robot: Robot, world: World, commands: Sequence[Sequence[float]], duration: float
) -> dict[str, Floats]:
    """Each figure has a value for each command. The ground is taken to be level."""
    log = walk(bundle, robot, world, np.array(commands, dtype=float), duration)
    period = log.pop("period")
    truth, soles, pos, vel, torque = (part[round(SETTLING / period) :] for part in log.values())
    up = -rotations.gravity_direction(truth[..., 3:7].T)[2]
    down = soles[..., 2] < ON_GROUND
    travel = np.linalg.norm(np.diff(soles[..., :2], axis=0), axis=-1) * down[1:]
    low, high = robot.joint_range.T
    return {
        "vx": truth[..., 7].mean(axis=0),
        "vy": truth[..., 8].mean(axis=0),
        "wz": truth[..., 12].mean(axis=0),
        "height": truth[..., 2].mean(axis=0),
        "tilt": np.arccos(np.minimum(up.min(axis=1), 1.0)),
        "lift": soles[..., 2].max(axis=0).min(axis=1),  # of the foot that lifts least
        "steps/s": (down[1:] & ~down[:-1]).mean(axis=(0, 2)) / period,  # of a foot, with bounces
        "creep": travel.sum(axis=(0, 2)) / np.maximum(down.sum(axis=(0, 2)), 1) / period,
        "torque": (np.abs(torque) / robot.max_torque).max(axis=(0, 2)),
        "speed": (np.abs(vel) / robot.max_speed).max(axis=(0, 2)),
        "room": np.minimum(pos - low, high - pos).min(axis=(0, 2)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.go2.gait", description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--world")
    options = parser.parse_args()
    robot = Robot.load(options.robot)
    world = World.load(options.world)
    figures = measure(options.bundle, robot, world, COMMANDS, duration=10.0)
    print(f"{'command':14}", *(f"{name:>7}" for name in figures))
    for row, command in enumerate(COMMANDS):
        cells = (f"{values[row]:7.3f}" for values in figures.values())
        print(f"{','.join(map(str, command)):14}", *cells)


if __name__ == "__main__":
    main()
