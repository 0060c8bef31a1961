"""What a robot does when its velocity command is lost, wild or unattended.

    python benchmarks/commands.py lost [--policy BUNDLE --robot ROBOT]
    python benchmarks/commands.py wild --policy BUNDLE --robot ROBOT
    python benchmarks/commands.py unattended

`lost` and `wild` run in simulated time, each beside a baseline that passes the command on as it
is. `unattended` runs the Unitree emulator in real time, in a tmux session with no client, as
after an ssh link has died. It uses only `simreal run` and its topics, so any version can be tried.
"""

import argparse
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

from simreal_deploy.policy.steering import Steering
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

MOMENTS = 16
STRIDE = 0.5  # s over which they are spread
RUN_UP = 2.5  # s
WATCH = 2.0  # s after the last of them
WILD = 30.0  # m/s
ALONE = 10.0  # s after the last key


def limited(subject: PolicyUnderTest, speed: float) -> np.ndarray:
    steering = Steering(subject.policy)
    steering.set_twist(0.0, speed, 0.0, 0.0)
    return steering.command(0.0)


def lost(subject: PolicyUnderTest) -> None:
    command = limited(subject, WILD)
    moments = RUN_UP + STRIDE * np.arange(MOMENTS) / MOMENTS
    for ramped in (False, True):
        rollout = BatchRollout(subject, World.load("realistic"), range(MOMENTS))
        tilt = 0.0
        while rollout.time < RUN_UP + STRIDE + WATCH:
            commands = np.outer(rollout.time < moments, command)
            rollout.tick(commands, ramped=ramped or rollout.time < RUN_UP)
            tilts = rollout.guard.monitors.tilt(rollout.state)
            tilt = tilts[rollout.time > moments].max(initial=tilt)
        how = f"{'ramped' if ramped else 'stepped'} from {command[0]:g} m/s"
        print(f"{how}: {(~rollout.alive).sum()} of {MOMENTS} fell, tilt up to {tilt:.2f} rad")


def wild(subject: PolicyUnderTest) -> None:
    for command, ramped in ((np.array([WILD, 0, 0]), False), (limited(subject, WILD), True)):
        rollout = BatchRollout(subject, World(), [0])
        speeds = []
        while rollout.time < 4.0 and rollout.alive[0]:
            rollout.tick(command[None], ramped=ramped)
            speeds.append(rollout.plant.truth[0, 7])
        if rollout.alive[0]:
            outcome = f"walks at {np.mean(speeds[len(speeds) // 2 :]):.2f} m/s"
        else:
            outcome = f"ends after {rollout.time:.2f} s, {rollout.terminations[0]}"
        print(f"given {command[0]:g} m/s, it {outcome}")


def unattended() -> None:
    import rclpy

    from simreal_deploy.ros.config import network
    from simreal_deploy.ros.messages import topics
    from simreal_deploy.ros.rclpy_release import release

    network.configure(os.environ, rclpy.get_rmw_implementation_identifier(), release())
    rclpy.init()
    for name, flags, keys in (("--command", ["--command", "0.55,0,0"], ""), ("keys", [], "wwwww")):
        node = rclpy.create_node("watcher")
        heard = {topic: [] for topic in (topics.MODE, topics.GROUND_TRUTH)}
        for topic, messages in heard.items():
            topic.subscribe(node, messages.append)
        with tempfile.TemporaryDirectory() as folder:
            tmux = ["tmux", "-S", f"{folder}/socket"]
            run = [sys.executable, "-m", "simreal_deploy.cli.main", "run", "--policy", "go2_walk"]
            run += ["--robot", "go2", "--driver", "unitree", "--emulate", "--no-tf", *flags]
            session = ["new-session", "-dP", "-F", "#{pane_pid}", f"exec {shlex.join(run)}"]
            process = psutil.Process(int(subprocess.check_output([*tmux, *session])))
            try:
                print(f"{name}: {walk_alone(node, tmux, keys, *heard.values())}")
            finally:
                process.terminate()
                process.wait(60)  # the session and the server end with it
        node.destroy_node()


def walk_alone(node: object, tmux: list[str], keys: str, modes: list, truth: list) -> str:
    import rclpy

    def press(*keys: str) -> None:
        for key in keys:
            subprocess.run([*tmux, "send-keys", key], check=True)
            wait(0.2)

    def wait(seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            rclpy.spin_once(node, timeout_sec=0.05)

    deadline = time.monotonic() + 60
    for key, mode in (("1", "stand"), ("2", "run")):
        while not (modes and modes[-1].data == mode):
            if time.monotonic() > deadline or (modes and modes[-1].data == "fault"):
                screen = subprocess.check_output([*tmux, "capture-pane", "-p"], text=True)
                return f"did not reach {mode}:\n{screen}"
            press(key, "Enter")
    press(*keys)
    first = truth[-1].pose.pose.position
    wait(ALONE - 1.0)
    truth.clear()
    wait(1.0)
    last = truth[-1].pose.pose.position
    speed = np.mean([each.twist.twist.linear.x for each in truth])
    way = math.hypot(last.x - first.x, last.y - first.y)
    return (
        f"{way:.1f} m in {ALONE:g} s after the last key, then {speed:.2f} m/s in {modes[-1].data}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", choices=("lost", "wild", "unattended"))
    parser.add_argument("--policy", default="go2_walk")
    parser.add_argument("--robot", default="go2")
    args = parser.parse_args()
    if args.case == "unattended":
        unattended()
    else:
        subject = PolicyUnderTest(Sources(args.policy, args.robot))
        (lost if args.case == "lost" else wild)(subject)


if __name__ == "__main__":
    main()
