"""Whether a robot stays on its feet when its camera freezes, at each point of a walk along x.

python benchmarks/blind_halt.py BUNDLE ROBOT [--model SCENE.xml] [--world WORLD]
"""

import argparse
import math

import numpy as np

from simreal_deploy import Policy, Robot, World
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.rotations import heading
from simreal_deploy.rollout.rollout import SingleRollout

STEERING = 2.0  # rad/s of command for a rad of heading
WATCH = 5.0  # s after the freeze


def halt(policy: Policy, world: World, at: float, speed: float) -> bool:
    content = world.model_dump(exclude_unset=True)
    content["camera"] = content.get("camera", {}) | {"freeze_time": at}
    rollout = SingleRollout(policy, parse(World, {"format": 1} | content))
    guard = rollout.guard
    stage = rollout.loop.interface.stage
    command = np.zeros(3)
    frozen = noticed = math.inf
    place = math.nan
    while rollout.time < frozen + WATCH and not guard.fault:
        command[:] = speed, 0.0, -STEERING * heading(stage.truth[3:7])
        rollout.tick(command)
        if guard.policy_in_control:
            frozen = min(frozen, rollout.time + at)
        if rollout.time <= frozen:
            place = stage.truth[0]
        if guard.stopping_for:
            noticed = min(noticed, rollout.time)
    upright = guard.policy_in_control and noticed < math.inf
    further = stage.truth[0] - place
    print(f"{at:6.1f} {place:6.2f} {noticed - frozen:10.2f} {further:10.2f}  {upright}", flush=True)
    return upright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    parser.add_argument("--model", default="")
    parser.add_argument("--world", default="")
    parser.add_argument("--speed", type=float, default=0.5, help="m/s")
    parser.add_argument("--times", type=float, nargs=3, default=[2, 11.1, 0.5], metavar="S")
    args = parser.parse_args()
    policy = Policy.load(args.bundle, Robot.load(args.robot, args.model))
    world = World.load(args.world)
    print("     s   x, m  noticed, s  further, m  upright")
    upright = [halt(policy, world, float(at), args.speed) for at in np.arange(*args.times)]
    print(f"{sum(upright)} of {len(upright)} halted upright")


if __name__ == "__main__":
    main()
