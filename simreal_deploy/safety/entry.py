"""Whether a robot is in a state in which another controller can take over."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.modes import Refusal

# Fractions of the weight on the feet. Outside, the robot is pushing off, flying or landing.
LEAST_SUPPORT = 0.6
MOST_SUPPORT = 1.4
MAX_TILT = 0.3  # rad
MAX_TURN_RATE = 1.0  # rad/s of the base
MAX_LEG_SPEED = 3.0  # rad/s
MAX_POSE_ERROR = 0.7  # rad between a leg's joint and the incoming pose


def require_plausible_pose(robot: Robot, pose: Floats) -> None:
    """A joint at rest may lean on an end stop a little outside its range, but no further."""
    low, high = robot.joint_range.T
    outside = np.maximum(low - pose, pose - high) > robot.pose_tolerance
    for *at, joint in np.argwhere(outside).tolist():
        reading = f"{robot.joint_names[joint]} reads {pose[(*at, joint)]:.2f}"
        remedy = "move it by hand, or run simreal calibrate if it reads wrong"
        raise Refusal(f"{reading}, outside [{low[joint]:.2f}, {high[joint]:.2f}]; {remedy}")


def entry_problem(
    robot: Robot, legs: Flags, state: RobotState, stand: MotorCommand, tilt: float, support: float
) -> str:
    """Why a legged robot is not, or nothing. `stand` is the incoming controller's pose."""
    watched = legs & (stand.kp > 0)  # a wheel may turn, and has no pose
    error = np.abs(state.joint_pos - stand.target_pos) * watched
    if not LEAST_SUPPORT < support < MOST_SUPPORT:
        return f"its feet carry {max(support, 0):.0%} of its weight"
    if tilt > MAX_TILT:
        return f"it is tilted {tilt:.2f} rad"
    if (rate := np.linalg.norm(state.base_ang_vel)) > MAX_TURN_RATE:
        return f"its base turns at {rate:.1f} rad/s"
    if (speed := np.abs(state.joint_vel * watched).max()) > MAX_LEG_SPEED:
        return f"its legs move at {speed:.1f} rad/s"
    if error.max() > MAX_POSE_ERROR:
        return f"{robot.joint_names[error.argmax()]} is {error.max():.2f} rad from the pose"
    return ""
