"""The one list of processes, which the launch files and `simreal run` both start."""

import dataclasses
import importlib.util
import json
import math
import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from simreal_deploy.analysis.robot_fit import hazards
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.link import CHILD_ENVIRONMENT
from simreal_deploy.common.share import split_paths, user_path
from simreal_deploy.drivers.registry import require_signals, require_simulator
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of, require_confirmed
from simreal_deploy.policy.steering import Steering
from simreal_deploy.recording.provenance import copied_bytes
from simreal_deploy.ros.cameras.sources import check_cameras
from simreal_deploy.ros.config.chords import bind_chords, describe_chords
from simreal_deploy.ros.config.claim import claim
from simreal_deploy.ros.config.network import LAN_VARIABLE, check_names, describe_reach
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.config.policies import NamedPolicy, check_policies
from simreal_deploy.ros.config.recording import check_recording
from simreal_deploy.ros.config.run_options import RunOptions, parameters_of
from simreal_deploy.ros.config.twin_options import TwinOptions
from simreal_deploy.ros.view import access_token, require_viser
from simreal_deploy.teleop.presence import HOW_TO_ATTEND

HANG_IT = (
    "on the ground, this motion would throw the robot over; fix its base with the limbs clear "
    "of the ground and of the rig, then add --hanging"
)


class Process(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]
    """Variables that are added to the caller's."""
    optional: bool = False
    """The run goes on even if it refuses its input."""


class LaunchPlan(NamedTuple):
    processes: list[Process]
    """robot_node first: the run ends with it."""
    assumptions: list[str]
    namespace: str


class Stack(RunOptions):
    """The processes that a set of options asks for."""

    def plan(self) -> LaunchPlan:
        """Check all that can be checked before a process starts, then list the processes."""
        self._check_ros()
        if self.view:
            require_viser()
            access_token()
        robot = self.load_robot()
        plugins = split_paths(self.plugins)
        others = split_paths(self.also) if isinstance(self.also, str) else self.also
        entries = [NamedPolicy.parse(text) for text in (self.policy, *others)]
        policies = [
            Policy.load(entry.bundle, robot, provider=self.provider, plugins=plugins)
            for entry in entries
        ]
        camera_notes = check_cameras(policies, self.cameras)
        check_recording(self, copied_bytes(robot, [policy.bundle for policy in policies]))
        interface = RobotInterface(self.driver_config, robot)
        require_simulator(
            interface.driver, start=self.start, lockstep=self.lockstep, emulated=self.emulate
        )
        needs_hanging = robot.floating and policies[0].contract.guard.hanging
        if needs_hanging and interface.real and not self.hanging:
            raise InputError(HANG_IT, field="hanging")
        assumptions = robot.assumptions() + interface.assumptions + camera_notes
        assumptions += check_policies(entries, policies, self.then)
        for entry, policy in zip(entries, policies, strict=True):
            assumptions += [
                (f"{entry.name}: " if self.also else "") + text for text in _fit(policy, interface)
            ]
        assumptions += self.twins.check(robot, policies, interface.signals)
        steering = Steering(policies[0], self.command, self.first_run)
        held = ",".join(f"{value:g}" for value in steering.command(0.0))
        if steering.clamps:
            assumptions.append(f"the command is {held}, the nearest within its ranges")
        if self.commands:
            assumptions += self._sequence_notes(policies[0], interface)
        held_velocity = policies[0].contract.command.kind == "twist" and (
            self.command or self.commands
        )
        if held_velocity and not (interface.simulator or self.start):
            what = self.commands or "the command"
            assumptions.append(f"{what} is followed only with an operator present: {HOW_TO_ATTEND}")
        contracts = {each.name: own.contract for each, own in zip(entries, policies, strict=True)}
        chords = bind_chords(contracts, self.chords)
        if len(entries) > 1:
            assumptions += describe_chords(contracts, chords)
        if self.first_run < 1:
            text = (
                f"a first run, with {self.first_run:.0%} of torque and speed limits and of commands"
            )
            assumptions.append(text)
        lan_reason = self._lan_reason(interface)
        assumptions += describe_reach(os.environ, lan_reason, hardware=interface.real)
        processes = self._processes(entries, chords, lan=bool(lan_reason))
        return LaunchPlan(processes, assumptions, self.namespace)

    @property
    def twins(self) -> TwinOptions:
        return TwinOptions(*(getattr(self, name) for name in TwinOptions._fields))

    def _lan_reason(self, interface: RobotInterface) -> str:
        """Why ROS may leave this host. Empty if it may not."""
        if self.lan:
            return "--lan (lan:=true) is given"
        if interface.real and interface.topics:
            return f"the driver reads {', '.join(interface.topics)}"
        return f"{LAN_VARIABLE} is 1" if os.environ.get(LAN_VARIABLE) == "1" else ""

    def _sequence_notes(self, policy: Policy, interface: RobotInterface) -> list[str]:
        if self.command:
            raise InputError("is given with `command`; keep one of the two", field="commands")
        if self.also:
            problem = "would play again at each switch back; run one policy with it"
            raise InputError(problem, field="commands")
        sequence = CommandSequence.load(user_path(self.commands), policy)
        played = min(sequence.duration, self.duration or math.inf)
        text = f"each `start` plays {played:g} s of {self.commands}, unless an operator takes over"
        if interface.simulator:
            return [*sequence.notes, text]
        from simreal_deploy.analysis.sequence_rehearsal import rehearse_sequence  # slow to load

        with located(self.commands):
            notes = rehearse_sequence(policy, sequence, interface.traits, self.first_run)
        return [*sequence.notes, *(f"{self.commands}: {note}" for note in notes), text]

    def _check_ros(self) -> None:
        if importlib.util.find_spec("rclpy") is None:
            raise InputError(
                "rclpy is missing; source ROS 2, or install this package's `ros` extra"
            )
        check_names(self.namespace)
        for node in ("robot_node", "policy_node", *(["twin_node"] if self.twin else [])):
            claim(node, self.namespace).close()

    def _processes(
        self, entries: list[NamedPolicy], chords: Mapping[str, str], *, lan: bool
    ) -> list[Process]:
        values = dataclasses.asdict(self)
        values["wait_for_recorder"] = self.records
        values["wait_for_twin"] = self.twin
        values["wait_for_policies"] = len(entries)
        values["chords"] = " ".join(f"{name}={chord}" for name, chord in chords.items())
        values["task"] = os.pathsep.join(self.bundles)
        values["policy"] = str(entries[0])
        environment = CHILD_ENVIRONMENT | {LAN_VARIABLE: "1" if lan else "0"}

        def process(node: Node, values: Mapping[str, object], suffix: str = "") -> Process:
            name = node.executable + suffix
            command = [sys.executable, "-m", f"simreal_deploy.ros.nodes.{node.executable}"]
            command += ["--ros-args", "-r", f"__ns:=/{self.namespace.strip('/')}"]
            if suffix:
                command += ["-r", f"__node:={name}"]
            hosts_policy = node is Node.ROBOT and self.inline_policy
            for parameter in parameters_of(node | Node.POLICY if hosts_policy else node):
                if parameter.name in values:
                    # ROS reads each value as YAML, where quotes keep text as it is.
                    text = json.dumps(values[parameter.name], ensure_ascii=False)
                    command += ["-p", f"{parameter.name}:={text}"]
            optional = bool(suffix) or node in (Node.TWIN, Node.VIEW)
            return Process(name, command, environment, optional)

        processes = [process(Node.ROBOT, values)]
        if not self.inline_policy:
            processes.append(process(Node.POLICY, values))
        for entry in entries[1:]:
            standby = {"policy": str(entry), "standby": True, "command": "", "commands": ""}
            processes.append(process(Node.POLICY, values | standby, f"_{entry.name}"))
        wanted = {Node.RECORDER: self.records, Node.TWIN: self.twin, Node.VIEW: self.view}
        return processes + [process(node, values) for node, on in wanted.items() if on]


def _fit(policy: Policy, interface: RobotInterface) -> list[str]:
    """Refuse a policy that does not fit. Gives the warnings."""
    require_confirmed(policy, simulated=bool(interface.simulator))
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
