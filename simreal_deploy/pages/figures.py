"""Turns a page's charts into figures for plotly.js, and packs their arrays."""

import base64
import json
import math
import zlib
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.pages.chart import Chart, Interval, Line, Timeline, Tone
from simreal_deploy.pages.curves import Curves

TONES = {"good": "#1f6fb2", "bad": "#d1495b", "warning": "#e08a1e", "muted": "#7a828c"}
COLOURS = ("#1f6fb2", "#e08a1e", "#2a9d6f", "#8e5bb5", "#17a2b8", "#8c564b", "#d667a8", "#8a9a1b")
MARGIN = {"l": 54, "r": 10, "t": 6, "b": 20}  # pixels
_CHART_HEIGHT = 170  # pixels, without the legend
_ROW_HEIGHT = 19  # of a legend
_SPAN_HEIGHT = 24  # plotly.js hides a label that does not fit its bar with 3 pixels of padding
_LEGEND_LETTERS = 75  # about what fits in one row of a legend
_GRID = "#eaeef2"

Json = dict[str, Any]


class PlotlyFigures:
    """All that a page's charts show. Each array is stored once, however many lines use it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._charts: list[Json] = []
        self._arrays: list[str] = []
        self._indices: dict[tuple[Curves, int | None], int] = {}

    def add(self, chart: Chart, window: Interval | None) -> int:
        """Returns the chart's index."""
        limits = [float(limit) for limit in chart.limits if math.isfinite(limit)]
        letters = sum(len(line.name) + 10 for line in chart.lines)
        legend_height = _ROW_HEIGHT * math.ceil(letters / _LEGEND_LETTERS)
        layout = {
            "height": _CHART_HEIGHT + legend_height,
            "margin": MARGIN | {"b": MARGIN["b"] + legend_height},
            "yaxis": {
                "fixedrange": True,
                "gridcolor": _GRID,
                "zeroline": False,
                "hoverformat": ".4~g",
                "exponentformat": "e",
                "autorangeoptions": {"include": limits},
            },
            "shapes": [*self._gaps(), *self._marks(), *map(_limit, limits)],
        }
        data = [self._trace(line, index) for index, line in enumerate(chart.lines)]
        self._charts.append({"data": data, "layout": layout, "window": window})
        return len(self._charts) - 1

    def json(self, library: str) -> str:
        """With plotly.js itself. It has no `<`, so no name can end the element that holds it."""
        content = {
            "extent": self._timeline.extent,
            "layout": _SHARED_LAYOUT,
            "timeline": self._timeline_figure(),
            "charts": self._charts,
            "arrays": self._arrays,
            "plotly": _deflated(library.encode()),
        }
        return json.dumps(content, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")

    def _trace(self, line: Line, index: int) -> Json:
        return {
            "type": "scatter",
            "mode": "lines",
            "name": _literal(line.name),
            "line": {"color": _colour(line.tone, index), "width": 1.2},
            "opacity": 0.85,
            "hoverinfo": "x+y+name",  # by default, a chart of one line leaves its name out
            "arrays": {
                "time": self._stored(line.curves, None),
                "values": self._stored(line.curves, line.column),
            },
        }

    def _timeline_figure(self) -> Json:
        """A horizontal bar for each span."""
        rows = self._timeline.rows
        placed = [(row, span) for row, spans in enumerate(rows.values()) for span in spans]
        names = list(dict.fromkeys(span.name for _, span in placed if not span.tone))
        colours = [
            _colour(span.tone, 0 if span.tone else 2 + names.index(span.name)) for _, span in placed
        ]
        bars = {
            "type": "bar",
            "orientation": "h",
            "y": [row for row, _ in placed],
            "base": [span.start for _, span in placed],
            "x": [span.end - span.start for _, span in placed],
            "width": 0.9,
            "text": [_literal(span.name) for _, span in placed],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "textfont": {"color": "#fff"},
            "hovertemplate": "%{text}<extra></extra>",
            # The outline keeps a span visible that is shorter than a pixel.
            "marker": {"color": colours, "line": {"color": colours, "width": 1}},
        }
        count = max(len(rows), 1)
        layout = {
            "height": MARGIN["t"] + MARGIN["b"] + _SPAN_HEIGHT * count,
            "margin": MARGIN | {"autoexpand": False},
            "showlegend": False,
            "hovermode": "closest",
            "barmode": "overlay",
            "uniformtext": {"mode": "hide", "minsize": 10},
            "yaxis": {
                "fixedrange": True,
                "range": [count - 0.5, -0.5],
                "tickvals": list(range(len(rows))),
                "ticktext": [_literal(title) for title in rows],
            },
            "shapes": self._marks(),
        }
        return {"data": [bars], "layout": layout}

    def _marks(self) -> list[Json]:
        paths = (f"M{time:f},0V1" for time in self._timeline.marks)
        return _full_height(paths, line={"color": TONES["bad"], "width": 1.5})

    def _gaps(self) -> list[Json]:
        paths = (f"M{start:f},0V1H{end:f}V0Z" for start, end in self._timeline.gaps)
        return _full_height(paths, line={"width": 0}, fillcolor="#e3e6ea")

    def _stored(self, curves: Curves, column: int | None) -> int:
        """The index of a column's array: its lows, then its highs. None stands for the times."""
        if (curves, column) not in self._indices:
            self._indices[curves, column] = len(self._arrays)
            if column is None:
                self._arrays.append(_packed(curves.time.astype("<f8")))
            else:
                bounds = np.concatenate([curves.low[:, column], curves.high[:, column]])
                bits = bounds.astype("<f4").view("<u4").reshape(2, -1)
                bits = (bits + 0x80) & 0xFFFFFF00  # five digits are plenty, and pack better
                bits[1] ^= bits[0]  # zeros, where a point is one sample
                self._arrays.append(_packed(bits.astype("<u4").ravel()))
        return self._indices[curves, column]


_SHARED_LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 11, "color": "#57606a"},
    "xaxis": {
        "type": "linear",
        "gridcolor": _GRID,
        "zeroline": False,
        "exponentformat": "none",
        "hoverformat": ".3f",
        "spikethickness": 1,
    },
    "hovermode": "x unified",
    "hoverlabel": {"namelength": -1},
    "showlegend": True,
    "legend": {"orientation": "h", "x": 0, "y": -0.12, "yanchor": "top"},
}


def _colour(tone: Tone, index: int) -> str:
    return TONES[tone] if tone else COLOURS[index % len(COLOURS)]


def _literal(text: str) -> str:
    """plotly.js reads some HTML tags in a label, links among them."""
    return escape(text, quote=False)


def _limit(level: float) -> Json:
    line = {"color": TONES["bad"], "width": 1, "dash": "dash"}
    ends = {"x0": 0, "x1": 1, "y0": level, "y1": level}
    return {"type": "line", "xref": "paper", "line": line, **ends}


def _full_height(paths: Iterable[str], **style: object) -> list[Json]:
    """Any number of SVG paths as one shape, with x in seconds and y from 0 to 1."""
    path = "".join(paths)
    return [{"type": "path", "path": path, "yref": "paper", **style}] if path else []


def _packed(values: NDArray[Any]) -> str:
    """All the first bytes, then all the second, and so on: like bytes deflate well together."""
    return _deflated(values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes())


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()
