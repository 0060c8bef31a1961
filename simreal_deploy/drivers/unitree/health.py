"""Motor temperatures and faults, from either family's state."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.variants import Variant

WINDING_ALLOWANCE = 35.0  # K; the vendor's limits are 85 C for a casing and 120 C for a winding
BELOW_ZERO = 200  # go's one byte is signed, but a motor at 130 C must not pass for cold
SWITCHED_OFF = 0x1
SILENT = 0x8000_0000
"""hg's bit for a motor that has timed out. go has no codes, and is given these two."""
IN_A_ROW = 10  # states; motors do not all switch on in the same one, and may lose a packet


def temperatures(motors: Message) -> Floats:
    """(slots,) C. hg's is the casing's or, if that is nearer its limit, the winding's less 35."""
    degrees = motors["temperature"].astype(float)
    if degrees.ndim == 1:
        return np.where(degrees < BELOW_ZERO, degrees, degrees - 256)
    return np.asarray(np.maximum(degrees[:, 0], degrees[:, 1] - WINDING_ALLOWANCE))


class Faults:
    def __init__(self, variant: Variant) -> None:
        self._go = variant.go
        self._slots = np.array(variant.slots)
        count = variant.state.struct["motor_state"].shape[0]
        self._lost: Message | None = None
        self._was_on = False
        self.counting = True
        """The codes may change although the motors say the same as before."""
        self._off_for = np.zeros(count, int)
        self._losing_for = np.zeros(count, int)

    def update(self, motors: Message, *, commanding: bool) -> Floats:
        """(slots,) each motor's code; 0 is healthy."""
        if not self._go:
            self.counting = False
            return np.asarray(motors["motorstate"], float)
        # All are off on a robot that nobody commands, and always in unitree_mujoco.
        some_on = bool(motors["mode"][self._slots].any())
        self._was_on = commanding and (self._was_on or some_on)
        off = (motors["mode"] == 0) & (some_on or self._was_on)
        losing = motors["lost"] != (motors["lost"] if self._lost is None else self._lost)
        self._lost = motors["lost"]
        self._off_for = (self._off_for + 1) * off
        self._losing_for = (self._losing_for + 1) * losing
        self.counting = bool(off.any() or losing.any())
        codes = (self._off_for >= IN_A_ROW) * float(SWITCHED_OFF)
        return np.asarray(codes + (self._losing_for >= IN_A_ROW) * float(SILENT))
