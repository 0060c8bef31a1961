"""Where a run's output goes: straight through, by way of a relay, or above the console."""

import os
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.console.relay import Relay
from simreal_deploy.ros.console.terminal import is_interactive
from simreal_deploy.ros.console.writer import BackgroundWriter

if TYPE_CHECKING:
    from simreal_deploy.ros.console.console import Console

POLL = 0.05  # s


class Output:
    """No node is given a terminal, console or not. Files and pipes are theirs to write to."""

    def __init__(self) -> None:
        terminals = [each for each in (1, 2) if os.isatty(each)]
        self._relay = Relay() if terminals else None
        self._writer: BackgroundWriter | None = None
        self._terminal = terminals[0] if terminals else None
        self._console: Console | None = None
        self.stdout, self.stderr = (
            self._relay.theirs if self._relay and each in terminals else None for each in (1, 2)
        )
        self.environment = {"PYTHONUNBUFFERED": "1"} if terminals else {}
        """For the nodes."""

    def open(self, namespace: str | None, environment: Mapping[str, str], ending: Ending) -> None:
        """Call it once the nodes have started: a fork must not follow a thread."""
        if self._terminal is None:
            return
        self._writer = BackgroundWriter(self._terminal)
        if namespace is not None and is_interactive():
            from simreal_deploy.ros.console.console import Console

            os.environ.update(environment)  # to be on the same network as they
            self._console = Console(self._writer, namespace, ending)

    def attend(self) -> None:
        """Takes a few hundredths of a second."""
        if self._relay:
            self._show(self._relay.lines())
        if self._console:
            self._console.attend()
        else:
            time.sleep(POLL)

    def say(self, line: str) -> None:
        if self._relay and self.stderr is not None:
            self._show([*self._relay.lines(), line])
        else:
            print(line, file=sys.stderr)

    def _show(self, lines: list[str]) -> None:
        if self._console:
            self._console.log(lines)
        elif self._writer and lines:
            self._writer.write_lines(lines)

    def close(self) -> None:
        try:
            if self._relay:
                self._show(self._relay.lines(last=True))
                self._relay.close()
        finally:
            try:
                if self._console:
                    self._console.close()
            finally:
                if self._writer:
                    self._writer.close()
