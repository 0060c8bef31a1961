"""A G1 that sees crosses stairs through the ROS nodes, and is halted when its camera freezes.

    python benchmarks/camera_stairs.py BUNDLE SCENE.xml [--lockstep]

It runs in real time on the Unitree emulator, with depth on a topic. This script is the operator: it
steers along x on cmd_vel, by the ground truth. With --lockstep, the `mujoco` driver is the robot,
and two more runs with a fixed command must be the same. It exits with 1 if anything fails.
"""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from geometry_msgs.msg import Twist
from rosbags.highlevel import AnyReader

from simreal_deploy import Bag
from simreal_deploy.analysis.replay.replay import Replay
from simreal_deploy.common.stamps import stamp_of
from simreal_deploy.robot.rotations import gravity_direction, heading
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages import conversions, topics

STEERING = 2.0  # rad/s of command for a rad of heading
TIMEOUT = 30.0  # s of the policy
WATCH = 6.0  # s for which a halted robot must stay on its feet
UPRIGHT = 0.5  # rad
STILL = 0.1  # m in the last two of those seconds


class Run:
    """`simreal run`, and its operator."""

    def __init__(self, args: argparse.Namespace, bag: Path, *more: object) -> None:
        driver = ("--lockstep",) if args.lockstep else ("--driver", "unitree", "--emulate")
        words = ("--policy", args.bundle, "--robot", args.robot, "--model", args.model, *driver)
        words += ("--start", "--no-console", "--no-tf", "--record", bag, *more, *args.more)
        self._log = bag.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "simreal_deploy.cli.main", "run", *map(str, words)],
                stdout=log,
                stderr=log,
                env=os.environ | {"XDG_STATE_HOME": str(bag.parent)},
            )
        self._speed = args.speed
        self.mode = ""
        self.track: list[tuple[float, float, float, float]] = []
        """Time, x, y and tilt, while the policy is in control."""
        self.began: dict[str, float] = {}
        """When each mode was first seen."""

    def steer(self, ros: EmbeddedNode, done) -> None:
        """Until `done()`, a fault or the timeout. Then it ends the run."""
        node = ros.node
        velocity = node.create_publisher(Twist, "/cmd_vel", 1)

        def on_truth(message) -> None:
            if self.mode not in ("run", "stopping"):
                return
            x, y, _, *quat = conversions.pose_values(message.pose.pose).tolist()
            now = stamp_of(message) / 1e9
            self.track.append((now, x, y, math.acos(min(-gravity_direction(quat)[2], 1.0))))
            self.began.setdefault(self.mode, now)
            twist = Twist()
            twist.linear.x = self._speed
            twist.angular.z = -STEERING * heading(quat)
            velocity.publish(twist)

        def on_mode(message) -> None:
            self.mode = message.data

        subscriptions = [
            topics.Topic(f"/{each.name}", each.kind, each.latched).subscribe(node, callback)
            for each, callback in ((topics.GROUND_TRUTH, on_truth), (topics.MODE, on_mode))
        ]
        deadline = time.monotonic() + 4 * TIMEOUT
        try:
            while self.process.poll() is None and self.mode != "fault":
                ros.spin(0.1)
                over = self.track and (done() or self.track[-1][0] > self.track[0][0] + TIMEOUT)
                if over or time.monotonic() > deadline:
                    break
        finally:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()
            for each in subscriptions:
                node.destroy_subscription(each)
            node.destroy_publisher(velocity)
        if not self.track:
            sys.exit(self.log)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def judge(self, passed: bool, text: str) -> bool:
        print(f"{'ok' if passed else 'FAILED':8}{text}", flush=True)
        if not passed:
            print(self.log)
        return passed


def replays(run: Run, bag: Path) -> bool:
    findings = list(Replay(Bag.open(bag)).run())
    exact = all(each.level == "ok" and "bit for bit" in each.text for each in findings)
    return run.judge(exact and bool(findings), "; ".join(each.text for each in findings))


def cross(args: argparse.Namespace, ros: EmbeddedNode, folder: Path) -> bool:
    run = Run(args, folder / "cross")
    run.steer(ros, lambda: run.track[-1][1] > args.end)
    now, x, y, tilt = np.array(run.track).T
    text = f"at x = {x[-1]:.2f} m, y = {y[-1]:.2f} m after {now[-1] - now[0]:.1f} s"
    crossed = x[-1] > args.end and run.process.returncode == 0
    crossed = run.judge(crossed, f"crossing: {text}, tilted {tilt.max():.2f} rad at most")
    return replays(run, folder / "cross") and crossed


def freeze(args: argparse.Namespace, ros: EmbeddedNode, folder: Path, at: float) -> bool:
    bag = folder / f"frozen_at_{1e3 * at:.0f}"
    world = bag.with_suffix(".yaml")
    world.write_text(yaml.safe_dump({"format": 1, "camera": {"freeze_time": at}}))
    how = ("--world", world) if args.lockstep else ("--mishap", f"camera=frozen@{at}")
    run = Run(args, bag, *how)
    run.steer(ros, lambda: run.track[-1][0] > run.began.get("stopping", math.inf) + WATCH)
    now, x, y, tilt = np.array(run.track).T
    noticed = run.began.get("stopping", math.inf)
    last = now > now[-1] - 2.0
    drift = math.hypot(np.ptp(x[last]), np.ptp(y[last]))
    frozen_at = np.interp(now[0] + at, now, x)
    halted = now[-1] > noticed + WATCH and tilt.max() < UPRIGHT and drift < STILL
    told = "stopping for camera" in run.log and "it is frozen" in run.log
    halted = run.judge(
        halted and told,
        f"frozen at {at:g} s, x = {frozen_at:.2f} m: stopping {noticed - now[0] - at:.2f} s later; "
        f"{x[-1] - frozen_at:.2f} m further on it moves {100 * drift:.0f} cm in 2 s; "
        f"tilted {tilt.max():.2f} rad at most",
    )
    return replays(run, bag) and halted


def repeats(args: argparse.Namespace, folder: Path) -> bool:
    actions = []
    for name in ("first", "second"):
        run = Run(args, folder / name, "--command", f"{args.speed},0,0", "--duration", 6)
        if run.process.wait():
            sys.exit(run.log)
        with AnyReader([folder / name]) as reader:
            own = [each for each in reader.connections if each.topic == "/joint_command"]
            messages = [reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages(own)]
        actions.append(np.array([each.position for each in messages]))
    same = len(actions[0]) > 0 and np.array_equal(*actions)
    return run.judge(same, f"two runs give the same {len(actions[0])} commands")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("model", type=Path, help="an MJCF scene with stairs along x")
    parser.add_argument("--robot", default="g1")
    parser.add_argument("--lockstep", action="store_true")
    parser.add_argument("--speed", type=float, default=0.5, help="m/s")
    parser.add_argument("--end", type=float, default=7.2, help="x in m, past the stairs")
    parser.add_argument("--freeze-at", type=float, nargs="*", default=[2.0, 7.0], metavar="S")
    parser.add_argument("--only", choices=("cross", "freeze", "repeat"))
    args, args.more = parser.parse_known_args()  # the rest go to `simreal run`
    os.environ.setdefault("ROS_DOMAIN_ID", "19")
    ros = EmbeddedNode("operator", emulated=True)
    passed = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.only in (None, "cross"):
            passed.append(cross(args, ros, folder))
        if args.only in (None, "freeze"):
            passed += [freeze(args, ros, folder, at) for at in args.freeze_at]
        if args.lockstep and args.only in (None, "repeat"):
            passed.append(repeats(args, folder))
    ros.close()
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
