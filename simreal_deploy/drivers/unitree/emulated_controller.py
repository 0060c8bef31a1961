"""The emulator's stand-in for the vendor's own controller, and its two services."""

import json
from collections.abc import Callable
from typing import Any

from simreal_deploy.drivers.unitree import idl, rpc

NOT_IMPLEMENTED = 3203
BAD_PARAMETER = 3204
NOT_RUNNING = 4202
BUSY = 7002


class EmulatedController:
    """It does not balance: the emulated robot is on its brakes for as long as this is active.

    After a release, the motion switcher is busy for one request.
    """

    def __init__(self, lie_down: Callable[[], None], brake: Callable[[], None]) -> None:
        self._lie_down = lie_down
        self._brake = brake
        self.name = "normal"
        """Empty once it is released."""
        self._busy = False

    def answer(self, service: str, request: Any) -> Any:
        """The response, whether or not one is wanted."""
        call = service, request.header.identity.api_id
        if service == rpc.SWITCHER and self._busy:
            self._busy = False
            return idl.response(request, BUSY)
        if call == (rpc.SWITCHER, rpc.CHECK_MODE):
            text = json.dumps({"form": "0", "name": self.name}, separators=(",", ":"))
            return idl.response(request, rpc.OK, text)
        status = rpc.OK
        if call == (rpc.SWITCHER, rpc.RELEASE_MODE):
            self._busy = bool(self.name)
            self.name = ""
        elif call == (rpc.SWITCHER, rpc.SELECT_MODE):
            status = self._select(request.parameter)
        elif call != (rpc.SPORT, rpc.STAND_DOWN):
            status = NOT_IMPLEMENTED
        elif self.name:
            self._lie_down()
        else:
            status = NOT_RUNNING
        return idl.response(request, status)

    def _select(self, parameter: str) -> int:
        try:
            name = json.loads(parameter)["name"]
        except (ValueError, KeyError, TypeError):
            return BAD_PARAMETER
        if not (name and isinstance(name, str)):
            return BAD_PARAMETER
        self.name = name
        self._brake()
        return rpc.OK
