"""What a robot's frames are called in TF and in its URDF."""

from typing import TYPE_CHECKING

import numpy as np

from simreal_deploy.common.arrays import Floats

if TYPE_CHECKING:
    from simreal_deploy.robot.robot import Robot

ODOM_FRAME = "odom"
IMU_FRAME = "imu_link"


def body_frame(robot: "Robot", body: int) -> str:
    model = robot.source.model
    name = str(model.body(body).name)
    if body != robot.root_body:
        return name or f"body_{body}"
    # A URDF may float its base from such a link. The loader has put the two in one place.
    if robot.floating and name in (ODOM_FRAME, "map"):
        at = body + 1
        coincide = at < model.nbody and not model.body_pos[at].any() and model.body_quat[at, 0] == 1
        name = model.body(at).name if coincide and not model.body_jntnum[at] else ""
    return name or "base_link"


def base_frame(robot: "Robot") -> str:
    return body_frame(robot, robot.root_body)


def imu_place(robot: "Robot") -> tuple[int, Floats]:
    """The body that carries the IMU, and the IMU's pose in it: x y z, w x y z."""
    if not robot.file.imu.site:
        return robot.root_body, np.array([0.0, 0, 0, 1, 0, 0, 0])
    site = robot.source.model.site(robot.file.imu.site)
    return int(site.bodyid[0]), np.array([*site.pos, *site.quat])
