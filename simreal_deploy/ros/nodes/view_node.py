"""view_node: serves a page that shows the robot, and in simulation drives it."""

import getpass
import os
import socket
import sys
from typing import Any

from rclpy.clock import Clock, ClockType

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.signals import Ending
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.messages import topics
from simreal_deploy.ros.nodes import runner
from simreal_deploy.ros.view import access_token, require_viser
from simreal_deploy.ros.view.feed import Feed
from simreal_deploy.ros.view.sight import SightView

PERIOD = 0.04  # s between frames
IDLE_PERIOD = 0.25  # s between looks for a page
PANEL_FRAMES = 5  # between updates of the panel; numbers that change faster cannot be read
NICENESS = 5  # on a busy computer, the policy comes first


class ViewNode(runner.NodeProcess):
    events_executor = False  # it knows nothing of callback groups

    def __init__(self, node: Any, ending: Ending) -> None:
        super().__init__(node, ending)
        options = self.read_options(Node.VIEW, "robot")
        port = options.view_port
        require_viser()
        # These import viser or its websockets, which are now known to be there.
        from simreal_deploy.ros.view.controls import Controls
        from simreal_deploy.ros.view.panel import Panel
        from simreal_deploy.ros.view.scene import Scene
        from simreal_deploy.ros.view.server import HOST, LocalServer
        from simreal_deploy.ros.view.twin import TwinView

        robot = Robot.load(options.robot, options.model)
        self._feed = Feed(node, robot)
        base = robot.source.model.body(robot.root_body).name or "base_link"
        self._controls = Controls(node, self._feed, base, stamped=options.stamped_cmd_vel)
        name = robot.path.absolute().parent.name if robot.path.stem == "robot" else robot.path.stem
        label = f"{name} {node.get_namespace().rstrip('/')}"
        self._server = LocalServer(port, label, access_token())
        self._scene = Scene(self._server, robot)
        self._twin = TwinView(node, self._server, self._scene, robot)
        self._panel = Panel(self._server.gui, robot, self._feed, self._controls)
        self._sight = SightView(node.get_namespace())
        self._frames = 0
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(IDLE_PERIOD, self._tick, clock=steady)
        bound = self._server.get_port()
        if port not in (0, bound):
            self.log.warning(f"port {port} is not free, so the view has {bound}")
        # Not by the logger, whose lines any node in the domain can read on /rosout.
        print(f"the view is at {self._server.address}", file=sys.stderr, flush=True)
        self.log.info(f"from another computer: ssh -L {bound}:{HOST}:{bound} {_login()}")

    def _tick(self) -> None:
        feed = self._feed
        channel = self._server.channel
        pages = channel.pages
        feed.listen(bool(pages))
        feed.collect()
        self._twin.listen(bool(pages))
        self._sight.follow(feed.profiles.get(feed.active) if pages else None)
        self._panel.act()
        for page, order in channel.orders():
            self._controls.obey(page, order)
        self._controls.tick(channel.pages)
        self._timer.timer_period_ns = round(1e9 * (PERIOD if pages else IDLE_PERIOD))
        if not pages:
            self._frames = 0
            return
        self._scene.scenery.visible = feed.pose_topic in (None, topics.GROUND_TRUTH)
        base = self._base()
        with self._server.atomic():
            self._scene.show(feed.joint_pos, base, follow=self._panel.follow.value)
            self._twin.show(base, beside=self._panel.beside.value)
        if self._frames % PANEL_FRAMES == 0:
            channel.publish(self._controls.status())
            self._panel.refresh(self._twin.gap, self._sight.html())
        self._frames += 1

    def _base(self) -> Floats | None:
        feed = self._feed
        pose = self._feed.pose
        if pose is None or feed.pose_topic is topics.GROUND_TRUTH:
            return pose
        if feed.pose_topic is topics.IMU_ODOM:
            return self._scene.robot.figure.base_from_imu(feed.joint_pos, pose[:3], pose[3:])
        return self._scene.on_the_floor(feed.joint_pos, pose[3:])

    def close(self) -> None:
        self._controls.release()
        self._controls.tick(())
        self._sight.close()
        self._server.stop()


def _login() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container's user may have no name
        return socket.gethostname()


def main() -> int:
    os.nice(NICENESS)
    return runner.run("view_node", ViewNode, alone=False)


if __name__ == "__main__":
    sys.exit(main())
