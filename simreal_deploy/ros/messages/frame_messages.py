"""The messages that a servo frame stands for, whether they are published or recorded."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.estimation.uncertainty import Uncertainty
from simreal_deploy.robot.frame_names import IMU_FRAME, ODOM_FRAME
from simreal_deploy.robot.state import RobotState, state_layout
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.ros.messages.topics import Topic
from simreal_deploy.servo.frames import FrameLayout, Frames, Mark
from simreal_deploy.servo.messages import Hello

OF_FRAMES = (
    *(topics.APPLIED_GAINS, topics.JOINT_STATES, topics.APPLIED_COMMAND, topics.IMU),
    *(topics.IMU_ODOM, topics.ODOM, topics.GROUND_TRUTH, topics.CLOCK),
)


class FrameMessages:
    def __init__(self, hello: Hello, resolve: Callable[[str], str]) -> None:
        """`resolve` gives a topic's full name."""
        names = hello.joint_names
        signals = state_layout(len(names))
        self._layout = layout = FrameLayout.of(len(names))
        self._hello = hello
        self._state = RobotState(len(names))
        self._gains_part = slice(layout.command.stop - 2 * len(names), layout.command.stop)
        self._last_gains = b""

        def parts(values: Floats, *wanted: str) -> list[Any]:
            return [values[signals[name]] if name in hello.signals else None for name in wanted]

        def joints(values: Floats) -> Any:
            rows = parts(values, "joint_pos", "joint_vel", "joint_torque")
            return conversions.joint_state(names, *rows)

        def applied(values: Floats) -> Any:
            return conversions.command_message(names, values[layout.command])

        def gains(values: Floats) -> Any:
            return conversions.gains_message(names, values[layout.command])

        def imu(values: Floats) -> Any:
            return conversions.imu(*parts(values, "base_quat", "base_ang_vel", "base_lin_acc"))

        def imu_odom(values: Floats) -> Any:
            order = ("base_pos", "base_quat", "base_lin_vel", "base_ang_vel")
            joined = np.concatenate([values[signals[name]] for name in order])
            return conversions.odometry(ODOM_FRAME, IMU_FRAME, joined)

        def truth(values: Floats) -> Any:
            return conversions.odometry("world", hello.base_frame, values[layout.truth])

        size = layout.truth.stop
        # Where the driver reads one of our topics, our messages would come back as the robot's.
        taken = {resolve(name) for name in hello.reads}
        self._every_tick = {
            topic: Template(build, size)
            for topic, build, signal in (
                (topics.JOINT_STATES, joints, "joint_pos"),
                (topics.APPLIED_COMMAND, applied, "joint_pos"),
                (topics.IMU, imu, "base_quat"),
                (topics.IMU_ODOM, imu_odom, "base_lin_vel"),
            )
            if signal in hello.signals and resolve(topic.name) not in taken
        }
        self._gains = Template(gains, size)
        self._truth = Template(truth, size)
        self.sampled = [topics.GROUND_TRUTH] if hello.simulated or hello.emulated else []
        """The topics that only a sampled frame is on."""
        self._odom = Template(lambda v: conversions.odometry(ODOM_FRAME, hello.base_frame, v), 25)
        if "base_lin_vel" in hello.signals and resolve(topics.ODOM.name) not in taken:
            self.sampled.append(topics.ODOM)
        if hello.lockstep:
            self.sampled.append(topics.CLOCK)
        self.topics = [*self._every_tick, topics.APPLIED_GAINS, *self.sampled]

    def repeat_gains(self) -> None:
        """The next frame's count as changed."""
        self._last_gains = b""

    def of(
        self, frames: Frames, wanted: Collection[Topic]
    ) -> Iterator[tuple[Topic, list[int], list[bytes]]]:
        """For each of the `wanted` ones of `topics`: its frames' clocks, and their messages."""

        def chosen(template: Template, rows: list[int]) -> tuple[list[int], list[bytes]]:
            messages = template.fill_all(frames.values[rows], [frames.stamps[at] for at in rows])
            return [frames.clocks[at] for at in rows], messages

        changed = []
        for at, row in enumerate(frames.values[:, self._gains_part]):
            if (gains := row.tobytes()) != self._last_gains:
                self._last_gains = gains
                changed.append(at)
        if changed and topics.APPLIED_GAINS in wanted:
            yield topics.APPLIED_GAINS, *chosen(self._gains, changed)
        sampled = [at for at, marks in enumerate(frames.marks) if marks & Mark.SAMPLED]
        if sampled and topics.CLOCK in wanted:
            clocks = [_clock(frames.stamps[at]) for at in sampled]
            yield topics.CLOCK, [frames.clocks[at] for at in sampled], clocks
        for topic, template in self._every_tick.items():
            if topic in wanted:
                yield topic, frames.clocks, template.fill_all(frames.values, frames.stamps)
        if sampled and topics.GROUND_TRUTH in wanted:
            yield topics.GROUND_TRUTH, *chosen(self._truth, sampled)
        if sampled and topics.ODOM in wanted:
            rows = np.array([self._base(frames.values[at]) for at in sampled])
            messages = self._odom.fill_all(rows, [frames.stamps[at] for at in sampled])
            yield topics.ODOM, [frames.clocks[at] for at in sampled], messages

    def _base(self, values: Floats) -> list[float]:
        """The root body's pose and twist, and their variances."""
        self._state.data = values[: self._state.data.size]
        uncertainty = Uncertainty(*values[self._layout.uncertainty].tolist())
        variances = uncertainty.variances(simulated=self._hello.simulated)
        return [*self._hello.imu_mount.base(self._state).tolist(), *variances]


def _clock(stamp: int) -> bytes:
    message = Clock()
    message.clock.sec, message.clock.nanosec = divmod(stamp, NANOSECONDS)
    return bytes(serialize_message(message))
