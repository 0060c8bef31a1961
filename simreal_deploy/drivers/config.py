"""Which robot a run is for, and how it is reached."""

from typing import NamedTuple


class DriverConfig(NamedTuple):
    robot: str
    driver: str
    model: str = ""
    """In place of the one that the robot file names."""
    emulate: bool = False
    world: str = ""
    seed: int = 0
    mishaps: str = ""
    """What the emulator does wrong."""
