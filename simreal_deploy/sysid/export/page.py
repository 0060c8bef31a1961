"""A fit as an HTML page."""

from collections.abc import Iterator, Sequence

import numpy as np

from simreal_deploy.pages.page import Page
from simreal_deploy.pages.plot import BAD, GOOD, MUTED, Plot
from simreal_deploy.sysid.core.method import Comparison, Fit
from simreal_deploy.sysid.export.format import HEADING, caveats, table_rows


def as_page(fit: Fit, origin: Sequence[str], assumptions: Sequence[str]) -> str:
    page = Page("Identification")
    page.text(". ".join(origin) + ".")
    if fit.scores:
        page.heading("On data that the fit did not see")
        if not fit.improves:
            page.text("The fit is no better than the nominal model.")
        page.table(
            ("error", "before", "after", "unit"),
            [(s.name, f"{s.before:.4g}", f"{s.after:.4g}", s.unit) for s in fit.scores],
        )
    if sentences := list(caveats(fit)):
        page.heading("What the data cannot tell")
        page.items(sentences)
    if len(fit.space):
        page.heading("Parameters")
        page.text(
            "A dot is a value, with its 90% interval; a cross is the nominal value. "
            "Red is at a bound, and grey was not excited."
        )
        page.plots(_intervals(fit))
    if fit.comparisons:
        page.heading("Held-out replays")
        page.text("Each replay starts from the log's state, and then gets its commands alone.")
        page.plots(_replay(each, legend=not at) for at, each in enumerate(fit.comparisons))
        page.plots(map(_error, fit.comparisons))
    if len(fit.space):
        page.heading("Values")
        page.table(HEADING, table_rows(fit))
    page.heading("How it was fitted")
    page.items([*fit.notes, *(f"assumed: {text}" for text in assumptions)])
    page.plots(fit.plots())
    return page.html()


def _replay(each: Comparison, *, legend: bool) -> Plot:
    plot = Plot(each.name, "s", each.unit)
    plot.axes.plot(each.time, each.measured, color="black", linewidth=2.2, label="log")
    plot.axes.plot(each.time, each.before, color=BAD, linewidth=1, label="before")
    plot.axes.plot(each.time, each.after, color="#4fb0ff", linewidth=1.2, label="after")
    if legend:
        plot.axes.legend(frameon=False)
    return plot


def _error(each: Comparison) -> Plot:
    plot = Plot(f"{each.name}: replay minus log", "s", each.unit)
    plot.axes.plot(each.time, each.before - each.measured, color=BAD, linewidth=1)
    plot.axes.plot(each.time, each.after - each.measured, color=GOOD, linewidth=1.2)
    return plot


def _intervals(fit: Fit) -> Iterator[Plot]:
    """A plot for each kind of parameter."""
    uncertainty = fit.uncertainty
    kinds = dict[str, list[int]]()
    entries = [parameter.entry for parameter in fit.space.parameters]
    for place, entry in enumerate(entries):
        kinds.setdefault(entry.key, []).append(place)
    colours = np.where(uncertainty.unexcited, MUTED, np.where(uncertainty.at_bound, BAD, GOOD))
    for key, places in kinds.items():
        plot = Plot(key, entries[places[0]].quantity.unit, rows=len(places))
        rows = np.arange(len(places))
        own = colours[places].tolist()
        plot.axes.hlines(rows, uncertainty.low[places], uncertainty.high[places], colors=own)
        plot.axes.scatter(fit.space.nominal[places], rows, 18, "black", marker="x", linewidths=0.8)
        plot.axes.scatter(fit.values[places], rows, 22, own, zorder=3)
        axes = ("" if (axis := entries[at].axis) is None else "xyz"[axis] for at in places)
        names = [
            f"{entries[at].pattern or ''} {axis}" for at, axis in zip(places, axes, strict=True)
        ]
        plot.axes.set_yticks(rows, [name.strip() for name in names], parse_math=False)
        plot.axes.set_ylim(len(places) - 0.4, -0.6)
        yield plot
