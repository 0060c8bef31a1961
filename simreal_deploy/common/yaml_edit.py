"""Edits a YAML file's text by ruamel.yaml's round trip, which keeps comments, order and quotes."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import CommentMark
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken

from simreal_deploy.common.yaml_file import NO_WRAP, yaml_text

_FLOAT = "tag:yaml.org,2002:float"


class _FloatText(str):
    """A number as it was written. The library's own round trip changes the last digits of some."""


class _Constructor(RoundTripConstructor):
    def float_text(self, node: ScalarNode) -> _FloatText:
        return _FloatText(node.value)


class _Representer(RoundTripRepresenter):
    def float_text(self, text: _FloatText) -> Any:
        return self.represent_scalar(_FLOAT, str(text))


_Constructor.add_constructor(_FLOAT, _Constructor.float_text)
_Representer.add_representer(_FloatText, _Representer.float_text)


def with_entries(text: str, entries: dict[str, Any]) -> str:
    """`text`, which `read_yaml` accepts, with these top-level entries replaced or appended."""
    yaml = YAML()
    yaml.Constructor = _Constructor
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.width = NO_WRAP
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = next(each for each in yaml.load_all(text) if each is not None)
    for key, value in entries.items():
        old = document.get(key)
        document[key] = yaml.load(yaml_text({key: value}, flow=None))[key]
        if isinstance(old, CommentedBase) and (below := _comments_below(old)):
            _put_below(document, key, below)
    stream = io.StringIO()
    yaml.dump(document, stream)
    return stream.getvalue()


def _comments_below(collection: Any) -> str:
    """The lines between a collection and the next entry. The library files them under its end."""
    if not isinstance(collection, CommentedBase) or not len(collection):  # type: ignore[arg-type]
        return ""
    items: Any = collection
    last, slot = (list(items)[-1], 2) if isinstance(items, dict) else (len(items) - 1, 0)
    if below := _comments_below(items[last]):
        return below
    token = items.ca.items.get(last, [None] * 4)[slot]
    return str(token.value).partition("\n")[2] if token else ""


def _put_below(document: CommentedMap, key: str, lines: str) -> None:
    token = CommentToken(lines, CommentMark(0))
    keys = list(document)
    if key == keys[-1]:
        document.ca.end = [token, *document.ca.end]
        document.ca.comment = document.ca.comment or [None, None]  # or the end is not written
    else:
        slots = document.ca.items.setdefault(keys[keys.index(key) + 1], [None] * 4)
        slots[1] = [token, *(slots[1] or [])]
