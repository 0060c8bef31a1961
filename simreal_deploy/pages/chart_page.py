"""A page with zoomable charts. It holds plotly.js and our script, and nothing else may run."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources

from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

from simreal_deploy.common.finding import Finding
from simreal_deploy.pages.chart import Chart, Interval, Timeline
from simreal_deploy.pages.figures import PlotlyFigures
from simreal_deploy.pages.page import Page, tag

_STYLE = """
body { max-width: 1240px; } h2, h3 { scroll-margin-top: 140px; } h3 { margin-bottom: 0; }
table { font-size: 0.9em; margin: 0.8em 0; } td, th { overflow-wrap: break-word; }
a { color: #1f6fb2; } nav { display: flex; flex-wrap: wrap; gap: 0 1.2em; margin: 0.8em 0; }
.finding { border-left: 4px solid #2a9d6f; background: #eef8f3; padding: 0.3em 0.8em;
           margin: 4px 0; }
.failure { border-color: #d1495b; background: #fcedef; font-weight: 600; }
.warning { border-color: #e08a1e; background: #fdf5e9; }
.finding a { float: right; margin-left: 1em; font-weight: 400; font-size: 0.9em; }
#timeline { position: sticky; top: 0; z-index: 2; background: #fff; padding-top: 6px;
            border-bottom: 1px solid #d8dee4; font-size: 0.85em; }
#timeline header { display: flex; gap: 1em; align-items: center; white-space: nowrap; }
#timeline header span { margin-left: auto; color: #57606a; overflow: hidden;
                        text-overflow: ellipsis; }
button { font: inherit; color: inherit; cursor: pointer; background: #f6f8fa;
         border: 1px solid #c5ccd3; border-radius: 4px; padding: 0.1em 0.7em; }
.plot { min-height: 189px; } #timeline .plot { min-height: 50px; }
.charts { display: grid; grid-template-columns: 1fr 1fr; gap: 0.8em 1.2em; margin: 0.8em 0; }
.charts figure { display: block; min-width: 0; isolation: isolate; }
.charts figure:only-child { grid-column: 1 / -1; }
.charts figcaption { display: block; margin-left: 54px; }
.charts small { font-weight: 400; color: #57606a; font-size: 1em; }
@media (max-width: 760px) { .charts { grid-template-columns: 1fr; }
                            table { display: block; overflow-x: auto; } }
"""
_TIMELINE = """<div id="timeline"><header><button id="reset">Reset zoom</button>
<span>Drag to zoom · Shift-drag to pan · Ctrl-wheel to scale · click a name to hide its line</span>
</header><div class="plot" role="img" aria-label="Timeline"></div></div>
<noscript><p>The plots need JavaScript.</p></noscript>"""
_LEVELS = ("failure", "warning", "ok")


def _hash_source(script: str) -> str:
    """How a content security policy names a script that may run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


class ChartPage(Page):
    """From the top: title, subtitle, findings, links to the sections, timeline, sections."""

    def __init__(self, title: str, subtitle: str, timeline: Timeline) -> None:
        super().__init__(title)
        self.text(subtitle)
        self._top = len(self._parts)
        self._figures = PlotlyFigures(timeline)
        self._script = resources.files(__package__).joinpath("linked_charts.js").read_text("utf-8")
        self._library: str = get_plotlyjs()
        allowed = " ".join(_hash_source(script) for script in (self._script, self._library))
        self._policy += f"; script-src {allowed}; base-uri 'none'; form-action 'none'"
        self._style += _STYLE
        self._links: list[str] = []
        self._findings: list[tuple[Finding, str]] = []

    def heading(self, text: str) -> None:
        name = f"section{len(self._links)}"
        self._links.append(f'<a href="#{name}">{escape(text)}</a>')
        self._parts.append(f'<h2 id="{name}">{escape(text)}</h2>')

    def subheading(self, text: str) -> None:
        self._parts.append(tag("h3", text))

    def finding(self, finding: Finding) -> None:
        """The finding goes to the top, with a link to the section that is being written."""
        self._findings.append((finding, "".join(self._links[-1:])))

    @property
    def findings(self) -> list[Finding]:
        """The worst first."""
        return [finding for finding, _ in self._ranked()]

    def charts(self, charts: Iterable[Chart], window: Interval | None = None) -> None:
        """Two side by side. With a `window`, they show it on a time axis of their own."""
        self._parts.append('<div class="charts">')
        for chart in charts:
            caption = f"<figcaption>{escape(chart.title)} {tag('small', chart.unit)}</figcaption>"
            plot = f'<div class="plot" role="img" aria-label="{escape(chart.title)}"></div>'
            start = f'<figure data-chart="{self._figures.add(chart, window)}">'
            self._parts.append(f"{start}{caption}{plot}</figure>")
        self._parts.append("</div>")

    def zoom_button(self, label: str, window: Interval) -> None:
        place = f"{window[0]:f} {window[1]:f}"
        self._parts.append(f'<button data-zoom="{place}">{escape(label)}</button>')

    def _ranked(self) -> list[tuple[Finding, str]]:
        return sorted(self._findings, key=lambda pair: _LEVELS.index(pair[0].level))

    def _body(self) -> Sequence[str]:
        lead = [
            f'<p class="finding {finding.level}">{link}{escape(finding.text)}</p>'
            for finding, link in self._ranked()
        ]
        figures = self._figures.json(self._library)
        return [
            *self._parts[: self._top],
            *lead,
            f"<nav>{''.join(self._links)}</nav>",
            _TIMELINE,
            *self._parts[self._top :],
            f'<script type="application/json" id="chart-data">{figures}</script>',
            f"<script>{self._script}</script>",
        ]
