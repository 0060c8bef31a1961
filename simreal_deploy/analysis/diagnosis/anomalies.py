"""The kinds of anomaly: each one's layer, its rank among causes and effects, and its remedy."""

from enum import IntEnum
from typing import Literal, NamedTuple

Layer = Literal["policy", "simulator", "perception", "control"]


class Rank(IntEnum):
    """The order of the findings, from root causes to their effects."""

    MEASURED = 0
    """Read off the signals. Nothing else that can go wrong in a run produces it."""
    INFERRED = 1
    """Inferred from the model, which a bad signal can mislead."""
    SYMPTOM = 2
    """Any of the above can cause it. Among symptoms, the earliest comes first."""
    VAGUE = 3
    """Something is wrong, but its cause is not known."""
    OUTCOME = 4


class AnomalyKind(NamedTuple):
    layer: Layer
    rank: Rank
    advice: str
    persistent: bool = True
    """It does not come and go, so in a long run a single window does not prove it."""


_MEASURED, _INFERRED, _SYMPTOM, _VAGUE, _OUTCOME = Rank
_FIT = "fit it with `simreal identify`, and train in that world (`simreal export`)"
_LINK = "check the cable, the bus's load and the computer (`simreal doctor`)"
KINDS = {
    "unresponsive": AnomalyKind(
        "control",
        _MEASURED,
        "Check that the motors are enabled and get these commands: their mode and protection, the "
        "vendor's own controller, the checksum and the network. Then look for what holds them.",
        False,
    ),
    "frozen": AnomalyKind(
        "perception",
        _MEASURED,
        "Do not run again until it reads: check the sensor, its cable and its driver.",
        False,
    ),
    "imu_convention": AnomalyKind(
        "perception",
        _MEASURED,
        "Check the IMU's units, axes and quaternion order, in its driver or in the log.",
    ),
    "noise": AnomalyKind(
        "perception", _MEASURED, "Check its mounting and wiring, or train with this much noise."
    ),
    "imu_drift": AnomalyKind(
        "perception",
        _MEASURED,
        "Calibrate the IMU at rest and warm, and check the filter that gives its orientation.",
    ),
    "loss": AnomalyKind("control", _MEASURED, f"Find where messages are lost: {_LINK}."),
    "jitter": AnomalyKind("control", _MEASURED, f"Find what holds messages up: {_LINK}."),
    "delay": AnomalyKind(
        "control",
        _MEASURED,
        "Shorten the path to the motors, or train with this delay; "
        "`simreal evaluate` with a `command_delay` shows how much the policy bears.",
    ),
    "late_policy": AnomalyKind(
        "control",
        _MEASURED,
        "Give the policy a free core, or a faster provider; `simreal check` times its tick.",
    ),
    "gain": AnomalyKind(
        "control", _MEASURED, "Check the units of the gains, and the motor's gear ratio and mode."
    ),
    "command": AnomalyKind(
        "policy", _MEASURED, "Keep commands within the bundle's ranges, or train on wider ones."
    ),
    "imu_misaligned": AnomalyKind(
        "perception",
        _INFERRED,
        "Check how the IMU is mounted, and fix the site that `imu.site` names.",
    ),
    "encoder_offset": AnomalyKind(
        "perception", _INFERRED, "Set the joint's zero again, with `simreal calibrate`."
    ),
    "weak_motor": AnomalyKind(
        "control",
        _INFERRED,
        "Check the motor, its gears, its supply and its torque constant; "
        "`simreal excite` and `simreal identify` measure it.",
    ),
    "strong_motor": AnomalyKind(
        "control", _INFERRED, "Check its torque constant and its gear ratio."
    ),
    "payload": AnomalyKind(
        "simulator", _INFERRED, f"Weigh the robot and fix the model, or {_FIT}."
    ),
    "friction": AnomalyKind(
        "simulator", _INFERRED, f"Move the joint by hand. If nothing rubs or binds, {_FIT}."
    ),
    "inertia": AnomalyKind("simulator", _INFERRED, f"Fix the joint's `armature`, or {_FIT}."),
    "slope": AnomalyKind(
        "simulator",
        _INFERRED,
        "Train on slopes. If the floor was level, check the IMU and the ankles' zeros.",
    ),
    "slip": AnomalyKind(
        "simulator",
        _INFERRED,
        "Use a floor or feet with more grip, or train with this `ground_friction`.",
        False,
    ),
    "hot_motor": AnomalyKind(
        "control",
        _SYMPTOM,
        "Let it cool. If it heats again, lighten its load or check its cooling.",
        False,
    ),
    "shove": AnomalyKind(
        "simulator",
        _SYMPTOM,
        "Look for a push, a tether or an obstacle, and train with pushes of this size.",
        False,
    ),
    "inputs": AnomalyKind(
        "policy",
        _SYMPTOM,
        "Compare the bundle with training (`simreal check --trace`), or train on such states.",
        False,
    ),
    "oscillation": AnomalyKind(
        "policy",
        _SYMPTOM,
        "Compare gains and scales with training (`simreal check --trace`); "
        "train with delay and a cost on the action's rate.",
        False,
    ),
    "saturation": AnomalyKind(
        "policy",
        _SYMPTOM,
        "Train with the robot's torque limits, or ask less of it; "
        "`--first-run` lowers the limits too.",
        False,
    ),
    "command_clamped": AnomalyKind(
        "policy", _SYMPTOM, "Ask for less, or train on wider ranges of commands.", False
    ),
    "unexplained": AnomalyKind(
        "simulator",
        _VAGUE,
        "Look for what holds or touches the limb: a bearing that binds, a cable, an obstacle.",
    ),
    "fall": AnomalyKind(
        "policy",
        _OUTCOME,
        "Fix what is listed above. If nothing is, the policy is the likely cause: "
        "try it with `simreal evaluate --world realistic`.",
    ),
    "bad_command": AnomalyKind("policy", _OUTCOME, "Find the tick with `simreal replay`."),
    "bad_reading": AnomalyKind(
        "perception", _OUTCOME, "Check the sensor, its cable and its driver."
    ),
    "motor_fault": AnomalyKind("control", _OUTCOME, "Look the code up in the motor's manual."),
    "silence": AnomalyKind("control", _OUTCOME, f"See which process or link stopped, and {_LINK}."),
}


class Anomaly(NamedTuple):
    """One finding of a diagnosis. `kind` is a key of `KINDS`."""

    kind: str
    evidence: str
    time: float
    """s on the log's clock, from which it was seen."""
    joint: str | None = None
    size: float | None = None
    """The figure that the evidence leads with, in SI units or as a fraction."""

    @property
    def layer(self) -> Layer:
        return KINDS[self.kind].layer

    @property
    def advice(self) -> str:
        return KINDS[self.kind].advice


class CannotCheck(Exception):
    """The log does not allow a check. The message says what it lacks."""
