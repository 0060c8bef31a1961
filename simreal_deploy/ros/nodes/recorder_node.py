"""recorder_node: puts all that the robot and the policy publish into a rosbag."""

import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from simreal_deploy.common.errors import Exit, SimrealError, one_line
from simreal_deploy.common.real_time import use_batch_scheduling
from simreal_deploy.common.share import find_world, user_path
from simreal_deploy.common.signals import Ending
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.provenance import (
    BUNDLE_FOLDER,
    TWIN_FOLDER,
    keep_bundle,
    keep_robot,
    keep_world,
    standby_folder,
)
from simreal_deploy.recording.recorder import Recorder
from simreal_deploy.recording.steady_clock import SteadyClock
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.config.policies import NamedPolicy
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.frame_feed import FrameFeed
from simreal_deploy.ros.messages.frame_messages import OF_FRAMES
from simreal_deploy.ros.messages.polling import polled, waiting
from simreal_deploy.ros.nodes import runner
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report

QUEUE_DEPTH = 5000  # a topic: ten seconds at the servo rate
COLLECT_PERIOD = 0.05  # s
QUIET = 0.3  # s without a state, after which the robot has gone
TWIN_QUIET = 0.7  # s more for a twin, which may trail the robot and works in bursts
LINGER = 4.0  # s for which it records on after a signal, unless the robot falls silent


class RecorderNode(runner.NodeProcess):
    events_executor = False  # it knows nothing of callback groups

    def __init__(self, node: Any, ending: Ending) -> None:
        super().__init__(node, ending)
        self._clock = SteadyClock()
        options = self.read_options(Node.RECORDER, "record")
        self._folder = user_path(options.record)
        # Names are looked up before the folder is made, since the folder may have one of them.
        bundle = Bundle.load(NamedPolicy.parse(options.policy).bundle) if options.policy else None
        robot = options.load_robot() if options.robot else None
        world = find_world(options.world) if options.world else None
        twin_world = find_world(options.twin_world) if options.twin_world else None
        recorded = topics.recorded(stamped_cmd_vel=options.stamped_cmd_vel)
        channels = [self._channel(topic) for topic in recorded]
        writer = BagWriter(self._folder, channels, options.split_mib << 20)
        try:
            if bundle is not None:
                keep_bundle(bundle, self._folder / BUNDLE_FOLDER)
            if robot is not None:
                keep_robot(robot, self._folder)
            if world:
                keep_world(world, self._folder)
            if twin_world:
                keep_world(twin_world, self._folder, TWIN_FOLDER)
        except OSError as error:
            self.log.error(f"{self._folder}: cannot keep the bundle and robot ({error.strerror})")
        self._recorder = Recorder(writer)
        self._heard = 0.0
        self._dropped = 0
        self._failure = ""
        self._kept: set[int] = set()
        self._unheard = {topics.ROBOT_INFO, topics.PROFILE}
        self._diagnostics = topics.DIAGNOSTICS.publisher(node)
        self._ready = topics.RECORDER_READY.publisher(node)
        self._told_ready = False
        self._robot = robot
        self._direct = options.direct
        self._feed: FrameFeed | None = None
        self._places = {topic: place for place, topic in enumerate(recorded)}
        self._subscriptions: dict[topics.Topic, Any] = {}
        self._subscribe(topic for topic in recorded if topic not in OF_FRAMES)
        use_batch_scheduling()  # each message wakes a DDS thread here, just as the policy is due
        self.every(COLLECT_PERIOD, self._collect)
        self.every(1.0, self._report)

    def _subscribe(self, wanted: Iterable[topics.Topic]) -> None:
        for topic in wanted:
            if topic not in self._subscriptions:
                reliable = not topic.foreign
                subscription = polled(self.node, topic, QUEUE_DEPTH, reliable=reliable, raw=True)
                self._subscriptions[topic] = subscription

    def _find_frames(self) -> None:
        """A robot has appeared. What its servo process cannot hand over comes by the topics."""
        node = self.node
        self._take_frames()
        if self._feed is None and self._direct:
            self._feed = FrameFeed.connect(
                node.get_namespace(), node.resolve_topic_name, self._robot
            )
        fed = self._feed.topics if self._feed else frozenset()
        for topic in fed & self._subscriptions.keys():
            node.destroy_subscription(self._subscriptions.pop(topic))
        self._subscribe(topic for topic in OF_FRAMES if topic not in fed)

    def _take_frames(self) -> None:
        if (feed := self._feed) is None:
            return
        lost = feed.lost
        places = self._places
        steady = self._clock.of_monotonic
        block = [
            Message(places[topic], steady(moment), steady(moment), 0, data)
            for topic, moment, data in feed.take()
        ]
        if block:
            self._heard = max(self._heard, time.monotonic())
            self._recorder.add_block(block)
        self._recorder.lost[places[topics.APPLIED_COMMAND]] += feed.lost - lost
        if feed.ended:
            feed.close()
            self._feed = None

    def _channel(self, topic: topics.Topic) -> BagChannel:
        package = topic.kind.__module__.partition(".")[0]
        name = self.node.resolve_topic_name(topic.name)
        return BagChannel(
            name, f"{package}/msg/{topic.kind.__name__}", topic.latched, topic is topics.PROFILE
        )

    def _collect(self) -> None:
        if not (self._unheard or self._told_ready):  # a turn later, for subscriptions to match
            self._told_ready = True
            self._ready.publish(String(data=str(self._folder.absolute())))
        self._take_frames()
        for topic in self._places:
            if subscription := self._subscriptions.get(topic):
                for data, info in waiting(subscription):
                    self._add(topic, data, info)

    def _add(self, topic: topics.Topic, data: bytes, info: Mapping[str, Any]) -> None:
        sequence = 0 if topic.foreign else info.get("publication_sequence_number") or 0
        sent = info["source_timestamp"]
        received = self._clock.convert(info["received_timestamp"] or sent or time.time_ns())
        sent = sent and self._clock.convert(sent)
        self._recorder.add(Message(self._places[topic], received, sent, sequence, data))
        if topic is topics.PROFILE:
            self._keep_standby(deserialize_message(data, String).data)
        if topic is topics.APPLIED_COMMAND:
            self._heard = max(self._heard, time.monotonic())
        elif topic is topics.TWIN_JOINTS:
            self._heard = time.monotonic() + TWIN_QUIET
        elif topic is topics.ROBOT_INFO:
            self._find_frames()
        self._unheard.discard(topic)

    def _keep_standby(self, text: str) -> None:
        """A standby policy may start at any time, so its bundle is kept when its profile comes."""
        try:
            profile = Profile.model_validate_json(text)
        except ValueError:
            return
        if profile.standby and profile.token not in self._kept:
            self._kept.add(profile.token)
            try:
                keep_bundle(Bundle.load(profile.folder), standby_folder(self._folder, profile))
            except (SimrealError, OSError) as error:
                self.log.error(f"cannot keep the bundle of {profile.name}: {one_line(error)}")

    def _report(self) -> None:
        recorder = self._recorder
        level = OK
        text = "recording"
        if recorder.failure:
            level = ERROR
            text = f"{recorder.failure}; the robot goes on unrecorded"
            if recorder.failure != self._failure:
                self.log.error(f"{self._folder}: {text}")
        elif recorder.dropped > self._dropped:
            level = WARN
            text = "messages are being dropped"
        self._dropped = recorder.dropped
        self._failure = recorder.failure
        values = {"written": str(recorder.written), "dropped": str(recorder.dropped)}
        reports = [Report("recorder", level, text, values)]
        self._diagnostics.publish(conversions.diagnostics(self.node, reports, str(self._folder)))

    def work(self) -> int:
        super().work()
        deadline = time.monotonic() + LINGER
        while time.monotonic() < min(deadline, self._heard + QUIET):
            time.sleep(0.02)
        return Exit.DONE

    def close(self) -> None:
        recorder = self._recorder
        self._collect()
        recorder.close()
        counts = f"{recorder.written} messages in {self._folder}, {recorder.dropped} dropped"
        lost = zip(self._places, recorder.lost, strict=True)
        gaps = [f"{topic.name} lacks {count}" for topic, count in lost if count]
        if recorder.failure or recorder.dropped:
            self.log.warning("; ".join(filter(None, (counts, *gaps, recorder.failure))))
        else:
            self.log.info(counts)


def main() -> int:
    return runner.run("recorder_node", RecorderNode)


if __name__ == "__main__":
    sys.exit(main())
