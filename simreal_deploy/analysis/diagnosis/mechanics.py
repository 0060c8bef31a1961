"""What the model, run backwards along the log, says is wrong with the robot or its ground."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.balance import Balance
from simreal_deploy.analysis.diagnosis.body import Body
from simreal_deploy.analysis.diagnosis.hypotheses import torque_scales, usual_motion
from simreal_deploy.analysis.diagnosis.motion import smoothed
from simreal_deploy.analysis.diagnosis.nominal import Nominal
from simreal_deploy.analysis.diagnosis.regression import FaultRegression, HypothesisTest
from simreal_deploy.analysis.diagnosis.trouble import Trouble
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.robot.rotations import GRAVITY

ODDS = 10.0  # twice the logarithm of 150 to 1
MOST = 4  # suspects that are found at fault in one window
FURTHER = 0.25  # of the first one's odds: less is what a linear model of it leaves over
# What is worth a finding: beyond a well-kept robot, and beyond what policies are trained for.
MIN_ANGLE = 0.06  # rad
SURE_ANGLE = 0.1  # rad; a brisk or dancing walker with true encoders has shown 0.08
MIN_WEAKNESS = 0.3
MIN_STRENGTH = 1.8  # a wrong gear ratio; a link whose inertia is off can pass for less
MIN_PAYLOAD, MIN_SHIFT = 0.17, 0.06  # of the robot's mass, and that times its size
MIN_DRAG = 0.03  # of the joint's torque limit, RMS
MIN_SLIP = 0.1  # times sqrt(g height), the scale of a walker's speeds; for a fifth of the time
MIN_GRIP = 0.3
MIN_SHOVE, SHOVE_TIME = 0.6, 0.2  # m/s within s
_GEOMETRIC = ("encoder_offset", "imu_misaligned")
_SETTLED = 0.03  # rad


def mechanics(window: Window, known: Nominal) -> Iterator[Trouble]:
    body = Body(known)
    motion = smoothed(window, known)
    slope = float(known.value("ground_slope"))
    inquiry = FaultRegression(Balance(body, motion, slope))
    taken = np.zeros(1)
    # A limb's ends move on circles, so a large angle is judged again with most of it taken out.
    for _ in range(2):
        best = next(each for each in inquiry.verdicts() if each.suspect.kind in _GEOMETRIC)
        if best.odds < ODDS / 2 or (
            taken.size in (1, best.values.size) and np.abs(best.values - taken).max() < _SETTLED
        ):
            break
        taken = best.values
        mounting = best.suspect.kind == "imu_misaligned"
        offsets = 0.0 if mounting else np.eye(len(body.dofs))[best.suspect.place] * taken
        mended = motion.corrected(offsets, taken if mounting else np.zeros(3))
        inquiry = FaultRegression(Balance(body, mended, slope), best)
    convicted: list[HypothesisTest] = []
    told: list[tuple[Trouble, list[HypothesisTest]]] = []
    least = ODDS
    while len(convicted) < MOST:
        verdicts = inquiry.verdicts([each.suspect for each in convicted])
        if (best := verdicts[0]).odds < least:
            break
        convicted.append(best)
        if trouble := _worded(inquiry.balance, best, window.start):
            least = max(least, FURTHER * best.odds)
            told.append((trouble, verdicts))
    named = {(each.kind, each.joint) for each, _ in told}
    troubles = [_with_rival(each, inquiry.balance, verdicts, named) for each, verdicts in told]
    troubles = troubles or list(_weight(inquiry, convicted, window.start))
    yield from troubles
    yield from _slip(inquiry, known)
    yield from _shove(inquiry)
    if not troubles:
        yield from _unexplained(inquiry)


def _weight(
    inquiry: FaultRegression, convicted: list[HypothesisTest], time: float
) -> Iterator[Trouble]:
    """Heavy links and weak motors together can mimic a walker's load, so its odds rise slowly.

    Even odds will do for a mass that is beyond them all.
    """
    balance = inquiry.balance
    for each in inquiry.verdicts([verdict.suspect for verdict in convicted]):
        heavy = each.suspect.kind == "payload" and each.values[0] > MIN_PAYLOAD * balance.body.mass
        if balance.feet and heavy and each.odds > 0 and (found := _payload(balance, each, time)):
            yield found
            return


def _with_rival(
    trouble: Trouble,
    balance: Balance,
    verdicts: list[HypothesisTest],
    named: set[tuple[str, str | None]],
) -> Trouble:
    """What is `named` as a finding of its own is no alternative."""
    for other in verdicts[1:]:
        if other.odds < verdicts[0].odds - ODDS:
            break
        rival = _worded(balance, other, trouble.time)
        if rival and (rival.kind, rival.joint) not in named:
            return trouble._replace(
                evidence=f"{trouble.evidence} Nearly as likely: {rival.evidence}"
            )
    return trouble


def _worded(balance: Balance, verdict: HypothesisTest, time: float) -> Trouble | None:
    """None if it is too small to matter."""
    kind, place, *_ = verdict.suspect
    values = verdict.values
    value = float(values[0])
    error = verdict.errors[0]
    length = float(np.linalg.norm(values))
    if kind == "payload":
        return _payload(balance, verdict, time)
    if kind == "imu_misaligned":
        text = f"The IMU is turned by {length:.2f} rad from where the model has it "
        text += "(roll {:+.2f}, pitch {:+.2f}, yaw {:+.2f}), by the legs' forces and motion."
        return (
            Trouble(kind, text.format(*values), time, None, length) if length > MIN_ANGLE else None
        )
    if kind == "slope":
        text = f"The feet stand on a slope of {np.arctan(length):.2f} rad."
        return Trouble(kind, text, time, None, length) if length > MIN_ANGLE else None
    name = balance.body.robot.joint_names[place]
    if kind == "encoder_offset":
        unit = "m" if balance.body.robot.slides[place] else "rad"
        witness = "the torques and the feet on the ground" if balance.feet else "the torques"
        text = f"{name} reads {value:+.2f} ± {error:.2f} {unit} from where {witness} put it."
        if balance.feet and abs(value) < SURE_ANGLE:
            text += " Feet that roll, slide or sink can feign this much."
        return Trouble(kind, text, time, name, value) if abs(value) > MIN_ANGLE else None
    if kind == "weak_motor":
        text = f"{name} gives {1 - value:.0%} ± {error:.0%} of the torque that it reports."
        if 1 - value > MIN_STRENGTH:
            return Trouble("strong_motor", text, time, name, 1 - value)
        # No motor gives less than nothing: then something holds the joint.
        return Trouble(kind, text, time, name, 1 - value) if MIN_WEAKNESS < value < 1.1 else None
    torques = verdict.suspect.forces[:, place] @ values
    size = float(np.sqrt(np.square(torques).mean()))
    speed, accel = usual_motion(balance.motion, place)
    if (
        max(size, value * (kind == "friction"))
        < MIN_DRAG * torque_scales(balance.body, balance.motion)[place]
    ):
        return None
    if kind == "inertia":
        text = f"{name} has {value / accel:+.2g} kg m^2 of inertia over the model's"
        return Trouble(kind, f"{text}, or {size:.2g} N m RMS.", time, name, value / accel)
    text = (
        f"{name} has {value:+.2g} N m of friction and {values[1] / speed:+.2g} N m s/rad of damping"
    )
    return Trouble(kind, f"{text} over the model's, or {size:.2g} N m RMS.", time, name, value)


def _payload(balance: Balance, verdict: HypothesisTest, time: float) -> Trouble | None:
    body = balance.body
    mass = float(verdict.values[0])
    moment = verdict.values[1:]
    name = body.model.body(verdict.suspect.place).name or "a link"
    # On a lever, less mass matters as much: go by the torque that it takes, too.
    added = np.linalg.norm((verdict.suspect.forces @ verdict.values)[:, : len(body.dofs)])
    levered = not balance.feet and added > MIN_WEAKNESS * np.linalg.norm(balance.motion.torque)
    if abs(mass) > MIN_PAYLOAD * body.mass or levered:
        text = f"The torques bear {mass:+.3g} ± {verdict.errors[0]:.1g} kg over the model's "
        text += f"{body.mass:.3g} kg, at or near {name}."
        text += " Motors that are all weak look much the same." if mass > 0 and balance.feet else ""
        return Trouble("payload", text, time, None, mass)
    if np.linalg.norm(moment) > MIN_SHIFT * body.mass * balance.size:
        shift = ", ".join(f"{each:+.3f}" for each in moment / body.mass)
        text = f"The centre of mass is off by {shift} m along the axes of {name}."
        return Trouble("payload", text, time, None, mass)
    return None


def _slip(inquiry: FaultRegression, known: Nominal) -> Iterator[Trouble]:
    """A foot that slides is pushed sideways as hard as the ground can bear."""
    balance = inquiry.balance
    if (planted := balance.planted()).sum() < 10:
        return
    speeds = np.hypot(inquiry.slips[..., 0], inquiry.slips[..., 1])
    sliding = planted & (speeds > MIN_SLIP * np.sqrt(GRAVITY * balance.size))
    if (share := sliding.sum() / planted.sum()) < 0.2:
        return
    x, y, z = (balance.wrenches[:, axis::6][sliding] for axis in range(3))
    grip = float(np.median(np.hypot(x, y) / z))
    if grip < min(MIN_GRIP, 0.6 * float(known.value("ground_friction", 1.0))):
        text = (
            f"Feet that bear weight slide at {np.median(speeds[sliding]):.2f} m/s for {share:.0%}"
        )
        text += f" of the time, under sideways forces of {grip:.2f} of their load."
        start = float(balance.motion.time[sliding.any(axis=1).argmax()])
        yield Trouble("slip", text, start, None, grip)


def _shove(inquiry: FaultRegression) -> Iterator[Trouble]:
    balance = inquiry.balance
    if not balance.feet or balance.held:
        return
    time = balance.motion.time
    joints = len(balance.body.dofs)
    forces = (balance.frames @ inquiry.pushes[:, joints : joints + 3, None])[:, :2, 0]
    step = float(time[1] - time[0])
    span = np.ones(min(round(SHOVE_TIME / step), len(time)))
    gains = np.hypot(*(np.convolve(each, span, "same") for each in forces.T))
    gains *= step / balance.body.mass
    if (size := float(gains.max())) > MIN_SHOVE:
        text = f"A level force that did not come through the feet added {size:.1f} m/s or more."
        yield Trouble("shove", text, float(time[np.argmax(gains > MIN_SHOVE / 2)]), None, size)


def _unexplained(inquiry: FaultRegression) -> Iterator[Trouble]:
    balance = inquiry.balance
    body = balance.body
    motion = balance.motion
    left = inquiry.unexplained()
    shares = left / np.sqrt(np.square(motion.torque).mean(axis=0) + 1e-18)
    excess = left / (MIN_DRAG * torque_scales(body, motion)) * (shares > 0.5)
    if excess[joint := int(excess.argmax())] > 1:
        name = body.robot.joint_names[joint]
        text = f"The model leaves {left[joint]:.2g} N m RMS of {name}'s torque unexplained"
        text += f", which is {shares[joint]:.0%} of it."
        yield Trouble("unexplained", text, float(motion.time[0]), name, float(left[joint]))
