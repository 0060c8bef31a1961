"""A two-joint arm on CAN: a Damiao at the shoulder and a RobStride at the elbow."""

from support import robots

RS02 = {"position": 12.566371, "speed": 44.0, "torque": 17.0, "kp": 500.0, "kd": 5.0}
# No machine has interfaces of these names, so a test that forgets to emulate reaches nothing.
SETTINGS = {
    "buses": {
        "upper": {"channel": "absent_upper", "damiao": {"shoulder": 1}},
        "lower": {"channel": "absent_lower", "robstride": {"elbow": 2}},
    },
    "ranges": {"elbow": RS02},
}
FD_UPPER = SETTINGS["buses"]["upper"] | {"data_bitrate": 5_000_000}
FD_SETTINGS = SETTINGS | {"buses": SETTINGS["buses"] | {"upper": FD_UPPER}}
JOINTS = {
    "shoulder": {"max_torque": 8.0, "max_speed": 10.0, "safe_kp": 20.0, "safe_kd": 1.0},
    "elbow": {"max_torque": 4.0, "max_speed": 10.0, "safe_kp": 10.0, "safe_kd": 0.5},
}


def write_robot(folder, on_close=None, model=robots.ARM, **robot_file_keys):
    """A policy's kp over 500 or kd over 5 is a fault."""
    settings = SETTINGS | ({"on_close": on_close} if on_close else {})
    keys = {"joints": JOINTS, "drivers": {"can": settings}, **robot_file_keys}
    return robots.write_robot(folder, model, **keys)
