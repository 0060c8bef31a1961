"""Whether a policy crosses stairs: in whole runs behind the guard, or in several worlds.

    python benchmarks/stairs.py BUNDLE ROBOT [--world WORLD] [--driver unitree] [--starts 10]
    python benchmarks/stairs.py BUNDLE ROBOT --gaps [--starts 10]

The stairs are the model's or the world's, and lie along x. Each start has a seed of its own, and
is 3 cm further back than the last, so ten starts span a tread. The robot stands up in its gantry,
is lowered, starts, stands for a second, and walks, with the yaw command holding its heading. Past
the stairs it is stopped. The base's velocity and position are estimated beside it, as on hardware.

With --gaps, the robot's floor must be a plane. In each of the worlds of `GAPS`, a batch of settled
robots walks at six steps of 0.15 m up and down, which begin 1.8 to 2.2 m ahead.
"""

import argparse
import collections
import math
from typing import NamedTuple

import numpy as np

from simreal_deploy import Policy, Robot, World
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import NEEDS, estimator_for
from simreal_deploy.robot.rotations import gravity_direction, heading
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.modes import Mode

SPACING = 0.03  # m between starts
STEERING = 2.0  # rad/s of command for a rad of heading
PAUSE = 1.0  # s
TIMEOUT = 30.0  # s
DURATION = 20.0  # s of a batch
STAIRS = {"rise": 0.15, "run": 0.3, "steps": 6, "landing": 1.5, "distance": {"uniform": [1.8, 2.2]}}
BEYOND = 1.5 + 2 * 5 * 0.3 + 0.7  # m from the first step to well past the last
GAPS = {
    "no gap": (None, {}),
    "realistic": ("realistic", {}),
    "harsh": ("harsh", {}),
    "frozen before the stairs": (None, {"camera": {"freeze_time": 1.0}}),
    "frozen on them": (None, {"camera": {"freeze_time": {"uniform": [3.5, 9.0]}}}),
}


class Crossing(NamedTuple):
    crossed: bool
    fault: str
    seconds: float
    tilt: float
    """rad: the root's largest, from `start` until the robot has halted."""
    support: float
    """The least fraction of its weight that the guard saw on the feet."""
    speed_error: float
    """m/s RMS, of the estimate."""
    height_error: float
    """m: its largest."""
    suspended: bool
    """The estimator took the robot for lifted."""


def cross(policy: Policy, start: int, args: argparse.Namespace) -> Crossing:
    robot = policy.robot
    traits = RobotInterface.of(robot, args.driver).traits if args.driver else None
    rollout = SingleRollout(policy, World.load(args.world), start, traits=traits, rise=True)
    guard, plant, stage = rollout.guard, rollout.plant, rollout.loop.interface.stage
    base = stage.truth[:7] - [SPACING * start, 0, 0, 0, 0, 0, 0]
    plant.hold(base, jump=True)
    stage.place(policy.stand_command.target_pos, hanging=True)
    estimator = estimator_for(robot, {*NEEDS, "joint_torque"}, plant.period)
    command = np.zeros(3)
    rows = []

    def watch() -> None:
        estimate = rollout.state.copy()
        estimator.update(estimate, rollout.time)
        exact = plant.exact
        tilt = math.acos(min(-gravity_direction(stage.truth[3:7])[2], 1.0))
        speed = np.linalg.norm(estimate.base_lin_vel - exact.base_lin_vel[0])
        height = estimate.base_pos[2] - exact.base_pos[0, 2]
        rows.append((tilt, guard.posture.mean_support, speed, height, estimator.held))

    began = math.inf
    for _ in rollout.run(command):
        began = min(began, rollout.time)
        watch()
        if rollout.time > began + PAUSE:
            command[:] = args.speed, 0.0, -STEERING * heading(stage.truth[3:7])
            command[:] = np.clip(command, *policy.command_range)
        if stage.truth[0] > args.end or rollout.time > began + TIMEOUT:
            break
    crossed = stage.truth[0] > args.end
    seconds = rollout.time - began - PAUSE
    for _ in rollout.stop(command):
        if guard.mode is Mode.STOPPING and not guard.halted:
            watch()
    tilts, supports, speeds, heights, held = np.array(rows).T
    settled = round(PAUSE / plant.period)
    return Crossing(
        crossed and guard.fault is None,
        str(guard.fault or ""),
        seconds,
        tilts.max(),
        supports[settled:].min(initial=1.0),
        math.sqrt(np.mean(speeds**2)),
        np.abs(heights[settled:] - heights[settled:][:1]).max(initial=0.0),
        bool(held[settled:].any()),
    )


def outcomes(
    subject: PolicyUnderTest, world: World, args: argparse.Namespace
) -> collections.Counter[str]:
    rollout = BatchRollout(subject, world, [(0, robot) for robot in range(args.starts)])
    plant = rollout.plant
    commands = np.tile([args.speed, 0.0, 0.0], (args.starts, 1))
    crossed = np.zeros(args.starts, bool)
    while rollout.time < DURATION and (rollout.alive & ~crossed).any():
        commands[:, 2] = np.clip([-heading(quat) for quat in plant.truth[:, 3:7].tolist()], -1, 1)
        rollout.tick(commands)
        crossed |= rollout.alive & (plant.truth[:, 0] > plant.draw["stairs.distance"] + BEYOND)
    causes = {robot: end.cause for robot, end in rollout.terminations.items()}
    return collections.Counter(
        "crossed" if crossed[robot] else causes.get(robot, "stuck") for robot in range(args.starts)
    )


def compare_gaps(args: argparse.Namespace) -> None:
    subject = PolicyUnderTest(Sources(args.bundle, args.robot))
    for name, (base, keys) in GAPS.items():
        world = parse(World, World.load(base).content() | {"stairs": STAIRS} | keys)
        print(f"{name}: {dict(outcomes(subject, world, args))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--world", default="")
    where.add_argument("--gaps", action="store_true", help="settled batches, in several worlds")
    parser.add_argument("--driver", default="", help="whose period and signals the loop has")
    parser.add_argument("--starts", type=int, default=10)
    parser.add_argument("--speed", type=float, default=0.5, help="m/s")
    parser.add_argument("--end", type=float, default=7.2, help="m along x, past the stairs")
    args = parser.parse_args()
    if args.gaps:
        compare_gaps(args)
        return
    policy = Policy.load(args.bundle, Robot.load(args.robot))
    print("start  crossed     s  tilt  support  speed error  height error  suspended  fault")
    crossings = []
    for start in range(args.starts):
        crossings.append(each := cross(policy, start, args))
        print(
            f"{start:5}  {each.crossed!s:7} {each.seconds:5.1f}  {each.tilt:4.2f}  "
            f"{each.support:7.2f}  {each.speed_error:11.3f}  {each.height_error:12.3f}  "
            f"{each.suspended!s:9}  {each.fault}",
            flush=True,
        )
    print(f"{sum(each.crossed for each in crossings)} of {args.starts} crossed and stopped")


if __name__ == "__main__":
    main()
