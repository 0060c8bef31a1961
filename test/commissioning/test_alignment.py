"""The real camera here is another simulated one, with its own size and view."""

import math

import numpy as np
import pytest
from support import needs
from support.seeing import seeing_bundle
from typer.testing import CliRunner

from simreal_deploy import InputError, Robot
from simreal_deploy.cli.main import app
from simreal_deploy.commissioning.alignment.ground import Plane, fit_plane, tilt_between
from simreal_deploy.commissioning.alignment.look import Look, pose_log, read_lens
from simreal_deploy.commissioning.alignment.overlay import Aligner
from simreal_deploy.common.opencv import opencv
from simreal_deploy.imaging.fit import lens_of
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.camera import Camera
from simreal_deploy.robot.rotations import from_euler, multiply, rotate
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.world import World

STEPS = [{"step": "invalid", "no_hit": 3}]


def camera(kind, pos, angles, body=None):
    quat = [float(each) for each in from_euler(np.radians(angles))]
    mount = {"body": body, "pos": pos, "quat": quat}
    return {"kind": kind, "width": 32, "height": 24, "fov": [1.0, 0.78], "mount": mount}


HEAD = camera("depth", [0.36, 0, 0.05], [0, 35, 0])
ACROSS = camera("rgb", [0.25, -0.45, 0.25], [0, 15, 100], "world")


def photograph(robot, trained, errors, rise=0.0, world=None):
    """By a wider camera that is turned by `errors` in degrees, and `rise` m higher."""
    mount = trained["mount"]
    quat = multiply(mount["quat"], from_euler(np.radians(errors)))
    moved = mount | {
        "quat": list(map(float, quat)),
        "pos": np.add(mount["pos"], [0, 0, rise]).tolist(),
    }
    size = {"width": 320, "height": 240, "fov": [1.2, 2 * math.atan(0.75 * math.tan(0.6))]}
    real = Camera(**trained | size | {"mount": moved})
    return FrameRenderer.alone(robot, world, 3, "eye", real).render(), lens_of(real)


def compared(robot, trained, image, lens, *, upside_down=False):
    spec = ImageSpec(camera=trained, steps=STEPS if trained["kind"] == "depth" else [])
    joints = dict(zip(robot.joint_names, robot.resting_pose(), strict=True))
    look = Look(image, lens, upside_down, pose_log(robot, joints, None, []))
    return Aligner(robot, "eye", spec).compare(look)


def test_a_depth_cameras_roll_pitch_and_height_are_recovered_among_clutter(go2):
    image, lens = photograph(go2, HEAD, [-2, 4, 0], rise=0.03)
    random = np.random.default_rng(0)
    image *= 1 + 0.005 * random.standard_normal(image.shape)
    image[random.random(image.shape) < 0.2] = np.nan
    image[60:200, 40:130] = 0.3  # a box
    overlay = compared(go2, HEAD, image[::-1, ::-1], lens, upside_down=True)
    assert np.degrees(overlay.angles[:2]) == pytest.approx([-2, 4], abs=0.15)
    assert overlay.height == pytest.approx(0.03, abs=0.003)
    moves = [move.partition(" by")[0] for *_, move in overlay.advice()]
    assert moves == ["roll it clockwise", "tilt it up", "lower it"]


def test_a_wall_is_not_taken_for_the_ground(go2):
    _, lens = photograph(go2, HEAD, [0, 0, 0])
    overlay = compared(go2, HEAD, np.full((240, 320), 0.5, np.float32), lens)
    assert list(overlay.advice()) == []
    assert "no level ground" in overlay.basis


def test_a_camera_that_looks_straight_down_gets_its_pitch_and_yaw():
    turned = np.array(rotate(from_euler(np.radians([0, 0, -3])), [-1.0, 0, 0]))
    angles = tilt_between(Plane(np.array([-1.0, 0, 0]), 1), Plane(turned, 1))
    assert np.degrees(angles) == pytest.approx([np.nan, 0, 3], abs=1e-4, nan_ok=True)


def test_a_strip_fixes_no_plane():
    across = np.linspace(-1, 1, 500)
    strip = np.column_stack([2 + 1e-3 * np.sin(99 * across), across, np.full(500, -1.0)])
    assert fit_plane(strip, np.array([0, 0, 1.0])) is None


def test_a_colour_cameras_rotation_is_recovered_in_another_light(tmp_path):
    needs.opengl()
    appearance = "{textures: 1, light_tilt: 0.8, light_scale: 0.8, distractors: 5}"
    (tmp_path / "world.yaml").write_text(f"format: 1\nappearance: {appearance}")
    robot = Robot.load("so101")
    image, lens = photograph(robot, ACROSS, [3, -2, 5], world=World.load(tmp_path / "world.yaml"))
    overlay = compared(robot, ACROSS, image, lens)
    assert np.degrees(overlay.angles) == pytest.approx([3, -2, 5], abs=0.5)
    moves = [move.partition(" by")[0] for *_, move in overlay.advice()]
    assert moves == ["roll it anticlockwise", "tilt it down", "pan it right"]
    noise = opencv().resize(
        np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8), (320, 240)
    )
    assert list(compared(robot, ACROSS, noise, lens).advice()) == []


def align(*words):
    return CliRunner().invoke(app, ["align", *map(str, words)], catch_exceptions=False)


def test_the_command_reads_a_depth_png_and_writes_a_page(go2, tmp_path):
    bundle = seeing_bundle(tmp_path / "b", go2, {"eye": {"camera": HEAD, "steps": STEPS}})
    image, _ = photograph(go2, HEAD, [0, -3, 0])
    picture = tmp_path / "depth.png"
    opencv().imwrite(str(picture), np.nan_to_num(1e3 * image, posinf=0).round().astype(np.uint16))
    words = (picture, "--policy", bundle, "--robot", "go2", "--fov", math.degrees(1.2))
    said = align(*words, "-o", tmp_path / "page.html").stdout
    assert "tilt it down by 3.0 deg" in said
    assert "standing pose" in said
    assert (tmp_path / "page.html").read_text().count("<img") == 5
    for wrong, message in (
        (["--joints", "elbow"], "is no NAME=RAD"),
        (["--joints", "knee=1"], "--joints: unknown joint 'knee'"),
        (["--watch"], "--watch: is for the live topics"),
        (["--image", "ear"], "unknown image 'ear'"),
    ):
        with pytest.raises(InputError, match=message):
            align(*words, *wrong)


def test_a_calibration_file_gives_the_lens(tmp_path):
    path = tmp_path / "ost.yaml"
    path.write_text(
        "image_width: 640\nimage_height: 480\ndistortion_model: plumb_bob\n"
        "camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 510, 240, 0, 0, 1]}\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [0.1, 0, 0, 0, 0]}\n"
        "projection_matrix: {rows: 3, cols: 4, data: [490, 0, 320, 0, 0, 490, 240, 0, 0, 0, 1, 0]}"
    )
    assert read_lens(path, rectified=False)[:7] == (640, 480, 500, 510, 320, 240, (0.1, 0, 0, 0, 0))
    path.write_text("image_width: 640")
    with pytest.raises(InputError, match=r"ost\.yaml: needs image_width"):
        read_lens(path, rectified=False)
