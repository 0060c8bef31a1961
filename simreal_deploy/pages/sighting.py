"""A frame beside what the network saw of it, for the report and the live view alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Singles
from simreal_deploy.pages.chart import Interval
from simreal_deploy.pages.pictures import MAX_SIDE, Picture, extent, shrunk, values_picture
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.policy.images.steps import ChannelsFirst
from simreal_deploy.robot.camera import Pixels

DEPTH_KEY = "In a depth frame, pink is a hole and black is no hit."
CROP_KEY = "The steps crop away what is pale."
FAR_OUTLIERS = 0.02  # of a depth frame, or the horizon would take up the whole scale


class Sighting(NamedTuple):
    """Both are shrunk for a page."""

    frame: Pixels
    seen: Singles
    """(rows, columns) or (rows, columns, 3), in the network's order of channels."""


class Sight:
    """Of one image of a bundle."""

    def __init__(self, spec: ImageSpec, side: int = MAX_SIDE) -> None:
        self.spec = spec
        self._side = side
        self._kept = spec.kept_region()
        cropped = np.ones(spec.camera.shape[:2], bool)
        cropped[self._kept] = False
        self._cropped = shrunk(cropped, side)
        self.is_depth = spec.camera.kind == "depth"
        self.key = " ".join([DEPTH_KEY] * self.is_depth + [CROP_KEY] * bool(cropped.any()))
        self.quality_name = "holes" if self.is_depth else "brightness"

    def quality(self, frame: Pixels) -> float:
        """% of the region that the steps keep: its holes, or for colour its mean brightness."""
        kept = shrunk(frame[self._kept])
        return float(100 * (np.isnan(kept).mean() if self.is_depth else kept.mean() / 255))

    def of(self, frame: Pixels) -> Sighting:
        seen = self.spec.process(frame)
        if any(isinstance(step, ChannelsFirst) for step in self.spec.steps):
            seen = np.moveaxis(seen, 0, -1)
        seen = seen[..., 0] if seen.shape[2:] == (1,) else seen
        return Sighting(shrunk(frame, self._side).copy(), shrunk(seen, self._side).copy())

    def scales(self, sightings: Sequence[Sighting]) -> tuple[Interval, Interval]:
        """Of the frames and of what was seen, so that these sightings can be compared."""
        frames = [each.frame for each in sightings]
        depths = extent(frames, FAR_OUTLIERS) if self.is_depth else (0.0, 255.0)
        return depths, extent(each.seen for each in sightings)

    def pictures(
        self, sighting: Sighting, scales: tuple[Interval, Interval], caption: str = "Frame"
    ) -> list[Picture]:
        frame = Picture(caption, sighting.frame.copy())
        if self.is_depth:
            frame = values_picture(caption, sighting.frame, scales[0], "m")
        frame.colours[self._cropped] = 140 + 0.45 * frame.colours[self._cropped]
        return [frame, values_picture("Network's input", sighting.seen, scales[1])]
