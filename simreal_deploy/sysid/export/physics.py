"""What several of a world's keys come to together, in the terms that every trainer has."""

import math
from typing import NamedTuple

from simreal_deploy.common.errors import InputError
from simreal_deploy.sysid.export.ledger import Ledger
from simreal_deploy.sysid.export.spread import Spread, product, through

_NOISES = {
    "joint_pos": "joints.position_noise",
    "joint_vel": "joints.velocity_noise",
    "base_ang_vel": "imu.gyro_noise",
    "base_lin_vel": "imu.velocity_noise",
}


class Gains(NamedTuple):
    operation: str
    kp: Spread
    kd: Spread


def gains(ledger: Ledger) -> dict[int, Gains]:
    """The PD gains, by joint. A motor's strength scales all of its torque, and so both gains."""
    found = {}
    keys = (
        f"joints.{name}" for name in ("strength", "kp_scale", "kd_scale", "servo_kp", "servo_kd")
    )
    for joint in ledger.places(*keys):
        servo = ledger.value("joints.servo_kp", joint).centre > 0
        kp, kd = (_gain(ledger, joint, name, servo=servo) for name in ("kp", "kd"))
        found[joint] = Gains("abs" if servo else "scale", kp, kd)
        if not ledger.value("joints.strength", joint).fixed:
            ledger.note("joints.strength is drawn apart for each gain, not once for the motor")
    return found


def _gain(ledger: Ledger, joint: int, name: str, *, servo: bool) -> Spread:
    """strength * scale, which for a position servo is multiplied by its own gain."""
    factors = ["strength", f"{name}_scale"]
    if servo:
        factors.append(f"servo_{name}")
    return product(*(ledger.value(f"joints.{factor}", joint) for factor in factors))


def delay_steps(ledger: Ledger, physics_dt: float | None) -> tuple[int, int] | None:
    """The fewest and the most physics steps from a reading to the torque that answers it."""
    delays = ("command_delay", "state_delay")
    jitters = ("command_jitter", "state_jitter")
    if not ledger.take(*delays, *jitters):
        return None
    if physics_dt is None:
        problem = (
            "is needed, as delays are counted in physics steps; give training's, such as 0.005"
        )
        raise InputError(problem, field="--physics-dt")
    low = sum(ledger.value(key).ends[0] for key in delays)
    high = sum(ledger.value(key).ends[1] for key in (*delays, *jitters))
    steps = round(low / physics_dt), round(high / physics_dt)
    count = f"{steps[0]} to {steps[1]}" if steps[0] < steps[1] else steps[0]
    time = f"{1e3 * low:.3g}" + (f" to {1e3 * high:.3g}" if low < high else "")
    ledger.note(
        f"a delay of {time} ms is rounded to {count} physics steps of {physics_dt:g} s"
        + (", drawn evenly once an episode" if steps[0] < steps[1] else "")
    )
    if ledger.states("state_delay", *jitters):
        ledger.note("that delay is all on the command: it includes state_delay and any jitter")
    return steps


def motor_lines(ledger: Ledger) -> dict[int, tuple[float, float]]:
    """By joint, the stall torque and the no-load speed."""
    found = {}
    ledger.take("joints.stall_torque")
    for joint in ledger.places("joints.no_load_speed"):
        limit = float(ledger.robot.model_max_torque[joint])
        stall = ledger.value("joints.stall_torque", joint, model=limit)
        if math.isinf(stall.centre):
            problem = "needs a stall_torque where the model has no torque limit; add one"
            raise InputError(problem, file=ledger.world.path, field="joints.no_load_speed")
        torque = product(stall, ledger.value("joints.strength", joint))
        found[joint] = (
            ledger.centre(torque),
            ledger.centre(ledger.value("joints.no_load_speed", joint)),
        )
    if others := set(ledger.places("joints.stall_torque")) - set(found):
        ledger.note(
            f"joints.stall_torque is left out for {ledger.joints(sorted(others))}: no speed"
        )
    return found


def bodies(ledger: Ledger, *names: str) -> list[int]:
    """Take these keys of `bodies`, and return the bodies that have any, a name and a mass."""
    places = ledger.places(*(f"bodies.{name}" for name in names))
    usable = [at for at in places if ledger.names["bodies"][at] and mass(ledger, at) > 0]
    if usable != places:
        ledger.note("bodies without a name or without mass are left as they are")
    return usable


def mass(ledger: Ledger, body: int) -> float:
    return float(ledger.robot.source.model.body_mass[ledger.body_ids[body]])


def com_shift(ledger: Ledger, body: int) -> list[Spread]:
    """m by which a body's centre of mass moves, on each axis.

    shift = com_offset + payload_offset * added_mass / (mass * mass_scale + added_mass)
    """
    own = mass(ledger, body)

    def shift(offset: float, place: float, added: float, scale: float) -> float:
        return offset + place * added / max(own * scale + added, 1e-12)

    if ledger.states("bodies.payload_offset"):
        ledger.note("bodies.payload_offset moves the centre of mass, but adds no inertia")
    found = []
    for axis in range(3):
        offset, place = (ledger.value(f"bodies.{n}_offset", body, axis) for n in ("com", "payload"))
        masses = (ledger.value(f"bodies.{n}", body) for n in ("added_mass", "mass_scale"))
        found.append(offset if place.ends == (0, 0) else through(shift, offset, place, *masses))
    return found


def push(ledger: Ledger) -> tuple[dict[str, tuple[float, float]], tuple[float, float]] | None:
    """The range of velocities, and of the seconds between pushes."""
    if not (ledger.robot.floating and ledger.states("push_speed")):
        return None
    ledger.take("push_speed", "push_interval")
    ledger.note("a push is an instant change of velocity, of up to the highest push_speed an axis")
    speed = ledger.value("push_speed").ends[1]
    return dict.fromkeys("xy", (-speed, speed)), ledger.value("push_interval").ends


def noises(ledger: Ledger) -> dict[str, float]:
    """By the usual name of an observation term, the standard deviation."""
    found = {}
    for term, key in _NOISES.items():
        if ledger.take(key):
            joints = [ledger.value(key, joint) for joint in ledger.places(key)]
            spreads = (
                joints
                if key.startswith("joints")
                else [ledger.value(key, axis=a) for a in range(3)]
            )
            found[term] = max(each.ends[1] for each in spreads)
            if any(each.ends[0] != found[term] for each in spreads):
                ledger.note(f"{key} is one deviation for the whole term, the largest")
    return found
