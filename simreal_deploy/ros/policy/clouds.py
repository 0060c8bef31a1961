"""A policy's end of its point clouds: it starts their mappers, and samples each newest map."""

import math
import time
from collections.abc import Container, Mapping

import numpy as np

from simreal_deploy.common.errors import located
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.topic_sensors import check_name
from simreal_deploy.estimation.elevation.mapper import Mapper
from simreal_deploy.estimation.elevation.scan import ScanSampler
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.input_spec import InputSpec
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.policy.cloud_messages import Mapped, MapperSetup, Unusable
from simreal_deploy.servo.messages import OK, WARN, Report
from simreal_deploy.servo.payloads import RobotInfo

MAPPER = "simreal_deploy.ros.policy.cloud_mapper"


class CloudInput:
    def __init__(self, name: str, spec: InputSpec, robot: Robot, root: str | None = None) -> None:
        """`root` is the bundle's. The mapper reads the robot's own states, and needs none."""
        scan = spec.simulate.height_scan if spec.simulate else None
        assert scan is not None
        assert spec.cloud is not None
        assert spec.topic is not None
        self.name = name
        self._spec = spec.cloud
        self._scan = scan
        self._max_age = spec.max_age
        self.topics = (spec.topic, spec.cloud.odometry or "", topics.FRAME.name)
        for field, topic in zip(("topic", "cloud.odometry"), self.topics, strict=False):
            with located(field=field):
                check_name(topic or spec.topic)
        Mapper(robot, self._scan, self._spec)  # refuses now what its process would
        self._sample = ScanSampler(robot, self._scan, root)
        self._blank = np.zeros(scan.count)
        self.link: Link | None = None
        self._newest: Mapped | None = None
        self._reason = ""

    def start(self, robot: tuple[str, str], namespace: str, names: Mapping[str, str]) -> None:
        """A new robot_node has a new odometry frame, so the map begins anew."""
        self.link, self._process = Link.spawn(MAPPER)
        cloud, odometry, states = (names.get(topic, topic) for topic in self.topics)
        self.link.send(
            MapperSetup(
                robot, self._scan, self._spec, self._max_age, namespace, cloud, odometry, states
            )
        )

    def stop(self) -> None:
        if self.link:
            self.link.close()
        self.link = self._newest = None
        self._reason = ""

    def take(self, link: Link) -> None:
        while (message := link.receive_ready()) is not None:
            if isinstance(message, Mapped):
                self._newest = message
                self._reason = ""
            else:
                self._reason = message.reason if isinstance(message, Unusable) else str(message)
        if link.closed and not self._reason:
            self._reason = "its mapper has ended; start the policy again"

    def show(self, state: RobotState) -> None:
        """Without a map there is a `problem`, and the policy does not run."""
        newest = self._newest
        state.inputs[self.name] = self._sample(newest.patch, state) if newest else self._blank

    def _age(self) -> float:
        return time.monotonic() - self._newest.measured if self._newest else math.inf

    def report(self) -> Report:
        problem = self.problem()
        values = {"topic": self.topics[0], "age_ms": f"{1e3 * self._age():.0f}"}
        return Report(f"input {self.name}", WARN if problem else OK, problem or "good", values)

    def problem(self) -> str:
        if self._age() <= self._max_age:
            return ""
        late = f"no cloud has come on {self.topics[0]} within its `max_age` of {self._max_age:g} s"
        return f"input {self.name}: {self._reason or late}"


class PolicyClouds:
    def __init__(self, inputs: list[CloudInput], robot: tuple[str, str], namespace: str) -> None:
        self._inputs = inputs
        self._robot = robot
        self._namespace = namespace
        self._mapped: list[CloudInput] = []
        self._names: Mapping[str, str] = {}

    @classmethod
    def of(cls, policy: Policy, robot: tuple[str, str], namespace: str) -> "PolicyClouds | None":
        """`robot` is its file and its model. None for a policy that reads no cloud."""
        inputs = cloud_inputs(policy)
        return cls(inputs, robot, namespace) if inputs else None

    @property
    def topics(self) -> list[str]:
        """As they are named before any remapping."""
        return [topic for each in self._inputs for topic in each.topics if topic]

    def resolve(self, names: Mapping[str, str], remapped: set[str]) -> None:
        """Take the `topics`' full names."""
        self._names = names

    def connect(self, robot: RobotInfo) -> list[str]:
        """Gives a line on each mapper that it starts. The simulator measures a scan itself."""
        for each in self._mapped:
            each.stop()
        self._mapped = [] if robot.simulated else self._inputs
        for each in self._mapped:
            each.start(self._robot, self._namespace, self._names)
        return [
            f"input {each.name} is mapped from {self._names[each.topics[0]]}"
            for each in self._mapped
        ]

    @property
    def links(self) -> list[Link]:
        return [each.link for each in self._mapped if each.link and not each.link.closed]

    def take(self, ready: Container[object]) -> None:
        for each in self._mapped:
            if each.link and each.link in ready:
                each.take(each.link)

    def show(self, state: RobotState) -> None:
        for each in self._mapped:
            each.show(state)

    def problem(self) -> str:
        """Why the policy cannot trust a scan; empty if it can."""
        return " and ".join(filter(None, (each.problem() for each in self._mapped)))

    def reports(self) -> list[Report]:
        return [each.report() for each in self._mapped]


def cloud_inputs(policy: Policy) -> list[CloudInput]:
    found = []
    for name, spec in policy.contract.inputs.items():
        if spec.cloud:
            with located(policy.bundle.path, f"inputs.{name}"):
                found.append(CloudInput(name, spec, policy.robot, policy.contract.root))
    return found
