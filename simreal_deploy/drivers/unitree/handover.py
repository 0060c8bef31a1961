"""Takes control of the motors from the vendor's controller."""

import contextlib
import json
import time
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.errors import DriverError
from simreal_deploy.common.finding import Finding
from simreal_deploy.drivers.unitree import rpc
from simreal_deploy.drivers.unitree.bus import COMMAND, POLL, DdsBus, StateStream
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.settings import UnitreeSettings

LISTEN_FOR = 0.15  # s; several periods of the slowest controller
SILENCE = 0.03  # s after which a released controller's commands have ended
FALL_SILENT_WITHIN = 2.0  # s, for a controller that has been released
RELEASE_WITHIN = 10.0  # s
RELEASE_AGAIN = 0.2  # s
DAMPING_REPEATS = 10  # times that damping is sent on the way out, since a packet may be lost
LIE_DOWN_WITHIN = 8.0  # s
KNEES = slice(2, 12, 3)
FOLDED = -2.3  # rad; a Go2's knees are near -1.5 when it stands and -2.8 when it lies
RESTING = 0.5  # rad/s; at rest, speeds read up to 0.06
OTHER_SENDER = f"another program is sending on {COMMAND}; end it"


class Handover:
    """Another commander is detected by its messages, so a silent writer does not count."""

    def __init__(
        self, bus: DdsBus, settings: UnitreeSettings, motors: MotorMap, feed: StateStream
    ) -> None:
        self._settings = settings
        self._motors = motors
        self._feed = feed
        self._humanoid = bool(motors.variant.waist)
        self._commands = bus.reader(COMMAND, depth=16)
        self._switcher = rpc.Client(bus, rpc.SWITCHER)
        self._sport = None if self._humanoid else rpc.Client(bus, rpc.SPORT)

    def senders(self) -> set[int]:
        """The others that have sent a command since the last call."""
        return {sample.sample_info.publication_handle for sample in self._commands.take()}

    def inspect(self) -> Finding:
        """Changes nothing."""
        try:
            name = self._controller_to_release()
        except DriverError as error:
            return Finding("failure", "commander", str(error))
        if not name:
            return Finding("ok", "commander", "nobody else commands the motors")
        first = "the robot will go limp as" if self._humanoid else "the robot will lie down before"
        return Finding("warning", "commander", f"{first} Unitree's controller {name!r} is released")

    def take_control(self, damp: Callable[[], None], arm_takeover: Callable[[], None]) -> None:
        """`damp` sends one command of damping; after `arm_takeover`, this process's death does.

        Once a release has been asked for, every way out sends it: a request that got no answer
        may have been carried out, and the robot lies or hangs by then.
        """
        controller = self._controller_to_release()
        if controller and self._sport:
            self._lie_down(self._sport)
        arm_takeover()  # no sooner: damping would fight a controller that holds the robot up
        if not controller:
            return
        try:
            self._release(damp)
        finally:
            for _ in range(DAMPING_REPEATS):
                with contextlib.suppress(DriverError):
                    damp()
                time.sleep(POLL)

    def _release(self, damp: Callable[[], None]) -> None:
        """Damping begins when the release is granted and its controller is silent."""
        granted = False
        heard = time.monotonic()

        def pause(duration: float) -> None:
            nonlocal heard
            end = time.monotonic() + duration
            while (now := time.monotonic()) < end:
                if self.senders():
                    heard = now
                elif granted and now - heard > SILENCE:
                    damp()
                time.sleep(POLL)

        deadline = time.monotonic() + RELEASE_WITHIN
        while True:
            answer = self._switcher.call(rpc.RELEASE_MODE, pause)
            granted |= answer is not None and answer[0] == rpc.OK
            if not (name := self._controller(pause)):
                break
            if time.monotonic() > deadline:
                raise DriverError(
                    f"Unitree's controller {name!r} does not let go ({_outcome(answer)}); "
                    "switch it off with the app or the remote"
                )
            pause(RELEASE_AGAIN)
        granted = True
        deadline = time.monotonic() + FALL_SILENT_WITHIN
        while time.monotonic() - heard < LISTEN_FOR:
            if time.monotonic() > deadline:
                raise DriverError(f"Unitree's controller is released, but {OTHER_SENDER}")
            pause(POLL)

    def _controller_to_release(self) -> str:
        """Its name, if there is one. Refuses where taking control would not be safe."""
        name = self._controller()
        if len(self._listen()) > bool(name):  # the vendor's controller may be one of them
            raise DriverError(OTHER_SENDER)
        if name and self._humanoid and not self._settings.supported:
            raise DriverError(
                f"Unitree's controller {name!r} is active, and without it the robot falls; hang "
                "the robot in a harness, then either put it in debug mode with the remote or "
                "set drivers.unitree.supported: true"
            )
        return name

    def _controller(self, pause: Callable[[float], None] = time.sleep) -> str:
        if not self._settings.motion_switcher:
            return ""
        answer = self._switcher.call(rpc.CHECK_MODE, pause)
        try:
            name = json.loads(answer[1])["name"] if answer and answer[0] == rpc.OK else None
        except (ValueError, KeyError, TypeError):
            name = None
        if not isinstance(name, str):
            raise DriverError(
                f"the motion switcher does not say whether Unitree's controller is active "
                f"({_outcome(answer)}); let the robot finish starting or, only if it has no such "
                "service, set drivers.unitree.motion_switcher: false"
            )
        return name

    def _listen(self) -> set[int]:
        self.senders()
        heard: set[int] = set()
        deadline = time.monotonic() + LISTEN_FOR
        while time.monotonic() < deadline:
            time.sleep(POLL)
            heard |= self.senders()
        return heard

    def _lie_down(self, sport: rpc.Client) -> None:
        """The joints tell when it lies: an answer may mean only that it has begun to."""
        if self._lying():
            return
        answer = sport.call(rpc.STAND_DOWN)
        deadline = time.monotonic() + LIE_DOWN_WITHIN
        while not self._lying():
            if time.monotonic() > deadline:
                raise DriverError(
                    f"the robot has not lain down ({_outcome(answer)}), so Unitree's controller "
                    "was left in charge; lay it down with the remote, and start again"
                )
            time.sleep(POLL)

    def _lying(self) -> bool:
        if (state := self._feed.poll()) is None:
            return False
        pos, vel = self._motors.motion(state)
        return bool((pos[KNEES] < FOLDED).all() and (np.abs(vel) < RESTING).all())


def _outcome(answer: tuple[int, str] | None) -> str:
    return f"status {answer[0]}" if answer else "no answer"
