"""What tells one family of servos from the other."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from simreal_deploy.common.finding import Finding
from simreal_deploy.drivers.serial_bus.protocol import Protocol, Register

TURN = 4096  # counts
COUNT = math.tau / TURN  # rad


class TableBlock(NamedTuple):
    """A block of one servo's table."""

    block: Register
    data: bytes
    error: int = 0
    number: int = 0
    """A later reply has a higher one."""
    time: float = 0.0
    """s on the monotonic clock."""

    def get(self, register: Register) -> int:
        return register.decode(self.data, self.block.address)


class Family(ABC):
    protocol: Protocol
    models: Mapping[int, str]
    """By model number: those whose table is known to be this one."""
    position_modes: tuple[int, ...]
    max_id: int
    max_gain: int
    max_homing_offset: int
    max_counts: int
    reverses_itself: bool
    """LeRobot's drive_mode is a register of the servo, not something for the host to apply."""
    errors: Mapping[int, str]
    """By bit."""
    grip_errors = 0
    """The bits that a firm grip sets, while the servo protects itself and holds on."""
    full_effort: int
    """The value of `effort` at a duty cycle of 1."""

    model: Register
    mode: Register
    homing_offset: Register
    min_position: Register
    max_position: Register
    p_gain: Register
    i_gain: Register
    d_gain: Register
    torque: Register
    effort: Register
    """Caps the duty cycle."""
    max_effort: Register
    """The cap that is stored in the servo."""
    goal: Register
    position: Register
    velocity: Register
    voltage: Register
    temperature: Register

    # An answer does not say what it answers, so these four blocks differ in size.
    table: Register
    """All that is set, as opposed to measured."""
    state: Register
    """Read from every servo at every tick."""
    health: Register
    """Read from one servo a tick. It holds `torque`."""
    setup: Register
    """Read back before torque goes on. It holds `goal` and all else that the driver sets."""

    @abstractmethod
    def speed_unit(self, table: TableBlock) -> float:
        """rad/s."""

    @abstractmethod
    def goal_range(self, table: TableBlock) -> tuple[int, int]:
        """The goals that the servo takes, in counts."""

    @abstractmethod
    def unprofiled_motion(self, table: TableBlock, max_speed: float) -> dict[Register, int]:
        """The values with which the servo goes straight for each goal."""

    @abstractmethod
    def error(self, state: TableBlock, health: TableBlock | None) -> int:
        """The servo's error bits."""

    def expired(self, health: TableBlock) -> bool:
        """Its watchdog has stopped it."""
        return False

    def forgets_turns(self, table: TableBlock) -> bool:
        """It takes goals over many turns, but wakes up within one."""
        return False

    def jumps_at_torque_on(self, table: TableBlock, reading: int) -> bool:
        """Switching its torque on would move this reading by a whole turn."""
        return False

    def duty_gain(self, model: int, p_gain: int) -> float | None:
        """Duty cycle for each rad of error, if known. Times the stall torque, it is stiffness."""
        return None

    def check_chain(self, tables: Mapping[str, TableBlock]) -> Iterator[Finding]:
        """The family's own checks of its servos together, given by name."""
        return iter(())

    def check_settings(
        self, table: TableBlock, drive_mode: int | None, delay: float
    ) -> Iterator[Finding]:
        """The family's own checks, given the calibration's drive mode and the return delay."""
        return iter(())
