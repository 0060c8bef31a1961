"""The one control loop, of robots and rollouts alike: sense, ask the policy, limit, write."""

import math
import time
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, one_line
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import GoalCommand, MotorCommand
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.servo.exchange import Exchange
from simreal_deploy.servo.requests import Requests

BATTERY_PERIOD = 0.5  # s


class ControlLoop:
    """A tick is `sense`, then any of the `requests`, then `act`. The caller keeps the time.

    It controls one robot or a batch, as the interface has it. `ask_policy` is called with the
    tick's stamp whenever the policy is due. The policy's answer comes through `submit`, either
    within that call or at a later tick.
    """

    def __init__(
        self, interface: RobotInterface, ask_policy: Callable[[int], None], first_run: float = 1.0
    ) -> None:
        robot = interface.robot
        self.interface = interface
        self.guard = Guard(robot, interface.traits, first_run=first_run, batch=interface.batch)
        self.state = RobotState.zeros(robot, interface.batch)
        """The robot's, which the guard judges. The policy is told `policy_state()`."""
        self.state.time = np.full(interface.batch, -math.inf) if interface.batch else -math.inf  # type: ignore[assignment]
        self.exchange = Exchange(interface.traits.period)
        self.requests = Requests(self.guard, interface, self.exchange, self.state)
        self.now = 0.0
        """s, as of the last `sense`."""
        self.command = self.guard.safe_command
        """The last one that went to the motors."""
        self._ask_policy = ask_policy
        self._battery_due = self._read_at = 0.0
        self._goals: tuple[int, Floats] | None = None
        """Those of the last answer, with its episode."""

    @property
    def pace(self) -> Floats | float:
        """The fraction of its velocity command that the policy is to be given.

        One that cannot see gets none at once: the guard's ramp would walk it on to a stair's edge.
        """
        guard = self.guard
        was_blinded = guard.stopping_for and guard.stopping_for.cause is Cause.CAMERA
        is_blind = guard.profile and guard.profile.camera_problem  # also in another fault's stop
        return 0.0 if was_blinded or is_blind else guard.pace

    def sense(self, now: float) -> None:
        """Read the robot, and let the guard judge its state."""
        self.read(now)
        self.judge()

    def read(self, now: float) -> None:
        self.now = now
        try:
            self.interface.read(self.state, now)
            for base in self.requests.bases.values():
                base.listen(self.state)
        except (DriverError, OSError) as error:
            self.driver_failed(error)
        self._read_at = time.monotonic()

    def judge(self) -> None:
        now = self.now
        self.guard.sense(now, self.state)
        if now >= self._battery_due:
            self._battery_due = now + BATTERY_PERIOD
            self._read_battery()

    def _read_battery(self) -> None:
        try:
            telemetry = self.interface.driver.telemetry()
        except (DriverError, OSError) as error:
            self.driver_failed(error)
            return
        if (percent := telemetry.get("battery_percent")) is not None:
            self.guard.note_battery(percent)
        if telemetry.get("battery_alarm"):
            self.guard.stop(Fault(Cause.BATTERY, "it reports an alarm; change it"))

    def act(self, stamp: int) -> bool:
        """Ask the policy if it is due, and command the motors. Tells whether it was due.

        `stamp` names this tick's state, and must grow from tick to tick.
        """
        due = self.ask(stamp)
        self.write()
        return due

    def ask(self, stamp: int) -> bool:
        due = self.guard.asks_policy and self.exchange.tick(self.now, stamp, self._read_at)
        if due:
            self.state.inputs.update(self.requests.measure())
            self._ask_policy(stamp)
        return due

    def policy_state(self) -> RobotState:
        """With the base signals of the policy's `root`.

        If that body's IMU is silent, the policy gets them through the joints, and stops the robot.
        """
        profile = self.guard.profile
        if profile is None or not profile.root:
            return self.state
        base = self.requests.bases[profile.root]
        if silence := base.silence(self.state):
            self.guard.stop(Fault(Cause.STALE_STATE, silence))
        return base.told(self.state)

    def submit(self, stamp: int, command: MotorCommand) -> None:
        """Take the policy's answer to the state of that stamp, unless it comes too late."""
        if self.guard.asks_policy and self.exchange.accept(stamp, self.now):
            if refusal := self.interface.driver.refusal(command):
                self.guard.trip(Fault(Cause.BAD_COMMAND, refusal))
            else:
                self.guard.submit(command)
                episode = self.exchange.episode
                self._goals = (episode, command.goals) if isinstance(command, GoalCommand) else None

    def write(self, *, between_ticks: bool = False) -> None:
        """Send the motors the newest answer, as the guard limits it at the newest state."""
        if self._goals:
            self._pursue(*self._goals)
        self.command = self.guard.step()
        try:
            self.interface.write(self.command)
        except (DriverError, OSError) as error:
            self.driver_failed(error)
        else:
            self.exchange.written(between_ticks=between_ticks)

    def _pursue(self, episode: int, goals: Floats) -> None:
        """Take the solvers' next step, from the newest state."""
        solvers = self.requests.task_space
        current = self.guard.policy_in_control and episode == self.exchange.episode
        if current and solvers and goals.shape[-1] == solvers.size:
            self.guard.retarget(solvers.targets(goals, self.state.joint_pos))
        else:
            self._goals = None

    def driver_failed(self, error: Exception) -> None:
        self.guard.trip(Fault(Cause.DRIVER, one_line(error)))
