"""What our own recordings hold besides states and commands."""

import contextlib
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from simreal_deploy.analysis.report.motion import fingerprints
from simreal_deploy.analysis.report.policies import PolicyRun
from simreal_deploy.analysis.report.time_axis import TimeAxis
from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.bag import Bag, Batch
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.storage import Times
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.messages import ERROR, OK

_TEXTS = ("robot/info", "policy/profile", "mode", "policy/active", "/diagnostics")
_ARRAYS = ("policy/input", "policy/observation", "joint_command")
_TRUTH = "sim/ground_truth"


class RunEvents:
    """Times here are wall times and stamps in ns; `clock` places them once all has been read."""

    def __init__(
        self, bag: Bag, robot: Robot | None, plugins: Sequence[str], *, truth: bool
    ) -> None:
        self._bag = bag
        self._robot = robot
        self._plugins = plugins
        arrays = (*_ARRAYS, _TRUTH) if truth else _ARRAYS
        self._texts = {full: name for name in _TEXTS if (full := bag.find(name))}
        self._arrays = {full: name for name in arrays if (full := bag.find(name))}
        self.clock = TimeAxis(bag.find("joint_command/applied"))
        self.info: dict[str, Any] = {}
        self.first_run = 1.0
        """The fraction of the torque limits that was allowed in the modes stand and run."""
        self.policies: dict[int, PolicyRun] = {}
        self.unknown_ticks = 0
        """Ticks of policies that have no profile here."""
        self.modes: list[tuple[int, str]] = []
        self.in_control: list[tuple[int, str]] = []
        self.causes: list[tuple[int, str]] = []
        self.alerts: dict[tuple[str, str], list[int]] = defaultdict(list)
        """When each part of /diagnostics gave each warning."""
        self.readings: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
        """The numbers in /diagnostics, by part and key. A policy's part is `policy NAME`."""
        self.policy_commands: list[Times] = []
        """Rows of stamp and fingerprint, of the policies' commands."""
        self.truth: list[Floats] = []
        """Rows of stamp, vx, vy and wz."""

    def take(self, batch: Batch) -> None:
        records = batch.records
        self.clock.take(records)
        channels = [key for key, topic in records.topics.items() if topic.name in self._texts]
        rows = np.isin(records.channel, channels)
        times = records.log_time[rows].tolist(), records.publish_time[rows].tolist()
        published = dict(zip(*times, strict=True))
        for topic, logged, message in batch.messages(self._texts):
            if hasattr(message, "status"):
                self._diagnostics(published[logged], message.status)
            elif isinstance(text := getattr(message, "data", None), str):
                self._text(self._texts[topic], published[logged], text)
        for block in batch.blocks(self._arrays):
            self._block(self._arrays[block.topic], block)

    def series(self, part: str, key: str) -> tuple[Floats, Floats]:
        """A number from /diagnostics, on the time axis."""
        rows = self.readings.get((part, key), [])
        return self.clock.at_wall([t for t, _ in rows]), np.array([value for _, value in rows])

    def maximum(self, part: str, key: str) -> float:
        return max((value for _, value in self.readings.get((part, key), [])), default=0.0)

    def _text(self, name: str, time: int, text: str) -> None:
        if name == "mode":
            self.modes.append((time, text))
        elif name == "policy/active":
            self.in_control.append((time, text))
        with contextlib.suppress(ValueError, TypeError):  # the report then says what it lacks
            if name == "robot/info":
                self.info = dict(json.loads(text))
                torque_fraction = float(self.info.get("torque_share", 1.0))
                self.first_run = torque_fraction if 0 < torque_fraction < 1 else 1.0
            elif name == "policy/profile":
                profile = Profile.model_validate(json.loads(text))
                if profile.token not in self.policies:
                    run = PolicyRun(profile, self._bag.folder, self._robot, self._plugins)
                    self.policies[profile.token] = run
                if profile.camera_problem:
                    problem = (time, profile.camera_problem)
                    self.policies[profile.token].camera_problems.append(problem)

    def _diagnostics(self, time: int, statuses: Sequence[Any]) -> None:
        for status in statuses:
            node, _, part = status.name.rpartition(": ")
            if node.rpartition("/")[0] != self._bag.namespace.strip("/") or not node:
                continue  # all robots share the topic
            part = f"policy {status.hardware_id}" if part == "policy" else part
            if part == "guard" and status.level == ERROR:
                self.causes.append((time, status.message))
            elif status.level != OK and part not in ("guard", "motors"):
                self.alerts[part, status.message].append(time)
            for pair in status.values:
                with contextlib.suppress(ValueError):
                    if math.isfinite(value := float(pair.value)):
                        self.readings[part, pair.key].append((time, value))

    def _block(self, name: str, block: Block) -> None:
        if name == "joint_command" and "position" in block:
            self.policy_commands.append(
                np.column_stack([block.stamp, fingerprints(block["position"])])
            )
        elif name == _TRUTH and "linear" in block:
            twist = block["linear"][:, :2], block["angular"][:, 2]
            self.truth.append(np.column_stack([block.stamp, *twist]))
        elif all(part in block for part in ("token", "episode", "tick")):
            tokens = block["token"][:, 0].astype(np.int64)
            for token in np.unique(tokens).tolist():
                own = block.rows(tokens == token)
                run = self.policies.get(token)
                if run is None:
                    if name == "policy/input":
                        self.unknown_ticks += len(own)
                elif name == "policy/input":
                    run.take_input(own)
                elif "observation" in own:
                    run.take_observation(own)
