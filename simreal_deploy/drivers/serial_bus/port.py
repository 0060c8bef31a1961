"""A serial port that never blocks, and what the host knows of it."""

import contextlib
import errno
import os
import select
import termios
from pathlib import Path

import serial

from simreal_deploy.common.errors import DriverError, listed, one_line
from simreal_deploy.common.finding import Finding, failure

ADAPTERS = Path("/sys/bus/usb-serial/devices")
_REMEDIES = {
    errno.ENOENT: "is not there; plug the adapter in, and look under /dev/serial/by-id",
    errno.EACCES: "is not yours to open; join the group dialout, and log in again",
    errno.EAGAIN: "is locked, so another program commands these servos; end it",
    errno.EBUSY: "is busy, so another program commands these servos; end it",
}


class Port:
    """Once it has failed, it stays closed until `open` is called again."""

    def __init__(self, path: str, baud: int) -> None:
        self.path = path
        self.baud = baud
        self._serial: serial.Serial | None = None
        self._error = f"{path} is not open"

    @property
    def is_open(self) -> bool:
        return self._serial is not None

    def open(self) -> None:
        self.close()
        try:
            self._serial = serial.Serial(self.path, self.baud, timeout=0, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            other = f"is no serial port for {self.baud} baud ({one_line(error)}); check `port`"
            remedy = _REMEDIES.get(getattr(error, "errno", 0), other)
            raise DriverError(f"{self.path} {remedy}") from None
        with contextlib.suppress(ValueError, RuntimeError):  # not every adapter has it
            self._serial.set_low_latency_mode(True)

    def send(self, data: bytes) -> None:
        # pyserial's own write spins while the buffer is full; here that is a lost packet.
        try:
            with contextlib.suppress(BlockingIOError):
                os.write(self._descriptor(), data)
        except OSError as error:
            raise self._lose(one_line(error)) from None

    def receive(self, timeout: float) -> bytes:
        descriptor = self._descriptor()
        try:
            if not select.select([descriptor], [], [], timeout)[0]:
                return b""
            if data := os.read(descriptor, 1 << 16):
                return data
        except BlockingIOError:
            return b""
        except OSError as error:
            raise self._lose(one_line(error)) from None
        raise self._lose("unplugged, or read by another program")

    def close(self) -> None:
        port = self._serial
        self._serial = None
        if port is not None:
            with contextlib.suppress(OSError):
                port.close()

    def findings(self) -> list[Finding]:
        device = os.path.realpath(self.path)
        found = [Finding("ok", "commander", f"{self.path} is locked, and no one else has it open")]
        if others := _holders(device):
            found = [failure("commander", f"{listed(others)} also has {self.path} open; end it")]
        timer = ADAPTERS / Path(device).name / "latency_timer"
        try:
            delay = int(timer.read_text())
        except (OSError, ValueError):
            return [*found, Finding("ok", "latency", f"{self.path} has no USB latency timer")]
        text = f"the USB latency timer is {delay} ms"
        if delay <= 1:
            return [*found, Finding("ok", "latency", text)]
        remedy = f"run: echo 1 | sudo tee {timer}"
        return [*found, Finding("warning", "latency", f"{text}, which delays each state; {remedy}")]

    def _descriptor(self) -> int:
        if self._serial is None:
            raise DriverError(self._error)
        return int(self._serial.fileno())

    def _lose(self, why: str) -> DriverError:
        self.close()  # at once, or the adapter would come back under another name
        self._error = f"{self.path} is lost ({why}); plug the adapter in again, and call reset"
        return DriverError(self._error)


def _holders(device: str) -> list[str]:
    """Other processes that have it open. The vendors' tools and LeRobot take no lock."""
    holders = []
    for folder in Path("/proc").glob("[0-9]*"):
        files = set()
        with contextlib.suppress(OSError):
            for link in (folder / "fd").iterdir():
                with contextlib.suppress(OSError):
                    files.add(str(link.readlink()))
            # The far end of a pseudo-terminal, such as an emulator, keeps both ends open.
            far_end = device.startswith("/dev/pts/") and files & {"/dev/ptmx", "/dev/pts/ptmx"}
            if device in files and not far_end and int(folder.name) != os.getpid():
                holders.append(f"{(folder / 'comm').read_text().strip()} (process {folder.name})")
    return holders
