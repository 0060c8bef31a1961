"""Recovers each joint's gains and targets from the controls of the steps.

    torque[s] = kp (target_pos[k] - q[s]) + kd (target_vel[k] - dq[s])      in step s of tick k

A position or velocity actuator states its gains. Where the script computes the torque, the target
drops out of the difference between two steps of a tick, and RANSAC fits kp and kd to those
differences. Steps at a torque limit are its outliers.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.capture.recording import Recording
from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.inference.regression import (
    is_constant,
    magnitude,
    ransac,
    unsaturated,
)
from simreal_deploy.importers.inference.rounding import shortest_decimal

TOLERANCE = 2e-6  # of a torque's terms, which scripts often compute in single precision
MAX_FITTED_STEPS = 2000
_ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_ONE_AXIS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


class Law(NamedTuple):
    kp: float
    kd: float
    drive: Floats
    """(ticks,) `kp target_pos + kd target_vel`; NaN where each step was at a torque limit."""


@dataclass
class Controls:
    joints: list[int] = field(default_factory=list)
    """In the script's model."""
    names: list[str] = field(default_factory=list)
    laws: list[Law] = field(default_factory=list)
    damping: list[float] = field(default_factory=list)
    """The model's own, of each joint that has no kd, as it may stand for that."""

    @classmethod
    def of(cls, recording: Recording) -> "Controls":
        model = recording.model
        found = cls()
        lawless = []
        for joint in np.flatnonzero(np.isin(model["jnt_type"], _ONE_AXIS)).tolist():
            name = str(model["joint_names"][joint])
            kp, kd, force = _actuation(recording, joint)
            if not (kp or kd or force.any()):
                continue
            law = _stated(recording, kp, kd, force) if kp or kd else _fit(recording, joint, force)
            if law is None:
                lawless.append(name)
                continue
            damping = model["dof_damping"][model["jnt_dofadr"][joint]]
            found.damping.append(float(damping) if law.kp and not law.kd else 0.0)
            found.joints.append(joint)
            found.names.append(name)
            found.laws.append(law)
        if lawless or not found.laws:
            what = f"the torque of {listed(lawless)} follows no PD law" if lawless else ""
            raise InputError(
                f"{what or 'no joint is driven'}; a capture needs position actuators, or torques "
                "kp (target - q) - kd dq on joints. Log a trace with TraceWriter instead"
            )
        return found

    @property
    def targets(self) -> Floats:
        """(ticks, joints) positions, or for a joint without stiffness velocities."""
        return np.column_stack([law.drive / (law.kp or law.kd) for law in self.laws])


def _actuation(recording: Recording, joint: int) -> tuple[float, float, Floats]:
    """The kp and kd of a joint's actuators, and the rest of its force at each step."""
    model = recording.model
    kp = kd = 0.0
    force = recording.by_step["applied"][:, model["jnt_dofadr"][joint]].copy()
    own = np.isin(model["actuator_trntype"], _ON_JOINT) & (model["actuator_trnid"][:, 0] == joint)
    for actuator in np.flatnonzero(own):
        gear = model["actuator_gear"][actuator, 0]
        force += (
            gear * model["actuator_gainprm"][actuator, 0] * recording.by_step["ctrl"][:, actuator]
        )
        if model["actuator_biastype"][actuator] == int(mujoco.mjtBias.mjBIAS_AFFINE):
            bias = model["actuator_biasprm"][actuator]
            force += gear * bias[0]
            kp -= gear**2 * bias[1]
            kd -= gear**2 * bias[2]
    return float(kp), float(kd), force


def _steps(recording: Recording) -> Indices:
    """(ticks, decimation)."""
    steps = recording.first_steps[:, None] + np.arange(recording.decimation)
    return np.asarray(np.minimum(steps, recording.steps - 1))


def _stated(recording: Recording, kp: float, kd: float, force: Floats) -> Law:
    return Law(kp, kd, force[_steps(recording)[:, -1]])


def _fit(recording: Recording, joint: int, torque: Floats) -> Law | None:
    steps = _steps(recording)
    q = recording.by_step["qpos"][:, recording.model["jnt_qposadr"][joint]]
    dq = recording.by_step["qvel"][:, recording.model["jnt_dofadr"][joint]]
    # Sensors show the state before the last step.
    states = [np.column_stack([q, dq])[np.maximum(steps - lag, 0)] for lag in (0, 1)]
    torque = torque[steps]
    free = unsaturated(torque.ravel()).reshape(torque.shape)
    for state in states:
        if law := _fit_within_ticks(torque, state, free):
            return law
    for state in states:
        if law := _fit_across_ticks(recording, torque, state, free):
            return law
    return None


def _fit_within_ticks(torque: Floats, state: Floats, free: Flags) -> Law | None:
    """`torque` and `free` are (ticks, decimation), and `state` adds an axis of q and dq."""
    changes = np.diff(torque)
    pairs = free[:, 1:] & free[:, :-1] & (changes != 0)
    stride = max(int(pairs.sum()) // MAX_FITTED_STEPS, 1)
    tolerance = TOLERANCE * magnitude(10 * torque[free])
    gains = ransac(-np.diff(state, axis=1)[pairs][::stride], changes[pairs][::stride], tolerance)
    if gains is None or not (rounded := _rounded(gains)):
        return None
    drives = torque + state @ rounded
    agree = free[:, 1:] & free[:, :-1] & (np.abs(np.diff(drives)) <= tolerance)
    if agree[pairs].mean() < 0.5:
        return None
    # A script may apply a new target some steps late; a step before that shows the old one.
    jumps = (pairs & ~agree).sum(axis=0) > 0.9 * pairs.sum(axis=0)
    first = int(np.flatnonzero(jumps).max(initial=-1)) + 1
    agree[:, :first] = False
    if agree.shape[1] - first > 2:  # under a limit that varies, two steps may agree by chance
        agree[:, 1:] &= agree[:, :-1].copy()
        agree[:, 0] = False
    last = agree.shape[1] - agree[:, ::-1].argmax(axis=1)
    known = agree.any(axis=1)
    return Law(*rounded, np.where(known, drives[np.arange(len(drives)), last], np.nan))


def _fit_across_ticks(
    recording: Recording, torque: Floats, state: Floats, free: Flags
) -> Law | None:
    """For a torque that is set once a tick, or a target that is interpolated within one.

    torque[k] = c + b0 a[k] + b1 a[k-1] - kp q[k] - kd dq[k]       for one of the outputs a
    """
    step = int(np.flatnonzero(np.diff(torque).any(axis=0)).max(initial=-1)) + 1
    rows = free[:, step]
    y = torque[:, step]
    fits = []
    for action in np.hstack(list(recording.tensors("output").values())).T:
        if not is_constant(action) and rows.any():
            columns = [-state[:, step], np.ones(len(action)), action, np.roll(action, 1)]
            features = np.column_stack(columns)
            errors = features @ np.linalg.lstsq(features[rows], y[rows], rcond=None)[0] - y
            fits.append((float(np.abs(errors[rows]).mean()), features))
    tolerance = TOLERANCE * magnitude(10 * y)
    for _, features in sorted(fits, key=lambda fit: fit[0])[:3]:
        solution = ransac(features[rows], y[rows], tolerance)
        if solution is not None and (rounded := _rounded(solution[:2])):
            known = rows | (np.abs(features @ solution - y) <= tolerance)
            return Law(*rounded, np.where(known, y + state[:, step] @ rounded, np.nan))
    return None


def _rounded(gains: Floats) -> tuple[float, float] | None:
    """None for what are no gains."""
    kp, kd = (shortest_decimal(gain, 2e-5 * abs(gain)) if gain > 1e-3 else 0.0 for gain in gains)
    return (kp, kd) if gains.min() > -1e-3 and (kp or kd) else None
