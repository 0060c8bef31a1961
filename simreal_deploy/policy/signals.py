"""One flat array of all that a tick reads, so that an observation is a single gather from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.state import RobotState, state_layout

if TYPE_CHECKING:
    from simreal_deploy.policy.contract import Contract
    from simreal_deploy.policy.custom import CustomTerm
    from simreal_deploy.policy.motion import Motion
    from simreal_deploy.robot.robot import Robot

CAPACITY = 1 << 16  # fixed, so that views stay valid; pages that are never used cost nothing


class Columns(NamedTuple):
    """Where a term's values are among the signals."""

    places: Indices
    names: Sequence[str]
    origin: Floats | float = 0.0
    """Subtracted from the signals."""


class Source(ABC):
    """Computes some signals at each tick."""

    def reset(self) -> None:  # noqa: B027 - most sources keep nothing
        """Forget earlier ticks."""

    @abstractmethod
    def update(self, state: RobotState) -> None:
        """Write this tick's values."""


class Signals:
    def __init__(self, contract: "Contract", robot: "Robot", action_size: int) -> None:
        self.contract = contract
        self.robot = robot
        self.values = np.zeros(CAPACITY)
        self.sources: list[Source] = []
        self.needs: set[str] = set()
        """The robot's signals that the policy reads."""
        self.inputs: dict[str, int] = {}
        """The size of each extra input that it reads."""
        self.plugins: dict[str, type[CustomTerm]] = {}
        self.motion: Motion | None = None
        self._slots: dict[Hashable, slice] = {}
        self._used = 0
        self._layout = state_layout(len(robot.joint_names))
        self.state = self.view("state", RobotState.zeros(robot).data.size)
        self.command = self.view("command", len(contract.command.names))
        self.action_size = action_size
        self.default_pose = np.zeros(len(robot.joint_names))
        """In the robot's order."""
        for joint in contract.all_joints:
            self.default_pose[robot.index(joint.name)] = joint.default

    def __contains__(self, key: Hashable) -> bool:
        return key in self._slots

    def view(self, key: Hashable, size: int) -> Floats:
        """The values kept under `key`, set aside on first use."""
        if key not in self._slots:
            if self._used + size > CAPACITY:
                raise InputError(f"reads more than {CAPACITY} values a tick; check the sizes")
            self._slots[key] = slice(self._used, self._used + size)
            self._used += size
        return self.values[self._slots[key]]

    def index(self, key: Hashable, size: int) -> Indices:
        self.view(key, size)
        return np.arange(self._slots[key].start, self._slots[key].stop)

    def computed(self, key: Hashable, size: int, make: Callable[[Floats], Source]) -> Indices:
        """Where a source writes. It is made once, and given its values, however many read it."""
        if key not in self:
            self.sources.append(make(self.view(key, size)))
        return self.index(key, size)

    def measured(self, name: str) -> Indices:
        """Where one of the robot's signals is."""
        self.needs.add(name)
        return self.index("state", self.state.size)[self._layout[name]]

    def need_input(self, name: str, size: int) -> None:
        if self.inputs.setdefault(name, size) != size:
            problem = (
                f"{name} has {size} values, but {self.inputs[name]} elsewhere; make them agree"
            )
            raise InputError(problem, field="size")

    def need_motion(self) -> "Motion":
        if self.motion is None:
            raise InputError("follows a motion, and the policy has none; add `motion`")
        return self.motion

    def joints(self, names: Sequence[str] | None) -> tuple[Sequence[str], Indices]:
        """Joints' names and their places in the robot's order; unset, the policy's joints."""
        chosen = [joint.name for joint in self.contract.joints] if names is None else names
        return chosen, np.array([self.robot.index(name) for name in chosen], dtype=np.intp)
