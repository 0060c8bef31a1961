"""What a 640 x 480 depth stream at 30 Hz adds to a run, in cores and in missed deadlines.

go2_walk runs on the Unitree emulator in real time, twice: as it is, and with eight frames of that
stream as a further input, which changes no action. The stream's publisher stands for the camera's
driver, and is not counted. It exits with 1 if the stream costs too much.
"""

import argparse
import array
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import psutil
import yaml
from loop import WARM, start, wait_for_run
from onnx import helper
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import CameraInfo, Image

from simreal_deploy.common.share import share_folder
from simreal_deploy.common.stamps import NANOSECONDS, STAMP_BYTES
from simreal_deploy.policy.bundle import Bundle, checksum
from simreal_deploy.robot.camera import Camera
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.ros.messages.camera_info import camera_info

RATE = 30.0  # Hz
REAL = Camera(kind="depth", width=640, height=480, fov=(1.4, 1.13))
TOPIC = "/camera/depth/image_rect_raw"
AGES = list(range(35, -1, -5))
MAX_CORES = 0.1


def publish(best_effort: bool) -> None:
    """A noisy floor, with a twentieth of its pixels holes."""
    node = EmbeddedNode("camera", emulated=True).node
    qos = qos_profile_sensor_data if best_effort else QoSProfile(depth=5)
    images = node.create_publisher(Image, TOPIC, qos)
    infos = node.create_publisher(CameraInfo, "/camera/depth/camera_info", qos)
    info = camera_info(REAL)
    dice = np.random.default_rng(0)
    messages = []
    for _ in range(7):
        depth = 1000 / (0.8 - 0.6 * REAL.rays()[..., 2]) + dice.normal(0, 5, REAL.shape)
        depth[dice.random(REAL.shape) < 0.05] = 0
        data = array.array("B", depth.astype("<u2").tobytes())
        image = Image(width=640, height=480, encoding="16UC1", step=1280, data=data)
        messages.append(bytearray(serialize_message(image)))
    began = time.monotonic()
    for number in range(sys.maxsize):
        time.sleep(max(began + number / RATE - time.monotonic(), 0.0))
        message = messages[number % len(messages)]
        stamp = divmod(time.time_ns(), NANOSECONDS)
        message[STAMP_BYTES] = np.array(stamp, "<u4").tobytes()
        info.header.stamp.sec, info.header.stamp.nanosec = stamp
        infos.publish(info)
        images.publish(bytes(message))


def seeing_bundle(folder: Path, width: int, height: int) -> Path:
    shutil.copytree(Bundle.load("go2_walk").folder, folder, ignore=lambda *_: ["reference.npz"])
    model = onnx.load(folder / "policy.onnx")
    graph = model.graph
    action = graph.output[0].name
    (last,) = (node for node in graph.node if action in node.output)
    last.output[0] = "blind"
    shape = [1, len(AGES), height, width]
    graph.input.append(helper.make_tensor_value_info("frames", onnx.TensorProto.FLOAT, shape))
    graph.node.extend(
        [
            helper.make_node("ReduceMean", ["frames"], ["mean"], keepdims=0),
            helper.make_node("Sub", ["mean", "mean"], ["zero"]),
            helper.make_node("Add", ["blind", "zero"], [action]),
        ]
    )
    onnx.save(model, folder / "policy.onnx")
    content = yaml.safe_load((folder / "policy.yaml").read_text())
    camera = {"kind": "depth", "width": width, "height": height, "fov": [1.35, 0.85]}
    steps = [
        {"step": "invalid", "no_hit": 2.5},
        {"step": "blur", "size": 3, "sigma": 1},
        {"step": "clip", "range": [0, 2.5]},
        {"step": "rescale", "range": [0, 2.5]},
    ]
    content["images"] = {"depth": {"camera": camera, "topic": TOPIC, "steps": steps}}
    content["image_inputs"] = {"frames": {"image": "depth", "ages": AGES}}
    content["sha256"]["policy.onnx"] = checksum(folder / "policy.onnx")
    (folder / "policy.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder


def limit_buffers(folder: Path, size: int) -> None:
    """Our own loopback profile, but with a receive buffer as a stock kernel would grant it."""
    text = (share_folder() / "config/dds/fastdds_host.xml").read_text()
    (folder / "dds.xml").write_text(text.replace("4194304", str(size)))
    os.environ["FASTDDS_DEFAULT_PROFILES_FILE"] = str(folder / "dds.xml")
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"
    os.environ["SIMREAL_LAN"] = "1"  # or a profile is refused


def cores(run: psutil.Process, span: float) -> dict[str, float]:
    """Of each of a run's processes but the emulator."""
    family = {each: " ".join(each.cmdline()) for each in [run, *run.children(recursive=True)]}
    before = {each: sum(each.cpu_times()[:2]) for each in family}
    time.sleep(span)
    figures = dict.fromkeys(("cameras.relay", "policy_node", "recorder_node", "the rest"), 0.0)
    for each, words in family.items():
        if "drivers.emulation" not in words:
            name = next((name for name in figures if name in words), "the rest")
            figures[name] += (sum(each.cpu_times()[:2]) - before[each]) / span
    figures["all"] = sum(figures.values())
    return {f"cores, {name}": value for name, value in figures.items()}


def measure(args: argparse.Namespace, bundle: object, bag: Path) -> dict[str, float]:
    run = start(
        *("-m", "simreal_deploy.cli.main", "run", "--policy", bundle, "--robot", "go2"),
        *("--driver", "unitree", "--emulate", "--start", "--no-console", "--no-tf"),
        *("--command", "0.5,0,0", "--duration", args.duration, "--record", bag, *args.more),
    )
    try:
        wait_for_run(run)
        time.sleep(WARM)
        figures = cores(psutil.Process(run.pid), args.duration - 2 * WARM)
    except psutil.NoSuchProcess:
        figures = {}
    except BaseException:
        run.terminate()
        raise
    if (said := run.communicate()[0]) and run.returncode:
        sys.exit(said)
    reports = []
    latest: dict[str, str] = {}
    with AnyReader([bag]) as reader:
        topic = [each for each in reader.connections if each.topic == "/diagnostics"]
        for connection, _, raw in reader.messages(topic):
            for status in reader.deserialize(raw, connection.msgtype).status:
                prefix = "image " if ": image " in status.name else ""
                latest = latest | {prefix + pair.key: pair.value for pair in status.values}
            if latest.get("mode") == "run":
                reports.append(latest)
    first, *_, last = reports
    return figures | {
        "deadlines missed": int(last["missed_deadlines"]) - int(first["missed_deadlines"]),
        **{f"latency {q}, ms": float(last[f"command_latency_{q}_ms"]) for q in ("p50", "p99")},
        "frames a second": np.mean([float(each.get("image rate_hz", 0)) for each in reports]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=40.0)
    parser.add_argument("--size", type=int, nargs=2, default=[64, 36], help="of training's camera")
    parser.add_argument("--buffer", type=int, help="bytes of a socket's; 212992 is the usual limit")
    parser.add_argument("--best-effort", action="store_true", help="the camera's reliability")
    args, args.more = parser.parse_known_args()  # the rest go to `simreal run`
    os.environ.setdefault("ROS_DOMAIN_ID", "19")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_STATE_HOME"] = name
        if args.buffer:
            limit_buffers(folder, args.buffer)
        without = measure(args, "go2_walk", folder / "without")
        camera = multiprocessing.get_context("fork").Process(
            target=publish, args=[args.best_effort], daemon=True
        )
        camera.start()
        seeing = measure(args, seeing_bundle(folder / "seeing", *args.size), folder / "with")
        camera.terminate()
    print(f"{'':24}{'without':>9}{'with':>9}{'added':>9}")
    added = {key: seeing[key] - without[key] for key in seeing}
    for key, value in added.items():
        print(f"{key:24}{without[key]:9.3f}{seeing[key]:9.3f}{value:9.3f}")
    return int(added["cores, all"] > MAX_CORES or added["deadlines missed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
