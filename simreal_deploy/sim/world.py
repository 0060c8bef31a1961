"""The format of world.yaml: the one vocabulary for how reality departs from a model.

Each key is declared once, with its `Quantity`, in a file of `sim/keys/`. A new family of keys is a
`Group` there, and a field of `World` here.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import Field, PrivateAttr

from simreal_deploy.common import schema
from simreal_deploy.common.distribution import Distribution, Scalar, Vector
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.share import find_world, user_path
from simreal_deploy.robot.objects import Objects, ObjectSpec, overlaid
from simreal_deploy.sim.delta_file import DeltaFile
from simreal_deploy.sim.joint_net import JointNetFile
from simreal_deploy.sim.keys.appearance import AppearanceWorld
from simreal_deploy.sim.keys.battery import BatteryWorld
from simreal_deploy.sim.keys.bodies import BodyWorld
from simreal_deploy.sim.keys.camera import CameraWorld
from simreal_deploy.sim.keys.group import Group
from simreal_deploy.sim.keys.imu import ImuWorld
from simreal_deploy.sim.keys.joints import JointWorld
from simreal_deploy.sim.keys.obstacles import BoxesWorld, StairsWorld
from simreal_deploy.sim.keys.top_level import TopLevel
from simreal_deploy.sim.net_file import NetFile
from simreal_deploy.sim.quantity import Quantity


class Entry(NamedTuple):
    """One number or distribution of a world."""

    group: str
    """Empty at the top level."""
    pattern: str | None
    name: str
    axis: int | None
    value: Scalar
    quantity: Quantity

    @property
    def key(self) -> str:
        """Such as `joints.friction`."""
        return f"{self.group}.{self.name}".lstrip(".")

    @property
    def label(self) -> str:
        """Such as `joints[.*_calf].friction` or `imu.drift.z`."""
        where = self.group if self.pattern is None else f"{self.group}[{self.pattern}]"
        axis = "" if self.axis is None else "." + "xyz"[self.axis]
        return f"{where}.{self.name}{axis}".lstrip(".")


def _content(entries: Iterable[Entry]) -> dict[str, Any]:
    content: dict[str, Any] = {"format": 1}
    for entry in entries:
        part = content.setdefault(entry.group, {}) if entry.group else content
        part = part if entry.pattern is None else part.setdefault(entry.pattern, {})
        value = entry.value
        plain = (
            value.model_dump(mode="json", exclude_none=True)
            if isinstance(value, Distribution)
            else float(value)
        )
        if entry.axis is None:
            part[entry.name] = plain
        else:
            part.setdefault(entry.name, [entry.quantity.default] * 3)[entry.axis] = plain
    return content


class World(TopLevel):
    joints: dict[str, JointWorld] = Field(default_factory=dict)
    bodies: dict[str, BodyWorld] = Field(default_factory=dict)
    """`base` is the root, where no body has that name."""
    imu: ImuWorld = ImuWorld()
    battery: BatteryWorld = BatteryWorld()
    stairs: StairsWorld = StairsWorld()
    boxes: BoxesWorld = BoxesWorld()
    camera: CameraWorld = CameraWorld()
    objects: Objects = Field(default_factory=dict)
    """Further ones, or changes to those of the bundle."""
    appearance: AppearanceWorld = AppearanceWorld()
    photographs: str | None = None
    """A folder of images, from the world file's. Textures are then cut from them."""
    actuator_net: NetFile | None = None
    """For its joints, it takes the place of the PD law."""
    delta: DeltaFile | None = None
    """A learnt correction of the motors' commands, for what the other keys leave out."""
    _path: Path | None = PrivateAttr(default=None)

    @classmethod
    def load(cls, given: str | Path | None) -> "World":
        """From a path or the name of one that ships. With none, the model as it is."""
        if not given:
            return cls()
        path = find_world(given)
        world = schema.load(cls, path)
        world._path = path
        for key, net in world.networks().items():
            with located(path, key):
                net.read(path.parent)
        if world.photographs is not None:
            if world.appearance.textures is None:
                problem = "has no effect without appearance.textures; add that, or remove it"
                raise InputError(problem, file=path, field="photographs")
            folder = path.absolute().parent / user_path(world.photographs)
            return world.model_copy(update={"photographs": str(folder)})
        return world

    @classmethod
    def of(cls, entries: Iterable[Entry], net: NetFile | None = None) -> "World":
        """If two entries have the same label, the later one holds."""
        return schema.parse(cls, _content(entries) | {"actuator_net": net})

    def with_entries(self, entries: Iterable[Entry]) -> "World":
        """A world with these entries in place of its own, and all that is no entry."""
        kept = {"objects": self.objects, "photographs": self.photographs}
        return schema.parse(World, _content(entries) | self.networks() | kept)

    def with_objects(self, objects: Mapping[str, ObjectSpec]) -> "World":
        """A world that also has a bundle's objects, under its own changes to them."""
        return self.model_copy(update={"objects": overlaid(objects, self.objects)})

    def networks(self) -> dict[str, JointNetFile]:
        """The network files that it names, by key."""
        return {key: value for key, value in self if isinstance(value, JointNetFile)}

    def content(self) -> dict[str, Any]:
        """As plain data, for a file."""
        named: dict[str, Any] = {key: net.model_dump() for key, net in self.networks().items()}
        if self.photographs is not None:
            named["photographs"] = self.photographs
        if self.objects:
            named["objects"] = {
                name: each.model_dump(mode="json", exclude_unset=True)
                for name, each in self.objects.items()
            }
        return _content(self.entries()) | named

    def side_files(self) -> dict[str, bytes]:
        """The files that have to lie beside the world's file, by relative path."""
        return {net.file: net.data for net in self.networks().values()}

    @property
    def path(self) -> Path | None:
        return self._path

    def entries(self) -> Iterator[Entry]:
        groups: list[tuple[str, str | None, Group]] = [("", None, self)]
        for group in filter(None, GROUPS):
            section = getattr(self, group)
            parts = section.items() if isinstance(section, dict) else [(None, section)]
            groups += [(group, pattern, part) for pattern, part in parts]
        for group, pattern, part in groups:
            for name, quantity in part.quantities().items():
                if isinstance(value := getattr(part, name), list):
                    for axis, each in enumerate(value):
                        yield Entry(group, pattern, name, axis, each, quantity)
                elif value is not None:
                    yield Entry(group, pattern, name, None, value, quantity)

    def replaced(self, entry: Entry, value: Scalar) -> "World":
        """The same world, with another value for one of its entries."""

        def changed(part: Any) -> Any:
            new: Any = value
            if entry.axis is not None:
                new = list(getattr(part, entry.name))
                new[entry.axis] = value
            return part.model_copy(update={entry.name: new})

        if not entry.group:
            return changed(self)  # type: ignore[no-any-return]
        part = getattr(self, entry.group)
        if entry.pattern is None:
            return self.model_copy(update={entry.group: changed(part)})
        table = {**part, entry.pattern: changed(part[entry.pattern])}
        return self.model_copy(update={entry.group: table})


def _sections() -> Iterator[tuple[str, type[Group]]]:
    """The fields of `World` that are a `Group`, or a table of them."""
    for name, field in World.model_fields.items():
        kind = field.annotation
        kind = get_args(kind)[1] if get_origin(kind) is dict else kind
        if isinstance(kind, type) and issubclass(kind, Group):
            yield name, kind


GROUPS: dict[str, type[Group]] = {"": World, **dict(_sections())}
KEYS: dict[str, Quantity] = {
    f"{group}.{name}".lstrip("."): quantity
    for group, kind in GROUPS.items()
    for name, quantity in kind.quantities().items()
}
"""Every declaration, by a key such as `joints.friction`."""


def is_vector(key: str) -> bool:
    """Whether the key has a value for each of three axes."""
    group, _, name = key.rpartition(".")
    return Vector in get_args(GROUPS[group].model_fields[name].annotation)
