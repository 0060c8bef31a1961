"""Our arrays as ROS messages, and back. Quaternions change their order here and nowhere else."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, WrenchStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from simreal_deploy.common.arrays import Floats
from simreal_deploy.estimation.uncertainty import ACCEL_STD, GYRO_STD, TILT_STD
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.frame_names import IMU_FRAME
from simreal_deploy.servo.messages import Report

ABSOLUTE_HEADING_STD = 0.1  # rad. It drifts without bound, so only its changes should be fused


def _set(target: Any, fields: str, values: Floats) -> None:
    for field, value in zip(fields, values.tolist(), strict=True):
        setattr(target, field, value)


def pose_values(pose: Any) -> Floats:
    """x y z, then w x y z."""
    place = pose.position
    turn = pose.orientation
    return np.array([place.x, place.y, place.z, turn.w, turn.x, turn.y, turn.z])


def joint_state(names: Sequence[str], *rows: Floats | None, frame: str = "") -> JointState:
    """`rows` are position, velocity and effort."""
    message = JointState(name=list(names))
    message.header.frame_id = frame
    for field, row in zip(("position", "velocity", "effort"), rows, strict=False):
        setattr(message, field, [] if row is None else row.tolist())
    return message


def command_message(names: Sequence[str], values: Floats, frame: str = "") -> JointState:
    """`values` are those of a MotorCommand; so too below."""
    return joint_state(names, *MotorCommand(values.reshape(5, -1)).data[:KP], frame=frame)


def gains_message(names: Sequence[str], values: Floats) -> JointState:
    return joint_state(names, *MotorCommand(values.reshape(5, -1)).data[KP:])


def imu(quat: Floats, rate: Floats | None, acceleration: Floats | None) -> Imu:
    message = Imu()
    message.header.frame_id = IMU_FRAME
    _set(message.orientation, "wxyz", quat)
    message.orientation_covariance[::4] = np.square([TILT_STD, TILT_STD, ABSOLUTE_HEADING_STD])
    for field, values, std in (
        ("angular_velocity", rate, GYRO_STD),
        ("linear_acceleration", acceleration, ACCEL_STD),
    ):
        if values is None:
            getattr(message, f"{field}_covariance")[0] = -1.0  # ROS's mark for an absent field
        else:
            _set(getattr(message, field), "xyz", values)
            getattr(message, f"{field}_covariance")[::4] = std**2
    return message


def odometry(frame: str, child: str, values: Floats) -> Odometry:
    """`values` are position, quaternion, and linear and angular velocity in the child's frame.

    Twelve variances may follow: of the pose, and then of the twist.
    """
    message = Odometry(child_frame_id=child)
    message.header.frame_id = frame
    _set(message.pose.pose.position, "xyz", values[:3])
    _set(message.pose.pose.orientation, "wxyz", values[3:7])
    _set(message.twist.twist.linear, "xyz", values[7:10])
    _set(message.twist.twist.angular, "xyz", values[10:13])
    if len(values) > 13:
        message.pose.covariance[::7] = values[13:19]
        message.twist.covariance[::7] = values[19:]
    return message


def stamped_pose(frame: str, values: Floats) -> PoseStamped:
    """The reverse of `pose_values`."""
    message = PoseStamped()
    message.header.frame_id = frame
    _set(message.pose.position, "xyz", values[:3])
    _set(message.pose.orientation, "wxyz", values[3:])
    return message


def wrench(frame: str, values: Floats) -> WrenchStamped:
    """`values` are force and torque."""
    message = WrenchStamped()
    message.header.frame_id = frame
    _set(message.wrench.force, "xyz", values[:3])
    _set(message.wrench.torque, "xyz", values[3:])
    return message


def labelled(parts: Mapping[str, int], values: Floats) -> Float64MultiArray:
    """Parts laid end to end, each with its name and size in the layout."""
    message = Float64MultiArray(data=values.tolist())
    message.layout.dim = [
        MultiArrayDimension(label=name, size=size, stride=size) for name, size in parts.items()
    ]
    return message


def diagnostics(node: Any, reports: Sequence[Report], hardware: str) -> DiagnosticArray:
    message = unstamped_diagnostics(node.get_fully_qualified_name(), reports, hardware)
    message.header.stamp = node.get_clock().now().to_msg()
    return message


def unstamped_diagnostics(node: str, reports: Sequence[Report], hardware: str) -> DiagnosticArray:
    """`node` is the full name of the one that reports."""
    message = DiagnosticArray()
    message.status = [
        DiagnosticStatus(
            level=bytes([report.level]),
            name=f"{node.lstrip('/')}: {report.name}",
            message=report.text,
            hardware_id=hardware,
            values=[KeyValue(key=key, value=value) for key, value in report.values.items()],
        )
        for report in reports
    ]
    return message


def reports_in(message: DiagnosticArray) -> Iterator[tuple[str, str, Report]]:
    """The reverse of `diagnostics`: each report, after its node's full name and its hardware."""
    for status in message.status:
        node, _, name = status.name.partition(": ")
        values = {each.key: each.value for each in status.values}
        yield node, status.hardware_id, Report(name, ord(status.level), status.message, values)
