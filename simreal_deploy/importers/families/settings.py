"""The settings that a config or a description gives, and the references to them."""

import functools
import itertools
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, TypeAdapter

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import NotNegative, Number, Positive, Range, Section
from simreal_deploy.common.yaml_file import MAX_VALUES
from simreal_deploy.importers.families.config import Config

MAX_REFERENCES = 20  # in a chain
_REFERENCE = re.compile(r"\$(\S+)")


def _flat(value: Any) -> Any:
    """Some configs have a row for each limb."""
    if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        return [item for row in value for item in row]
    return value


def _per_joint(one: Any, *words: str) -> PlainValidator:
    """One value, a list, or a table by name; the form is picked by shape, for a clear error."""
    forms: dict[type, TypeAdapter[Any]] = {
        list: TypeAdapter(Annotated[list[one], Field(min_length=1)]),
        dict: TypeAdapter(Annotated[dict[str, one], Field(min_length=1)]),
    }
    single = TypeAdapter(one)

    def validate(value: Any) -> Any:
        return (
            value
            if value in words
            else forms.get(type(value), single).validate_python(_flat(value))
        )

    return PlainValidator(validate)


def _joints(*words: str) -> PlainValidator:
    def validate(value: Any) -> Any:
        if value in words:
            return value
        if isinstance(value, list) and {type(item) for item in value} in ({str}, {int}):
            return value
        forms = ", ".join(["a list of names or of indices", *words])
        raise ValueError(f"is {str(value)[:60]!r}; give {forms}")

    return PlainValidator(validate)


PerJoint = Annotated[Any, _per_joint(Number)]
Gains = Annotated[Any, _per_joint(NotNegative, "model")]
Limits = Annotated[Any, _per_joint(Number, "model")]
Count = Annotated[int, Field(ge=1)]
Indices = Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(_flat)]


class Settings(Section):
    """Those that the reader acts on. A description may name others, for its terms."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=False)

    network: str | None = None
    observation_size: Count | None = None
    """Of one frame, or of the whole input."""
    num_actions: Count | None = None
    history_length: Annotated[int, Field(ge=0)] | None = None
    period: Positive | None = None
    """s. The policy runs once in `decimation` of these."""
    rate: Positive | None = None
    """Hz, in place of `period`."""
    decimation: Count = 1

    joint_names: Annotated[list[str], Field(min_length=1)] | None = None
    """The listed joints, which the lists of gains and pose are for. Unset: the model's."""
    motors: Annotated[Indices, Field(min_length=1)] | None = None
    """The listed joints by the vendor's motor index, in place of their names."""
    gains_by_motor: bool = False
    """kp and kd have an entry for each of the vendor's motors."""
    policy_joints: Annotated[Any, _joints("first", "last", "isaac")] = None
    """The listed joints that the actions drive, in their order. Unset: all."""
    observed_joints: Literal["policy", "robot"] = "policy"
    kp: Gains = None
    kd: Gains = None
    default_pose: Limits = None
    keyframes: list[str] = Field(default=["home"])
    """The first of these that the model has is the pose `model`."""

    action_scale: PerJoint = None
    hip_scale: Number = 1.0
    """A further factor for the first joint of each leg."""
    action_clip: NotNegative | None = None
    action_low: PerJoint = None
    action_high: PerJoint = None
    target_low: Limits = None
    target_high: Limits = None
    wheels: Annotated[Any, _joints()] = None
    """The listed joints whose actions are velocities."""
    wheel_action_scale: Number | None = None
    wheel_positions: Literal["zero", "omitted"] = "zero"

    observation_clip: Positive | None = None
    lin_vel_scale: Number | None = None
    ang_vel_scale: Number | None = None
    gravity_scale: Number | None = None
    euler_scale: Number | None = None
    joint_pos_scale: Number | None = None
    joint_vel_scale: Number | None = None
    command_scale: Annotated[list[Number], Field(min_length=3)] | None = None
    height_command: Number | None = None
    term_order: Annotated[list[str], Field(min_length=3)] | None = None
    """A fork's own list of its terms."""
    gait_period: Positive | None = None
    gait_frequency: Positive | None = None
    gait_standstill: NotNegative | None = None

    max_command: tuple[NotNegative, NotNegative, NotNegative] | None = None
    vx_range: Range | None = None
    vy_range: Range | None = None
    wz_range: Range | None = None


@functools.cache
def _adapter(setting: str) -> TypeAdapter[Any]:
    return TypeAdapter(Settings.model_fields[setting].rebuild_annotation())


def suits(setting: str, value: Any) -> bool:
    """Whether a value has the form of this setting."""
    try:
        _adapter(setting).validate_python(value)
    except ValueError:
        return False
    return value is not None and not isinstance(value, bool)


def resolved(template: Any, values: Mapping[str, Any], config: Config) -> Any:
    """With each `$name` replaced by that setting, or else by that key of the config."""
    count = itertools.count()

    def resolve(part: Any, depth: int) -> Any:
        if next(count) > MAX_VALUES:
            raise InputError(f"has over {MAX_VALUES} values with its $ references; use fewer")
        if isinstance(part, dict):
            return {key: resolve(item, depth) for key, item in part.items()}
        if isinstance(part, list):
            return [resolve(item, depth) for item in part]
        if not (isinstance(part, str) and (found := _REFERENCE.fullmatch(part))):
            return part
        name = found[1]
        if depth == MAX_REFERENCES:
            raise InputError(f"{part} leads back to itself; give it a value")
        if name in values:
            return resolve(values[name], depth + 1)
        if (key := config.find(name)) is not None:
            return config[key]
        raise InputError(f"{unknown('setting', name, values)}; or add it under `keys` or `values`")

    return resolve(template, 0)


def references(template: Any) -> set[str]:
    """The names that follow a `$`, at any depth."""
    if isinstance(template, dict | list):
        items = template.values() if isinstance(template, dict) else template
        return {name for item in items for name in references(item)}
    found = _REFERENCE.fullmatch(template) if isinstance(template, str) else None
    return {found[1]} if found else set()
