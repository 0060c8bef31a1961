"""The format of world.yaml: the one vocabulary for how reality departs from a model."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, PrivateAttr, model_validator

from simreal_deploy.common import schema
from simreal_deploy.common.errors import located
from simreal_deploy.common.share import find_world
from simreal_deploy.sim.delta_file import DeltaFile
from simreal_deploy.sim.distribution import Distribution, Scalar, Value, Vector, span
from simreal_deploy.sim.joint_net import JointNetFile
from simreal_deploy.sim.net_file import NetFile

MODELS = math.nan  # as a default: the model's own value


class Quantity(NamedTuple):
    unit: str
    default: float = 0.0
    """What holds where a world is silent."""
    low: float = 0.0
    high: float = math.inf


def _signed(unit: str, reach: float = math.inf) -> Quantity:
    return Quantity(unit, 0.0, -reach, reach)


_FACTOR = Quantity("", 1.0, 0.01, 100.0)
_DELAY = Quantity("s", high=1.0)
_CHANCE = Quantity("", high=1.0)


class Group(schema.Section):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def quantities(cls) -> dict[str, Quantity]:
        fields = cls.model_fields.items()
        return {
            name: m for name, field in fields for m in field.metadata if isinstance(m, Quantity)
        }

    @model_validator(mode="after")
    def _physical(self) -> "Group":
        for name, quantity in self.quantities().items():
            value = getattr(self, name)
            for part in (
                value if isinstance(value, list) else ([value] if value is not None else [])
            ):
                # Of a normal distribution the mean must fit; its tails are cut to fit.
                is_normal = isinstance(part, Distribution) and part.normal
                low, high = (part.normal[0],) * 2 if is_normal else span(part)
                if low < quantity.low or high > quantity.high:
                    limits = f"{quantity.low:g} to {quantity.high:g} {quantity.unit}".strip()
                    worst = low if low < quantity.low else high
                    raise ValueError(f"{name} is {worst:g}; give a value from {limits}")
        return self


class JointWorld(Group):
    armature: Annotated[Value | None, Quantity("kg m^2", MODELS)] = None
    damping: Annotated[Value | None, Quantity("N m s/rad", MODELS)] = None
    friction: Annotated[Value | None, Quantity("N m", MODELS)] = None
    static_friction: Annotated[Value | None, Quantity("N m")] = None
    """On top of `friction` at rest. It fades as exp(-(speed / stribeck_speed)^2)."""
    stribeck_speed: Annotated[Value | None, Quantity("rad/s", 0.1, 1e-4)] = None
    load_friction: Annotated[Value | None, Quantity("", high=1.0)] = None
    """Further friction, as a share of the motor's torque."""
    backlash: Annotated[Value | None, Quantity("rad", high=0.5)] = None
    """The whole play between motor and link. The encoder is on the motor."""
    strength: Annotated[Value | None, Quantity("", 1.0, 0.0, 100.0)] = None
    """Torque given, over torque asked for and reported."""
    saturation: Annotated[Value | None, Quantity("", high=100.0)] = None
    """(limit / k)^2, where the torque bends as k tanh(torque / k). The report does not bend."""
    kp_scale: Annotated[Value | None, _FACTOR] = None
    kd_scale: Annotated[Value | None, _FACTOR] = None
    servo_kp: Annotated[Value | None, Quantity("N m/rad")] = None
    """Above zero, a position-only servo: it takes the target position alone."""
    servo_kd: Annotated[Value | None, Quantity("N m s/rad")] = None
    no_load_speed: Annotated[Value | None, Quantity("rad/s", math.inf, 1e-3)] = None
    stall_torque: Annotated[Value | None, Quantity("N m", MODELS, 1e-6)] = None
    """With `no_load_speed`, the torque-speed line. Unset: the torque limit."""
    encoder_offset: Annotated[Value | None, _signed("rad", math.tau)] = None
    """Reading less truth."""
    encoder_resolution: Annotated[Value | None, Quantity("rad", high=1.0)] = None
    position_noise: Annotated[Value | None, Quantity("rad", high=1.0)] = None
    velocity_noise: Annotated[Value | None, Quantity("rad/s", high=100.0)] = None
    torque_noise: Annotated[Value | None, Quantity("N m")] = None
    copper_loss: Annotated[Value | None, Quantity("W/(N m)^2")] = None
    """At 20 C. It heats the motor and drains the battery."""
    heat_capacity: Annotated[Value | None, Quantity("J/K", 400.0, 1e-3)] = None
    cooling_time: Annotated[Value | None, Quantity("s", 800.0, 1e-3)] = None
    temperature: Annotated[Value | None, Quantity("C", 25.0, -50.0, 300.0)] = None
    """At the start."""
    torque_fade: Annotated[Value | None, Quantity("1/K", 0.0012, 0.0, 0.01)] = None
    """Share of its torque that a motor loses for each kelvin above 25 C."""
    shutdown_temperature: Annotated[Value | None, Quantity("C", math.inf)] = None


class BodyWorld(Group):
    mass_scale: Annotated[Value | None, _FACTOR] = None
    """Of mass and inertia alike."""
    inertia_scale: Annotated[Value | None, _FACTOR] = None
    inertia_stretch: Annotated[Vector | None, _FACTOR] = None
    """Spreads the mass along the body's axes, about its centre."""
    inertia_shear: Annotated[Vector | None, _signed("", 100.0)] = None
    """Then leans it: y by z, x by z and x by y."""
    com_offset: Annotated[Vector | None, _signed("m", 1.0)] = None
    added_mass: Annotated[Value | None, _signed("kg")] = None
    """A point mass, at `payload_offset` from the centre of mass."""
    payload_offset: Annotated[Vector | None, _signed("m", 2.0)] = None


class ImuWorld(Group):
    rotation_error: Annotated[Vector | None, _signed("rad", math.pi)] = None
    """Roll, pitch and yaw of the real sensor, from where the robot file has it."""
    drift: Annotated[Vector | None, _signed("rad/s", 1.0)] = None
    """Of the orientation, about the world's axes."""
    orientation_noise: Annotated[Vector | None, Quantity("rad", high=1.0)] = None
    gyro_bias: Annotated[Vector | None, _signed("rad/s", 10.0)] = None
    gyro_noise: Annotated[Vector | None, Quantity("rad/s", high=10.0)] = None
    accel_bias: Annotated[Vector | None, _signed("m/s^2", 50.0)] = None
    accel_noise: Annotated[Vector | None, Quantity("m/s^2", high=50.0)] = None
    velocity_noise: Annotated[Vector | None, Quantity("m/s", high=10.0)] = None


class BatteryWorld(Group):
    full_voltage: Annotated[Value | None, Quantity("V", 33.6, 1.0)] = None
    """The motors' torque-speed lines are those at this voltage."""
    empty_voltage: Annotated[Value | None, Quantity("V", 24.0, 1.0)] = None
    capacity: Annotated[Value | None, Quantity("A h", 8.0, 1e-6)] = None
    resistance: Annotated[Value | None, Quantity("ohm", high=10.0)] = None
    charge: Annotated[Value | None, Quantity("", 1.0, 0.0, 1.0)] = None

    @model_validator(mode="after")
    def _drains(self) -> "BatteryWorld":
        usual = self.quantities()
        full = span(self.full_voltage or usual["full_voltage"].default)[0]
        empty = span(self.empty_voltage or usual["empty_voltage"].default)[1]
        if empty > full:
            raise ValueError(f"empty_voltage, {empty:g}, is above full_voltage; give a lower one")
        return self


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


class World(Group):
    format: Literal[1] = 1
    command_delay: Annotated[Value | None, _DELAY] = None
    command_jitter: Annotated[Value | None, _DELAY] = None
    """Each message takes up to this much longer."""
    command_loss: Annotated[Value | None, _CHANCE] = None
    state_delay: Annotated[Value | None, _DELAY] = None
    state_jitter: Annotated[Value | None, _DELAY] = None
    state_loss: Annotated[Value | None, _CHANCE] = None
    ground_friction: Annotated[Value | None, Quantity("", MODELS, 1e-3, 10.0)] = None
    ground_softness: Annotated[Value | None, Quantity("s", MODELS, 1e-4, 1.0)] = None
    """The time constant of contacts."""
    ground_slope: Annotated[Value | None, _signed("rad", 1.0)] = None
    """Uphill along the world's x."""
    ground_roughness: Annotated[Value | None, Quantity("m", high=0.3)] = None
    """The height of flat-topped bumps that cover half of the ground."""
    push_speed: Annotated[Value | None, Quantity("m/s", high=20.0)] = None
    """What each push would add to the robot's speed, in a random level direction."""
    push_interval: Annotated[Value | None, Quantity("s", 4.0, 0.2)] = None
    payload_time: Annotated[Value | None, Quantity("s")] = None
    """When every `added_mass` arrives."""
    ambient_temperature: Annotated[Value | None, Quantity("C", 25.0, -50.0, 300.0)] = None
    joints: dict[str, JointWorld] = Field(default_factory=dict)
    bodies: dict[str, BodyWorld] = Field(default_factory=dict)
    """`base` is the root, where no body has that name."""
    imu: ImuWorld = ImuWorld()
    battery: BatteryWorld = BatteryWorld()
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
        return world

    @classmethod
    def of(cls, entries: Iterable[Entry], net: NetFile | None = None) -> "World":
        """Of two entries with one label, the later holds."""
        return schema.parse(cls, _content(entries) | {"actuator_net": net})

    def with_entries(self, entries: Iterable[Entry]) -> "World":
        """These in place of its own, and the same networks."""
        return schema.parse(World, _content(entries) | self.networks())

    def networks(self) -> dict[str, JointNetFile]:
        """Those that it names, by key."""
        return {key: value for key, value in self if isinstance(value, JointNetFile)}

    def content(self) -> dict[str, Any]:
        """As plain data, for a file."""
        named = {key: net.model_dump() for key, net in self.networks().items()}
        return _content(self.entries()) | named

    def side_files(self) -> dict[str, bytes]:
        """What has to lie beside its file, by relative path."""
        return {net.file: net.data for net in self.networks().values()}

    @property
    def path(self) -> Path | None:
        return self._path

    def entries(self) -> Iterator[Entry]:
        groups: list[tuple[str, str | None, Group]] = [("", None, self)]
        groups += [("joints", pattern, part) for pattern, part in self.joints.items()]
        groups += [("bodies", pattern, part) for pattern, part in self.bodies.items()]
        for group, pattern, part in (
            *groups,
            ("imu", None, self.imu),
            ("battery", None, self.battery),
        ):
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


GROUPS: dict[str, type[Group]] = {
    "": World,
    "joints": JointWorld,
    "bodies": BodyWorld,
    "imu": ImuWorld,
    "battery": BatteryWorld,
}
