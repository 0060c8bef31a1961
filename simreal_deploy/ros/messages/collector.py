"""Gathers a run's messages for the recorder: from feeds where it can, and else from the topics."""

import collections
import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from geometry_msgs.msg import TwistStamped
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import String

from simreal_deploy.common.stamps import STAMP_BYTES
from simreal_deploy.policy.images.record import ImageChannel
from simreal_deploy.recording.bag_writer import Block, Message
from simreal_deploy.recording.recorder import Recorder
from simreal_deploy.recording.steady_clock import SteadyClock
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.messages.consumed_frames import queue_depth, topics_of
from simreal_deploy.ros.messages.feeds import FrameFeed, NewsMessages, TickFeed, bag_channel
from simreal_deploy.ros.messages.frame_messages import OF_FRAMES
from simreal_deploy.ros.messages.other_twist import OtherTwistQueue
from simreal_deploy.ros.messages.polling import polled, waiting
from simreal_deploy.ros.messages.tick_messages import OF_TICKS
from simreal_deploy.ros.messages.topics import Topic
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.payloads import TickLabel

QUEUE_DEPTH = 5000  # a topic: ten seconds at the servo rate
REMEMBERED = 2000  # messages of a topic, by which a feed and DDS may be apart
_LABEL_BYTES = 8 * sum(TickLabel.parts().values())


class Collector:
    """A topic that a feed supplies is not subscribed to, so that nobody has to publish it."""

    def __init__(
        self,
        node: Any,
        recorder: Recorder,
        recorded: list[Topic],
        robot: Robot | None,
        *,
        direct: bool,
    ) -> None:
        """`recorded` is in the order of the recorder's channels."""
        self._node = node
        self._recorder = recorder
        self._robot = robot
        self._direct = direct
        self._clock = SteadyClock()
        self._places = {topic: place for place, topic in enumerate(recorded)}
        self._frames: FrameFeed | None = None
        self._last_frames: FrameFeed | None = None
        """It outlasts its servo process, whose last news may be on its way."""
        self._ticks: list[TickFeed] = []
        self._tokens: set[int] = set()
        self._recent: dict[Topic, dict[bytes, bool]] = collections.defaultdict(dict)
        self._subscriptions: dict[Topic, Any] = {}
        self._fed: set[int] = set()
        """The tokens of the policies that have a feed."""
        own = [topic for topic in recorded if topic.kind not in (Image, CameraInfo)]
        self._subscribe(topic for topic in own if topic not in OF_FRAMES + OF_TICKS)
        self._cmd_vel = next(topic for topic in recorded if topic.name == "cmd_vel")
        self._other_twist = OtherTwistQueue(node, stamped=self._cmd_vel.kind is TwistStamped)
        self.heard: dict[Topic, float] = {}
        """When each topic last had a message, on the monotonic clock."""
        self.new_profiles: list[Profile] = []
        """Of policies that have appeared; the caller empties it."""

    def collect(self) -> None:
        """Give the recorder all that has come."""
        self._take_frames()
        self._take_ticks()
        for topic in self._places:
            if subscription := self._subscriptions.get(topic):
                for data, info in waiting(subscription):
                    self._take(topic, data, info)
        for data, info in self._other_twist.take():
            self._take(self._cmd_vel, data, info)
        self._take_unpublished()
        self._recorder.write_soon()

    def expect_images(self, profile: Profile, channels: Iterable[ImageChannel]) -> None:
        """A policy's frames come by their topics, unless it has a feed."""
        for channel in channels:
            for topic in topics_of(channel):
                self._place(topic)
                if profile.token not in self._fed:
                    self._subscribe([topic], queue_depth(channel))

    def losses(self) -> dict[str, int]:
        """Messages that never reached the recorder, by topic."""
        lost = self._recorder.lost
        return {topic.name: lost[place] for topic, place in self._places.items() if lost[place]}

    def _place(self, topic: Topic) -> int:
        if topic not in self._places:
            channel = bag_channel(topic, self._node.resolve_topic_name(topic.name))
            self._places[topic] = self._recorder.add_channel(channel)
        return self._places[topic]

    def _subscribe(self, wanted: Iterable[Topic], depth: int = QUEUE_DEPTH) -> None:
        for topic in wanted:
            if topic not in self._subscriptions:
                self._subscriptions[topic] = polled(
                    self._node, topic, depth, reliable=not topic.foreign, raw=True
                )

    def _take(self, topic: Topic, data: bytes, info: Mapping[str, Any]) -> None:
        sequence = 0 if topic.foreign else info.get("publication_sequence_number") or 0
        if topic in OF_TICKS and self._fed:  # a policy with a feed then publishes too
            sequence = 0
            if not self._is_new(topic, data, fed=False):
                return
        sent = info["source_timestamp"]
        received = self._clock.convert(info["received_timestamp"] or sent or time.time_ns())
        sent = sent and self._clock.convert(sent)
        if topic in (topics.MODE, topics.ACTIVE_POLICY) and self._last_frames:
            # Readers tell a tick's mode by these times, so they must be those of the frames.
            origin = self._clock.origin
            text = deserialize_message(data, String).data
            if clock := self._last_frames.time_of(topic, text, (sent or received) - origin):
                received = sent = origin + clock
        self._recorder.add(Message(self._places[topic], received, sent, sequence, data))
        self.heard[topic] = time.monotonic()
        if topic is topics.ROBOT_INFO:
            self._meet_robot()
        elif topic is topics.PROFILE:
            self._meet_policy(deserialize_message(data, String).data)

    def _meet_robot(self) -> None:
        node = self._node
        self._take_frames()
        if self._frames is None and self._direct:
            namespace = node.get_namespace()
            if self._last_frames:
                self._last_frames.close()
            self._frames = FrameFeed.connect(namespace, node.resolve_topic_name, self._robot)
            self._last_frames = self._frames
        fed = self._frames.topics if self._frames else frozenset()
        for topic in fed & self._subscriptions.keys():
            node.destroy_subscription(self._subscriptions.pop(topic))
        self._subscribe(topic for topic in OF_FRAMES if topic not in fed)

    def _meet_policy(self, text: str) -> None:
        feed = None
        with contextlib.suppress(ValueError):
            profile = Profile.model_validate_json(text)
            if profile.token in self._tokens:
                return
            self._tokens.add(profile.token)
            self.new_profiles.append(profile)
            if self._direct:
                feed = TickFeed.connect(self._node.get_namespace(), profile.token)
        if feed:
            self._ticks.append(feed)
            self._fed.add(profile.token)
        else:
            self._subscribe(OF_TICKS)

    def _take_frames(self) -> None:
        if feed := self._frames:
            lost = feed.lost
            self._add(feed.take(), topics.APPLIED_COMMAND, feed.lost - lost)
            self._frames = None if feed.ended else feed

    def _take_unpublished(self) -> None:
        """The modes and reports of a servo process that has outlived its robot_node."""
        if not (feed := self._last_frames):
            return
        origin = self._clock.origin
        node = f"{self._node.get_namespace().rstrip('/')}/robot_node"
        for announced in feed.unpublished():
            topic, data = NewsMessages(node, feed.hardware, origin).of(announced)
            moment = origin + announced.clock
            self._recorder.add_counted(Message(self._places[topic], moment, moment, 0, data))

    def _take_ticks(self) -> None:
        for feed in self._ticks:
            lost = feed.lost
            self._add(feed.take(self._is_new), topics.COMMAND, feed.lost - lost)
            for topic, clock, data in feed.take_frames():
                place = self._place(topic)
                moment = self._clock.origin + clock
                if data:
                    self._recorder.add_counted(Message(place, moment, moment, 0, data))
                else:
                    self._recorder.lost[place] += 1
            if feed.ended:
                feed.close()
        self._ticks = [feed for feed in self._ticks if not feed.ended]

    def _add(
        self, blocks: Iterator[tuple[Topic, list[int], list[bytes]]], main: Topic, lost: int
    ) -> None:
        """A feed's losses count as those of its `main` topic."""
        for topic, clocks, messages in blocks:
            if messages:
                self.heard[topic] = time.monotonic()
                times = [self._clock.origin + clock for clock in clocks]
                self._recorder.add_counted(Block(self._places[topic], times, messages))
        self._recorder.lost[self._places[main]] += lost

    def _is_new(self, topic: Topic, data: bytes, *, fed: bool = True) -> bool:
        """False if it has come by the other way. Its stamp tells, since its padding may differ."""
        recent = self._recent[topic]
        key = data[STAMP_BYTES] if topic.kind is JointState else data[-_LABEL_BYTES:]
        if len(recent) > REMEMBERED:
            del recent[next(iter(recent))]
        return recent.setdefault(key, fed) == fed
