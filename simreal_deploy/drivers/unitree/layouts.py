"""Unitree's messages, as the C structs that their CRC covers. Every name is part of a type hash."""

from typing import Any

import numpy as np

Struct = np.dtype[np.void]
U8 = "u1"
U16 = "<u2"
U32 = "<u4"
I16 = "<i2"
I32 = "<i4"
F32 = "<f4"
TYPE_NAMES: dict[Struct, str] = {}


def _struct(name: str, /, **members: Any) -> Struct:
    """A member is a type, or a type and a length."""
    struct = np.dtype(list(members.items()), align=True)
    family, _, own = name.partition(".")
    TYPE_NAMES[struct] = f"unitree_{family}::msg::dds_::{own}_"
    return struct


_LAW = dict.fromkeys(("q", "dq", "tau", "kp", "kd"), F32)
_MOTION = dict.fromkeys(("q", "dq", "ddq", "tau_est"), F32)
_IMU = {"quaternion": (F32, 4), **dict.fromkeys(("gyroscope", "accelerometer", "rpy"), (F32, 3))}
_GO_HEAD = {
    "head": (U8, 2),
    "level_flag": U8,
    "frame_reserve": U8,
    "sn": (U32, 2),
    "version": (U32, 2),
    "bandwidth": U16,
}

GO_COMMAND = _struct(
    "go.LowCmd",
    **_GO_HEAD,
    motor_cmd=(_struct("go.MotorCmd", mode=U8, **_LAW, reserve=(U32, 3)), 20),
    bms_cmd=_struct("go.BmsCmd", off=U8, reserve=(U8, 3)),
    wireless_remote=(U8, 40),
    led=(U8, 12),
    fan=(U8, 2),
    gpio=U8,
    reserve=U32,
    crc=U32,
)
_GO_MOTOR = _struct(
    "go.MotorState",
    mode=U8,
    **_MOTION,
    q_raw=F32,
    dq_raw=F32,
    ddq_raw=F32,
    temperature=U8,
    lost=U32,
    reserve=(U32, 2),
)
_GO_BATTERY = _struct(
    "go.BmsState",
    version_high=U8,
    version_low=U8,
    status=U8,
    soc=U8,
    current=I32,
    cycle=U16,
    bq_ntc=(U8, 2),
    mcu_ntc=(U8, 2),
    cell_vol=(U16, 15),
)
GO_STATE = _struct(
    "go.LowState",
    **_GO_HEAD,
    imu_state=_struct("go.IMUState", **_IMU, temperature=U8),
    motor_state=(_GO_MOTOR, 20),
    bms_state=_GO_BATTERY,
    foot_force=(I16, 4),
    foot_force_est=(I16, 4),
    tick=U32,
    wireless_remote=(U8, 40),
    bit_flag=U8,
    adc_reel=F32,
    temperature_ntc1=U8,
    temperature_ntc2=U8,
    power_v=F32,
    power_a=F32,
    fan_frequency=(U16, 4),
    reserve=U32,
    crc=U32,
)

HG_COMMAND = _struct(
    "hg.LowCmd",
    mode_pr=U8,
    mode_machine=U8,
    motor_cmd=(_struct("hg.MotorCmd", mode=U8, **_LAW, reserve=U32), 35),
    reserve=(U32, 4),
    crc=U32,
)
_HG_MOTOR = _struct(
    "hg.MotorState",
    mode=U8,
    **_MOTION,
    temperature=(I16, 2),
    vol=F32,
    sensor=(U32, 2),
    motorstate=U32,
    reserve=(U32, 4),
)
HG_IMU = _struct("hg.IMUState", **_IMU, temperature=I16)
HG_STATE = _struct(
    "hg.LowState",
    version=(U32, 2),
    mode_pr=U8,
    mode_machine=U8,
    tick=U32,
    imu_state=HG_IMU,
    motor_state=(_HG_MOTOR, 35),
    wireless_remote=(U8, 40),
    reserve=(U32, 4),
    crc=U32,
)
HG_BATTERY = _struct(
    "hg.BmsState",
    version_high=U8,
    version_low=U8,
    fn=U8,
    cell_vol=(U16, 40),
    bmsvoltage=(U32, 3),
    current=I32,
    soc=U8,
    soh=U8,
    temperature=(I16, 12),
    cycle=U16,
    manufacturer_date=U16,
    bmsstate=(U32, 5),
    reserve=(U32, 3),
)
