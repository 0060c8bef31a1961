"""ROS messages without ROS, and bags as other programs write them."""

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)


def make(kind, *fields, **named):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](*fields, **named)


def cdr(message, *, little_endian=True):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def header(stamp=0, frame=""):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame)


def text(data):
    return make("std_msgs/String", data)


def joint_state(names, position=(), velocity=(), effort=(), *, stamp=0, frame=""):
    rows = (np.array(row, float) for row in (position, velocity, effort))
    return make("sensor_msgs/JointState", header(stamp, frame), list(names), *rows)


def labelled(parts, values):
    sizes = [make("std_msgs/MultiArrayDimension", key, size, size) for key, size in parts.items()]
    layout = make("std_msgs/MultiArrayLayout", sizes, 0)
    return make("std_msgs/Float64MultiArray", layout, np.array(values, float))


def _quaternion(wxyz):
    return make("geometry_msgs/Quaternion", **dict(zip("wxyz", wxyz, strict=True)))


def twist(linear, angular):
    return make(
        "geometry_msgs/Twist", *(make("geometry_msgs/Vector3", *v) for v in (linear, angular))
    )


def imu(quat, rate, force, *, stamp=0):
    """Without `quat`, the orientation is marked as absent."""
    first = np.full(9, -1.0 if quat is None else 0.0)
    turn = _quaternion((1, 0, 0, 0) if quat is None else quat)
    pair = twist(rate, force)
    fields = turn, first, pair.linear, np.zeros(9), pair.angular, np.zeros(9)
    return make("sensor_msgs/Imu", header(stamp, "imu_link"), *fields)


def odometry(place, quat, linear, angular, *, stamp=0, child="imu_link"):
    pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", *place), _quaternion(quat))
    return make(
        "nav_msgs/Odometry",
        header(stamp, "odom"),
        child,
        make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        make("geometry_msgs/TwistWithCovariance", twist(linear, angular), np.zeros(36)),
    )


def diagnostics(reports, stamp):
    def status(name, values):
        pairs = [make("diagnostic_msgs/KeyValue", key, str(each)) for key, each in values.items()]
        return make("diagnostic_msgs/DiagnosticStatus", 0, name, "", "", pairs)

    statuses = [status(*report) for report in reports.items()]
    return make("diagnostic_msgs/DiagnosticArray", header(stamp), statuses)


def foreign_bag(folder, messages, storage="MCAP", compression=None):
    """By rosbags' writer, from each message's topic, log time and content."""
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    links = {}
    with writer:
        for topic, time, message in sorted(messages, key=lambda each: each[1]):
            if topic not in links:
                links[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
            writer.write(links[topic], time, cdr(message))
    return folder
