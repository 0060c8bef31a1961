"""Reads and writes YAML 1.2 with ruamel.yaml. Nothing that a file holds is ever run."""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.text_file import read_text

MAX_DEPTH = 40  # this limit and the next two are counted with aliases expanded
MAX_VALUES = 100_000
MAX_TEXT = 16 << 20  # characters
NO_WRAP = sys.maxsize
"""A line width that nothing reaches. Where ruamel.yaml folds a long text, it may change it."""

_CORE = "tag:yaml.org,2002:"
_TOO_DEEP = f"nested more than {MAX_DEPTH} deep; flatten it, or check its aliases"
# Text pasted from a web page has these. YAML would take one for a letter of a key or a value.
_NO_BREAK_SPACE = re.compile("^[^#\n]*\N{NO-BREAK SPACE}", re.MULTILINE)
_REMEDIES = {
    "'\\t'": "use spaces, not tabs",
    "'`'": "remove the Markdown fence or backquotes",
    "escape": "write a pattern or path that has backslashes in single quotes",
}
# ruamel.yaml leaves these texts bare, though YAML 1.1 takes them for booleans, numbers or syntax.
_NEEDS_QUOTES = re.compile(r"^(yes|no|on|off)$|[?:]", re.IGNORECASE)


def read_yaml(path: Path, *, export: bool = False) -> dict[str, Any]:
    """The mapping in a file. With `export`, Python tags are read as plain data, not refused."""
    with located(path):
        documents = _documents(read_text(path), _ExportConstructor if export else _Constructor)
        if len(documents) != 1 or not isinstance(documents[0], dict):
            raise InputError("must hold one set of `key: value` lines")
    return documents[0]


def parse_yaml(text: str) -> Any:
    """The value of a text, such as a command-line argument. An empty text gives None."""
    documents = _documents(text, _Constructor)
    if len(documents) > 1:
        raise InputError("holds several YAML documents; keep one")
    return documents[0] if documents else None


def yaml_text(content: object, *, flow: bool | None = False) -> str:
    """Plain data as YAML, in its own order and without aliases.

    `flow` puts every collection in brackets (True), only the innermost ones (None), or none.
    """
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style = flow
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.width = NO_WRAP
    stream = io.StringIO()
    yaml.dump(content, stream)
    return stream.getvalue().replace("\N{NO-BREAK SPACE}", r"\_")  # each is in double quotes


def inline_yaml(value: object) -> str:
    """One key or value, in the form that it has inside brackets."""
    return yaml_text([value], flow=True).strip()[1:-1]


def _documents(text: str, constructor: type[SafeConstructor]) -> list[Any]:
    """Those that are not empty."""
    if found := _NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        problem = "has a no-break space; replace each with an ordinary space"
        raise InputError(problem, field=f"line {line}")
    yaml = YAML(typ="safe", pure=True)  # the optional C parser knows only YAML 1.1
    yaml.Constructor = constructor
    yaml.max_depth = MAX_DEPTH
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", YAMLWarning)  # of valid YAML, such as a reused anchor
            return [document for document in yaml.load_all(text) if document is not None]
    except MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1 if error.problem_mark else 1}"
        if isinstance(error, MaxDepthExceededError):
            raise InputError(_TOO_DEEP, field=where) from None
        remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in str(error.problem))
        remedy = next(remedies, "check indentation, brackets and quotes")
        raise InputError(f"is not valid YAML ({error.problem}); {remedy}", field=where) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"is not valid YAML ({cause}); save it as plain text") from None


def _refusal(problem: str, node: Node) -> InputError:
    return InputError(problem, field=f"line {node.start_mark.line + 1}")


def _expanded(node: Node, depth: int) -> Iterator[tuple[Node, int]]:
    """A node and all below it, with their depths. An alias gives its anchor's nodes again."""
    yield node, depth
    if isinstance(node, SequenceNode):
        for item in node.value:
            yield from _expanded(item, depth + 1)
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            yield from _expanded(key, depth + 1)
            yield from _expanded(value, depth + 1)


def _check_document(root: Node) -> None:
    entry = root  # the top-level key that a message points to
    is_key = False
    text = 0
    for count, (node, depth) in enumerate(_expanded(root, 1), 1):
        if depth == 2 and (is_key := not is_key):
            entry = node
        if depth > MAX_DEPTH:
            raise _refusal(_TOO_DEEP, entry)
        if count > MAX_VALUES:
            raise _refusal(f"expands to over {MAX_VALUES} values; check its aliases", entry)
        if isinstance(node, ScalarNode) and (text := text + len(node.value)) > MAX_TEXT:
            raise _refusal(f"expands to over {MAX_TEXT >> 20} MiB; check its aliases", entry)
        if isinstance(node, MappingNode):
            _check_keys(node)


def _check_keys(mapping: MappingNode) -> None:
    """The library's own check skips a mapping that has `<<`."""
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, ScalarNode):
            if key.value in seen:
                raise _refusal(f"{key.value!r} is given twice; keep one", key)
            seen.add(key.value)


class _Constructor(SafeConstructor):
    """Builds plain data, within our limits."""

    def construct_document(self, node: Node) -> Any:
        _check_document(node)
        return super().construct_document(node)

    def refuse_tag(self, node: Node) -> None:
        raise _refusal(f"the tag {node.tag!r} is not allowed; write a plain value", node)


class _ExportConstructor(_Constructor):
    """For frameworks' dumps, which tag Python objects. Each is read as the plain data inside."""

    def untagged(self, suffix: str, node: Node) -> Any:
        if isinstance(node, MappingNode):
            return self.construct_mapping(node, deep=True)
        if isinstance(node, SequenceNode):
            items = self.construct_sequence(node, deep=True)
            is_slice = suffix.endswith(":builtins.slice") and len(items) == 3
            return slice(*items) if is_slice else items
        return node.value or suffix.partition(":")[2]


class _Representer(SafeRepresenter):
    """Writes what means the same in YAML 1.1, which PyYAML and many ROS tools read."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def portable_float(self, value: float) -> ScalarNode:
        node: ScalarNode = self.represent_float(value)
        if "." not in node.value:
            node.value = node.value.replace("e", ".0e")
        return node

    def portable_text(self, value: str) -> ScalarNode:
        style = None
        if not value.isprintable():
            style = '"'  # with escapes, so that it stays on one line
        elif _NEEDS_QUOTES.search(value):
            style = "'"
        return self.represent_scalar(_CORE + "str", value, style)


_Constructor.add_constructor(None, _Constructor.refuse_tag)
# YAML 1.2's core schema has neither dates nor `=`, so both are text.
_Constructor.add_constructor(_CORE + "timestamp", _Constructor.construct_yaml_str)
_Constructor.add_constructor(_CORE + "value", _Constructor.construct_yaml_str)
_ExportConstructor.add_multi_constructor(_CORE + "python/", _ExportConstructor.untagged)
_Representer.add_representer(float, _Representer.portable_float)
_Representer.add_representer(str, _Representer.portable_text)
