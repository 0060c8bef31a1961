"""A plot in the pages' style, drawn by Matplotlib without a display or any global state."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

GOOD = "#1f6fb2"
BAD = "#d1495b"
MUTED = "#7a828c"
COLUMN = 3.4  # inches, like the next two
HEIGHT = 2.5
ROW = 0.2
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "svg.hashsalt": "simreal",  # the same plot gives the same bytes
    "text.parse_math": False,  # a user's dollar signs are not TeX
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "text.usetex": False,
}


class Plot:
    """Draw on `axes`. The plot is `width` columns wide and, if given, `rows` bars high."""

    def __init__(
        self, title: str, x: str = "", y: str = "", *, width: int = 1, rows: int | None = None
    ) -> None:
        self.title = title
        size = (width * COLUMN, HEIGHT if rows is None else 1.0 + ROW * rows)
        with matplotlib.rc_context(_STYLE):
            self._figure = Figure(size, layout="constrained")
            self.axes = self._figure.add_subplot(xlabel=x, ylabel=y)
            self.axes.grid(alpha=0.25)

    def bars(self, names: Sequence[str], values: Sequence[float], colours: Sequence[str]) -> None:
        """Horizontal bars, the first on top."""
        with matplotlib.rc_context(_STYLE):
            self.axes.barh(range(len(names)), values, color=colours)
            self.axes.set_yticks(range(len(names)), names, parse_math=False)
            self.axes.set_ylim(len(names) - 0.4, -0.6)

    def svg(self) -> bytes:
        """Without the title, which the page sets as text."""
        out = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of glyphs that the font lacks
            self._figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
        return out.getvalue()
