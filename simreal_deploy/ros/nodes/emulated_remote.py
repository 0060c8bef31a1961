"""Under --emulate, a Joy message on sim/remote presses the emulated robot's own remote."""

import time
from collections.abc import Callable
from typing import Any

from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.nodes.gamepad import LOG_PERIOD, QUEUE_DEPTH
from simreal_deploy.servo.messages import PressRemote
from simreal_deploy.teleop.joy import LOST_AFTER
from simreal_deploy.teleop.layouts import AUTO, LAYOUTS, OFF, choose


class EmulatedRemote:
    """The remote is switched on for as long as messages come."""

    def __init__(self, node: Any, choice: str, send: Callable[[PressRemote], None]) -> None:
        self._log = node.get_logger()
        self._choice = AUTO if choice == OFF else choice
        self._send = send
        self._heard: float | None = None
        topics.EMULATED_REMOTE.subscribe(node, self._on_joy, depth=QUEUE_DEPTH)

    def _on_joy(self, message: Any) -> None:
        axes = message.axes
        buttons = message.buttons
        layout, _ = choose(self._choice, len(axes), len(buttons))
        if layout:
            self._heard = time.monotonic()
            self._send(PressRemote(LAYOUTS[layout].read(axes, buttons)))
        else:
            text = (
                f"sim/remote is ignored: {len(axes)} axes and {len(buttons)} buttons fit no layout"
            )
            self._log.warning(f"{text}; use game_controller_node", throttle_duration_sec=LOG_PERIOD)

    def switch_off_if_silent(self) -> None:
        if self._heard is not None and time.monotonic() - self._heard > LOST_AFTER:
            self._heard = None
            self._send(PressRemote(None))
