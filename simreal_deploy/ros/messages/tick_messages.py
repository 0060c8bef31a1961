"""The messages that a policy's answer stands for, whether they are published or recorded."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import GAINS_PREFIX
from simreal_deploy.robot.command import COMMAND_ROWS, KP
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.ros.messages.topics import Topic
from simreal_deploy.servo.payloads import Answer, Parts, TickLabel, TickLayout

_RECORDS = (topics.POLICY_INPUT, topics.OBSERVATION, topics.ACTION)
OF_TICKS = (topics.GAINS, topics.COMMAND, topics.FOLLOWED_TWIN, *_RECORDS)


class TickMessages:
    def __init__(self, layout: TickLayout) -> None:
        self._names = names = layout.joint_names
        self._size = len(COMMAND_ROWS) * len(names)
        self._gains = Template(lambda values: conversions.gains_message(names, values), self._size)
        self._command: Template | None = None
        self._last_gains = b""
        sizes = [sum(parts.values()) for parts in (*layout.records, TickLabel.parts())]
        ends = np.cumsum([0, *sizes])
        *spans, label = map(slice, ends[:-1], ends[1:])
        size = label.stop + 3 * len(names) * layout.follows_twin

        def record(parts: Parts, span: slice) -> Template:
            def build(values: Floats) -> Any:
                own = np.concatenate([values[span], values[label]])
                return conversions.labelled(parts | TickLabel.parts(), own)

            return Template(build, size)

        def twin(values: Floats) -> Any:
            return conversions.joint_state(names, *values[label.stop :].reshape(3, -1))

        self._records = {topics.FOLLOWED_TWIN: Template(twin, size)} if layout.follows_twin else {}
        self._records.update(zip(_RECORDS, map(record, layout.records, spans), strict=True))
        self.topics = [topics.GAINS, topics.COMMAND, *self._records]

    def of(self, answer: Answer, wanted: Collection[Topic]) -> Iterator[tuple[Topic, bytes]]:
        """Serialized. Gains come first, wanted or not, when they change or the answer is fresh."""
        stamp = answer.stamp
        values = np.frombuffer(answer.command)
        gains = values[KP * len(self._names) :].tobytes()
        if answer.fresh or gains != self._last_gains or self._command is None:
            self._last_gains = gains
            frame = f"{GAINS_PREFIX}{stamp}"
            yield topics.GAINS, self._gains.fill(values, stamp)
            self._command = Template(
                lambda marks: conversions.command_message(self._names, marks, frame), self._size
            )
        if topics.COMMAND in wanted:
            yield topics.COMMAND, self._command.fill(values, stamp)
        if answer.record:
            record = np.frombuffer(answer.record)
            for topic, template in self._records.items():
                if topic in wanted:
                    yield topic, template.fill(record, stamp)
