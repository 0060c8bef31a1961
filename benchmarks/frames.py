"""What recorded frames cost: the policy's copy into its ring, the recorder, and a reader of states.

python benchmarks/frames.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from simreal_deploy import Bag
from simreal_deploy.common.byte_ring import RingWriter
from simreal_deploy.policy.images.record import ImageChannel, StoredFrame
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.robot.camera import Camera
from simreal_deploy.ros.messages.consumed_frames import ConsumedFrames
from simreal_deploy.ros.policy.frame_log import RING_BYTES

RATE = 30  # Hz
SECONDS = 10
STATES = 80  # messages of 300 bytes to a frame, as of a humanoid
CHANNELS = [BagChannel("/s", "std_msgs/msg/String"), BagChannel("/i", "sensor_msgs/msg/Image")]


def reading(folder: Path, images: list[str]) -> float:
    bag = Bag.open(folder)
    began = time.process_time()
    for _ in bag.batches(images=images):
        pass
    return time.process_time() - began


def measure(camera: Camera, folder: Path) -> None:
    random = np.random.default_rng(0)
    ring = RingWriter(RING_BYTES)
    frames = ConsumedFrames([ImageChannel("eye", ImageSpec(camera=camera))], ring.descriptor)
    writer = BagWriter(folder, CHANNELS)
    copies = []
    recording = 0.0
    for number in range(RATE * SECONDS):
        noise = random.normal(128, 3, camera.shape)
        pixels = (noise if camera.kind == "rgb" else noise / 100).astype(camera.dtype)
        for _ in range(STATES):
            writer.write(Message(0, number, number, 0, random.bytes(300)))
        began = time.process_time()
        position = ring.write(memoryview(pixels.ravel()).cast("B"))
        copied = time.process_time()
        writer.write(Message(1, number, number, 0, frames.image(StoredFrame(0, 1, position, 0))))
        copies.append(copied - began)
        recording += time.process_time() - copied
        if number % (RATE // 4) == 0:
            writer.sync()
    writer.close({})
    print(
        f"{camera.width} x {camera.height} {camera.kind}: copy {1e3 * np.median(copies):.2f} ms, "
        f"{sum(copies) / SECONDS:.3f} core; recorder {recording / SECONDS:.3f} core; the states "
        f"read in {reading(folder, []) / reading(folder, ['/i']):.2f} of the whole bag's time"
    )


def main() -> None:
    for kind, width, height in (("depth", 64, 36), ("rgb", 640, 480), ("depth", 640, 480)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Camera(kind=kind, width=width, height=height), Path(scratch) / "bag")


if __name__ == "__main__":
    main()
