"""A model's XML as a tree, which remembers the line of each element."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from simreal_deploy.common.errors import InputError

_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


class _Located(Element):
    line = 0


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); check the path", file=path) from None


def parse(raw: bytes) -> Element:
    """Without text and comments. It allows what the XML parser of ROS and MuJoCo allows.

    That is `--` in a comment, anything blank before the declaration, and undeclared prefixes.
    """
    builder = ElementTree.TreeBuilder(element_factory=_Located)
    parser = expat.ParserCreate()
    raw = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), raw)
    content = raw.lstrip()
    skipped = raw.count(b"\n") - content.count(b"\n")

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = builder.start(tag, attributes)
        assert isinstance(element, _Located)
        element.line = skipped + parser.CurrentLineNumber

    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        reason = f"{expat.ErrorString(error.code)}: line {skipped + error.lineno}"
        raise InputError(f"is not valid XML ({reason}); fix it there") from None
    except (LookupError, ValueError) as error:  # its encoding
        raise InputError(f"is not valid XML ({error}); save it as UTF-8") from None
    return builder.close()


def serialise(root: Element) -> str:
    """Each element is on its line of the original, so that MuJoCo's messages point there."""
    pieces = []
    line = 1

    def write(element: Element) -> None:
        nonlocal line
        gap = max(getattr(element, "line", 0) - line, 0)
        line += gap
        values = "".join(f' {key}="{html.escape(text)}"' for key, text in element.items())
        pieces.append("\n" * gap + f"<{element.tag}{values}>")
        for child in element:
            write(child)
        pieces.append(f"</{element.tag}>")

    try:
        write(root)
    except RecursionError:
        raise InputError("is nested too deeply; fix the model") from None
    return "".join(pieces)
