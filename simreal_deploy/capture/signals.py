"""Finds which of the simulator's readings the script made its observation from.

After `mj_step`, `qpos` and `qvel` are new, but sensors and frames are a step old, and scripts mix
them. For each signal, the reading that correlates best with some columns of the observation wins.
"""

from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.capture.recording import Recording
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.inference.regression import unexplained_variance
from simreal_deploy.robot.rotations import gravity_direction, inverse, rotate, to_euler

EXACT = 1e-9  # of a column's variance; single precision leaves less unexplained
_BASE = ("base_quat", "base_ang_vel", "base_lin_vel", "base_lin_acc")


class Reading(NamedTuple):
    values: Floats
    frame: str = ""
    mistake: str = ""
    """How it differs from the signal that a robot gives."""


def observed_signals(
    recording: Recording, joints: list[int], observation: Floats
) -> tuple[dict[str, Any], list[str]]:
    """The state's arrays of a trace, and what was assumed."""
    arrays: dict[str, Any] = {}
    notes = []
    used: dict[str, str] = {}
    frames: list[set[str]] = []
    for signal, readings in _readings(recording, joints).items():
        errors = [_errors(signal, each.values, observation) for each in readings]
        # Columns that are not observed must not decide, by correlating a little better.
        scores = np.array([np.log(np.where(each < 0.02, each, 1.0)).sum() for each in errors])
        best = int(scores.argmin())
        is_observed = errors[best].min() <= 1e3 * EXACT
        if is_observed or signal not in ("joint_torque", "base_lin_acc"):
            arrays[signal] = readings[best if scores[best] else 0].values
        if is_observed and signal in _BASE:
            used[signal] = readings[best].frame
            frames.append({readings[at].frame for at in np.flatnonzero(scores < scores[best] + 1)})
            if mistake := readings[best].mistake:
                notes.append(
                    f"the script's {signal} is {mistake}; the bundle gets it in the IMU's frame, "
                    "as training usually does"
                )
    if frames:
        if not (common := set.intersection(*frames)):
            parts = ", ".join(f"{signal} of {frame}" for signal, frame in used.items())
            raise InputError(f"observes {parts}, but a robot has one IMU; write the policy.yaml")
        frame = min(common, key=lambda name: (not name.startswith("the site"), name))
        arrays["imu_frame"] = np.array([frame])
        arrays["bent_pose"] = recording.model["bent_qpos"][recording.model["jnt_qposadr"][joints]]
        arrays["bent_axes"] = recording.model[f"joint_axes/{frame}"][joints]
    return arrays, notes


def _errors(signal: str, values: Floats, observation: Floats) -> Floats:
    """For each of the signal's columns, the least fraction that a column leaves unexplained."""
    if signal == "base_quat":
        values = np.column_stack([values, *gravity_direction(values.T), *to_euler(values.T)])
    return np.asarray(np.maximum(unexplained_variance(values, observation).min(axis=1), EXACT))


def _readings(recording: Recording, joints: list[int]) -> dict[str, list[Reading]]:
    """For each signal, the likeliest first."""
    model = recording.model
    now = recording.named("reading")
    states = [(now["qpos"], now["qvel"]), (now["sensed_qpos"], now["sensed_qvel"])]
    for lag in (1, 2):
        steps = np.maximum(recording.first_steps - lag, 0)
        states.append((recording.by_step["qpos"][steps], recording.by_step["qvel"][steps]))
    dofs = model["jnt_dofadr"][joints]
    found = {
        "joint_pos": [Reading(qpos[:, model["jnt_qposadr"][joints]]) for qpos, _ in states],
        "joint_vel": [Reading(qvel[:, dofs]) for _, qvel in states],
        "joint_torque": [Reading(now["joint_torque"][:, dofs])],
    }
    if not recording.base_joints:
        return found
    root = f"the body {model['body_names'][model['jnt_bodyid'][recording.base_joints[-1]]]}"
    mistaken = []
    for qpos, qvel in states:
        quat, linear, angular = recording.root(qpos, qvel)
        for signal, values in (
            ("base_quat", quat),
            ("base_lin_vel", linear),
            ("base_ang_vel", angular),
        ):
            found.setdefault(signal, []).append(Reading(values, root))
        for signal, turn, vector, mistake in (
            ("base_ang_vel", inverse(quat.T), angular, "rotated into the base's frame twice"),
            ("base_ang_vel", quat.T, angular, "in the world's frame"),
            ("base_lin_vel", quat.T, linear, "in the world's frame"),
        ):
            mistaken.append(
                (signal, Reading(np.column_stack(rotate(turn, vector.T)), root, mistake))
            )
    for key, values in now.items():
        signal, _, frame = key.partition("/")
        if signal in _BASE:
            found.setdefault(signal, []).append(Reading(values, frame))
    for signal, reading in mistaken:
        found[signal].append(reading)
    return found
