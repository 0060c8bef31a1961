import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import needs

from simreal_deploy import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.policy.images.spec import ImageSpec

NAN, INF = math.nan, math.inf
VALID = {"step": "invalid", "no_hit": 3}
BICUBIC = {"step": "resize", "width": 8, "height": 8, "method": "bicubic"}


def spec(shape, *steps, **camera):
    kind = "rgb" if len(shape) == 3 else "depth"
    camera = {"kind": kind, "height": shape[0], "width": shape[1]} | camera
    return parse(ImageSpec, {"camera": camera, "steps": list(steps)})


def process(frame, *steps, **camera):
    frame = np.array(frame, np.uint8 if np.ndim(frame) == 3 else np.float32)
    before = frame.copy()
    image = spec(frame.shape, *steps, **camera).process(frame)
    assert_array_equal(frame, before)
    assert image.dtype == np.float32
    return image


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        ({"step": "crop", "top": 1, "right": 1}, [[4, 8]]),
        ({"step": "crop", "bottom": 1, "left": 2}, [[3]]),
        ({"step": "flip", "left_right": True}, [[3, 2, 1], [16, 8, 4]]),
        ({"step": "flip", "up_down": True}, [[4, 8, 16], [1, 2, 3]]),
        ({"step": "clip", "range": [2, 5]}, [[2, 2, 3], [4, 5, 5]]),
        ({"step": "rescale", "range": [2, 4], "to": [-1, 0]}, [[-1.5, -1, -0.5], [0, 2, 6]]),
        ({"step": "normalise", "mean": 2, "std": 2}, [[-0.5, 0, 0.5], [1, 3, 7]]),
        ("log2", [[0, 1, math.log2(3)], [2, 3, 4]]),
        ("tanh", np.tanh([[1, 2, 3], [4, 8, 16]])),
        ("channels_first", [[[1, 2, 3], [4, 8, 16]]]),
    ],
)
def test_each_step_on_depth(step, wanted):
    assert_allclose(process([[1, 2, 3], [4, 8, 16]], step), wanted, rtol=1e-6)


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        ({"step": "channels", "order": "bgr"}, [[[30, 20, 10], [90, 60, 30]]]),
        ("channels_first", [[[10, 30]], [[20, 60]], [[30, 90]]]),
        ("grey", [[18.15, 54.45]]),
        ({"step": "normalise", "mean": "image"}, [[[-10, -20, -30], [10, 20, 30]]]),
        (
            {"step": "normalise", "mean": [10, 0, 0], "std": [1, 2, 3]},
            [[[0, 10, 10], [20, 30, 30]]],
        ),
    ],
)
def test_each_step_on_colour(step, wanted):
    assert_allclose(process([[[10, 20, 30], [30, 60, 90]]], step), wanted, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, [1, 1, 9, 0.1, 2, 2]),
        ({"holes": 0}, [0, 1, 9, 0.1, 2, 0]),
        ({"holes": 5, "below": 0.2}, [5, 1, 9, 5, 2, 5]),
        ({"holes": 5, "below": 0.2, "no_hit": 0}, [5, 1, 0, 5, 2, 5]),
    ],
)
def test_holes_and_misses_get_their_own_values(settings, wanted):
    step = {"step": "invalid", "no_hit": 9} | settings
    assert_allclose(process([[NAN, 1, INF, 0.1, 2, -INF]], step), [wanted])


def test_a_wall_is_further_along_an_outer_ray():
    fov = [2 * math.atan(1.5), 2 * math.atan(0.5)]  # a focal length of one pixel
    assert_allclose(process([[2, 2, 2]], "ray_distance", fov=fov), [[8**0.5, 2, 8**0.5]], rtol=1e-6)


def test_the_order_of_the_steps_counts():
    blur = {"step": "blur", "size": 3, "sigma": 1}
    clip = {"step": "clip", "range": [0, 2]}
    side = math.exp(-0.5) / (1 + 2 * math.exp(-0.5))
    assert_allclose(process([[0, 0, 5]] * 3, clip, blur)[1], [0, 2 * side, 2 - 4 * side], rtol=1e-5)
    assert_allclose(process([[0, 0, 5]] * 3, blur, clip)[1], [0, 5 * side, 2], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("nearest", {"mode": "nearest"}),
        ("nearest_exact", {"mode": "nearest-exact"}),
        ("bilinear", {"mode": "bilinear"}),
        ("bilinear_aligned", {"mode": "bilinear", "align_corners": True}),
        ("bilinear_antialias", {"mode": "bilinear", "antialias": True}),
        ("bicubic", {"mode": "bicubic"}),
        ("bicubic_antialias", {"mode": "bicubic", "antialias": True}),
        ("adaptive_average", {"mode": "area"}),
    ],
)
def test_resizing_gives_torchs_numbers(method, options):
    needs.module("torch")
    import torch

    random = np.random.default_rng(0)
    for shape, size in [((58, 98), (58, 87)), ((23, 44), (18, 32)), ((12, 16, 3), (27, 7))]:
        frame = random.integers(256, size=shape)
        planes = torch.tensor(np.atleast_3d(frame)).permute(2, 0, 1)[None].float()
        wanted = torch.nn.functional.interpolate(planes, size, **options)[0]
        step = {"step": "resize", "height": size[0], "width": size[1], "method": method}
        assert_allclose(process(frame, step, "channels_first"), wanted.numpy(), atol=255 * 2e-5)


def test_the_region_that_the_steps_keep():
    half = {"step": "resize", "width": 32, "height": 18, "method": "area"}
    steps = {"step": "crop", "top": 18}, {"step": "flip", "left_right": True}, half
    image = spec((36, 64), *steps, {"step": "crop", "left": 16})
    assert image.kept_region() == (slice(18, 36), slice(0, 32))
    assert spec((96, 128), half).kept_region() == (slice(0, 96), slice(0, 128))
    assert spec((9, 16), half).kept_region() == (slice(0, 9), slice(0, 16))


@pytest.mark.parametrize(
    ("shape", "steps", "words"),
    [
        ((4, 4), [{"step": "clip", "range": [0, 2]}], r"steps: .* add \{step: invalid"),
        ((4, 4), [{"step": "invalid", "no_hit": 0}, "log2"], "steps: .* no finite value"),
        ((4, 4), [VALID, {"step": "rescale", "range": [5, 0]}, "log2"], "a pixel of 1000; clip"),
        ((4, 4), [VALID, BICUBIC, "log2"], "no finite value for an edge"),
        ((4, 4), [{"step": "crop", "top": 4}], r"steps\[0\]: leaves nothing of 4 x 4"),
        ((4, 4), ["normalize"], "unknown step 'normalize'.*normalise"),
        ((4, 4), [{"step": "blur", "size": 2, "sigma": 1}], "must be odd"),
        ((4, 4), [{"step": "resize", "width": 2, "height": 2}], "method: is missing"),
        ((4, 4, 3), ["channels_first", "grey"], "move `channels_first` to the end"),
        ((4, 4, 3), [{"step": "normalise", "std": [1, 2]}], "std: has 2 values for 3 channels"),
        ((4, 4, 3), [{"step": "invalid", "no_hit": 0}], "is for a depth camera"),
    ],
)
def test_wrong_steps_are_refused(shape, steps, words):
    with pytest.raises(InputError, match=words):
        spec(shape, *steps).processed_shape()


def test_a_field_of_view_in_degrees_is_refused():
    with pytest.raises(InputError, match=r"camera\.fov\[0\]: .* 87 degrees are 1\.5184"):
        spec((4, 4), fov=[87, 58])
