"""Options of the commands that make a video."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.common.errors import InputError

if TYPE_CHECKING:
    from simreal_deploy.rendering.camera import View

PANEL = "Video"

SizeOption = Annotated[
    str | None,
    typer.Option(metavar="WxH", help="In pixels. Unset: 960x540.", rich_help_panel=PANEL),
]
AzimuthOption = Annotated[
    float | None,
    typer.Option(
        help="Degrees from the robot's front to its left. Unset: 60.", rich_help_panel=PANEL
    ),
]
ElevationOption = Annotated[
    float | None, typer.Option(help="Degrees above the horizon. Unset: 15.", rich_help_panel=PANEL)
]


def view_of(size: str | None, azimuth: float | None, elevation: float | None) -> "View":
    from simreal_deploy.rendering.camera import View

    usual = View()
    sides = usual.size
    if size is not None:
        if not (found := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7,]\s*(\d{1,9})\s*", size)):
            raise InputError(f"is {size!r}; write it like 1280x720", field="--size")
        sides = int(found[1]), int(found[2])
    return View(
        size=sides,
        azimuth=usual.azimuth if azimuth is None else azimuth,
        elevation=usual.elevation if elevation is None else elevation,
    )
