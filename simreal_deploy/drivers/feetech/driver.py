"""The driver for Feetech STS servos."""

import time

from simreal_deploy.drivers.feetech.table import STS
from simreal_deploy.drivers.serial_bus.driver import REPLY_TIMEOUT, BusDriver


class FeetechDriver(BusDriver):
    """They have no watchdog, and keep their last goal for ever: `times_out` stays false."""

    name = "feetech"
    family = STS
    emulator = "simreal_deploy.drivers.feetech.emulator:FeetechFirmware"

    def engage(self) -> None:
        super().engage()
        # The gains lie in EEPROM, and another program may have left that unlocked.
        tuned = [m.id for m in self.motors if min(m.setup()).address < STS.torque.address]
        self.write_verified(STS.lock, 1, tuned, time.monotonic() + REPLY_TIMEOUT)
