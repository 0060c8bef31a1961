"""Joints that training had, and that the robot moves with another's motor, as a gripper's jaws."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.policy.columns import UNBOUNDED, spread
from simreal_deploy.robot.couplings import Couplings
from simreal_deploy.robot.robot import Robot

_PROBE = 0.01  # rad or m
_JOINT_TERMS = ("joint_pos", "joint_pos_rel", "joint_vel", "joint_torque")


class Jaw(NamedTuple):
    """Its position is `ratio * motor's + shift`."""

    motor: str
    ratio: float = 1.0
    shift: float = 0.0

    def for_motor(self, position: float) -> float:
        return round((position - self.shift) / self.ratio, 12) + 0.0


def jaws_of(robot: Robot) -> dict[str, Jaw]:
    """The model's joints without a motor that follow one motor in proportion, by name."""
    model = robot.source.model
    couplings = Couplings(model, robot.joint_ids.tolist())
    own = model.jnt_qposadr[robot.joint_ids]
    moved = np.tile(model.qpos0, (2, len(own), 1))
    moved[:, np.arange(len(own)), own] += [[_PROBE], [2 * _PROBE]]
    couplings.follow(moved)
    jaws = {}
    for joint in sorted(couplings.followers):
        at = model.jnt_qposadr[joint]
        once, twice = (moved[..., at] - model.qpos0[at]) / _PROBE
        motors = np.flatnonzero(np.abs(once) > 1e-9)
        if len(motors) == 1 and np.allclose(twice, 2 * once) and model.joint(joint).name:
            ratio = round(float(once[motors[0]]), 9)
            shift = float(model.qpos0[at] - ratio * model.qpos0[own[motors[0]]])
            jaws[model.joint(joint).name] = Jaw(robot.joint_names[motors[0]], ratio, shift)
    return jaws


def with_motors(robot: Robot, jaws: Mapping[str, Jaw]) -> list[str]:
    """The robot's joints and these jaws, without the tendons that move them."""
    pulling = {jaw.motor for jaw in jaws.values() if robot.tendon_motors[robot.index(jaw.motor)]}
    return [*(name for name in robot.joint_names if name not in pulling), *jaws]


def release_tied(
    draft: Draft, robot: Robot, idle: list[Entry], driven: Collection[str]
) -> list[Entry]:
    """Gives the idle joints that are to be held. One that is tied to a driven joint would fight it.

    A model without actuators has a motor on each joint, even on a jaw that only follows.
    """
    model = robot.source.model
    ties = np.column_stack([model.eq_obj1id, model.eq_obj2id])[
        model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    ]
    motors = [robot.joint_ids[robot.index(name)] for name in driven]
    tied = ties[np.isin(ties, motors).any(axis=1)]
    held = []
    limp = []
    for joint in idle:
        if joint["kp"] is None and robot.joint_ids[robot.index(joint["name"])] in tied:
            joint["kp"] = joint["kd"] = 0.0
            limp.append(joint["name"])
        else:
            held.append(joint)
    if limp:
        what = f"joints that the model ties to a driven one are limp: {listed(limp)}"
        draft.assume(what, "ignore_joints in the robot file, if they have no motor")
    return held


def fold_jaws(draft: Draft, robot: Robot, default_pos: Mapping[str, float]) -> None:
    """Make a draft speak of motors alone. `default_pos` is training's, jaws included."""
    jaws = {name: jaw for name, jaw in jaws_of(robot).items() if name in default_pos}
    if not jaws:
        return
    trained = draft.joint_names
    _fold_joints(draft, jaws)
    defaults = {joint["name"]: joint["default"] for joint in draft.joints}
    for term in draft.terms:
        if term["term"] in _JOINT_TERMS:
            _fold_term(term, term.get("joints") or trained, jaws, default_pos, defaults)
    for group in draft.action["groups"]:
        _fold_group(group, group.get("joints") or trained, jaws)
    for motor in dict.fromkeys(jaw.motor for jaw in jaws.values()):
        names = " and ".join(name for name, jaw in jaws.items() if jaw.motor == motor)
        what = f"the motor {motor} moves {names} as in the model, with their gains added up"
        draft.assume(what, "--gains")


def _fold_joints(draft: Draft, jaws: Mapping[str, Jaw]) -> None:
    """Springs on jaws act on their motor with the sum of ratio^2 kp; likewise for kd."""
    motors: dict[str, Entry] = {}
    for joint in draft.joints:
        jaw = jaws.get(joint["name"], Jaw(joint["name"]))
        blank = {"name": jaw.motor, "default": jaw.for_motor(joint["default"]), "kp": 0, "kd": 0}
        motor = motors.setdefault(jaw.motor, blank)
        for gain in ("kp", "kd"):
            known = None not in (motor[gain], joint[gain])
            motor[gain] = motor[gain] + jaw.ratio**2 * joint[gain] if known else None
    draft.joints = list(motors.values())


def _fold_term(
    term: Entry,
    names: list[str],
    jaws: Mapping[str, Jaw],
    trained: Mapping[str, float],
    defaults: Mapping[str, float],
) -> None:
    """scale clip(ratio x + shift + offset) = scale ratio clip'(x + (shift + offset) / ratio)."""
    laws = [jaws.get(name, Jaw(name)) for name in names]
    term["joints"] = [law.motor for law in laws]
    if term["joints"] == names:
        return
    if term["term"] == "joint_torque" or "select" in term:
        raise InputError(f"{term['term']} reads a joint that has no motor; give it with --term")
    ratio = np.array([law.ratio for law in laws])
    shift = np.array([law.shift for law in laws]) * (term["term"] != "joint_vel")
    if term["term"] == "joint_pos_rel":
        for at, (name, law) in enumerate(zip(names, laws, strict=True)):
            shift[at] += (name in jaws) * (law.ratio * defaults[law.motor] - trained[name])
    offset = (spread(term.pop("offset", None), names, 0.0, "offset") + shift) / ratio
    scale = spread(term.pop("scale", None), names, 1.0, "scale") * ratio
    term |= pruned(offset=compact(offset.tolist(), 0.0), scale=compact(scale.tolist(), 1.0))
    if "clip" in term and not term.get("clip_after_scale"):
        clip = spread(term["clip"], names, UNBOUNDED, "clip") / ratio[:, None]
        term["clip"] = compact(np.sort(clip).tolist())


def _fold_group(group: Entry, names: list[str], jaws: Mapping[str, Jaw]) -> None:
    group["joints"] = names
    if jaws.keys().isdisjoint(names):
        return
    laws = [jaws.get(name, Jaw(name)) for name in names]
    if group["type"] != "binary":
        jaw = next(name for name in names if name in jaws)
        raise InputError(
            f"give {jaw} an output of its own, but {jaws[jaw].motor} moves it; use a model in "
            "which it has a motor",
            field="actions",
        )
    group["joints"] = list(dict.fromkeys(law.motor for law in laws))
    for key in ("open", "close"):
        targets: dict[str, list[float]] = {}
        for law, position in zip(laws, spread(group[key], names, 0.0, key).tolist(), strict=True):
            targets.setdefault(law.motor, []).append(law.for_motor(position))
        for motor, values in targets.items():
            if np.ptp(values) > 0.01 * np.abs(values).max():
                problem = f"need {motor} at both {min(values):g} and {max(values):g} to {key}"
                raise InputError(f"{problem}; check the signs of the model's jaws", field="actions")
        group[key] = compact([values[0] for values in targets.values()])
