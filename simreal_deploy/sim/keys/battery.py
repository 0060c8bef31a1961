"""The keys of `battery`."""

from typing import Annotated

from pydantic import model_validator

from simreal_deploy.common.distribution import Value, span
from simreal_deploy.sim.keys.group import Group
from simreal_deploy.sim.quantity import InTwin, Quantity


class BatteryWorld(Group):
    full_voltage: Annotated[Value | None, Quantity("V", 33.6, 1.0)] = None
    """The motors' torque-speed lines are those at this voltage."""
    empty_voltage: Annotated[Value | None, Quantity("V", 24.0, 1.0)] = None
    capacity: Annotated[Value | None, Quantity("A h", 8.0, 1e-6, twin=InTwin.CUT_OUT)] = None
    resistance: Annotated[Value | None, Quantity("ohm", high=10.0)] = None
    charge: Annotated[Value | None, Quantity("", 1.0, 0.0, 1.0, twin=InTwin.CUT_OUT)] = None

    @model_validator(mode="after")
    def _drains(self) -> "BatteryWorld":
        usual = self.quantities()
        full = span(self.full_voltage or usual["full_voltage"].default)[0]
        empty = span(self.empty_voltage or usual["empty_voltage"].default)[1]
        if empty > full:
            raise ValueError(f"empty_voltage, {empty:g}, is above full_voltage; give a lower one")
        return self
