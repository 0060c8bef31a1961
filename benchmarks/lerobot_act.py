"""An imported ACT on the Feetech emulator, with its cameras on topics: its rate, and its joins.

    python benchmarks/lerobot_act.py BUNDLE [SECONDS]

A join is the tick at which a new chunk arrives. Its step is compared with those of other ticks.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rclpy
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Image

from simreal_deploy.common.stamps import NANOSECONDS, stamp_of
from simreal_deploy.policy.bundle import Bundle

CAMERA_RATE = 30.0  # Hz


def run(bundle: str, seconds: str, bag: Path) -> int:
    """Each camera shows noise, which is new in each frame."""
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    words = ["--policy", bundle, "--robot", "so101", "--driver", "feetech", "--emulate", "--start"]
    words += ["--duration", seconds, "--record", str(bag)]
    process = subprocess.Popen([sys.executable, "-m", "simreal_deploy.cli.main", "run", *words])
    rclpy.init()
    node = rclpy.create_node("camera")
    images = Bundle.load(bundle).contract.images.values()
    publishers = [(each.camera, node.create_publisher(Image, each.topic, 1)) for each in images]
    random = np.random.default_rng(0)

    def publish() -> None:
        for camera, publisher in publishers:
            image = Image(height=camera.height, width=camera.width, encoding="rgb8")
            image.step = 3 * camera.width
            image.header.stamp = node.get_clock().now().to_msg()
            image.data.frombytes(random.bytes(image.step * camera.height))
            publisher.publish(image)

    node.create_timer(1 / CAMERA_RATE, publish)
    while process.poll() is None:
        rclpy.spin_once(node, timeout_sec=0.1)
    node.destroy_node()
    rclpy.shutdown()
    return process.returncode


def messages(bag: Path, topic: str) -> list:
    with AnyReader([bag]) as reader:
        chosen = [each for each in reader.connections if each.topic == topic]
        return [reader.deserialize(raw, each.msgtype) for each, _, raw in reader.messages(chosen)]


def report(bag: Path) -> None:
    inputs = messages(bag, "/policy/input")
    if not inputs:
        raise SystemExit("the policy never ran")
    layout = inputs[0].layout.dim
    ends = np.cumsum([part.size for part in layout])
    values = np.split(np.array([each.data for each in inputs]), ends[:-1], axis=1)
    parts = {part.label: each for part, each in zip(layout, values, strict=True)}
    stamps = [int(seconds) * NANOSECONDS + int(rest) for seconds, rest in parts["stamp"]]
    commands = {stamp_of(each): each.position for each in messages(bag, "/joint_command")}
    steps = np.abs(np.diff([commands[stamp] for stamp in stamps], axis=0)).max(axis=1)
    periods = np.diff(stamps) / NANOSECONDS
    observed = parts["chunk"][1:, 0]
    joins = observed >= 0
    if not joins.any():
        raise SystemExit("no chunk arrived; inference is too slow on this machine")
    late = (parts["tick"][1:, 0] - observed)[joins]
    others = steps[~joins & (np.cumsum(joins) > 0)]
    print(
        f"{len(stamps)} ticks at {1 / periods.mean():.2f} Hz; longest {1e3 * periods.max():.0f} ms"
    )
    print(f"{joins.sum()} chunks, each {late.min():.0f} to {late.max():.0f} ticks late")
    for name, each in (("at the joins", steps[joins]), ("elsewhere", others)):
        print(
            f"largest step of a target {name}: median {np.median(each):.4f}, most {each.max():.4f}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        status = run(sys.argv[1], (sys.argv[2:] or ["20"])[0], Path(folder, "bag"))
        report(Path(folder, "bag"))
    sys.exit(status)
