"""The console by itself, for nodes that something else has started."""

import contextlib
import importlib.util
import os
import sys

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.config.network import LAN_VARIABLE, check_names
from simreal_deploy.ros.console.console import Console
from simreal_deploy.ros.console.terminal import is_interactive
from simreal_deploy.ros.console.writer import BackgroundWriter


def attach(namespace: str, *, lan: bool) -> None:
    """Until a signal comes. The robot carries on, without the keys' velocity."""
    check_names(namespace)
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("rclpy is missing; source ROS 2, or install this package's `ros` extra")
    if not is_interactive():
        raise InputError(
            "the console needs a terminal for its input and output, and a TERM other than dumb; "
            "with ssh, add -t"
        )
    if lan:
        os.environ[LAN_VARIABLE] = "1"
    ending = Ending.on_signals()
    with (
        contextlib.closing(BackgroundWriter(sys.stdout.fileno())) as writer,
        contextlib.closing(Console(writer, namespace, ending, attached=True)) as console,
    ):
        while not ending:
            console.attend()
