"""Decides what the motors get. Every command passes through `Guard.step`."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, some
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.limits import Limits
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.safety.monitors import Monitors, bad_command, invalid_joints
from simreal_deploy.safety.profile import Profile
from simreal_deploy.safety.ramp import PEAK_SLOPE, Ramp
from simreal_deploy.safety.safe_state import SafeState
from simreal_deploy.safety.target_limits import TargetLimits
from simreal_deploy.safety.wind_down import WindDown

COAST_PERIODS = 5  # one lost command must not jerk the robot
SETTLE_TIME = 0.3  # s between the ramp's end and `start`, for the joints to arrive
RAMP_SPEED_FRACTION = 0.5  # of a joint's speed limit
_UNTRUSTED = (Cause.BAD_STATE, Cause.STALE_STATE, Cause.FROZEN_STATE)


def _indices(flags: Flags | np.bool_) -> list[tuple[int, ...]]:
    """Where they are set. The index of a robot that is alone is the empty tuple."""
    return [tuple(at) for at in np.argwhere(flags).tolist()]


class Guard:
    """At each tick call `sense`, then any requests, then `step`. It has no clock of its own.

    passive -stand-> stand -start-> run; `stop` leads to passive, a fault to fault, `reset` back.

    With `batch`, it guards that many simulated robots, and arrays are (*batch, joints). They go
    through the modes together, behind the same monitors and limits. Where one robot alone would
    enter the mode fault, a member of a batch drops out and gets no more torque, since its episode
    is over. `reset` and `hand_over` are for one robot.
    """

    def __init__(
        self,
        robot: Robot,
        traits: DriverTraits,
        *,
        first_run: float = 1.0,
        batch: tuple[int, ...] = (),
    ) -> None:
        """In stand and run, the torque limits are scaled by `first_run`; at rest they are not."""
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
            else Limits(robot, batch)
        )
        self.monitors = Monitors(robot, traits.period, batch)
        self.monitors.watch_imu &= "base_quat" in traits.signals
        self.monitors.watch_nudges = not traits.position_only
        self.wind_down = WindDown(robot, batch, measured_torque="joint_torque" in traits.signals)
        self._lowered: float | None = None  # when the lowering that is under way ends
        self._safe_state = SafeState(robot, batch)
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
        self.ramp: Ramp | None = None

    @property
    def at_rest(self) -> bool:
        """In the safe state, with any fade over."""
        faded = self.ramp is None or self._now >= self.ramp.end
        return not self.mode.active and faded and self._lowered is None

    @property
    def lowering(self) -> bool:
        """In the fault that ends a wind-down, and still on the way to the safe state."""
        return self._lowered is not None

    @property
    def driving(self) -> bool:
        return self.mode.active or self.lowering

    @property
    def _policy(self) -> Profile:
        """In stand and run there is always one."""
        assert self.profile is not None
        return self.profile

    @property
    def pace(self) -> Floats | float:
        """(*batch,) the fraction of its velocity command that the policy is to be given."""
        return self.wind_down.pace(self._now) if self.wind_down.called else 1.0

    @property
    def steered(self) -> bool:
        """A policy is running that follows a velocity, and so can be brought to a stand."""
        return self.mode is Mode.RUN and self._policy.twist_range is not None

    def presume(self, position: Floats) -> None:
        """Where the joints were last seen, lest a held arm be let go before the first state."""
        self._wanted = self.safe_command = self._safe_state.command(position)

    def sense(self, now: float, state: RobotState) -> None:
        """Take the robot's newest state. Its `time` is -inf until there has been one."""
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
            if first and not active:
                self._become_safe()
            elif self.at_rest:
                self.safe_command = self._safe_state.give_way(self.safe_command, state)
                if self.wind_down.called:  # to hold on would heat it until the firmware lets go
                    self.safe_command = self.wind_down.sunk(self.safe_command, state, self._period)
                self._wanted = self.safe_command
                self.ramp = None
            self.wind_down.update(now, state, self._applied, self.driving)
        # A robot at rest may lie on its side, and its link may take a while to come up.
        fault = self._fault_in_state(ignore_tilt=not active)
        # A wind-down moves in the mode fault too, and of all causes only heat lets it go on.
        expected = fault and fault.cause is Cause.OVERHEAT and self.mode is Mode.FAULT
        if fault and not (expected or np.isinf(state.time)):
            self.trip(fault)
        if self.wind_down.called:
            self._wind_down()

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
        if self._batch:
            due = self.wind_down.must_lower(self._now, steered=self.steered)
            for at in _indices(due & self._remaining):
                self.drop(at, self.wind_down.fault(at))
        elif self._lowered is not None:
            if Cause.FALL in self._causes:
                self._become_safe()
            elif self._now >= self._lowered:
                self._fade()
            else:
                self._wanted = self.wind_down.sunk(self._wanted, self._state, self._period)
        elif self.mode is Mode.PASSIVE:
            self.mode = Mode.FAULT
            self.fault = self.wind_down.fault()
        elif self.mode.active and self.wind_down.must_lower(self._now, steered=self.steered):
            self._wanted = self._bearing()
            self.ramp = None
            self._lowered = self._now + self.wind_down.lowering_time
            self.mode = Mode.FAULT
            self.fault = self.wind_down.fault()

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
        hold.target_pos += torque / np.where(hold.kp > 0, hold.kp, np.inf)
        return hold

    def step(self) -> MotorCommand:
        """The command for the motors."""
        if self.mode is Mode.RUN:
            self._watch_policy()
        if self.ramp is not None:
            self._wanted = self.ramp.at(self._now)
        self._applied = self._blended()
        if self._batch and not self._remaining.all():
            self._applied = MotorCommand(
                np.where(self._remaining[..., None], self._applied.data, 0)
            )
        # Limits worked out from a false state could switch off a joint that must hold.
        if self._trusted:
            first_run = 1.0 if self.at_rest else self.first_run
            self._applied = self.limits.apply(self._applied, self._state, first_run)
        return self._applied

    def _watch_policy(self) -> None:
        if waiting_for := self._policy.waiting_for:
            self.trip(Fault(Cause.POLICY_WAITING, f"it lacks {waiting_for}"))
        elif self._now >= self._finish:
            self.finished = True
            self.stop()
        elif not self.policy_is_answering():
            silence = 1e3 * (self._now - self._answered)
            self.trip(Fault(Cause.POLICY_SILENT, f"no command for {silence:.0f} ms"))

    def _blended(self) -> MotorCommand:
        if self._outgoing is None or self.mode is not Mode.RUN:
            return self._wanted
        blend = Ramp(
            self._outgoing, self._wanted, self._blend_start, self.robot.file.guard.blend_time
        )
        return blend.at(self._now)

    def parting_command(self) -> MotorCommand:
        """What to leave the motors with. Only the torque limit applies: it stays in force."""
        safe = self.safe_command if self.at_rest else self._safe_state.command(self._good_position)
        return self.limits.apply(safe, self._state, torque_only=True) if self._trusted else safe

    def adopt(self, profile: Profile) -> None:
        """Take a policy. While one is in control, only news from that same policy."""
        profile.stand_command(self.robot.joint_names)
        if self.mode.active and not self._policy.same_policy(profile):
            raise Refusal("another policy is in control; call stop first")
        self.profile = profile
        self.monitors.allow_tilt(profile.max_tilt)

    def submit(self, command: MotorCommand) -> None:
        """Take the policy's answer. Before `start` it only shows that the policy is there."""
        if not self.mode.active:
            return
        if some(invalid := invalid_joints(command)):
            if not self._batch:
                self.trip(bad_command(self.robot, invalid))
                return
            for at in _indices(invalid.any(axis=-1) & self._remaining):
                self.drop(at, bad_command(self.robot, invalid[at]))
        self._answered = self._now
        if self.mode is Mode.RUN:
            self._wanted = command.copy()  # what was checked, whatever becomes of the caller's
            self._safe_state.note_gains(command)
            self._blend_start = min(self._blend_start, self._now)

    def stand(self) -> None:
        """Ramp from the measured pose to the policy's."""
        self.require_cool()
        self._require("stand", Mode.PASSIVE)
        if self.profile is None:
            raise Refusal("no policy has introduced itself; is policy_node running?")
        if fault := self._fault_in_state(ignore_tilt=False):
            raise Refusal(str(fault))
        hot = (self._state.joint_temperature > self.robot.max_temperature).any(axis=-1)
        for at in _indices(hot):
            raise Refusal(str(self.monitors.explain(Cause.OVERHEAT, self._now, self._state, at)))
        last = self.profile.stand_command(self.robot.joint_names, self._batch)
        first = last.copy()
        first.target_pos = self._state.joint_pos
        # A joint that is being held begins from that command, or it would sag or jerk.
        held = (self.safe_command.kp > 0) & self.at_rest
        first.data[:, held] = self.safe_command.data[:, held]
        travel = np.abs(last.target_pos - first.target_pos) * (last.kp > 0)
        slowest = PEAK_SLOPE * (travel / (RAMP_SPEED_FRACTION * self.robot.max_speed)).max()
        self.ramp = Ramp(first, last, self._now, max(self.robot.file.guard.stand_time, slowest))
        self._safe_state.note_gains(last)
        self.mode = Mode.STAND
        self._answered = -np.inf

    def start(self) -> None:
        """Hand over to the policy. The pose is held until its first command."""
        self.require_cool()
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
        self._run(self.profile)

    def start_standing(self, profile: Profile) -> None:
        """Go straight to run, with a simulated robot that was set down in the policy's pose."""
        self._require("start", Mode.PASSIVE)
        self._wanted = self._applied = profile.stand_command(self.robot.joint_names, self._batch)
        self._safe_state.note_gains(self._wanted)
        self._run(profile)

    def hand_over(self, profile: Profile) -> None:
        """Let another policy run on from here. The command in force fades into its commands."""
        if profile.twist_range is None:  # any other is slowed, and so may end a hot dance
            self.require_cool()
        self._require("switch", Mode.RUN)
        if profile.waiting_for:
            raise Refusal(f"{profile.name} is waiting for {profile.waiting_for}")
        if self.robot.floating and profile.hanging != self._policy.hanging:
            raise Refusal(f"only one of {self._policy.name} and {profile.name} is for hanging")
        limit = self.monitors.tilt_limit(profile.max_tilt)
        tilt = self.monitors.tilt(self._state)
        if self.monitors.watch_imu and tilt > limit:
            raise Refusal(
                f"the robot is tilted {tilt:.2f} rad, and {profile.name} allows {limit:g}"
            )
        self._outgoing = self._wanted = self._blended()
        self._blend_start = np.inf  # until its first answer, which may take a while
        self._run(profile)

    def _run(self, profile: Profile) -> None:
        self.profile = profile
        self.mode = Mode.RUN
        self.monitors.allow_tilt(profile.max_tilt)
        self._answered = self.took_over = self._now
        self._finish = self._now + (profile.duration or np.inf)
        self.finished = False

    def stop(self) -> None:
        """Fade to the safe state."""
        if self.mode.active:
            self._fade()
            self.mode = Mode.PASSIVE
        elif self.lowering:
            self._fade()

    def _fade(self) -> None:
        self._become_safe()
        first = self._applied
        if not self.robot.floating:  # an arm would swing on towards a distant target
            first = self.safe_command.copy()
            first.torque = self._applied.total_torque(self._state) * (first.kp > 0)
        self.ramp = Ramp(first, self.safe_command, self._now, self.robot.file.guard.stop_time)

    def trip(self, fault: Fault) -> None:
        """Go to the safe state at once, and stay there. The first cause is the one kept."""
        if not self.at_rest:
            self._become_safe()
        self.mode = Mode.FAULT
        self.fault = self.fault or fault

    def reset(self) -> None:
        """Leave a fault for passive, if the robot is healthy again."""
        if self.mode.active:
            raise Refusal(f"there is no fault; the robot is in {self.mode.value}")
        if self.mode is Mode.FAULT and (fault := self._fault_in_state(ignore_tilt=True)):
            raise Refusal(f"still {fault}")
        self.require_cool()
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

    def _fault_in_state(self, *, ignore_tilt: bool) -> Fault | None:
        for cause in self._causes:
            if not (ignore_tilt and cause is Cause.FALL):
                return self.monitors.explain(cause, self._now, self._state)
        return None

    def policy_is_answering(self) -> bool:
        return self._now - self._answered < COAST_PERIODS * self._policy.period
