"""The one list of processes, which the launch files and `simreal run` both start."""

import importlib.util
import json
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from simreal_deploy.analysis.robot_fit import hazards
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.link import CHILD_ENVIRONMENT
from simreal_deploy.common.real_time import RealTime
from simreal_deploy.common.share import split_paths, user_path
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.registry import require_signals, require_simulator
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import Steering
from simreal_deploy.recording.folder import require_free
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.config.claim import claim
from simreal_deploy.ros.config.network import LAN_VARIABLE, check_names
from simreal_deploy.ros.config.policies import NamedPolicy, check_roster
from simreal_deploy.ros.config.twin_options import TwinOptions
from simreal_deploy.ros.view import DEFAULT_PORT, check_view
from simreal_deploy.safety.limits import check_first_run
from simreal_deploy.teleop.layouts import check_choice

HANG_IT = (
    "on the ground, this motion would throw the robot over; fix its base with the limbs clear "
    "of the ground and of the rig, then add --hanging"
)


class Process(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]
    """Added to the caller's."""
    optional: bool = False
    """The run goes on even if it refuses its input."""


class LaunchPlan(NamedTuple):
    processes: list[Process]
    """robot_node first: the run ends with it."""
    assumptions: list[str]


@dataclass(frozen=True, kw_only=True)
class Stack:
    policy: str
    robot: str
    also: str | Sequence[str] = ""
    then: str = ""
    first_run: float = 1.0
    driver: str = "mujoco"
    model: str = ""
    emulate: bool = False
    mishaps: str = ""
    world: str = ""
    seed: int = 0
    record: str = ""
    start: bool = False
    command: str = ""
    commands: str = ""
    duration: float = 0.0
    lockstep: bool = False
    namespace: str = ""
    provider: str = "cpu"
    plugins: str = ""
    stamped_cmd_vel: bool = False
    gamepad: str = "auto"
    hanging: bool = False
    lan: bool = False
    view: bool = False
    view_port: int = DEFAULT_PORT
    twin: bool = False
    twin_world: str = ""
    estimator: str = ""
    follow_twin: bool = False
    twin_leash: float = 0.0
    tf: bool = True
    priority: int = 0
    lock_memory: bool = False
    cpus: str = ""
    inline_policy: bool = False

    def plan(self) -> LaunchPlan:
        """Check all that can be checked before a process starts, then list the processes."""
        self._check_ros()
        check_choice(self.gamepad)
        self.real_time.check(lockstep=self.lockstep)
        if not 0 <= self.duration < math.inf:
            raise InputError("must be a number of seconds above zero", field="duration")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"must be a whole number from 0 to {2**31 - 1}", field="seed")
        if self.view:
            check_view(self.view_port)
        if self.record:
            require_free(user_path(self.record))
        robot = Robot.load(self.robot, self.model)
        plugins = split_paths(self.plugins)
        others = split_paths(self.also) if isinstance(self.also, str) else self.also
        entries = [NamedPolicy.parse(text) for text in (self.policy, *others)]
        policies = [
            Policy.load(entry.bundle, robot, provider=self.provider, plugins=plugins)
            for entry in entries
        ]
        interface = RobotInterface(self.config, robot)
        require_simulator(
            interface.driver, start=self.start, lockstep=self.lockstep, emulated=self.emulate
        )
        needs_hanging = robot.floating and policies[0].contract.guard.hanging
        if needs_hanging and interface.real and not self.hanging:
            raise InputError(HANG_IT, field="hanging")
        assumptions = robot.assumptions() + interface.assumptions
        assumptions += check_roster(entries, policies, self.then)
        for entry, policy in zip(entries, policies, strict=True):
            assumptions += [
                (f"{entry.name}: " if self.also else "") + text for text in _fit(policy, interface)
            ]
        assumptions += self.twins.check(robot, policies, interface.signals)
        steering = Steering(policies[0], self.command, check_first_run(self.first_run))
        held = ",".join(f"{value:g}" for value in steering.command(0.0))
        if steering.clamps:
            assumptions.append(f"the command is {held}, the nearest within training's ranges")
        if self.commands:
            assumptions += self._sequence_notes(policies[0])
        if self.first_run < 1:
            text = (
                f"a first run, with {self.first_run:.0%} of each torque limit and velocity command"
            )
            assumptions.append(text)
        return LaunchPlan(self._processes(entries, lan=self.lan or interface.real), assumptions)

    @property
    def config(self) -> DriverConfig:
        return DriverConfig(*(getattr(self, name) for name in DriverConfig._fields))

    @property
    def real_time(self) -> RealTime:
        return RealTime(self.priority, self.lock_memory, self.cpus)

    @property
    def twins(self) -> TwinOptions:
        return TwinOptions(*(getattr(self, name) for name in TwinOptions._fields))

    def _sequence_notes(self, policy: Policy) -> list[str]:
        if self.command:
            raise InputError("is given with `command`; keep one of the two", field="commands")
        if self.also:
            problem = "would play again at each switch back; run one policy with it"
            raise InputError(problem, field="commands")
        sequence = CommandSequence.load(user_path(self.commands), policy)
        played = min(sequence.duration, self.duration or math.inf)
        text = f"each `start` plays {played:g} s of {self.commands}, unless an operator takes over"
        return [*sequence.notes, text]

    def _check_ros(self) -> None:
        if importlib.util.find_spec("rclpy") is None:
            raise InputError(
                "rclpy is missing; source ROS 2, or install this package's `ros` extra"
            )
        check_names(self.namespace)
        for node in ("robot_node", "policy_node", *["twin_node"] * self.twin):
            claim(node, self.namespace).close()

    def _processes(self, entries: list[NamedPolicy], *, lan: bool) -> list[Process]:
        common = {
            "policy": self.policy,
            "robot": self.robot,
            "model": self.model,
            "stamped_cmd_vel": self.stamped_cmd_vel,
        }
        policy = {
            **common,
            "then": self.then,
            "first_run": self.first_run,
            "provider": self.provider,
            "plugins": self.plugins,
            **self.twins.for_policy,
            **self.real_time._asdict(),
        }
        robot = {
            **self.config._asdict(),
            **self.real_time._asdict(),
            "start": self.start,
            "duration": self.duration,
            "lockstep": self.lockstep,
            "first_run": self.first_run,
            "tf": self.tf,
            "gamepad": self.gamepad,
            "stamped_cmd_vel": self.stamped_cmd_vel,
            "wait_for_recorder": bool(self.record),
            "wait_for_twin": self.twin,
            "wait_for_policies": len(entries),
        }
        environment = CHILD_ENVIRONMENT | {
            LAN_VARIABLE: "1" if lan else os.environ.get(LAN_VARIABLE, "0")
        }

        def node(kind: str, values: Mapping[str, object], suffix: str = "") -> Process:
            command = [sys.executable, "-m", f"simreal_deploy.ros.nodes.{kind}", "--ros-args"]
            command += ["-r", f"__ns:=/{self.namespace.strip('/')}"]
            command += ["-r", f"__node:={kind}{suffix}"] if suffix else []
            for key, value in values.items():  # ROS reads each as YAML; quoted, text stays text
                command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
            return Process(kind + suffix, command, environment, optional=bool(suffix))

        first = {**policy, "command": self.command, "commands": self.commands}
        if self.inline_policy:
            processes = [node("robot_node", {**first, **robot, "inline_policy": True})]
        else:
            processes = [node("robot_node", robot), node("policy_node", first)]
        for name, bundle in entries[1:]:
            values = {**policy, "policy": f"{name}={bundle}", "standby": True}
            processes.append(node("policy_node", values, f"_{name}"))
        if self.record:
            values = {**common, "record": self.record, "world": self.world}
            processes.append(node("recorder_node", {**values, "twin_world": self.twin_world}))
        if self.twin:
            values = {"robot": self.robot, "model": self.model, **self.twins.for_twin}
            processes.append(node("twin_node", values)._replace(optional=True))
        if self.view:
            values = {**common, "view_port": self.view_port}
            processes.append(node("view_node", values)._replace(optional=True))
        return processes


def _fit(policy: Policy, interface: RobotInterface) -> list[str]:
    """Refuse a policy that does not fit. Gives the warnings."""
    with located(policy.bundle.path):
        require_signals(
            interface.driver,
            profile_of(policy, simulated=bool(interface.simulator)),
            interface.signals,
        )
    findings = list(hazards(policy, interface.driver))
    for finding in findings:
        if finding.level == "failure":
            raise InputError(finding.text, file=policy.bundle.path)
    return [finding.text for finding in findings]
