"""The buttons and readings beside the scene."""

import functools
import queue
from collections.abc import Callable
from typing import Any

import numpy as np
import viser

from simreal_deploy.common.arrays import Floats
from simreal_deploy.pages import pictures
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.view import readouts
from simreal_deploy.ros.view.controls import Controls
from simreal_deploy.ros.view.feed import Feed
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo.messages import SWITCH


class Panel:
    """viser calls back in a thread of its own. What a user does waits in a queue for `act`."""

    def __init__(self, gui: viser.GuiApi, robot: Robot, feed: Feed, controls: Controls) -> None:
        self._gui = gui
        self._robot = robot
        self._feed = feed
        self._controls = controls
        self._actions: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        gui.configure_theme(
            control_layout="fixed", control_width="medium", show_logo=False, show_share_button=False
        )
        gui.add_html(f"{readouts.STYLE}<style>{pictures.STYLE}</style>")
        self._about = gui.add_html("")
        self._modes = gui.add_button_group("Mode", ("Stand", "Start", "Reset"), visible=False)
        self._modes.on_click(self._on_mode)
        self._gantry = gui.add_button_group("Gantry", ("Lower", "Slacken", "Hoist"), visible=False)
        self._gantry.on_click(self._on_gantry)
        self._release = self._button("Release", "release", color="gray", visible=False)
        self._errors = gui.add_html("")
        self._policies = gui.add_folder("Policies", visible=False)
        self._switches: dict[str, viser.GuiButtonHandle] = {}
        self._steering = gui.add_folder("Command", visible=False)
        with self._steering:
            gui.add_html(readouts.command())
        self._cameras = gui.add_folder("Camera", visible=False)
        with self._cameras:
            self._sight = gui.add_html("")
        self._twins = gui.add_folder("Twin", visible=False)
        with self._twins:
            self.beside = gui.add_checkbox("Beside the robot", True)
            self._twin = gui.add_html("")
        with gui.add_folder("Timing"):
            self._timing = gui.add_html("")
        self.follow = gui.add_checkbox("Follow the robot", True, visible=robot.floating)
        # Apart, so that scrolling through a humanoid's joints does not take the buttons away.
        joints = gui.add_panel()
        with joints.add_tab("Joints"):
            self._joints = gui.add_html("")
        joints.dock_left()
        joints.set_width(360)

    def _queued(self, action: Callable[[], None]) -> Callable[[Any], Any]:
        async def put(_: Any) -> None:  # viser keeps coroutines in order, but not functions
            self._actions.put(action)

        return put

    def _button(self, label: str, service: str, **looks: Any) -> viser.GuiButtonHandle:
        button = self._gui.add_button(label, **looks)
        button.on_click(self._queued(functools.partial(self._controls.request, service)))
        return button

    async def _on_mode(self, event: Any) -> None:
        self._actions.put(functools.partial(self._controls.request, event.target.value.lower()))

    async def _on_gantry(self, event: Any) -> None:
        service = f"gantry/{event.target.value.lower()}"
        self._actions.put(functools.partial(self._controls.request, service))

    def act(self) -> None:
        while not self._actions.empty():
            self._actions.get()()

    def refresh(self, gap: Floats | None, sight: str = "") -> None:
        """`gap` is a twin's corrective torques, and `sight` the HTML of what the policy sees."""
        feed = self._feed
        controls = self._controls
        robot = self._robot
        about = [f"{feed.driver} driver"] if feed.driver else []
        about.append(feed.kind if feed.kind not in ("", "hardware") else controls.lock)
        if not feed.same_joints:
            about.append("robot_node has another robot file")
        self._about.content = readouts.about("; ".join(about))
        reports = feed.reports()
        active = feed.mode in (Mode.STAND.value, Mode.RUN.value, Mode.STOPPING.value)
        self._errors.content = readouts.errors(reports)
        limits = np.asarray(robot.max_torque * (feed.first_run if active else 1.0))
        self._joints.content = readouts.joints(
            robot, feed.peak_torque(), limits, reports.get("motors"), gap
        )
        self._cameras.visible = bool(sight)
        self._sight.content = sight
        self._twins.visible = any(name in reports for name in readouts.TWINS)
        self._twin.content = readouts.twin(reports)
        self._timing.content = readouts.timing(reports)
        self._offer(feed.kind not in ("", "hardware"))

    def _offer(self, unlocked: bool) -> None:
        feed = self._feed
        self._modes.visible = unlocked
        self._gantry.visible = unlocked and feed.gantry
        self._release.visible = unlocked and feed.mode == Mode.STOPPING.value
        self._policies.visible = unlocked and len(feed.profiles) > 1
        for name in sorted(feed.profiles.keys() - self._switches.keys()):
            with self._policies:
                self._switches[name] = self._button(f"Switch to {name}", SWITCH + name)
        for name, button in self._switches.items():
            button.disabled = name == feed.active
        self._steering.visible = any(each.twist_range for each in feed.profiles.values())
