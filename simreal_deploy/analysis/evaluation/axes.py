"""The directions in which an envelope widens a world."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.common.distribution import Distribution, Scalar, span
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.keys.appearance import MAX_DISTRACTORS
from simreal_deploy.sim.world import GROUPS, KEYS, World

STEEPEST = math.radians(40)
PUSH_INTERVALS = (0.2, 4.0)  # s
OBSTACLE_DISTANCE = 0.75  # m from the start, so that a short episode gets there
DEGREES = 180 / math.pi
_SHOWN = {"s": ("ms", 1e3), "m": ("mm", 1e3)}


@dataclass(frozen=True)
class Axis:
    key: str
    """Of a world, such as `joints.strength`."""
    start: float
    """The value at which the search starts, which should do no harm."""
    end: float
    """The furthest that is tried."""
    phrase: str = ""
    """Such as `{} of delay`. Unset: from the key."""
    unit: str = ""
    scale: float = 1.0
    """From the world's unit to `unit`."""
    step: float = 0.0
    """The simulator tells no finer values apart."""
    scattered: bool = False
    """A value stands for errors of up to that size, of either sign."""
    push_interval: float | None = None
    """s, in place of the world's."""

    def words(self, value: float) -> str:
        number = f"{float(f'{value * self.scale:.3g}'):g}"
        amount = number + (" " if self.unit not in ("", "%") else "") + self.unit
        return (self.phrase or self.key + " = {}").format(amount)

    def value(self, fraction: float) -> float:
        """The value at this fraction of the way from `start` to `end`, as a round number."""
        if fraction in (0.0, 1.0):
            return self.end if fraction else self.start
        width = self.end - self.start
        step = self.step or 10 ** math.floor(math.log10(abs(width * self.scale) / 60)) / self.scale
        value = float(f"{round((self.start + fraction * width) / step) * step:.12g}")
        return sorted((self.start, value, self.end))[1]

    def world(self, base: World, value: float) -> World:
        """`base`, with this value for every joint, for the root body, or on every axis."""
        group, _, name = self.key.rpartition(".")
        new: Scalar = Distribution(uniform=(-abs(value), abs(value))) if self.scattered else value
        world = base
        if self.push_interval:
            world = world.model_copy(update={"push_interval": self.push_interval})
        for entry in base.entries():
            if entry.key == self.key and group != "bodies":
                world = world.replaced(entry, new)
        part = parse(GROUPS[group], {name: new})
        update: dict[str, Any] = {name: getattr(part, name)}
        if group in ("joints", "bodies"):
            table = dict(getattr(world, group))
            pattern = ".*" if group == "joints" else "base"
            # The last entry for a name is the one that counts.
            old = table.pop(pattern, part) if group == "bodies" else table.get(pattern, part)
            update = {group: {**table, pattern: old.model_copy(update=update)}}
        elif group:
            section = getattr(world, group)
            if group in ("stairs", "boxes") and section.distance is None and self.phrase:
                update["distance"] = OBSTACLE_DISTANCE
            update = {group: section.model_copy(update=update)}
        return world.model_copy(update=update)


def _presets(plan: EvaluationPlan) -> tuple[dict[str, list[Axis]], list[str]]:
    """The short names of `--vary`, and those tried by default. Any other key works as KEY=END."""
    robot = plan.subject.robot
    model = plan.subject.robot.source.model
    mass = float(model.body_subtreemass[robot.root_body])
    tick = plan.servo_period
    known = {
        "delay": [Axis("command_delay", 0, 0.25, "{} of delay", "ms", 1e3, tick)],
        "strength": [Axis("joints.strength", 1, 0.05, "{} of motor strength", "%", 100)],
        "gain": [Axis("joints.kp_scale", 1, end, "{} of kp", "%", 100) for end in (0.05, 5)],
        "offset": [
            Axis("joints.encoder_offset", 0, 0.5, "{} of encoder offset", "rad", scattered=True)
        ],
        "noise": [Axis("joints.velocity_noise", 0, 20, "{} of joint speed noise", "rad/s")],
        "loss": [Axis("command_loss", 0, 0.99, "{} of commands lost", "%", 100)],
        "backlash": [Axis("joints.backlash", 0, 0.4, "{} of backlash", "rad")],
    }
    sight = {
        name: axes for name, axes in _camera_presets().items() if not _unseen(axes[0].key, plan)
    }
    known |= sight
    if not robot.floating:
        return known, ["delay", "strength", "gain", "offset", "backlash", *sight]
    known |= {
        "friction": [Axis("ground_friction", 1, 0.02, "a ground friction of {}")],
        "payload": [Axis("bodies.added_mass", 0, 2 * mass, "{} of payload", "kg")],
        "pushes": [Axis("push_speed", 0, 5, "pushes of {}", "m/s")],
        "slope": [
            Axis("ground_slope", 0, sign * STEEPEST, phrase, "degrees", sign * DEGREES)
            for sign, phrase in ((1, "{} uphill"), (-1, "{} downhill"))
        ],
        "roughness": [Axis("ground_roughness", 0, 0.25, "bumps of {}", "mm", 1e3)],
        "stairs": [Axis("stairs.rise", 0, 0.4, "{} a step", "mm", 1e3)],
        "boxes": [Axis("boxes.height", 0, 0.6, "boxes of {}", "mm", 1e3)],
        "imu": [
            Axis(
                "imu.rotation_error",
                0,
                0.7,
                "{} of IMU misalignment",
                "degrees",
                DEGREES,
                scattered=True,
            )
        ],
    }
    usual = ["delay", "friction", "payload", "strength", "pushes", "slope", "offset", "imu"]
    scans = any(sensor.height_scan for sensor in plan.subject.profile.sensors.values())
    walks = plan.subject.policy.contract.command.kind == "twist"
    terrain = ["stairs", "boxes"] if walks and (scans or sight) else []
    return known, [*usual, *terrain, *sight]


def _camera_kinds(plan: EvaluationPlan) -> set[str]:
    policies = filter(None, (plan.subject.policy, plan.subject.incoming))
    return {each.camera.kind for policy in policies for each in policy.images.values()}


def _camera_presets() -> dict[str, list[Axis]]:
    turn = Axis("camera.rotation_error", 0, 0.5, "{} of camera misalignment", "degrees", DEGREES)
    shift = Axis("camera.position_error", 0, 0.2, "{} of camera offset", "mm", 1e3)
    return {
        "camera_delay": [Axis("camera.delay", 0, 0.5, "{} of camera delay", "ms", 1e3)],
        "camera_angle": [replace(turn, scattered=True)],
        "camera_position": [replace(shift, scattered=True)],
        "camera_fov": [
            Axis("camera.fov_scale", 1, end, "{} of the field of view", "%", 100)
            for end in (0.4, 2.5)
        ],
        "depth_noise": [Axis("camera.depth_noise", 0, 0.3, "{} of depth noise at 1 m", "mm", 1e3)],
        "depth_holes": [Axis("camera.depth_holes", 0, 0.8, "{} of holes in depth", "%", 100)],
        "light": [
            Axis("appearance.light_scale", 1, end, "{} of light", "%", 100) for end in (0, 5)
        ],
        "textures": [Axis("appearance.textures", 0, 1, "{} of surfaces retextured", "%", 100)],
        "distractors": [Axis("appearance.distractors", 0, MAX_DISTRACTORS, "{} distractors")],
    }


def _unseen(key: str, plan: EvaluationPlan) -> str:
    """The kind of camera that the key needs, if the policy lacks it."""
    kinds = _camera_kinds(plan)
    if key.startswith("camera.depth_") and "depth" not in kinds:
        return "a depth camera"
    if key.startswith("appearance.") and "rgb" not in kinds:
        return "an RGB camera"
    return "a camera" if key.startswith("camera.") and not kinds else ""


def choose_axes(plan: EvaluationPlan, wishes: Sequence[str]) -> tuple[list[Axis], list[str]]:
    """The axes, and notes on any left out. A wish is a name, `all`, KEY=END or KEY=START:END."""
    known, usual = _presets(plan)
    asked = [word.strip() for wish in wishes for word in wish.split(",") if word.strip()]
    words = [each for word in asked for each in (known if word == "all" else [word])] or usual
    axes = []
    notes = []
    for word in dict.fromkeys(words):
        with located(field="--vary"):
            found = known.get(word) or [_custom(word, known, plan)]
        if found[0].key == "push_speed":
            # Two pushes an episode, with time to fall after each, however short it is.
            interval = float(np.clip(plan.duration / 2, *PUSH_INTERVALS))
            found = [replace(found[0], push_interval=interval)]
        try:
            for axis in found:
                plan.subject.fit(axis.world(plan.world, axis.value(1.0)))
        except InputError as error:
            if word in asked:
                raise InputError(
                    f"{word}: {error.field}: {error.problem}", field="--vary"
                ) from None
            notes.append(f"{word} is left out of the envelope: {error.field} {error.problem}")
        else:
            axes += found
    return axes, notes


def _custom(word: str, known: dict[str, list[Axis]], plan: EvaluationPlan) -> Axis:
    name, _, ends = word.partition("=")
    named = _camera_presets() | known
    preset = named[name][0] if name in named else None
    key = preset.key if preset else name
    if key not in KEYS:
        near = difflib.get_close_matches(name, KEYS, n=1)
        problem = unknown("parameter", name, [*known, "all"])
        example = (near or ["joints.friction"])[0]
        raise InputError(f"{problem}; or a world's key and how far to go, such as {example}=2")
    quantity = KEYS[key]
    if quantity.needs_floating_base and not plan.subject.robot.floating:
        raise InputError(f"{key} does nothing to a fixed base; leave it out")
    if lacking := _unseen(key, plan):
        raise InputError(f"{key} does nothing to a policy without {lacking}; leave it out")
    try:
        numbers = [float(part) for part in ends.split(":", 1)]
    except ValueError:
        unit = f" in {quantity.unit}" if quantity.unit else ""
        raise InputError(f"write {name}=END or {name}=START:END, with numbers{unit}") from None
    start = numbers[0] if len(numbers) > 1 else preset.start if preset else _start(key, plan)
    if not math.isfinite(start):
        raise InputError(f"{key} has no value to start from; write {name}=START:END")
    _check(key, start, numbers[-1])
    if preset:
        like = [axis for axis in known[name] if (axis.end - axis.start) * (numbers[-1] - start) > 0]
        return replace((like or [preset])[0], start=start, end=numbers[-1])
    unit, scale = _SHOWN.get(quantity.unit, (quantity.unit, 1.0))
    return Axis(key, start, numbers[-1], unit=unit, scale=scale)


def _start(key: str, plan: EvaluationPlan) -> float:
    """The middle of what the world has, or else the default."""
    if stated := [span(entry.value) for entry in plan.world.entries() if entry.key == key]:
        return float(np.mean(stated))
    return float(Draw(World(), plan.subject.robot, 1)[key].flat[0])


def _check(key: str, start: float, end: float) -> None:
    quantity = KEYS[key]
    for value in (start, end):
        if not (math.isfinite(value) and quantity.low <= value <= quantity.high):
            raise InputError(f"{key} cannot be {value:g}; give a value from {quantity.bounds_text}")
    if start == end:
        raise InputError(f"{key} starts at {start:g}; give another value to end at")
