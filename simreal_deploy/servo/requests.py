"""Carries out requests for a change of mode, on the guard and on a simulator."""

import json
from collections.abc import Callable

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.driver import Driver, Simulator
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.exchange import Exchange


class Requests:
    def __init__(self, guard: Guard, driver: Driver, exchange: Exchange, state: RobotState) -> None:
        self._guard, self._driver, self._exchange, self._state = guard, driver, exchange, state
        self._offered: Profile | None = None
        self._unfit = ""
        self.measure: Callable[[], dict[str, Floats]] = dict
        """Gives the extra inputs that a simulator supplies to the policy in control."""
        self.closing = False
        """The process is ending, so nothing may begin."""

    @property
    def has_policy(self) -> bool:
        return self._offered is not None

    def introduce(self, text: str) -> None:
        """Take a policy's profile. If another is in control, it waits for the next `stand`."""
        try:
            try:
                profile = parse(Profile, json.loads(text))
            except (ValueError, RecursionError):
                raise InputError("policy/profile is not JSON; see docs/ros.md") from None
            if self._offered is None or not self._offered.same_policy(profile):
                require_signals(self._driver, profile)
            profile.stand_command(self._guard.robot.joint_names)
        except InputError as error:
            self._offered, self._unfit = None, f"the policy does not fit this robot: {error}"
            raise Refusal(self._unfit) from None
        self._offered, self._unfit = profile, ""
        self._guard.adopt(profile)

    def carry_out(self, service: str, now: float) -> None:
        """Raises a Refusal that says why not."""
        guard = self._guard
        if service == "estop":
            guard.trip(Fault(Cause.ESTOP, "an operator called estop"))
        elif service == "stop":
            guard.stop()
        elif self.closing:
            raise Refusal("the robot is shutting down")
        elif service == "reset":
            guard.reset()
        elif service == "stand":
            self._stand(now)
        else:
            guard.start()
            self._begin(running=True)
            if isinstance(self._driver, Simulator):
                self._driver.release()

    def _stand(self, now: float) -> None:
        guard, driver = self._guard, self._driver
        if guard.mode is Mode.STAND:
            return
        if guard.mode is Mode.PASSIVE and self._unfit:
            raise Refusal(self._unfit)
        if guard.mode is Mode.PASSIVE and self._offered:
            guard.adopt(self._offered)
            if isinstance(driver, Simulator):  # a person would pick a real one up
                driver.lift(self._offered.stand_command(guard.robot.joint_names).target_pos)
                driver.read(self._state)
                sensors = self._offered.sensors
                self.measure = driver.sensors(sensors) if sensors else dict
            guard.sense(now, self._state)  # this policy may allow another tilt
        guard.stand()
        self._begin(running=False)
        if isinstance(driver, Simulator) and guard.ramp:
            driver.lower(guard.ramp.duration)

    def _begin(self, *, running: bool) -> None:
        assert self._guard.profile is not None
        self._exchange.begin(self._guard.profile.period, running=running)
