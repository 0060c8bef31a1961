"""What the driver knows of one servo."""

from enum import Enum, IntEnum, auto

from simreal_deploy.drivers.serial_bus.bus import SerialBus
from simreal_deploy.drivers.serial_bus.family import COUNT, Family, TableBlock
from simreal_deploy.drivers.serial_bus.layout import ServoMapping
from simreal_deploy.drivers.serial_bus.protocol import Register
from simreal_deploy.drivers.serial_bus.turn_counter import TurnCounter
from simreal_deploy.robot.robot import POSE_SLACK

OVERTRAVEL = 0.6  # rad by which a real joint may pass its model's end stop, as an SO-101's jaw does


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
    ServoFault.OUTSIDE: (
        "is outside its own position limits, or past its encoder's end, and would jump; "
        "move it in by hand"
    ),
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
        self.inherited = False
        """Another process has driven it, so its next target tells which turn it is in."""
        low, high = sorted(map(seat.counts, seat.travel))
        self.turn_counter = TurnCounter(low - OVERTRAVEL / COUNT, high + OVERTRAVEL / COUNT)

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
        """Counts, as the servo has them."""
        return self.state.get(self._family.position)

    @property
    def radians(self) -> float:
        return self.seat.radians(self.position - self._surplus())

    def goal(self, radians: float) -> int:
        """The servo's count at this position."""
        counts = round(self.seat.counts(radians))
        if self.inherited:
            self.inherited = False
            self.turn_counter.settle(self.position, near=counts)
        return counts + self._surplus()

    def _surplus(self) -> int:
        forgets = self._family.forgets_turns(self.table)
        return self.turn_counter.surplus(self.position) if forgets else 0

    @property
    def error(self) -> int:
        family = self._family
        bits = family.error(self.state, self._replies[family.health].get(self.id))
        return bits & ~family.grip_errors if self.seat.gripping else bits

    @property
    def outside(self) -> bool:
        if not self.holding and self._family.jumps_at_torque_on(self.table, self.position):
            return True
        return abs(self.within_limits(self.position) - self.position) * COUNT > POSE_SLACK

    def within_limits(self, counts: int) -> int:
        low, high = self._family.goal_range(self.table)
        return min(max(counts, low), high)

    def setup(self) -> dict[Register, int]:
        """What must be in the servo before its torque goes on."""
        family = self._family
        tuning = self.seat.tuning
        effort = None
        if tuning.torque_limit:
            stored = self.table.get(family.max_effort)
            effort = min(round(tuning.torque_limit * family.full_effort), stored)
        stated = {
            family.p_gain: tuning.p_gain,
            family.i_gain: tuning.i_gain,
            family.d_gain: tuning.d_gain,
            family.effort: effort,
        }
        values = {register: value for register, value in stated.items() if value is not None}
        return family.unprofiled_motion(self.table, self._max_speed) | values
