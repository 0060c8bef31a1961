import math

import numpy as np
import pytest

from simreal_deploy import RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.imaging.flaws import find_flaw
from simreal_deploy.imaging.watcher import FrameWatcher
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.rotations import yawed

PITCH = 0.8
DOWNWARDS = [math.cos(PITCH / 2), 0, math.sin(PITCH / 2), 0]
NOISE = np.random.default_rng(0).random((24, 32, 3))
TEXTURE = (255 * NOISE).astype(np.uint8)
ROUGH = (1 + NOISE[..., 0]).astype(np.float32)


def spec(kind="depth", body=None, **camera):
    mount = {"body": body, "quat": DOWNWARDS}
    camera = {"kind": kind, "width": 32, "height": 24, "fov": [1.2, 1], "mount": mount} | camera
    return parse(ImageSpec, {"camera": camera})


def floor():
    """From 1 m above it, in whole mm."""
    up = spec().camera.rays()[..., 2]
    return (1 / (math.sin(PITCH) - up * math.cos(PITCH))).round(3).astype(np.float32)


def time_to_trip(robot, image, frame, move, delay=0.0):
    """The same frame comes at 50 Hz for 3 s, while `move` sets the state."""
    watcher = FrameWatcher("eye", image, robot)
    state = RobotState.zeros(robot)
    for now in np.arange(0, 3, 0.02):
        move(state, now)
        watcher.offer(frame, now - delay)
        if problem := watcher.check(now, state):
            assert problem.startswith("image eye: it is frozen")
            return now
    return None


def glide(state, now):
    state.base_pos = (0.5 * now, 0, 0)
    state.base_quat = yawed(0.3 * now)


def walk(state, now):
    state.base_pos = (0.5 * now, 0, 0.01 * math.sin(12 * now))


def reach(state, now):
    state.joint_pos[:] = 0.2 * now


def holes(fraction):
    return np.where(NOISE[..., 1] < fraction, np.float32("nan"), ROUGH)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (holes(0.95), "blank"),
        (0 * ROUGH, "blank"),
        (1000 * holes(0.5), "seem to be in mm"),
        (holes(0.5) / 1000, "read as mm"),
        (TEXTURE // 25, "black"),
        (255 - TEXTURE // 60, "white"),
        (np.full((4, 4, 3), (0, 135, 0), np.uint8), "empty buffer"),
    ],
)
def test_a_blank_or_wrongly_scaled_frame_is_named(frame, words):
    assert words in find_flaw(frame).text


@pytest.mark.parametrize(
    "frame",
    [holes(0.8), np.inf * ROUGH, 15 * ROUGH, ROUGH / 25, TEXTURE // 8, 0 * TEXTURE + 90],
)
def test_sky_open_space_dim_light_and_a_plain_wall_are_no_flaws(frame):
    assert find_flaw(frame) is None


def test_only_the_pixels_that_the_steps_keep_are_judged(arm):
    cropped = parse(ImageSpec, spec().model_dump() | {"steps": [{"step": "crop", "top": 12}]})
    watcher = FrameWatcher("eye", cropped, arm)
    frame = ROUGH.copy()
    frame[12:] = np.nan
    watcher.offer(frame, 0.0)
    assert "blank" in watcher.check(0.0)


def test_a_frame_is_late_after_max_age_and_is_kept(arm):
    watcher = FrameWatcher("eye", spec(), arm)
    assert "no frame has come" in watcher.check(0.0)
    watcher.offer(ROUGH, 1.0)
    assert watcher.check(1.29) == ""
    assert "late" in watcher.check(1.31)
    assert watcher.frame is ROUGH
    assert watcher.stamp(1.5) == (0, 0.5)


def test_one_bad_frame_is_skipped_even_at_a_slow_rate_but_two_are_not(arm):
    watcher = FrameWatcher("eye", spec(), arm)
    watcher.offer(ROUGH, 0.0)
    watcher.offer(0 * ROUGH, 0.2)
    assert watcher.check(0.39) == ""
    watcher.offer(0 * ROUGH, 0.4)
    assert "blank" in watcher.check(0.51)
    assert watcher.frame is ROUGH
    watcher.offer(2 * ROUGH, 0.6)
    assert watcher.check(0.6) == ""
    assert (watcher.stamp(0.6), watcher.skipped) == ((1, 0.0), 2)


def test_a_frozen_floor_is_found_within_a_step(walker):
    assert time_to_trip(walker, spec(), floor(), walk) < 0.3


@pytest.mark.parametrize(("kind", "frame"), [("depth", holes(0.3)), ("rgb", TEXTURE)])
def test_a_frozen_wrist_camera_is_found_once_the_arm_moves(arm, kind, frame):
    assert 0.15 < time_to_trip(arm, spec(kind, "lower"), frame, reach) < 0.4


def test_frames_from_before_the_move_do_not_count(arm):
    prompt, delayed = (time_to_trip(arm, spec(body="lower"), ROUGH, reach, d) for d in (0, 0.2))
    assert delayed == pytest.approx(prompt + 0.2)


def test_a_camera_without_a_mount_moves_with_the_base(walker):
    assert time_to_trip(walker, spec("rgb", mount=None), TEXTURE, glide) < 0.3


@pytest.mark.parametrize(
    ("kind", "frame"), [("depth", floor()), ("depth", np.inf * ROUGH), ("rgb", 0 * TEXTURE + 90)]
)
def test_a_noiseless_camera_over_flat_ground_is_not_frozen(walker, kind, frame):
    assert time_to_trip(walker, spec(kind), frame, glide) is None


@pytest.mark.parametrize("camera", [{"body": "world"}, {"body": "base_link"}, {"mount": None}])
def test_a_fixed_camera_on_a_still_scene_is_not_frozen(arm, camera):
    assert time_to_trip(arm, spec(**camera), ROUGH, reach) is None


def test_noise_and_drift_of_a_robot_at_rest_are_no_motion(walker):
    dice = np.random.default_rng(0)

    def rest(state, now):
        state.base_pos = (0, 0, 0.02 * now)
        state.base_quat = yawed(0.02 * now + dice.normal(0, 0.015))

    assert time_to_trip(walker, spec(), ROUGH, rest) is None


def test_an_odometry_that_begins_late_is_no_motion(walker):
    def rest(state, now):
        state.base_pos = (0, 0, 0.7 * (now > 0.1))

    assert time_to_trip(walker, spec(), ROUGH, rest) is None


def test_a_frozen_camera_stays_so_at_rest_until_its_pixels_change(arm):
    watcher = FrameWatcher("eye", spec(body="lower"), arm)
    state = RobotState.zeros(arm)
    for now, angle in enumerate((0, 0, 0.3, 0.3, 0)):
        state.joint_pos[0] = angle
        watcher.offer(ROUGH, now)
        assert ("frozen" in watcher.check(now, state)) == (now >= 3)
    watcher.offer(2 * ROUGH, 5)
    assert watcher.check(5, state) == ""
