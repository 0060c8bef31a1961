"""What the policy observes and how it acts, for batches and as a bundle's policy.yaml."""

from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot import rotations
from simreal_deploy.robot.state import RobotState

LEGS = ("FL", "FR", "RL", "RR")
JOINTS = [f"{leg}_{part}_joint" for leg in LEGS for part in ("hip", "thigh", "calf")]
POSE = np.tile([0.0, 0.8, -1.5], 4)  # rad
RATE = 50  # Hz
KP, KD = 30.0, 0.8
STAND_KP, STAND_KD = 60.0, 2.0  # stiff enough to rise to the pose without the policy's help
ACTION_SCALE = 0.25  # rad
ACTION_CLIP = 6.0
GAIT_PERIOD = 0.48  # s
STANDSTILL = 0.05  # the command's norm, below which the clock reads zero
# A trot cannot stop within one step: at full speed the robot would trip over its front feet.
RUN_ON = GAIT_PERIOD  # s for which the clock still runs below that norm
RANGES = {"vx": [-0.6, 1.1], "vy": [-0.5, 0.5], "wz": [-1.2, 1.2]}


class Mirror(NamedTuple):
    """With left and right swapped, `values` become `values[..., source] * sign`."""

    source: Indices
    sign: Floats

    @classmethod
    def of(cls, *signs: int) -> "Mirror":
        return cls(np.arange(len(signs)), np.array(signs, dtype=float))

    @classmethod
    def of_legs(cls, *signs: int) -> "Mirror":
        """For the same few values of each leg in turn."""
        source = np.arange(4 * len(signs)).reshape(4, -1)[[1, 0, 3, 2]]
        return cls(source.ravel(), np.tile(signs, 4).astype(float))

    @classmethod
    def joined(cls, parts: list["Mirror"]) -> "Mirror":
        starts = np.cumsum([0] + [len(part.sign) for part in parts[:-1]])
        sources = [part.source + start for part, start in zip(parts, starts, strict=True)]
        return cls(np.concatenate(sources), np.concatenate([part.sign for part in parts]))


VECTOR = Mirror.of(1, -1, 1)
SPIN = Mirror.of(-1, 1, -1)
TWIST = Mirror.of(1, -1, -1)
EACH_JOINT = Mirror.of_legs(-1, 1, 1)
CLOCK = Mirror.of(-1, -1)  # the mirror image of a trot is the same trot, half a period on


class Term(NamedTuple):
    name: str
    mirror: Mirror
    history: int
    std: float
    mean: float | tuple[float, ...] = 0.0


TERMS = (
    Term("base_ang_vel", SPIN, 3, 0.7),
    Term("projected_gravity", VECTOR, 3, 0.15, (0.0, 0.0, -1.0)),
    Term("joint_pos_rel", EACH_JOINT, 3, 0.25),
    Term("joint_vel", EACH_JOINT, 3, 5.0),
    Term("last_action", EACH_JOINT, 3, 1.5),
    Term("command", TWIST, 1, 0.3),
    Term("clock", CLOCK, 1, 0.4),
)
_SLOTS = [term for term in TERMS for _ in range(term.history)]
OBSERVATION = Mirror.joined([term.mirror for term in _SLOTS])
MEAN = np.concatenate([np.full(len(term.mirror.sign), term.mean) for term in _SLOTS])
STD = np.concatenate([np.full(len(term.mirror.sign), term.std) for term in _SLOTS])


def moving(command: Floats) -> Floats:
    """(count, 1) 1 where the command is to move, and 0 where it is to stand."""
    return (np.linalg.norm(command, axis=1, keepdims=True) >= STANDSTILL).astype(float)


def phase(ticks: Indices) -> Floats:
    """(count, 1) in cycles."""
    return ticks[:, None] / (RATE * GAIT_PERIOD) % 1.0


def clock(ticks: Indices, trotting: Floats) -> Floats:
    angle = 2 * np.pi * phase(ticks)
    return np.hstack([np.sin(angle), np.cos(angle)]) * trotting


class Observer:
    """The runtime's observation, for many robots at once."""

    def __init__(self, count: int) -> None:
        self._past = [np.zeros((count, term.history, len(term.mirror.sign))) for term in TERMS]
        self._left = np.zeros((count, 1))
        self.trotting = np.zeros((count, 1))
        """1 where the clock ran at the last observation, and 0 where it stood."""

    def observe(self, state: RobotState, action: Floats, command: Floats, ticks: Indices) -> Floats:
        """Call once a tick. Where `ticks` is 0, the history starts anew."""
        first = ticks == 0
        self._left[first] = 0
        self._left = np.where(moving(command), round(RUN_ON * RATE) + 1, self._left - 1)
        self.trotting = (self._left > 0).astype(float)
        signals = {
            "base_ang_vel": state.base_ang_vel,
            "projected_gravity": np.column_stack(rotations.gravity_direction(state.base_quat.T)),
            "joint_pos_rel": state.joint_pos - POSE,
            "joint_vel": state.joint_vel,
            "last_action": action,
            "command": command,
            "clock": clock(ticks, self.trotting),
        }
        for term, past in zip(TERMS, self._past, strict=True):
            past[:, :-1] = past[:, 1:]
            past[:, -1] = signals[term.name]
            past[first] = past[first, -1:]
        return (np.hstack([past.reshape(len(past), -1) for past in self._past]) - MEAN) / STD


def contract(run_on: float = RUN_ON) -> dict[str, Any]:
    """policy.yaml, but for its source and checksum."""
    gains = {"kp": KP, "kd": KD, "stand_kp": STAND_KP, "stand_kd": STAND_KD}
    terms: list[dict[str, Any]] = [
        {"term": term.name} | ({"history": term.history} if term.history > 1 else {})
        for term in TERMS
    ]
    standstill = {"below": STANDSTILL, "value": 0, "after": run_on}
    terms[-1] |= {"period": GAIT_PERIOD, "standstill": standstill}
    return {
        "format": 1,
        "rate": RATE,
        "joints": [
            {"name": name, "default": default, **gains}
            for name, default in zip(JOINTS, POSE.tolist(), strict=True)
        ],
        "command": {"kind": "twist", "ranges": RANGES},
        "observations": {"obs": {"terms": terms, "mean": MEAN.tolist(), "std": STD.tolist()}},
        "action": {
            "clip": [-ACTION_CLIP, ACTION_CLIP],
            "groups": [{"type": "position", "scale": ACTION_SCALE}],
        },
    }
