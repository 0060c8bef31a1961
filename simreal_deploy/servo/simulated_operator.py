"""Does for a simulated robot what a person does beside a real one."""

import math

from simreal_deploy.drivers.driver import GANTRY_TIME
from simreal_deploy.robot.body_plan import Stance
from simreal_deploy.safety.guard import SETTLE_TIME
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo.loop import ControlLoop

LYING_TIME = 0.5  # s for a robot that has just been laid down, or hung up, to come to rest


class SimulatedOperator:
    """With `shortcut`, a legged robot does not rise, but is held while it takes its pose."""

    def __init__(self, loop: ControlLoop, *, shortcut: bool) -> None:
        self._loop = loop
        self._shortcut = shortcut or loop.guard.plan.stance is Stance.FIXED
        self._ready = math.inf
        """When the step in hand is over."""
        self._lowered = False
        loop.requests.places_robot = not self._shortcut

    def start(self, now: float) -> bool:
        """Take the next step towards `run`, and tell whether that is reached. May be refused."""
        guard = self._loop.guard
        requests = self._loop.requests
        if guard.mode is not Mode.STAND:
            self._stand(now)
            return False
        assert guard.ramp is not None
        if now < guard.ramp.end + SETTLE_TIME:
            return False
        if guard.plan.stance is Stance.BALANCING and not (self._shortcut or self._lowered):
            requests.carry_out("gantry/lower", now)
            self._lowered = True
            self._ready = now + GANTRY_TIME + SETTLE_TIME
        if self._lowered and now < self._ready:
            return False
        requests.carry_out("start", now)
        if self._loop.interface.stage:
            self._loop.interface.stage.release()
        return True

    def _stand(self, now: float) -> None:
        if self._shortcut:
            self._loop.requests.stand(now, held=True)
            return
        self._ready = min(self._ready, now + LYING_TIME)
        if now >= self._ready:
            self._loop.requests.carry_out("stand", now)

    def finish(self, now: float) -> None:
        """Hoist a biped that has halted, and release it."""
        guard = self._loop.guard
        if guard.awaits_hoist and guard.halted:
            self._loop.requests.carry_out("gantry/hoist", now)
            guard.release()
