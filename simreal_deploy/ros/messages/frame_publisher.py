"""Publishes what the servo process reports."""

from collections.abc import Callable
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.robot.state import state_layout
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.servo.messages import Hello, PolicyRequest, ServoFrame
from simreal_deploy.servo.payloads import RobotFrame

# ns between messages of the truth and the clock, besides each policy tick. A fast /clock costs
# every Python node that follows it a large fraction of a core.
SLOW_PERIOD = 20_000_000


class FramePublisher:
    def __init__(self, node: Any, hello: Hello, *, lockstep: bool) -> None:
        self._names = names = hello.joint_names
        layout = state_layout(len(names))
        self._layout = ServoFrame.layout(len(names))
        command = self._layout.command
        self._gains_part = slice(command.stop - 2 * len(names), command.stop)
        truthful = hello.simulated or hello.emulated
        size = self._layout.truth.stop if truthful else command.stop
        self.publishers: list[Any] = []

        def outlet(topic: topics.Topic, build: Callable[[Floats], Any]) -> tuple[Any, Template]:
            self.publishers.append(topic.publisher(node))
            return self.publishers[-1].publish, Template(build, size)

        def parts(values: Floats, *signals: str) -> list[Any]:
            return [values[layout[name]] if name in hello.signals else None for name in signals]

        def joints(values: Floats) -> Any:
            rows = parts(values, "joint_pos", "joint_vel", "joint_torque")
            return conversions.joint_state(names, *rows)

        def applied(values: Floats) -> Any:
            return conversions.command_message(names, values[command])

        def imu(values: Floats) -> Any:
            return conversions.imu(*parts(values, "base_quat", "base_ang_vel", "base_lin_acc"))

        def odom(values: Floats) -> Any:
            signals = ("base_pos", "base_quat", "base_lin_vel", "base_ang_vel")
            joined = np.concatenate([values[layout[name]] for name in signals])
            return conversions.odometry("odom", conversions.IMU_FRAME, joined)

        def truth(values: Floats) -> Any:
            return conversions.odometry("world", hello.base_frame, values[self._layout.truth])

        # Where the driver reads one of our topics, our messages would come back as the robot's.
        taken = {node.resolve_topic_name(name) for name in hello.reads}
        self._every_tick = [
            outlet(topic, build)
            for topic, build, signal in (
                (topics.JOINT_STATES, joints, "joint_pos"),
                (topics.APPLIED_COMMAND, applied, "joint_pos"),
                (topics.IMU, imu, "base_quat"),
                (topics.ODOM, odom, "base_lin_vel"),
            )
            if signal in hello.signals and node.resolve_topic_name(topic.name) not in taken
        ]
        self._gains = outlet(
            topics.APPLIED_GAINS, lambda v: conversions.gains_message(names, v[command])
        )
        self._truth = outlet(topics.GROUND_TRUTH, truth) if truthful else None
        self._clock = topics.CLOCK.publisher(node) if lockstep else None
        self._request = topics.POLICY_REQUEST.publisher(node)
        self._request_form: tuple[list[tuple[str, int]], Template] | None = None
        self._last_gains = b""
        self._last_slow = -SLOW_PERIOD
        # For a twin, which could not piece this together: joint_states may be another stack's.
        whole = RobotFrame.parts(len(names))
        self._whole = topics.FRAME.publisher(node)
        self._whole_form = Template(lambda v: conversions.labelled(whole, v), sum(whole.values()))
        self.watched = False
        """Whether robot/frame has a subscriber; without one it is not sent."""

    def look_for_watchers(self) -> None:
        self.watched = self._whole.get_subscription_count() > 0

    def frame(self, frame: ServoFrame, *, running: bool) -> None:
        values = np.frombuffer(frame.values)
        stamp = frame.stamp
        outlets = list(self._every_tick)
        if (gains := values[self._gains_part].tobytes()) != self._last_gains:
            self._last_gains = gains
            outlets.insert(0, self._gains)
        if self._truth and (frame.asked or stamp - self._last_slow >= SLOW_PERIOD):
            self._last_slow = stamp
            outlets.append(self._truth)
            if self._clock:
                clock = Clock()
                clock.clock.sec, clock.clock.nanosec = divmod(stamp, NANOSECONDS)
                self._clock.publish(clock)
        for publish, template in outlets:
            publish(template.fill(values, stamp))
        if self.watched:
            command = values[self._layout.command].reshape(-1, len(self._names))
            whole = RobotFrame(stamp, running, values[self._layout.state], command)
            self._whole.publish(self._whole_form.fill(whole.encode()))

    def request(self, request: PolicyRequest) -> None:
        inputs = list(request.inputs.items())  # their order is part of the layout
        if self._request_form is None or self._request_form[0] != inputs:
            parts = request.parts(len(self._names))
            template = Template(lambda v: conversions.labelled(parts, v), sum(parts.values()))
            self._request_form = inputs, template
        self._request.publish(self._request_form[1].fill(request.encode()))
