"""A policy's cameras in lockstep, with the test as the servo process."""

import select
import threading
import uuid

import pytest
from support import needs
from support.bundles import write_bundle
from support.robots import ARM, write_robot
from support.stack import new_domain

from simreal_deploy import Policy, RobotState
from simreal_deploy.common.byte_ring import RingWriter
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.ros.cameras.handover import Ready
from simreal_deploy.ros.config.claim import servo_address
from simreal_deploy.ros.policy.cameras import PolicyCameras
from simreal_deploy.servo.messages import Scene, WantScene
from simreal_deploy.servo.payloads import RobotInfo

needs.module("rclpy")

# The wall is 0.5 m behind the arm, and slides.
WALL = '<body mocap="true" pos="-1 0 0"><geom type="box" size="0.5 9 9" contype="0"/></body>'
MOUNT = {"body": "base_link", "pos": [0, 0, 0.2], "quat": [0, 0, 0, 1]}
CAMERA = {"kind": "depth", "width": 1, "height": 1, "fov": [1, 1], "rate": 25, "mount": MOUNT}


def seeing(folder):
    robot = write_robot(folder / "arm", ARM.replace("</worldbody>", WALL + "</worldbody>"))
    images = {"eye": {"camera": CAMERA, "steps": [{"step": "invalid", "no_hit": 9}]}}
    terms = [{"term": "image", "image": "eye"}]
    return Policy.load(write_bundle(folder / "b", robot, terms, 1, images=images), robot)


def test_frames_keep_the_simulations_time_and_a_lost_renderer_is_a_problem(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(new_domain()))
    policy = seeing(tmp_path)
    (world := tmp_path / "world.yaml").write_text("format: 1\ncamera: {delay: 0.03}")
    interface = RobotInterface.of(policy.robot, world=str(world))
    namespace = f"n{uuid.uuid4().hex}"
    cameras = PolicyCameras(policy, "", namespace, "", print)
    links = []

    def serve():
        listener.setblocking(True)
        links.append(Link.accept(listener))
        links[0].expect(WantScene, 60, "the cameras")
        links[0].send(Scene(interface.config), descriptor=interface.share_snapshots())

    with Link.listen(servo_address(namespace)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        lines = cameras.connect(RobotInfo(simulated=True, lockstep=True))
    assert lines == [f"image eye is simulated, on /{namespace}/sim/eye/image"]
    state = RobotState.zeros(policy.robot)
    seen = []
    for tick in range(61):  # of 2 ms, in each of which the wall retreats by 2 mm
        interface.driver.plant.batch.bind("mocap_pos")[0, 0, 0] = -1 - 0.002 * tick
        interface.read(state, 0.002 * tick)
        if tick % 10 == 0:
            cameras.show(state, fresh=not tick, running=True)
            seen += [state.inputs["eye"].item(), state.stamps["eye"].age]
    assert seen[4:] == pytest.approx([0.5, 0.04, 0.5, 0.06, 0.54, 0.04, 0.54, 0.06, 0.58, 0.04])
    assert cameras.problem() == ""
    links[0].close()
    select.select(cameras.links, (), (), 60)
    state.time += 0.3
    cameras.show(state, fresh=False, running=True)
    assert "the process that brings its frames has ended" in cameras.problem()
    assert state.inputs["eye"].item() == pytest.approx(0.58)


def test_a_camera_has_to_stay_good_before_its_problem_is_over(tmp_path):
    cameras = PolicyCameras(policy := seeing(tmp_path), "", "", "", print)
    good = []
    for now in (0.0, 0.2, 0.4, 0.6):
        cameras._now = lambda name, now=now: now
        if now:
            cameras._watchers["eye"].offer(policy.images["eye"].camera.plain_frame(), now)
        good.append(not cameras.problem())
    assert good == [False, False, False, True]


def test_camera_info_follows_a_remapped_image_unless_it_is_remapped_too(tmp_path):
    cameras = PolicyCameras(seeing(tmp_path), "", "", "", print)
    cameras.resolve({"eye/image": "/d435/image", "eye/camera_info": "/eye/camera_info"}, set())
    assert cameras.topics == ["/d435/image", "/d435/camera_info"]
    cameras.resolve({"/d435/image": "/a", "/d435/camera_info": "/b"}, {"/d435/camera_info"})
    assert cameras.topics == ["/a", "/b"]


def test_a_process_that_has_ended_is_started_again_for_the_next_robot(tmp_path, monkeypatch):
    ends = []

    def spawn(module):
        ours, theirs = map(Link, Link.ends())
        ends.append(theirs)
        theirs.send(Ready(), descriptor=RingWriter(8).descriptor)
        return ours, None

    monkeypatch.setattr(Link, "spawn", spawn)
    cameras = PolicyCameras(seeing(tmp_path), "", "", "", print)
    assert cameras.connect(RobotInfo())
    assert not cameras.connect(RobotInfo())
    ends[0].close()
    cameras.take(cameras.links)
    assert "has ended" in cameras.problem()
    assert cameras.connect(RobotInfo())
    assert (len(ends), len(cameras.links)) == (2, 1)
