"""Plays DEEP Robotics' Lite3 policy: its own PD with a torque clip, a gamepad, and a late start."""

import sys
import time

import mujoco
import mujoco.viewer
import numpy as np
import onnxruntime
import pygame

DEFAULT = np.tile([0.0, -0.65, 1.3], 4)
SCALE = np.tile([0.125, 0.25, 0.25], 4)


def observe(data, joystick, action):
    cmd = -np.array([joystick.get_axis(at) for at in (1, 0, 3)]) * [1.0, 0.6, 1.2]
    gravity = np.zeros(3)
    mujoco.mju_rotVecQuat(gravity, np.array([0.0, 0.0, -1.0]), data.qpos[3:7] * [1, -1, -1, -1])
    parts = [0.25 * data.qvel[3:6], gravity, cmd, data.qpos[7:] - DEFAULT, 0.05 * data.qvel[6:]]
    return np.concatenate([*parts, action]).astype(np.float32), cmd


def main(scene, network):
    model = mujoco.MjModel.from_xml_path(scene)
    model.opt.timestep = 0.004
    data = mujoco.MjData(model)
    data.qpos[2] = 0.36
    data.qpos[7:] = DEFAULT
    session = onnxruntime.InferenceSession(network)
    name = session.get_inputs()[0].name
    session.run(None, {name: np.zeros((1, 45), np.float32)})  # to warm it up
    pygame.init()
    if not pygame.joystick.get_count():
        sys.exit("no gamepad")
    joystick = pygame.joystick.Joystick(0)
    keys = []
    action = np.zeros(12)
    count = 0
    input("Press Enter to stand up")
    with mujoco.viewer.launch_passive(model, data, key_callback=keys.append) as viewer:
        start = time.time()
        while viewer.is_running():
            if ord("R") in keys and time.time() - start > 0.5 and count % 5 == 0:
                observation, _command = observe(data, joystick, action)
                action = session.run(None, {name: observation[None]})[0][0]
            torque = 30 * (DEFAULT + SCALE * action - data.qpos[7:]) - data.qvel[6:]
            data.ctrl[:] = torque.clip(-14, 14)
            mujoco.mj_step(model, data)
            count += 1
            viewer.sync()
            time.sleep(model.opt.timestep)


main(*sys.argv[1:])
