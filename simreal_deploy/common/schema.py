"""The base of our file formats, and the messages for data that does not fit one."""

import math
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.yaml_file import read_yaml

FORMAT = 1


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}")
    return value


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if math.isnan(pair[0]) or not pair[0] <= pair[1]:
        raise ValueError(f"expected [low, high], got {list(pair)}; put the lower one first")
    return pair


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(
            f"{name!r} is outside this file's folder; copy it in and name it from there"
        )
    return name


InnerFile = Annotated[str, AfterValidator(_inside)]
Bound = Annotated[float, BeforeValidator(_not_boolean)]
"""A number that may be infinite."""
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Range = Annotated[tuple[Bound, Bound], AfterValidator(_ordered)]


class Section(pydantic.BaseModel):
    """A part of a file. It refuses keys that it does not know, since most are typing errors."""

    # Some robots number their joints, and YAML reads an unquoted name `1` as a number.
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return data


SectionType = TypeVar("SectionType", bound=Section)


def chosen_by(key: str, kinds: Mapping[str, type[Section]]) -> PlainValidator:
    """For a section that is written as its kind's name, or as `{key: NAME, ...}`."""

    def validate(value: Any) -> Section:
        data = {key: value} if isinstance(value, str) else value
        if not isinstance(data, dict) or key not in data:
            raise ValueError(f"expected a {key}'s name, or {{{key}: NAME, ...}}")
        if str(data[key]) not in kinds:
            raise ValueError(unknown(key, data[key], kinds))
        return kinds[data[key]].model_validate(data)

    return PlainValidator(validate)


def parse(kind: type[SectionType], data: object, file: object = None) -> SectionType:
    """Check `data` against a section, and raise an InputError for the first violation."""
    try:
        return kind.model_validate(data)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
    steps = error["loc"]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "is missing; add it"
    else:
        wanted = error["msg"].removeprefix("Input ").partition(" or instance of")[0]
        problem = f"{wanted[0].lower()}{wanted[1:]}, but is {str(error['input'])[:60]!r}"
    raise InputError(problem, file=file, field=field.lstrip("."))


def load(kind: type[SectionType], path: Path) -> SectionType:
    """Read one of our YAML files, each of which carries its format's version."""
    data = read_yaml(path)
    version = data.get("format")
    if version is None:
        raise InputError(f"is missing; add `format: {FORMAT}`", file=path, field="format")
    if isinstance(version, int | float) and version > FORMAT:
        problem = f"is {version}, but this release reads up to {FORMAT}; upgrade simreal_deploy"
        raise InputError(problem, file=path, field="format")
    if str(version) in (str(FORMAT), f"{FORMAT}.0"):
        data["format"] = FORMAT
    else:
        problem = f"is {str(version)[:60]!r}; write `format: {FORMAT}`"
        raise InputError(problem, file=path, field="format")
    return parse(kind, data, path)
