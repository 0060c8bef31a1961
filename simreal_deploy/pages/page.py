"""One HTML file that needs nothing else: no script, no network. All that it is given is text."""

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from simreal_deploy.pages.pictures import STYLE as PICTURE_STYLE
from simreal_deploy.pages.pictures import Picture, pictures_html

if TYPE_CHECKING:
    from simreal_deploy.pages.plot import Plot

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 1040px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.6em; margin-bottom: 0; }
h2 { font-size: 1.2em; margin-top: 1.8em; border-bottom: 1px solid #d8dee4; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal;
        display: block; overflow-x: auto; }
th, td { text-align: left; padding: 0.2em 1.6em 0.2em 0; border-bottom: 1px solid #eaeef2; }
.number { white-space: nowrap; }
ul { padding-left: 1.2em; }
.plots { display: flex; flex-wrap: wrap; gap: 1em; align-items: flex-start; margin-top: 1em; }
.alert { border-left: 4px solid #d1495b; background: #fcedef; padding: 0.3em 0.8em;
         font-weight: 600; }
figure { margin: 0; display: table; }
figcaption { font-weight: 600; font-size: 0.85em; display: table-caption; }
img { max-width: calc(100vw - 2em); }
@media (max-width: 560px) { body { margin-top: 1em; } table { font-size: 0.87em; }
                            th, td { padding-right: 0.8em; } tr > :last-child { padding-right: 0; }
                            td:first-child { max-width: 9.5em; overflow-wrap: break-word; }
                            figure { display: block; max-width: 100%; }
                            figcaption { display: block; } }
"""
_NUMBER = re.compile(r"[-+]?\d\S*( \S+){0,2}")  # with any unit, such as "12 N m"


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _cell(text: str) -> str:
    """However narrow the page, a number stays on one line with its unit."""
    return f'<td class="number">{escape(text)}</td>' if _NUMBER.fullmatch(text) else tag("td", text)


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [tag("h1", title)]
        self._policy = _POLICY
        self._style = _STYLE + PICTURE_STYLE

    def heading(self, text: str) -> None:
        self._parts.append(tag("h2", text))

    def text(self, text: str) -> None:
        self._parts.append(tag("p", text))

    def alert(self, text: str) -> None:
        self._parts.append(f'<p class="alert">{escape(text)}</p>')

    def items(self, lines: Sequence[str]) -> None:
        if lines:
            self._parts.append(f"<ul>{''.join(tag('li', line) for line in lines)}</ul>")

    def table(self, heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = ["".join(tag("th", cell) for cell in heading)]
        lines += ["".join(map(_cell, row)) for row in rows]
        self._parts += ["<table>", *(f"<tr>{line}</tr>" for line in lines), "</table>"]

    def plots(self, plots: Iterable["Plot"]) -> None:
        """Side by side, as far as they fit. As images, they can run nothing and share no ids."""
        self._parts.append('<div class="plots">')
        for plot in plots:
            source = "data:image/svg+xml;base64," + base64.b64encode(plot.svg()).decode()
            image = f'<img alt="{escape(plot.title)}" src="{source}">'
            self._parts.append(f"<figure>{tag('figcaption', plot.title)}{image}</figure>")
        self._parts.append("</div>")

    def pictures(self, pictures: Iterable[Picture], columns: int) -> None:
        """So many to a row, and two on a phone."""
        self._parts.append(pictures_html(pictures, columns))

    def _body(self) -> Sequence[str]:
        return self._parts

    def html(self) -> str:
        head = [
            '<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{self._policy}">',
            tag("title", self._title),
            f"<style>{self._style}</style>",
        ]
        start = ["<!DOCTYPE html>", '<html lang="en">', "<head>", *head, "</head>", "<body>"]
        return "\n".join([*start, *self._body(), "</body>", "</html>", ""])
