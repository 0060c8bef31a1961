"""The motors that a robot has and its model lacks, such as the arms of a model of legs."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import DEFAULT_MAX_TEMPERATURE

# In proportion to a motor's torque, which comes near the gains of the vendor's own examples.
KP_PER_TORQUE = 4.0
MAX_KP = 300.0
KD_PER_TORQUE = 0.1
MAX_KD = 6.0
TORQUE_FRACTION = (
    0.5  # the guard does not see these motors, so their hold slips well within a limit
)


class SpareMotors:
    """Damped. With `hold`, they also stay where they are while any other joint is stiff."""

    def __init__(self, motors: MotorMap, *, hold: bool) -> None:
        self._map = motors
        self._slots = motors.spare
        self._hold = hold
        torques = np.array([motor.torque if motor else 0.0 for motor in motors.variant.motors])
        torques = torques[self._slots]
        self._kp = np.minimum(KP_PER_TORQUE * torques, MAX_KP)
        self._kd = np.minimum(KD_PER_TORQUE * torques, MAX_KD)
        self._reach = TORQUE_FRACTION * torques / self._kp
        self._target: Floats | None = None

    def __str__(self) -> str:
        what = "held where they are while the others are stiff" if self._hold else "only damped"
        return f"motors that the model lacks are {what}: {self._map.listed(self._slots)}"

    def command(self, state: Message | None, *, stiff: bool) -> MotorCommand:
        pos = None if state is None else state["motor_state"]["q"][self._slots].astype(float)
        if not (stiff and self._hold) or pos is None or not np.isfinite(pos).all():
            self._target = None
        else:
            held = pos if self._target is None else self._target
            self._target = np.clip(held, pos - self._reach, pos + self._reach)
        command = MotorCommand.zeros(len(self._slots))
        command.kd = self._kd
        if self._target is not None:
            command.target_pos = self._target
            command.kp = self._kp
        return command

    def fault(self, degrees: Floats, faults: Floats) -> str:
        """Both are by slot."""
        slots = self._slots
        for flags, what in (
            (faults[slots] != 0, "reports a fault; switch the robot off and on"),
            (degrees[slots] > DEFAULT_MAX_TEMPERATURE, "is too hot; let it cool"),
        ):
            if flags.any():
                return f"{self._map.listed(slots[flags])}, which the model lacks, {what}"
        return ""
