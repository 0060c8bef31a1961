"""The ways in which a robot may differ from its model, each as columns of one regression."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.diagnosis.body import Body, Posture
from simreal_deploy.analysis.diagnosis.motion import SmoothedMotion
from simreal_deploy.common.arrays import Floats

# How far a well-kept robot is from its model, and how far a faulty one: standard deviations.
LINK_MASS = 0.04
PAYLOAD = 0.04, 0.4  # of the whole mass
STRENGTH = 0.05, 0.4
DRAG = 0.007, 0.1  # of the torque limit
OFFSET = 0.01, 0.25  # rad
MOUNTING = 0.012, 0.2  # rad
SLOPE = 0.01, 0.15  # rad
ACCEL_BIAS = 0.1  # m/s^2
REACH = 0.15  # of the robot's size: how far from a body's centre its payload may be
_NUDGE = 0.01  # m


class Hypothesis(NamedTuple):
    kind: str
    """A kind of trouble; empty for what is only allowed for."""
    place: int
    """A joint or a body."""
    usual: Floats
    """(columns,) standard deviations on a well-kept robot."""
    faulty: Floats
    forces: Floats
    """(T, rows, columns) what a unit of each adds to the equations of motion."""
    geometry: Floats | None = None
    """(T, rows, columns) and to those of the feet."""


def suspect(
    kind: str,
    place: int,
    spreads: tuple[float, float],
    forces: list[Floats],
    geometry: list[Floats] | None = None,
    units: Floats | float = 1.0,
) -> Hypothesis:
    usual, faulty = (spread * units * np.ones(len(forces)) for spread in spreads)
    feet = np.stack(geometry, axis=-1) if geometry else None
    return Hypothesis(kind, place, usual, faulty, np.stack(forces, axis=-1), feet)


def torque_scales(body: Body, motion: SmoothedMotion) -> Floats:
    """Each joint's limit or, without one, what it is likely to be."""
    limits = np.minimum(body.robot.max_torque, body.robot.model_max_torque)
    stated = np.where(np.isfinite(body.robot.model_max_torque), body.robot.model_max_torque, limits)
    return np.where(np.isfinite(stated), stated, 2 * np.abs(motion.torque).max() + 1e-9)


def of_joints(body: Body, motion: SmoothedMotion) -> Iterator[Hypothesis]:
    """Friction and inertia are in units of torque: at the RMS speed, and the RMS acceleration."""
    # A torque may be a row older than the speeds that come with it.
    yield suspect("", 0, (1.0, 1.0), [np.pad(motion.staleness, ((0, 0), (0, len(body.base))))])
    for joint, scale in enumerate(torque_scales(body, motion)):
        row = np.eye(len(body.rows))[joint]
        torque, sliding, vel, acc = (
            np.outer(each[:, joint], row)
            for each in (motion.torque, motion.sliding, motion.vel, motion.acc)
        )
        speed, accel = usual_motion(motion, joint)
        yield suspect("weak_motor", joint, STRENGTH, [torque])
        yield suspect("friction", joint, DRAG, [sliding, vel / speed], units=scale)
        yield suspect("inertia", joint, DRAG, [acc / accel], units=scale / 2)


def usual_motion(motion: SmoothedMotion, joint: int) -> tuple[float, float]:
    """A joint's RMS speed and acceleration; for one that hardly moves, those of a slow one."""
    speed, accel = (np.sqrt(np.square(each[:, joint]).mean()) for each in (motion.vel, motion.acc))
    return max(float(speed), 0.5), max(float(accel), 5.0)


def of_bodies(body: Body, posture: Posture, feet: list[int], size: float) -> Iterator[Hypothesis]:
    """A payload may be on the trunk, or at the end of any limb that is no leg."""
    model = body.model
    root = body.robot.root_body
    shares = [body.share_of(posture, each) for each in body.bodies]
    yield suspect("", 0, (LINK_MASS, LINK_MASS), shares)
    links = [int(each) for each in model.jnt_bodyid[body.robot.joint_ids]]
    parents = {each: int(model.body_weldid[model.body_parentid[each]]) for each in links}
    tips = [each for each in links if each not in (*parents.values(), *feet)]
    if body.robot.floating:
        trunks = [root, int(body.bodies[model.body_mass[body.bodies].argmax()])]
    else:  # a gripper's jaw is last in the chain, but the hand bears the load
        trunks = [parents[each] for each in tips if parents[each]]
    for each in dict.fromkeys(trunks + tips):
        centre = model.body_ipos[each]
        mass = body.point_mass(posture, each, centre)
        moved = [body.point_mass(posture, each, centre + _NUDGE * axis) for axis in np.eye(3)]
        columns = [mass, *((column - mass) / _NUDGE for column in moved)]
        # What is usual goes by the body's own mass: a hand is not a kilogram off.
        spreads = (2 * PAYLOAD[0] * model.body_mass[each] + 1e-6, PAYLOAD[1] * body.mass)
        yield suspect("payload", each, spreads, columns, units=np.r_[1, [REACH * size] * 3])
