"""How fast one bundle walks on each of several robots, behind the guard and in simulated time."""

import argparse

import numpy as np

from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.meters import Meters
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

COMMAND = np.array([[0.5, 0.0, 0.0]])
DURATION = 20.0  # s


def walk(bundle: str, robot: str) -> str:
    rollout = BatchRollout(PolicyUnderTest(Sources(bundle, robot)), World.load(None), [(0, 0)])
    ticks = round(DURATION / rollout.plant.period)
    meters = Meters(rollout, ticks, None)
    for _ in range(ticks):
        if rollout.tick(COMMAND):
            return f"ended after {rollout.time:.1f} s"
        meters.take()
    return f"{meters.episode(0, 0, COMMAND[0]).mean_velocity[0]:.3f} m/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robots", nargs="+")
    args = parser.parse_args()
    for robot in args.robots:
        print(f"{robot}: {walk(args.bundle, robot)}")


if __name__ == "__main__":
    main()
