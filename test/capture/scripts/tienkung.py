"""Plays TienKung-Lab's policy: TorchScript, ten frames, sensors, and position actuators."""

import sys

import mujoco
import mujoco_viewer
import numpy as np
import torch
from pynput import keyboard

DEFAULT = np.array([0, -0.5, 0, 1, -0.5, 0] * 2 + [0, 0.1, 0, -0.3, 0, -0.1, 0, -0.3])
DEPTHS = [*range(6), *range(6), *range(4), *range(4)]
BREADTH_FIRST = np.argsort(DEPTHS, kind="stable")

model = mujoco.MjModel.from_xml_path(sys.argv[1])
model.opt.timestep = 0.005
data = mujoco.MjData(model)
policy = torch.jit.load(sys.argv[2])
window = mujoco_viewer.MujocoViewer(model, data)
keyboard.Listener(on_press=print).start()
command = [0, 0, 0]
frames = np.zeros((10, 75), np.float32)
action = np.zeros(20)
angles = np.zeros(2)
tick = 0
while window.is_alive:
    parts = [data.sensor("angular-velocity").data, -data.site("imu").xmat[6:], command]
    parts += [
        (data.sensordata[:20] - DEFAULT)[BREADTH_FIRST],
        data.sensordata[20:40][BREADTH_FIRST],
    ]
    parts += [action, np.sin(angles), np.cos(angles), [0.38, 0.38]]
    frames[:-1] = frames[1:]
    frames[-1] = np.concatenate(parts)
    action = policy(torch.from_numpy(frames).reshape(-1)).detach().numpy()
    data.ctrl[BREADTH_FIRST] = DEFAULT[BREADTH_FIRST] + 0.25 * action
    mujoco.mj_step(model, data, nstep=4)
    window.render()
    tick += 1
    angles = 2 * np.pi * (tick * 0.02 / 0.85 + np.array([0.38, 0.88]))
