"""twin_node: keeps a simulation in step with the robot, and reports the gap. It only listens."""

import collections
import math
import os
import sys
import time
from typing import Any

import numpy as np

from simreal_deploy.analysis.twin.twin import Gap, Twin
from simreal_deploy.common.errors import Exit, InputError
from simreal_deploy.common.signals import Ending
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.config.claim import DISCOVERY_TIMEOUT
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.polling import polled, waiting
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.ros.messages.twin_publisher import TwinPublisher
from simreal_deploy.ros.nodes import runner
from simreal_deploy.servo.messages import OK, WARN, Report
from simreal_deploy.servo.payloads import RobotFrame, RobotInfo
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.in_context.online import Online

PERIOD = 0.01  # s between looks for new states
TURN = 0.05  # s of work, after which a backlog lets the status through
QUEUE_DEPTH = 5000
MAX_LAG = 1.0  # s behind the robot, beyond which states are skipped
LOCKSTEP_LAG = 60.0  # the same in lockstep, where the robot may outrun the twin for a while
LINGER = 3.0  # s for which it works off a backlog, after a signal
LATE = 0.25  # s behind the robot, which the status says
SILENCE = 1.0  # s without a state
NICENESS = 5  # on a busy computer, the policy comes first; lockstep has no deadline to protect


class TwinNode(runner.NodeProcess):
    events_executor = False  # it knows nothing of callback groups

    def __init__(self, node: Any, ending: Ending) -> None:
        super().__init__(node, ending)
        options = self.read_options(Node.TWIN, "robot")
        self._robot = robot = Robot.load(options.robot, options.model)
        self._world = World.load(options.twin_world)
        self._online = Online.load(options.estimator, robot) if options.estimator else None
        self._twin: Twin | None = None
        self._gap: Gap | None = None
        self._state = RobotState.zeros(robot)
        parts = RobotFrame.parts(len(robot.joint_names))
        self._form = Template(lambda v: conversions.labelled(parts, v), sum(parts.values()))
        self._backlog: collections.deque[bytes] = collections.deque()
        self._frames: Any = None
        self._running = False
        self._warning = ""
        self._period = 0.0
        self._heard = -math.inf
        self._counted = (time.monotonic(), 0, 0)
        self._updates = self._skipped = 0
        self._rate = 0.0
        self._behind = False
        self._lockstep = False
        self._publisher = TwinPublisher(node, robot)
        self._diagnostics = topics.DIAGNOSTICS.publisher(node)
        topics.ROBOT_INFO.subscribe(node, self._on_robot)
        self.every(PERIOD, self._catch_up)
        self.every(1.0, self._count)

    def _on_robot(self, message: Any) -> None:
        info = RobotInfo.decode(message.data)
        robot = self._robot
        if info.joint_names != robot.joint_names:
            problem = "robot_node has other joints, or another order; give both one robot file"
            raise InputError(problem, file=robot.path)
        self._twin = Twin(robot, self._world, signals=info.signals)
        self._running = False
        if self._online:
            self._online.attach(self._twin)
        self._period = info.period
        self._lockstep = info.lockstep
        if not self._lockstep:  # of this thread, which does all the work
            os.nice(max(NICENESS - os.nice(0), 0))
        lag = LOCKSTEP_LAG if self._lockstep else MAX_LAG
        self._backlog = collections.deque(maxlen=math.ceil(lag / self._period))
        if self._frames:
            self.node.destroy_subscription(self._frames)
        # Last, since an automatic start waits for it. In real time it is best effort, so that the
        # robot never resends for our sake.
        self._frames = polled(
            self.node, topics.FRAME, QUEUE_DEPTH, reliable=self._lockstep, raw=True
        )

    def _catch_up(self) -> None:
        if self._twin is None:
            return
        began = time.monotonic()
        backlog = self._backlog
        for raw, _ in waiting(self._frames):
            if len(backlog) == backlog.maxlen:  # one jump, not a twin that is late for good
                self._skipped += len(backlog)
                backlog.clear()
            backlog.append(raw)
            self._heard = began
        deadline = time.monotonic() + TURN
        while backlog and time.monotonic() < deadline:
            if (values := self._form.read(backlog.popleft())) is not None:
                self._take(self._twin, RobotFrame.decode(values, len(self._robot.joint_names)))

    def _take(self, twin: Twin, frame: RobotFrame) -> None:
        state = self._state
        running = frame.running
        stamp = frame.stamp
        state.data = frame.state
        state.time = stamp / NANOSECONDS
        applied = MotorCommand(frame.command)
        if running and not self._running:  # the rack, or the hands that held it, are no gap
            twin.reset(state)
        self._running = running
        before = twin.corrections
        self._gap = gap = twin.update(state, applied)
        if running and self._online and self._online.observe(twin, state, applied, gap):
            self._publisher.estimate(self._online.estimate, stamp)
        if twin.corrections != before:
            self._updates += 1
            self._publisher.twin(twin, gap, stamp)
        before_warning = self._warning
        self._warning = gap.warning if running else ""
        if bool(self._warning) != bool(before_warning):
            if self._warning:
                self.log.warning(self._warning, throttle_duration_sec=5.0)
            self._report()

    def _count(self) -> None:
        now = time.monotonic()
        then, updates, skipped = self._counted
        self._counted = now, self._updates, self._skipped
        self._rate = (self._updates - updates) / (now - then)
        self._behind = self._skipped > skipped
        self._report()

    @property
    def _lag(self) -> float:
        """s of the robot's time that are waiting."""
        return len(self._backlog) * self._period

    def _status(self) -> tuple[int, str]:
        if self._twin is None:
            level = WARN if time.monotonic() - self.born > DISCOVERY_TIMEOUT else OK
            return level, f"no robot_node has appeared in {self.where()}; is it running?"
        if not self._backlog and time.monotonic() - self._heard > SILENCE:
            return WARN if self._running else OK, "no states are coming"
        if self._warning:
            return WARN, self._warning
        if self._behind:
            return WARN, "the twin cannot keep up, and skips states; the robot is not affected"
        if self._lag > LATE:
            return OK if self._lockstep else WARN, f"{self._lag:.1f} s behind the robot"
        if self._running and self._online and self._online.paused:
            return OK, f"in step; the estimate is paused, as {self._online.paused}"
        return OK, "in step" if self._running else "in step; the gap is judged from `start`"

    def _report(self) -> None:
        values = {
            "rate_hz": f"{self._rate:.0f}",
            "lag_ms": f"{1e3 * self._lag:.0f}",
            "skipped_states": str(self._skipped),
        }
        if gap := self._gap:
            worst = int(np.argmax(np.abs(gap.joint_torque)))
            values["stamp"] = f"{self._state.time:.3f}"
            values["worst_joint"] = self._robot.joint_names[worst]
            values["worst_joint_correction"] = f"{gap.joint_torque[worst]:.3g}"
            if self._robot.floating:
                values["base_force_z"] = f"{gap.base_force[2]:.1f}"
        if self._online:
            values |= {f"estimate/{key}": f"{x:.3g}" for key, x in self._online.estimate.items()}
        reports = [Report("twin", *self._status(), values)]
        self._diagnostics.publish(
            conversions.diagnostics(self.node, reports, self._robot.path.name)
        )

    def work(self) -> int:
        super().work()
        deadline = time.monotonic() + LINGER
        while len(self._backlog) > 1 and time.monotonic() < deadline:
            time.sleep(0.02)
        if self._lag > LATE:
            self.log.warning(f"the twin ends without having judged the last {self._lag:.1f} s")
        return Exit.DONE


def main() -> int:
    return runner.run("twin_node", TwinNode)


if __name__ == "__main__":
    sys.exit(main())
