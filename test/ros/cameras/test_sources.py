import pytest
from support.bundles import write_bundle
from support.robots import ARM, write_robot

from simreal_deploy import InputError, Policy
from simreal_deploy.ros.cameras.sources import check_cameras, parse_cameras, real_sources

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
