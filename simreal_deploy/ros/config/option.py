"""How a run option is declared, and how its value is read from a launch argument or a parameter."""

import dataclasses
import enum
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

from simreal_deploy.common.errors import InputError

REQUIRED: Any = dataclasses.MISSING
FILE_HELP = "A ROS parameter file, for the options that are not given here."
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_ROS_BOOLEANS = {"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}


class Node(enum.Flag):
    """The nodes that have an option as a parameter."""

    NONE = 0
    ROBOT = enum.auto()
    POLICY = enum.auto()
    RECORDER = enum.auto()
    TWIN = enum.auto()
    VIEW = enum.auto()
    ALL = ROBOT | POLICY | RECORDER | TWIN | VIEW

    @property
    def executable(self) -> str:
        return f"{self.name}_node".lower()


@dataclasses.dataclass(frozen=True)
class Option:
    """The annotation of a field: all that its flag, launch argument and parameters need."""

    help: str
    nodes: Node = Node.NONE
    metavar: str | None = None
    check: Callable[[Any], object] | None = None
    """Raises an InputError. The default value is not checked."""
    flag: str | None = ""
    """Empty: the field's name, with dashes. None: it has no flag."""
    separator: str = ""
    """For a list. Its flag is repeated; elsewhere the items are one text, separated by this."""
    zero_is_unset: bool = False
    """Its flag is left out or is above zero; elsewhere 0 stands for leaving it out."""


class Declaration(NamedTuple):
    name: str
    kind: Any
    default: Any
    """REQUIRED, if it has none."""
    option: Option

    @property
    def description(self) -> str:
        """The help text of its launch argument and its parameters."""
        option = self.option
        text = f"{option.metavar}: {option.help}" if option.metavar else option.help
        if option.separator:
            text += f" Several are separated by {option.separator!r}."
        if option.zero_is_unset:
            text += " 0 leaves it unset."
        return text

    def check(self, value: object) -> None:
        if self.option.check and value != self.default:
            try:
                self.option.check(value)
            except InputError as error:
                raise InputError(error.problem, field=self.name) from None

    def from_text(self, text: str) -> Any:
        """The value of a launch argument."""
        if self.kind not in _EXPECTED:
            return text
        try:
            return _BOOLEANS[text.lower()] if self.kind is bool else self.kind(text)
        except (KeyError, ValueError):
            raise self._wrong_type(text) from None

    def from_parameter(self, value: Any) -> Any:
        """The value of a node's parameter, which ROS has read as YAML."""
        if self.kind not in _EXPECTED:
            if isinstance(value, bool):  # YAML 1.1 reads the words `on` and `off` as booleans
                return "on" if value else "off"
            if isinstance(value, str | int | float):
                return str(value)
            return (self.option.separator or ",").join(map(str, value))
        if not isinstance(value, int | float) or isinstance(value, bool) != (self.kind is bool):
            raise self._wrong_type(value)
        if self.kind is int and not float(value).is_integer():
            raise self._wrong_type(value)
        return self.kind(value)

    def from_file(self, value: Any) -> Any:
        """The value in a parameter file, which we read as YAML 1.2, and ROS as 1.1."""
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str | int | float) for item in items):
            found = "is empty" if value is None else "has keys or lists inside"
            raise InputError(f"{found}; give it a value, or remove it", field=self.name)
        if self.kind is bool and isinstance(value, str):
            value = _ROS_BOOLEANS.get(value.lower(), value)
        return self.from_parameter(value)

    def _wrong_type(self, value: object) -> InputError:
        return InputError(f"must be {_EXPECTED[self.kind]}, but is {value!r}", field=self.name)


def declarations(options: type) -> dict[str, Declaration]:
    """The fields of a dataclass of options, by name and in their order."""
    found = {}
    for field in dataclasses.fields(options):
        kind, option = typing.get_args(field.type)
        found[field.name] = Declaration(field.name, kind, field.default, option)
    return found
