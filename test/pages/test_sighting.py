import numpy as np
import pytest

from simreal_deploy.pages.pictures import HOLE, NO_HIT, pictures_html
from simreal_deploy.pages.sighting import Sight
from simreal_deploy.policy.images.spec import ImageSpec


def shown(kind, steps, frame):
    camera = {"kind": kind, "width": frame.shape[1], "height": frame.shape[0]}
    sight = Sight(ImageSpec(camera=camera, steps=steps))
    sighting = sight.of(frame)
    return sight, sight.pictures(sighting, sight.scales([sighting]))


def test_depth_shows_its_holes_and_the_network_its_own_values():
    frame = np.array([[np.nan, np.nan], [np.nan, 1], [np.inf, 2]], np.float32)
    steps = [{"step": "invalid", "no_hit": 4, "holes": 0}, {"step": "crop", "top": 1}]
    sight, (real, seen) = shown("depth", [*steps, "channels_first"], frame)
    assert real.colours[1:, 0].tolist() == [list(HOLE), list(NO_HIT)]
    assert (real.colours[0] >= 140).all()  # cropped away
    assert seen.scale[:2] == (0, 4)
    assert (seen.colours == seen.scale.palette[[[0, 64], [255, 128]]]).all()
    assert sight.quality(frame) == 25


def test_swapped_channels_are_shown_as_the_network_gets_them():
    frame = np.zeros((3, 3, 3), np.uint8)
    frame[..., 0] = 255
    steps = [{"step": "channels", "order": "bgr"}, {"step": "rescale", "range": [0, 255]}]
    sight, (real, seen) = shown("rgb", [*steps, "channels_first"], frame)
    assert (real.colours[1, 1].tolist(), seen.colours[1, 1].tolist()) == ([255, 0, 0], [0, 0, 255])
    assert sight.quality(frame) == pytest.approx(100 / 3)


def test_a_large_noisy_frame_makes_a_small_page():
    frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    assert len(pictures_html(shown("rgb", [], frame)[1])) < 150_000
