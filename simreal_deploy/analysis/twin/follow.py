"""Follow mode: the policy observes and drives a twin, and the robot follows the twin.

Each joint of the robot gets the twin's mean motion over a period as its targets:

    target_pos = q_twin + torque_twin / kp + trim,    target_vel = v_twin.

The trim is an integral term on the gap q_twin - q_robot. The twin may lead each joint by at most
the leash. Within half of the leash it moves freely. Further ahead, a corrective torque cancels its
drive. That torque never pulls the twin towards the robot, or a load would drag both of them down.
"""

import math

import numpy as np

from simreal_deploy.analysis.twin.nominal import nominal_world
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, InputError, listed
from simreal_deploy.policy.binding import rest_commands
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import BLEW_UP, Plant
from simreal_deploy.sim.world import World

LEASH = 0.2  # rad; a robot at 4 rad/s that is 20 ms late stays within half of it
SLIDE_SCALE = 0.1  # m that count as 1 rad
FREE_FRACTION = 0.5  # of the leash: the range of free motion, and the largest trim
FAULT_DISTANCE = 2.5  # leashes by which the robot may be pushed from its twin
RECOVERY = 0.5  # rad/s at which a joint that was blocked catches up
TRIM_RATE = 4.0  # 1/s, at most
TRIM_MARGIN = 0.25  # of the rates at which a trim would make its joint oscillate
STILL = 0.2  # rad/s; in faster motion a gap is only lag, which is not trimmed
UNOPPOSED = 0.05  # leashes; a correction that shifts a target by less does not stop the trim
FUTILE = 0.15  # leashes of trim, beyond the known friction, that may fail to move a joint
MOVED = 0.05  # leashes; clear of an encoder's noise, and well below FUTILE


def check_leash(leash: float) -> float:
    if not 0 < leash <= math.pi:
        raise InputError(f"is {leash:g}; give radians above 0, up to 3.14", field="twin_leash")
    return leash


def following_gains(policy: Policy) -> tuple[Floats, Floats]:
    """(joints,) kp and kd with which the robot follows. Refuses a robot that cannot follow."""
    robot = policy.robot
    if robot.floating:
        raise InputError(
            f"needs a fixed base, but that of {robot.path.name} floats: the policy would balance "
            "the twin and not see the robot fall; use --twin, which only watches",
            field="follow_twin",
        )
    # The gains for standing may be far stiffer, so they serve only where the policy has none.
    own, stand = rest_commands(policy.contract, robot)
    stiff = [own.kp > 0, stand.kp > 0]
    kp = np.select(stiff, [own.kp, stand.kp], np.nan_to_num(robot.safe_kp))
    if limp := [name for name, each in zip(robot.joint_names, kp, strict=True) if each == 0]:
        raise InputError(
            f"needs a stiffness for {listed(limp)}, whose kp is zero; "
            f"set joints.safe_kp and safe_kd in {robot.path}",
            field="follow_twin",
        )
    return kp, np.select(stiff, [own.kd, stand.kd], np.fmax(robot.safe_kd, stand.kd))


class Follower:
    """Takes a policy's place. It has no clock: each `step` is one period, so runs replay."""

    def __init__(self, policy: Policy, world: World | None = None, leash: float = LEASH) -> None:
        self._policy = policy
        robot = policy.robot
        self._kp, self._kd = following_gains(policy)
        self.leash = check_leash(leash)
        self._unit = np.where(robot.slides, SLIDE_SCALE, 1.0)
        self._leash = leash * self._unit
        known, self.assumptions = nominal_world(world or World())
        self._plant = plant = Plant(robot, world=known)
        self._limits = Limits(robot, period=self._plant.period)
        self._max_torque = robot.max_torque * (1.0 - robot.file.guard.torque_margin)
        joints = [plant.model.joint(name) for name in robot.joint_names]
        self._qpos_indices = np.array([joint.qposadr[0] for joint in joints])
        self._dofs = np.array([joint.dofadr[0] for joint in joints])
        self._qpos, self._qvel, self._bias = (
            plant.batch.bind(name)[0] for name in ("qpos", "qvel", "qfrc_bias")
        )
        self._trim_rate = self._stable_trim_rate()
        stated = plant.draw["joints.friction"][0]
        friction = np.where(np.isnan(stated), plant.model.dof_frictionloss[self._dofs], stated)
        friction += plant.draw["joints.static_friction"][0]
        self._windup_limit = FUTILE * self._leash + 2 * friction / self._kp
        self._trim = np.zeros(len(joints))
        self._last_position = np.zeros(len(joints))
        """Where each joint was when it last moved."""
        self._last_trim = np.zeros(len(joints))
        """Its trim at that time."""
        self._stuck = np.zeros(len(joints), bool)
        self._overloaded = np.zeros(len(joints), bool)
        self.state = RobotState.zeros(robot)
        """The twin, as the policy last observed it."""
        self._moving = RobotState.zeros(robot)
        self.correction = np.zeros(len(joints))
        """(joints,) N m or N that hold the twin back."""
        self.gap = np.zeros(len(joints))
        """(joints,) rad or m: the twin less the robot, at the last step."""
        self.first_run = 1.0
        """The fraction of the torque limits that is allowed, to the twin as to the robot."""
        self.assumptions.append(
            f"the robot follows a twin, which waits for a joint that is {leash:g} rad behind; "
            f"{FAULT_DISTANCE * leash:g} rad between them is a fault"
        )
        named = (*policy.contract.joints, *policy.contract.held_joints)
        if soft := [each.name for each in named if each.kp == 0]:
            self.assumptions.append(
                f"{listed(soft)}: without kp in the policy, but stiff while following the twin"
            )
        if robot.source.model.njnt > len(joints):
            self.assumptions.append(
                "joints without a motor and loose objects are not measured; "
                "in the twin they start as the model has them"
            )
        self.reset()

    def _stable_trim_rate(self) -> Floats:
        """(joints,) 1/s: the integral gain, with a margin to two bounds.

        An integrator around a PD loop is unstable beyond damping / inertia, and an overdamped loop
        oscillates beyond kp / damping.
        """
        model = self._policy.robot.source.model
        dofs = model.jnt_dofadr[self._policy.robot.joint_ids]
        damping = np.maximum(self._kd + model.dof_damping[dofs], 1e-9)
        rates = np.minimum(damping / model.dof_M0[dofs], self._kp / damping)
        return np.asarray(
            np.minimum(TRIM_MARGIN * rates, min(TRIM_RATE, 0.2 / self._policy.period))
        )

    def reset(self) -> None:
        """Reset the policy. At the next step, the twin begins where the robot is."""
        self._policy.reset()
        self._steps = self._ticks = 0
        self.correction[:] = self._trim[:] = self.gap[:] = self._last_trim[:] = 0.0
        self._stuck[:] = False
        self.lacking = ""
        """What the follower lacks to go on, worded for the guard. It stays until `reset`."""

    @property
    def held(self) -> list[str]:
        """The joints at which the twin is waiting for the robot, or trimming gets no further."""
        taut = np.abs(self.gap) > self._leash * np.where(
            self._stuck, MOVED, (1 + FREE_FRACTION) / 2
        )
        return [self._policy.robot.joint_names[at] for at in np.flatnonzero(taut)]

    def step(self, measured: RobotState, command: Floats) -> MotorCommand:
        """The robot's command. If `lacking` is then set, the robot is told to stay where it is."""
        with np.errstate(all="ignore"):  # what is not finite is caught below, or by the guard
            self._observe(measured)
            wanted = self._policy.step(self.state, command)
            if not np.isfinite(wanted.data).all() or (wanted.data[3:] < 0).any():
                return wanted  # for the guard to refuse, and to say why
            self._restrain(wanted)
            self._update_trim(measured.joint_pos)
            try:
                motors = self._advance(wanted)
            except DriverError as error:
                self.lacking = f"a healthy twin ({error})"
        if self.lacking:
            motors = MotorCommand.zeros(self._kp.size)
            motors.target_pos = measured.joint_pos
        motors.kp, motors.kd = self._kp, self._kd
        return motors

    def _observe(self, measured: RobotState) -> None:
        """Reads the twin's state, keeps the twin within the leash, and measures the gap."""
        plant = self._plant
        state = self.state
        if self._steps == 0:
            pose = measured.joint_pos - plant.draw["joints.encoder_offset"][0]
            plant.begin(pose, [0], speeds=measured.joint_vel)
            state.joint_pos = self._last_position[:] = measured.joint_pos
        before = state.joint_pos.copy()
        plant.read(state)
        # Momentum may have carried the twin past the leash, but a robot that leaves does not pull.
        low = np.minimum(before, measured.joint_pos - self._leash)
        high = np.maximum(before, measured.joint_pos + self._leash)
        if (back := np.clip(state.joint_pos, low, high) - state.joint_pos).any():
            self._qpos[self._qpos_indices] += back
            self._qvel[self._dofs[back != 0]] = 0.0
            plant.refresh()
            plant.read(state)
        state.time = measured.time
        state.inputs = measured.inputs
        state.stamps = measured.stamps
        state.joint_temperature = measured.joint_temperature
        state.joint_fault = measured.joint_fault
        self.gap = state.joint_pos - measured.joint_pos
        worst = int(np.argmax(np.abs(self.gap) / self._leash))
        if abs(self.gap[worst]) > (limit := FAULT_DISTANCE * self._leash[worst]):
            robot = self._policy.robot
            unit = "m" if robot.slides[worst] else "rad"
            self.lacking = self.lacking or (
                f"a robot within {limit:g} {unit} of its twin; "
                f"{robot.joint_names[worst]} is {abs(self.gap[worst]):.2f} {unit} away"
            )

    def _restrain(self, wanted: MotorCommand) -> None:
        """Adds the correction -tautness * drive to the twin's command.

        The tautness rises linearly from 0, at half the leash, to 1, at the leash.
        """
        state = self.state
        period = self._policy.period
        slack = FREE_FRACTION * self._leash
        at_rest = wanted.total_torque(state) + wanted.kd * state.joint_vel
        weight = self._bias[self._dofs]
        drive = at_rest - weight  # what is left once the twin's weight is carried
        direction = np.sign(drive)
        tautness = np.clip((direction * self.gap - slack) / (self._leash - slack), 0.0, 1.0)
        # Let go slowly: the policy's target may have run far ahead while the joint was stuck.
        fading = -direction * self.correction - self._kp * RECOVERY * self._unit * period
        self.correction = -direction * np.clip(fading, tautness * np.abs(drive), np.abs(drive))
        self._overloaded = (
            np.abs(weight) > self.first_run * self._max_torque * self._plant.motors.gain[0]
        )
        # That would not stop the twin's fall, but would throw the robot up.
        self.correction[self._overloaded & (self.correction * weight > 0)] = 0.0
        # As a shift of the target, it cancels the drive whatever a world makes of the gains.
        stiff = wanted.kp > 0
        wanted.target_pos = wanted.target_pos + self.correction / np.where(stiff, wanted.kp, np.inf)
        wanted.torque = wanted.torque + np.where(stiff, 0.0, self.correction)

    def _update_trim(self, position: Floats) -> None:
        """Integrates the gap, trim += rate * dt * gap, while the twin is slow and unrestrained.

        As anti-windup against an obstacle, the trim may change only so much until the joint moves.
        """
        moved = np.abs(position - self._last_position) > MOVED * self._leash
        self._last_position[moved] = position[moved]
        self._last_trim[moved] = self._trim[moved]
        free = np.abs(self.correction) < self._kp * UNOPPOSED * self._leash
        free &= ~self._overloaded
        stillness = 1.0 / (1.0 + (self.state.joint_vel / (STILL * self._unit)) ** 2)
        wanted = self._trim + self._trim_rate * self._policy.period * free * stillness * self.gap
        bounded = np.clip(
            wanted, self._last_trim - self._windup_limit, self._last_trim + self._windup_limit
        )
        self._trim = np.clip(bounded, -FREE_FRACTION * self._leash, FREE_FRACTION * self._leash)
        self._stuck = self._trim != wanted

    def _advance(self, wanted: MotorCommand) -> MotorCommand:
        """Simulates one period. Returns the targets that move the robot as the twin has moved."""
        plant = self._plant
        moving = self._moving
        self._steps += 1
        ticks = max(round(self._steps * self._policy.period / plant.period) - self._ticks, 1)
        self._ticks += ticks
        sums = np.zeros((3, self._kp.size))
        for _ in range(ticks):
            plant.read(moving)
            limited = self._limits.apply(wanted, moving, self.first_run)
            # A twin that cannot bear its weight must not take the robot down with it.
            torques = wanted.total_torque(moving), limited.total_torque(moving)
            sums += moving.joint_pos, moving.joint_vel, np.where(self._overloaded, *torques)
            plant.tick(limited)
        if plant.diverged()[0]:
            raise DriverError(BLEW_UP)
        position, speed, torque = sums / ticks
        motors = MotorCommand.zeros(self._kp.size)
        # The twin's torque is sent as a lead of the target, which position servos accept too.
        motors.target_pos = position + torque / self._kp + self._trim
        motors.target_vel = speed
        return motors
