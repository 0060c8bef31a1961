"""The process that renders a policy's cameras, for the `mujoco` driver or an emulator.

It has a plant of the same world and seed, which it never steps, and is sent the other's snapshots.
"""

import contextlib
import gc
import os
import sys
import time

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.snapshot_ring import Moment, SnapshotReader
from simreal_deploy.drivers.task import task_world, tasks_of
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.cameras.handover import Expose, Exposed, FrameSender, Setup, Started, serve
from simreal_deploy.ros.cameras.simulated_camera import SimulatedCamera
from simreal_deploy.ros.config.claim import servo_address
from simreal_deploy.ros.config.network import NAMESPACE_VARIABLE
from simreal_deploy.ros.embedded.node import EmbeddedNode
from simreal_deploy.servo.messages import Scene, WantScene

SCENE_TIMEOUT = 30.0  # s
MIN_WAIT, MAX_WAIT = 0.001, 0.05  # s
USE_A_TOPIC = "or read them from topics, with --camera NAME=TOPIC"


class CameraSimulation:
    def __init__(self, link: Link, setup: Setup, ros: EmbeddedNode) -> None:
        self._link = link
        self._lockstep = setup.lockstep
        if (servo := Link.connect(servo_address(setup.namespace))) is None:
            raise InputError(
                f"to simulate cameras, run the policy beside robot_node; {USE_A_TOPIC}"
            )
        self._servo = servo
        servo.send(WantScene())
        config = servo.expect(Scene, SCENE_TIMEOUT, "the servo process").config
        if config is None:
            raise InputError(f"this simulator has no cameras; use `mujoco`, {USE_A_TOPIC}")
        self._snapshots = SnapshotReader(servo.descriptor)
        world = task_world(config.world, tasks_of(config.bundles))
        plant = MujocoDriver(Robot.load(config.robot, config.model), {}, world, config.seed).plant
        self._cameras = [
            SimulatedCamera(ros.node, plant, source, 1.0 / setup.period) for source in setup.sources
        ]
        self._sender = FrameSender(link, setup.sources)
        self._moment: Moment | None = None

    def run(self) -> None:
        gc.collect()
        gc.freeze()
        self._sender.ready()
        while not (self._link.closed or self._servo.hung_up):
            message = self._link.receive(self._time_to_next())
            if self._lockstep and message is None:
                continue
            if (moment := self._catch_up()) is None:
                continue
            for camera in self._cameras:
                if isinstance(message, Started):
                    camera.feed.start(moment.time)
                    continue
                if isinstance(message, Expose) and message.fresh:
                    camera.feed.restart(moment.time)
                self._deliver(camera, moment)
            if isinstance(message, Expose):
                self._sender.tell(Exposed(moment.time))

    def _time_to_next(self) -> float:
        if self._lockstep or self._moment is None:
            return MAX_WAIT
        due = min(camera.due for camera in self._cameras)
        left = due - self._moment.time - (time.monotonic() - self._moment.clock)
        return min(max(left, MIN_WAIT), MAX_WAIT)

    def _catch_up(self) -> Moment | None:
        for moment in self._snapshots.read():
            self._moment = moment
            for camera in self._cameras:
                camera.feed.expose(moment.time, moment.snapshot[None])
        return self._moment

    def _deliver(self, camera: SimulatedCamera, moment: Moment) -> None:
        """In lockstep a frame also goes straight to the policy, since a topic may lose one."""
        if captured := camera.capture(moment):
            frame, age = captured
            exposed = (moment.time if self._lockstep else moment.clock) - age
            if self._lockstep:
                self._sender.send(camera.source, frame, exposed)
            camera.publish(frame, exposed, lockstep=self._lockstep)


def simulate(link: Link, setup: Setup) -> None:
    os.environ[NAMESPACE_VARIABLE] = setup.namespace
    with contextlib.closing(EmbeddedNode(f"cameras_{os.getpid()}", emulated=True)) as ros:
        CameraSimulation(link, setup, ros).run()


if __name__ == "__main__":
    sys.exit(serve(simulate, Setup))
