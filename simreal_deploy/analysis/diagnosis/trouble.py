"""The kinds of trouble: each one's layer, its place among causes and effects, and its remedy."""

from enum import IntEnum
from typing import Literal, NamedTuple

Layer = Literal["policy", "simulator", "perception", "control"]


class Rank(IntEnum):
    MEASURED = 0
    """Read off the signals. Nothing else that can go wrong in a run produces it."""
    INFERRED = 1
    """Found by way of the model, which a bad signal can mislead."""
    SYMPTOM = 2
    """Any of the above can bring it about. Of these, the earliest leads."""
    VAGUE = 3
    """Something is wrong, and what is not known."""
    OUTCOME = 4


class TroubleKind(NamedTuple):
    layer: Layer
    rank: Rank
    advice: str
    lasting: bool = True
    """It does not come and go, so in a long run one stretch alone does not prove it."""


_MEASURED, _INFERRED, _SYMPTOM, _VAGUE, _OUTCOME = Rank
_FIT = "fit it with `simreal identify`, and train in that world (`simreal export`)"
_LINK = "check the cable, the bus's load and the computer (`simreal doctor`)"
KINDS = {
    "frozen": TroubleKind(
        "perception",
        _MEASURED,
        "Do not run again until it reads: check the sensor, its cable and its driver.",
        False,
    ),
    "imu_convention": TroubleKind(
        "perception",
        _MEASURED,
        "Check the IMU's units, axes and quaternion order, in its driver or in the log.",
    ),
    "noise": TroubleKind(
        "perception", _MEASURED, "Check its mounting and wiring, or train with this much noise."
    ),
    "imu_drift": TroubleKind(
        "perception",
        _MEASURED,
        "Calibrate the IMU at rest and warm, and check the filter that gives its orientation.",
    ),
    "loss": TroubleKind("control", _MEASURED, f"Find where messages are lost: {_LINK}."),
    "jitter": TroubleKind("control", _MEASURED, f"Find what holds messages up: {_LINK}."),
    "delay": TroubleKind(
        "control",
        _MEASURED,
        "Shorten the path to the motors, or train with this delay; "
        "`simreal evaluate` with a `command_delay` shows how much the policy bears.",
    ),
    "late_policy": TroubleKind(
        "control",
        _MEASURED,
        "Give the policy a free core, or a quicker provider; `simreal check` times its tick.",
    ),
    "gain": TroubleKind(
        "control", _MEASURED, "Check the units of the gains, and the motor's gear ratio and mode."
    ),
    "command": TroubleKind(
        "policy", _MEASURED, "Keep commands within the bundle's ranges, or train on wider ones."
    ),
    "imu_misaligned": TroubleKind(
        "perception",
        _INFERRED,
        "Check how the IMU is mounted, and mend the site that `imu.site` names.",
    ),
    "encoder_offset": TroubleKind(
        "perception", _INFERRED, "Set the joint's zero again, with `simreal calibrate`."
    ),
    "weak_motor": TroubleKind(
        "control",
        _INFERRED,
        "Check the motor, its gears, its supply and its torque constant; "
        "`simreal excite` and `simreal identify` measure it.",
    ),
    "strong_motor": TroubleKind(
        "control", _INFERRED, "Check its torque constant and its gear ratio."
    ),
    "payload": TroubleKind(
        "simulator", _INFERRED, f"Weigh the robot and mend the model, or {_FIT}."
    ),
    "friction": TroubleKind(
        "simulator", _INFERRED, f"Move the joint by hand. If nothing rubs or binds, {_FIT}."
    ),
    "inertia": TroubleKind("simulator", _INFERRED, f"Mend the joint's `armature`, or {_FIT}."),
    "slope": TroubleKind(
        "simulator",
        _INFERRED,
        "Train on slopes. If the floor was level, check the IMU and the ankles' zeros.",
    ),
    "slip": TroubleKind(
        "simulator",
        _INFERRED,
        "Use a floor or feet with more grip, or train with this `ground_friction`.",
        False,
    ),
    "hot_motor": TroubleKind(
        "control",
        _SYMPTOM,
        "Let it cool. If it heats again, lighten its load or check its cooling.",
        False,
    ),
    "shove": TroubleKind(
        "simulator",
        _SYMPTOM,
        "Look for a push, a tether or an obstacle, and train with pushes of this size.",
        False,
    ),
    "inputs": TroubleKind(
        "policy",
        _SYMPTOM,
        "Compare the bundle with training (`simreal check --trace`), or train on such states.",
        False,
    ),
    "oscillation": TroubleKind(
        "policy",
        _SYMPTOM,
        "Compare gains and scales with training (`simreal check --trace`); "
        "train with delay and a cost on the action's rate.",
        False,
    ),
    "saturation": TroubleKind(
        "policy",
        _SYMPTOM,
        "Train with the robot's torque limits, or ask less of it; "
        "`--first-run` lowers the limits too.",
        False,
    ),
    "command_clamped": TroubleKind(
        "policy", _SYMPTOM, "Ask for less, or train on wider ranges of commands.", False
    ),
    "unexplained": TroubleKind(
        "simulator",
        _VAGUE,
        "Look for what holds or touches the limb: a bearing that binds, a cable, an obstacle.",
    ),
    "fall": TroubleKind(
        "policy",
        _OUTCOME,
        "Mend what is listed above. If nothing is, the policy is the suspect: "
        "try it with `simreal evaluate --world realistic`.",
    ),
    "bad_command": TroubleKind("policy", _OUTCOME, "Find the tick with `simreal replay`."),
    "bad_reading": TroubleKind(
        "perception", _OUTCOME, "Check the sensor, its cable and its driver."
    ),
    "motor_fault": TroubleKind("control", _OUTCOME, "Look the code up in the motor's manual."),
    "silence": TroubleKind("control", _OUTCOME, f"See which process or link stopped, and {_LINK}."),
}


class Trouble(NamedTuple):
    kind: str
    evidence: str
    time: float
    """s on the log's clock, from which it was seen."""
    joint: str | None = None
    size: float | None = None
    """The figure that the evidence leads with, in SI units or as a share."""

    @property
    def layer(self) -> Layer:
        return KINDS[self.kind].layer

    @property
    def advice(self) -> str:
        return KINDS[self.kind].advice


class CannotCheck(Exception):
    """The log does not allow a check. The message says what it lacks."""
