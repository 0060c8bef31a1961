"""The public policies in ../shared, and the replay of their traces."""

import numpy as np
import yaml

from simreal_deploy import Robot, RobotState
from support import needs


def hiking():
    """The folder of Project Instinct's stair climber."""
    return needs.shared() / "vision/instinct_g1_hiking"


class Case:
    def __init__(self, name):
        root = needs.shared() / "policies"
        entry = yaml.safe_load((root / "cases.yaml").read_text())[name]
        self.folder = root / name
        self.route = entry["route"]
        self.source = self.folder / entry["source"]
        self.onnx = self.folder / entry["onnx"]
        self.robot = Robot.load(self.folder / "robot/robot.yaml")
        self.trace = dict(np.load(self.folder / "trace.npz"))

    def worst_error(self, policy, ticks=None):
        """The largest difference from the trace, in observations, targets or gains."""
        trace = self.trace
        state = RobotState.zeros(self.robot)
        worst = 0.0
        order = [list(trace["joint_names"]).index(name) for name in self.robot.joint_names]
        policy.reset()
        for tick in range(ticks or len(trace["time"])):
            state.time = trace["time"][tick]
            state.joint_pos = trace["joint_pos"][tick, order]
            state.joint_vel = trace["joint_vel"][tick, order]
            for key in ("base_quat", "base_ang_vel", "base_lin_vel", "base_lin_acc"):
                setattr(state, key, trace[key][tick])
            state.inputs = {name: trace[f"input.{name}"][tick] for name in policy.inputs}
            motors = policy.step(state, trace["command"][tick])
            for got, wanted in (
                (policy.observation, trace["observation"][tick]),
                (motors.target_pos, trace["target_pos"][tick, order]),
                (motors.target_vel, trace["target_vel"][tick, order]),
                (motors.kp, trace["kp"][order]),
                (motors.kd, trace["kd"][order]),
            ):
                worst = np.maximum(worst, np.abs(got - wanted).max())
        return worst
