"""Reads YAML as people type it, and never runs what it holds."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import yaml

from simreal_deploy.common.errors import InputError

MAX_BYTES = 1 << 20  # the largest training dumps are under 100 kB
MAX_DEPTH = 40  # this and the next are counted with aliases expanded
MAX_VALUES = 100_000

_CORE = "tag:yaml.org,2002:"
_REMEDIES = {
    "'\\t'": "use spaces, not tabs",
    "'`'": "remove the Markdown fence or backquotes",
    "escape": "write a pattern or path that has backslashes in single quotes",
}


class _Loader(yaml.SafeLoader):
    """YAML 1.2's plain values: `1e-3` is a number, and `010`, `1:30` and `no` are no riddles."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._deepest = self._values = 0
        self._sizes: dict[int, tuple[int, int]] = {}  # of each node: its values, and levels below

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        before = self._values
        deepest = self._deepest
        self._deepest = self._depth = self._depth + 1
        self._check_size(event)
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            values, levels = self._sizes.get(id(node), (MAX_VALUES + 1, 0))  # absent: holds itself
            self._values += values
            self._deepest += levels
        else:
            self._values += 1
            self._sizes[id(node)] = self._values - before, self._deepest - self._depth
        self._check_size(event)
        self._depth = self._depth - 1
        self._deepest = max(deepest, self._deepest)
        return node

    def _check_size(self, event: yaml.Event) -> None:
        if self._deepest > MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} deep; flatten it", event)
        if self._values > MAX_VALUES:
            raise _refusal(f"expands to over {MAX_VALUES} values; check its aliases", event)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _refusal(f"{key.value!r} is given twice; keep one", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _ExportLoader(_Loader):
    """For frameworks' dumps, which tag Python objects: each is read as the plain data inside."""


def _refusal(problem: str, at: Any) -> InputError:
    return InputError(problem, field=f"line {at.start_mark.line + 1}")


def _refuse_tag(_: _Loader, node: yaml.Node) -> None:
    raise _refusal(f"the tag {node.tag!r} is not allowed; write a plain value", node)


def _untagged(loader: _Loader, suffix: str, node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        is_slice = suffix.endswith(":builtins.slice") and len(items) == 3
        return slice(*items) if is_slice else items
    return node.value or suffix.partition(":")[2]


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"[-+]?[0-9]+|0x[0-9a-fA-F]+", list("-+0123456789")),
    (
        "float",
        r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
        list("-+0123456789."),
    ),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(_CORE + _tag, re.compile(f"^(?:{_pattern})$"), _first)
_Loader.add_constructor(
    _CORE + "int", lambda _, node: int(node.value, 16 if "x" in node.value else 10)
)
_Loader.add_constructor(None, _refuse_tag)
_ExportLoader.add_multi_constructor(_CORE + "python/", _untagged)


@contextlib.contextmanager
def readable(path: Path) -> Iterator[None]:
    """Words the system's refusal to read a user's file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path", file=path) from None


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """A text file in UTF-8, or in UTF-16 with its mark, as Windows tools write it."""
    with readable(path), path.open("rb") as file:
        raw = file.read(max_bytes + 1)
    if len(raw) > max_bytes:
        raise InputError(f"is larger than {max_bytes >> 20} MiB; check the path", file=path)
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            "is not UTF-8; save it as UTF-8", file=path, field=f"line {line}"
        ) from None


def read_yaml(path: Path, *, export: bool = False) -> dict[str, Any]:
    """The mapping in a file. With `export`, Python tags are read as plain data, not refused."""
    # Text pasted from a web page has no-break spaces, which look like any other.
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    try:
        loaded = yaml.load_all(text, _ExportLoader if export else _Loader)
        documents = [document for document in loaded if document is not None]
    except InputError as error:
        error.file = path
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in str(error.problem))
        remedy = next(remedies, "check indentation, brackets and quotes")
        problem = f"is not valid YAML ({error.problem}); {remedy}"
        raise InputError(problem, file=path, field=f"line {line}") from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        problem = f"is not valid YAML ({str(error).splitlines()[0]}); save it as plain text"
        raise InputError(problem, file=path) from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError("must hold one set of `key: value` lines", file=path)
    return documents[0]
