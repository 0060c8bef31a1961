"""The emulator's process. `Emulation` starts it."""

import contextlib
import gc
import math
import pkgutil
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from simreal_deploy.common import shared_memory
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.link import Link
from simreal_deploy.common.real_time import yield_if_runaway
from simreal_deploy.common.schema import parse
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import TRUTH_SIZE
from simreal_deploy.drivers.emulation.control_channel import (
    ControlRequest,
    Ready,
    Snapshot,
    SnapshotRing,
)
from simreal_deploy.drivers.emulation.firmware import Firmware
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.emulation.mishaps import Mishaps, parse_changes
from simreal_deploy.drivers.registry import driver_class, entry_name
from simreal_deploy.drivers.snapshot_ring import CameraMishap, SnapshotWriter
from simreal_deploy.drivers.task import task_world, tasks_of
from simreal_deploy.robot.robot import Robot

MAX_CATCH_UP = 0.05  # s; an emulator that is later than this lets its robot's time slip
LINGER = 1.5  # s for which it outlives a killed servo process, as a robot would
SENSORS = "simreal_deploy.ros.embedded.emulated_sensors:EmulatedSensors"
TRACKER = "simreal_deploy.ros.embedded.emulated_tracker:EmulatedTracker"


class Emulator:
    def __init__(self, config: DriverConfig, link: Link, stack: contextlib.ExitStack) -> None:
        robot = Robot.load(config.robot, config.model)
        self._link = link
        tasks = tasks_of(config.bundles)
        self._machine = machine = Machine(robot, task_world(config.world, tasks), config.seed)
        settings = robot.file.drivers.get(entry_name(config.driver), {})
        kind = pkgutil.resolve_name(driver_class(config.driver).emulator)
        self._firmware: Firmware[Any] = kind(machine, settings)
        stack.callback(self._firmware.close)
        self.settings = {**settings, **self._firmware.open()}
        self._sensors = None
        if robot.file.sensor_topics:
            self._sensors = pkgutil.resolve_name(SENSORS)(robot)
            stack.callback(self._sensors.close)
        self._tracker = None
        inputs = {name: spec for each in tasks for name, spec in each.inputs.items()}
        if poses := {name: spec for name, spec in inputs.items() if spec.object and spec.topic}:
            self._tracker = pkgutil.resolve_name(TRACKER)(machine.simulator, poses)
            stack.callback(self._tracker.close)
        changes = parse_changes(config.mishaps, robot.joint_names)
        for change in changes:
            if change.after is None:
                self._inject(change.values)
        self._planned = sorted(
            ((each.after, each.values) for each in changes if each.after is not None),
            key=lambda each: each[0],
        )
        self._started = self._end = math.inf
        memory, self.truth_descriptor = shared_memory.create(8 * TRUTH_SIZE)
        self._truth = np.frombuffer(memory)
        self._truth[:] = machine.simulator.truth
        self.snapshots = SnapshotWriter(machine.simulator.plant)
        self._has_cameras = False
        self._handlers: dict[str, Callable[..., None]] = {
            "lift": machine.simulator.lift,
            "lower": machine.simulator.lower,
            "place": machine.simulator.place,
            "winch": machine.simulator.winch,
            "release": machine.simulator.release,
            "start_mishaps": self._start_mishaps,
            "press": lambda remote: setattr(machine, "remote", remote),
            "inject": self._inject,
            "pose": self._pose,
            "look": lambda: link.send(self.snapshot()),
            "share_snapshots": lambda: setattr(self, "_has_cameras", True),
            "end": lambda: setattr(self, "_end", 0.0),
        }

    def snapshot(self) -> Snapshot:
        machine = self._machine
        exact = self._machine.simulator.plant.exact
        joints = exact.joint_pos[0], exact.joint_vel[0]
        return Snapshot(time.monotonic(), machine.simulator.truth, *joints, machine.in_force())

    def _start_mishaps(self) -> None:
        self._started = min(self._started, self._machine.now)

    def _inject(self, values: dict[str, object]) -> None:
        lasting = self._machine.mishaps.model_dump(exclude={"lose", "battery"})
        self._machine.suffer(parse(Mishaps, lasting | values))

    def _pose(self, pose: Floats) -> None:
        self._machine.simulator.pose(pose)
        self._machine.sense()

    def run(self) -> None:
        machine = self._machine
        link = self._link
        deadline = time.monotonic()
        while machine.now < self._end:
            deadline = max(deadline + machine.period, time.monotonic() - MAX_CATCH_UP)
            self._firmware.serve(deadline)
            while isinstance(request := link.receive(), ControlRequest):
                self._handlers[request.name](*request.arguments)
            if link.closed:
                self._end = min(self._end, machine.now + LINGER)
            while self._planned and machine.now >= self._started + self._planned[0][0]:
                self._inject(self._planned.pop(0)[1])
            machine.step()
            self._firmware.tick()
            self._truth[:] = machine.simulator.truth
            if self._has_cameras:
                mishap = CameraMishap[machine.mishaps.camera.upper() or "NONE"]
                self.snapshots.write(machine.now, mishap)
            if self._sensors:
                self._sensors.publish(machine.state)
            if self._tracker:
                self._tracker.publish()
        if self._end:
            print(f"emulator: the motors are left with {self._final_command()}", file=sys.stderr)

    def _final_command(self) -> str:
        command = self._machine.in_force()
        if command.kp.any() or command.torque.any():
            return "stiffness or torque"
        return "damping" if command.kd.any() else "no torque"


def main() -> int:
    Ending.on_signals()  # it ends after its driver has, and so ignores them
    link = Link.inherited()
    try:
        with contextlib.ExitStack() as stack:
            config = link.receive(10.0)
            if isinstance(config, DriverConfig):
                emulator = Emulator(config, link, stack)
                gc.collect()
                gc.freeze()
                yield_if_runaway()
                link.send(Ready(emulator.settings), descriptor=emulator.truth_descriptor)
                link.send(SnapshotRing(), descriptor=emulator.snapshots.descriptor)
                emulator.run()
    except SimrealError as error:
        link.send(error)
        return error.status
    return 0


if __name__ == "__main__":
    sys.exit(main())
