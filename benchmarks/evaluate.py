"""`simreal evaluate`, as ratios within one run: to bare stepping, in cores, and in episodes."""

import argparse
import os
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np
from mujoco.batch import Batch

from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.analysis.evaluation.plan import JOB_SIZE, EvaluationPlan
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

PARTS = ("stepping", "cores", "episodes")
RECORDED = 3.0  # s
SAMPLE = 2  # policy ticks that bare stepping plays at each turn
# Whether it is called at each servo tick, and whether each simulation keeps an MjData.
WAYS = {
    "a call a servo tick": (True, True),
    "a call a policy tick": (False, True),
    "a call a servo tick, one shared MjData": (True, False),
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


class Bare:
    """mujoco.batch alone, in the ideal world.

    A step's cost depends on its contacts, so it replays the states and controls of real episodes.
    """

    def __init__(self, plan: EvaluationPlan) -> None:
        job = plan.jobs(1)[0]
        period = plan.subject.policy.period
        rollout = BatchRollout(plan.subject, World(), [(job.seed, index) for index in job.episodes])
        plant = rollout.plant
        self._frames = []
        ticks = max(1, round(period / plant.period))
        self._batches = {
            way: Batch(plant.model, JOB_SIZE, 1, persistent=own) for way, (_, own) in WAYS.items()
        }
        self._ticks = ticks
        self._steps = plant.steps
        commands = np.array([schedule.commands[0] for schedule in job.schedules])
        for _ in range(max(SAMPLE, round(min(plan.duration, RECORDED) / period))):
            for _ in range(ticks):
                rollout.tick(commands)
            self._frames.append([field.copy() for field in self._fields(plant.batch)])

    @staticmethod
    def _fields(batch: Batch) -> list[np.ndarray]:
        return [*map(batch.bind, ("qpos", "qvel", "ctrl")), batch.expand("actuator_biasprm")]

    def play(self, fraction: float) -> dict[str, float]:
        """s of CPU time for a step in each way, over the frames from this fraction of the run."""
        frames = self._frames[round(fraction * (len(self._frames) - SAMPLE)) :][:SAMPLE]
        steps = self._ticks * self._steps
        costs = dict.fromkeys(WAYS, 0.0)
        for way, (each_servo_tick, _) in WAYS.items():
            batch = self._batches[way]
            calls = self._ticks if each_servo_tick else 1
            for frame in frames:
                for field, values in zip(self._fields(batch), frame, strict=True):
                    field[...] = values
                start = time.process_time()
                for _ in range(calls):
                    batch.step(nstep=steps // calls)
                costs[way] += (time.process_time() - start) / (JOB_SIZE * len(frames) * steps)
        return costs


def lap(plan: EvaluationPlan, bare: Bare) -> list[float]:
    """Steps in a second of CPU time: ours, then each bare way's.

    They take turns many times, since a shared machine's speed changes by the second.
    """
    samples = []
    aside = 0.0

    def take_turn(fraction: float) -> None:
        nonlocal aside
        start = time.process_time()
        samples.append(list(bare.play(fraction).values()))
        aside += time.process_time() - start

    start = time.process_time()
    episodes = roll_out(plan.subject, plan.jobs(1)[0], take_turn)
    spent = time.process_time() - start - aside
    timestep = plan.subject.robot.source.model.opt.timestep
    steps = sum(episode.duration for episode in episodes) / timestep
    return [steps / spent, *(1 / np.mean(samples, axis=0))]


def stepping(args: argparse.Namespace) -> None:
    subject = PolicyUnderTest(Sources(args.bundle, args.robot))
    world = World.load(args.world)
    plan = EvaluationPlan(
        subject, world, command=args.command, duration=args.duration, episodes=JOB_SIZE
    )
    bare = Bare(plan)
    ours, *others = np.transpose([lap(plan, bare) for _ in range(args.laps)])
    for way, theirs in zip(WAYS, others, strict=True):
        rates = f"{np.median(ours):.0f} steps/s of CPU against {np.median(theirs):.0f}"
        print(f"against bare stepping, {way}: {np.median(ours / theirs):.2f} ({rates})")


def command(args: argparse.Namespace, episodes: int, workers: int) -> Cost:
    """The whole command, from start to exit."""
    line = [sys.executable, "-m", "simreal_deploy.cli.main", "evaluate", args.bundle]
    line += ["--robot", args.robot, "--world", args.world, "--command", args.command]
    line += [f"--duration={args.duration}", f"--episodes={episodes}", f"--workers={workers}"]
    start = time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(line)}")
    wall = time.perf_counter() - start
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def cores(args: argparse.Namespace) -> None:
    one, two = (command(args, 4 * JOB_SIZE, workers) for workers in (1, 2))
    times = f"{two.wall:.1f} s against {one.wall:.1f}; CPU {two.cpu:.1f} s against {one.cpu:.1f}"
    print(f"two cores against one: {one.wall / two.wall:.2f} ({times})")


def episodes(args: argparse.Namespace) -> None:
    few, many = (command(args, count, 1) for count in (JOB_SIZE, 10 * JOB_SIZE))
    print(
        f"ten times the episodes: {many.cpu / few.cpu:.1f} times the CPU time "
        f"({many.cpu:.1f} s against {few.cpu:.1f}), {many.megabytes / few.megabytes:.2f} times "
        f"the memory ({many.megabytes:.0f} MB against {few.megabytes:.0f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", nargs="?", default="go2_walk")
    parser.add_argument("robot", nargs="?", default="go2")
    parser.add_argument("--world", default="", help="bare stepping never has one")
    parser.add_argument("--command", default="_,_,_")
    parser.add_argument("--duration", type=float, default=10.0)
    parser.add_argument("--laps", type=int, default=3)
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    for name, part in zip(PARTS, (stepping, cores, episodes), strict=True):
        if args.only in (None, name):
            part(args)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
