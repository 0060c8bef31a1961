"""Trains a residual that keeps a Go2's motors cool, on a bundle that training.go2 wrote."""

import argparse
import sys
import time
from pathlib import Path

import torch

from simreal_deploy.common.errors import InputError
from simreal_deploy.pages.output import require_new
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.sim.world import World
from training.go2.bundles import read_bundle
from training.go2.command_line import (
    REPORT_EVERY,
    WARM_UP,
    add_sizes,
    exit_status,
    report,
    seed_torch,
)
from training.go2.conventions import EACH_JOINT, OBSERVATION, Mirror
from training.go2.networks import Perceptron
from training.go2.ppo import HORIZON, ActorLoss, Ppo, geometric_schedule
from training.go2_cool.actor import Actor
from training.go2_cool.bundles import write_bundle
from training.go2_cool.cooling import PRIVILEGED, Cooling

ACTION_STD = (0.25, 0.1)  # the exploration noise, at the start and the end of a run
WORLD = Path(__file__).with_name("cooling.yaml")


class ResidualPpo(Ppo):
    """go2_walk's PPO, with the residual as its actor."""

    actor: Actor

    def __init__(self, task: Cooling) -> None:
        super().__init__(task)
        self.actor = Actor()
        self.critic = Perceptron(PRIVILEGED, Mirror.of(1), last_gain=0.3)
        groups = [{"params": net.parameters()} for net in (self.actor, self.critic)]
        self._optimiser = torch.optim.Adam(groups, fused=True)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.go2_cool", description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="the bundle to write")
    add("--base", default="go2_walk", help="the bundle to stack it on (default: %(default)s)")
    add("--world", default=WORLD, help="what to randomize; it needs joints.copper_loss")
    add_sizes(parser, iterations=325, robots=384, seed=1001)
    return parser.parse_args(arguments)


def train(options: argparse.Namespace) -> None:
    require_new(options.output)
    bundle = Bundle.load(options.base)
    if bundle.contract.residual:
        raise InputError("has one already; give its base", file=bundle.path, field="residual")
    seed_torch(options.seed)
    base = Perceptron(OBSERVATION, EACH_JOINT, last_gain=1.0)
    read_bundle(base, options.base)
    world = World.load(options.world)
    ppo = ResidualPpo(Cooling(base, world, options.robots, options.threads, options.seed))
    started = time.monotonic()
    for done in range(1, options.iterations + 1):
        fraction = done / options.iterations
        actor_loss = ActorLoss.IMITATION if done <= WARM_UP else ActorLoss.PPO
        figures = ppo.iterate(geometric_schedule(*ACTION_STD, fraction), fraction, actor_loss)
        if done % REPORT_EVERY == 0 or done == options.iterations:
            report(done, options.iterations, started, figures)
    samples = options.iterations * options.robots * HORIZON
    source = f"training.go2_cool, seed {options.seed}, world {Path(options.world).stem}"
    write_bundle(ppo.actor, bundle, options.output, f"{source}, {samples:,} samples")


def main(arguments: list[str] | None = None) -> int:
    return exit_status(lambda: train(parse(arguments)))


if __name__ == "__main__":
    sys.exit(main())
