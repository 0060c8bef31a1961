"""Decides what the motors get. Every command passes through `Guard.step`."""

import math

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, some
from simreal_deploy.robot.body_plan import BodyPlan, Stance
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.legs import legs_of
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.conduct import Thrashing, Tracking
from simreal_deploy.safety.entry import entry_problem, require_plausible_pose
from simreal_deploy.safety.limits import POSITION, Limits
from simreal_deploy.safety.manoeuvres import Manoeuvres
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.monitors import Monitors, bad_command, invalid_joints, unwatched_fall
from simreal_deploy.safety.posture import CARRIED, PostureMonitor
from simreal_deploy.safety.profile import Profile
from simreal_deploy.safety.ramp import Path, Ramp
from simreal_deploy.safety.safe_state import SafeState
from simreal_deploy.safety.target_limits import TargetLimits
from simreal_deploy.safety.wind_down import STANDSTILL, WindDown

COAST_PERIODS = 5  # one lost command must not jerk the robot
SETTLE_TIME = 0.3  # s between the ramp's end and `start`, for the joints to arrive
CALM_TIMEOUT = 3.0  # s that a stop waits for a quadruped's motion to pass through a calm stance
SINK_TIME = 3.0  # s in which a biped's balancing policy loses its strength
FLAT_BATTERY_TIME = 3.0  # s; the reading dips under load
_UNTRUSTED = (Cause.BAD_STATE, Cause.STALE_STATE, Cause.FROZEN_STATE)
# With these, moving the joints is forbidden, impossible or of no use.
_AT_ONCE = (*_UNTRUSTED, Cause.ESTOP, Cause.DRIVER, Cause.MOTOR_FAULT, Cause.FALL)


def _indices(flags: Flags | np.bool_) -> list[tuple[int, ...]]:
    """Where they are set. The index of a robot that is alone is the empty tuple."""
    return [tuple(at) for at in np.argwhere(flags).tolist()]


class Guard:
    """At each tick call `sense`, then any requests, then `step`. It has no clock of its own.

    passive -stand-> stand -start-> run -stop-> stopping -> passive; a fault holds until `reset`.

    It takes the gentlest way out that is open. With a working policy, `stop` slows the robot to a
    stand. Without one, `trip` lowers it under joint control. With no trusted state, it damps.

    With `batch`, it guards that many simulated robots, and arrays are (*batch, joints). They go
    through the modes together, behind the same monitors and limits. Where one robot alone would
    enter the mode fault, a member of a batch drops out and gets no more torque, since its episode
    is over. `reset`, `hand_over` and the manoeuvres of legs are for one robot.
    """

    def __init__(
        self,
        robot: Robot,
        traits: DriverTraits,
        *,
        first_run: float = 1.0,
        batch: tuple[int, ...] = (),
    ) -> None:
        """In stand and run, torque and speed limits are scaled by `first_run`; at rest, not."""
        self.robot = robot
        self.first_run = first_run
        self._batch = batch
        self._period = traits.period
        self._position_only = traits.position_only
        self.mode = Mode.PASSIVE
        self.fault: Fault | None = None
        self.dropped: dict[tuple[int, ...], Fault] = {}
        """The members of a batch that have dropped out, by index, with their faults."""
        self._remaining: Flags = np.ones(batch, bool)
        self.profile: Profile | None = None
        self.limits = (
            TargetLimits(robot, traits.period, batch)
            if traits.position_only
            else Limits(robot, batch, traits.period)
        )
        self.monitors = Monitors(robot, traits.period, batch, first_run)
        self.monitors.watch_imu &= "base_quat" in traits.signals
        self.monitors.watch_nudges = not traits.position_only
        self.wind_down = WindDown(robot, batch, measured_torque="joint_torque" in traits.signals)
        self.plan = BodyPlan.of(robot)
        legs = None if batch else legs_of(robot)
        self.manoeuvres = Manoeuvres(robot, self.plan, legs, first_run)
        self.posture = PostureMonitor(robot, traits, legs)
        self._watches_posture = robot.floating and not batch
        self.thrashing = Thrashing(robot, batch)
        self._tracking = Tracking(robot)
        self._unwatched_fall = unwatched_fall(robot, traits.signals)
        self.policy_in_control = False
        """In run, and in stopping until the lowering."""
        self.stopping_for: Fault | None = None
        """The fault in which the stop that is under way will end."""
        self.slowing = False
        """The velocity command is being brought to zero, for a stop or a switch."""
        self._pace = 1.0
        self._paced = 0.0  # when the pace last was above zero
        self._sinking = math.inf  # when a biped's release began
        self._lowered: float | None = None  # when the lowering that is under way ends
        self._relieved: Flags = np.zeros(len(robot.joint_names), bool)
        self._battery = 100.0
        self._charged = math.inf  # when the battery last was not flat
        self._safe_state = SafeState(robot, batch)
        # A position servo's grip would outlast the run unbounded, and burn it out.
        self._grips = self._safe_state.has_fingers and not traits.position_only
        self._now = 0.0
        self._state = RobotState.zeros(robot, batch)
        self._state.time = -np.inf
        self._causes = [Cause.STALE_STATE]
        self._trusted = False
        self._good_position: Floats | None = None
        self._answered = -np.inf
        self._finish = np.inf
        self._outgoing: MotorCommand | None = None
        self._blend_start = np.inf
        self.took_over = 0.0
        """When the policy in control began to run."""
        self.finished = False
        """The last run came to its policy's own end."""
        self.safe_command = self._safe_state.command(None)
        """The command of the modes passive and fault, before the limits."""
        self._wanted = self._applied = self.safe_command
        self.ramp: Path | None = None

    @property
    def at_rest(self) -> bool:
        """In the safe state, with any fade over."""
        faded = self.ramp is None or self._now >= self.ramp.end
        return not self.mode.active and faded and self._lowered is None

    @property
    def lowering(self) -> bool:
        """Under joint control, on the way down to the safe state."""
        return self._lowered is not None

    @property
    def driving(self) -> bool:
        return self.mode.active or self.lowering

    @property
    def asks_policy(self) -> bool:
        return self.policy_in_control or self.mode is Mode.STAND

    @property
    def _policy(self) -> Profile:
        """In stand and run there is always one."""
        assert self.profile is not None
        return self.profile

    @property
    def pace(self) -> Floats | float:
        """(*batch,) the fraction of its velocity command that the policy is to be given."""
        if self.wind_down.called:
            return np.minimum(self.wind_down.pace(self._now), self._pace)
        return self._pace

    @property
    def steered(self) -> bool:
        """A policy is in control that follows a velocity, and so can be brought to a stand."""
        return self.policy_in_control and self._policy.twist_range is not None

    @property
    def halted(self) -> bool:
        """The policy has had time to bring the robot to a stand, if it can."""
        wait = STANDSTILL if self.steered else 0.0
        return self.slowing and self._now >= self._paced + wait

    @property
    def awaits_hoist(self) -> bool:
        """A stopped biped stays on its feet until it is hoisted or released."""
        balancing = self.plan.stance is Stance.BALANCING
        return self.mode is Mode.STOPPING and balancing and self._sinking == math.inf

    @property
    def _balances_on(self) -> bool:
        return self.awaits_hoist and self.policy_in_control

    def presume(self, position: Floats) -> None:
        """Where the joints were last seen, lest a held arm be let go before the first state."""
        self._wanted = self.safe_command = self._safe_state.command(position)

    def inherit(self, hold: MotorCommand) -> None:
        """In place of `presume`: keep up the hold in which an earlier run left the robot."""
        self._safe_state.note_gains(hold)
        self._good_position = hold.target_pos
        self._become_safe()

    def sense(self, now: float, state: RobotState) -> None:
        """Take the robot's newest state. Its `time` is -inf until there has been one."""
        self._keep_pace(now)
        self._now = now
        self._state = state
        active = self.mode.active
        causes = self.monitors.causes(now, state, self._applied, active)
        if self._batch:
            self._drop_faulty(causes)
            causes = {}  # those that remain are healthy
        self._causes = list(causes)
        self._trusted = not (self._causes and self._causes[0] in _UNTRUSTED)
        if self._trusted:
            first = self._good_position is None
            self._good_position = state.joint_pos.copy()
            if self._grips:
                self._safe_state.note_grip(self._applied.total_torque(state), self._period)
            if first and not active:
                self._become_safe()
            elif self.at_rest:
                self.manoeuvres.work()
                self.safe_command = self._safe_state.give_way(self.safe_command, state)
                if self.wind_down.called:  # to hold on would heat it until the firmware lets go
                    self.safe_command = self.wind_down.sunk(self.safe_command, state, self._period)
                self._wanted = self.safe_command
                self.ramp = None
            self.wind_down.update(now, state, self._applied, self.driving)
            if active and self._watches_posture:
                self.posture.update(now, state, self._applied)
        if self._causes:
            self._react()
        if not self._batch:
            self._watch_body()
        if self.lowering:
            self._go_on_lowering()
        elif self.mode is Mode.STOPPING:
            self._go_on_stopping()
        if self.wind_down.called:
            self._wind_down()

    def _keep_pace(self, now: float) -> None:
        """The pace moves between 1 and 0 in `slow_time`."""
        if self.slowing or self._pace < 1.0:
            step = (now - self._now) / self.robot.file.guard.slow_time
            self._pace = min(max(self._pace + (-step if self.slowing else step), 0.0), 1.0)
        if not self.slowing or (self._pace and self.steered):
            self._paced = now

    def _react(self) -> None:
        """A humanoid keeps its balance without a failed or hot wrist, so only that goes limp."""
        state = self._state
        if np.isinf(state.time):  # the link may take a while to come up
            return
        failed = {
            Cause.MOTOR_FAULT: state.joint_fault != 0,
            Cause.OVERHEAT: state.joint_temperature > self.robot.max_temperature,
        }
        for cause in self._causes if self._trusted else self._causes[:1]:
            if cause is Cause.FALL and not self.driving:  # at rest, it may lie on its side
                continue
            fault = self.monitors.explain(cause, self._now, state)
            if self.driving and cause in failed and not self.plan.bearing[failed[cause]].any():
                self._relieved |= failed[cause]
                self.stop(fault)
            else:
                self.trip(fault)

    def _watch_body(self) -> None:
        fault = None
        if self.mode is Mode.STAND:
            fault = self._tracking.fault(self._now, self._wanted, self._state, self.first_run)
        elif self.policy_in_control and self._on_its_feet and self._sinking == math.inf:
            fault = self.posture.fault(self._now)
        if fault and not (self.mode is Mode.STOPPING and fault.cause is Cause.LIFTED):
            self.trip(fault)

    @property
    def _on_its_feet(self) -> bool:
        return self.robot.floating and not self._policy.hanging

    def note_battery(self, percent: float) -> None:
        """Call it now and then, if the driver knows the charge."""
        self._battery = percent
        if percent >= self.robot.file.guard.min_battery / 2 or self._charged == math.inf:
            self._charged = self._now
        elif self._now - self._charged >= FLAT_BATTERY_TIME:
            self.stop(Fault(Cause.BATTERY, f"it is at {percent:.0f}%; charge it"))

    def _drop_faulty(self, causes: dict[Cause, Flags]) -> None:
        for cause, holds in causes.items():
            if cause is not Cause.FALL or self.mode.active:
                for at in _indices(holds & self._remaining):
                    self.drop(at, self.monitors.explain(cause, self._now, self._state, at))

    def drop(self, at: tuple[int, ...], fault: Fault | None = None) -> None:
        """Take a member out of the batch. `fault` is unset where the guard has found none."""
        self._remaining[at] = False
        if fault:
            self.dropped[at] = fault

    def _wind_down(self) -> None:
        balancing = self.plan.stance is Stance.BALANCING
        if self._batch:
            due = self.wind_down.must_lower(self._now, steered=self.steered)
            for at in _indices(due & self._remaining):
                self.drop(at, self.wind_down.fault(at))
        elif self.mode is Mode.PASSIVE:
            self.mode = Mode.FAULT
            self.fault = self.wind_down.fault()
        elif self.mode.active and self.wind_down.must_lower(self._now, steered=self.steered):
            self.stopping_for = self.stopping_for or self.wind_down.fault()
            if self.policy_in_control and balancing:
                self.stop()
                self._sinking = min(self._sinking, self._now)
            elif not self.lowering:
                self._lower()
        elif self.policy_in_control and self.wind_down.halts and balancing:
            self._relieved |= self.wind_down.spent & ~self.plan.bearing
            self.stop(self.wind_down.fault())

    def _go_on_stopping(self) -> None:
        now = self._now
        if self.posture.hoisted(now) or now >= self._sinking + SINK_TIME:
            self._fade()
        elif self.plan.stance is Stance.STABLE and self.halted:
            overdue = now >= self._paced + CALM_TIMEOUT
            if self.steered or overdue or not self._entry_problem(self._policy):
                self._lower()

    def _lower(self) -> None:
        """Fold the legs or, where they cannot fold, let the joints give way."""
        urgent = self.policy_in_control and not self.halted
        self.policy_in_control = False
        self.ramp = None
        if self._on_its_feet:
            stand = self._policy.stand_command(self.robot.joint_names)
            torque = self._applied.total_torque(self._state)
            self.ramp = self.manoeuvres.lie_down(
                self._now, self._state, torque, stand, urgent=urgent
            )
        if self.ramp:
            self._lowered = self.ramp.end
        else:
            self._wanted = self._bearing()
            self._lowered = self._now + self.wind_down.lowering_time
        self._enter(Mode.STOPPING)

    def _go_on_lowering(self) -> None:
        assert self._lowered is not None
        if self._now >= self._lowered:
            self._fade()
        elif self.ramp is None:
            self._wanted = self.wind_down.sunk(self._wanted, self._state, self._period)

    def _enter(self, mode: Mode) -> None:
        """Or the mode fault, if there is one or the stop was for one."""
        self.fault = self.fault or self.stopping_for
        self.stopping_for = None
        self.mode = Mode.FAULT if self.fault else mode

    def _bearing(self) -> MotorCommand:
        """A hold that bears the present load, so that nothing sags as it takes over."""
        hold = self._safe_state.command(self._state.joint_pos)
        stand = self._policy.stand_command(self.robot.joint_names)
        np.copyto(hold.data[KP:], stand.data[KP:], where=(hold.kp == 0) & (stand.kp > 0))
        if self._position_only:  # such a servo's torque comes of its target, whatever the gains
            hold.target_pos = self._applied.target_pos
            return hold
        torque = self._applied.total_torque(self._state)
        if not self.robot.floating:  # an arm is caught in mid-move, and must not swing on
            torque = self.wind_down.lasting(torque)
        hold.target_pos = self._state.joint_pos + torque / np.where(hold.kp > 0, hold.kp, np.inf)
        return hold

    def step(self) -> MotorCommand:
        """The command for the motors."""
        if self.policy_in_control:
            self._watch_policy()
        if self.ramp is not None:
            self._wanted = self.ramp.at(self._now)
        self._applied = self._blended()
        if self.mode is Mode.STOPPING:
            self._applied = self._weakened(self._applied)
        if self._batch and not self._remaining.all():
            self._applied = MotorCommand(
                np.where(self._remaining[..., None], self._applied.data, 0)
            )
        # Limits worked out from a false state could switch off a joint that must hold.
        if self._trusted:
            self._limit()
        return self._applied

    def _limit(self) -> None:
        """A quadruped lies against its end stops by design, so those clamps are not counted."""
        limits = self.limits
        lying = self.plan.stance is Stance.STABLE and not self.policy_in_control
        counted = limits.clamps[POSITION].copy() if lying else None
        resting = self.at_rest
        first_run = 1.0 if resting else self.first_run
        self._applied = limits.apply(self._applied, self._state, first_run, at_rest=resting)
        if counted is not None:
            limits.clamps[POSITION] = counted

    def _watch_policy(self) -> None:
        if waiting_for := self._policy.waiting_for:
            self.trip(Fault(Cause.POLICY_WAITING, f"it lacks {waiting_for}"))
        elif self._now >= self._finish:
            self.finished = True
            self._finish = np.inf
            self.stop()
        elif not self.policy_is_answering():
            silence = 1e3 * (self._now - self._answered)
            self.trip(Fault(Cause.POLICY_SILENT, f"no command for {silence:.0f} ms"))

    def _blended(self) -> MotorCommand:
        if self._outgoing is None or not self.policy_in_control:
            return self._wanted
        blend = Ramp(
            self._outgoing, self._wanted, self._blend_start, self.robot.file.guard.blend_time
        )
        return blend.at(self._now)

    def _weakened(self, command: MotorCommand) -> MotorCommand:
        """A policy's command, with damping for relieved joints, and for all as a biped sinks."""
        damping = self._safe_state.command(None)
        damping.target_pos = command.target_pos
        if self._now > self._sinking:
            command = Ramp(command, damping, self._sinking, SINK_TIME).at(self._now)
        return MotorCommand(np.where(self._relieved, damping.data, command.data))

    def parting_command(self) -> MotorCommand:
        """What to leave the motors with. Only the torque limit applies: it stays in force."""
        safe = self.safe_command if self.at_rest else self._safe_state.command(self._good_position)
        return self.limits.apply(safe, self._state, torque_only=True) if self._trusted else safe

    def adopt(self, profile: Profile) -> None:
        """Take a policy. While one is in control, only news from that same policy."""
        stand = profile.stand_command(self.robot.joint_names)
        if self.mode.active and not self._policy.same_policy(profile):
            raise Refusal("another policy is in control; call stop first")
        self.profile = profile
        if not self.driving:
            self.monitors.allow_tilt(profile)
            self.manoeuvres.prepare(stand)

    def submit(self, command: MotorCommand) -> None:
        """Take the policy's answer. Before `start` it only shows that the policy is there."""
        if not self.asks_policy:
            return
        if some(invalid := invalid_joints(command)):
            if not self._batch:
                self.trip(bad_command(self.robot, invalid))
                return
            for at in _indices(invalid.any(axis=-1) & self._remaining):
                self.drop(at, bad_command(self.robot, invalid[at]))
        self._answered = self._now
        if not self.policy_in_control:
            return
        self._wanted = command.copy()  # what was checked, whatever becomes of the caller's
        self._safe_state.note_gains(command)
        self._blend_start = min(self._blend_start, self._now)
        if some(thrashing := self.thrashing.update(command, self._state, self._policy.period)):
            for at in _indices(thrashing.any(axis=-1) & self._remaining):
                if self._batch:
                    self.drop(at, self.thrashing.fault(at))
                else:
                    self.trip(self.thrashing.fault())

    def retarget(self, targets: Floats) -> None:
        """Move the position targets of the policy's last answer, where these are finite.

        It is no sign of the policy's life, and the limits apply as to the answer itself.
        """
        if self.policy_in_control:
            wanted = self._wanted.copy()
            np.copyto(wanted.target_pos, targets, where=np.isfinite(targets))
            self._wanted = wanted

    def stand(self, *, held: bool = False) -> None:
        """Move from the measured pose to the policy's. `held`: a simulator holds the base up."""
        self.require_cool()
        self._require("stand", Mode.PASSIVE)
        if self.profile is None:
            raise Refusal("no policy has introduced itself; is policy_node running?")
        if self._unwatched_fall and self._on_its_feet:
            raise Refusal(self._unwatched_fall)
        if fault := self._fault_in_state(ignore_tilt=False):
            raise Refusal(str(fault))
        require_plausible_pose(self.robot, self._state.joint_pos)
        hot = (self._state.joint_temperature > self.robot.max_temperature).any(axis=-1)
        for at in _indices(hot):
            raise Refusal(str(self.monitors.explain(Cause.OVERHEAT, self._now, self._state, at)))
        last = self.profile.stand_command(self.robot.joint_names, self._batch)
        first = last.copy()
        first.target_pos = self._state.joint_pos
        # A joint that is being held begins from that command, or it would sag or jerk.
        holding = (self.safe_command.kp > 0) & self.at_rest
        first.data[:, holding] = self.safe_command.data[:, holding]
        hanging = held or self.profile.hanging
        self.ramp = self.manoeuvres.stand_up(self._now, first, last, hanging=hanging)
        self._wanted = self.ramp.at(self._now)
        self._safe_state.note_gains(self.ramp.last)
        self.mode = Mode.STAND
        self._answered = -np.inf

    def start(self) -> None:
        """Hand over to the policy, or let a stopped biped go on. Its first command is awaited."""
        self.require_cool()
        if self._battery < self.robot.file.guard.min_battery:
            raise Refusal(f"the battery is at {self._battery:.0f}%; charge it")
        if self.stopping_for:
            remedy = "hoist or release it" if self.awaits_hoist else "let it come to rest"
            raise Refusal(f"it is stopping for a fault ({self.stopping_for}); {remedy}, then reset")
        if self._balances_on:
            self.mode = Mode.RUN
            self.slowing = False
            return
        self._require("start", Mode.STAND)
        assert self.ramp is not None
        assert self.profile is not None
        if (left := self.ramp.end + SETTLE_TIME - self._now) > 0:
            raise Refusal(f"still moving to the policy's pose; try again in {left:.1f} s")
        if not self.policy_is_answering():
            raise Refusal("the policy does not answer on joint_command; is policy_node running?")
        if self.profile.waiting_for:
            raise Refusal(f"the policy is waiting for {self.profile.waiting_for}")
        self._wanted = self.ramp.last
        self.ramp = None
        self._outgoing = None
        self.posture.forget(self._now)
        self._run(self.profile)

    def start_standing(self, profile: Profile) -> None:
        """Go straight to run, with a simulated robot that was set down in the policy's pose."""
        self._require("start", Mode.PASSIVE)
        self._wanted = self._applied = profile.stand_command(self.robot.joint_names, self._batch)
        self._safe_state.note_gains(self._wanted)
        self._run(profile)

    def switch_problem(self, profile: Profile) -> str:
        """What another policy must wait for; empty if it can take over now.

        Raises a Refusal where waiting would not help.
        """
        if profile.twist_range is None:  # any other is slowed, and so may end a hot dance
            self.require_cool()
        if not (self._balances_on and profile.twist_range):
            self._require("switch", Mode.RUN)
        if profile.waiting_for:
            raise Refusal(f"{profile.name} is waiting for {profile.waiting_for}")
        if self.robot.floating and profile.hanging != self._policy.hanging:
            raise Refusal(f"only one of {self._policy.name} and {profile.name} is for hanging")
        if not self._on_its_feet:
            return ""
        if self.steered and not self.halted:
            return "it has not come to a stand"
        return self._entry_problem(profile)

    def _entry_problem(self, profile: Profile) -> str:
        stand = profile.stand_command(self.robot.joint_names)
        tilt = float(self.monitors.tilt(self._state)) if self.monitors.watch_imu else 0.0
        legs = self.plan.legs
        return entry_problem(self.robot, legs, self._state, stand, tilt, self.posture.support)

    def hand_over(self, profile: Profile) -> None:
        """Let another policy run on from here. The command in force fades into its commands.

        The caller has waited for any `switch_problem`, unless the outgoing motion has ended.
        """
        self.switch_problem(profile)
        limit = self.monitors.tilt_limit(profile)
        tilt = self.monitors.tilt(self._state)
        if self.monitors.watch_imu and tilt > limit:
            raise Refusal(
                f"the robot is tilted {tilt:.2f} rad, and {profile.name} allows {limit:g}"
            )
        self._outgoing = self._wanted = self._blended()
        self._blend_start = np.inf  # until its first answer, which may take a while
        self._run(profile)

    def _run(self, profile: Profile) -> None:
        self.slowing = self.mode is Mode.STOPPING
        self._pace = 0.0 if self.slowing else 1.0
        self.mode = Mode.STOPPING if self.slowing else Mode.RUN
        self.profile = profile
        self.policy_in_control = True
        self.monitors.allow_tilt(profile)
        self.posture.begin(self._now, profile, profile.stand_command(self.robot.joint_names))
        self.thrashing.reset()
        self._answered = self.took_over = self._paced = self._now
        self._finish = self._now + (profile.duration or np.inf)
        self.finished &= self.slowing

    def stop(self, fault: Fault | None = None) -> None:
        """End the run as gently as the robot allows: in passive, or in `fault` if one is given.

        A stop that is under way is never shortened.
        """
        if not self.mode.active:
            return
        self.stopping_for = self.stopping_for or fault
        if self.mode is Mode.STOPPING:
            return
        if not self._on_its_feet:
            self._fade()
        elif self.mode is Mode.STAND and self.plan.stance is Stance.STABLE:
            self._lower()
        elif self.policy_in_control or self.posture.mean_support > CARRIED:
            self.mode = Mode.STOPPING
            self.slowing = True
        else:  # a biped that hangs in its gantry
            self._fade()

    def release(self) -> None:
        """Let go of a stopped biped. If nothing holds it, it sinks while its policy balances."""
        if self.mode is Mode.RUN or self.mode is Mode.STAND:
            raise Refusal(f"release needs mode stopping, but the mode is {self.mode.value}")
        if self.awaits_hoist:
            self._sinking = self._now

    def _fade(self) -> None:
        self._become_safe()
        first = self._applied.copy()
        first.target_vel = 0.0
        if not self.robot.floating:  # an arm would swing on towards a distant target
            first = self.safe_command.copy()
            grip = first.kp * (first.target_pos - self._state.joint_pos)
            first.torque = (self._applied.total_torque(self._state) - grip) * (first.kp > 0)
        stop_time = self.robot.file.guard.stop_time
        self.ramp = Path.through(first, self._now, (self.safe_command, stop_time))
        self._enter(Mode.PASSIVE)

    def trip(self, fault: Fault) -> None:
        """Leave the policy at once, for the safe state. The first cause is the one kept."""
        flailing = fault.cause in (Cause.THRASHING, Cause.OVERSPEED)
        if flailing and self.mode is Mode.STOPPING and self.posture.unloading:
            self._fade()  # as any policy does while it is being hoisted
            return
        if fault.cause is Cause.FALL and self._sinking < math.inf:  # as a release must end
            self._become_safe()
            self._enter(Mode.PASSIVE)
            return
        gentle = self._trusted and fault.cause not in _AT_ONCE
        self.fault = self.fault or self.stopping_for or fault
        if gentle and not self.asks_policy:
            pass  # it is on its way down already
        elif fault.cause in (Cause.LIFTED, Cause.COLLAPSE):
            self._fade()
        elif gentle and self.plan.stance is Stance.STABLE and self._on_its_feet:
            self._lower()
        elif not self.at_rest:  # no motion of the joints saves a biped that has lost its policy
            self._become_safe()
        self._enter(Mode.FAULT)

    def reset(self) -> None:
        """Leave a fault for passive, if the robot is healthy again."""
        if self.mode.active:
            raise Refusal(f"there is no fault; the robot is in {self.mode.value}")
        if self.mode is Mode.FAULT and (fault := self._fault_in_state(ignore_tilt=True)):
            raise Refusal(f"still {fault}")
        self.require_cool()
        if self.lowering:
            raise Refusal("the robot is still being lowered; try again when it is down")
        self.mode = Mode.PASSIVE
        self.fault = None

    def require_cool(self) -> None:
        if self.wind_down.called:
            raise Refusal(f"still {Fault(Cause.OVERHEAT, self.wind_down.wait(self._now))}")

    def _require(self, request: str, mode: Mode) -> None:
        if self.mode is Mode.FAULT:
            raise Refusal(f"in fault ({self.fault}); call reset first")
        if self.mode is not mode:
            raise Refusal(f"{request} needs mode {mode.value}, but the mode is {self.mode.value}")

    def _become_safe(self) -> None:
        self.safe_command = self._safe_state.command(self._good_position)
        self._wanted = self.safe_command
        self.ramp = None
        self._lowered = None
        self._sinking = math.inf
        self._relieved[:] = False
        self.policy_in_control = self.slowing = False

    def _fault_in_state(self, *, ignore_tilt: bool) -> Fault | None:
        for cause in self._causes:
            if not (ignore_tilt and cause is Cause.FALL):
                return self.monitors.explain(cause, self._now, self._state)
        return None

    def policy_is_answering(self) -> bool:
        return self._now - self._answered < COAST_PERIODS * self._policy.period
