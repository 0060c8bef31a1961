"""One CAN adapter, through python-can. Nothing here waits, and every failure is a DriverError."""

import contextlib
import fcntl
import importlib
import os
from collections.abc import Sequence
from typing import Any

import can

from simreal_deploy.common.errors import DriverError, one_line
from simreal_deploy.common.finding import Finding
from simreal_deploy.drivers.can import slcan, socketcan
from simreal_deploy.drivers.can.make import CanFrame
from simreal_deploy.drivers.can.settings import CanBusSettings

INTERFACES: frozenset[str] = can.VALID_INTERFACES
MAX_FRAMES = 512  # in one `receive`, so that a flood cannot hold up the servo loop
# From linux/can/error.h: classes in an error frame's id, and states in its second byte.
CONTROLLER = 0x04
BUS_OFF = 0x40
ERROR_PASSIVE = 0x30
WIRING = "check the motors' power, the cable, its two terminators and the bitrates"


class CanBus:
    def __init__(self, name: str, settings: CanBusSettings) -> None:
        self.name = name
        self._settings = settings
        self._channel = settings.channel or name
        self._fd = settings.data_bitrate is not None
        self._opened = contextlib.ExitStack()
        self.errors = 0
        """Error frames so far."""

    def load_backend(self) -> None:
        """So that `open` is fast. It is for `open` to report a failure."""
        with contextlib.suppress(Exception):
            importlib.import_module(can.interfaces.BACKENDS[self._settings.interface][0])

    def open(self) -> None:
        interface = self._settings.interface
        try:
            self._bus = self._connect(self._fd_options() | self._settings.options)
        except DriverError:
            raise
        except Exception as error:  # each of python-can's backends has errors of its own
            raise DriverError(
                f"cannot open {interface} {self._channel} ({one_line(error)}); "
                f"plug it in and bring it up, or correct drivers.can.buses.{self.name}"
            ) from None

    def inspect(self) -> list[Finding]:
        """Whether the open adapter is set up as the robot file says."""
        settings = self._settings
        if settings.interface == "socketcan":
            link = socketcan.describe_link(self._channel)
            return socketcan.link_findings(self._channel, settings, link)
        if self._fd and self._bus.protocol is can.CanProtocol.CAN_20:
            text = f"python-can's {settings.interface} has opened {self._channel} without CAN FD"
            return [Finding("failure", "interface", f"{text}; use an adapter that has it")]
        return []

    def _fd_options(self) -> dict[str, Any]:
        if self._settings.interface == "socketcan":
            return {"fd": True}  # or another commander's FD frames would go unheard
        return {"fd": True, "data_bitrate": self._settings.data_bitrate} if self._fd else {}

    def _connect(self, options: dict[str, Any]) -> Any:
        bus = can.Bus(
            interface=self._settings.interface,
            channel=self._channel,
            bitrate=self._settings.bitrate,
            ignore_config=True,  # a ~/.canrc must not change what the robot file says
            **options,
        )
        self._opened.callback(bus.shutdown)
        return bus

    def send(self, frames: Sequence[CanFrame]) -> None:
        try:
            self._send(frames)
        except (can.CanError, OSError) as error:
            raise DriverError(
                f"cannot send on {self.name} ({one_line(error)}); "
                f"its queue fills when no motor acknowledges, so {WIRING}"
            ) from None

    def receive(self) -> list[CanFrame]:
        try:
            return self._receive()
        except (can.CanError, OSError) as error:
            problem = f"cannot read {self.name} ({one_line(error)}); check its adapter"
            raise DriverError(problem) from None

    def close(self) -> None:
        with contextlib.suppress(Exception):  # an adapter that was pulled out
            self._opened.close()

    def _send(self, frames: Sequence[CanFrame]) -> None:
        for frame in frames:
            message = can.Message(
                arbitration_id=frame.id,
                data=frame.data,
                is_extended_id=frame.extended,
                is_fd=self._fd,
                bitrate_switch=self._fd,
            )
            self._bus.send(message, timeout=0)

    def _receive(self) -> list[CanFrame]:
        frames: list[CanFrame] = []
        # Some adapters echo what we send. SocketCAN does not, and marks other programs so.
        echoes = self._settings.interface != "socketcan"
        for _ in range(MAX_FRAMES):
            if (message := self._bus.recv(0)) is None:
                break
            if message.is_error_frame:
                self._note_error(message.arbitration_id, bytes(message.data))
            elif message.is_rx or not echoes:
                data = bytes(message.data)
                frames.append(
                    CanFrame(message.arbitration_id, data, message.is_extended_id, message.is_fd)
                )
        return frames

    def _note_error(self, classes: int, data: bytes) -> None:
        """A lone error is tolerated, since the controller sends that frame again."""
        self.errors += 1
        if self._settings.interface != "socketcan":  # others number their errors differently
            return
        if classes & BUS_OFF:
            raise DriverError(f"{self.name} is bus-off; {WIRING}, and restart it with ip link")
        if classes & CONTROLLER and len(data) > 1 and data[1] & ERROR_PASSIVE:
            raise DriverError(f"{self.name} has so many errors that it is error-passive; {WIRING}")


class SlcanBus(CanBus):
    """python-can sets an slcan adapter up, but its frames are moved in bulk.

    python-can reads them a byte at a time, and waits for each to leave the port.
    """

    def _connect(self, options: dict[str, Any]) -> Any:
        # Two programs on a port cannot hear each other: they steal each other's bytes.
        self._port = os.open(
            self._channel.partition("@")[0], os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK
        )
        self._opened.callback(os.close, self._port)
        try:
            fcntl.flock(self._port, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DriverError(f"another program has {self._channel} open; end it first") from None
        self._lines = slcan.Lines()
        self._unsent = b""
        self._sent = False
        bus = super()._connect({"sleep_after_open": 0, **options})
        if rate := self._settings.data_bitrate:  # python-can's older releases cannot
            os.write(self._port, slcan.set_data_bitrate(rate))
        return bus

    def inspect(self) -> list[Finding]:
        """It cannot be asked. One without CAN FD refuses the first such frame."""
        return []

    def _fd_options(self) -> dict[str, Any]:
        return {}

    def _send(self, frames: Sequence[CanFrame]) -> None:
        if self._fd:
            frames = [frame._replace(fd=True) for frame in frames]
        data = self._unsent + b"".join(map(slcan.encode, frames))
        self._sent = True
        written = 0
        with contextlib.suppress(BlockingIOError):
            written = os.write(self._port, data)
        # A line that has begun must be finished; the others would be stale by then.
        begun = data[written - 1 : written] != slcan.DONE if written else bool(self._unsent)
        self._unsent = data[written : data.index(slcan.DONE, written) + 1] if begun else b""
        if written < len(data):
            raise OSError("the transmit queue is full")

    def _receive(self) -> list[CanFrame]:
        try:
            data = os.read(self._port, 1 << 16)
        except BlockingIOError:
            return []
        lines = self._lines.feed(data.replace(slcan.REFUSED, b""))
        if slcan.REFUSED in data and self._sent:  # before that, it only refuses some of the set-up
            self.errors += data.count(slcan.REFUSED)
            remedy = f"{WIRING}, and that its firmware has CAN FD" if self._fd else WIRING
            raise DriverError(f"the adapter of {self.name} refuses frames; {remedy}")
        return [frame for frame in map(slcan.decode, lines) if frame]


def make_bus(name: str, settings: CanBusSettings) -> CanBus:
    return (SlcanBus if settings.interface == "slcan" else CanBus)(name, settings)
