"""The robot file's `drivers.unitree`."""

import os
import socket
from typing import Annotated, Literal

from pydantic import Field

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import Section

INTERFACE_VARIABLE = "SIMREAL_UNITREE_INTERFACE"


class UnitreeSettings(Section):
    variant: Literal["go2", "g1", "g1_23dof", "g1_locked_waist", "g1_mode_18", "h1", "h1_2"]
    interface: str | None = None
    """The network interface that the robot is on. Unset: SIMREAL_UNITREE_INTERFACE."""
    domain: Annotated[int, Field(ge=0, le=232, strict=True)] = 0
    """Of DDS. The robots use 0."""
    supported: bool = False
    """A humanoid hangs in a harness, so the controller that balances it may be released."""
    motion_switcher: bool = True
    """False where there is no such service, and no vendor's controller, as in unitree_mujoco."""
    spare_motors: Literal["hold", "damp"] = "hold"
    """What motors that the model lacks do while the others are stiff."""
    alerts: bool = True
    """False leaves the robot's light and voice alone."""
    torso_imu: bool = True
    """False takes a G1's torso signals through the waist, where no rt/secondary_imu is sent."""
    check_crc: bool = True
    """False takes each state whatever its CRC."""
    trust_variant: bool = False
    """True makes a robot that does not look like the variant a warning, not a failure."""

    def stated_interface(self) -> str:
        """Never a guess: the wrong network may have someone else's robot on it."""
        name = self.interface or os.environ.get(INTERFACE_VARIABLE)
        present = [each for _, each in socket.if_nameindex()]
        if not name:
            raise InputError(
                f"is missing; there or in {INTERFACE_VARIABLE}, name the one that has an address "
                f"in the robot's network, 192.168.123.x (this computer has {', '.join(present)}), "
                "or add --emulate",
                field="interface",
            )
        if name not in present:
            source = "" if self.interface else f"{INTERFACE_VARIABLE} names an "
            raise InputError(source + unknown("interface", name, present), field="interface")
        return name
