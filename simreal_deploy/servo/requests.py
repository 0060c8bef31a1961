"""Carries out requests for a change of mode, on the guard and on a simulator."""

import contextlib
import json
from collections.abc import Callable

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, InputError, one_line
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.body_plan import Stance
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.exchange import Exchange
from simreal_deploy.servo.messages import GANTRY, SWITCH
from simreal_deploy.servo.policy_base import PolicyBase
from simreal_deploy.servo.roster import Roster
from simreal_deploy.servo.task_space import TaskSpace

SWITCH_TIMEOUT = 3.0  # s for which a switch waits, once the robot has had time to slow down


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
        self.bases: dict[str, PolicyBase] = {}
        """By the bodies that policies take for the base."""
        self.task_space: TaskSpace | None = None
        """The inverse kinematics of the policy in control."""
        self.closing = False
        """The process is ending, so nothing may begin."""
        self.places_robot = True
        """A simulated robot is still to be laid down or hung up, as a real one would be found."""
        self.pending: str | None = None
        """The policy that a switch is waiting to hand over to."""
        self._deadline = 0.0

    @property
    def has_policy(self) -> bool:
        return self.roster.first is not None

    def introduce(self, text: str) -> Profile:
        """Take a policy's profile, as JSON."""
        try:
            profile = parse(Profile, json.loads(text))
        except (ValueError, RecursionError):
            raise self._unfit_first("policy/profile is not JSON; see docs/nodes.md") from None
        except InputError as error:
            raise self._unfit_first(str(error)) from None
        self.adopt(profile)
        return profile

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
                TaskSpace(guard.robot, profile)
            profile.stand_command(guard.robot.joint_names)
            self._add_base(profile)
        except InputError as error:
            if standby:
                raise Refusal(f"{profile.name} does not fit this robot: {error}") from None
            raise self._unfit_first(str(error)) from None
        self.roster.add(profile)
        self._unfit = self._unfit if standby else ""
        switched = guard.mode.active and guard.profile and guard.profile.standby
        if not (standby or switched) or (guard.profile and guard.profile.same_policy(profile)):
            guard.adopt(profile)
            if profile.camera_problem and guard.policy_in_control:  # it can still balance
                guard.stop(Fault(Cause.CAMERA, profile.camera_problem))
            if self._interface.simulator:  # an emulator's time would not wait for the lying pose
                self._place(profile)

    def _add_base(self, profile: Profile) -> None:
        interface = self._interface
        if profile.root and profile.root not in self.bases:
            self.bases[profile.root] = PolicyBase(interface.driver, profile.root, interface.batch)

    def _require_base(self, profile: Profile) -> None:
        if profile.root and (silence := self.bases[profile.root].silence(self._state)):
            raise Refusal(silence)

    def _place(self, profile: Profile) -> None:
        guard = self._guard
        stage = self._interface.stage
        if not (stage and self.places_robot and guard.robot.floating and not guard.driving):
            return
        self.places_robot = False
        pose = profile.stand_command(guard.robot.joint_names).target_pos
        if profile.hanging:
            stage.lift(pose, hang=True)
        elif guard.plan.stance is Stance.BALANCING:
            stage.place(pose, hanging=True)
        else:
            lying = guard.manoeuvres.lying_pose()
            stage.place(pose if lying is None else lying, hanging=False)

    def carry_out(self, service: str, now: float, button: str = "") -> None:
        """Raises a Refusal that says why not."""
        guard = self._guard
        if service == "estop":
            how = f"pressed the {button}'s stop button" if button else "called estop"
            guard.trip(Fault(Cause.ESTOP, f"an operator {how}"))
        elif service == "stop":
            guard.stop()
        elif service == "release":
            guard.release()
        elif service in GANTRY:
            self._work_gantry(service)
        elif self.closing:
            raise Refusal("the robot is shutting down")
        elif service == "reset":
            self._reset(now)
        elif service == "stand":
            self.stand(now)
        elif service.startswith(SWITCH):
            self._ask_switch(service.removeprefix(SWITCH), now)
        else:
            if guard.mode is Mode.STAND and guard.profile and guard.profile.camera_problem:
                raise Refusal(f"the policy cannot see: {guard.profile.camera_problem}")
            resumes = guard.policy_in_control
            guard.start()
            if not resumes:
                self._begin(running=True)

    def _work_gantry(self, service: str) -> None:
        stage = self._interface.stage
        profile = self._guard.profile
        if not (stage and self._guard.robot.floating):
            raise Refusal("only a simulated robot with legs has a gantry")
        if service == "gantry/slacken":
            stage.release()
        elif profile and self._guard.mode.active:
            pose = profile.stand_command(self._guard.robot.joint_names).target_pos
            stage.winch(pose, down=service == "gantry/lower")
        else:
            stage.winch(self._state.joint_pos.copy(), down=service == "gantry/lower")

    def start_standing(self, profile: Profile) -> None:
        """In place of `stand` and `start`, for a simulated robot that already is in the pose."""
        self._add_base(profile)
        self._guard.start_standing(profile)
        self._equip(profile)
        self._begin(running=True)

    def follow_up(self, now: float) -> None:
        """Make any switch that is due. A Refusal tells of one that has been given up.

        A motion hands back at its end, and a stopped biped's as soon as a walker can take over.
        """
        guard = self._guard
        unplaced = self.places_robot and self._interface.emulation
        if unplaced and guard.profile and not guard.manoeuvres.work():
            self._place(guard.profile)
        if self.pending:
            self._try_switch(now)
        if not (guard.policy_in_control and guard.profile):
            return
        then = guard.profile.then
        if (
            then
            and now >= guard.took_over + then[1]
            and (guard.mode is Mode.RUN or guard.awaits_hoist)
        ):
            try:
                self._hand_over(self.roster.ready(then[0]))
            except Refusal as refusal:
                raise Refusal(f"the motion has ended, but nothing takes over: {refusal}") from None
        elif guard.awaits_hoist and not guard.steered and (walker := self.roster.walker()):
            with contextlib.suppress(Refusal):
                if not guard.switch_problem(walker):
                    self._hand_over(walker)

    def _ask_switch(self, name: str, now: float) -> None:
        guard = self._guard
        profile = self.roster.ready(name)
        if guard.policy_in_control and guard.profile and guard.profile.same_policy(profile):
            if self.pending is None:
                raise Refusal(f"{name} is in control already")
            self._drop_switch()
            return
        guard.switch_problem(profile)
        self._require_base(profile)
        if guard.robot.floating and not (guard.steered or profile.twist_range):
            walker = self.roster.walker()
            if walker:
                raise Refusal(f"a motion is playing; switch to {walker.name} first")
        self.pending = name
        self._deadline = now + guard.robot.file.guard.slow_time + SWITCH_TIMEOUT
        guard.slowing = True
        self._try_switch(now)

    def _try_switch(self, now: float) -> None:
        name = self.pending or ""
        try:
            profile = self.roster.ready(name)
            if problem := self._guard.switch_problem(profile):
                if now < self._deadline:
                    return
                raise Refusal(problem)
            self._hand_over(profile)
        except Refusal as refusal:
            self._drop_switch()
            raise Refusal(f"did not switch to {name}: {refusal}") from None

    def _drop_switch(self) -> None:
        self.pending = None
        self._guard.slowing = self._guard.mode is Mode.STOPPING

    def _hand_over(self, profile: Profile) -> None:
        self._guard.hand_over(profile)
        self.pending = None
        self._equip(profile)
        self._begin(running=True)

    def _equip(self, profile: Profile) -> None:
        simulator = self._interface.simulator
        self.measure = simulator.sensors(profile.sensors) if simulator and profile.sensors else dict
        self.task_space = TaskSpace(self._guard.robot, profile) if profile.ik else None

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

    def stand(self, now: float, *, held: bool = False) -> None:
        """`held` is a simulator's shortcut: it holds the robot upright, and sets it down."""
        guard = self._guard
        stage = self._interface.stage
        if guard.mode is Mode.STAND:
            return
        if guard.mode is Mode.PASSIVE and self._unfit:
            raise Refusal(self._unfit)
        if guard.mode is Mode.PASSIVE and (first := self.roster.first):
            guard.adopt(first)
            if not self._interface.simulator and guard.manoeuvres.work():
                raise Refusal("the lying pose is still being worked out; try again in a moment")
            self._place(first)
            self._require_base(first)
            if stage and held:
                stage.lift(first.stand_command(guard.robot.joint_names).target_pos, first.hanging)
            if self._interface.simulator:
                self._interface.read(self._state, now)
            self._equip(first)
            guard.sense(now, self._state)  # this policy may allow another tilt
        guard.stand(held=held)
        self._begin(running=False)
        assert guard.ramp is not None
        assert guard.profile is not None
        if stage and (held or guard.profile.hanging or not guard.robot.floating):
            stage.lower(guard.ramp.duration)

    def _begin(self, *, running: bool) -> None:
        assert self._guard.profile is not None
        self._exchange.begin(self._guard.profile.period, running=running)
