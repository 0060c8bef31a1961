import pytest
from support.bundles import write_bundle
from support.robots import ARM, write_robot

from simreal_deploy import InputError, Policy
from simreal_deploy.ros.cameras.sources import (
    check_cameras,
    parse_cameras,
    real_sources,
    staged_sources,
)

BUNDLE = {"topic": "/b/image", "camera_info": "/b/optics"}


def policy(folder, own=None, **image):
    robot = write_robot(folder / "arm", ARM, cameras={"eye": own or {}})
    images = {"eye": {"camera": {"kind": "rgb", "width": 1, "height": 1}, **image}}
    terms = [{"term": "image", "image": "eye"}]
    return Policy.load(write_bundle(folder / "b", robot, terms, 3, images=images), robot)


@pytest.mark.parametrize(
    ("option", "own", "image", "topics"),
    [
        ("", {}, {}, ("eye/image", "eye/camera_info")),
        ("eye", {}, BUNDLE, ("/b/image", "/b/optics")),
        ("", {"camera_info": "/r/optics"}, BUNDLE, ("/b/image", "/r/optics")),
        ("", {"topic": "/r/image/compressed"}, BUNDLE, ("/r/image/compressed", "/r/camera_info")),
        ("eye=/o/image", {"topic": "/r/image"}, BUNDLE, ("/o/image", "/o/camera_info")),
        ("eye=/b/image", {}, BUNDLE, ("/b/image", "/b/optics")),
    ],
)
def test_the_option_beats_the_robot_file_and_that_the_bundle(tmp_path, option, own, image, topics):
    (source,) = real_sources(policy(tmp_path, own, **image), parse_cameras(option))
    assert (source.topic, source.info_topic) == topics


def test_a_simulated_camera_keeps_off_the_real_topic_and_its_settings(tmp_path):
    own = {"topic": "/d435/image/compressed", "upside_down": True}
    (real,) = real_sources(policy(tmp_path, own), {})
    assert real.describe().endswith("only scaled, upside_down: true")
    simulated = real.in_simulation("/left", "")
    assert (simulated.topic, simulated.settings.upside_down) == ("/left/sim/d435/image", False)
    assert real.in_simulation("/", "climb").info_topic == "/sim/climb/d435/camera_info"


@pytest.mark.parametrize(
    ("option", "words"), [("eyes=/a", "did you mean 'eye'"), ("eye=/a-b", "no ROS name")]
)
def test_a_wrong_option_is_refused(tmp_path, option, words):
    with pytest.raises(InputError, match=f"camera: .*{words}"):
        check_cameras([policy(tmp_path)], option)


def test_two_simulated_cameras_never_share_their_camera_info(tmp_path):
    camera = {"kind": "rgb", "width": 1, "height": 1, "fov": [1, 1], "mount": {}}
    (left,) = real_sources(policy(tmp_path, camera=camera, topic="/head/left"), {})
    both = [left, left._replace(name="other", topic="/head/right")]
    topics = [each.info_topic for each in staged_sources(both, {}, "/", "")]
    assert topics == ["/sim/eye/camera_info", "/sim/other/camera_info"]
    topics = [each.topic for each in staged_sources(both, {"other"}, "/", "")]
    assert topics == ["/sim/head/left", "/head/right"]


def test_settings_under_a_misspelt_name_are_not_passed_over_in_silence(tmp_path):
    seeing = policy(tmp_path)
    assert check_cameras([seeing], "") == []
    robot = write_robot(tmp_path / "other", ARM, cameras={"eyes": {"upside_down": True}})
    (note,) = check_cameras([Policy.load(seeing.bundle.folder, robot)], "")
    assert "cameras.eyes is of no image, and does not apply to eye" in note
