"""Whether the monitors of thrashing, lifting and collapse would stop a healthy robot.

    python benchmarks/false_trips.py policy BUNDLE ROBOT [--first-run 0.5]
    python benchmarks/false_trips.py logs ROBOT LOG...

A policy runs in `realistic`, with a new command every few seconds. These monitors only watch, so
that a trip can be judged by what follows: it is false if the robot is still up some seconds later.
All other monitors end an episode as usual, and their causes are listed.
"""

import argparse
import collections
import math

import numpy as np

from simreal_deploy import MotorCommand, Robot, RobotState, World, read_log
from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.analysis.log_joints import shared_joints
from simreal_deploy.robot.legs import legs_of
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.safety.conduct import Thrashing
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.monitors import Monitors
from simreal_deploy.safety.posture import PostureMonitor
from simreal_deploy.safety.profile import Profile

EPISODE = 30.0  # s, unless a motion is shorter
COMMAND_TIME = 3.0  # s
AFTER = 3.0  # s that a robot must stay up for the time before to count as healthy
MAX_BATCHES = 4


class Watching(Thrashing):
    def update(self, command, state, period):
        return super().update(command, state, period) & False


def episodes(subject: PolicyUnderTest, args: argparse.Namespace, seeds: range, duration: float):
    """For each: its termination or None, and rows of time, torque swing, support and any trip."""
    robot = subject.robot
    world = World.load("realistic")
    rollout = BatchRollout(subject, world, list(seeds), first_run=args.first_run)
    rollout.guard.thrashing = thrashing = Watching(robot, (len(seeds),))
    legs = legs_of(robot)
    watched = [PostureMonitor(robot, rollout.loop.interface.traits, legs) for _ in seeds]
    for monitor in watched:
        monitor.begin(0.0, rollout.profile, subject.policy.stand_command)
    draws = Commands(subject.policy, args.command)
    member = RobotState.zeros(robot)
    rows = [[] for _ in seeds]
    period = rollout.plant.period
    for tick in range(round(duration / period)):
        if tick % round(COMMAND_TIME / period) == 0:
            commands = draws.of(tick, seeds)
        rollout.tick(commands)
        for at in np.flatnonzero(rollout.alive).tolist():
            if legs:
                member.data = rollout.state.data[at]
                watched[at].update(rollout.time, member, rollout.applied)
            if tick % 10 == 0:
                swing = thrashing.rate[at].max()
                trips = swing > robot.file.guard.max_torque_swing or (
                    legs and watched[at].fault(rollout.time)
                )
                rows[at].append((rollout.time, swing, watched[at].mean_support, bool(trips)))
        if not rollout.alive.any():
            break
    return [
        (rollout.terminations.get(at), np.reshape(each, (-1, 4))) for at, each in enumerate(rows)
    ]


def policy(args: argparse.Namespace) -> None:
    subject = PolicyUnderTest(Sources(args.bundle, args.robot))
    duration = min(EPISODE, subject.policy.motion_time or math.inf)
    healthy = []
    causes = collections.Counter()
    seconds = 0.0
    count = 0
    for _ in range(MAX_BATCHES):
        if seconds >= args.seconds - 1:
            break
        seeds = range(count, count + math.ceil((args.seconds - seconds) / duration))
        count = seeds.stop
        for termination, rows in episodes(subject, args, seeds, duration):
            end = rows[-1, 0] if len(rows) else 0.0
            seconds += end
            healthy.append(rows[rows[:, 0] <= end - (AFTER if termination else 0.0)])
            causes.update([termination.cause] if termination else [])
    _, swing, support, _ = np.vstack(healthy).T
    trips = sum(each[:, 3].any() for each in healthy)
    print(
        f"{seconds:.0f} s in {count} episodes; false trips {trips}; "
        f"most swing {swing.max(initial=0):.1f}; least support {support.min(initial=1):.2f}; "
        f"ended by {dict(causes)}"
    )


def logs(args: argparse.Namespace) -> None:
    """Each row is taken for a tick of the mode run. A real robot hangs or stands as it did."""
    robot = Robot.load(args.robot)
    legs = legs_of(robot)
    for path in args.logs:
        log = read_log(path)
        period = float(np.median(np.diff(log.time)))
        places, joints = shared_joints(robot, log.joint_names)
        columns = {}
        for name in ("joint_pos", "joint_vel", "joint_torque", "target_pos", "kp", "kd"):
            if name in log.columns:
                columns[name] = np.zeros((len(log), len(robot.joint_names)))
                columns[name][:, joints] = log.columns[name][:, places]
        signals = frozenset(log.columns)
        monitors = Monitors(robot, period)
        monitors.watch_imu &= "base_quat" in signals
        monitors.watch_nudges = not args.position_servos
        posture = PostureMonitor(robot, DriverTraits(period, args.position_servos, signals), legs)
        posture.senses_load &= bool({"joint_torque", "target_pos"} & signals)
        command = MotorCommand.zeros(len(robot.joint_names))
        command.target_pos = robot.resting_pose()
        posture.begin(log.time[0], Profile(period=period, stand={}), command)
        command.kp, command.kd = np.nan_to_num([robot.safe_kp, robot.safe_kd])
        thrashing = Thrashing(robot)
        state = RobotState.zeros(robot)
        found = {}
        swing = 0.0
        for row, now in enumerate(log.time.tolist()):
            state.time = now
            for name, values in columns.items():
                target = state if name.startswith("joint") else command
                setattr(target, name, np.nan_to_num(values[row]))
            if "base_quat" in signals:
                state.base_quat = log.columns["base_quat"][row]
            causes = list(monitors.causes(now, state, command, True))
            if thrashing.update(command, state, period).any():
                causes.append(Cause.THRASHING)
            swing = max(swing, thrashing.rate.max())
            posture.update(now, state, command)
            causes += [fault.cause] if (fault := posture.fault(now)) else []
            for cause in causes:
                found.setdefault(cause.value, round(now - float(log.time[0]), 1))
        print(f"{path}: {len(log) * period:.0f} s; most torque swing {swing:.1f}; trips {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    one = parts.add_parser("policy")
    one.add_argument("bundle")
    one.add_argument("robot")
    one.add_argument("--first-run", type=float, default=1.0)
    one.add_argument("--command", default="")
    one.add_argument("--seconds", type=float, default=600.0)
    one.set_defaults(run=policy)
    other = parts.add_parser("logs")
    other.add_argument("robot")
    other.add_argument("logs", nargs="+")
    other.add_argument("--position-servos", action="store_true")
    other.set_defaults(run=logs)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
