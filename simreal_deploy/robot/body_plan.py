"""What kind of body a robot has, and which of its joints hold it up."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import located
from simreal_deploy.robot.feet import chain, foot_bodies, hull_spheres, posed
from simreal_deploy.robot.robot import Robot

# Feet that spread this far in every direction, as a fraction of the root's height, need no
# balancing. Quadrupeds have 0.45 or more, and a biped's heels and toes under 0.25.
WIDE_STANCE = 0.33
HEAVY = 0.2  # of the robot's mass: a torso is over it, and an arm or a head is not


class Stance(Enum):
    FIXED = "fixed"
    """Bolted down, as an arm is."""
    STABLE = "stable"
    """It stands on its joints' stiffness alone, as a quadruped does."""
    BALANCING = "balancing"
    """Only a policy or a gantry keeps it up, as for a biped."""


class BodyPlan(NamedTuple):
    stance: Stance
    legs: Flags
    """(joints,) those between the root and a foot."""
    bearing: Flags
    """(joints,) those that the robot cannot stay up without: legs and waist, or all of an arm."""

    @classmethod
    def of(cls, robot: Robot) -> "BodyPlan":
        count = len(robot.joint_names)
        if not robot.floating:
            return cls(Stance.FIXED, np.zeros(count, bool), np.ones(count, bool))
        model = robot.source.model
        data = posed(robot)
        with located(robot.path, "odom.feet"):
            feet = foot_bodies(robot, data)
        links = model.jnt_bodyid[robot.joint_ids]
        legs = np.isin(links, [link for foot in feet for link in chain(model, foot)])
        heavy = model.body_subtreemass[links] > HEAVY * model.body_subtreemass[robot.root_body]
        stance = Stance.BALANCING
        if len(feet) >= 3:
            soles = np.array([_lowest(hull_spheres(model, data, foot)) for foot in feet])
            height = robot.trunk_position(data)[2] - soles[:, 2].min()
            if _least_width(soles[:, :2]) > WIDE_STANCE * height:
                stance = Stance.STABLE
        return cls(stance, legs, legs | heavy | (not feet))


def _lowest(spheres: Floats) -> Floats:
    return np.asarray(spheres[np.argmin(spheres[:, 2] - spheres[:, 3]), :3])


def _least_width(points: Floats) -> float:
    """Of points in the plane, over all directions."""
    angles = np.linspace(0, np.pi, 36, endpoint=False)
    return float(np.ptp(points @ np.array([np.cos(angles), np.sin(angles)]), axis=0).min())
