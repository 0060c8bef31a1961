"""The page of `simreal align`."""

import numpy as np

from simreal_deploy.commissioning.alignment.outline import outline_of
from simreal_deploy.commissioning.alignment.overlay import Overlay
from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.opencv import opencv
from simreal_deploy.pages.page import Page
from simreal_deploy.pages.pictures import Colours, Picture, extent, values_picture
from simreal_deploy.pages.sighting import DEPTH_KEY, FAR_OUTLIERS

LINE = (255, 60, 0)
STEP = 0.05  # of the depth, by which two neighbouring pixels differ at an edge
LEAST_DIFFERENCE = 0.02  # m at the ends of its scale


def alignment_page(name: str, overlay: Overlay) -> Page:
    page = Page(f"Alignment of {name}")
    if rows := [(what, error, move or "leave it") for what, error, move in overlay.advice()]:
        page.table(["", "Error", "Seen from behind the camera"], rows)
        page.text(f"Basis: {overlay.basis}.")
    else:
        page.alert(f"No figures: {overlay.basis}.")
    page.pictures(_pictures(overlay), columns=2)
    if overlay.real.ndim == 2:
        page.text(DEPTH_KEY + " In the difference, pink is where either has no depth.")
    if overlay.notes:
        page.heading("Assumed")
        page.items(overlay.notes)
    return page


def _pictures(overlay: Overlay) -> list[Picture]:
    edges = outline_of(overlay.silhouette)
    real = Picture("Real", overlay.real)
    simulated = Picture("Simulated", overlay.simulated)
    extra = []
    if overlay.real.ndim == 2:
        ends = extent([overlay.real, overlay.simulated], FAR_OUTLIERS)
        real, simulated = (
            values_picture(p.caption, p.colours, ends, "m") for p in (real, simulated)
        )
        with np.errstate(invalid="ignore"):
            gap = overlay.real - overlay.simulated
            edges |= opencv().dilate(overlay.simulated, None) > (1 + 2 * STEP) * overlay.simulated
        gap[np.isinf(gap)] = np.nan
        most = max(extent([np.abs(gap)], 0.1)[1], LEAST_DIFFERENCE)
        extra = [values_picture("Real minus simulated", gap, (-most, most), "m", signed=True)]
    blend = Picture("Blend", real.colours // 2 + simulated.colours // 2)
    drawn = Picture("Simulated edges", _with_lines(real.colours, edges))
    return [drawn, blend, real, simulated, *extra]


def _with_lines(colours: Colours, lines: Flags) -> Colours:
    drawn = colours.copy()
    drawn[lines] = LINE
    return drawn
