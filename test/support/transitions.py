"""Turns Gym-style transitions of a planar robot into a log, and hides its model's masses."""

import mujoco
import numpy as np


def save_as_log(transitions, scene, path, period):
    """Each transition is a segment of two rows. An observation is qpos without x, then qvel."""
    model = mujoco.MjModel.from_xml_path(str(scene))
    data = np.load(transitions)
    states = np.stack([data["observations"], data["next_observations"]], axis=1)
    count = len(states)
    vel = states[..., model.nq - 1 :]
    x = np.zeros((count, 2, 1))
    x[:, 1, 0] = period * vel[..., 0].mean(axis=1)  # it was not observed
    torque = np.zeros((count, 2, model.nv))
    geared = data["actions"] * model.actuator_gear[:, 0]
    torque[..., model.jnt_dofadr[model.actuator_trnid[:, 0]]] = geared[:, None]
    np.savez(
        path,
        time=np.tile([0.0, period], count),
        segment=np.arange(count).repeat(2),
        joint_names=[model.joint(at).name for at in range(model.njnt)],
        joint_pos=np.concatenate([x, states[..., : model.nq - 1]], axis=2).reshape(2 * count, -1),
        joint_vel=vel.reshape(2 * count, -1),
        torque=torque.reshape(2 * count, -1),
    )
    return path


def hide_masses(scene, path, mass):
    """Saves the model with this mass for every body, and gives the true ones by name."""
    spec = mujoco.MjSpec.from_file(str(scene))
    true = {body.name: body.mass for body in spec.bodies[1:]}
    for body in spec.bodies[1:]:
        body.mass = mass
    path.write_text(spec.to_xml())
    return true
