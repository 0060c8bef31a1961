"""The fixture `simulated_robot`. Every pytest run loads this, so it imports nothing heavy."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from simreal_deploy.analysis.evaluation.simulated_robot import SimulatedRobot


@pytest.fixture(scope="session")
def simulated_robot() -> "type[SimulatedRobot]":
    """Call it with a bundle, a robot and perhaps a world, then `run(seconds, command)`."""
    from simreal_deploy.analysis.evaluation.simulated_robot import SimulatedRobot

    return SimulatedRobot
