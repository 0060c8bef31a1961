"""How often a walker that sees crosses a world's stairs, and how a frozen camera ends.

    python benchmarks/world_stairs.py BUNDLE ROBOT

The robot's floor must be a plane. Ten robots walk at 0.5 m/s in simulated time, steered along x
by the ground truth, at six steps of 0.15 m up and down that begin 1.8 to 2.2 m ahead.
"""

import argparse
import collections

import numpy as np

from simreal_deploy.common.schema import parse
from simreal_deploy.robot.rotations import heading
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

ROBOTS = 10
SPEED = 0.5  # m/s
DURATION = 20.0  # s
STAIRS = {"rise": 0.15, "run": 0.3, "steps": 6, "landing": 1.5, "distance": {"uniform": [1.8, 2.2]}}
BEYOND = 1.5 + 2 * 5 * 0.3 + 0.7  # m from the first step to well past the last
CASES = {
    "no gap": (None, {}),
    "realistic": ("realistic", {}),
    "harsh": ("harsh", {}),
    "frozen before the stairs": (None, {"camera": {"freeze_time": 1.0}}),
    "frozen on them": (None, {"camera": {"freeze_time": {"uniform": [3.5, 9.0]}}}),
}


def outcomes(subject: PolicyUnderTest, world: World) -> collections.Counter[str]:
    rollout = BatchRollout(subject, world, [(0, robot) for robot in range(ROBOTS)])
    plant = rollout.plant
    commands = np.tile([SPEED, 0.0, 0.0], (ROBOTS, 1))
    crossed = np.zeros(ROBOTS, bool)
    while rollout.time < DURATION and (rollout.alive & ~crossed).any():
        commands[:, 2] = np.clip([-heading(quat) for quat in plant.truth[:, 3:7].tolist()], -1, 1)
        rollout.tick(commands)
        crossed |= rollout.alive & (plant.truth[:, 0] > plant.draw["stairs.distance"] + BEYOND)
    causes = {robot: end.cause for robot, end in rollout.terminations.items()}
    return collections.Counter(
        "crossed" if crossed[robot] else causes.get(robot, "stuck") for robot in range(ROBOTS)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    args = parser.parse_args()
    subject = PolicyUnderTest(Sources(args.bundle, args.robot))
    for name, (base, keys) in CASES.items():
        world = parse(World, World.load(base).content() | {"stairs": STAIRS} | keys)
        print(f"{name}: {dict(outcomes(subject, world))}", flush=True)


if __name__ == "__main__":
    main()
