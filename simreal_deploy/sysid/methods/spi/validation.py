"""Errors on the validation clips, before the fit and after it."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.method import Comparison, Score
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective

SCORED = {
    "joint_pos": ("joint position", "rad"),
    "joint_torque": ("joint torque", "N m"),
    "base_quat": ("orientation", "rad"),
    "base_ang_vel": ("angular velocity", "rad/s"),
    "base_lin_acc": ("acceleration", "m/s^2"),
}
SHOWN = 6  # clips in a plot
SHOWN_JOINTS = 3


def validate(
    fitted: WalkingObjective, values: Floats, shift: Floats
) -> tuple[list[Score], list[Comparison]]:
    """Both worlds start from the same states, with the common `shift` and none fitted to a clip."""
    robot = fitted.robot
    clips = fitted.clips
    base = WalkingObjective(robot, fitted.work, Space([], fitted.space.base), clips)
    models = (base, values[:0]), (fitted, values)
    errors = [objective.errors(own, shift)[0] for objective, own in models]
    scores = [
        Score(name, unit, *(_rms(each[..., fitted.channels == signal]) for each in errors))
        for signal, (name, unit) in SCORED.items()
        if signal in fitted.signals
    ]
    which = np.arange(min(SHOWN, len(clips)))
    shifts = np.tile(shift, (len(which), 1))
    shown = [{name: rows[which] for name, rows in clips.measured.items()}]
    shown += [
        objective.replay(np.tile(own, (len(which), 1)), shifts, which) for objective, own in models
    ]
    worst = np.argsort(-np.square(errors[0][..., fitted.channels == "joint_pos"]).sum(axis=(0, 1)))
    curves = [(robot.joint_names[at], "rad", "joint_pos", at) for at in worst[:SHOWN_JOINTS]]
    curves += [(f"gyro {axis}", "rad/s", "base_ang_vel", at) for at, axis in enumerate("xy")]
    time = clips.period * clips.stride * np.arange(shown[0]["joint_pos"][..., 0].size, dtype=float)
    return scores, [
        Comparison(
            f"{name}, clips end to end",
            unit,
            time,
            *(each[signal][..., at].ravel() for each in shown),
        )
        for name, unit, signal, at in curves
    ]


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.square(errors).mean())) if np.isfinite(errors).all() else np.inf
