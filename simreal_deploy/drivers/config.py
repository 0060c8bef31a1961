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
    max_tilt: float = 0.0
    """rad, in place of the robot file's; 0 leaves that."""
    bundles: tuple[str, ...] = ()
    """Of the policies that will run. A simulator or an emulator has what their tasks need."""
