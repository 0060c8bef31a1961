"""A G1's light strip and voice, and a Go2's head lamp, as the vendor's SDK calls them."""

import contextlib
import itertools
import json
import time
from abc import ABC, abstractmethod

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.alerts import Alert, Pulse
from simreal_deploy.drivers.unitree import idl, rpc
from simreal_deploy.drivers.unitree.bus import DdsBus, rpc_topics

VOICE = "voice"
SPEAK = 1001
SET_COLOUR = 1010
ENGLISH = 1
COLOURS = {
    Alert.FAULT: (255, 0, 0),
    Alert.HEAT: (255, 0, 255),
    Alert.BATTERY: (255, 200, 0),
    Alert.REFUSAL: (255, 255, 255),
}
DARK = (0, 0, 0)

VUI = "vui"
SET_BRIGHTNESS = 1005
GET_BRIGHTNESS = 1006
BRIGHTEST = 10

DEPTH = 4  # requests kept for resending; words and a colour go out together
LAST_REQUEST_TIME = 0.25  # s around the last request; a G1 wants over 0.2 s between two colours


class Indicator(ABC):
    """Sends requests and awaits no answer, so a robot without the service is none the worse."""

    service: str

    def __init__(self, bus: DdsBus) -> None:
        self._writer = bus.writer(rpc_topics(self.service)[0], DEPTH)
        self._lit: Alert | None = None

    def prepare(self) -> None:  # noqa: B027 - optional
        """Once the driver has control."""

    def show(self, pulse: Pulse) -> None:
        self._lit = pulse.alert if pulse.on else None
        self._show(pulse)

    def close(self) -> None:
        """A run may end in the middle of a pulse."""
        if self._lit:
            time.sleep(LAST_REQUEST_TIME)
            self.show(Pulse(self._lit, False))
            time.sleep(LAST_REQUEST_TIME)

    @abstractmethod
    def _show(self, pulse: Pulse) -> None: ...

    def _send(self, api: int, **parameter: object) -> int:
        """Returns the request's id."""
        number = time.monotonic_ns()
        with contextlib.suppress(DriverError):  # a light is never worth a fault
            self._writer.write(idl.request(number, api, json.dumps(parameter)))
        return number


class Voice(Indicator):
    """A G1's. The volume stays as its owner has set it."""

    service = VOICE

    def __init__(self, bus: DdsBus) -> None:
        super().__init__(bus)
        self._sentences = itertools.count()

    def _show(self, pulse: Pulse) -> None:
        red, green, blue = COLOURS[pulse.alert] if pulse.on else DARK
        self._send(SET_COLOUR, R=red, G=green, B=blue)
        if pulse.words:
            self._send(SPEAK, index=next(self._sentences), text=pulse.words, speaker_id=ENGLISH)


class HeadLamp(Indicator):
    """A Go2's. Between pulses it is as the run found it, and a bright one blinks by going dark."""

    service = VUI

    def __init__(self, bus: DdsBus) -> None:
        super().__init__(bus)
        self._answers = bus.reader(rpc_topics(VUI)[1], DEPTH)
        self._question: int | None = None
        self._resting = 0

    def prepare(self) -> None:
        self._question = self._send(GET_BRIGHTNESS)

    def _show(self, pulse: Pulse) -> None:
        if self._question is not None:
            self._read_resting_level()
            self._question = None
        contrast = 0 if self._resting > BRIGHTEST / 2 else BRIGHTEST
        self._send(SET_BRIGHTNESS, brightness=contrast if pulse.on else self._resting)

    def _read_resting_level(self) -> None:
        with contextlib.suppress(DriverError, ValueError, KeyError, TypeError):
            for answer in self._answers.take():
                header = answer.header
                if header.identity.id == self._question and header.status.code == rpc.OK:
                    level = json.loads(answer.data)["brightness"]
                    self._resting = level if level in range(BRIGHTEST + 1) else 0


def indicator_of(variant: str) -> type[Indicator] | None:
    """The SDK has neither service for an H1 or an H1-2."""
    kinds: dict[str, type[Indicator]] = {"g1": Voice, "go2": HeadLamp}
    return kinds.get(variant.partition("_")[0])
