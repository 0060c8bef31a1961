"""A policy's end of its cameras: it starts their processes, and keeps each last good frame."""

import math
import os
import select
import time
from collections.abc import Callable, Container, Mapping

from simreal_deploy.common.byte_ring import RingReader
from simreal_deploy.common.errors import InputError, SimrealError, located
from simreal_deploy.common.link import Link
from simreal_deploy.imaging.flaws import Flaw
from simreal_deploy.imaging.watcher import FrameWatcher
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.cameras import handover
from simreal_deploy.ros.cameras.sources import (
    CameraSource,
    parse_cameras,
    real_sources,
    staged_sources,
)
from simreal_deploy.servo.messages import OK, WARN, Note, Report
from simreal_deploy.servo.payloads import RobotInfo

RELAY = "simreal_deploy.ros.cameras.relay"
SIMULATION = "simreal_deploy.ros.cameras.simulation"
START_TIMEOUT = 60.0  # s; a large model takes a while to load
RENDER_TIMEOUT = 4.0  # s that lockstep waits for frames, within the 5 that it waits for us
QUIET_TIME = 3.0  # s for DDS to find a camera, before its absence is logged
STEADY_TIME = 0.5  # s without a problem before one is over, lest a robot start between two gaps
MAX_MESSAGES = 256  # at a time; only the newest frames among them are read
ENDED = Flaw("ended", "the process that brings its frames has ended; launch the run again")


class Helper:
    """One of the processes."""

    def __init__(self, module: str, setup: handover.Setup) -> None:
        self.link, self.process = Link.spawn(module)
        self.link.send(setup)
        self.sources = {source.name: source for source in setup.sources}
        self._descriptor = -1

    def wait_until_ready(self) -> None:
        self.link.expect(handover.Ready, START_TIMEOUT, "a camera's process")
        self._descriptor = self.link.descriptor
        self.ring = RingReader(self._descriptor)

    def close(self) -> None:
        self.link.close()
        if self._descriptor >= 0:
            os.close(self._descriptor)


class PolicyCameras:
    def __init__(
        self, policy: Policy, option: str, namespace: str, standby: str, note: Callable[[str], None]
    ) -> None:
        """`option` is the run's `cameras`, and `standby` the name of a policy that stands by."""
        self._policy = policy
        self._given = parse_cameras(option)
        self._namespace = namespace
        self._standby = standby
        self._note = note
        self._real = real_sources(policy, self._given)
        with located(policy.bundle.path):
            self._watchers = {
                each.name: FrameWatcher(each.name, each.spec, policy.robot, policy.contract.root)
                for each in self._real
            }
        self._problems = dict.fromkeys(self._watchers, "")
        self._troubled = dict.fromkeys(self._watchers, -math.inf)
        self._logged = dict(self._problems)
        self._arrivals = dict.fromkeys(self._watchers, 0)
        self._sources: list[CameraSource] = []
        self._helpers: list[Helper] = []
        self._simulation: Helper | None = None
        self._stepped: set[str] = set()  # the images that keep a simulation's time, in lockstep
        self._simulated_time = -math.inf
        self._connected = self._reported = time.monotonic()

    @property
    def topics(self) -> list[str]:
        """As they are named before any remapping."""
        return [topic for each in self._real for topic in (each.topic, each.info_topic)]

    def resolve(self, names: Mapping[str, str], remapped: set[str]) -> None:
        """Take the `topics`' full names. CameraInfo follows its image, unless it is named too."""
        self._real = [
            each._replace(
                topic=names[each.topic],
                camera_info=names[each.info_topic]
                if each.camera_info or each.info_topic in remapped
                else "",
            )
            for each in self._real
        ]

    def connect(self, robot: RobotInfo) -> list[str]:
        """Start what this robot needs, and wait for it. Gives a line on each image's source."""
        staged = robot.simulated or robot.emulated
        sources = self._real
        if staged:
            sources = staged_sources(sources, self._given, self._namespace, self._standby)
        if sources == self._sources and not any(each.link.hung_up for each in self._helpers):
            return []
        self.close()
        self._sources = sources
        simulated = [each for each in sources if each.simulated]
        self._stepped = {each.name for each in simulated if robot.lockstep}
        relayed = [each for each in sources if each.name not in self._stepped]
        for module, own in ((RELAY, relayed), (SIMULATION, simulated)):
            if own:
                setup = handover.Setup(own, self._namespace, self._policy.period, robot.lockstep)
                self._helpers.append(Helper(module, setup))
        self._simulation = self._helpers[-1] if simulated else None
        try:
            for helper in self._helpers:
                helper.wait_until_ready()
        except InputError as error:
            error.file = error.file or self._policy.bundle.path
            raise
        for name, watcher in self._watchers.items():
            watcher.reset()
            self._problems[name] = ""
            self._troubled[name] = -math.inf
        self._simulated_time = -math.inf
        self._connected = time.monotonic()
        return [each.describe() for each in sources]

    def close(self) -> None:
        while self._helpers:
            self._helpers.pop().close()

    @property
    def links(self) -> list[Link]:
        return [helper.link for helper in self._helpers if not helper.link.closed]

    def take(self, ready: Container[object]) -> None:
        """Read what has come on those of the `links` that are ready."""
        for helper in self._helpers:
            if helper.link in ready:
                self._take_from(helper)

    def _take_from(self, helper: Helper) -> bool:
        """Tells whether an `Exposed` was among the messages."""
        taken: list[object] = []
        while len(taken) < MAX_MESSAGES and (message := helper.link.receive_ready()) is not None:
            taken.append(message)
        newest = {each.name: each for each in taken if isinstance(each, handover.Arrived)}
        for message in taken:
            if isinstance(message, handover.Arrived):
                self._arrivals[message.name] += 1
                if message is newest[message.name]:
                    self._read(helper, message)
            elif isinstance(message, handover.Rejected):
                self._watchers[message.name].reject(message.flaw, message.exposed)
            elif isinstance(message, handover.Exposed):
                self._simulated_time = message.now
            elif isinstance(message, Note | SimrealError):
                self._note(message.text if isinstance(message, Note) else str(message))
        for name in helper.sources if helper.link.closed else ():
            self._watchers[name].reject(ENDED)
        return any(isinstance(each, handover.Exposed) for each in taken)

    def _read(self, helper: Helper, arrived: handover.Arrived) -> None:
        camera = helper.sources[arrived.name].spec.camera
        if data := helper.ring.read(arrived.position, camera.frame_bytes):
            self._watchers[arrived.name].accept(camera.frame_from(data), arrived.exposed)

    def show(self, state: RobotState, *, fresh: bool, running: bool) -> None:
        """Put the last good frames in the state, and judge them. `fresh`: an episode begins."""
        if self._simulation and fresh and running:
            self._simulation.link.send(handover.Started())
        if self._simulation and self._stepped:
            self._expose(self._simulation, state.time, fresh)
        for name, watcher in self._watchers.items():
            now = self._now(name)
            watcher.check(now, state)
            if watcher.frame is None:  # then there is a problem, and the robot is being stopped
                state.inputs[name] = self._policy.images[name].camera.plain_frame()
            else:
                state.inputs[name] = watcher.frame
                state.stamps[name] = watcher.stamp(now)

    def _expose(self, simulation: Helper, now: float, fresh: bool) -> None:
        link = simulation.link
        self._simulated_time = now
        link.send(handover.Expose(fresh))
        deadline = time.monotonic() + RENDER_TIMEOUT
        while not link.closed and select.select([link], (), (), _left(deadline))[0]:
            if self._take_from(simulation):
                return

    def problem(self) -> str:
        """Why the policy cannot see; empty if it can."""
        for name, watcher in self._watchers.items():
            if self._now(name) == -math.inf:  # lockstep renders only once the policy is asked
                continue
            if problem := watcher.check(self._now(name)):
                self.take(self.links)  # or a slow inference would pass for a late camera
                problem = watcher.check(self._now(name))
            if problem:
                self._troubled[name] = self._now(name)
            if problem or self._now(name) > self._troubled[name] + STEADY_TIME:
                self._problems[name] = problem
        return " and ".join(filter(None, self._problems.values()))

    @property
    def need_odometry(self) -> bool:
        """It costs the servo loop time, so it is asked for only once a camera may be frozen."""
        return any(watcher.has_repeated for watcher in self._watchers.values())

    def _now(self, name: str) -> float:
        return self._simulated_time if name in self._stepped else time.monotonic()

    def reports(self) -> list[Report]:
        """One for each image. A new problem is also logged."""
        now = time.monotonic()
        elapsed = now - self._reported
        self._reported = now
        over = self._simulation is not None and self._simulation.link.closed  # with its robot
        reports = []
        for source in self._sources:
            name = source.name
            watcher = self._watchers[name]
            problem = self._problems[name]
            if problem != self._logged[name] and now > self._connected + QUIET_TIME and not over:
                self._logged[name] = problem
                self._note(problem or f"image {name} is good again")
            age = math.nan if watcher.frame is None else watcher.stamp(self._now(name)).age
            values = {
                "topic": source.topic,
                "rate_hz": f"{self._arrivals[name] / elapsed:.1f}",
                "age_ms": f"{1e3 * age:.0f}",
                "skipped_frames": str(watcher.skipped),
            }
            self._arrivals[name] = 0
            level = WARN if problem else OK
            reports.append(Report(f"image {name}", level, problem or "good", values))
        return reports


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.0)
