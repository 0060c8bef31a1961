"""A world as Isaac Lab's event terms and actuator fields."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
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
from simreal_deploy.sysid.export.spread import Spread, alike

MATERIALS = 64  # that PhysX draws the friction from
_FRICTIONS = ("joints.friction", "joints.static_friction", "joints.damping")
_HEAD = """\
# Randomization for Isaac Lab 3.0. In your environment's config, in place of its terms for the same:
#   class EventCfg(WorldEventsCfg): ...
#   robot.actuators = {name: calibrated(each) for name, each in robot.actuators.items()}
#   and give each observation term in NOISE that as its `noise`.
"""
_IMPORTS = """
import re
import warnings

from isaaclab.envs import mdp
from isaaclab.managers import EventTermCfg, SceneEntityCfg
from isaaclab.utils.configclass import configclass
from isaaclab.utils.noise import GaussianNoiseCfg
"""
_CALIBRATED = '''
def calibrated(actuator):
    """An actuator group's config, with the fields of its own joints."""
    fields = {}
    for name, value in ACTUATOR_FIELDS.items():
        if isinstance(value, dict):
            patterns = actuator.joint_names_expr
            own = [joint for joint in value if any(re.fullmatch(p, joint) for p in patterns)]
            value = {re.escape(joint): value[joint] for joint in own}
        if value != {} and hasattr(actuator, name):
            fields[name] = value
        elif value != {}:
            warnings.warn(f"{type(actuator).__name__} has no {name}", stacklevel=2)
    return actuator.replace(**fields)
'''


def to_isaac_lab(ledger: Ledger, physics_dt: float | None) -> ExportedWorld:
    terms = [*merged(_joints(ledger)), *_bodies(ledger), *_surroundings(ledger)]
    members = [assignment(name, call, "    ") for name, call in events(terms, "mdp").items()]
    blocks = [
        assignment("ASSET", "robot"),
        "\n".join(["\n@configclass\nclass WorldEventsCfg:", *(members or ["    pass"]), ""]),
        assignment("NOISE", noise_table(physics.noises(ledger))),
        assignment("ACTUATOR_FIELDS", _actuator_fields(ledger, physics_dt)),
    ]
    remarks = ledger.remarks()
    head = _HEAD + "".join(f"{line}\n" for line in comments(remarks)) + _IMPORTS
    return ExportedWorld(
        "\n".join([head, *(f"{block}\n" for block in blocks), _CALIBRATED]), remarks
    )


def _drawn(ledger: Ledger, operation: str, **spreads: Spread) -> dict[str, Any]:
    fitted = alike(list(spreads.values()), ("uniform", "log_uniform", "gaussian"))
    pairs = zip(spreads, fitted, strict=True)
    params = {f"{name}_distribution_params": ledger.pair(each) for name, each in pairs}
    return {**params, "operation": operation, "distribution": fitted[0].kind}


def _joints(ledger: Ledger) -> Iterator[EventTerm]:
    def term(function: str, joint: int, params: dict[str, Any]) -> EventTerm:
        return EventTerm(function, params, "joint_names", (ledger.robot.joint_names[joint],))

    for joint in ledger.places("joints.armature"):
        params = _drawn(ledger, "abs", armature=ledger.value("joints.armature", joint))
        yield term("randomize_joint_parameters", joint, params)
    # One range acts on static, dynamic and viscous friction, whose units differ: it must scale.
    for joint in ledger.places("joints.friction"):
        if not (friction := ledger.value("joints.friction", joint)).fixed:
            ledger.note(
                "the relative range of joints.friction scales calibrated()'s static, dynamic "
                "and viscous friction alike"
            )
            params = _drawn(ledger, "scale", friction=friction.scaled(1 / friction.centre))
            yield term("randomize_joint_parameters", joint, params)
    for joint, (operation, kp, kd) in physics.gains(ledger).items():
        if kp.first <= 0:
            ledger.note("a stiffness cannot be scaled to zero, so its range starts just above")
            kp = kp._replace(first=1e-6, second=max(kp.second, 1e-6))
        params = _drawn(ledger, operation, stiffness=kp, damping=kd)
        yield term("randomize_actuator_gains", joint, params)


def _bodies(ledger: Ledger) -> Iterator[EventTerm]:
    """Each term starts from what the earlier ones left, so their order counts."""
    names = ledger.names["bodies"]
    terms = []
    for key, kind, operation, more in (
        ("mass_scale", "mass", "scale", {"recompute_inertia": True}),
        ("added_mass", "mass", "add", {"recompute_inertia": False}),
        ("inertia_scale", "inertia", "scale", {"diagonal_only": False}),
    ):
        for body in physics.bodies(ledger, key):
            params = _drawn(ledger, operation, **{kind: ledger.value(f"bodies.{key}", body)}) | more
            terms.append(
                EventTerm(f"randomize_rigid_body_{kind}", params, "body_names", (names[body],))
            )
    yield from merged(terms)
    for body in physics.bodies(ledger, "com_offset", "payload_offset"):  # one draw serves a term
        axes = (ledger.pair(each.to("uniform")) for each in physics.com_shift(ledger, body))
        params = {"com_range": dict(zip("xyz", axes, strict=True))}
        yield EventTerm("randomize_rigid_body_com", params, "body_names", (names[body],))


def _surroundings(ledger: Ledger) -> Iterator[EventTerm]:
    if ledger.take("ground_friction"):
        ledger.note(
            "ground_friction goes on the robot's shapes, each with its own draw and no bounce; "
            'give the terrain a friction of 1 and friction_combine_mode="multiply"'
        )
        friction = ledger.pair(ledger.value("ground_friction").to("uniform"))
        params = {
            "static_friction_range": friction,
            "dynamic_friction_range": friction,
            "restitution_range": (0.0, 0.0),
            "num_buckets": MATERIALS,
            "make_consistent": True,
        }
        yield EventTerm("randomize_rigid_body_material", params)
    if push := physics.push(ledger):
        yield EventTerm("push_by_setting_velocity", {"velocity_range": push[0]}, interval=push[1])


def _actuator_fields(ledger: Ledger, physics_dt: float | None) -> dict[str, Any]:
    """A table has every joint, since one that it left out would not keep its value."""
    robot = ledger.robot
    model = ledger.robot.source.model
    joints = range(len(robot.joint_names))
    dofs = model.jnt_dofadr[robot.joint_ids]
    tables: dict[str, list[float]] = {}

    def centres(key: str, own: Floats | None = None) -> list[float]:
        models = [math.nan] * len(joints) if own is None else own.tolist()
        return [ledger.centre(ledger.value(key, at, model=models[at])) for at in joints]

    if ledger.take(*_FRICTIONS):
        own = model.dof_frictionloss[dofs].tolist()
        dry = [ledger.value("joints.friction", at, model=own[at]).centre for at in joints]
        damping = np.zeros(len(dofs)) if robot.file.damping_is_motor_kd else model.dof_damping[dofs]
        tables["friction"] = [a + b for a, b in zip(dry, centres(_FRICTIONS[1]), strict=True)]
        tables["dynamic_friction"] = dry
        tables["viscous_friction"] = centres("joints.damping", damping)
    limits = robot.model_max_torque.tolist()
    if ledger.states("joints.strength") and all(map(math.isfinite, limits)):
        strengths = centres("joints.strength")
        tables["actuator_effort_limit"] = [a * b for a, b in zip(limits, strengths, strict=True)]
        ledger.note("actuator_effort_limit bounds explicit actuators only")
    elif ledger.states("joints.strength"):
        ledger.note("joints.strength scales no torque limit, as the model lacks some")
    fields: dict[str, Any] = {
        name: dict(zip(robot.joint_names, values, strict=True)) for name, values in tables.items()
    }
    if lines := physics.motor_lines(ledger):
        ledger.note("the torque-speed line needs a DCMotorCfg, for a group of those joints alone")
        for at, name in enumerate(("saturation_effort", "actuator_velocity_limit")):
            fields[name] = {robot.joint_names[joint]: line[at] for joint, line in lines.items()}
    if steps := physics.delay_steps(ledger, physics_dt):
        ledger.note(
            "the delay needs a DelayedPDActuatorCfg" + (", which has no such line" if lines else "")
        )
        fields["min_delay"], fields["max_delay"] = steps
    return fields
