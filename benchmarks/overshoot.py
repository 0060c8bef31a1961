"""The torque that motors ask for between two servo ticks, as a ratio to the guard's limit.

The physics runs eight times a tick, and the limits are cut to a share of the robot's.
"""

import argparse

import numpy as np

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import Plant

SUBSTEPS = 8
SECONDS = 5


def worst_ratio(policy: Policy, noise: float) -> float:
    robot = policy.robot
    random = np.random.default_rng(0)
    plant = Plant(robot)
    limits = Limits(robot)
    state = RobotState.zeros(robot)
    plant.place(policy.stand_command.target_pos)
    plant.read(state)
    policy.reset()
    command = np.zeros(len(policy.contract.command.names))
    worst = 0.0
    command[:1] = 0.5
    for _ in range(round(SECONDS / policy.period)):
        wanted = policy.step(state, command)
        wanted.target_pos += noise * random.standard_normal(len(robot.joint_names))
        for _ in range(round(policy.period * robot.file.servo_rate)):
            applied = limits.apply(wanted, state)
            plant.apply(applied)
            for _ in range(SUBSTEPS):
                plant.step()
                plant.read(state)
                worst = max(worst, (np.abs(applied.total_torque(state)) / robot.max_torque).max())
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    parser.add_argument("--share", type=float, default=0.5)
    args = parser.parse_args()
    robot = Robot.load(args.robot)
    robot.source.spec.option.timestep = 1 / (SUBSTEPS * robot.file.servo_rate)
    robot.max_torque = args.share * robot.max_torque
    policy = Policy.load(args.bundle, robot)
    for title, noise in (("walking", 0.0), ("thrashing, with 1 rad of noise on each target", 1.0)):
        print(f"{title}: {worst_ratio(policy, noise):.3f}")


if __name__ == "__main__":
    main()
