"""Images for a page, each with its scale and of a bounded size."""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.opencv import opencv
from simreal_deploy.pages.chart import Interval

Colours = NDArray[np.uint8]
"""(rows, columns, 3): red, green and blue."""

MAX_SIDE = 320  # pixels
LOSSLESS_PIXELS = 160 * 120  # a larger picture is a JPEG
HOLE = (255, 0, 200)
NO_HIT = (0, 0, 0)
_DIVERGING = ((33, 102, 172), (247, 247, 247), (178, 24, 43))
STYLE = """
.pictures { display: grid; grid-template-columns: repeat(var(--columns, 2), minmax(0, 1fr));
            gap: 0.6em; margin: 0.4em 0; align-items: start; }
@media (max-width: 760px) { .pictures { grid-template-columns: repeat(2, minmax(0, 1fr)); } }
.pictures figure { display: block; margin: 0; min-width: 0; }
.pictures figcaption { display: block; font-size: 0.85em; font-weight: 600; }
.pictures img { display: block; width: 100%; max-height: 70vh; object-fit: contain;
                image-rendering: pixelated; }
.pictures .scale { display: flex; gap: 0.4em; align-items: center; font-size: 0.8em;
                   white-space: nowrap; }
.pictures .scale i { flex: 1; height: 8px; }
"""


class Scale(NamedTuple):
    low: float
    high: float
    unit: str
    palette: Colours
    """(256, 3), from `low` to `high`."""


class Picture(NamedTuple):
    caption: str
    colours: Colours
    scale: Scale | None = None

    def html(self) -> str:
        caption = escape(self.caption)
        image = f'<img alt="{caption}" src="{_source(self.colours)}">'
        return f"<figure><figcaption>{caption}</figcaption>{image}{_legend(self.scale)}</figure>"


def pictures_html(pictures: Iterable[Picture], columns: int = 2) -> str:
    """So many to a row, and two on a phone."""
    figures = "".join(picture.html() for picture in pictures)
    return f'<div class="pictures" style="--columns:{columns:d}">{figures}</div>'


def shrunk(image: NDArray[Any], side: int = MAX_SIDE) -> NDArray[Any]:
    """Every so many pixels, so that none is a mixture and a hole stays one."""
    step = -(-max(image.shape[:2]) // side)
    return image[::step, ::step]


def extent(images: Iterable[NDArray[Any]], outliers: float = 0.0) -> Interval:
    """Of the finite values, but for this fraction at either end."""
    values = np.concatenate([image[np.isfinite(image)] for image in images])
    low, high = np.quantile(values, [outliers, 1 - outliers]) if values.size else (0.0, 1.0)
    return float(low), float(high)


def values_picture(
    caption: str, values: NDArray[Any], ends: Interval, unit: str = "", *, signed: bool = False
) -> Picture:
    """One channel is coloured by a palette, and three are shown as red, green and blue."""
    low, high = ends
    share = np.nan_to_num((values - low) / ((high - low) or 1.0)).clip(0, 1)
    levels = np.rint(255 * share).astype(np.uint8)
    ramp = np.arange(256, dtype=np.uint8)
    if values.ndim == 3:
        return Picture(caption, levels, Scale(low, high, unit, np.stack([ramp] * 3, axis=1)))
    if signed:
        channels = [np.interp(ramp, (0, 127.5, 255), each) for each in np.transpose(_DIVERGING)]
        palette = np.stack(channels, axis=1).astype(np.uint8)
    else:
        palette = opencv().applyColorMap(ramp, opencv().COLORMAP_VIRIDIS).reshape(256, 3)[:, ::-1]
    colours = palette[levels]
    colours[np.isnan(values)] = HOLE
    colours[np.isinf(values)] = NO_HIT
    return Picture(caption, colours, Scale(low, high, unit, palette))


def _source(colours: Colours) -> str:
    kind = "png" if colours.size <= 3 * LOSSLESS_PIXELS else "jpeg"
    options = [opencv().IMWRITE_JPEG_QUALITY, 85] if kind == "jpeg" else []
    _, data = opencv().imencode(f".{kind}", np.ascontiguousarray(colours[..., ::-1]), options)
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _legend(scale: Scale | None) -> str:
    if scale is None:
        return ""
    stops = ",".join("#" + bytes(colour).hex() for colour in scale.palette[::15].tolist())
    bar = f'<i style="background:linear-gradient(to right,{stops})"></i>'
    return f'<div class="scale">{scale.low:.3g}{bar}{scale.high:.3g} {escape(scale.unit)}</div>'
