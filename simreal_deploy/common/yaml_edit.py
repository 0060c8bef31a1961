"""Edits a YAML file's text by ruamel.yaml's round trip, which keeps comments, order and quotes."""

import io
import uuid
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import CommentMark
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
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
    text, masked = _masked(text)
    yaml = YAML()
    yaml.Constructor = _Constructor
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.width = NO_WRAP
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = next(each for each in yaml.load_all(text) if each is not None)
    for key, value in entries.items():
        below = _comments_below(document.get(key))
        document[key] = yaml.load(yaml_text({key: value}, flow=None))[key]
        if isinstance(document[key], CommentedBase):
            below += _cut_comments_below(document, key)
        if below:
            _put_below(document, key, below)
    stream = io.StringIO()
    yaml.dump(document, stream)
    edited = stream.getvalue()
    for word, original in masked.items():
        edited = edited.replace(word, original)
    return edited


def _masked(text: str) -> tuple[str, dict[str, str]]:
    """The text with a unique word for each value in brackets over several lines, and those values.

    The round trip would join such lines, and drop the comments between them. A value that has an
    anchor or an alias is left to the library.
    """
    spans: list[tuple[int, int]] = []
    opened: list[Any] = []
    last_anchor = -1  # where in the text; an alias has an `anchor` too
    for event in YAML(typ="safe", pure=True).parse(text):
        if getattr(event, "anchor", None):
            last_anchor = event.start_mark.index
        if isinstance(event, CollectionStartEvent):
            opened.append(event)
        elif isinstance(event, CollectionEndEvent):
            start = opened.pop().start_mark
            end = event.end_mark
            closed = text[event.start_mark.index : end.index] in ("]", "}")
            if opened and closed and start.line < end.line and last_anchor < start.index:
                spans = [span for span in spans if span[0] < start.index]  # none inside this one
                spans.append((start.index, end.index))
    masked = {}
    for first, last in reversed(spans):
        word = f"x{uuid.uuid4().hex}"
        masked[word] = text[first:last]
        text = text[:first] + word + text[last:]
    return text, masked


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


def _cut_comments_below(document: CommentedMap, key: str) -> str:
    """Those after a scalar or a bracket. The library would write them above a new collection."""
    slots = document.ca.items.get(key, [None] * 4)
    if not (token := slots[2]):
        return ""
    beside, _, below = str(token.value).partition("\n")
    token.value = beside + "\n"
    if not beside:
        slots[2] = None
    return below


def _put_below(document: CommentedMap, key: str, lines: str) -> None:
    token = CommentToken(lines, CommentMark(0))
    keys = list(document)
    if key == keys[-1]:
        document.ca.end = [token, *document.ca.end]
        document.ca.comment = document.ca.comment or [None, None]  # or the end is not written
    else:
        slots = document.ca.items.setdefault(keys[keys.index(key) + 1], [None] * 4)
        slots[1] = [token, *(slots[1] or [])]
