"""The ways in which a robot may differ from its model, each a block of the design matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.diagnosis.inverse_dynamics import InverseDynamics, LinkStates
from simreal_deploy.analysis.diagnosis.motion import SmoothedMotion
from simreal_deploy.common.arrays import Floats


class PriorWidths(NamedTuple):
    """Standard deviations of a parameter's zero-mean Gaussian prior."""

    healthy: float
    faulty: float


PAYLOAD_PRIOR = PriorWidths(0.08, 0.4)  # of the link's own mass, and of the whole robot's
STRENGTH_PRIOR = PriorWidths(0.05, 0.4)  # of the reported torque
JOINT_LOSS_PRIOR = PriorWidths(0.007, 0.1)  # of the torque limit
OFFSET_PRIOR = PriorWidths(0.01, 0.25)  # rad
MOUNTING_PRIOR = PriorWidths(0.012, 0.2)  # rad
SLOPE_PRIOR = PriorWidths(0.01, 0.15)  # rad
LINK_MASS_STD = 0.04  # of each link's mass
ACCEL_BIAS_STD = 0.1  # m/s^2
PAYLOAD_REACH = 0.15  # of the robot's size: how far a payload may be from its link's centre
_DIFFERENCE_STEP = 0.01  # m


class Hypothesis(NamedTuple):
    """One possible fault: its parameters' priors, and their columns of the design matrix."""

    kind: str
    """A key of `anomalies.KINDS`. Empty for nuisance parameters, which are not tested."""
    part: int
    """The joint or body that it concerns."""
    healthy_std: Floats
    """(columns,) the narrow prior."""
    faulty_std: Floats
    """(columns,) the wide prior."""
    force_design: Floats
    """(T, rows, columns) the derivatives of the residuals of the equations of motion."""
    foot_design: Floats | None = None
    """(T, 6 * feet, columns) the derivatives of the residuals of the feet's constraints."""


def hypothesis(
    kind: str,
    part: int,
    prior: PriorWidths,
    force_columns: list[Floats],
    foot_columns: list[Floats] | None = None,
    units: Floats | float = 1.0,
) -> Hypothesis:
    """Each column is (T, rows). `units` scales the prior, for all columns or for each."""
    healthy, faulty = (width * units * np.ones(len(force_columns)) for width in prior)
    foot_design = np.stack(foot_columns, axis=-1) if foot_columns else None
    return Hypothesis(kind, part, healthy, faulty, np.stack(force_columns, axis=-1), foot_design)


def nuisance(
    std: float, force_columns: list[Floats], foot_columns: list[Floats] | None = None
) -> Hypothesis:
    """Parameters that every robot has, and that are marginalised out."""
    return hypothesis("", 0, PriorWidths(std, std), force_columns, foot_columns)


def torque_scales(inverse: InverseDynamics, motion: SmoothedMotion) -> Floats:
    """(joints,) N m: the model's limit, else the robot file's, else twice the log's peak torque."""
    robot = inverse.robot
    limits = np.minimum(robot.max_torque, robot.model_max_torque)
    stated = np.where(np.isfinite(robot.model_max_torque), robot.model_max_torque, limits)
    return np.where(np.isfinite(stated), stated, 2 * np.abs(motion.torque).max() + 1e-9)


def rms_motion(motion: SmoothedMotion, joint: int) -> tuple[float, float]:
    """A joint's RMS speed and acceleration, but no less than those of a slow joint."""
    speed, accel = (np.sqrt(np.square(each[:, joint]).mean()) for each in (motion.vel, motion.acc))
    return max(float(speed), 0.5), max(float(accel), 5.0)


def joint_hypotheses(inverse: InverseDynamics, motion: SmoothedMotion) -> Iterator[Hypothesis]:
    """A joint's residual gains `a torque + b sign(v) + c v / rms(v) + d acc / rms(acc)`.

    `a` is the fraction of the reported torque that is missing. Dry friction `b`, damping `c` and
    inertia `d` are in N m, so that one prior serves every joint.
    """
    # A torque may be one row older than the velocities that come with it.
    yield nuisance(1.0, [np.pad(motion.damper_step, ((0, 0), (0, len(inverse.base_dofs))))])
    for joint, scale in enumerate(torque_scales(inverse, motion)):
        row = np.eye(len(inverse.rows))[joint]
        torque, sign, vel, acc = (
            np.outer(each[:, joint], row)
            for each in (motion.torque, motion.friction_sign, motion.vel, motion.acc)
        )
        speed, accel = rms_motion(motion, joint)
        yield hypothesis("weak_motor", joint, STRENGTH_PRIOR, [torque])
        yield hypothesis("friction", joint, JOINT_LOSS_PRIOR, [sign, vel / speed], units=scale)
        yield hypothesis("inertia", joint, JOINT_LOSS_PRIOR, [acc / accel], units=scale / 2)


def mass_hypotheses(
    inverse: InverseDynamics, states: LinkStates, feet: list[int], size: float
) -> Iterator[Hypothesis]:
    """A payload may be on the trunk, or at the end of any limb that is not a leg.

    Its parameters are its mass, kg, and its first moment about the link's centre of mass, kg m.
    """
    model = inverse.model
    robot = inverse.robot
    yield nuisance(LINK_MASS_STD, [inverse.link_forces(states, each) for each in inverse.bodies])
    links = [int(each) for each in model.jnt_bodyid[robot.joint_ids]]
    parents = {each: int(model.body_weldid[model.body_parentid[each]]) for each in links}
    tips = [each for each in links if each not in (*parents.values(), *feet)]
    if robot.floating:
        heaviest = int(inverse.bodies[model.body_mass[inverse.bodies].argmax()])
        trunks = [robot.root_body, heaviest]
    else:  # a gripper's jaw is last in the chain, but the hand bears the load
        trunks = [parents[each] for each in tips if parents[each]]
    units = np.r_[1, [PAYLOAD_REACH * size] * 3]
    for body in dict.fromkeys(trunks + tips):
        centre = model.body_ipos[body]
        mass = inverse.point_mass_forces(states, body, centre)
        moments = [
            (inverse.point_mass_forces(states, body, centre + step) - mass) / _DIFFERENCE_STEP
            for step in _DIFFERENCE_STEP * np.eye(3)
        ]
        # The narrow prior goes by the link's own mass: a healthy hand is not a kilogram off.
        prior = PriorWidths(
            PAYLOAD_PRIOR.healthy * model.body_mass[body] + 1e-6,
            PAYLOAD_PRIOR.faulty * inverse.mass,
        )
        yield hypothesis("payload", body, prior, [mass, *moments], units=units)
