"""Run a policy trained in simulation on a robot, behind a safety guard, recorded."""

import importlib
import os
import sys
from typing import TYPE_CHECKING

from simreal_deploy.common.garbage import collect_rarely

# onnxruntime's official builds upload telemetry unless this is set before they load.
_ADDED_VARIABLES = {} if "ORT_DISABLE_TELEMETRY" in os.environ else {"ORT_DISABLE_TELEMETRY": "1"}
os.environ.update(_ADDED_VARIABLES)

# Our processes start with `-m` and PYTHONSAFEPATH, to keep the user's folder off the path.
# Python 3.10 does not know that variable.
if sys.version_info < (3, 11) and sys.argv[:1] == ["-m"] and os.environ.get("PYTHONSAFEPATH"):
    del sys.path[0]

if sys.argv[:1] == ["-m"] and any(word.startswith(f"{__name__}.") for word in sys.orig_argv):
    collect_rarely()  # here, since the module's own imports come before its `main`

if TYPE_CHECKING:
    from simreal_deploy.analysis.evaluation.simulated_robot import SimulatedRobot
    from simreal_deploy.analysis.twin.twin import Twin
    from simreal_deploy.common.errors import DriverError, InputError, SimrealError
    from simreal_deploy.common.finding import Finding
    from simreal_deploy.drivers.driver import Driver
    from simreal_deploy.drivers.emulation.firmware import Firmware
    from simreal_deploy.policy.custom import CustomTerm
    from simreal_deploy.policy.policy import Policy
    from simreal_deploy.recording.reading.bag import Bag
    from simreal_deploy.recording.reading.log import Log, LogOptions, read_log, stream_log
    from simreal_deploy.robot.command import MotorCommand
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.robot.state import RobotState
    from simreal_deploy.sim.world import World
    from simreal_deploy.traces.writer import TraceWriter

__all__ = [
    "Bag",
    "CustomTerm",
    "Driver",
    "DriverError",
    "Finding",
    "Firmware",
    "InputError",
    "Log",
    "LogOptions",
    "MotorCommand",
    "Policy",
    "Robot",
    "RobotState",
    "SimrealError",
    "SimulatedRobot",
    "TraceWriter",
    "Twin",
    "World",
    "read_log",
    "stream_log",
]

# Loaded on first use, so that the servo process never loads onnxruntime, nor a node MuJoCo.
_HOMES = {
    "Bag": "recording.reading.bag",
    "CustomTerm": "policy.custom",
    "Driver": "drivers.driver",
    "DriverError": "common.errors",
    "Finding": "common.finding",
    "Firmware": "drivers.emulation.firmware",
    "InputError": "common.errors",
    "Log": "recording.reading.log",
    "LogOptions": "recording.reading.log",
    "MotorCommand": "robot.command",
    "Policy": "policy.policy",
    "Robot": "robot.robot",
    "RobotState": "robot.state",
    "SimrealError": "common.errors",
    "SimulatedRobot": "analysis.evaluation.simulated_robot",
    "TraceWriter": "traces.writer",
    "Twin": "analysis.twin.twin",
    "World": "sim.world",
    "read_log": "recording.reading.log",
    "stream_log": "recording.reading.log",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
