"""The stack that users write, for `loop.py`: rclpy's default executor and messages, NumPy term by
term, and onnxruntime's default options. It has no guard and no recorder.

It is given every benefit of the doubt: a state triggers the policy, a command is written as soon
as it comes, and the wire is our own driver's.
"""

import argparse
import collections
import json
import os
import time
from pathlib import Path

import numpy as np
import onnxruntime
import rclpy
import yaml
from sensor_msgs.msg import Imu, JointState

from simreal_deploy.common.real_time import AUTOMATIC, RealTime
from simreal_deploy.common.stamps import stamp_of
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.state import RobotState
from simreal_deploy.ros.config import network
from simreal_deploy.ros.rclpy_release import release

STANDING = 3.0  # s


class PolicyNode:
    """For a bundle with a history of the six usual terms, and position targets."""

    def __init__(self, node, bundle: Path, command: list[float]) -> None:
        self.config = config = yaml.safe_load((bundle / "policy.yaml").read_text())
        self.session = onnxruntime.InferenceSession(bundle / config["network"]["file"])
        self.names = [joint["name"] for joint in config["joints"]]
        self.default = np.array([joint["default"] for joint in config["joints"]])
        ((self.input, self.spec),) = config["observations"].items()
        length = self.spec["history"]["length"]
        self.history = [collections.deque(maxlen=length) for _ in self.spec["terms"]]
        self.command = np.array(command)
        self.action = 0 * self.default
        self.imu = None
        self.publisher = node.create_publisher(JointState, "joint_command", 10)
        node.create_subscription(Imu, "imu/data", self.on_imu, 10)
        node.create_subscription(JointState, "joint_states", self.on_joints, 10)

    def on_imu(self, message: Imu) -> None:
        self.imu = message

    def on_joints(self, message: JointState) -> None:
        if self.imu is None or message.header.frame_id != "due":
            return
        order = [message.name.index(name) for name in self.names]
        quat = self.imu.orientation
        spin = self.imu.angular_velocity
        axis = np.array([quat.x, quat.y, quat.z])
        down = np.array([0.0, 0.0, -1.0])
        twice = 2 * np.cross(axis, down)
        terms = {
            "base_ang_vel": np.array([spin.x, spin.y, spin.z]),
            "projected_gravity": down - quat.w * twice + np.cross(axis, twice),
            "command": self.command,
            "joint_pos_rel": np.array(message.position)[order] - self.default,
            "joint_vel": np.array(message.velocity)[order],
            "last_action": self.action,
        }
        for term, past in zip(self.spec["terms"], self.history, strict=True):
            past.extend(
                [terms[term["term"]] * term.get("scale", 1.0)] * (1 if past else past.maxlen)
            )
        observation = np.concatenate([np.concatenate(past) for past in self.history])
        self.action = self.session.run(None, {self.input: observation[None].astype("f4")})[0][0]
        targets = self.default + self.config["action"]["groups"][0]["scale"] * self.action
        self.publisher.publish(
            JointState(header=message.header, name=self.names, position=targets.tolist())
        )


class RobotNode:
    """Prints a line as the policy starts, and its measurements as JSON at the end."""

    def __init__(self, node, bundle: Path, interface: RobotInterface) -> None:
        config = yaml.safe_load((bundle / "policy.yaml").read_text())
        self.node = node
        self.interface = interface
        self.names = interface.robot.joint_names
        self.state = RobotState.zeros(interface.robot)
        self.motors = motors = MotorCommand.zeros(len(self.names))
        for joint in config["joints"]:
            at = self.names.index(joint["name"])
            motors.target_pos[at] = joint["default"]
            motors.kp[at] = joint["kp"]
            motors.kd[at] = joint["kd"]
        self.joints = node.create_publisher(JointState, "joint_states", 10)
        self.imu = node.create_publisher(Imu, "imu/data", 10)
        node.create_subscription(JointState, "joint_command", self.on_command, 10)
        self.every = round(1 / (config["rate"] * interface.driver.period))
        self.times = []
        self.latencies = []
        self.sent = {}
        self.running = False
        interface.stage.lift(motors.target_pos)
        interface.stage.lower(STANDING - 1.0)
        self.began = time.monotonic()
        node.create_timer(interface.driver.period, self.tick)

    def tick(self) -> None:
        state = self.state
        now = time.monotonic()
        if not self.running and now > self.began + STANDING and self.imu.get_subscription_count():
            self.running = True
            self.interface.stage.release()
            print("run", flush=True)
        self.times += [now] * self.running
        self.interface.read(state, now)
        read = time.monotonic()
        imu = Imu()
        joints = JointState(name=self.names)
        imu.header.stamp = joints.header.stamp = self.node.get_clock().now().to_msg()
        quat = imu.orientation
        spin = imu.angular_velocity
        quat.w, quat.x, quat.y, quat.z = state.base_quat.tolist()
        spin.x, spin.y, spin.z = state.base_ang_vel.tolist()
        joints.position = state.joint_pos.tolist()
        joints.velocity = state.joint_vel.tolist()
        joints.effort = state.joint_torque.tolist()
        if self.running and (len(self.times) - 1) % self.every == 0:
            joints.header.frame_id = "due"
            self.sent[stamp_of(joints)] = read
        self.imu.publish(imu)
        self.joints.publish(joints)
        self.interface.write(self.motors)

    def on_command(self, message: JointState) -> None:
        for name, target in zip(message.name, message.position, strict=True):
            self.motors.target_pos[self.names.index(name)] = target
        self.interface.write(self.motors)
        self.latencies.append(time.monotonic() - self.sent.pop(stamp_of(message)))

    def results(self) -> dict[str, float]:
        due = round((self.times[-1] - self.times[0]) / self.interface.driver.period) + 1
        quantiles = np.quantile(self.latencies, [0.5, 0.99, 0.999])
        return {
            **dict(zip(("p50", "p99", "p99.9"), 1e3 * quantiles, strict=True)),
            "missed": max(due - len(self.times), 0) / due,
            "upright": float(np.hypot(*self.interface.emulation.look().truth[4:6]) < 0.3),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["policy", "robot"])
    parser.add_argument("bundle", type=Path)
    parser.add_argument("robot")
    parser.add_argument("--command", required=True)
    parser.add_argument("--duration", type=float, required=True)
    args = parser.parse_args()
    # Our transport too, which keeps it on this host.
    network.configure(os.environ, rclpy.get_rmw_implementation_identifier(), release())
    rclpy.init()
    node = rclpy.create_node(f"plain_{args.role}")
    if args.role == "policy":
        PolicyNode(node, args.bundle, [float(each) for each in args.command.split(",")])
        rclpy.spin(node)
        return
    interface = RobotInterface(DriverConfig(args.robot, "unitree", emulate=True), estimate=False)
    try:
        interface.open(operator_played=True)
        real_time = RealTime(AUTOMATIC).resolved(simulated=False)
        real_time.for_helper(interface.emulation.process.pid)  # the same robot as ours
        interface.driver.engage()
        robot = RobotNode(node, args.bundle, interface)
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        while not robot.times or robot.times[-1] < robot.times[0] + args.duration:
            executor.spin_once()
        print(json.dumps(robot.results()), flush=True)
    finally:
        interface.close()


if __name__ == "__main__":
    main()
