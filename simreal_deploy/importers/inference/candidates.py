"""Every signal of a trace that an observation's column might show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.action_fit import delayed
from simreal_deploy.importers.inference.regression import is_constant, unexplained_variance
from simreal_deploy.policy.columns import numbered
from simreal_deploy.policy.terms import XYZ
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import gravity_direction, to_euler
from simreal_deploy.traces.trace import Trace

JOINT_TERMS = ("joint_pos", "joint_vel", "joint_torque", "last_target")
OUTPUT_TERMS = ("last_action", "last_target")
"""Terms that show the policy's own output, and so may be linear in one another."""


class TermKind(NamedTuple):
    """A term, before its arithmetic."""

    term: str
    variant: str = ""
    """An input's name, a clock's number, an encoder's `name/output`, or a term's options."""


class Signal(NamedTuple):
    kind: TermKind
    column: str

    def __str__(self) -> str:
        term, variant = self.kind
        return f"{f'input.{variant}' if term == 'input' else term}[{self.column}]"


def euler_angles(quat: Floats, observation: Floats) -> tuple[str, Floats]:
    """(ticks, 3) in the convention that fits best, and its options: `positive` and `start`.

    A run that begins at a yaw of zero cannot tell the world's yaw from that since the start. It
    gets the latter, as a real IMU's zero is arbitrary.
    """
    angles = np.column_stack(to_euler(quat.T))
    turned = (angles - [0.0, 0.0, angles[0, 2]] + np.pi) % (2 * np.pi) - np.pi
    equal = np.abs(observation - turned[:, 2:]).max(axis=0) < 1e-4
    options = ["start"] if abs(angles[0, 2]) < 1e-4 or equal.any() else []
    angles = turned if options else angles
    positive = angles % (2 * np.pi)
    signed_misfit, positive_misfit = (
        unexplained_variance(each, observation).min(axis=1) for each in (angles, positive)
    )
    if ((positive_misfit < 1e-6) & (signed_misfit > 1e-3)).any():
        return " ".join([*options, "positive"]), positive
    return " ".join(options), angles


class Candidates:
    def __init__(self, trace: Trace, robot: Robot, commands: Sequence[str]) -> None:
        self.values: dict[Signal, Floats] = {}
        """(ticks,) for each signal that varies."""
        self.constant: list[Signal] = []
        """The signals that are constant in the trace, but would vary on the robot."""
        self.columns: dict[TermKind, list[str]] = {}
        joints = [robot.joint_names[joint] for joint in trace.logged]
        for term in JOINT_TERMS[:3]:
            if term in trace.signals:
                # A script that hides a velocity may do so in place, in the simulation's own state.
                zeroed = term == "joint_vel" and trace.capture is not None
                self.add(TermKind(term), joints, trace.signals[term][:, trace.logged], zeroed)
        for term in ("base_ang_vel", "base_lin_vel", "base_lin_acc"):
            if term in trace.signals:
                self.add(TermKind(term), XYZ, trace.signals[term], fixed=not robot.floating)
        if (quat := trace.signals.get("base_quat")) is not None:
            gravity = np.column_stack(gravity_direction(quat.T))
            self.add(TermKind("projected_gravity"), XYZ, gravity, fixed=not robot.floating)
            self.add(TermKind("base_quat"), ["w", *XYZ], quat, fixed=not robot.floating)
            variant, angles = euler_angles(quat, trace.observation)
            self.add(TermKind("base_euler", variant), ["roll", "pitch", "yaw"], angles, True)
        # A capture has tried each command, so one that is constant is not observed.
        self.add(TermKind("command"), commands, trace.command, fixed=bool(trace.capture))
        for name, values in trace.inputs.items():
            self.add(TermKind("input", name), numbered(values.shape[1]), values)
        targets = trace.target_pos[:, trace.logged]
        self.add(TermKind("last_target"), joints, delayed(targets, targets[0]), fixed=True)

    def add(
        self, kind: TermKind, names: Sequence[str], values: Floats, fixed: bool = False
    ) -> None:
        """With `fixed`, a column that is constant here is constant on the robot too."""
        self.columns[kind] = list(names)
        for name, column, constant in zip(names, values.T, is_constant(values), strict=True):
            if not constant:
                self.values[Signal(kind, name)] = column
            elif not fixed:
                self.constant.append(Signal(kind, name))

    def add_actions(self, names: Sequence[str], raw: Floats, clipped: Floats) -> None:
        self.add(TermKind("last_action"), names, delayed(clipped, 0.0))
        if (raw != clipped).any():
            self.add(TermKind("last_action", "unclipped"), names, delayed(raw, 0.0))
