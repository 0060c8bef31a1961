"""The text on a video's frames."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from simreal_deploy.common.arrays import Floats
from simreal_deploy.rendering.renderer import Pixels

COLUMNS = 84  # characters across a frame
SMALLEST = 9  # pixels of a font that can be read
MAX_LINES = 3  # that one line of text is wrapped into
BAND = (20, 24, 30, 170)
ALERT = (190, 40, 55, 220)


def status(time: float, mode: str, names: Sequence[str], command: Floats) -> str:
    """Such as `  1.20 s  run  vx +0.50  vy +0.00`. Without `names`, the command is just numbers."""
    values = [f"{round(value, 2) + 0.0:+.2f}" for value in command if np.isfinite(value)]
    if len(names) == len(values):
        values = [f"{name} {value}" for name, value in zip(names, values, strict=True)]
    elif values:
        values = ["command " + " ".join(values)]
    return "  ".join(filter(None, [f"{time:6.2f} s", mode and mode.ljust(8), *values]))


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Of fixed width, so that changing numbers stay in place."""
    return ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), size
    )


def captioned(pixels: Pixels, top: str, bottom: str = "", *, alert: bool = False) -> Pixels:
    """With a band of text along the top, and another along the bottom, which `alert` makes red."""
    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image, "RGBA")
    size = max(round(image.width / COLUMNS / 0.6), SMALLEST)
    font = _font(size)
    columns = max(int(image.width / font.getlength("0")) - 1, 8)
    pitch = round(1.35 * size)
    for text, colour, below in ((top, BAND, False), (bottom, ALERT if alert else BAND, True)):
        wrapper = textwrap.TextWrapper(columns, max_lines=MAX_LINES, placeholder=" ...")
        if lines := [line for each in text.splitlines() for line in wrapper.wrap(each)]:
            height = pitch * len(lines)
            y = image.height - height if below else 0
            pen.rectangle((0, y, image.width, y + height), colour)
            for row, line in enumerate(lines):
                pen.text((size // 3, y + pitch * (row + 0.5)), line, "white", font, anchor="lm")
    return np.asarray(image)
