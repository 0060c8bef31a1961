"""Fits a command into a motor's fields without adding to its torque.

Clamping each field alone is not safe: the guard bounds a sum, whose terms may cancel.
"""

from collections.abc import Sequence
from typing import NamedTuple

from simreal_deploy.drivers.can.make import Codes, Scales

ROUNDING_SHARE = 0.01  # of the torque limit; a smaller error from rounding is left alone
SHRINK = 0.95  # a little more than is needed, since gains are rounded afterwards


class EncodedCommand(NamedTuple):
    codes: Codes
    clamped: tuple[bool, bool, bool, bool, bool]
    """Which fields were out of range, in the order of `Ranges`."""


def fit(
    command: Sequence[float], pos: float, vel: float, scales: Scales, limit: float
) -> EncodedCommand:
    """One motor's column of a `MotorCommand`, at its measured position and speed.

    The motor applies `torque + kp (target_pos - pos) + kd (target_vel - vel)`, in N m.
    What a clamped target or rounding takes from the total goes into the feed-forward torque.
    What a clamped gain takes does not: done from here, a bus cycle late, it could oscillate.
    `limit` is the most torque that the guard allows.
    """
    target_pos, target_vel, torque, kp, kd = command
    of_pos, of_vel, of_torque, of_kp, of_kd = scales
    clamped = (
        kp > 0 and abs(target_pos) > of_pos.high,
        kd > 0 and abs(target_vel) > of_vel.high,
        abs(torque) > of_torque.high,
        kp > of_kp.high,
        kd > of_kd.high,
    )
    allowed = kp * (target_pos - pos) + kd * (target_vel - vel) + torque
    kp, kd = min(kp, of_kp.high), min(kd, of_kd.high)
    wanted = kp * (target_pos - pos) + kd * (target_vel - vel) + torque
    wanted = min(max(wanted, min(allowed, 0.0)), max(allowed, 0.0))

    pos_code = of_pos.code(target_pos)
    vel_code = of_vel.code(target_vel)
    pos_error = of_pos.value(pos_code) - pos
    vel_error = of_vel.value(vel_code) - vel
    torque_code = of_torque.code(torque)
    kp_code = of_kp.code(kp)
    kd_code = of_kd.code(kd)

    def feedback() -> float:
        return of_kp.value(kp_code) * pos_error + of_kd.value(kd_code) * vel_error

    total = feedback() + of_torque.value(torque_code)
    oversteps = abs(total) > limit and abs(total) > abs(wanted)
    if oversteps or any(clamped) or abs(total - wanted) > ROUNDING_SHARE * limit:
        reach = of_torque.high
        wanted = min(max(wanted, -reach), reach)
        while abs(rest := wanted - feedback()) > reach:  # too much for feed-forward to cancel
            factor = SHRINK * (wanted - (reach if rest > 0 else -reach)) / feedback()
            kp_code = int(factor * kp_code)
            kd_code = int(factor * kd_code)
        torque_code = of_torque.code(rest + of_torque.step * (wanted < 0))  # rounds towards less
    return EncodedCommand((pos_code, vel_code, torque_code, kp_code, kd_code), clamped)
