"""Plays MuJoCo Playground's Apollo policy: a control callback, and a clock paced by the command."""

import sys
from types import SimpleNamespace

import mujoco
import numpy as np
import onnxruntime
from mujoco import viewer


class Controller:
    def __init__(self, network, pose):
        self.session = onnxruntime.InferenceSession(network)
        self.pose = pose
        self.pad = SimpleNamespace(vx=0.0, vy=0.0, wz=0.0)
        self.action = np.zeros(len(pose))
        self.cycles = np.array([0.0, 0.5])
        self.calls = 0

    def __call__(self, model, data):
        self.calls += 1
        if self.calls % 4:
            return
        twist = [self.pad.vx, self.pad.vy, self.pad.wz]
        speed = np.linalg.norm(twist)
        angles = 2 * np.pi * self.cycles if speed >= 0.01 else np.full(2, np.pi)
        parts = [data.sensor("local_linvel").data, data.sensor("gyro").data]
        parts += [-data.site("imu").xmat[6:], twist, data.qpos[7:] - self.pose, data.qvel[6:]]
        parts += [self.action, np.cos(angles), np.sin(angles)]
        self.action = self.session.run(None, {"obs": np.float32([np.concatenate(parts)])})[0][0]
        data.ctrl[:] = self.pose + 0.5 * self.action
        self.cycles += 0.02 * (1.25 + (min(speed, 1.5) / 3 if speed >= 0.01 else 0.0))


def load():
    model = mujoco.MjModel.from_xml_path(sys.argv[1])
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.set_mjcb_control(Controller(sys.argv[2], model.key("knees_bent").qpos[7:]))
    return model, data


viewer.launch(loader=load)
