"""The ROS node policy_node: it passes messages between the topics and a policy's loop."""

import functools
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import Exit
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.topic_sensors import SIM
from simreal_deploy.policy.images.record import StoredFrame
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.consumed_frames import FramePublishers
from simreal_deploy.ros.messages.other_twist import LOOK_PERIOD, OtherTwistListener
from simreal_deploy.ros.messages.tick_messages import TickMessages
from simreal_deploy.ros.messages.topic_inputs import TopicInput
from simreal_deploy.ros.nodes import runner
from simreal_deploy.ros.policy import messages
from simreal_deploy.servo.messages import Alive, Note, PolicyProfile, PolicyRequest
from simreal_deploy.servo.payloads import Answer, RobotInfo

PRESENCE_DEPTH = 8  # several controls share the topic
ACK_TIMEOUT = 0.5  # s at the end, for subscribers to get the last messages


class PolicyBridge(runner.NodeProcess):
    """It tells the loop its options. `connect` follows, once the loop has loaded the policy."""

    def __init__(self, node: Any, ending: Ending, loop: Link) -> None:
        super().__init__(node, ending)
        self._loop = loop
        self._options = self.read_options(Node.POLICY, "policy", "robot")
        self._route: messages.UseTopics | None = None
        self._other_twist: OtherTwistListener | None = None
        remapped = any(
            topic.is_remapped(node)
            for topic in (topics.POLICY_REQUEST, topics.COMMAND, topics.GAINS)
        )
        loop.send(messages.Options(self._options, node.get_namespace(), remapped))

    def connect(self, policy: messages.Description) -> None:
        node = self.node
        options = self._options
        self._policy = policy
        self._messages = TickMessages(policy.layout)
        self._publishers = {topic: topic.publisher(node) for topic in self._messages.topics}
        images = policy.layout.images
        self._frames = FramePublishers(node, images, self._loop.descriptor) if images else None
        self._subscribed = True
        self._emulated = False
        self._emulated_inputs: list[tuple[topics.Topic, Callable[[Any], None]]] = []
        self._diagnostics = topics.DIAGNOSTICS.publisher(node)
        if policy.command_kind == "twist":
            stamped = options.stamped_cmd_vel
            topics.cmd_vel(stamped=stamped).subscribe(node, self._on_twist)
            self._other_twist = OtherTwistListener(node, self._on_twist, stamped=stamped)
            self.every(LOOK_PERIOD, self._other_twist.look)
            if options.command or options.commands:
                topics.PRESENCE.subscribe(node, self._on_presence, depth=PRESENCE_DEPTH)
        elif policy.command_kind == "pose":
            topics.GOAL_POSE.subscribe(node, self._on_goal)
        for name, (spec, size) in policy.inputs.items():
            reader = TopicInput(spec, size, policy.base_frame)
            take = functools.partial(self._on_input, name, reader)
            if spec.object:  # an emulator has objects of its own, and a topic for their poses
                played = replace(reader.topic, name=f"{SIM}/{reader.topic.name.lstrip('/~')}")
                self._emulated_inputs.append((played, functools.partial(take, emulated=True)))
            reader.topic.subscribe(node, take)
        if names := {name: node.resolve_topic_name(name) for name in policy.camera_topics}:
            remapped = {name for name in names if topics.Topic(name, None).is_remapped(node)}
            self._loop.send(messages.Resolved(names, remapped))
        topics.ROBOT_INFO.subscribe(node, self._on_robot)
        self._stop = node.create_client(Trigger, "stop")
        self._alive = topics.ALIVE.publisher(node)
        self._profile = topics.PROFILE.publisher(node)

    def _on_robot(self, message: Any) -> None:
        info = RobotInfo.decode(message.data)
        self._loop.send(info)
        self._emulated = info.emulated
        while info.emulated and self._emulated_inputs:
            topic, take = self._emulated_inputs.pop()
            topic.subscribe(self.node, take)
        for note in self._options.real_time.resolved(simulated=info.simulated).for_node():
            self.log.warning(note)

    def _on_twist(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        velocity = (twist.linear.x, twist.linear.y, twist.angular.z)
        self._loop.send(messages.Twist(time.monotonic(), *velocity), droppable=True)

    def _on_presence(self, message: Any) -> None:
        self._loop.send(messages.Present(time.monotonic(), message.data[:256]), droppable=True)

    def _on_goal(self, message: Any) -> None:
        pose = conversions.pose_values(message.pose).tolist()
        self._loop.send(messages.Goal(message.header.frame_id[:256], pose), droppable=True)

    def _on_input(
        self, name: str, reader: TopicInput, message: Any, *, emulated: bool = False
    ) -> None:
        if self._policy.inputs[name][0].object and emulated != self._emulated:
            return
        reader.take(message)
        self._loop.send(messages.InputReading(name, reader.reading), droppable=True)

    def _use_topics(self, route: messages.UseTopics) -> None:
        listening = self._route is not None
        self._route = route
        if not listening:
            topics.POLICY_REQUEST.subscribe(self.node, self._on_request, raw=True)

    def _on_request(self, raw: bytes) -> None:
        # Deserializing takes longer than most inferences, so the numbers are first read straight
        # from the end of the bytes. The token tells whether they were found there.
        assert self._route is not None
        size = PolicyRequest.size(self._route.state_size, self._route.inputs)
        start = len(raw) - 8 * size
        if not (start > 0 and self._pass_on(np.frombuffer(raw, float, size, start))):
            values = np.frombuffer(deserialize_message(raw, topics.POLICY_REQUEST.kind).data)
            if values.size == size:
                self._pass_on(values)

    def _pass_on(self, values: Floats) -> bool:
        assert self._route is not None
        request = PolicyRequest.decode(values, self._policy.token, self._route.inputs)
        if request:
            self._loop.send(request, droppable=True)
        return request is not None

    def work(self) -> int:
        """Publish what the loop sends, until it ends. A signal is the loop's to act on."""
        while not (self._loop.closed or self.failed):
            message = self._loop.receive(1.0)
            if isinstance(message, messages.End):
                break
            self._publish(message)
            if self._loop.backed_up:
                self._loop.flush()
        return Exit.DONE

    def _look_for_subscribers(self) -> set[topics.Topic]:
        publishers = self._publishers.items()
        wanted = {topic for topic, each in publishers if each.get_subscription_count()}
        frames_wanted = self._frames is not None and self._frames.wanted
        if self._subscribed != bool(wanted - {topics.GAINS} or frames_wanted):
            self._subscribed = not self._subscribed
            self._loop.send(messages.Subscribed(self._subscribed))
        return wanted

    def _publish(self, message: object) -> None:
        if isinstance(message, Answer):
            for topic, data in self._messages.of(message, self._look_for_subscribers()):
                self._publishers[topic].publish(data)
        elif isinstance(message, StoredFrame) and self._frames:
            self._frames.publish(message)
        elif isinstance(message, Alive):
            self._look_for_subscribers()
            self._alive.publish(String(data=message.encode()))
        elif isinstance(message, PolicyProfile):
            self._profile.publish(String(data=message.profile))
        elif isinstance(message, messages.Status):
            report = conversions.diagnostics(self.node, message.reports, self._policy.name)
            self._diagnostics.publish(report)
        elif isinstance(message, messages.UseTopics):
            self._use_topics(message)
        elif isinstance(message, Note):
            self.log.warning(message.text)
        elif isinstance(message, messages.Info):
            self.log.info(message.text)
        elif isinstance(message, messages.CallStop):
            self._stop.call_async(Trigger.Request())

    def close(self) -> None:
        if self._other_twist:
            self._other_twist.close()
        self._loop.close()
        deadline = time.monotonic() + ACK_TIMEOUT
        for publisher in (
            *self._publishers.values(),
            *(self._frames.images if self._frames else ()),
        ):
            publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0.0)))
