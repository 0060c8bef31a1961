"""Each policy tick of a recording: what it consumed, and what came of it."""

import collections
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.progress import Progress
from simreal_deploy.common.stamps import GAINS_PREFIX, stamp_of
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.roles import imu_odometry
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import state_layout
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.payloads import PolicyInput, RobotInfo, TickLabel

MAX_LAG = 6000  # ticks by which one topic may trail another; more than the recorder ever queues
_RESULTS = ("policy/observation", "policy/action", "joint_command")
_TOPICS = ("policy/input", *_RESULTS, "joint_gains", "policy/profile", "robot/info")


@dataclass
class Tick:
    """What the recording lacks is None."""

    stamp: int
    policy: Profile
    episode: int
    number: int
    consumed: PolicyInput
    observation: Floats | None
    action: Floats | None
    command: MotorCommand | None


def _parts(message: Any) -> dict[str, Floats]:
    ends = np.cumsum([each.size for each in message.layout.dim])
    labels = [each.label for each in message.layout.dim]
    return dict(zip(labels, np.split(np.asarray(message.data), ends[:-1]), strict=True))


class Ticks:
    def __init__(self, bag: Bag, *, with_estimate: bool = False) -> None:
        """`with_estimate`: a base velocity that the recorded policy did without comes from odom."""
        self._bag = bag
        self._roles = {bag.find(name): name for name in _TOPICS}
        if with_estimate and (odom := imu_odometry(bag)):
            self._roles[odom] = "odom"
        self._with_estimate = with_estimate
        self._late_estimate = False
        self._estimates: dict[int, list[float]] = {}
        if bag.find("policy/input") is None:
            problem = "has no policy/input; only a recording made with --record can be replayed"
            raise InputError(problem, file=bag.path)
        self.signals: list[str] | None = None
        """Those that the robot measured."""
        self.first_run = 1.0
        """The fraction of each torque limit and velocity command that was used."""
        first = next(bag.messages([bag.find("joint_command/applied")]), None)
        self.origin = stamp_of(first[2]) if first else 0
        """The stamp of the first servo tick, from which a report counts too."""
        self._profiles: dict[int, Profile] = {}
        self._waiting: collections.deque[tuple[TickLabel, PolicyInput]] = collections.deque()
        self._results: dict[str, dict[int, Any]] = {name: {} for name in _RESULTS}
        self._gains: dict[str, Any] = {}

    def stream(self, progress: Progress | None = None) -> Iterator[Tick]:
        try:
            for topic, _, message in self._bag.messages(self._roles, progress):
                self._take(self._roles[topic], message)
                while self._waiting and (self._is_whole() or len(self._waiting) > MAX_LAG):
                    yield self._next()
            while self._waiting:
                yield self._next()
        except (KeyError, ValueError, IndexError, AttributeError, TypeError):
            problem = "its policy/ topics are incomplete, or not policy_node's; record it again"
            raise InputError(problem, file=self._bag.path) from None

    def _take(self, role: str, message: Any) -> None:
        if role == "policy/input":
            parts = _parts(message)
            self._waiting.append((TickLabel.decode(parts), PolicyInput.decode(parts)))
        elif role == "policy/profile":
            profile = Profile.model_validate_json(message.data)
            self._profiles[profile.token] = profile
        elif role == "robot/info":
            with located(self._bag.path):
                info = RobotInfo.decode(message.data)
            self.signals = info.signals
            self.first_run = info.first_run
            self._late_estimate = info.late_estimate and self._with_estimate
        elif role == "odom":
            vectors = (message.twist.twist.linear, message.pose.pose.position)
            self._estimates[stamp_of(message)] = [getattr(v, a) for v in vectors for a in "xyz"]
            if len(self._estimates) > 2 * MAX_LAG:
                del self._estimates[next(iter(self._estimates))]
        elif role == "joint_gains":
            self._gains[f"{GAINS_PREFIX}{stamp_of(message)}"] = message
        else:
            kept = self._results[role]
            if role == "joint_command":
                kept[stamp_of(message)] = message
            else:
                parts = _parts(message)
                kept[TickLabel.decode(parts).stamp] = parts[role.removeprefix("policy/")]
            if len(kept) > 2 * MAX_LAG:  # such as the answers before `start`, which no tick claims
                del kept[next(iter(kept))]

    def _is_whole(self) -> bool:
        label, _ = self._waiting[0]
        stamp = label.stamp
        return (
            all(stamp in kept for kept in self._results.values())
            and self._results["joint_command"][stamp].header.frame_id in self._gains
            and label.token in self._profiles
            and (stamp in self._estimates or not self._late_estimate)
        )

    def _add_estimate(self, state: Floats, joints: int, stamp: int) -> None:
        if stamp not in self._estimates:
            problem = "lacks the odom of a tick, which this policy reads; replay another bundle"
            raise InputError(problem, file=self._bag.path)
        layout = state_layout(joints)
        state[layout["base_lin_vel"].start : layout["base_pos"].stop] = self._estimates[stamp]

    def _next(self) -> Tick:
        label, consumed = self._waiting.popleft()
        stamp = label.stamp
        observation, action, targets = (self._results[name].pop(stamp, None) for name in _RESULTS)
        command = None
        if targets and (gains := self._gains.get(targets.header.frame_id)):
            rows = (
                targets.position,
                targets.velocity,
                targets.effort,
                gains.position,
                gains.velocity,
            )
            command = MotorCommand(np.array(rows, dtype=float))
        profile = self._profiles[label.token]
        if self._late_estimate and ESTIMATED.isdisjoint(profile.needs):
            self._add_estimate(consumed.state, len(profile.stand), stamp)
        return Tick(
            stamp, profile, label.episode, label.tick, consumed, observation, action, command
        )
