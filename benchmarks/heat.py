"""How long a loaded Go2 walks before its motors are too hot, with the residual and without.

`endurance` walks both bundles in the same draws of go2_hot, behind the guard, with heat at its real
pace. `response` sets the temperatures by hand. `commands` gives random commands in `realistic`.
"""

import argparse
import sys
import time
from typing import NamedTuple

import numpy as np
import yaml

from simreal_deploy.analysis.evaluation.evaluate import evaluate
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import parse
from simreal_deploy.common.share import find_world
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

COMMAND = (0.5, 0.0, 0.0)
SETTLING, SPAN = 2.0, 6.0  # s left out of a short walk, and s measured
REPORT_EVERY = 30.0  # s of a long one
KNEES = "FL_calf_joint", "FR_calf_joint", "RL_calf_joint", "RR_calf_joint"
SCENES = {  # C
    "all at 25 C": {".*": 25},
    "knees at 55 C": {".*": 35, ".*_calf_joint": 55},
    "and FL at 70 C": {".*": 35, ".*_calf_joint": 55, KNEES[0]: 70},
    "or RR at 70 C": {".*": 35, ".*_calf_joint": 55, KNEES[3]: 70},
}


class Walks(NamedTuple):
    """One value for each draw."""

    duration: Floats
    """s until a wind-down begins or a fault ends it."""
    speed: Floats
    """m/s forward, over all that time."""
    hottest: Floats
    """C at its end."""
    endings: list[str]


def _rollout(bundle: str, world: World, options: argparse.Namespace) -> tuple[BatchRollout, Floats]:
    seeds = [(options.seed, draw) for draw in range(options.draws)]
    return BatchRollout(PolicyUnderTest(Sources(bundle, "go2")), world, seeds), np.tile(
        COMMAND, (len(seeds), 1)
    )


def _heated(name: str, degrees: dict[str, int]) -> World:
    content = yaml.safe_load(find_world(name).read_text())
    for joints, value in degrees.items():
        content["joints"].setdefault(joints, {})["temperature"] = value
    return parse(World, content, name)


def walk(bundle: str, options: argparse.Namespace) -> Walks:
    rollout, commands = _rollout(bundle, World.load("go2_hot"), options)
    plant = rollout.plant
    walking = rollout.alive.copy()
    ticks, travel, hottest = np.zeros((3, options.draws))
    endings = ["still walking"] * options.draws
    while walking.any() and rollout.time < 60 * options.minutes:
        ended = rollout.tick(commands)
        ticks += walking
        travel += walking * plant.truth[:, 7]
        if rollout.ticks % round(REPORT_EVERY / plant.period) == 0:
            degrees = plant.exact.joint_temperature.max(axis=1).round(1)
            figures = f"{walking.sum()} walking, {degrees} C, {(travel / ticks).round(3)} m/s"
            print(f"{bundle} at {rollout.time / 60:.1f} min: {figures}", file=sys.stderr)
        if ended or rollout.guard.wind_down.called:
            over = walking & (~rollout.alive | rollout.guard.wind_down.spent.any(axis=1))
            for draw in np.flatnonzero(over).tolist():
                endings[draw] = (
                    "wind-down" if rollout.alive[draw] else rollout.terminations[draw].cause
                )
            hottest[over] = plant.exact.joint_temperature[over].max(axis=1)
            walking = walking & ~over
    hottest[walking] = plant.exact.joint_temperature[walking].max(axis=1)
    return Walks(ticks * plant.period, travel / ticks, hottest, endings)


def endurance(options: argparse.Namespace) -> None:
    speeds = []
    for bundle in (options.base, options.bundle):
        walks = walk(bundle, options)
        speeds.append(walks.speed)
        for draw, (duration, speed, hottest, ending) in enumerate(zip(*walks, strict=True)):
            figures = f"{duration / 60:.1f} min, {speed:.3f} m/s, {hottest:.1f} C"
            print(f"{bundle} draw {draw}: {figures}, {ending}")
        low, median, high = np.percentile(walks.duration / 60, [0, 50, 100])
        figures = f"{median:.1f} min ({low:.1f} to {high:.1f}), {walks.speed.mean():.3f} m/s"
        print(f"{bundle}: {figures}", flush=True)
    ratios = speeds[1] / speeds[0]
    print(f"speed: {ratios.mean():.1%} of the base's ({ratios.min():.1%} to {ratios.max():.1%})")


def response(options: argparse.Namespace) -> None:
    print(f"mean squared torque, (N m)^2, of {', '.join(KNEES)}")
    cases = [(options.base, "all at 25 C"), *((options.bundle, scene) for scene in SCENES)]
    for bundle, scene in cases:
        rollout, commands = _rollout(bundle, _heated("go2_hot", SCENES[scene]), options)
        plant = rollout.plant
        knees = [rollout.robot.index(name) for name in KNEES]
        rows = []
        while rollout.time < SETTLING + SPAN:
            rollout.tick(commands)
            if rollout.time > SETTLING:
                squares = plant.motors.believed_torque()[:, knees] ** 2
                rows.append(np.column_stack([squares, plant.height(), plant.truth[:, 7]]))
        *loads, height, speed = np.mean(rows, axis=(0, 1))
        figures = " ".join(f"{load:4.0f}" for load in loads)
        figures += f"  height {height:.3f} m, {speed:.3f} m/s, {len(rollout.terminations)} ended"
        print(f"{bundle} {scene:15} {figures}", flush=True)


def commands(options: argparse.Namespace) -> None:
    cases = [(options.base, "all at 25 C"), *((options.bundle, s) for s in list(SCENES)[1:3])]
    for bundle, scene in cases:
        subject = PolicyUnderTest(Sources(bundle, "go2"))
        world = _heated("realistic", SCENES[scene])
        plan = EvaluationPlan(
            subject, world, command="_,_,_", episodes=options.episodes, seed=options.seed
        )
        up = [episode for episode in evaluate(plan).episodes if not episode.fell]
        speed, turn = np.mean([(each.velocity_error, each.turn_error) for each in up], axis=0)
        errors = f"errors {speed:.3f} m/s, {turn:.3f} rad/s"
        print(f"{bundle} {scene:15} {len(up)} of {options.episodes} stay up, {errors}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (endurance, response, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("part", nargs="?", choices=parts, default="endurance")
    add("--base", default="go2_walk")
    add("--bundle", default="go2_walk_cool")
    add("--draws", type=int, default=6)
    add("--episodes", type=int, default=50, help="of `commands`")
    add("--minutes", type=float, default=14.0, help="after which `endurance` stops")
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    parts[options.part](options)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
