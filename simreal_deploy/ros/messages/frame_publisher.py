"""Publishes the servo process's frames and requests, on the topics that have a subscriber."""

from typing import TYPE_CHECKING, Any

from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.frame_messages import FrameMessages
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.servo.frames import FrameLayout, FrameReader, Mark
from simreal_deploy.servo.messages import Heartbeat, Hello, Interest, PolicyRequest
from simreal_deploy.servo.payloads import RobotFrame

if TYPE_CHECKING:
    from simreal_deploy.ros.messages.tf_publisher import TfPublisher

NEED_ESTIMATE = frozenset(
    {topics.IMU_ODOM, topics.ODOM, topics.FRAME, topics.TF, topics.POLICY_REQUEST}
)
_OF_WHOLE_FRAMES = frozenset({topics.FRAME, topics.TF})


class FramePublisher:
    """`look_for_subscribers` may be called from another thread than the rest."""

    def __init__(self, node: Any, hello: Hello, ring: int, tf: "TfPublisher | None") -> None:
        """`ring` is the descriptor that came with `hello`."""
        self._names = names = hello.joint_names
        self._layout = FrameLayout.of(len(names))
        self.reader = FrameReader(ring, len(names), max_lag=topics.HISTORY)
        self._messages = FrameMessages(hello, node.resolve_topic_name)
        self._tf = tf
        offered = (*self._messages.topics, topics.POLICY_REQUEST, topics.FRAME)
        self.publishers = {topic: topic.publisher(node) for topic in offered}
        if tf:
            self.publishers[topics.TF] = tf.begin(node, hello)
        self._request_form: tuple[list[tuple[str, int]], Template] | None = None
        # For a twin, which could not piece this together: joint_states may be another stack's.
        whole = RobotFrame.parts(len(names))
        self._whole_form = Template(lambda v: conversions.labelled(whole, v), sum(whole.values()))
        self.wanted: frozenset[topics.Topic] = frozenset()
        """The topics that have a subscriber."""
        self.interest = Interest.NONE

    def look_for_subscribers(self) -> None:
        publishers = self.publishers.items()
        wanted = frozenset(topic for topic, each in publishers if each.get_subscription_count())
        if wanted == self.wanted:
            return
        if topics.APPLIED_GAINS in wanted - self.wanted:
            self._messages.repeat_gains()
        if self.interest is Interest.NONE:
            self.reader.next = self.reader.written
        self.wanted = wanted
        of_frames = wanted - {topics.POLICY_REQUEST}
        if of_frames - {topics.TF, *self._messages.sampled}:
            self.interest = Interest.ALL
        else:
            self.interest = Interest.SAMPLED if of_frames else Interest.NONE

    def heartbeat(self, ready: bool) -> Heartbeat:
        """It tells the servo process what the subscribers need."""
        wanted = self.wanted
        requests = topics.POLICY_REQUEST in wanted
        return Heartbeat(ready, self.interest.value, requests, not wanted.isdisjoint(NEED_ESTIMATE))

    def frames(self, end: int) -> None:
        """Those up to this number."""
        frames = self.reader.read(end)
        wanted = self.wanted
        if frames.marks and frames.marks[0] & Mark.UNESTIMATED:  # the loop has yet to hear of them
            wanted -= NEED_ESTIMATE
        for topic, _, messages in self._messages.of(frames, wanted):
            for message in messages:
                self.publishers[topic].publish(message)
        for frame in frames.each() if wanted & _OF_WHOLE_FRAMES else ():
            if topics.FRAME in wanted:
                state = frame.values[self._layout.state]
                command = frame.values[self._layout.command].reshape(-1, len(self._names))
                whole = RobotFrame(frame.stamp, bool(frame.marks & Mark.RUNNING), state, command)
                self.publishers[topics.FRAME].publish(self._whole_form.fill(whole.encode()))
            if self._tf and topics.TF in wanted:
                self._tf.frame(frame)

    def request(self, request: PolicyRequest) -> None:
        inputs = list(request.inputs.items())  # their order is part of the layout
        if self._request_form is None or self._request_form[0] != inputs:
            parts = request.parts(len(self._names))
            template = Template(lambda v: conversions.labelled(parts, v), sum(parts.values()))
            self._request_form = inputs, template
        self.publishers[topics.POLICY_REQUEST].publish(self._request_form[1].fill(request.encode()))
