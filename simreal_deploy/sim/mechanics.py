"""Puts a world's masses, joints and contacts into the model of each simulation."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import rotate
from simreal_deploy.sim.draw import SHAPE, Draw
from simreal_deploy.sim.friction import apply_friction
from simreal_deploy.sim.motors import MORE_FRICTION
from simreal_deploy.sim.scene import MIN_ROTOR, PLAY
from simreal_deploy.sim.world import KEYS

SHEARED = [1, 0, 0], [2, 2, 1]  # the rows and columns of a warp that a shear fills
_JOINT_FIELDS = {key: q.model_field for key, q in KEYS.items() if q.model_field.startswith("dof_")}


def apply_mechanics(robot: Robot, batch: Batch, draw: Draw, ids: Indices) -> None:
    model = batch.model
    names = robot.joint_names
    dofs = [model.joint(name).dofadr[0] for name in names]
    for key, field in _JOINT_FIELDS.items():
        if draw.states(key) or (key == "joints.friction" and draw.states(*MORE_FRICTION)):
            values = np.where(np.isnan(draw[key][ids]), getattr(model, field)[dofs], draw[key][ids])
            if field == "dof_armature" and (loose := draw.covered("joints.backlash")):
                values[:, loose] = np.maximum(values[:, loose], MIN_ROTOR)
            batch.expand(field)[np.ix_(ids, dofs)] = values
    for place, name in enumerate(names if draw.states("joints.backlash") else ()):
        if (joint := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, PLAY + name)) >= 0:
            play = np.maximum(draw["joints.backlash"][ids, place], 1e-9)
            batch.expand("jnt_range")[ids, joint] = np.outer(play, [-0.5, 0.5])
    apply_friction(batch, draw, ids)
    if draw.states("ground_softness"):
        for kind in ("geom", "pair") if model.npair else ("geom",):
            solref = batch.expand(f"{kind}_solref")
            solref[ids, :, 0] = draw["ground_softness"][ids, None]
            solref[ids, :, 1] = 1.0
    if draw.states("bodies."):
        _apply_bodies(batch, draw, ids, draw["payload_time"][ids] == 0)
    if draw.states("bodies.", "joints.armature"):
        batch.set_const(ids)


def add_payloads(batch: Batch, draw: Draw, ids: Indices) -> None:
    """Add the payloads to running simulations. A payload arrives at the speed of its body."""
    _apply_bodies(batch, draw, ids, np.ones(len(ids), bool))
    batch.set_const(ids)


def _apply_bodies(batch: Batch, draw: Draw, ids: Indices, loaded: Flags) -> None:
    model = batch.model
    bodies = draw.body_ids
    where = np.ix_(ids, bodies)
    scale = draw["bodies.mass_scale"][ids]
    own = model.body_mass[bodies] * scale
    added = draw["bodies.added_mass"][ids] * loaded[:, None]
    mass = own + added
    offset = draw["bodies.payload_offset"][ids]
    if (gone := (mass <= 0) & (added != 0)).any():
        name = model.body(bodies[gone.any(axis=0).argmax()]).name
        problem = f"takes all the mass from {name}; raise it"
        raise InputError(problem, file=draw.world.path, field="bodies.added_mass")
    payload_fraction = added / np.maximum(mass, 1e-12)
    moments = model.body_inertia[bodies] * (scale * draw["bodies.inertia_scale"][ids])[..., None]
    if draw.states("bodies.payload_offset", *SHAPE):
        quats = np.broadcast_to(model.body_iquat[bodies], (*mass.shape, 4)).copy()
        stretch, shear = (draw[key][ids] for key in SHAPE)
        at = ((added != 0)[..., None] & (offset != 0) | (stretch != 1) | (shear != 0)).any(axis=-1)
        if at.any():
            warp = warp_of(stretch[at], shear[at])
            reduced = (own * payload_fraction)[at]
            moments[at], quats[at] = _reshaped(moments[at], quats[at], warp, reduced, offset[at])
        batch.expand("body_iquat")[where] = quats
    centre = (
        model.body_ipos[bodies]
        + draw["bodies.com_offset"][ids]
        + payload_fraction[..., None] * offset
    )
    for field, values in (("body_mass", mass), ("body_inertia", moments), ("body_ipos", centre)):
        batch.expand(field)[where] = values


def warp_of(stretch: Floats, shear: Floats) -> Floats:
    """(..., 3, 3) upper triangular U = shear @ diag(stretch).

    It moves the mass at r from a body's centre of mass to U r.
    """
    warp = np.tile(np.eye(3), (*shear.shape[:-1], 1, 1))
    warp[..., SHEARED[0], SHEARED[1]] = shear
    return np.asarray(warp * stretch[..., None, :])


def _reshaped(
    moments: Floats, quats: Floats, warp: Floats, reduced: Floats, offset: Floats
) -> tuple[Floats, Floats]:
    """Principal moments and axes of bodies, each warped by a matrix and then given a point mass.

    The second moment of mass, S = tr(I) / 2 - I, is the corner of the pseudo-inertia. It becomes

        S' = U S U^T + mu d d^T

    for the warp U, the reduced mass mu of body and payload (kg), and the payload's offset d (m).
    S' stays positive definite, so the result is physically consistent for any warp.
    `moments` is (bodies, 3) in kg m^2, and `quats` (bodies, 4).
    """
    axes = warp @ np.transpose(rotate(quats.T[..., None], np.eye(3)[:, None]), (1, 0, 2))
    principal = moments.sum(axis=1, keepdims=True) / 2 - moments
    second = (axes * principal[:, None]) @ axes.transpose(0, 2, 1)
    second += reduced[:, None, None] * offset[:, :, None] * offset[:, None]
    values, vectors = np.linalg.eigh(second)
    turned = np.zeros_like(quats)
    for quat, matrix in zip(turned, vectors * np.linalg.det(vectors)[:, None, None], strict=True):
        mujoco.mju_mat2Quat(quat, matrix.ravel())
    return np.maximum(values.sum(axis=1, keepdims=True) - values, 1e-9), turned
