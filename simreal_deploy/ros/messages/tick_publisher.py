"""Publishes a policy's commands, and what each tick took in and gave out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simreal_deploy.analysis.twin.follow import Follower
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import GAINS_PREFIX
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.servo.messages import PolicyCommand
from simreal_deploy.servo.payloads import PolicyInput, TickLabel

Shortcut = Callable[[PolicyCommand], None]
"""Takes a command to the servo process, ahead of its topic."""


class TickPublisher:
    def __init__(
        self,
        node: Any,
        policy: Policy,
        token: int,
        follower: Follower | None,
        shortcut: Shortcut | None = None,
    ) -> None:
        self._token = token
        self._follower = follower
        self._shortcut = shortcut
        self._policy = policy
        self._names = policy.robot.joint_names
        self._size = 5 * len(self._names)
        self._gains = topics.GAINS.publisher(node)
        self._gains_form = Template(lambda v: conversions.gains_message(self._names, v), self._size)
        self._commands = topics.COMMAND.publisher(node)
        self._command_form: Template | None = None
        self._last_gains = self._last_command = b""

        def outlet(topic: topics.Topic, parts: dict[str, int]) -> tuple[Any, Template]:
            parts = parts | TickLabel.parts()
            form = Template(lambda values: conversions.labelled(parts, values), sum(parts.values()))
            return topic.publisher(node), form

        blank = RobotState.zeros(policy.robot)
        blank.inputs = {name: np.zeros(size) for name, size in policy.inputs.items()}
        consumed = self._consumed(blank, np.zeros(len(policy.contract.command.names)))
        if follower:
            self._twin = topics.FOLLOWED_TWIN.publisher(node)
            self._twin_form = Template(
                lambda v: conversions.joint_state(self._names, *v.reshape(3, -1)),
                3 * len(self._names),
            )
        self._records = [
            outlet(topics.POLICY_INPUT, consumed.parts(len(self._names))),
            outlet(topics.OBSERVATION, {"observation": policy.observation.size}),
            outlet(topics.ACTION, {"action": policy.action.size}),
        ]

    def command(self, motors: MotorCommand, stamp: int, *, fresh: bool) -> None:
        """Gains go out first, when they change or the episode is `fresh`."""
        if self._shortcut:
            self._shortcut(PolicyCommand(stamp, motors.data.tobytes()))
        values = motors.data.ravel()
        gains = motors.data[KP:].tobytes()
        if fresh or gains != self._last_gains or self._command_form is None:
            self._last_gains = gains
            frame = f"{GAINS_PREFIX}{stamp}"
            self._gains.publish(self._gains_form.fill(values, stamp))
            self._command_form = Template(
                lambda marks: conversions.command_message(self._names, marks, frame), self._size
            )
        self._last_command = self._command_form.fill(values, stamp)
        self.repeat()

    def repeat(self) -> None:
        self._commands.publish(self._last_command)

    def record(
        self, stamp: int, episode: int, tick: int, state: RobotState, command: Floats
    ) -> None:
        label = TickLabel(self._token, stamp, episode, tick).encode()
        policy = self._policy
        contents = (self._consumed(state, command).encode(), policy.observation, policy.action)
        if follower := self._follower:
            twin = follower.state
            rows = np.concatenate([twin.joint_pos, twin.joint_vel, follower.correction])
            self._twin.publish(self._twin_form.fill(rows, stamp))
        for (publisher, form), values in zip(self._records, contents, strict=True):
            publisher.publish(form.fill(np.concatenate([values, label])))

    def _consumed(self, state: RobotState, command: Floats) -> PolicyInput:
        chunks = self._policy.chunks
        return PolicyInput(
            state.data,
            {name: state.inputs[name] for name in self._policy.inputs},
            command,
            chunks.arrived if chunks else None,
            self._follower.leash if self._follower else None,
        )
