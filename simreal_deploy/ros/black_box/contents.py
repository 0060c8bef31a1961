"""Turns a snapshot into the messages that a recorder would have had."""

import collections
import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from rclpy.serialization import serialize_message
from std_msgs.msg import String

from simreal_deploy.common.link import decode
from simreal_deploy.policy.images.record import StoredFrame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.black_box.handle import RunDescription
from simreal_deploy.ros.black_box.messages import Snapshot
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.messages.consumed_frames import ConsumedFrames, topics_of
from simreal_deploy.ros.messages.feeds import OF_NEWS, NewsMessages, late_estimate
from simreal_deploy.ros.messages.frame_messages import FrameMessages
from simreal_deploy.ros.messages.tick_messages import OF_TICKS, TickMessages
from simreal_deploy.ros.messages.topics import Topic
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo import news
from simreal_deploy.servo.frames import frames_in_copy
from simreal_deploy.servo.messages import WARN, Report
from simreal_deploy.servo.payloads import Answer, TickLayout


class Deferred(NamedTuple):
    """A frame, which stays in its ring until it is written."""

    size: int
    read: Callable[[], bytes | None]


Entry = tuple[int, Topic, bytes | Deferred]
"""ns on the monotonic clock, and a serialized message."""


class Contents:
    def __init__(self, snapshot: Snapshot, run: RunDescription) -> None:
        self._snapshot = snapshot
        self._run = run
        joints = len(run.hello.joint_names)
        self.frames = frames_in_copy(snapshot.ring, joints, snapshot.whole, snapshot.written)
        self._start = self.frames.clocks[0]
        self.origin = self.frames.stamps[0] - self._start
        """ns from the monotonic clock to the bag's, which is that of the stamps."""
        self._announced = [each for each in snapshot.news if each.topic == news.PROFILE]
        self.profiles = [Profile.model_validate_json(each.text) for each in self._announced]
        self._answers: dict[int, list[Answer]] = collections.defaultdict(list)
        self._stored: dict[int, list[StoredFrame]] = collections.defaultdict(list)
        for token, data in snapshot.answers:
            if isinstance(message := decode(memoryview(data)), Answer):
                self._answers[token].append(message)
            elif isinstance(message, StoredFrame):
                self._stored[token].append(message)

    def full_name(self, name: str) -> str:
        return name if name.startswith("/") else f"{self._run.namespace.rstrip('/')}/{name}"

    def last_seconds(self, robot: Robot | None) -> list[Entry]:
        """Without the robot, a base velocity that the loop did not estimate is left out."""
        entries = [*self._descriptions(self._start), *self._news(), *self._of_frames(robot)]
        for token, answers in self._answers.items():
            entries += self._of_ticks(token, (a for a in answers if a.clock >= self._start))
            entries += self._images(token, self._start, math.inf)
        return entries

    def whole_episodes(self) -> list[Entry]:
        """The ticks from the start of an episode that the last seconds cut into, if it is held.

        Of their frames, only those come along that the last seconds lack.
        """
        spans = {}
        cut = False
        for token, answers in self._answers.items():
            first = next((at for at, each in enumerate(answers) if each.clock >= self._start), None)
            if first is not None:
                starts = [at for at, each in enumerate(answers[: first + 1]) if each.fresh]
                begin = starts[-1] if starts and answers[first].record else first
                cut |= begin < first
                spans[token] = answers[begin:]
        if not cut:
            return []
        entries = list(self._descriptions(min(span[0].clock for span in spans.values())))
        for token, span in spans.items():
            entries += self._of_ticks(token, span)
            entries += self._images(token, span[0].clock, self._start)
        return entries

    def _descriptions(self, start: int) -> Iterator[Entry]:
        yield start - 1, topics.ROBOT_INFO, serialize_message(String(data=self._run.info.encode()))
        for each in self._announced:
            yield start - 1, topics.PROFILE, serialize_message(String(data=each.text))

    def _news(self) -> Iterator[Entry]:
        messages = NewsMessages(self._run.node, self._run.hardware, self.origin)
        held = {}
        for each in self._snapshot.news:
            if each.topic == news.STOPPING_FOR:  # the guard reports a fault only once it is at rest
                report = Report("stop", WARN, f"stopping for {each.text}", {})
                each = each._replace(topic=news.STATUS, text=json.dumps([report]))
            if each.topic not in OF_NEWS:
                continue
            if each.clock >= self._start:
                yield each.clock, *messages.of(each)
            elif each.topic != news.STATUS:
                held[each.topic] = each
        for each in held.values():
            yield self._start - 1, *messages.of(each)

    def _of_frames(self, robot: Robot | None) -> Iterator[Entry]:
        hello = self._run.hello._replace(reads=[])  # nobody else supplies those topics here
        messages = FrameMessages(hello, self.full_name)
        wanted = set(messages.topics)
        if robot and (estimate := late_estimate(hello, robot)):
            for frame in self.frames.each():
                estimate.complete(frame)
        elif hello.late_estimate:
            wanted -= {topics.ODOM, topics.IMU_ODOM}
        for topic, clocks, serialized in messages.of(self.frames, wanted):
            yield from ((at, topic, data) for at, data in zip(clocks, serialized, strict=True))

    def _layout(self, token: int) -> TickLayout:
        layout = decode(memoryview(self._snapshot.layouts[token]))
        assert isinstance(layout, TickLayout)
        return layout

    def _images(self, token: int, start: float, end: float) -> Iterator[Entry]:
        """The frames of this time that a policy's ring still holds."""
        if token not in self._snapshot.rings:
            return
        frames = ConsumedFrames(self._layout(token).images, self._snapshot.rings[token])
        for frame in self._stored[token]:
            if start <= frame.clock < end and frames.ring.holds(frame.position):
                channel = frames.channels[frame.image]
                yield from ((frame.clock, *each) for each in frames.description(frame))
                data = Deferred(channel.frame_bytes, functools.partial(frames.image, frame))
                yield frame.clock, topics_of(channel)[0], data

    def _of_ticks(self, token: int, answers: Iterable[Answer]) -> Iterator[Entry]:
        messages = TickMessages(self._layout(token))
        for answer in answers:
            for topic, data in messages.of(answer, OF_TICKS):
                yield answer.clock, topic, data
