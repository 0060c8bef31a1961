"""One flat array of all that a tick reads, so that an observation is a single gather from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Element, Flags, Floats, Indices
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.policy.custom import load_plugins
from simreal_deploy.policy.images.frames import Frames
from simreal_deploy.policy.network import Network
from simreal_deploy.robot.body_signals import root_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState, state_layout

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


class MotionSource(Source):
    """A reference motion, which tells terms and actions where its values are among the signals."""

    @abstractmethod
    def joint_places(self, names: Sequence[str], *, speed: bool = False) -> Indices:
        """The reference positions of these joints, or with `speed` their velocities."""

    @abstractmethod
    def phase_place(self) -> Indices:
        """The fraction of the motion that has been played."""

    @abstractmethod
    def anchor_places(self, part: str) -> Indices:
        """The reference's anchor in the frame of the robot's. `part` is `pos` or `ori`."""

    @abstractmethod
    def places_ahead(self, part: str, ticks: Sequence[int], joints: Sequence[str] = ()) -> Indices:
        """For each of these later ticks: `joint_pos`, `joint_vel`, `anchor_path`, `anchor_axes`."""


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What terms need to know of the contract that lists them."""

    rate: float
    """Hz."""
    command_names: Sequence[str] = ()
    joint_names: Sequence[str] = ()
    """The policy's joints, in its order."""
    default_pose: Mapping[str, float] = field(default_factory=dict)
    """rad or m by joint name, held joints included."""
    action_names: Sequence[str] = ()
    """The joint that each of the network's outputs drives."""
    root: str | None = None
    """The body that the `base_` signals are of. Unset: the IMU's frame."""
    clips_action: bool = False
    last_action_is_base: bool = False
    """The term `last_action` leaves the residual out."""


class Signals:
    """Terms reserve slots in `values` at load time, and sources write them at each tick.

    `values` is (slots,), or (slots, robots) for a batch. With the batch last, an index or a slice
    means the same for both, so each law is written once, and one robot pays nothing for it.
    """

    def __init__(
        self,
        conventions: Conventions,
        robot: Robot,
        plugins: Sequence[str | Path] = (),
        batch: tuple[int, ...] = (),
    ) -> None:
        self.conventions = conventions
        self.robot = robot
        if conventions.root:
            with located(field="root"):
                root_id(robot, conventions.root)
        self.batch = batch
        self.members = list(np.ndindex(*batch))
        """Each robot's index: just () without a batch."""
        self.alive: Flags = np.ones(batch, bool)
        """The robots that still count. The others' states may hold anything."""
        self.values = np.zeros((CAPACITY, *batch))
        self.sources: list[Source] = []
        self.needs: set[str] = set()
        """The robot's signals that the policy reads."""
        self.has_custom_terms = False
        self.inputs: dict[str, int] = {}
        """The size of each extra input that it reads."""
        self.images: dict[str, Frames] = {}
        self.plugins = [load_plugins(plugins) for _ in self.members]
        """Run once for each robot, so that no two share what a module or a class keeps."""
        self.motion: MotionSource | None = None
        self.networks: dict[str, Network] = {}
        """Those whose outputs a term may read, by name."""
        self._slots: dict[Hashable, slice] = {}
        self._used = 0
        self._layout = state_layout(len(robot.joint_names))
        self.state = self.view("state", RobotState.zeros(robot).data.size)
        self.command = self.view("command", len(conventions.command_names))
        self.action_size = len(conventions.action_names)
        self.default_pose = np.zeros(len(robot.joint_names))
        """(joints,) rad or m, in the robot's order."""
        for name, position in conventions.default_pose.items():
            self.default_pose[robot.index(name)] = position

    def __contains__(self, key: Hashable) -> bool:
        return key in self._slots

    def for_all(self, constants: NDArray[Element]) -> NDArray[Element]:
        """One robot's array, shaped to broadcast over the batch."""
        return constants[..., None] if self.batch else constants

    def for_each(self, function: Callable[..., float]) -> Callable[..., float]:
        """A function of floats, for `cells` of the values. It rounds alike alone and in a batch."""
        return np.vectorize(function, otypes=[float]) if self.batch else function

    def view(self, key: Hashable, size: int) -> Floats:
        """The values kept under `key`, set aside on first use."""
        if key not in self._slots:
            if self._used + size > CAPACITY:
                raise InputError(
                    f"reads more than {CAPACITY} values a tick; check the sizes, and give "
                    "a large image to the network under `image_inputs`"
                )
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
        return self.index("state", len(self.state))[self._layout[name]]

    def network_output(self, name: str, tensor: str | None) -> Indices:
        """Where a network leaves one of its outputs at each run."""
        if name not in self.networks:
            raise InputError(unknown("network", name, self.networks), field="network")
        network = self.networks[name]
        tensor = tensor or network.output
        with located(field="output"):
            size = network.output_size(tensor)
        key = ("output", name, tensor)
        if key not in self:
            network.publish(tensor, self.view(key, size))
        return self.index(key, size)

    def need_input(self, name: str, size: int) -> None:
        if self.inputs.setdefault(name, size) != size:
            problem = (
                f"{name} has {size} values, but {self.inputs[name]} elsewhere; make them agree"
            )
            raise InputError(problem, field="size")

    def need_motion(self) -> MotionSource:
        if self.motion is None:
            raise InputError("follows a motion, and the policy has none; add `motion`")
        return self.motion

    def joints(self, names: Sequence[str] | None) -> tuple[Sequence[str], Indices]:
        """Joints' names and their places in the robot's order; unset, the policy's joints."""
        chosen = self.conventions.joint_names if names is None else names
        return chosen, np.array([self.robot.index(name) for name in chosen], dtype=np.intp)
