"""Trains so101_see on renderings of a randomized world (Tobin et al., 2017)."""

import argparse
from pathlib import Path

import torch

from simreal_deploy import Robot
from simreal_deploy.sim.world import World
from training.so101_see.bundles import write_bundle
from training.so101_see.detector import train
from training.so101_see.networks import Approacher, Tracker
from training.so101_see.pictures import render


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the bundle's new folder")
    parser.add_argument("--world", default="visual", help="whose appearances are rendered")
    parser.add_argument(
        "--plain", action="store_true", help="no randomization: no world, and no augmentation"
    )
    parser.add_argument("--pictures", type=int, default=48_000)
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists already; name a new folder")
    if min(args.pictures, args.steps) < 20:
        parser.error("give at least 20 --pictures and --steps")
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    robot = Robot.load("so101")
    world = World.load(None if args.plain else args.world)
    pictures = render(robot, world, args.pictures, args.seed)
    tracker = Tracker(train(pictures, args.steps, augment=not args.plain))
    approacher = Approacher(robot, args.seed)
    write_bundle(args.output, robot, tracker, approacher)
    worst = approacher.worst_error
    print(f"wrote {args.output}; the worst joint error on the demonstrations is {worst:.3f} rad")


if __name__ == "__main__":
    main()
