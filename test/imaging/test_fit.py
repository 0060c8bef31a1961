from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simreal_deploy import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.imaging.fit import Fit, lens_of, within_range
from simreal_deploy.imaging.lens import Lens, is_rectified
from simreal_deploy.policy.images.spec import ImageSpec

REAL = Lens(320, 240, 160.0, 160.0, 150.0, 125.0)


def spec(kind="depth", steps=(), **camera):
    camera = {"kind": kind, "width": 32, "height": 32, "fov": [1.0, 1.0]} | camera
    return parse(ImageSpec, {"camera": camera, "steps": list(steps)})


def scene(right, down):
    """Tells every ray from its mirror images."""
    return 2.0 + right + 0.5 * down


def seen_by(lens):
    """With the distortion undone by iteration, and not by OpenCV."""
    rows, columns = np.indices((lens.height, lens.width))
    bent = np.array([(columns - lens.cx) / lens.fx, (rows - lens.cy) / lens.fy])
    ray = bent
    radius = np.hypot(*bent) + 1e-12
    if lens.fisheye:
        ray = bent * np.tan(radius) / radius
    elif lens.distortion:
        for _ in range(30):
            ray = bent / (1 + lens.distortion[0] * (ray**2).sum(axis=0))
    return scene(*ray).astype(np.float32)


def fitted(wanted, image, lens, **options):
    return Fit(wanted, image.shape, lens, **options)(image)


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("kind", ["depth", "rgb"])
@pytest.mark.parametrize(
    "lens",
    [
        REAL,
        REAL._replace(distortion=(0.1, 0, 0, 0, 0)),
        REAL._replace(distortion=(0.0, 0, 0, 0), fisheye=True),
    ],
)
def test_each_pixel_shows_the_ray_that_training_saw_there(lens, kind, upside_down):
    wanted = spec(kind, centre=[0.45, 0.5])
    _, left, up = np.moveaxis(wanted.camera.rays(), -1, 0)
    truth = scene(left, up) if upside_down else scene(-left, -up)
    image = seen_by(lens)
    if kind == "rgb":
        image = np.dstack([(80 * image).clip(0, 255).round().astype(np.uint8)] * 3)
    frame = fitted(wanted, image, lens, upside_down=upside_down)
    assert frame.dtype == wanted.camera.dtype
    assert_allclose(frame[..., 1] / 80 if kind == "rgb" else frame, truth, atol=0.009)


def test_neither_holes_nor_edges_make_new_depths():
    dice = np.random.default_rng(0)
    image = np.where(seen_by(REAL) > 2, 3, 1).astype(np.float32)
    image[dice.random(image.shape) < 0.2] = np.nan
    image[:60] = np.nan
    image[200:] = np.inf
    frame = fitted(spec(), image, REAL)
    assert np.isnan(frame[0]).all()
    assert np.isposinf(frame[-1]).all()
    assert set(frame[5:-4].ravel()) == {1, 3}


def test_fine_colour_is_averaged_and_not_sampled():
    stripes = np.zeros((240, 320, 3), np.uint8)
    stripes[:, ::2] = 200
    assert_allclose(fitted(spec("rgb", width=32, height=24, fov=None), stripes, None), 100, atol=1)


def test_trainings_own_camera_is_left_as_it_is():
    wanted = spec()
    image = np.random.default_rng(0).random((32, 32), np.float32)
    assert_array_equal(fitted(wanted, image, lens_of(wanted.camera)), image)


def test_an_image_that_is_only_scaled_is_turned_too():
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    frame = fitted(spec("rgb", width=2, height=1, fov=None), image, None, upside_down=True)
    assert_allclose(frame[..., 0], [[13.5, 7.5]], atol=0.5)


def test_a_view_must_cover_only_what_the_steps_keep():
    with pytest.raises(InputError, match=r"sees 89.9 by 73.7 degrees, too little down.*85.9"):
        Fit(spec(fov=[1.0, 1.5]), (240, 320), REAL)
    crop = {"step": "crop", "top": 4, "bottom": 4}
    assert fitted(spec(steps=[crop], fov=[1.0, 1.5]), seen_by(REAL), REAL).shape == (32, 32)


def test_an_upside_down_camera_must_cover_the_other_side():
    low = REAL._replace(cy=20.0)
    lower_half = spec(steps=[{"step": "crop", "top": 16}])
    Fit(lower_half, (240, 320), low)
    with pytest.raises(InputError, match="too little down"):
        Fit(lower_half, (240, 320), low, upside_down=True)


@pytest.mark.parametrize(
    ("wanted", "shape", "lens", "words"),
    [
        (spec(fov=None), (240, 320), None, "another aspect ratio"),
        (spec(), (240, 320), None, "no CameraInfo"),
        (spec(), (480, 640), REAL, "CameraInfo is for 320 x 240"),
        (spec(), (240, 320, 3), REAL, "is rgb, but the policy needs depth"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(wanted, shape, lens, words):
    with pytest.raises(InputError, match=words):
        Fit(wanted, shape, lens)


def test_beyond_far_is_no_hit():
    frame = np.array([[1, 3, np.nan]], np.float32)
    assert_array_equal(within_range(frame, spec(far=2).camera), [[1, np.inf, np.nan]])


def info(**fields):
    whole = {
        "width": 640,
        "height": 480,
        "k": [400, 0, 319.5, 0, 400, 239.5, 0, 0, 1],
        "p": [380, 0, 300, 0, 0, 380, 200, 0, 0, 0, 1, 0],
        "d": [0.1, 0, 0, 0, 0],
        "distortion_model": "plumb_bob",
        "binning_x": 0,
        "binning_y": 0,
        "roi": SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
    }
    return SimpleNamespace(**whole | fields)


def test_camera_info_is_taken_to_the_region_and_its_binning():
    roi = SimpleNamespace(x_offset=120, y_offset=40, width=400, height=200)
    lens = Lens.of(info(roi=roi, binning_x=2, binning_y=4))
    assert lens == (200, 50, 200, 100, 99.5, 49.5, (0.1, 0, 0, 0, 0), False)


def test_a_rectified_image_follows_the_projection():
    assert is_rectified("/camera/depth/image_rect_raw")
    assert not is_rectified("/direct/image_raw")
    assert Lens.of(info(), rectified=True) == Lens(640, 480, 380, 380, 300, 200)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"k": [0] * 9}, "calibrate"),
        ({"distortion_model": "other"}, "unknown distortion"),
        ({"d": [0.1]}, "1 coefficients"),
    ],
)
def test_camera_info_that_says_too_little_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        Lens.of(info(**fields))
