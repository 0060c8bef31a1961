"""The reward for a trot. Each term is (count,)."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from training.go2.conventions import POSE
from training.go2.trot import HEIGHT, LIFT, footfall

TOUCHING = 0.002  # m; a foot below this counts as on the ground
GAIT_COSTS = ("lift", "schedule", "place", "hips", "fidget", "rate", "jerk")


class Motion(NamedTuple):
    """The truth about each robot after a tick. Vectors are in the base's frame."""

    velocity: Floats
    spin: Floats
    gravity: Floats
    height: Floats
    """(count, 1) m."""
    joint_pos: Floats
    joint_vel: Floats
    torque: Floats
    foot_place: Floats
    """(count, 4, 2) m."""
    foot_height: Floats
    """(count, 4) m of each sole above the ground."""
    foot_speed: Floats
    """(count, 4) m/s over the ground."""

    @property
    def twist(self) -> Floats:
        return np.hstack([self.velocity[:, :2], self.spin[:, 2:]])


def _squares(values: Floats) -> Floats:
    return np.square(values).reshape(len(values), -1).sum(axis=1)


def tracking(twist: Floats, mean_twist: Floats, command: Floats) -> Floats:
    """A weighted sum of Gaussian kernels exp(-|error|^2 / width), from 0 to 1.

    Twists are (count, 3): vx and vy in m/s, and wz in rad/s. The wide kernels give a gradient far
    from the command. The narrow ones act on the low-pass filtered twist, and remove a bias.
    """
    now = twist - command
    mean = mean_twist - command
    wide = 2 * np.exp(-_squares(now[:, :2]) / 0.25) + np.exp(-_squares(now[:, 2]) / 0.25)
    narrow = np.exp(-_squares(mean[:, :2]) / 0.02) + np.exp(-_squares(mean[:, 2]) / 0.02)
    return (wide + 1.25 * narrow) / 5.5


def costs(
    robot: Robot, motion: Motion, command: Floats, phase: Floats, trotting: Floats, actions: Floats
) -> dict[str, Floats]:
    """The penalties, by name. `actions` is (3, count, 12): the last three, oldest first."""
    place, arch = footfall(command, phase, trotting)
    clearance = np.maximum(motion.foot_height, 0.0)
    down = clearance < TOUCHING

    low, high = robot.joint_range.T
    room = np.minimum(motion.joint_pos - low, high - motion.joint_pos)
    near_limits = (
        10 * _squares(np.minimum(room - 0.15, 0.0))
        + 5 * _squares(np.maximum(np.abs(motion.joint_vel) / robot.max_speed - 0.7, 0.0))
        + 5 * _squares(np.maximum(np.abs(motion.torque) / robot.max_torque - 0.7, 0.0))
    )
    return {
        "lift": 0.7 * _squares(clearance / LIFT - arch),
        "schedule": 0.06 * np.where(down, arch > 0.2, arch < 0.01).sum(axis=1),
        "slip": 0.12 * _squares(motion.foot_speed * np.exp(-clearance / 0.015)),
        "place": 4.0 * _squares(motion.foot_place - place),
        "tilt": 15.0 * _squares(motion.gravity[:, :2]),
        "height": 100.0 * _squares(motion.height - HEIGHT),
        "bounce": 0.7 * _squares(motion.velocity[:, 2]) + 0.05 * _squares(motion.spin[:, :2]),
        "hips": 0.2 * _squares((motion.joint_pos - POSE)[:, ::3]),
        "torque": 1e-4 * _squares(motion.torque),
        "rate": 0.01 * _squares(actions[2] - actions[1]),
        "jerk": 0.012 * _squares(actions[2] - 2 * actions[1] + actions[0]),
        "fidget": 0.01 * _squares(motion.joint_vel * (1 - trotting)),
        "limits": near_limits,
    }


def eased(costs: dict[str, Floats], mean_twist: Floats, command: Floats) -> dict[str, Floats]:
    """Far from its command, a robot may step out of turn, as it must to stop or to turn back.

    The penalties of the gait are scaled by 0.2 + 0.8 exp(-|error|^2 / 0.15), for vx and vy.
    """
    share = 0.2 + 0.8 * np.exp(-_squares((mean_twist - command)[:, :2]) / 0.15)
    return {name: cost * share if name in GAIT_COSTS else cost for name, cost in costs.items()}


def reward(tracked: Floats, cost: Floats) -> Floats:
    """(0.2 + tracking) exp(-cost). It is always positive, so that falling never pays."""
    return (0.2 + tracked) * np.exp(-cost)
