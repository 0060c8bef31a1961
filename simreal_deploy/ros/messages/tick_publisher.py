"""Publishes a policy's commands, and what each tick took in and gave out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import GAINS_PREFIX
from simreal_deploy.robot.command import COMMAND_ROWS, KP
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.servo.payloads import Parts, TickLabel

_RECORDS = (topics.POLICY_INPUT, topics.OBSERVATION, topics.ACTION)


class TickPublisher:
    """Only the latched gains are published without a subscriber."""

    def __init__(
        self, node: Any, names: list[str], records: Sequence[Parts], follows_twin: bool
    ) -> None:
        self._names = names
        self._size = len(COMMAND_ROWS) * len(names)
        self._gains = topics.GAINS.publisher(node)
        self._gains_form = Template(lambda v: conversions.gains_message(names, v), self._size)
        self._commands = topics.COMMAND.publisher(node)
        self._command_form: Template | None = None
        self._last_gains = b""
        ends = np.cumsum([0, *(sum(parts.values()) for parts in (*records, TickLabel.parts()))])
        *spans, label = map(slice, ends[:-1], ends[1:])
        size = label.stop + 3 * len(names) * follows_twin

        def outlet(topic: topics.Topic, parts: Parts, span: slice) -> tuple[Any, Template]:
            def build(values: Floats) -> Any:
                own = np.concatenate([values[span], values[label]])
                return conversions.labelled(parts | TickLabel.parts(), own)

            return topic.publisher(node), Template(build, size)

        def twin(values: Floats) -> Any:
            return conversions.joint_state(names, *values[label.stop :].reshape(3, -1))

        self._records = list(map(outlet, _RECORDS, records, spans))
        if follows_twin:
            self._records.insert(0, (topics.FOLLOWED_TWIN.publisher(node), Template(twin, size)))
        self.publishers = [self._commands, *(publisher for publisher, _ in self._records)]

    def publish(self, stamp: int, command: bytes, fresh: bool, record: bytes) -> None:
        """Gains go out first, when they change or the episode is `fresh`."""
        values = np.frombuffer(command)
        gains = values[KP * len(self._names) :].tobytes()
        if fresh or gains != self._last_gains or self._command_form is None:
            self._last_gains = gains
            frame = f"{GAINS_PREFIX}{stamp}"
            self._gains.publish(self._gains_form.fill(values, stamp))
            self._command_form = Template(
                lambda marks: conversions.command_message(self._names, marks, frame), self._size
            )
        if self._commands.get_subscription_count():
            self._commands.publish(self._command_form.fill(values, stamp))
        for publisher, form in self._records if record else ():
            if publisher.get_subscription_count():
                publisher.publish(form.fill(np.frombuffer(record), stamp))
