"""The recorder's ways around DDS, to a servo process and to policies on its own host.

A feed's `take` gives the messages since the last call, by topic, with their monotonic times in ns.
"""

import collections
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from rclpy.serialization import serialize_message
from std_msgs.msg import String

from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.link import Link
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.policy.images.record import StoredFrame
from simreal_deploy.recording.bag_writer import BagChannel
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.config.claim import policy_address, servo_address
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.consumed_frames import ConsumedFrames, topics_of
from simreal_deploy.ros.messages.frame_messages import FrameMessages
from simreal_deploy.ros.messages.tick_messages import OF_TICKS, TickMessages
from simreal_deploy.ros.messages.topics import Topic
from simreal_deploy.servo import news
from simreal_deploy.servo.frames import FrameReader
from simreal_deploy.servo.late_estimate import LateEstimate
from simreal_deploy.servo.messages import Hello, Report, WantFrames
from simreal_deploy.servo.news import Announced
from simreal_deploy.servo.payloads import Answer, TickLayout

HELLO_TIMEOUT = 2.0  # s
MAX_ANNOUNCED = 256
OF_NEWS = {
    news.MODE: topics.MODE,
    news.ACTIVE_POLICY: topics.ACTIVE_POLICY,
    news.STATUS: topics.DIAGNOSTICS,
}


def bag_channel(topic: Topic, full_name: str) -> BagChannel:
    package = topic.kind.__module__.partition(".")[0]
    kind = f"{package}/msg/{topic.kind.__name__}"
    return BagChannel(full_name, kind, topic.latched, topic is topics.PROFILE)


class NewsMessages:
    """The messages that robot_node publishes for the servo process's announcements."""

    def __init__(self, node: str, hardware: str, origin: int) -> None:
        """`node` is robot_node's full name, and `origin` the ns from a clock to its stamp."""
        self._node = node
        self._hardware = hardware
        self._origin = origin

    def of(self, announced: Announced) -> tuple[Topic, bytes]:
        topic = OF_NEWS[announced.topic]
        if topic is not topics.DIAGNOSTICS:
            return topic, serialize_message(String(data=announced.text))
        reports = [Report(*each) for each in json.loads(announced.text)]
        message = conversions.unstamped_diagnostics(self._node, reports, self._hardware)
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = divmod(self._origin + announced.clock, NANOSECONDS)
        return topic, serialize_message(message)


def late_estimate(hello: Hello, loaded: Robot | None) -> LateEstimate | None:
    """If this robot's frames need one. A robot that is `loaded` already is used if it is theirs."""
    if not hello.late_estimate:
        return None
    file, model = hello.robot_files
    if not (loaded and _same(loaded.path, file) and _same(loaded.source.path, model)):
        loaded = Robot.load(file, model)
    return LateEstimate(loaded, sorted(set(hello.signals) - ESTIMATED), hello.period)


def _same(path: Path, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)


class FrameFeed:
    def __init__(self, link: Link, resolve: Callable[[str], str], robot: Robot | None) -> None:
        self._link = link
        link.send(WantFrames())
        hello = link.expect(Hello, HELLO_TIMEOUT, "the servo process")
        self._reader = FrameReader(link.descriptor, len(hello.joint_names))
        self._messages = FrameMessages(hello, resolve)
        self._estimate = late_estimate(hello, robot)
        self.topics = frozenset(self._messages.topics)
        self._seen = self._reader.next
        self._announced: collections.deque[Announced] = collections.deque(maxlen=MAX_ANNOUNCED)
        """Those that have not come by their topics."""
        self._published: dict[str, int] = {}
        """By topic, the clock of the last that has."""
        self._orphaned = False
        self.hardware = Path(hello.robot_files[0]).name
        self.ended = False
        """The servo process has gone, and all of its frames have been taken."""

    @classmethod
    def connect(
        cls, namespace: str, resolve: Callable[[str], str], robot: Robot | None
    ) -> "FrameFeed | None":
        """None if the servo process, or its robot's files, are out of reach."""
        if link := Link.connect(servo_address(namespace)):
            try:
                return cls(link, resolve, robot)
            except SimrealError:
                link.close()
        return None

    @property
    def lost(self) -> int:
        """Frames that were overwritten before they were taken."""
        return self._reader.lost

    def time_of(self, topic: Topic, text: str, before: int) -> int | None:
        """When the servo process last announced this, up to that time. Each is told once."""
        self._listen()
        for each in reversed(self._announced):
            if (each.topic, each.text) == (topic.name, text) and each.clock <= before:
                self._announced.remove(each)
                self._published[each.topic] = each.clock
                return each.clock
        return None

    def unpublished(self) -> list[Announced]:
        """Once robot_node has gone, the news that it never published. Each is told once."""
        self._listen()
        if not self._orphaned:
            return []
        left = [each for each in self._announced if each.clock > self._published.get(each.topic, 0)]
        self._announced.clear()
        return left

    def _listen(self) -> None:
        while isinstance(message := self._link.receive_ready(), Announced):
            self._orphaned |= message.orphaned
            if message.topic in OF_NEWS and (message.orphaned or message.topic != news.STATUS):
                self._announced.append(message)

    def take(self) -> Iterator[tuple[Topic, list[int], list[bytes]]]:
        self.ended = self._link.closed or self._link.hung_up
        written = self._reader.written
        settled = self.ended or written == self._seen
        self._seen = written
        frames = self._reader.read(written if settled else written - 1)
        if self._estimate:
            for frame in frames.each():
                self._estimate.complete(frame)
        return self._messages.of(frames, self.topics)

    def close(self) -> None:
        self._link.close()


class TickFeed:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._messages: TickMessages | None = None
        self._number: int | None = None
        self._frames: ConsumedFrames | None = None
        self._stored: collections.deque[StoredFrame] = collections.deque()
        self.lost = 0
        """Answers that the policy had to drop."""

    @classmethod
    def connect(cls, namespace: str, token: int) -> "TickFeed | None":
        """None if that policy's process is out of reach."""
        link = Link.connect(policy_address(token, namespace))
        return cls(link) if link else None

    @property
    def ended(self) -> bool:
        return self._link.closed

    def take(
        self, is_new: Callable[[Topic, bytes], bool]
    ) -> Iterator[tuple[Topic, list[int], list[bytes]]]:
        found: dict[Topic, tuple[list[int], list[bytes]]] = {topic: ([], []) for topic in OF_TICKS}
        while (message := self._link.receive_ready()) is not None:
            if isinstance(message, TickLayout):
                self._messages = TickMessages(message)
                if message.images:
                    self._frames = ConsumedFrames(message.images, self._link.descriptor)
            elif isinstance(message, StoredFrame) and self._number:  # or its tick is not ours
                self._stored.append(message)
            elif isinstance(message, Answer) and self._messages:
                self.lost += message.number - 1 - (self._number or message.number - 1)
                self._number = message.number
                for topic, data in self._messages.of(message, OF_TICKS):
                    if is_new(topic, data):
                        found[topic][0].append(message.clock)
                        found[topic][1].append(data)
        return ((topic, *lists) for topic, lists in found.items())

    def take_frames(self) -> Iterator[tuple[Topic, int, bytes | None]]:
        """Of the ticks that have been taken. One that the ring has lost is None."""
        while (frames := self._frames) and self._stored:
            frame = self._stored.popleft()
            for topic, info in frames.description(frame):
                yield topic, frame.clock, info
            yield topics_of(frames.channels[frame.image])[0], frame.clock, frames.image(frame)

    def close(self) -> None:
        if self._frames:
            os.close(self._link.descriptor)
        self._link.close()
