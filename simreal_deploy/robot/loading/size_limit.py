"""Refuses a small MJCF file from which MuJoCo would generate gigabytes."""

import math
import re
import struct
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.text_file import readable
from simreal_deploy.robot.loading import xml_tree
from simreal_deploy.robot.loading.packages import is_file

MAX_ELEMENTS = 100_000  # that are generated; a humanoid has about a thousand in all
MAX_PIXELS = 1 << 28  # of all textures or height fields: sixteen of 4096 by 4096
_COUNTED = ("replicate", "composite", "flexcomp")
_PNG = struct.Struct(">16sII")  # the signature and the first chunk's head; the width and height


def require_bounded(path: Path) -> None:
    """Of a model and its includes. What is wrong with them otherwise is left to MuJoCo."""
    elements = pixels = 0
    seen = {path.resolve()}
    pending = [(path, each, 1) for each in _children(path)]
    while pending:
        file, element, copies = pending.pop()
        if element.tag in _COUNTED:
            copies *= _product(element, "count")
        if copies > 1:
            elements += copies
        if element.tag == "hfield":
            pixels += _product(element, "nrow", "ncol")
        elif element.tag == "texture":
            is_flat = element.get("type") == "2d"  # otherwise, six square faces
            pixels += (
                _product(element, "width", "height")
                if is_flat
                else 6 * _product(element, "width", "width")
            )
        where = f"line {getattr(element, 'line', 0)}"
        if elements > MAX_ELEMENTS:
            problem = f"expands to over {MAX_ELEMENTS} elements, which is the limit; lower a count"
            raise InputError(problem, file=file, field=where)
        _check_pixels(pixels, file, where)
        pending += [(file, each, copies) for each in element]
        if element.tag in ("include", "model"):
            places = (folder / element.get("file", "") for folder in (path.parent, file.parent))
            found = next((place.resolve() for place in places if is_file(place)), None)
            if found and found not in seen:
                seen.add(found)
                pending += [(found, each, copies) for each in _children(found)]


def require_small_images(files: Iterable[Path]) -> None:
    pixels = 0
    for path in [each for each in files if each.suffix.lower() == ".png"]:
        with readable(path), path.open("rb") as file:
            head, width, height = _PNG.unpack(file.read(_PNG.size).ljust(_PNG.size))
        if head.endswith(b"IHDR"):
            pixels += width * height
            _check_pixels(pixels, path)


def _check_pixels(pixels: int, file: Path, field: str = "") -> None:
    if pixels > MAX_PIXELS:
        raise InputError(
            f"brings the textures and height fields to over {MAX_PIXELS >> 20} Mi pixels, which "
            "is the limit; make it smaller",
            file=file,
            field=field,
        )


def _children(path: Path) -> list[Element]:
    try:
        return list(xml_tree.parse(xml_tree.read_bytes(path)))
    except InputError:
        return []


def _product(element: Element, *keys: str) -> int:
    texts = " ".join(element.get(key, "") for key in keys)
    return math.prod(map(int, re.findall(r"\d{1,20}", texts)[:3]))
