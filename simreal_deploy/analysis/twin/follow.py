"""Follow mode: the policy observes and drives a twin, and the robot follows the twin.

The twin is on a leash, joint by joint. Within half of it, the twin moves freely and the robot's
target is trimmed until the two agree. Further ahead, a corrective torque cancels the twin's drive.
It only ever cancels: were the twin pulled to the robot, a load would drag both of them down.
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
SLACK = 0.5  # of the leash: the free part, and the largest trim
BREAK = 2.5  # leashes by which the robot may be pushed from its twin
RECOVERY = 0.5  # rad/s at which a joint that was held up makes up its way
TRIM_RATE = 4.0  # 1/s, at most
TRIM_MARGIN = 0.25  # of the rates at which a trim would make its joint oscillate
STILL = 0.2  # rad/s; in faster motion a gap is mere lateness, which is not trimmed
UNOPPOSED = 0.05  # leashes; a correction that shifts a target by less does not stop the trim
FUTILE = 0.15  # leashes of trim, beyond the known friction, that may fail to move a joint
MOVED = 0.05  # leashes; clear of an encoder's noise, and well below FUTILE


def check_leash(leash: float) -> float:
    if not 0 < leash <= math.pi:
        raise InputError(f"is {leash:g}; give radians above 0, up to 3.14", field="twin_leash")
    return leash


def following_gains(policy: Policy) -> tuple[Floats, Floats]:
    """kp and kd with which the robot follows. Refuses a robot that cannot."""
    robot = policy.robot
    if robot.floating:
        raise InputError(
            f"needs a fixed base, but that of {robot.path.name} floats: the policy would balance "
            "the twin and not see the robot fall; use --twin, which only watches",
            field="follow_twin",
        )
    # Those for standing may be far stiffer, so they only serve where the policy has none.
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
    """Stands in for a policy. It has no clock: each `step` is one period, so runs replay."""

    def __init__(self, policy: Policy, world: World | None = None, leash: float = LEASH) -> None:
        self._policy = policy
        robot = policy.robot
        self._kp, self._kd = following_gains(policy)
        self.leash = check_leash(leash)
        self._unit = np.where(robot.slides, SLIDE_SCALE, 1.0)
        self._leash = leash * self._unit
        known, self.assumptions = nominal_world(world or World())
        self._plant = plant = Plant(robot, world=known)
        self._limits = Limits(robot)
        self._strength = robot.max_torque * (1.0 - robot.file.guard.torque_margin)
        joints = [plant.model.joint(name) for name in robot.joint_names]
        self._places = np.array([joint.qposadr[0] for joint in joints])
        self._dofs = np.array([joint.dofadr[0] for joint in joints])
        self._qpos, self._qvel, self._bias = (
            plant.batch.bind(name)[0] for name in ("qpos", "qvel", "qfrc_bias")
        )
        self._trim_rate = self._stable_trim_rate()
        stated = plant.draw["joints.friction"][0]
        friction = np.where(np.isnan(stated), plant.model.dof_frictionloss[self._dofs], stated)
        friction += plant.draw["joints.static_friction"][0]
        self._futile = FUTILE * self._leash + 2 * friction / self._kp
        self._moved_to, self._trim_then = np.zeros((2, len(joints)))
        self._stuck, self._overloaded = np.zeros((2, len(joints)), bool)
        self.state = RobotState.zeros(robot)
        """The twin, as the policy last observed it."""
        self._moving = RobotState.zeros(robot)
        self.correction, self._trim = np.zeros((2, len(joints)))
        """(joints,) N m or N that hold the twin back."""
        self.gap = np.zeros(len(joints))
        """(joints,) rad or m: the twin less the robot, at the last step."""
        self.first_run = 1.0
        """Of the torque limits, which the twin's motors keep to as the robot's do."""
        self.assumptions.append(
            f"the robot follows a twin, which waits for a joint that is {leash:g} rad behind; "
            f"{BREAK * leash:g} rad between them is a fault"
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
        """An integrator on a spring oscillates beyond damping / inertia, or if that is sluggish."""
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
        self.correction[:] = self._trim[:] = self.gap[:] = self._trim_then[:] = 0.0
        self._stuck[:] = False
        self.lacking = ""
        """Why it cannot go on, worded for the guard. It holds until `reset`."""

    @property
    def held(self) -> list[str]:
        """The joints at which the twin is waiting for the robot, or trimming gets no further."""
        taut = np.abs(self.gap) > self._leash * np.where(self._stuck, MOVED, (1 + SLACK) / 2)
        return [self._policy.robot.joint_names[at] for at in np.flatnonzero(taut)]

    def step(self, measured: RobotState, command: Floats) -> MotorCommand:
        """The robot's command. If `lacking` is then set, the robot is told to stay where it is."""
        with np.errstate(all="ignore"):  # what is not finite is caught below, or by the guard
            self._meet(measured)
            wanted = self._policy.step(self.state, command)
            if not np.isfinite(wanted.data).all() or (wanted.data[3:] < 0).any():
                return wanted  # for the guard to refuse, and to say why
            self._hold_back(wanted)
            self._retrim(measured.joint_pos)
            try:
                motors = self._advance(wanted)
            except DriverError as error:
                self.lacking = f"a sound twin ({error})"
        if self.lacking:
            motors = MotorCommand.zeros(self._kp.size)
            motors.target_pos = measured.joint_pos
        motors.kp, motors.kd = self._kp, self._kd
        return motors

    def _meet(self, measured: RobotState) -> None:
        plant = self._plant
        state = self.state
        if self._steps == 0:
            pose = measured.joint_pos - plant.draw["joints.encoder_offset"][0]
            plant.begin(pose, [0], speeds=measured.joint_vel)
            state.joint_pos = self._moved_to[:] = measured.joint_pos
        before = state.joint_pos.copy()
        plant.read(state)
        # Momentum may have carried the twin past the leash, but a robot that leaves does not pull.
        low = np.minimum(before, measured.joint_pos - self._leash)
        high = np.maximum(before, measured.joint_pos + self._leash)
        if (back := np.clip(state.joint_pos, low, high) - state.joint_pos).any():
            self._qpos[self._places] += back
            self._qvel[self._dofs[back != 0]] = 0.0
            plant.refresh()
            plant.read(state)
        state.time = measured.time
        state.inputs = measured.inputs
        state.joint_temperature = measured.joint_temperature
        state.joint_fault = measured.joint_fault
        self.gap = state.joint_pos - measured.joint_pos
        worst = int(np.argmax(np.abs(self.gap) / self._leash))
        if abs(self.gap[worst]) > (limit := BREAK * self._leash[worst]):
            robot = self._policy.robot
            unit = "m" if robot.slides[worst] else "rad"
            self.lacking = self.lacking or (
                f"a robot within {limit:g} {unit} of its twin; "
                f"{robot.joint_names[worst]} is {abs(self.gap[worst]):.2f} {unit} away"
            )

    def _hold_back(self, wanted: MotorCommand) -> None:
        """Work out the correction, and add it to the twin's command."""
        state = self.state
        period = self._policy.period
        slack = SLACK * self._leash
        at_rest = wanted.total_torque(state) + wanted.kd * state.joint_vel
        weight = self._bias[self._dofs]
        drive = at_rest - weight  # what is left once the twin's weight is carried
        way = np.sign(drive)
        tautness = np.clip((way * self.gap - slack) / (self._leash - slack), 0.0, 1.0)
        # Let go slowly: the policy's target may have run far ahead while the joint was stuck.
        fading = -way * self.correction - self._kp * RECOVERY * self._unit * period
        self.correction = -way * np.clip(fading, tautness * np.abs(drive), np.abs(drive))
        self._overloaded = (
            np.abs(weight) > self.first_run * self._strength * self._plant.motors.gain[0]
        )
        # That would not stop the twin's fall, but would throw the robot up.
        self.correction[self._overloaded & (self.correction * weight > 0)] = 0.0
        # As a shift of the target, it cancels the drive whatever a world makes of the gains.
        stiff = wanted.kp > 0
        wanted.target_pos = wanted.target_pos + self.correction / np.where(stiff, wanted.kp, np.inf)
        wanted.torque = wanted.torque + self.correction * ~stiff

    def _retrim(self, position: Floats) -> None:
        """Against an obstacle a trim would only wind up, so it goes on only while joints move."""
        moved = np.abs(position - self._moved_to) > MOVED * self._leash
        self._moved_to[moved] = position[moved]
        self._trim_then[moved] = self._trim[moved]
        free = np.abs(self.correction) < self._kp * UNOPPOSED * self._leash
        free &= ~self._overloaded
        stillness = 1.0 / (1.0 + (self.state.joint_vel / (STILL * self._unit)) ** 2)
        wanted = self._trim + self._trim_rate * self._policy.period * free * stillness * self.gap
        useful = np.clip(wanted, self._trim_then - self._futile, self._trim_then + self._futile)
        self._trim = np.clip(useful, -SLACK * self._leash, SLACK * self._leash)
        self._stuck = self._trim != wanted

    def _advance(self, wanted: MotorCommand) -> MotorCommand:
        """Let a period pass. Gives targets that move the robot as the twin has moved."""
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
        # The twin's torque goes as a lead of the target, which position servos can take too.
        motors.target_pos = position + torque / self._kp + self._trim
        motors.target_vel = speed
        return motors
