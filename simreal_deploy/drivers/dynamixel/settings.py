"""The entry `drivers.dynamixel` of the robot file."""

from typing import Annotated

from pydantic import Field

from simreal_deploy.common.schema import NotNegative, Positive
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings

MAX_WATCHDOG = 2.54  # s


class DynamixelSettings(SerialBusSettings):
    return_delay: Annotated[NotNegative, Field(le=0.001)] = 0.0005
    """s that a servo waits before it answers. Unset: as it leaves the factory."""
    watchdog: Annotated[Positive, Field(le=MAX_WATCHDOG)] | None = None
    """s of silence after which a servo stops. Unset: what the guard allows the servo process."""
