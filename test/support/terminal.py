"""A program in a real pseudo-terminal, with a thread as the terminal's other end."""

import contextlib
import os
import re
import select
import subprocess
import sys
import termios
import threading
import time

import psutil

_LOGIN = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
_LOGIN += "os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, command, environment):
        self._master, self.slave = os.openpty()
        self.first_modes = termios.tcgetattr(self.slave)
        self.raw = b""
        self.answering = True
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LOGIN, *map(str, command)],
            env=os.environ | {"TERM": "xterm"} | environment,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
        )
        self._family = [psutil.Process(self.process.pid)]
        self._connected = True
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def _listen(self):
        asked = 0
        while self._connected:
            if select.select([self._master], [], [], 0.02)[0]:
                self.raw += os.read(self._master, 1 << 16)
            if self.answering and asked < (asked := self.raw.count(b"\x1b[5n")):
                os.write(self._master, b"\x1b[0n")

    @property
    def text(self):
        """All that has been written, without the escape sequences."""
        return re.sub(r"\x1b\[[?\d;]*[A-Za-z]", "", self.raw.decode(errors="replace"))

    @property
    def restored(self):
        cursor = self.raw.rfind(b"\x1b[?25h") >= self.raw.rfind(b"\x1b[?25l")
        return cursor and termios.tcgetattr(self.slave) == self.first_modes

    def type(self, *keys):
        for key in keys:
            os.write(self._master, key.encode())
            time.sleep(0.2)

    def child(self, name):
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family += self._family[0].children(recursive=True)
        return next((each for each in self._family if name in " ".join(each.cmdline())), None)

    def hang_up(self):
        if self._connected:
            self._connected = False
            self._thread.join()
            os.close(self._master)

    def close(self):
        print(self.text[-3000:])
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family += self._family[0].children(recursive=True)
        for each in self._family:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        self.process.wait()
        self.hang_up()
        os.close(self.slave)
