"""The script that a careful engineer writes, for `loop.py`: one process, one inference thread, no
ROS, and the same real-time priority as ours. It has no guard and no recorder.

Its observation is built with index arrays made at the start, and the wire is our own driver's.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import onnxruntime
import yaml

from simreal_deploy.common.real_time import AUTOMATIC, RealTime, defer_garbage
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.robot.state import RobotState
from simreal_deploy.servo.pacer import Pacer

STANDING = 3.0  # s


class Controller:
    """For a bundle with a history of the six usual terms, and position targets."""

    def __init__(self, bundle: Path, names: list[str], command: list[float]) -> None:
        config = yaml.safe_load((bundle / "policy.yaml").read_text())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(bundle / config["network"]["file"], options)
        self.rate = config["rate"]
        self.order = np.array([names.index(joint["name"]) for joint in config["joints"]])
        self.motors = MotorCommand.zeros(len(names))
        for row, key in ((0, "default"), (3, "kp"), (4, "kd")):
            self.motors.data[row, self.order] = [joint[key] for joint in config["joints"]]
        self.default = self.motors.target_pos[self.order]
        self.scale = np.array(config["action"]["groups"][0]["scale"])
        ((self.input, spec),) = config["observations"].items()
        self.terms = [(term["term"], term.get("scale", 1.0)) for term in spec["terms"]]
        self.length = spec["history"]["length"]
        self.command = np.array(command)
        self.action = 0 * self.default
        self.history = None

    def step(self, state: RobotState) -> None:
        values = {
            "base_ang_vel": state.base_ang_vel,
            "projected_gravity": np.array(gravity_direction(state.base_quat.tolist())),
            "command": self.command,
            "joint_pos_rel": state.joint_pos[self.order] - self.default,
            "joint_vel": state.joint_vel[self.order],
            "last_action": self.action,
        }
        frame = np.concatenate([values[name] * scale for name, scale in self.terms])
        if self.history is None:
            self.history = np.tile(frame.astype("f4"), (self.length, 1))
            ends = np.cumsum([len(values[name]) for name, _ in self.terms])
            places = np.split(np.arange(self.history.size).reshape(self.length, -1), ends[:-1], 1)
            self.by_term = np.concatenate([each.ravel() for each in places])[None]
        self.history[:-1] = self.history[1:]
        self.history[-1] = frame
        self.action = self.session.run(None, {self.input: self.history.take(self.by_term)})[0][0]
        self.motors.target_pos[self.order] = self.default + self.scale * self.action


def run(interface: RobotInterface, controller: Controller, duration: float) -> dict[str, float]:
    state = RobotState.zeros(interface.robot)
    every = round(1 / (controller.rate * interface.driver.period))
    interface.stage.lift(controller.motors.target_pos)
    interface.stage.lower(STANDING - 1.0)
    latencies = []
    pacer = Pacer(interface.driver.period, simulated=False)
    while pacer.now < STANDING + duration:
        interface.read(state, pacer.now)
        read = time.monotonic()
        if due := pacer.now > STANDING and pacer.ticks % every == 0:
            controller.step(state)
        interface.write(controller.motors)
        if due:
            latencies.append(time.monotonic() - read)
            if len(latencies) == 1:
                interface.stage.release()
                print("run", flush=True)
        pacer.advance()
    quantiles = np.quantile(latencies, [0.5, 0.99, 0.999])
    return {
        **dict(zip(("p50", "p99", "p99.9"), 1e3 * quantiles, strict=True)),
        "missed": pacer.missed / pacer.ticks,
        "upright": float(np.hypot(*interface.emulation.look().truth[4:6]) < 0.3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("robot")
    parser.add_argument("--command", required=True)
    parser.add_argument("--duration", type=float, required=True)
    args = parser.parse_args()
    interface = RobotInterface(DriverConfig(args.robot, "unitree", emulate=True), estimate=False)
    command = [float(each) for each in args.command.split(",")]
    controller = Controller(args.bundle, interface.robot.joint_names, command)
    try:
        interface.open(operator_played=True)
        real_time = RealTime(AUTOMATIC).resolved(simulated=False)
        real_time.for_helper(interface.emulation.process.pid)
        real_time.for_servo()
        defer_garbage()
        interface.driver.engage()
        print(json.dumps(run(interface, controller, args.duration)), flush=True)
    finally:
        interface.close()


if __name__ == "__main__":
    main()
