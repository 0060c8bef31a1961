"""What the names that authors give their observation terms usually mean."""

import re

TWIST_AXES = {"lin_vel_x": "vx", "lin_vel_y": "vy", "ang_vel_z": "wz"}

# By the term of ours. A label is matched whole, in lower case and without the ending `_obs`.
_USUAL = {
    "base_lin_vel": r"(base_|root_|trunk_|imu_)?lin(ear)?_vel(ocity)?(_b)?|velocimeter",
    "base_ang_vel": r"(base_|root_|trunk_|imu_)?(ang(ular)?_vel(ocity)?(_b)?|gyro(scope)?)",
    "base_lin_acc": r"(base_|imu_)?(lin_acc(_b)?|accelerometer)",
    "projected_gravity": r"(imu_)?(projected_|proj_)?gravity(_vec|_b)?",
    "joint_pos_rel": r"(joint|dof)_pos(_rel)?",
    "joint_vel": r"(joint|dof)_vel(_rel)?",
    "last_action": r"(last_|prev_|previous_)?actions?",
    "command": r"(\w+_)?(velocity|vel)_(commands?|cmd)|commands?|cmd(_vel)?|twist",
    "clock": r"(gait_)?phase",
}


def usual_term(label: str) -> str | None:
    plain = label.lower().removesuffix("_obs")
    return next((term for term, names in _USUAL.items() if re.fullmatch(names, plain)), None)
