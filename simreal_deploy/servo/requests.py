"""Carries out requests for a change of mode, on the guard and on a simulator."""

import json
from collections.abc import Callable

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, InputError, one_line
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.exchange import Exchange
from simreal_deploy.servo.messages import SWITCH
from simreal_deploy.servo.roster import Roster


class Requests:
    def __init__(
        self, guard: Guard, interface: RobotInterface, exchange: Exchange, state: RobotState
    ) -> None:
        self._guard = guard
        self._interface = interface
        self._exchange = exchange
        self._state = state
        self.roster = Roster()
        self._unfit = ""
        self.measure: Callable[[], dict[str, Floats]] = dict
        """Gives the extra inputs that a simulator supplies to the policy in control."""
        self.closing = False
        """The process is ending, so nothing may begin."""

    @property
    def has_policy(self) -> bool:
        return self.roster.first is not None

    def introduce(self, text: str) -> None:
        """Take a policy's profile, as JSON."""
        try:
            profile = parse(Profile, json.loads(text))
        except (ValueError, RecursionError):
            raise self._unfit_first("policy/profile is not JSON; see docs/nodes.md") from None
        except InputError as error:
            raise self._unfit_first(str(error)) from None
        self.adopt(profile)

    def _unfit_first(self, reason: str) -> Refusal:
        self.roster.first = None
        self._unfit = f"the policy does not fit this robot: {reason}"
        return Refusal(self._unfit)

    def adopt(self, profile: Profile) -> None:
        """Take a policy's profile. If another is in control, it waits for the next `stand`."""
        guard = self._guard
        standby = profile.standby
        known = (self.roster.first, guard.profile)
        try:
            if not any(each and each.same_policy(profile) for each in known):
                require_signals(self._interface.driver, profile, self._interface.signals)
            profile.stand_command(guard.robot.joint_names)
        except InputError as error:
            if standby:
                raise Refusal(f"{profile.name} does not fit this robot: {error}") from None
            raise self._unfit_first(str(error)) from None
        self.roster.add(profile)
        self._unfit = self._unfit if standby else ""
        switched = guard.mode.active and guard.profile and guard.profile.standby
        if not (standby or switched) or (guard.profile and guard.profile.same_policy(profile)):
            guard.adopt(profile)

    def carry_out(self, service: str, now: float, button: str = "") -> None:
        """Raises a Refusal that says why not."""
        guard = self._guard
        if service == "estop":
            how = f"pressed the {button}'s stop button" if button else "called estop"
            guard.trip(Fault(Cause.ESTOP, f"an operator {how}"))
        elif service == "stop":
            guard.stop()
        elif self.closing:
            raise Refusal("the robot is shutting down")
        elif service == "reset":
            self._reset(now)
        elif service == "stand":
            self._stand(now)
        elif service in ("next", "previous"):
            name = guard.profile.name if guard.profile else ""
            self._switch(self.roster.neighbour(name, 1 if service == "next" else -1))
        elif service.startswith(SWITCH):
            self._switch(service.removeprefix(SWITCH))
        else:
            guard.start()
            self._begin(running=True)
            if self._interface.stage:
                self._interface.stage.release()

    def start_standing(self, profile: Profile) -> None:
        """In place of `stand` and `start`, for a simulated robot that already is in the pose."""
        self._guard.start_standing(profile)
        self._equip(profile)
        self._begin(running=True)

    def hand_back(self, now: float) -> None:
        """If the motion in control has ended. A Refusal leaves it in control."""
        guard = self._guard
        then = guard.profile.then if guard.profile and guard.mode is Mode.RUN else None
        if then and now >= guard.took_over + then[1]:
            self._switch(then[0])

    def _switch(self, name: str) -> None:
        guard = self._guard
        profile = self.roster.ready(name)
        if guard.mode is Mode.RUN and guard.profile and guard.profile.same_policy(profile):
            raise Refusal(f"{name} is in control already")
        guard.hand_over(profile)
        self._equip(profile)
        self._begin(running=True)

    def _equip(self, profile: Profile) -> None:
        simulator = self._interface.simulator
        self.measure = simulator.sensors(profile.sensors) if simulator and profile.sensors else dict

    def _reset(self, now: float) -> None:
        if self._guard.mode is Mode.FAULT and not self._interface.simulator:
            self._guard.require_cool()  # or a refused reset would restart a hot motor
            try:
                self._interface.driver.recover()
                self._interface.read(self._state, now)
            except (DriverError, OSError) as error:
                raise Refusal(f"still {Fault(Cause.DRIVER, one_line(error))}") from None
            self._guard.sense(now, self._state)
        self._guard.reset()

    def _stand(self, now: float) -> None:
        guard = self._guard
        stage = self._interface.stage
        simulator = self._interface.simulator
        if guard.mode is Mode.STAND:
            return
        if guard.mode is Mode.PASSIVE and self._unfit:
            raise Refusal(self._unfit)
        if guard.mode is Mode.PASSIVE and (first := self.roster.first):
            guard.adopt(first)
            if stage:  # a person would pick a real one up
                stage.lift(first.stand_command(guard.robot.joint_names).target_pos, first.hanging)
            if simulator:
                self._interface.read(self._state, now)
            self._equip(first)
            guard.sense(now, self._state)  # this policy may allow another tilt
        guard.stand()
        self._begin(running=False)
        if stage and guard.ramp:
            stage.lower(guard.ramp.duration)

    def _begin(self, *, running: bool) -> None:
        assert self._guard.profile is not None
        self._exchange.begin(self._guard.profile.period, running=running)
