"""Plays LimX's TRON1 policy: an encoder, a thread, and a command that no variable has."""

import collections
import sys
import threading
import time

import mujoco
import numpy as np
import onnxruntime

model = mujoco.MjModel.from_xml_path(sys.argv[1])
model.opt.timestep = 0.004
data = mujoco.MjData(model)
policy, encoder = map(onnxruntime.InferenceSession, sys.argv[2:])
target = np.zeros(6)


def run(session, values):
    return session.run(None, {session.get_inputs()[0].name: np.float32(values)})[0]


def control():
    frames = collections.deque(maxlen=10)
    action = np.zeros(6)
    angle = 0.0
    while True:
        time.sleep(0.02)
        angle += 2 * np.pi * 2 * 0.02
        parts = [0.25 * data.sensor("gyro").data, -data.site("imu").xmat[6:], data.qpos[7:]]
        parts += [0.05 * data.qvel[6:], action, [np.sin(angle), np.cos(angle), 2, 0.5, 0.5, 0.1]]
        frames.extend([np.concatenate(parts)] * (1 if frames else 10))
        latent = run(encoder, np.concatenate(frames))
        action = run(policy, [*latent, *frames[-1], 0.3, 0.0, 0.0])
        target[:] = 0.25 * action


threading.Thread(target=control, daemon=True).start()
while True:
    data.ctrl[:] = np.clip(42 * (target - data.qpos[7:]) - 3.5 * data.qvel[6:], -80, 80)
    mujoco.mj_step(model, data)
    time.sleep(model.opt.timestep)
