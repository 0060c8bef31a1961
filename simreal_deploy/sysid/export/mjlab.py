"""A world as mjlab's event terms and actuator fields."""

import math
from collections.abc import Iterator
from typing import Any

from simreal_deploy.sysid.export import physics
from simreal_deploy.sysid.export.ledger import ExportedWorld, Ledger
from simreal_deploy.sysid.export.python_text import (
    EventTerm,
    assignment,
    comments,
    events,
    merged,
    noise_table,
)
from simreal_deploy.sysid.export.spread import Kind, Spread, alike, product, through

# Not gaussian: mjlab 1.6.1 draws one such value for a whole term, the same in every environment.
_KINDS: tuple[Kind, ...] = ("uniform", "log_uniform")
_NEVER = 1_000_000_000  # physics steps: the lag that is drawn after a reset stays
_SHEARS = {"s23": (0, 2), "s13": (1, 2), "s12": (2, 1)}  # our shear's axis, and the stretch's
_HEAD = """\
# Randomization for mjlab 1.6. In your environment's config, in place of its terms for the same:
#   cfg.events.update(EVENTS)
#   robot.articulation.actuators = calibrated(robot.articulation.actuators)
#   and give each observation term in NOISE that as its `noise`.
"""
_IMPORTS = """
import dataclasses
import re
import warnings

from mjlab.envs import mdp
from mjlab.envs.mdp import dr
from mjlab.managers.event_manager import EventTermCfg
from mjlab.managers.scene_entity_config import SceneEntityCfg
from mjlab.utils.noise import GaussianNoiseCfg
"""
_CALIBRATED = '''
def calibrated(actuators):
    """An actuator for each joint, in the order that `actuator_ids` counts, with its fields."""
    found = []
    for joint, fields in ACTUATOR_FIELDS.items():
        own = [a for a in actuators if any(re.fullmatch(p, joint) for p in a.target_names_expr)]
        if len(own) != 1:
            raise ValueError(f"{joint} needs one actuator, but has {len(own)}")
        known = {name: value for name, value in fields.items() if hasattr(own[0], name)}
        if lacking := sorted(set(fields) - set(known)):
            warnings.warn(f"{type(own[0]).__name__} has no {lacking}", stacklevel=2)
        found.append(dataclasses.replace(own[0], target_names_expr=(re.escape(joint),), **known))
    return tuple(found)
'''


def to_mjlab(ledger: Ledger, physics_dt: float | None) -> ExportedWorld:
    terms = [*merged(_joints(ledger)), *_motors(ledger), *_bodies(ledger), *_surroundings(ledger)]
    tables = {
        "ASSET": "robot",
        "EVENTS": events(terms, "dr"),
        "NOISE": noise_table(physics.noises(ledger)),
        "ACTUATOR_FIELDS": _actuator_fields(ledger, physics_dt),
    }
    remarks = ledger.remarks()
    head = _HEAD + "".join(f"{line}\n" for line in comments(remarks)) + _IMPORTS
    blocks = [assignment(name, value) + "\n" for name, value in tables.items()]
    return ExportedWorld("\n".join([head, *blocks, _CALIBRATED]), remarks)


def _ranges(ledger: Ledger, spread: Spread, operation: str) -> dict[str, Any]:
    (spread,) = alike([spread], _KINDS)
    return {"ranges": ledger.pair(spread), "operation": operation, "distribution": spread.kind}


def _joints(ledger: Ledger) -> Iterator[EventTerm]:
    names = ledger.robot.joint_names
    for name in ("armature", "damping", "friction"):
        for joint in ledger.places(f"joints.{name}"):
            params = _ranges(ledger, ledger.value(f"joints.{name}", joint), "abs")
            yield EventTerm(f"joint_{name}", params, "joint_names", (names[joint],))
    for joint in ledger.places("joints.encoder_offset"):  # reading less truth, there as here
        bias = ledger.pair(ledger.value("joints.encoder_offset", joint).to("uniform"))
        ledger.note(
            'the policy sees joints.encoder_offset only if joint_pos_rel has "biased": True'
        )
        yield EventTerm("encoder_bias", {"bias_range": bias}, "joint_names", (names[joint],))


def _motors(ledger: Ledger) -> Iterator[EventTerm]:
    """These terms act on whole actuator configs, and take ids as places among those."""
    terms = []
    for joint, (operation, *gains) in physics.gains(ledger).items():
        kp, kd = alike(gains, _KINDS)
        params = {"kp_range": ledger.pair(kp), "kd_range": ledger.pair(kd)}
        how = {"operation": operation, "distribution": kp.kind}
        terms.append(EventTerm("pd_gains", params | how, "actuator_ids", (joint,)))
    for joint in ledger.places("joints.strength"):
        (strength,) = alike([ledger.value("joints.strength", joint)], _KINDS)
        limits = {"effort_limit_range": ledger.pair(strength)}
        how = {"operation": "scale", "distribution": strength.kind}
        terms.append(EventTerm("effort_limits", limits | how, "actuator_ids", (joint,)))
    for term in merged(terms):
        if len(term.chosen) == len(ledger.robot.joint_names):
            yield term._replace(chooser="")
        else:
            ledger.note("terms with actuator_ids need calibrated(), and sort_actuators left off")
            yield term


def _bodies(ledger: Ledger) -> Iterator[EventTerm]:
    """Each term starts again from the model's values, so a later one replaces an earlier one's."""
    inertias = []
    masses = []
    centres = []
    sized = physics.bodies(ledger, "mass_scale")
    warped = physics.bodies(ledger, "inertia_stretch", "inertia_shear")
    dense = physics.bodies(ledger, "inertia_scale")
    names = ledger.names["bodies"]
    for body in sorted({*sized, *warped, *dense}):
        inertias.append(
            EventTerm("pseudo_inertia", _inertia(ledger, body), "body_names", (names[body],))
        )
    for body in sorted({*physics.bodies(ledger, "added_mass"), *dense}):
        scale = ledger.value("bodies.mass_scale", body)
        own = physics.mass(ledger, body)
        extra = through(lambda by, own=own: (by - 1) * own, scale)
        added = through(lambda a, b: a + b, extra, ledger.value("bodies.added_mass", body))
        if not scale.fixed:
            ledger.note("bodies.mass_scale is drawn apart for mass and inertia where both change")
        masses.append(
            EventTerm("body_mass", _ranges(ledger, added, "add"), "body_names", (names[body],))
        )
    # A warp is about the body's origin, so it moves the centre of mass, which this puts back.
    for body in sorted({*physics.bodies(ledger, "com_offset", "payload_offset"), *warped}):
        axes = alike(physics.com_shift(ledger, body), _KINDS)
        params = _ranges(ledger, axes[0], "add") | {
            "ranges": dict(enumerate(map(ledger.pair, axes)))
        }
        centres.append(EventTerm("body_com_offset", params, "body_names", (names[body],)))
    yield from merged([*inertias, *masses, *centres])


def _inertia(ledger: Ledger, body: int) -> dict[str, Any]:
    scale = product(*(ledger.value(f"bodies.{n}_scale", body) for n in ("mass", "inertia")))
    stretch = [ledger.value("bodies.inertia_stretch", body, axis) for axis in range(3)]
    spreads = {"alpha": through(lambda by: math.log(by) / 2, scale)}
    spreads |= {f"d{axis + 1}": through(math.log, each) for axis, each in enumerate(stretch)}
    for name, (axis, along) in _SHEARS.items():
        spreads[name] = product(ledger.value("bodies.inertia_shear", body, axis), stretch[along])
    fitted = dict(zip(spreads, alike(list(spreads.values()), _KINDS), strict=True))
    params = {f"{n}_range": ledger.pair(each) for n, each in fitted.items() if any(each.ends)}
    return {**params, "distribution": fitted["alpha"].kind}


def _surroundings(ledger: Ledger) -> Iterator[EventTerm]:
    if ledger.take("ground_friction"):
        ledger.note(
            "ground_friction goes on the robot's geoms; give those that touch the ground a "
            "priority above the terrain's, or MuJoCo takes the larger friction of the two"
        )
        params = _ranges(ledger, ledger.value("ground_friction"), "abs")
        yield EventTerm("geom_friction", {**params, "shared_random": True})
    if push := physics.push(ledger):
        yield EventTerm(
            "mdp.push_by_setting_velocity", {"velocity_range": push[0]}, interval=push[1]
        )


def _actuator_fields(ledger: Ledger, physics_dt: float | None) -> dict[str, dict[str, Any]]:
    shared: dict[str, Any] = {}
    if steps := physics.delay_steps(ledger, physics_dt):
        shared = {"delay_min_lag": steps[0], "delay_max_lag": steps[1]}
        if steps[0] != steps[1]:
            shared |= {"delay_update_period": _NEVER, "delay_per_env_phase": False}
    fields = [dict(shared) for _ in ledger.robot.joint_names]
    for joint, (stall, speed) in physics.motor_lines(ledger).items():
        ledger.note("the torque-speed line needs a DcMotorActuatorCfg")
        fields[joint] |= {"saturation_effort": stall, "velocity_limit": speed}
    return dict(zip(ledger.robot.joint_names, fields, strict=True))
