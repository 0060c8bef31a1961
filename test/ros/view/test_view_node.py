"""The page, with a run behind it."""

import contextlib
import importlib.util
import json
import re
import sys
import time

import numpy as np
import pytest
from support import bench, browser, needs, robots
from support.bundles import write_bundle
from support.cases import Case
from support.stack import WAIT_TIMEOUT

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.ros.stack import Stack

needs.module("rclpy")
needs.module("viser")

import msgspec  # noqa: E402
import viser  # noqa: E402
import zstandard  # noqa: E402
from geometry_msgs.msg import Twist, TwistStamped  # noqa: E402
from websockets.sync.client import connect  # noqa: E402

VIEW = ("--view", "--view-port", 0)
SCENE = {"x": 370, "y": 200, "width": 300, "height": 300}  # px, between the panels
TWIST = {"kind": "twist", "ranges": {"vx": [-1, 1]}}


def address(run):
    run.operator.wait(lambda: "ssh -L" in run.output)
    return re.search(r"the view is at http://(\S+)", run.output)[1]


class Page:
    """Speaks the page's protocols without a browser, so it can use controls that are hidden."""

    def __init__(self, run):
        protocols = [f"viser-v{viser.__version__}"]
        self.link = connect(
            f"ws://{address(run)}", subprotocols=protocols, proxy=None, max_queue=None
        )
        self.channel = connect(f"ws://{address(run)}controls", proxy=None, max_queue=None)
        self.status = {}
        self._controls = {}
        self._unread = ""
        self.see("Follow the robot")
        self._send(
            type="ViewerCameraMessage",
            **dict.fromkeys(("position", "look_at", "up_direction"), (0, 0, 1)),
            **dict.fromkeys(("fov", "near", "far", "image_height", "image_width"), 1),
            wxyz=(1, 0, 0, 0),
        )

    def _send(self, **message):
        self.link.send(msgspec.msgpack.encode(message))

    def order(self, action, **more):
        self.channel.send(json.dumps({"action": action, **more}))

    def see(self, text):
        deadline = time.monotonic() + WAIT_TIMEOUT
        while text not in self._unread + str(self.status):
            assert time.monotonic() < deadline, self.status
            with contextlib.suppress(TimeoutError):
                self.status = json.loads(self.channel.recv(0))
                continue
            with contextlib.suppress(TimeoutError):
                self._take(self.link.recv(0.05))

    def _take(self, data):
        packed = data[16 : 16 + int.from_bytes(data[8:16], "little")]
        messages = msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]
        self._unread = str(messages)
        for each in messages:
            if "label" in each.get("props", ()):
                self._controls[each["props"]["label"]] = each["uuid"]

    def use(self, label, value=True):
        while label not in self._controls:
            self._take(self.link.recv(WAIT_TIMEOUT))
        self._send(type="GuiUpdateMessage", uuid=self._controls[label], updates={"value": value})


@pytest.mark.slow
@pytest.mark.realtime
def test_the_robot_moves_on_screen_and_the_stop_button_stops_it(start):
    words = ("--policy", "two_link_wave", "--robot", "two_link_arm", "--lockstep")
    with browser.chromium() as context:
        run = start(*words, *VIEW)  # in lockstep, a browser that takes both cores trips nothing
        page = context.new_page()
        where = address(run)
        page.goto(f"http://{where}")
        # The first picture takes long without a GPU, and longer beside a run at full speed.
        run.operator.wait(lambda: np.ptp(browser.pixels(page, clip=SCENE)) > 100)
        run.operator.call_when_ready("stand")
        run.operator.call_when_ready("start")
        page.get_by_text("run · two_link_wave").wait_for()

        def moves():
            before = browser.pixels(page, clip=SCENE)
            run.operator.pause(0.3)
            return (np.abs(browser.pixels(page, clip=SCENE) - before).max(axis=2) > 40).sum() > 200

        for _ in range(2):  # more than a mesh that appears late
            run.operator.wait(moves)
        page.get_by_role("button", name="Stop", exact=True).click()
        run.operator.reach("passive")
        page.get_by_text("stop: done").wait_for()
        run.operator.wait(lambda: not moves())
        assert context.asked
        host = where.partition("/")[0]
        assert all(re.match(f"(blob:)?(http|ws)://{host}/", each) for each in context.asked)

        page.set_viewport_size({"width": 390, "height": 760})
        stop = page.get_by_role("button", name="Emergency stop")
        assert stop.bounding_box()["height"] >= 44
        assert stop.evaluate("button => !button.closest('#root')")  # no panel can hide it
        stop.click()
        run.operator.reach("fault")
        run.operator.call_when_ready("reset")

        run.child("view_node").kill()
        run.operator.wait(lambda: "view_node ended" in run.output)
        assert run.operator.call("stand").success


@pytest.mark.slow
@pytest.mark.realtime
def test_a_page_changes_modes_and_steers_until_it_closes(start, tmp_path):
    robot = robots.write_robot(tmp_path / "r", robots.ARM, guard={"stand_time": 0.2})
    bundle = write_bundle(tmp_path / "walk", robot, ["command"], 3, command=TWIST, rate=5)
    words = ("--policy", bundle, "--policy", f"trot={bundle}", "--robot", robot.path, "--start")
    words += ("--command", "0.5,0,0")
    run = start(*words, *VIEW, "--lockstep", "--stamped-cmd-vel", "--namespace=a", namespace="a")
    operator = run.operator
    sent = []
    page = Page(run)
    operator.node.create_subscription(TwistStamped, "cmd_vel", lambda m: sent.append(m.twist), 99)
    page.see("run · walk")
    page.see("Servo rate")
    page.see("'twist': [0.5, 0.0, 0.0]")
    page.use("Mode", "Start")
    page.see("start refused: ")
    page.use("Switch to trot")
    page.see("run · trot")
    assert not sent
    page.order("steer", axis=0, value=7.0)
    operator.wait(lambda: len(sent) > 3)
    assert {each.linear.x for each in sent} == {1.0}
    page.channel.close()
    operator.wait(lambda: [each.linear.x for each in sent[-3:]] == [0, 0, 0])
    count = len(sent)
    operator.wait(lambda: not operator.node.count_subscribers("joint_states"))
    operator.pause(0.6)
    assert len(sent) == count

    page = Page(run)
    page.order("estop")
    page.see("estop: an operator called estop")
    run.child("nodes.robot_node").suspend()
    page.see("Robot silent for")
    page.use("Mode", "Reset")
    page.see("reset refused: until the robot is heard")


@pytest.mark.slow
@pytest.mark.realtime
def test_a_page_hoists_a_stopped_biped(start, tmp_path):
    case = Case("unitree_rl_lab_g1")
    import_policy(case.source, case.robot, tmp_path / "walk")
    words = ("--policy", tmp_path / "walk", "--robot", case.robot.path, "--start", "--lockstep")
    run = start(*words, *VIEW)
    page = Page(run)
    page.see("run · walk")
    page.use("Release")
    page.see("release needs mode stopping")
    page.order("stop")
    page.see("stopping · walk")
    page.use("Gantry", "Hoist")
    run.operator.reach("passive")


@pytest.mark.slow
@pytest.mark.realtime
def test_on_hardware_only_the_stops_work(start, tmp_path):
    robot = bench.write_arm(tmp_path / "arm", safe_state="damping")
    bundle = write_bundle(tmp_path / "walk", robot, ["command"], 3, command=TWIST, rate=2)
    words = ("--policy", bundle, "--policy", f"trot={bundle}", "--robot", robot.path)
    run = start(*words, "--driver", "bench", *VIEW, environment=bench.install(tmp_path / "site"))
    operator = run.operator
    sent = []
    page = Page(run)
    operator.node.create_subscription(Twist, "cmd_vel", sent.append, 10)
    active = operator.listen("ACTIVE_POLICY")

    def refused(label, value, service, mode):
        operator.reach(mode)
        page.use(label, value)
        page.see(f"{service} refused: on hardware this page can only watch and stop")
        operator.pause(0.2)
        assert operator.mode == mode

    page.see("bench driver")
    refused("Mode", "Stand", "stand", "passive")
    operator.call_when_ready("stand")
    refused("Mode", "Start", "start", "stand")
    operator.call_when_ready("start")
    page.see("run · walk")
    page.order("steer", axis=0, value=0.5)
    page.order("zero")
    refused("Switch to trot", True, "switch/trot", "run")
    assert active[-1].data == "walk"
    page.order("stop")
    operator.reach("passive")
    operator.wait(lambda: not bench.last_command(robot).kp.any())
    page.order("estop")
    refused("Mode", "Reset", "reset", "fault")
    assert not sent


@pytest.mark.slow
@pytest.mark.realtime
def test_without_a_robot_it_can_only_stop(start):
    program = (sys.executable, "-m", "simreal_deploy.ros.nodes.view_node", "--ros-args")
    page = Page(start("-p", "robot:=go2", "-p", "view_port:=0", program=program))
    page.use("Mode", "Stand")
    page.see("stand refused: until the robot is heard")
    page.order("stop")
    page.see("stop was not sent: robot_node cannot be reached")


def test_a_bad_port_a_weak_token_and_a_missing_viser_are_refused_up_front(monkeypatch):
    given = {"policy": "two_link_wave", "robot": "two_link_arm", "view": True, "namespace": "none"}
    with pytest.raises(InputError, match="view_port: is 70000"):
        Stack(**given, view_port=70000).plan()
    monkeypatch.setenv("SIMREAL_VIEW_TOKEN", "1234")
    with pytest.raises(InputError, match="SIMREAL_VIEW_TOKEN: must be"):
        Stack(**given).plan()
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "viser" else find(name)
    )
    with pytest.raises(InputError, match="`view` extra"):
        Stack(**given).plan()
