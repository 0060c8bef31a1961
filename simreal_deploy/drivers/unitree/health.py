"""Temperatures and faults of the motors, the main board and the battery, from a state."""

import math

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.variants import Variant

WINDING_ALLOWANCE = 35.0  # K; the vendor's limits are 85 C for a casing and 120 C for a winding
BELOW_ZERO = 200  # go's one byte is signed, but a motor at 130 C must not pass for cold

OFF = 0x1000_0000
"""Our code for a motor that is off. Neither family has a bit there."""
SILENT = 0x8000_0000
"""hg's bit for a disconnected motor. go has none, and is given this one."""
NO_COMMAND = 0x4000_0000
LINK_ERROR = 0x4_0000
UNHEARD = NO_COMMAND | LINK_ERROR
"""hg's bits that healthy motors set too, until they take our commands."""
WAKE_TIME = 5.0  # s from the first command for those to clear; 3 s have been seen
UNHEARD_TIME = 0.5  # s for which they must last after that; a late packet may set them
IN_A_ROW = 10  # states; motors do not all switch on in the same one, and may lose a packet

MOTOR_TIMEOUT = 0x80
BOARD_FAULTS = {
    MOTOR_TIMEOUT: "a motor's timeout",
    0x40: "a timeout of its MCU",
    0x02: "a fault in its current",
}
"""Of go's `bit_flag`. Healthy robots set 0x01 (no command), 0x04 (no charger), 0x20 (no remote)."""
BOARD_IN_A_ROW = 2 * IN_A_ROW  # so that a silent motor is known by its name first
BATTERY_ALARMS = (11, 12)
"""go's `bms_state.status` for an alarm, and for one that waits for the battery's button."""


def temperatures(motors: Message) -> Floats:
    """(slots,) C. hg's is the casing's or, if that is nearer its limit, the winding's less 35."""
    degrees = motors["temperature"].astype(float)
    if degrees.ndim == 1:
        return np.where(degrees < BELOW_ZERO, degrees, degrees - 256)
    return np.asarray(np.maximum(degrees[:, 0], degrees[:, 1] - WINDING_ALLOWANCE))


class Faults:
    """Tells failures from what healthy robots report too. Give it each state that has changed."""

    def __init__(self, variant: Variant) -> None:
        self._go = variant.go
        count = variant.state.struct["motor_state"].shape[0]
        self._fitted = np.isin(np.arange(count), variant.slots)
        self._lost: Message | None = None
        self._was_on = False
        self.awake_by = math.inf
        """When the motors must be taking our commands; inf before the first."""
        self.counting = True
        """The faults may change although the robot says the same as before."""
        self.waking: Flags = np.zeros(count, bool)
        """(slots,) the motors that are off or have not heard us, be that a fault yet or not."""
        self.board = ""
        """What is wrong with the main board."""
        self._off_for = np.zeros(count, int)
        self._losing_for = np.zeros(count, int)
        self._unheard_since = np.full(count, math.inf)
        self._board_for = 0

    def begin_commanding(self, now: float) -> None:
        self.awake_by = min(self.awake_by, now + WAKE_TIME)

    def update(self, state: Message, now: float) -> Floats:
        """(slots,) each motor's code; 0 is healthy."""
        motors = state["motor_state"]
        off = self._off(motors)
        flags = self._flags(motors)
        unheard = (flags & UNHEARD != 0) & (not self._go)
        self.waking = off | unheard
        uncommanded = unheard & (flags & NO_COMMAND != 0)  # our commands are yet to switch it on
        self._off_for = (self._off_for + 1) * (off & ~uncommanded)
        stays_off = self._off_for >= IN_A_ROW
        if self._go:
            silent = self._silent(motors)
            self._watch_board(int(state["bit_flag"]), named=bool(silent.any()))
            codes = flags | silent * SILENT
        else:
            codes = flags * (
                stays_off | self._stays_unheard(unheard, now) | (flags & ~UNHEARD != 0)
            )
        self.counting = bool(self.waking.any() or self._losing_for.any() or self._board_for)
        return np.asarray(codes | stays_off * OFF, float)

    def _flags(self, motors: Message) -> Message:
        flags = motors["reserve"][:, 0] if self._go else motors["motorstate"]
        return np.asarray(flags.astype(np.int64) * self._fitted)

    def _off(self, motors: Message) -> Flags:
        """All are off on a robot that nobody commands, and always in unitree_mujoco."""
        on = motors["mode"] != 0
        some_on = bool(on[self._fitted].any())
        self._was_on = self.awake_by < math.inf and (self._was_on or some_on)
        return np.asarray(self._fitted & ~on & (some_on or self._was_on))

    def _stays_unheard(self, unheard: Flags, now: float) -> Flags:
        overdue = unheard & (now >= self.awake_by)
        self._unheard_since = np.where(overdue, np.minimum(self._unheard_since, now), math.inf)
        return np.asarray(now - self._unheard_since >= UNHEARD_TIME)

    def _silent(self, motors: Message) -> Flags:
        """`lost` rises by a few counts an hour on a healthy robot."""
        losing = motors["lost"] != (motors["lost"] if self._lost is None else self._lost)
        self._lost = motors["lost"].copy()
        self._losing_for = (self._losing_for + 1) * (losing & self._fitted)
        return np.asarray(self._losing_for >= IN_A_ROW)

    def _watch_board(self, flags: int, *, named: bool) -> None:
        """A silent motor that can be `named` is the guard's: an H1 need not fall for its arm."""
        watched = flags & ~MOTOR_TIMEOUT if named else flags
        found = [what for bit, what in BOARD_FAULTS.items() if watched & bit]
        self._board_for = self._board_for + 1 if found else 0
        self.board = ""
        if self._board_for >= BOARD_IN_A_ROW:
            self.board = (
                f"the main board reports {' and '.join(found)} (bit_flag {flags:#x}); "
                "check the motors' cables, and switch the robot off and on"
            )
