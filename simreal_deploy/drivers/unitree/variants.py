"""What differs between the robots: message family, motor numbers, and where the IMU is."""

from typing import NamedTuple

from simreal_deploy.drivers.unitree import codec
from simreal_deploy.drivers.unitree.codec import Codec, Message

GO_HEAD = (0xFE, 0xEF)
GO_LOW_LEVEL = 0xFF
NO_POSITION, NO_SPEED = 2.146e9, 16000.0  # what the vendor puts in a go slot that is idle

Axis = tuple[float, float, float]
X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


class MotorSpec(NamedTuple):
    name: str
    """Its joint's in the vendor's models, less `_joint`."""
    torque: float
    """N m at most, in the weakest revision."""


class Variant(NamedTuple):
    title: str
    go: bool
    """It speaks `unitree_go`; otherwise `unitree_hg`."""
    motors: tuple[MotorSpec | None, ...]
    """By slot."""
    waist: tuple[tuple[int, Axis], ...] = ()
    """The slot and axis of each joint from pelvis to torso. Only humanoids have any."""
    imu_in_torso: bool = False
    mode_machines: tuple[int, ...] = ()
    """Those that it may report, where they are documented."""
    strong_slots: int = 0
    """The first slots, this many, are switched on by mode 0x0A and not 0x01."""
    undriven_slots: tuple[int, ...] = ()
    """Those that are never driven, but may report. Any other slot without a motor reads zero."""

    @property
    def command(self) -> Codec:
        return codec.GO_COMMAND if self.go else codec.HG_COMMAND

    @property
    def state(self) -> Codec:
        return codec.GO_STATE if self.go else codec.HG_STATE

    @property
    def has_second_imu(self) -> bool:
        """A G1 has one in its torso, besides that in its pelvis."""
        return bool(self.waist) and not self.imu_in_torso

    @property
    def slots(self) -> list[int]:
        """Those that have a motor."""
        return [slot for slot, motor in enumerate(self.motors) if motor]

    def idle_command(self) -> Message:
        """Motors on, with no torque. hg's `mode_pr` of 0 means joints, not parallel motors."""
        message = self.command.blank()
        motors = message["motor_cmd"]
        if self.go:
            message["head"] = GO_HEAD
            message["level_flag"] = GO_LOW_LEVEL
            motors["mode"] = 0x01
            motors["q"] = NO_POSITION
            motors["dq"] = NO_SPEED
            motors["mode"][: self.strong_slots] = 0x0A
        else:
            motors["mode"][self.slots] = 0x01
        return message


def _limbs(*sides: str, **torques: float) -> tuple[MotorSpec, ...]:
    return tuple(MotorSpec(f"{side}_{name}", torques[name]) for side in sides for name in torques)


def _g1_without(*slots: int) -> tuple[MotorSpec | None, ...]:
    """The other motors keep their slots."""
    return tuple(None if slot in slots else motor for slot, motor in enumerate(_G1))


_BOTH = ("left", "right")
_H1_ARM = {"shoulder_pitch": 40, "shoulder_roll": 40, "shoulder_yaw": 18, "elbow": 18}
_G1_ARM = dict.fromkeys(_H1_ARM, 25)
_GO2 = _limbs("FR", "FL", "RR", "RL", hip=23.7, thigh=23.7, calf=45.43)
_G1 = (
    *_limbs(*_BOTH, hip_pitch=88, hip_roll=88, hip_yaw=88, knee=139, ankle_pitch=35, ankle_roll=35),
    *_limbs("waist", yaw=88, roll=35, pitch=35),
    *_limbs(*_BOTH, **_G1_ARM, wrist_roll=25, wrist_pitch=5, wrist_yaw=5),
)
_G1_MODE_18 = (
    *_limbs(
        *_BOTH, hip_pitch=121, hip_roll=121, hip_yaw=77, knee=121, ankle_pitch=35, ankle_roll=35
    ),
    *_limbs("waist", yaw=77, roll=60, pitch=60),
    *_limbs(*_BOTH, **_G1_ARM, wrist_roll=25, wrist_pitch=13.4, wrist_yaw=13.4),
)
_WAIST_TILT = (13, 14)  # the slots of a G1's waist roll and pitch
_WRIST_BEND = (20, 21, 27, 28)  # those of its wrists' pitch and yaw
_YAW_ONLY = ((12, Z),)
_FULL_WAIST = ((12, Z), (13, X), (14, Y))
_H1 = (
    *_limbs("right", "left", hip_roll=200, hip_pitch=200, knee=300),
    MotorSpec("torso", 200),
    *_limbs(*_BOTH, hip_yaw=200),
    None,
    *_limbs(*_BOTH, ankle=40),
    *_limbs("right", "left", **_H1_ARM),
)
_H1_2_HIP = {"hip_yaw": 200, "hip_pitch": 200, "hip_roll": 200}
_H1_2 = (
    *_limbs(*_BOTH, **_H1_2_HIP, knee=300, ankle_pitch=60, ankle_roll=40),
    MotorSpec("torso", 200),
    *_limbs(*_BOTH, **_H1_ARM, wrist_roll=19, wrist_pitch=19, wrist_yaw=19),
)
VARIANTS = {
    "go2": Variant("Go2", True, _GO2),
    "g1": Variant("G1", False, _G1, _FULL_WAIST, mode_machines=(5, 2, 11, 13, 15)),
    "g1_23dof": Variant(
        "G1 with 23 joints",
        False,
        _g1_without(*_WAIST_TILT, *_WRIST_BEND),
        _YAW_ONLY,
        mode_machines=(4, 1, 10),
    ),
    "g1_locked_waist": Variant(
        "G1 with a locked waist",
        False,
        _g1_without(*_WAIST_TILT),
        _YAW_ONLY,
        mode_machines=(6, 3, 12, 14, 16),
        undriven_slots=_WAIST_TILT,
    ),
    "g1_mode_18": Variant("G1 of type 18", False, _G1_MODE_18, _FULL_WAIST, mode_machines=(18,)),
    "h1": Variant(
        "H1", True, _H1, ((6, Z),), imu_in_torso=True, strong_slots=10, undriven_slots=(9,)
    ),
    "h1_2": Variant("H1-2", False, _H1_2, _YAW_ONLY, imu_in_torso=True),
}
"""By the name of the robot that ships for each."""
