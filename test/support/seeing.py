"""Policies that see, in their real loop and beside a real collector, with the test as the robot."""

import math
import time
import uuid

import numpy as np
from onnx import helper

from simreal_deploy import RobotState
from simreal_deploy.common.link import Link
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.recording import provenance
from simreal_deploy.recording.bag_writer import FILE_BYTES, BagWriter
from simreal_deploy.recording.recorder import Recorder
from simreal_deploy.robot.camera import FrameStamp
from simreal_deploy.ros.config.claim import servo_address
from simreal_deploy.ros.config.run_options import NodeOptions
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.messages import PolicyCommand, PolicyProfile, PolicyRequest
from simreal_deploy.servo.payloads import RobotInfo
from support.bundles import write_bundle, write_graph

PERIOD = 20_000_000  # ns
START = 10**18
CAMERA_RATE = 30  # Hz
DELAY = 0.013  # s
DEPTH = {
    "camera": {"kind": "depth", "width": 8, "height": 6, "fov": [1.5, 1.2]},
    "steps": [{"step": "invalid", "no_hit": 3}, {"step": "rescale", "range": [0, 3]}],
}


def colour(width=4, height=3):
    steps = [{"step": "rescale", "range": [0, 255]}]
    return {"camera": {"kind": "rgb", "width": width, "height": height}, "steps": steps}


def frame(camera, number):
    """Noise that is the same for the same number. Depth has a hole and a miss in it."""
    random = np.random.default_rng(number)
    if camera.kind == "rgb":
        return random.integers(0, 256, camera.shape, np.uint8)
    pixels = random.uniform(0.3, 3, camera.shape).astype(np.float32)
    pixels[0, :2] = np.nan, np.inf
    return pixels


def write_viewer(path, sizes, outputs):
    """A network whose every output depends on each pixel of its flat inputs."""
    nodes = [
        helper.make_node("Concat", list(sizes), ["all"], axis=1),
        helper.make_node("ReduceMean", ["all"], ["mean"], axes=[1]),
        helper.make_node("MatMul", ["mean", "weights"], ["out"]),
    ]
    write_graph(
        path, nodes, sizes, {"out": outputs}, {"weights": np.linspace([0.1], [0.5], outputs).T}
    )


def seeing_bundle(folder, robot, images, ages=(0,), pace=None, chunk=None):
    """With a `pace`, an encoder reads the images."""
    sizes = {}
    for name, image in images.items():
        camera = image["camera"]
        depth = 3 if camera["kind"] == "rgb" else 1
        sizes[name] = len(ages) * camera["width"] * camera["height"] * depth
    stacks = {name: {"image": name, "ages": list(ages)} for name in images}
    if pace:
        write_viewer(folder / "e.onnx", sizes, 2)
        encoders = {"e": {"network": {"file": "e.onnx"}, "image_inputs": stacks} | pace}
        terms = [{"term": "network_output", "network": "e"}]
        return write_bundle(folder, robot, terms, np.eye(2), images=images, encoders=encoders)
    write_viewer(
        folder / "policy.onnx", sizes, len(robot.joint_names) * (chunk["length"] if chunk else 1)
    )
    action = {"groups": [{}]} | ({"chunk": chunk} if chunk else {})
    keys = {"observations": {}, "images": images, "image_inputs": stacks, "action": action}
    return write_bundle(folder, robot, **keys)


def with_cameras(loop):
    """Gives a policy's loop the frames of cameras that need no ROS. Returns its `images`."""
    loop._cameras = None
    loop._sensors.clear()  # or it would start a relay for each
    read = loop._read
    images = loop._policy.images

    def read_with_frames(request):
        state = read(request)
        now = (request.stamp - START) / 1e9 + 1
        number = math.floor((now - DELAY) * CAMERA_RATE)
        for name, frames in images.items():
            state.inputs[name] = frame(frames.camera, number)
            state.stamps[name] = FrameStamp(number, now - number / CAMERA_RATE)
        return state

    loop._read = read_with_frames
    return images


class SeeingRun:
    """The first of the bundles runs first, and the others stand by."""

    def __init__(self, robot, *bundles):
        from simreal_deploy.ros.policy.loop import PolicyLoop
        from simreal_deploy.ros.policy.messages import Options

        self.namespace = f"/n{uuid.uuid4().hex}"
        self.robot = robot
        self.info = RobotInfo(joint_names=robot.joint_names)
        self.profiles = []
        self.consumed = []
        """The policy, the image and the number of each frame."""
        self._policies = []
        self._ticks = 0
        self._collector = None
        with Link.listen(servo_address(self.namespace)) as listener:
            for place, bundle in enumerate(bundles):
                options = NodeOptions(policy=str(bundle), robot=str(robot.path), standby=place > 0)
                bridge, theirs = map(Link, Link.ends())
                loop = PolicyLoop(theirs, Options(options, self.namespace, remapped=False))
                images = with_cameras(loop)
                loop._policy.use_simulated_time()  # these ticks do not wait for the clock
                bridge.send(self.info)
                loop.attend()
                link = Link.accept(listener)
                text = link.expect(PolicyProfile, 1.0, "the policy").profile
                self.profiles.append(Profile.model_validate_json(text))
                self._policies.append((loop, link, bridge, images))

    def attend(self):
        for loop, *_ in self._policies:
            loop.outlets.accept()
            loop.outlets.flush()

    def tick(self, count, policy=0, episode=1):
        loop, link, _, images = self._policies[policy]
        state = RobotState.zeros(self.robot).data.tobytes()
        for _ in range(count):
            stamp = START + self._ticks * PERIOD
            self._ticks += 1
            link.send(PolicyRequest(stamp, self.profiles[policy].token, episode, state, {}))
            loop.attend()
            link.expect(PolicyCommand, 1.0, "the policy")
            self.consumed += [(policy, n, at) for n in images for at, _ in images[n].consumed]

    def record(self, context, folder, file_bytes=FILE_BYTES):
        """Starts a recorder that knows of no image beforehand."""
        import rclpy
        from std_msgs.msg import String

        from simreal_deploy.ros.messages import topics
        from simreal_deploy.ros.messages.collector import Collector
        from simreal_deploy.ros.messages.feeds import bag_channel

        self._node = node = rclpy.create_node("test", namespace=self.namespace, context=context)
        recorded = [*topics.recorded(stamped_cmd_vel=False)]
        channels = [bag_channel(each, node.resolve_topic_name(each.name)) for each in recorded]
        self.recorder = Recorder(BagWriter(folder, channels, file_bytes))
        self._collector = Collector(node, self.recorder, recorded, self.robot, direct=True)
        provenance.keep_robot(self.robot, folder)
        for each in self.profiles:
            kept = provenance.standby_folder(folder, each) if each.standby else folder / "bundle"
            provenance.keep_bundle(Bundle.load(each.folder), kept)
            topics.PROFILE.publisher(node).publish(String(data=each.model_dump_json()))
        deadline = time.monotonic() + 20
        while len(self._collector.new_profiles) < len(self.profiles):
            assert time.monotonic() < deadline
            time.sleep(0.005)
            self._collector.collect()
        self.collect()

    def collect(self):
        self.attend()
        self._collector.collect()

    def finish(self):
        self.collect()
        self.recorder.close()
        self._node.destroy_node()
