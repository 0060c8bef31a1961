"""Trains a Go2 to trot, or fine-tunes a bundle that this trainer wrote."""

import argparse
import sys
import time
from pathlib import Path

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.pages.output import require_new
from simreal_deploy.sim.world import World
from training.go2.bundles import read_bundle, write_bundle
from training.go2.command_line import (
    REPORT_EVERY,
    WARM_UP,
    add_sizes,
    exit_status,
    report,
    seed_torch,
)
from training.go2.ppo import HORIZON, ActorLoss, Ppo, geometric_schedule
from training.go2.rescale import rescale
from training.go2.walking import Walking

ACTION_STD = (0.35, 0.12)  # the exploration noise, at the start and the end of a run
TUNING_ACTION_STD = (0.2, 0.1)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.go2", description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="a new folder, for the bundle")
    add("--world", default="go2_training", help="what to randomize (default: %(default)s)")
    add("--start-from", metavar="BUNDLE", help="a bundle or checkpoint to go on from")
    add("--rescale", action="store_true", help="first remove that bundle's steady error in speed")
    add("--checkpoints", type=Path, metavar="DIR", help="keep a bundle here at each report")
    add_sizes(parser, iterations=800, robots=512, seed=1)
    options = parser.parse_args(arguments)
    if options.rescale and not options.start_from:
        parser.error("--rescale needs a policy that walks; add --start-from")
    return options


def _reports(options: argparse.Namespace) -> dict[int, Path | None]:
    """The iterations after which figures are printed, each with its checkpoint, if one is kept."""
    due = [*range(REPORT_EVERY, options.iterations, REPORT_EVERY), options.iterations]
    return {done: options.checkpoints and options.checkpoints / f"{done:05d}" for done in due}


def train(options: argparse.Namespace) -> None:
    reports = _reports(options)
    for folder in filter(None, (options.output, *reports.values())):
        require_new(folder)
    seed_torch(options.seed)
    world = World.load(options.world)
    task = Walking(world, options.robots, options.threads, options.seed)
    print_assumptions(task.plant.assumptions)
    ppo = Ppo(task)
    source = f"training.go2, seed {options.seed}, world {Path(options.world).stem}"
    if tuning := bool(options.start_from):
        read_bundle(ppo.actor, options.start_from)
        source += f", from {Path(options.start_from).name}"
        if options.iterations <= WARM_UP:
            print(f"the first {WARM_UP} iterations train only the critic, and not the policy")
    if options.rescale and rescale(ppo.actor, task):
        source += ", rescaled"
    warm_up_loss = ActorLoss.NONE if tuning else ActorLoss.IMITATION
    started = time.monotonic()
    for done in range(1, options.iterations + 1):
        fraction = done / options.iterations
        samples = done * options.robots * HORIZON
        action_std = geometric_schedule(*(TUNING_ACTION_STD if tuning else ACTION_STD), fraction)
        figures = ppo.iterate(
            action_std, fraction, warm_up_loss if done <= WARM_UP else ActorLoss.PPO
        )
        if done in reports:
            report(done, options.iterations, started, figures)
            if checkpoint := reports[done]:
                write_bundle(ppo.actor, checkpoint, f"{source}, {samples:,} samples")
    write_bundle(ppo.actor, options.output, f"{source}, {samples:,} samples")


def main(arguments: list[str] | None = None) -> int:
    return exit_status(lambda: train(parse(arguments)))


if __name__ == "__main__":
    sys.exit(main())
