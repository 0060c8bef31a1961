"""Selects the hypotheses that explain a window's dynamics, and reports them as anomalies.

Selection is greedy (forward selection). The hypothesis with the largest Bayes factor B is accepted
if 2 ln B >= `ACCEPTANCE`. It then keeps its wide prior while the others are tested again. An
accepted hypothesis is reported only if its effect is beyond a healthy robot's. Those that a gait's
own errors can mimic also need 2 ln B >= `STRONG`, as does every finding after the first.
"""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly
from simreal_deploy.analysis.diagnosis.hypotheses import rms_motion, torque_scales
from simreal_deploy.analysis.diagnosis.inverse_dynamics import InverseDynamics
from simreal_deploy.analysis.diagnosis.linearized_dynamics import LinearizedDynamics
from simreal_deploy.analysis.diagnosis.motion import smoothed
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.analysis.diagnosis.regression import FaultRegression, HypothesisTest
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.robot.rotations import GRAVITY

ACCEPTANCE = 2.0  # 2 ln B. The likelihood is tempered so much that healthy legs stay below it
STRONG = 10.0  # 2 ln B, for a Bayes factor of about 150
MAX_ACCEPTED = 6  # hypotheses in one window
# Of a reported hypothesis's 2 ln B, which the next must reach. Less may be linearization error.
RELATIVE_ACCEPTANCE = 0.25
# The smallest effects that are reported lie beyond a healthy robot.
MIN_ANGLE = 0.06  # rad
MIN_MOUNTING_ERROR = 0.04  # rad
CERTAIN_ANGLE = 0.1  # rad; a fast or dancing walker with true encoders can show 0.08
MIN_WEAKNESS = 0.3  # of the reported torque
MIN_LEG_WEAKNESS = 0.16  # the same, where the robot's weight gives the torques their scale
MIN_STRENGTH = 1.8  # as from a wrong gear ratio; a link's wrong inertia can account for less
MIN_PAYLOAD = 0.12  # of the robot's mass
MIN_CENTRE_SHIFT = 0.06  # of the robot's size
MIN_JOINT_LOSS = 0.03  # of the joint's torque limit, RMS
MIN_FRICTION = 0.022  # the same, for friction
MIN_SLIP_SPEED = 0.1  # times sqrt(g height), the scale of a walker's speeds
MIN_SLIP_TIME = 0.08  # of the time in stance
MIN_GROUND_FRICTION = 0.4
MIN_SHOVE = 0.6  # m/s within SHOVE_TIME
SHOVE_TIME = 0.2  # s
_ANGULAR_KINDS = ("encoder_offset", "imu_misaligned")
_CONVERGED = 0.03  # rad


def check_mechanics(window: Window, nominal: NominalRobot) -> Iterator[Anomaly]:
    regression = _fit(window, nominal)
    anomalies = _select(regression, window.start)
    yield from anomalies
    yield from _slip(regression, nominal)
    yield from _shove(regression)
    if not anomalies:
        yield from _unexplained(regression)


def _fit(window: Window, nominal: NominalRobot) -> FaultRegression:
    """The kinematics are not linear in a large angle, so up to two Gauss-Newton steps follow."""
    inverse = InverseDynamics(nominal)
    motion = smoothed(window, nominal)
    slope = float(nominal.value("ground_slope"))
    regression = FaultRegression(LinearizedDynamics(inverse, motion, slope))
    angles = np.zeros(1)
    for _ in range(2):
        best = next(test for test in regression.tests() if test.hypothesis.kind in _ANGULAR_KINDS)
        comparable = angles.size in (1, best.mean.size)
        converged = comparable and np.abs(best.mean - angles).max() < _CONVERGED
        if converged or best.log_bayes_factor < STRONG / 2:
            break
        angles = best.mean
        if best.hypothesis.kind == "imu_misaligned":
            corrected = motion.corrected(0.0, angles)
        else:
            offsets = np.eye(len(inverse.dofs))[best.hypothesis.part] * angles
            corrected = motion.corrected(offsets, np.zeros(3))
        regression = FaultRegression(LinearizedDynamics(inverse, corrected, slope), about=best)
    return regression


def _select(regression: FaultRegression, time: float) -> list[Anomaly]:
    dynamics = regression.dynamics
    accepted: list[HypothesisTest] = []
    reported: list[tuple[Anomaly, list[HypothesisTest]]] = []
    threshold = ACCEPTANCE
    while len(accepted) < MAX_ACCEPTED:
        tests = regression.tests([test.hypothesis for test in accepted])
        best = tests[0]
        if best.log_bayes_factor < threshold:
            break
        accepted.append(best)
        if anomaly := _describe(dynamics, best, time):
            threshold = max(threshold, STRONG, RELATIVE_ACCEPTANCE * best.log_bayes_factor)
            reported.append((anomaly, tests))
    if not reported:
        return _heavy_payload(regression, accepted, time)
    named = {(anomaly.kind, anomaly.joint) for anomaly, _ in reported}
    return [_with_alternative(anomaly, dynamics, tests, named) for anomaly, tests in reported]


def _heavy_payload(
    regression: FaultRegression, accepted: list[HypothesisTest], time: float
) -> list[Anomaly]:
    """Accepts a walker's large payload whose mass is three standard deviations from zero.

    Heavy links and weak motors together can mimic a payload, and its place is three more unknowns,
    so its Bayes factor grows slowly.
    """
    dynamics = regression.dynamics
    if not dynamics.contacts:
        return []
    tests = regression.tests([each.hypothesis for each in accepted])
    test = next((each for each in tests if each.hypothesis.kind == "payload"), None)
    if test and test.mean[0] > max(MIN_PAYLOAD * dynamics.inverse.mass, 3 * test.std[0]):
        return [anomaly] if (anomaly := _describe_payload(dynamics, test, time)) else []
    return []


def _with_alternative(
    anomaly: Anomaly,
    dynamics: LinearizedDynamics,
    tests: list[HypothesisTest],
    named: set[tuple[str, str | None]],
) -> Anomaly:
    """Mentions a runner-up that the data do not rule out, unless it is `named` in its own right."""
    for other in tests[1:]:
        if other.log_bayes_factor < max(tests[0].log_bayes_factor - STRONG, 0.0):
            break
        alternative = _describe(dynamics, other, anomaly.time)
        if alternative and (alternative.kind, alternative.joint) not in named:
            evidence = f"{anomaly.evidence} Nearly as likely: {alternative.evidence}"
            return anomaly._replace(evidence=evidence)
    return anomaly


def _describe(dynamics: LinearizedDynamics, test: HypothesisTest, time: float) -> Anomaly | None:
    """Returns None if the effect is too small to matter, or its evidence too weak for its kind."""
    kind = test.hypothesis.kind
    feet = dynamics.contacts.feet if dynamics.contacts and not dynamics.suspended else []
    of_joint = kind in ("weak_motor", "friction")
    in_leg = of_joint and any(dynamics.inverse.dofs[test.hypothesis.part] in f.dofs for f in feet)
    of_walker = bool(feet) and kind in ("payload", "imu_misaligned")
    if test.log_bayes_factor < STRONG and not (in_leg or of_walker):
        return None
    if kind == "payload":
        return _describe_payload(dynamics, test, time)
    if kind in ("friction", "inertia"):
        return _describe_joint_loss(dynamics, test, time)
    if kind in ("imu_misaligned", "slope"):
        return _describe_rotation(test, time)
    robot = dynamics.inverse.robot
    name = robot.joint_names[test.hypothesis.part]
    value = float(test.mean[0])
    std = test.std[0]
    if kind == "encoder_offset":
        unit = "m" if robot.slides[test.hypothesis.part] else "rad"
        source = "the torques and the feet on the ground" if dynamics.contacts else "the torques"
        text = f"{name} reads {value:+.2f} ± {std:.2f} {unit} from where {source} put it."
        if dynamics.contacts and abs(value) < CERTAIN_ANGLE:
            text += " Feet that roll, slide or sink can mimic this much."
        return Anomaly(kind, text, time, name, value) if abs(value) > MIN_ANGLE else None
    strength = 1 - value
    text = f"{name} gives {strength:.0%} ± {std:.0%} of the torque that it reports."
    if strength > MIN_STRENGTH and test.log_bayes_factor >= STRONG:
        return Anomaly("strong_motor", text, time, name, strength)
    # No motor has a negative strength. Such an estimate means that something holds the joint.
    least = MIN_LEG_WEAKNESS if in_leg else MIN_WEAKNESS
    return Anomaly(kind, text, time, name, strength) if least < value < 1.1 else None


def _describe_rotation(test: HypothesisTest, time: float) -> Anomaly | None:
    size = float(np.linalg.norm(test.mean))
    if test.hypothesis.kind == "slope":
        text = f"The feet stand on a slope of {np.arctan(size):.2f} rad."
    else:
        roll, pitch, yaw = test.mean
        text = (
            f"The IMU is turned by {size:.2f} rad from where the model has it (roll {roll:+.2f}, "
            f"pitch {pitch:+.2f}, yaw {yaw:+.2f}), by the legs' forces and motion."
        )
    least = MIN_ANGLE if test.hypothesis.kind == "slope" else MIN_MOUNTING_ERROR
    return Anomaly(test.hypothesis.kind, text, time, None, size) if size > least else None


def _describe_joint_loss(
    dynamics: LinearizedDynamics, test: HypothesisTest, time: float
) -> Anomaly | None:
    kind = test.hypothesis.kind
    joint = test.hypothesis.part
    name = dynamics.inverse.robot.joint_names[joint]
    value = float(test.mean[0])
    torques = test.hypothesis.force_design[:, joint] @ test.mean
    rms = float(np.sqrt(np.square(torques).mean()))
    effect = max(rms, value) if kind == "friction" else rms
    least = MIN_FRICTION if kind == "friction" else MIN_JOINT_LOSS
    if effect < least * torque_scales(dynamics.inverse, dynamics.motion)[joint]:
        return None
    speed, accel = rms_motion(dynamics.motion, joint)
    if kind == "inertia":
        value /= accel
        excess = f"{value:+.2g} kg m^2 of inertia"
    else:
        excess = (
            f"{value:+.2g} N m of friction and {test.mean[1] / speed:+.2g} N m s/rad of damping"
        )
    text = f"{name} has {excess} over the model's, or {rms:.2g} N m RMS."
    return Anomaly(kind, text, time, name, value)


def _describe_payload(
    dynamics: LinearizedDynamics, test: HypothesisTest, time: float
) -> Anomaly | None:
    inverse = dynamics.inverse
    mass = float(test.mean[0])
    moment = test.mean[1:]
    name = inverse.model.body(test.hypothesis.part).name or "a link"
    # At the end of an arm a small mass matters too, so the torque that it needs also counts.
    torque = np.linalg.norm((test.hypothesis.force_design @ test.mean)[:, : len(inverse.dofs)])
    burdensome = torque > MIN_WEAKNESS * np.linalg.norm(dynamics.motion.torque)
    if abs(mass) > MIN_PAYLOAD * inverse.mass or (burdensome and not dynamics.contacts):
        text = (
            f"The torques bear {mass:+.3g} ± {test.std[0]:.1g} kg over the model's "
            f"{inverse.mass:.3g} kg, at or near {name}."
        )
        if mass > 0 and dynamics.contacts:
            text += " Motors that are all weak look much the same."
        return Anomaly("payload", text, time, None, mass)
    if np.linalg.norm(moment) > MIN_CENTRE_SHIFT * inverse.mass * dynamics.size:
        shift = ", ".join(f"{each:+.3f}" for each in moment / inverse.mass)
        text = f"The centre of mass is off by {shift} m along the axes of {name}."
        return Anomaly("payload", text, time, None, mass)
    return None


def _slip(regression: FaultRegression, nominal: NominalRobot) -> Iterator[Anomaly]:
    """Feet that slide have reached the friction cone, so mu is about the largest |f_xy| / f_z."""
    dynamics = regression.dynamics
    stance = dynamics.in_stance()
    if stance.sum() < 10:
        return
    speeds = np.hypot(regression.foot_residuals[..., 0], regression.foot_residuals[..., 1])
    sliding = stance & (speeds > MIN_SLIP_SPEED * np.sqrt(GRAVITY * dynamics.size))
    fraction = sliding.sum() / stance.sum()
    if fraction < MIN_SLIP_TIME:
        return
    x, y, z = (dynamics.wrenches[:, axis::6][stance] for axis in range(3))
    friction = float(np.quantile(np.hypot(x, y) / z, 0.98))
    if friction < min(MIN_GROUND_FRICTION, 0.6 * float(nominal.value("ground_friction", 1.0))):
        text = (
            f"Feet that bear weight slide at {np.median(speeds[sliding]):.2f} m/s for "
            f"{fraction:.0%} of the time. Sideways forces reach {friction:.2f} of their load."
        )
        start = float(dynamics.motion.time[sliding.any(axis=1).argmax()])
        yield Anomaly("slip", text, start, None, friction)


def _shove(regression: FaultRegression) -> Iterator[Anomaly]:
    """Integrates the horizontal residual force on the base over `SHOVE_TIME`, per unit of mass."""
    dynamics = regression.dynamics
    if not dynamics.contacts or dynamics.suspended:
        return
    time = dynamics.motion.time
    joints = len(dynamics.inverse.dofs)
    base_forces = regression.force_residuals[:, joints : joints + 3, None]
    horizontal = (dynamics.root_rotations @ base_forces)[:, :2, 0]
    step = float(time[1] - time[0])
    box = np.ones(min(round(SHOVE_TIME / step), len(time)))
    speed_changes = np.hypot(*(np.convolve(each, box, "same") for each in horizontal.T))
    speed_changes *= step / dynamics.inverse.mass
    if (size := float(speed_changes.max())) > MIN_SHOVE:
        text = (
            f"A horizontal force that did not come through the feet added {size:.1f} m/s or more."
        )
        start = float(time[np.argmax(speed_changes > MIN_SHOVE / 2)])
        yield Anomaly("shove", text, start, None, size)


def _unexplained(regression: FaultRegression) -> Iterator[Anomaly]:
    """Reports a residual that is over half of its joint's torque, and large beside the limit."""
    inverse = regression.dynamics.inverse
    motion = regression.dynamics.motion
    residuals = regression.residual_torque()
    fractions = residuals / np.sqrt(np.square(motion.torque).mean(axis=0) + 1e-18)
    excess = residuals / (MIN_JOINT_LOSS * torque_scales(inverse, motion)) * (fractions > 0.5)
    joint = int(excess.argmax())
    if excess[joint] > 1:
        name = inverse.robot.joint_names[joint]
        text = (
            f"The model leaves {residuals[joint]:.2g} N m RMS of {name}'s torque unexplained, "
            f"which is {fractions[joint]:.0%} of it."
        )
        yield Anomaly("unexplained", text, float(motion.time[0]), name, float(residuals[joint]))
