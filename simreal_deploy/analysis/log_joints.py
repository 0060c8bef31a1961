"""Matches a log's joints to a robot's, which may be other joints or in another order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot


def shared_joints(robot: Robot, names: Sequence[str]) -> tuple[list[int], list[int]]:
    """The indices of the joints that both have: among `names`, and in the robot."""
    own = [robot.file.aliases.get(name, name) for name in names]
    places = [at for at, name in enumerate(own) if name in robot.joint_names]
    return places, [robot.index(names[at]) for at in places]


def for_joints(robot: Robot, own: NDArray[Any], names: Sequence[str], otherwise: float) -> Floats:
    """Reorders the robot's `own` values for `names`. A joint that it lacks gets `otherwise`."""
    values = np.full(len(names), otherwise)
    places, joints = shared_joints(robot, names)
    values[places] = own[joints]
    return values
