"""The simulated motors: firmware, gears, heat, and the battery that feeds them."""

import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.robot import thermal
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim import motor_laws
from simreal_deploy.sim.actuator_net import NetMotors
from simreal_deploy.sim.delta import Correction, DeltaMotors
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.scene import NO_LIMIT
from simreal_deploy.sim.stability import Stabiliser, bare_joints

RATED_TEMPERATURE = 25.0  # C, at which a motor has its full torque
RESTART_BELOW = 10.0  # K under its shutdown temperature
OVERHEATED = 1.0  # the code that it reports until then
MORE_FRICTION = ("joints.static_friction", "joints.load_friction")
_HEAT = ("joints.copper_loss", "joints.temperature", "joints.shutdown_temperature")


class Motors:
    """Call `apply` before each servo period and `account` after it. Arrays are (count, joints).

    At each physics step, a motor at position q and speed dq delivers

        torque = gain * clip(kp (target_pos - q) + kd (target_vel - dq) + feed-forward, low, high)

    `gain` is the product of strength, thermal fade and saturation. `low` and `high` come from the
    torque limit and the torque-speed line. These three are renewed once a servo period. MuJoCo
    gets the terms in q and dq as an affine bias, so that it integrates the damping implicitly.
    """

    def __init__(
        self, robot: Robot, batch: Batch, draw: Draw, exact: RobotState, period: float
    ) -> None:
        """`period` is s between calls of `apply`."""
        self._every_step = period < 1.5 * batch.model.opt.timestep
        net = draw.world.actuator_net
        self.net = NetMotors(net, robot, draw, period) if net else None
        delta = draw.world.delta
        count = len(exact.joint_pos)
        self.delta: Correction | None = None
        if delta:
            with located(draw.world.path):
                self.delta = DeltaMotors(delta.open(), robot, count, period)
        self._command = MotorCommand.zeros(*exact.joint_pos.shape)
        self.correction: Floats = np.zeros(exact.joint_pos.shape)
        """N m that the delta model adds to each command."""
        self._draw = draw
        self._exact = exact
        joints = len(robot.joint_names)
        self._ctrl = batch.bind("ctrl")[:, -joints:]
        self._bias = batch.expand("actuator_biasprm")[:, -joints:]
        self._limit = np.minimum(robot.model_max_torque, NO_LIMIT)
        self.heated = draw.states(*_HEAT)
        self._powered = draw.states("battery.")
        self._servos = draw.states("joints.servo_kp")
        self._miscalibrated = draw.states(
            "joints.kp_scale", "joints.kd_scale", "joints.encoder_offset"
        )
        self._has_gain = self.heated or self._powered or draw.states("joints.strength")
        self._saturates = draw.states("joints.saturation")
        self._has_gain |= self._saturates
        if (self._limit[draw.covered("joints.saturation")] == NO_LIMIT).any():
            problem = "is relative to the torque limit, which the model lacks; give it one"
            raise InputError(problem, file=draw.world.path, field="joints.saturation")
        self._speed_limited = self._powered or draw.states("joints.no_load_speed")
        if self._has_gain or self._speed_limited:
            self._range = batch.expand("actuator_forcerange")[:, -joints:]
        self._variable_friction = draw.states(*MORE_FRICTION)
        if self._variable_friction:
            self._dofs = np.array([batch.model.joint(n).dofadr[0] for n in robot.joint_names])
            self._friction = batch.expand("dof_frictionloss")
        bare = bare_joints(robot, draw)
        self._stabiliser = Stabiliser(robot, batch, draw, bare) if bare else None
        self._coulomb = np.zeros(self._ctrl.shape)
        self._stall = np.zeros(self._ctrl.shape)
        self._line: tuple[Floats, Floats] | None = None
        self.gain: Floats = np.ones(self._ctrl.shape)
        """The delivered torque over the torque that the firmware estimates."""
        self.charge: Floats = np.ones(count)
        """(count,) the battery's state of charge, from 0 to 1."""
        self.voltage: Floats = np.ones(count)
        """(count,) V at its terminals."""

    @property
    def assumptions(self) -> list[str]:
        parts = (self.net, self.delta, self._stabiliser)
        return [note for part in parts if part for note in part.assumptions]

    def reset(self, ids: Indices) -> None:
        """After the world has been drawn, and put into the model."""
        draw = self._draw
        exact = self._exact
        exact.joint_temperature[ids] = draw["joints.temperature"][ids] if self.heated else 0.0
        exact.joint_fault[ids] = 0.0
        self._bias[ids] = 0.0
        self.gain[ids] = 1.0
        if self.net:
            self.net.reset(ids)
        if self.delta:
            self.delta.reset(ids)
            self.correction[ids] = 0.0
        self.charge[ids] = draw["battery.charge"][ids]
        self.voltage[ids] = self._open_voltage()[ids]
        stall = draw["joints.stall_torque"][ids]
        self._stall[ids] = np.where(np.isnan(stall), self._limit, stall)
        if ((self._stall[ids] == NO_LIMIT) & np.isfinite(draw["joints.no_load_speed"][ids])).any():
            problem = "needs a stall_torque where the model has no torque limit; add one"
            raise InputError(problem, file=draw.world.path, field="joints.no_load_speed")
        if self._variable_friction:
            self._coulomb[ids] = self._friction[np.ix_(ids, self._dofs)]

    def apply(self, command: MotorCommand) -> None:
        """From now on, each physics step runs the PD law on this command."""
        draw = self._draw
        exact = self._exact
        target_pos, target_vel, torque, kp, kd = command.data
        if self._servos:
            servo = draw["joints.servo_kp"] > 0
            on = kp > 0
            kp = np.where(servo, on * draw["joints.servo_kp"], kp)
            kd = np.where(servo, draw["joints.servo_kd"], kd)
            target_vel = target_vel * ~servo
            torque = torque * ~servo
        if self._miscalibrated:
            kp, kd = kp * draw["joints.kp_scale"], kd * draw["joints.kd_scale"]
            target_pos = target_pos - draw["joints.encoder_offset"]
        drive = kp * target_pos + kd * target_vel + torque
        if self.net or self.delta:
            for at, row in enumerate((target_pos, target_vel, torque, kp, kd)):
                self._command.data[at] = row
        if self.net:
            drive = drive + self.net.extra(self._command, exact)
        if self._has_gain:
            self.gain = gain = self._gain()
            if self._saturates:
                load = (drive - kp * exact.joint_pos - kd * exact.joint_vel) / self._limit
                gain *= motor_laws.saturation_gain(load.clip(-1, 1), draw["joints.saturation"])
            drive = drive * gain
            kp = kp * gain
            kd = kd * gain
        self._ctrl[...] = drive
        self._bias[..., 1] = -kp
        self._bias[..., 2] = -kd
        if self._stabiliser:
            self._stabiliser.apply(kp, kd)
        if self.delta:
            self.correction[...] = 0.0
            self.correct()
        if self._speed_limited:
            self._limit_by_speed(kp, kd)
        elif self._has_gain:
            self._range[..., 0] = -self._limit * gain
            self._range[..., 1] = self._limit * gain
        if self._variable_friction:
            self._friction[:, self._dofs] = motor_laws.dry_friction(
                exact.joint_vel,
                exact.joint_torque,
                self._coulomb,
                draw["joints.static_friction"],
                draw["joints.stribeck_speed"],
                draw["joints.load_friction"],
            )

    def _limit_by_speed(self, kp: Floats, kd: Floats) -> None:
        """Bound the torque by the torque-speed line, which scales with the supply voltage."""
        exact = self._exact
        supply = (self.voltage / self._draw["battery.full_voltage"])[:, None]
        stall = self._stall * supply
        no_load = self._draw["joints.no_load_speed"] * supply
        low, high = motor_laws.torque_range(exact.joint_vel, stall, no_load, self._limit)
        self._line = low, high
        low = low * self.gain
        high = high * self.gain
        # Changing the model costs MuJoCo half a step, so change it only where the line binds.
        if self._every_step:
            limit = self._limit * self.gain
            demand = self._ctrl - kp * exact.joint_pos - kd * exact.joint_vel
            low, high = np.where(demand < low, low, -limit), np.where(demand > high, high, limit)
        self._range[..., 0] = low
        self._range[..., 1] = high

    def correct(self) -> None:
        """Renew the delta model's part of the torque."""
        assert self.delta
        before = self.correction
        self.correction = self.delta.extra(self._command, self._exact)
        self._ctrl += self.gain * (self.correction - before)

    def _gain(self) -> Floats:
        """strength * (1 - torque_fade * (T - 25 C)); zero when overheated or out of charge."""
        gain = self._draw["joints.strength"].copy()
        if self.heated:
            rise = self._exact.joint_temperature - RATED_TEMPERATURE
            left = np.maximum(1.0 - self._draw["joints.torque_fade"] * rise, 0.0)
            gain = gain * left * (self._exact.joint_fault == 0)
        return gain * (self.charge > 0)[:, None] if self._powered else gain

    def believed_torque(self) -> Floats:
        """N m that the firmware estimates from the current. It sees neither `gain` nor a delta."""
        torque = self._exact.joint_torque
        torque = torque / np.maximum(self.gain, 1e-9) if self._has_gain else torque
        if self.delta:
            return np.clip(torque - self.correction * (self.gain > 0), -self._limit, self._limit)
        return torque

    def line_use(self) -> Floats | None:
        """(count, joints) the fraction of the torque-speed line in use; None without a line."""
        if self._line is None:
            return None
        torque = self.believed_torque()
        available = np.where(torque < 0, -self._line[0], self._line[1])
        return np.minimum(np.abs(torque) / np.maximum(available, 1e-9), 1.0)

    def heat(self) -> Floats:
        """(count, joints) W in the windings."""
        loss = self._draw["joints.copper_loss"]
        temperature = self._exact.joint_temperature
        return thermal.copper_heat(self.believed_torque(), loss, temperature)

    def power(self) -> Floats:
        """(count,) W drawn from the supply. A braking motor gives none back."""
        work = np.maximum(self._exact.joint_torque * self._exact.joint_vel, 0.0)
        return np.asarray((work + self.heat() if self.heated else work).sum(axis=1))

    def account(self, time: float) -> None:
        """Drain the battery and heat the motors over `time` s."""
        draw = self._draw
        exact = self._exact
        if self._powered:
            open_voltage = self._open_voltage()
            resistance = draw["battery.resistance"]
            current = motor_laws.battery_current(self.power(), open_voltage, resistance)
            self.voltage = open_voltage - resistance * current
            used = current * time / (3600.0 * draw["battery.capacity"])
            self.charge = np.maximum(self.charge - used, 0.0)
        if self.heated:
            body = draw["joints.heat_capacity"], draw["joints.cooling_time"]
            ambient = draw["ambient_temperature"][:, None]
            temperature = thermal.warmed(exact.joint_temperature, self.heat(), ambient, *body, time)
            limit = draw["joints.shutdown_temperature"] - RESTART_BELOW * exact.joint_fault
            exact.joint_temperature = temperature
            exact.joint_fault = np.where(temperature > limit, OVERHEATED, 0.0)

    def _open_voltage(self) -> Floats:
        empty = self._draw["battery.empty_voltage"]
        return empty + self.charge * (self._draw["battery.full_voltage"] - empty)
