"""The format of world.yaml: the one vocabulary for how reality departs from a model.

Each key is declared here once, with its `Quantity`. A new physical effect needs its declaration,
the code that simulates it, and a row in docs/world.md.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import ConfigDict, Field, PrivateAttr, model_validator

from simreal_deploy.common import schema
from simreal_deploy.common.errors import located
from simreal_deploy.common.share import find_world
from simreal_deploy.sim.delta_file import DeltaFile
from simreal_deploy.sim.distribution import Distribution, Scalar, Value, Vector, span
from simreal_deploy.sim.joint_net import JointNetFile
from simreal_deploy.sim.net_file import NetFile
from simreal_deploy.sim.quantity import FROM_MODEL, FitRange, InTwin, Scale, Size
from simreal_deploy.sim.quantity import Quantity as Quantity


def _signed(unit: str, bound: float = math.inf, **traits: Any) -> Quantity:
    return Quantity(unit, 0.0, -bound, bound, **traits)


def _factor(**traits: Any) -> Quantity:
    return Quantity("", 1.0, 0.01, 100.0, **traits)


def _noise(unit: str, high: float, signal: str, **traits: Any) -> Quantity:
    return Quantity(unit, high=high, random=True, noise_on=signal, **traits)


_LINK_UNSEEN = "a log has what the host sent and got, but not when the motors did"
_PUSH_UNSEEN = "a log does not say when it was pushed"
_DELAY = Quantity(
    "s", high=1.0, fit=FitRange(0.0, 0.06), least_width=Size(0.004), in_actuator_net=True
)
_JITTER = Quantity("s", high=1.0, random=True, not_fitted_because=_LINK_UNSEEN)
_LOSS = Quantity("", high=1.0, random=True, not_fitted_because=_LINK_UNSEEN)
_DRY_FRICTION = FitRange(0.0, 0.15, Scale.TORQUE)
_TURNING_FRICTION = Quantity(
    "m", FROM_MODEL, high=1.0, fit=FitRange(0.0, 0.04), model_field="geom_friction"
)
_WITHIN_BODY = FitRange(-1.0, 1.0, Scale.RADIUS)
_HEAT = ("joints.copper_loss", "joints.temperature")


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
            if value is None:
                continue
            for part in value if isinstance(value, list) else [value]:
                # Only the mean of a normal distribution has to fit, as its tails are clipped.
                if isinstance(part, Distribution) and part.normal:
                    low = high = part.normal[0]
                else:
                    low, high = span(part)
                if low < quantity.low or high > quantity.high:
                    worst = low if low < quantity.low else high
                    remedy = f"give a value from {quantity.bounds_text}"
                    raise ValueError(f"{name} is {worst:g}; {remedy}")
        return self


class JointWorld(Group):
    armature: Annotated[
        Value | None,
        Quantity(
            "kg m^2",
            FROM_MODEL,
            fit=FitRange(0.0, 1.0, Scale.INERTIA),
            tolerance=Size(0.1, Scale.INERTIA),
            least_width=Size(0.05, Scale.INERTIA),
            model_field="dof_armature",
        ),
    ] = None
    damping: Annotated[
        Value | None,
        Quantity(
            "N m s/rad",
            FROM_MODEL,
            fit=FitRange(0.0, 0.1, Scale.TORQUE),
            tolerance=Size(0.005, Scale.TORQUE),
            least_width=Size(0.002, Scale.TORQUE),
            model_field="dof_damping",
            stiffens=True,
        ),
    ] = None
    friction: Annotated[
        Value | None,
        Quantity(
            "N m",
            FROM_MODEL,
            fit=_DRY_FRICTION,
            tolerance=Size(0.01, Scale.TORQUE),
            least_width=Size(0.005, Scale.TORQUE),
            model_field="dof_frictionloss",
        ),
    ] = None
    static_friction: Annotated[
        Value | None,
        Quantity(
            "N m",
            fit=_DRY_FRICTION,
            tolerance=Size(0.005, Scale.TORQUE),
            least_width=Size(0.002, Scale.TORQUE),
        ),
    ] = None
    """Added to `friction` at rest. It fades as exp(-(speed / stribeck_speed)^2)."""
    stribeck_speed: Annotated[
        Value | None, Quantity("rad/s", 0.1, 1e-4, fit=FitRange(0.01, 2.0))
    ] = None
    load_friction: Annotated[
        Value | None,
        Quantity(
            "", high=1.0, fit=FitRange(0.0, 0.8), tolerance=Size(0.05), least_width=Size(0.03)
        ),
    ] = None
    """Further friction, as a fraction of the motor's torque."""
    backlash: Annotated[
        Value | None,
        Quantity("rad", high=0.5, fit=FitRange(0.0, 0.1), least_width=Size(0.003), stiffens=True),
    ] = None
    """The whole play between motor and link. The encoder is on the motor."""
    strength: Annotated[
        Value | None,
        Quantity(
            "", 1.0, 0.0, 100.0, fit=FitRange(0.4, 1.4), tolerance=Size(0.05), least_width=Size(0.1)
        ),
    ] = None
    """The delivered torque over the commanded torque, which is also the one reported."""
    saturation: Annotated[
        Value | None, Quantity("", high=100.0, fit=FitRange(0.0, 6.0), in_actuator_net=True)
    ] = None
    """(limit / k)^2, where the delivered torque is k tanh(torque / k). The report is linear."""
    kp_scale: Annotated[
        Value | None,
        _factor(
            fit=FitRange(0.3, 3.0),
            tolerance=Size(0.05),
            fitted_as="joints.servo_kp",
            least_width=Size(0.1),
            in_actuator_net=True,
        ),
    ] = None
    kd_scale: Annotated[
        Value | None,
        _factor(
            fit=FitRange(0.1, 4.0),
            tolerance=Size(0.1),
            fitted_as="joints.servo_kd",
            least_width=Size(0.1),
            in_actuator_net=True,
        ),
    ] = None
    servo_kp: Annotated[
        Value | None,
        Quantity(
            "N m/rad",
            fit=FitRange(0.1, 50.0, Scale.TORQUE),
            model_field="actuator_gainprm",
            in_actuator_net=True,
        ),
    ] = None
    """Above zero, the motor is a position servo, which takes only the target position."""
    servo_kd: Annotated[
        Value | None,
        Quantity(
            "N m s/rad",
            fit=FitRange(0.0, 2.0, Scale.TORQUE),
            needs=("joints.servo_kp",),
            stiffens=True,
            in_actuator_net=True,
        ),
    ] = None
    no_load_speed: Annotated[
        Value | None, Quantity("rad/s", math.inf, 1e-3, fit=FitRange(0.1, 4.0, Scale.SPEED))
    ] = None
    stall_torque: Annotated[
        Value | None,
        Quantity(
            "N m",
            FROM_MODEL,
            1e-6,
            fit=FitRange(0.0, 4.0, Scale.TORQUE),
            needs=("joints.no_load_speed", "battery."),
            model_field="actuator_forcerange",
        ),
    ] = None
    """With `no_load_speed`, it sets the torque-speed line. Unset: the torque limit."""
    encoder_offset: Annotated[
        Value | None,
        _signed(
            "rad",
            math.tau,
            fit=FitRange(-0.15, 0.15),
            tolerance=Size(0.02),
            least_width=Size(0.02),
            bias_on="joint_pos",
        ),
    ] = None
    """The reading minus the true position."""
    encoder_resolution: Annotated[Value | None, Quantity("rad", high=1.0, twin=InTwin.UNKNOWN)] = (
        None
    )
    position_noise: Annotated[Value | None, _noise("rad", 1.0, "joint_pos")] = None
    velocity_noise: Annotated[Value | None, _noise("rad/s", 100.0, "joint_vel")] = None
    torque_noise: Annotated[
        Value | None, _noise("N m", math.inf, "joint_torque", fit=FitRange(0.0, 1.0, Scale.TORQUE))
    ] = None
    copper_loss: Annotated[
        Value | None, Quantity("W/(N m)^2", fit=FitRange(0.0, 100.0, Scale.INVERSE_TORQUE))
    ] = None
    """At 20 C. It heats the motor and drains the battery."""
    heat_capacity: Annotated[
        Value | None,
        Quantity("J/K", 400.0, 1e-3, fit=FitRange(5.0, 4000.0), needs=("joints.copper_loss",)),
    ] = None
    cooling_time: Annotated[
        Value | None, Quantity("s", 800.0, 1e-3, fit=FitRange(20.0, 4000.0), needs=_HEAT)
    ] = None
    temperature: Annotated[Value | None, Quantity("C", 25.0, -50.0, 300.0)] = None
    """At the start."""
    torque_fade: Annotated[Value | None, Quantity("1/K", 0.0012, 0.0, 0.01, needs=_HEAT)] = None
    """The fraction of its torque that a motor loses for each kelvin above 25 C."""
    shutdown_temperature: Annotated[
        Value | None,
        Quantity("C", math.inf, twin=InTwin.CUT_OUT, fit=FitRange(40.0, 150.0), needs=_HEAT),
    ] = None


class BodyWorld(Group):
    mass_scale: Annotated[
        Value | None,
        _factor(
            fit=FitRange(0.3, 3.0),
            tolerance=Size(0.05),
            fitted_as="bodies.added_mass",
            least_width=Size(0.1),
        ),
    ] = None
    """It scales mass and inertia alike."""
    inertia_scale: Annotated[
        Value | None, _factor(fit=FitRange(0.3, 3.0), least_width=Size(0.1))
    ] = None
    inertia_stretch: Annotated[
        Vector | None, _factor(fit=FitRange(0.3, 3.0), least_width=Size(0.05))
    ] = None
    """It stretches the mass distribution along the body's axes, about the centre of mass."""
    inertia_shear: Annotated[
        Vector | None, _signed("", 100.0, fit=FitRange(-2.0, 2.0), least_width=Size(0.05))
    ] = None
    """It then shears that distribution: y by z, x by z and x by y."""
    com_offset: Annotated[
        Vector | None,
        _signed(
            "m",
            1.0,
            fit=_WITHIN_BODY,
            tolerance=Size(0.05, Scale.RADIUS),
            fitted_as="bodies.payload_offset",
            least_width=Size(0.02),
        ),
    ] = None
    added_mass: Annotated[
        Value | None,
        _signed(
            "kg",
            twin=InTwin.PAYLOAD,
            fit=FitRange(-0.5, 1.0, Scale.MASS),
            least_width=Size(0.1, Scale.MASS),
        ),
    ] = None
    """A point mass, at `payload_offset` from the centre of mass."""
    payload_offset: Annotated[
        Vector | None,
        _signed(
            "m",
            2.0,
            twin=InTwin.PAYLOAD,
            fit=_WITHIN_BODY,
            least_width=Size(0.02),
            needs=("bodies.added_mass",),
        ),
    ] = None


class ImuWorld(Group):
    rotation_error: Annotated[
        Vector | None,
        _signed(
            "rad", math.pi, fit=FitRange(-0.3, 0.3), tolerance=Size(0.02), least_width=Size(0.02)
        ),
    ] = None
    """Roll, pitch and yaw of the real sensor, relative to its pose in the robot file."""
    drift: Annotated[
        Vector | None,
        _signed(
            "rad/s", 1.0, twin=InTwin.UNKNOWN, fit=FitRange(-0.02, 0.02), least_width=Size(0.001)
        ),
    ] = None
    """Of the orientation, about the world's axes."""
    orientation_noise: Annotated[Vector | None, Quantity("rad", high=1.0, random=True)] = None
    gyro_bias: Annotated[
        Vector | None,
        _signed(
            "rad/s",
            10.0,
            fit=FitRange(-0.2, 0.2),
            tolerance=Size(0.01),
            least_width=Size(0.01),
            bias_on="base_ang_vel",
        ),
    ] = None
    gyro_noise: Annotated[Vector | None, _noise("rad/s", 10.0, "base_ang_vel")] = None
    accel_bias: Annotated[
        Vector | None,
        _signed(
            "m/s^2",
            50.0,
            fit=FitRange(-2.0, 2.0),
            tolerance=Size(0.1),
            least_width=Size(0.1),
            bias_on="base_lin_acc",
        ),
    ] = None
    accel_noise: Annotated[Vector | None, _noise("m/s^2", 50.0, "base_lin_acc")] = None
    velocity_noise: Annotated[Vector | None, _noise("m/s", 10.0, "base_lin_vel")] = None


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
    command_delay: Annotated[
        Value | None, replace(_DELAY, tolerance=Size(0.005), fitted_as="state_delay")
    ] = None
    command_jitter: Annotated[Value | None, _JITTER] = None
    """Each message takes up to this much longer."""
    command_loss: Annotated[Value | None, _LOSS] = None
    state_delay: Annotated[Value | None, _DELAY] = None
    state_jitter: Annotated[Value | None, _JITTER] = None
    state_loss: Annotated[Value | None, _LOSS] = None
    ground_friction: Annotated[
        Value | None,
        Quantity(
            "",
            FROM_MODEL,
            1e-3,
            10.0,
            fit=FitRange(0.1, 2.0),
            tolerance=Size(0.2),
            least_width=Size(0.3),
            model_field="geom_friction",
        ),
    ] = None
    ground_torsional_friction: Annotated[Value | None, _TURNING_FRICTION] = None
    """The torque that resists twisting about a contact's normal, over the normal force."""
    ground_rolling_friction: Annotated[Value | None, _TURNING_FRICTION] = None
    """Likewise, the torque that resists rolling."""
    ground_softness: Annotated[
        Value | None,
        Quantity(
            "s",
            FROM_MODEL,
            1e-4,
            1.0,
            fit=FitRange(0.004, 0.05),
            tolerance=Size(0.005),
            least_width=Size(0.005),
            model_field="geom_solref",
        ),
    ] = None
    """The time constant of contacts."""
    ground_slope: Annotated[
        Value | None,
        _signed(
            "rad",
            1.0,
            twin=InTwin.UNKNOWN,
            fit=FitRange(-0.2, 0.2),
            least_width=Size(0.02),
            needs_floating_base=True,
        ),
    ] = None
    """Uphill along the world's x."""
    ground_roughness: Annotated[
        Value | None,
        Quantity(
            "m",
            high=0.3,
            random=True,
            not_fitted_because="a log does not say where the bumps were",
            needs_floating_base=True,
        ),
    ] = None
    """The height of flat-topped bumps that cover half of the ground."""
    push_speed: Annotated[
        Value | None,
        Quantity(
            "m/s", high=20.0, random=True, not_fitted_because=_PUSH_UNSEEN, needs_floating_base=True
        ),
    ] = None
    """What each push would add to the robot's speed, in a random horizontal direction."""
    push_interval: Annotated[
        Value | None,
        Quantity(
            "s", 4.0, 0.2, random=True, not_fitted_because=_PUSH_UNSEEN, needs_floating_base=True
        ),
    ] = None
    payload_time: Annotated[
        Value | None,
        Quantity(
            "s",
            random=True,
            not_fitted_because=(
                "a fit is of a robot that stays the same; the twin follows one that changes"
            ),
            needs=("bodies.added_mass",),
        ),
    ] = None
    """When every `added_mass` arrives."""
    ambient_temperature: Annotated[
        Value | None, Quantity("C", 25.0, -50.0, 300.0, fit=FitRange(-10.0, 60.0))
    ] = None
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
        """If two entries have the same label, the later one holds."""
        return schema.parse(cls, _content(entries) | {"actuator_net": net})

    def with_entries(self, entries: Iterable[Entry]) -> "World":
        """A world with these entries in place of its own, and with the same networks."""
        return schema.parse(World, _content(entries) | self.networks())

    def networks(self) -> dict[str, JointNetFile]:
        """The network files that it names, by key."""
        return {key: value for key, value in self if isinstance(value, JointNetFile)}

    def content(self) -> dict[str, Any]:
        """As plain data, for a file."""
        named = {key: net.model_dump() for key, net in self.networks().items()}
        return _content(self.entries()) | named

    def side_files(self) -> dict[str, bytes]:
        """The files that have to lie beside the world's file, by relative path."""
        return {net.file: net.data for net in self.networks().values()}

    @property
    def path(self) -> Path | None:
        return self._path

    def entries(self) -> Iterator[Entry]:
        groups: list[tuple[str, str | None, Group]] = [("", None, self)]
        groups += [("joints", pattern, part) for pattern, part in self.joints.items()]
        groups += [("bodies", pattern, part) for pattern, part in self.bodies.items()]
        groups += [("imu", None, self.imu), ("battery", None, self.battery)]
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


GROUPS: dict[str, type[Group]] = {
    "": World,
    "joints": JointWorld,
    "bodies": BodyWorld,
    "imu": ImuWorld,
    "battery": BatteryWorld,
}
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
