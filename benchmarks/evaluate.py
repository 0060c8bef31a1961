"""`simreal evaluate`, as ratios within one run: to bare stepping, in cores, and in episodes."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np
from mujoco.batch import Batch

from simreal_deploy.analysis.evaluation.fleet import Fleet
from simreal_deploy.analysis.evaluation.plan import JOB_SIZE, Plan
from simreal_deploy.analysis.evaluation.rollout import roll_out
from simreal_deploy.analysis.evaluation.subject import Sources, Subject
from simreal_deploy.sim.world import World

PARTS = ("stepping", "cores", "episodes")


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def bare_rate(subject: Subject, duration: float) -> float:
    """Steps in a second of CPU time: the plain scene holds its pose, with no Python in between."""
    plant = Fleet(subject, World(), [0]).plant
    model, joints = plant.model, len(subject.robot.joint_names)
    model.actuator_biasprm[:] = plant.batch.expand("actuator_biasprm")[0]
    batch = Batch(model, JOB_SIZE, 1, persistent=True)
    batch.bind("ctrl")[:, -joints:] = plant.batch.ctrl[0, -joints:]
    batch.bind("qpos")[:] = plant.batch.qpos[0]
    steps = max(1, round(subject.policy.period / plant.timestep))
    calls = round(duration / subject.policy.period)
    start = time.process_time()
    for _ in range(calls):
        batch.step(nstep=steps)
    return JOB_SIZE * calls * steps / (time.process_time() - start)


def stepping(args: argparse.Namespace) -> None:
    subject = Subject(Sources(args.bundle, args.robot))
    subject.policies(JOB_SIZE)
    world, timestep = World.load(args.world), subject.robot.source.model.opt.timestep
    plan = Plan(subject, world, command=args.command, duration=args.duration, episodes=JOB_SIZE)
    laps = []
    for _ in range(args.laps):
        bare, start = bare_rate(subject, plan.duration / 2), time.process_time()
        episodes = roll_out(subject, plan.jobs(1)[0])
        steps = sum(episode.duration for episode in episodes) / timestep
        laps.append((steps / (time.process_time() - start), bare))
    ours, bare = np.median(laps, axis=0)
    ratio = statistics.median(ours / bare for ours, bare in laps)
    print(f"against bare stepping: {ratio:.2f} ({ours:.0f} steps/s of CPU against {bare:.0f})")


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
    parser.add_argument("--command", default="")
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
