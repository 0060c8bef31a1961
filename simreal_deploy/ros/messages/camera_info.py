"""Training's camera as a sensor_msgs/CameraInfo."""

from typing import Any

from sensor_msgs.msg import CameraInfo

from simreal_deploy.robot.camera import Camera


def camera_info(camera: Camera) -> Any:
    """A camera without a field of view has zeros, by which ROS says uncalibrated."""
    info = CameraInfo(
        width=camera.width, height=camera.height, distortion_model="plumb_bob", d=[0.0] * 5
    )
    if camera.fov:
        fx, fy, cx, cy = camera.intrinsics
        info.k = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]
        info.r = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
        info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return info
