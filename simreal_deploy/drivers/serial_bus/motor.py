"""What the driver knows of one servo."""

from enum import Enum, IntEnum, auto

from simreal_deploy.drivers.serial_bus.bus import SerialBus
from simreal_deploy.drivers.serial_bus.family import COUNT, Family, TableBlock
from simreal_deploy.drivers.serial_bus.layout import ServoMapping
from simreal_deploy.drivers.serial_bus.protocol import Register
from simreal_deploy.robot.robot import POSE_SLACK


class Torque(Enum):
    OFF = auto()
    PREPARING = auto()
    """Until its settings, and a goal where it stands, have been read back."""
    SWITCHING = auto()
    """Until its torque has been seen to be on."""
    ON = auto()


class ServoFault(IntEnum):
    """Why a servo gets no goal until `reset`. In `joint_fault`, above the servo's own bits."""

    WATCHDOG = 0x100
    DROPPED = 0x200
    REFUSED = 0x400
    OUTSIDE = 0x800


FAULT_TEXTS = {
    ServoFault.WATCHDOG: "has been stopped by its bus watchdog; check the link",
    ServoFault.DROPPED: "has lost its torque; check its power supply",
    ServoFault.REFUSED: "does not take its settings or its torque; check it with the vendor's tool",
    ServoFault.OUTSIDE: "is outside its own position limits, and would jump; move it in by hand",
}


class SerialMotor:
    def __init__(
        self, seat: ServoMapping, max_speed: float, bus: SerialBus, family: Family
    ) -> None:
        self.seat = seat
        self.id = seat.id
        self._max_speed = max_speed
        self._replies = bus.replies
        self._family = family
        self.torque = Torque.OFF
        self.fault: ServoFault | None = None
        self.holding = False
        """It was found with its torque on."""
        self.unconfirmed = False
        """It has been silent, and may have restarted: no goal until its health is known."""
        self.mark = 0
        """Replies up to this number say nothing about the present `torque`."""
        self.tries = 0

    @property
    def known(self) -> bool:
        family = self._family
        return self.id in self._replies[family.table] and self.id in self._replies[family.state]

    @property
    def table(self) -> TableBlock:
        return self._replies[self._family.table][self.id]

    @property
    def state(self) -> TableBlock:
        return self._replies[self._family.state][self.id]

    @property
    def position(self) -> int:
        return self.state.get(self._family.position)

    @property
    def error(self) -> int:
        return self._family.error(self.state, self._replies[self._family.health].get(self.id))

    @property
    def outside(self) -> bool:
        return abs(self.within_limits(self.position) - self.position) * COUNT > POSE_SLACK

    def within_limits(self, counts: int) -> int:
        low, high = self._family.goal_range(self.table)
        return min(max(counts, low), high)

    def setup(self) -> dict[Register, int]:
        """What must be in the servo before its torque goes on."""
        family = self._family
        tuning = self.seat.tuning
        fraction = tuning.torque_limit
        stated = {
            family.p_gain: tuning.p_gain,
            family.i_gain: tuning.i_gain,
            family.d_gain: tuning.d_gain,
            family.effort: round(fraction * family.full_effort(self.table)) if fraction else None,
        }
        values = {register: value for register, value in stated.items() if value is not None}
        return family.unprofiled_motion(self.table, self._max_speed) | values
